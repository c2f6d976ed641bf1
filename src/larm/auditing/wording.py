"""The findings about labels and classifiers: in plain words with a next step, and as evidence."""

from statistics import median
from typing import Any

import numpy as np

from larm.arrays import Array
from larm.auditing.data_question import ONE_CLASS_ACCURACY, LabelFindings
from larm.auditing.driver import Telling, interval
from larm.auditing.model_question import ClassifierFindings
from larm.auditing.models import larm_model, was_cropped
from larm.auditing.probes import LIMITS, Probe, is_hidden_by_gap
from larm.auditing.splits import GapTest
from larm.labels import Label, LabelSets
from larm.report.document import Listing, Plot, by_length, percent
from larm.report.plots import histograms

_NO_OVERLAP, _MOST_PLOTTED, _UNFOLDED = 0.02, 8, 12
# What each probe counts, and what it says when that is too many.
_PROBES = {
    "join": (
        "Short texts that are answered rightly are joined: the share then answered wrongly.",
        "Short {label} texts that it answers rightly, joined to {words} words, are answered "
        "wrongly {share} of the time.",
    ),
    "repeat": (
        "Short texts are repeated until they are long: the share of answers that move.",
        "Repeating short texts up to {words} words moves {share} of the answers, most to {label}.",
    ),
    "crop": (
        "The share of a class that is lost by cutting its texts short, and regained by repeating.",
        "Cut to {words} words, {share} of the {label} texts go to another class, and come back "
        "when those words are merely repeated.",
    ),
    "share_shift": (
        "Short texts are joined: the share of answers that classes gain beyond their true shares.",
        "Between short texts and the same texts joined to {words} words, {share} of the answers "
        "move beyond the labels' shares, most to {label}.",
    ),
    "even_mix": (
        "A short class and a long one are mixed evenly: the share of answers that follow length.",
        "Texts mixed evenly from a short class and from {label} go to the short class when they "
        "are tiny, and to {label} at {words} words, each at least {share} of the time.",
    ),
    "near_gap": (
        "The share of errors that lie where a short class and a long one meet in length.",
        "Its errors gather where the classes meet in length: {share} lie in the nearer half of "
        "their class, where chance is 50%.",
    ),
}
TERMS = [
    ("balanced accuracy", "The mean of the classes' own accuracies, so a rare class counts fully."),
    (
        "length alone",
        "A rule that sees only the length, scored on texts that it was not fitted to.",
    ),
    ("overlap", "How much of a class's lengths the other texts share: 100% if they are alike."),
    (
        "gap, reverse",
        "The texts whose length points to their class, and those where it points away.",
    ),
    ("reverse*", "The reverse texts, cropped or repeated to the length that the model expects."),
    *((name.replace("_", " "), meaning) for name, (meaning, _) in _PROBES.items()),
]


def _remedy(model: Any, is_multi_label: bool) -> str:
    if is_multi_label:  # Cropping could cut out all that a label stands for.
        return (
            "add training texts, so that each label is on short and long ones, and absent from both"
        )
    if was_cropped(model):
        return "add short and long training texts of every class, since cropping was not enough"
    if larm_model(model):
        return "train with --ignore-length (ignore_length=True), which always crops the texts"
    return "train on larm.equalize_lengths(texts, labels), as larm's own training does at need"


def tell_labels(
    found: LabelFindings, model: Any, lengths: Array, labels: LabelSets, unit: str
) -> Telling:
    header = ["class", "rows", "10%", "median", "90%", "overlap", "length alone"]
    ranked = sorted(found.classes, key=lambda own: 1 if own.overlap is None else own.overlap)
    rows = [
        [
            str(own.label),
            *(f"{figure:,g}" for figure in (own.rows, own.p10, own.median, own.p90)),
            percent(own.overlap, 0),
            interval(own.against_rest),
        ]
        for own in ranked
    ]
    series = {str(own.label): lengths[_have(labels, own.label)] for own in ranked[:_MOST_PLOTTED]}
    sentences = _what_length_tells(found, unit)
    if found.overlap is not None and found.overlap < _NO_OVERLAP:
        sentences.append(
            "The lengths do not overlap, so the data cannot tell a shortcut from a real signal."
        )
    step = "If new texts may differ in length, audit the model on held-out texts."
    if model is None:
        step += f" To take the shortcut away, {_remedy(None, found.multi_label)}."
    return Telling(
        sentences,
        {"predictive": step if model is None else "See whether the model relies on it."},
        [Listing(f"Length by class ({unit}), against the rest", header, rows, _UNFOLDED)],
        [Plot("Length by class", lambda figure: histograms(figure, {"": series}, unit))],
    )


