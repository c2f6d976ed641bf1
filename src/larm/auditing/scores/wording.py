"""The findings about scores: in plain words with a next step, and as evidence."""

from typing import TYPE_CHECKING, Any

from larm.arrays import Floats, Ints
from larm.auditing.driver import Telling, interval, points
from larm.auditing.models import larm_model, was_cropped
from larm.auditing.scores.questions import LIMITS, ScorerFindings, TrueScoreFindings
from larm.report.document import Listing, Plot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CORRELATION = "+z.2f"
_MOST_PLOTTED = 1500
_PROBES = {
    "repeat": "A text said twice, against the text itself.",
    "join": "Two texts of like score joined, against either alone.",
    "pad": "A text with as many empty words after it, beyond what their own score explains.",
    "crop": "A whole text, against its first half.",
}
_CHANGES = {
    "repeat": "A text said twice ranks {} the text itself.",
    "join": "Two texts of like score, joined, rank {} either alone.",
    "pad": "A text with empty words after it ranks {} the text itself.",
    "crop": "A whole text ranks {} its first half.",
}
TERMS = [
    ("correlation", "Spearman's: +1 if longer texts always score higher, and 0 if that is chance."),
    (
        "top tenth",
        "The best-scored tenth of the texts. If length plays no part, it has 10% of the words.",
    ),
    (
        "shift",
        "How far the longer form ranks above the shorter, in points: 100 is from last to first.",
    ),
    *_PROBES.items(),
]


def tell_scores(found: TrueScoreFindings, lengths: Ints, scores: Floats, unit: str) -> Telling:
    opening = {
        "predictive": "Length predicts the score in this data.",
        "none": "Length says little or nothing about the score in this data.",
    }.get(found.finding, "There are too few texts to tell whether length predicts the score.")
    step = "Length may be a real signal here. Audit the scorer, and compare its lean with this."
    return Telling(
        [opening, *_how_it_goes("The true score", found)],
        {"predictive": step},
        plots=[_plot("True score by length", lengths, scores, unit)],
    )


def tell_scorer(
    found: ScorerFindings, model: Any, lengths: Ints, scores: Floats, unit: str
) -> Telling:
    sentences = _how_it_goes("Its score", found) or ["It scored too few texts."]
    alarms = [probe for probe in found.probes if probe.outcome in ("fail", "suspect")]
    shifts = {probe.name: 100 * probe.shift.value for probe in alarms[:2] if probe.shift}
    for name, shift in shifts.items():
        side = "above" if shift > 0 else "below"
        sentences.append(_CHANGES[name].format(f"{abs(shift):.0f} points of 100 {side}"))
    if not shifts and found.finding == "none":
        sentences.append("Changing only a text's length hardly moves its rank.")
    elif shifts and max(shifts.values()) < 0 and was_cropped(model):
        sentences.append(
            "That is how a length-controlled score works: it asks more of a longer text. It holds "
            "only for lengths like those that it was trained on."
        )
    if found.true_correlation:
        sentences.append(
            f"It leans {'much' if found.leans_further else 'little or no'} further than "
            f"the true scores, whose correlation is {found.true_correlation.value:{CORRELATION}}."
        )
    remedy = "rank texts only among others of like length"
    if larm_model(model) and not was_cropped(model):
        remedy += ", or train with --ignore-length (ignore_length=True)"
    probes = [
        [p.name, points(p.shift), f"±{100 * LIMITS[p.name][0]:g}", p.outcome.replace("_", " ")]
        for p in found.probes
    ]
    bands = [
        [f"{b.shortest:,} to {b.longest:,}", f"{b.rows:,}", f"{b.median:.3g}"] for b in found.bands
    ]
    return Telling(
        sentences,
        {
            "relies": f"If length should not count, {remedy}.",
            "suspected": "Read some of the longest and shortest texts of its top tenth.",
            "unknown": "Audit more texts, to which it gives different scores.",
        },
        [
            Listing("Probes", ["probe", "shift", "suspect from", "outcome"], probes),
            Listing("Score by length", [unit, "rows", "median"], bands),
        ],
        [_plot("Score by length", lengths, scores, unit)] if found.rows else [],
    )


def _how_it_goes(whose: str, found: TrueScoreFindings) -> list[str]:
    if found.correlation is None:
        return []
    return [
        f"{whose} has a correlation with length of {interval(found.correlation, CORRELATION)}, and "
        f"the top tenth of the texts holds {found.top_tenth_words:.0%} of the words."
    ]


def _plot(title: str, lengths: Ints, scores: Floats, unit: str) -> Plot:
    def draw(figure: "Figure") -> None:
        axes, step = figure.subplots(), 1 + len(scores) // _MOST_PLOTTED
        axes.plot(lengths[::step].clip(1), scores[::step], ".", alpha=0.4)
        # Over a narrow range, a logarithmic axis has no round numbers to show.
        is_wide = lengths.max() > 100 * max(lengths.min(), 1)
        axes.set(xscale="log" if is_wide else "linear", xlabel=unit, ylabel="score")

    return Plot(title, draw)