def _what_length_tells(found: LabelFindings, unit: str) -> list[str]:
    if found.chance is None:
        return ["It is unknown whether length predicts the label: two classes need ten texts each."]
    form = ".0%" if found.chance >= 0.05 else ".2%"  # With hundreds of classes, all would be 0%.
    overall = (
        f"length alone scores a {'mean ' * found.multi_label}balanced accuracy of "
        f"{interval(found.balanced_accuracy, form)}, where chance is {found.chance:{form}}."
    )
    if found.finding == "none":
        return [f"Length says little or nothing about the label in this data: {overall}"]
    if found.finding == "unknown":
        return [f"There are too few rows to tell: {overall}"]
    measured = [(own.against_rest, own) for own in found.classes if own.against_rest]
    alone, best = max(measured, key=lambda pair: pair[0].low)
    # Among many classes, length may give one away and leave the mean accuracy at chance.
    one_class = (
        f"alone tells {best.label!r} from the other texts with a balanced accuracy of "
        f"{interval(alone)}, where chance is 50%. Its median ({unit}) is {best.median:,g}, and the "
        f"middle class's {median(own.median for own in found.classes):,g}."
    )
    opening, is_pair = "Length predicts the label in this data:", found.chance == 0.5
    if not found.has_gain():
        return [f"{opening} length {one_class}"]
    if found.multi_label or not is_pair:
        return [
            f"{opening} {overall}",
            *[f"Length {one_class}"] * (alone.low >= ONE_CLASS_ACCURACY),
        ]
    short, long = sorted((own for _, own in measured), key=lambda own: own.median)
    return [
        f"{opening} {overall} The median ({unit}) is {short.median:,g} for {short.label!r}, and "
        f"{long.median:,g} for {long.label!r}."
    ]


def tell_classifier(
    found: ClassifierFindings, model: Any, words: Array, labels: LabelSets
) -> Telling:
    tests: list[Probe | GapTest] = [*found.probes, *found.gap_tests]
    alarms = [test for outcome in ("fail", "suspect") for test in tests if test.outcome == outcome]
    sentences = [*map(_evidence, alarms[:2])]
    if found.finding == "unknown":
        sentences.append(
            "The classes hardly overlap in length, and the model's errors are too few to show "
            "whether they gather where the classes meet."
            if is_hidden_by_gap(found.probes)
            else "No test could be completed."
        )
    if any(probe.outcome == "truncated" for probe in found.probes):
        sentences.append(
            "The model ignores the second half of long texts, so the probes that it came through "
            "are not counted as passes."
        )
    if others := ", ".join(found.other_labels):
        sentences.append(f"Answers that are no label of the data count as wrong: {others}.")
    remedy = _remedy(model, labels.are_lists)
    probe_header = ["probe", "words", "class", "share", "suspect from", "outcome"]
    gap_header = ["class", "its gap side", "gap", "reverse", "reverse*", "outcome"]
    return Telling(
        sentences,
        {
            "relies": f"Give its classes the same lengths: {remedy}.",
            "suspected": f"Check whether its training data has a length gap. If so, {remedy}.",
            "unknown": "Audit more texts, short and long ones of every class, with more calls.",
        },
        [
            Listing("Probes", probe_header, [*map(_probe_row, found.probes)]),
            Listing("Balanced accuracy", gap_header, [*map(_gap_row, found.gap_tests)], _UNFOLDED),
            by_length("Accuracy by length", [*map(vars, found.bands)], "accuracy"),
        ],
        [_gap_plot(found.gap_tests, words, labels)] if found.gap_tests else [],
    )


def _evidence(test: Probe | GapTest) -> str:
    if isinstance(test, GapTest):
        return (
            f"It scores {test.gap.value:.0%} where {test.label!r} texts are {test.gap_side} and "
            f"the others are not, and {test.reverse.value:.0%} the other way round."
        )
    share = percent(test.share.value if test.share else None, 0)
    return _PROBES[test.name][1].format(
        share=share, label=repr(test.label), words=f"{test.words:,}"
    )


def _probe_row(probe: Probe) -> list[str]:
    name = ("" if probe.about is None else f"{probe.about}, ") + probe.name.replace("_", " ")
    figures = interval(probe.share), percent(LIMITS[probe.name][0], 0)
    label = "-" if probe.label is None else str(probe.label)
    return [name, f"{probe.words:,}", label, *figures, probe.outcome.replace("_", " ")]


def _gap_row(test: GapTest) -> list[str]:
    side = f"{'over' if test.gap_side == 'long' else 'up to'} {test.cut:,} words"
    figures = map(interval, (test.gap, test.reverse, test.reverse_star))
    return [str(test.label), side, *figures, test.outcome]


def _gap_plot(tests: list[GapTest], words: Array, labels: LabelSets) -> Plot:
    test = max(tests, key=lambda test: test.gap.value - test.reverse.value)
    is_class = _have(labels, test.label)
    is_gap = ((words > test.cut) == is_class) == (test.gap_side == "long")
    panels = {
        name: {str(test.label): words[rows & is_class], "all other texts": words[rows & ~is_class]}
        for name, rows in {
            "original": np.ones_like(is_gap),
            "gap": is_gap,
            "reverse": ~is_gap,
        }.items()
    }
    return Plot("The texts of each test", lambda figure: histograms(figure, panels, "words"))


def _have(labels: LabelSets, label: Label) -> Array:
    return labels.have(labels.classes.tolist().index(label))
