"""An audit's findings in plain words, each with a next step."""

from statistics import median
from typing import Any

from larm.auditing.data_question import (
    GAIN,
    ONE_CLASS_ACCURACY,
    has_gain,
    has_no_overlap,
    most_separable,
)
from larm.auditing.probes import is_hidden_by_gap


def remedy(data: dict[str, Any]) -> str:
    if data.get("multi_label"):  # Cropping could cut out all that a label stands for.
        return (
            "add training texts, so that each label is on short and long ones, and absent from both"
        )
    return (
        "train with --ignore-length (ignore_length=True), or train any other model on "
        "larm.equalize_lengths(texts, labels)"
    )


def interval(estimate: dict[str, float] | None, decimals: int = 0) -> str:
    if estimate is None:
        return "-"
    value, low, high = (f"{estimate[name]:.{decimals}%}" for name in ("value", "low", "high"))
    return f"{value} ({low} to {high})"


def describe_data(data: dict[str, Any]) -> dict[str, str]:
    if data["balanced_accuracy"] is None:
        summary = (
            "It is unknown whether length predicts the label: two classes need ten texts each."
        )
        return {"summary": summary, "next_step": "Audit more rows."}
    evidence = _overall(data)
    summary, next_step = {
        "predictive": (
            what_length_tells(data),
            "If new texts may differ in length, audit the model on held-out texts, and "
            f"{remedy(data)}.",
        ),
        "none": (
            f"Length says little or nothing about the label in this data: {evidence}",
            "This says nothing about a model trained on other data: audit the model itself.",
        ),
        "unknown": (f"There are too few rows to tell: {evidence}", "Audit more rows."),
    }[data["finding"]]
    if has_no_overlap(data):
        summary += (
            " The lengths do not overlap, so the data alone cannot tell a "
            "shortcut from a real signal."
        )
    return {"summary": summary + predictive_groups(data), "next_step": next_step}


def what_length_tells(data: dict[str, Any]) -> str:
    """Among many classes, length may give one away and leave the mean accuracy at chance."""
    opening = "Length predicts the label in this data:"
    overall, is_multi = f"{opening} {_overall(data)}", data.get("multi_label")
    if not is_multi:
        overall += _extremes(data)
        if data["chance"] == 0.5:
            return overall
    best = most_separable(data)
    one_class = (
        f"alone tells {best['label']!r} from the other {'texts' if is_multi else 'classes'} with a "
        f"balanced accuracy of {interval(best['against_rest'])}, where chance is 50%. Its "
        f"median ({data['unit']}) is {best['median']:,g}, and the middle class's "
        f"{median(row['median'] for row in data['classes']):,g}."
    )
    if not has_gain(data, GAIN):
        return f"{opening} length {one_class}"
    is_sure = best["against_rest"]["low"] >= ONE_CLASS_ACCURACY
    return f"{overall} Length {one_class}" if is_sure else overall


def predictive_groups(data: dict[str, Any]) -> str:
    groups = [g["group"] for g in data["groups"] if g["finding"] == "predictive"]
    return f" Length predicts the label within these groups: {', '.join(groups)}." if groups else ""


def describe_model(model: dict[str, Any], data: dict[str, Any]) -> dict[str, str]:
    alarms = [
        evidence(test)
        for outcome in ("fail", "suspect")
        for evidence, name in ((_probe_evidence, "probes"), (_gap_evidence, "gap_tests"))
        for test in model[name]
        if test["outcome"] == outcome
    ]
    opening, next_step = {
        "relies": (
            "The model relies on length.",
            f"Give its classes the same lengths: {remedy(data)}.",
        ),
        "suspected": (
            "The model may rely on length.",
            f"Check whether its training data has a length gap. If so, {remedy(data)}.",
        ),
        "none": (
            "No reliance found. These tests cannot prove that there is none.",
            "Audit again when the model or the lengths of its texts change.",
        ),
        "unknown": (
            "It is unknown whether the model relies on length.",
            next_step_if_unknown(
                model,
                "Audit more texts, with short and long ones in every class, and allow more calls.",
            ),
        ),
    }[model["finding"]]
    sentences = [opening, *alarms[:2]]
    if model["finding"] == "unknown" and is_hidden_by_gap(model["probes"]):
        sentences.append(
            "The classes hardly overlap in length, and the model's errors are too few to show "
            "whether they gather where the classes meet."
        )
    elif model["finding"] == "unknown" and not model["errors_go_with_length"]:
        sentences.append("No test could be completed.")
    if any(probe["outcome"] == "truncated" for probe in model["probes"]):
        sentences.append(
            "The model ignores the second half of long texts, so the probes that it came through "
            "are not counted as passes."
        )
    sentences += caveats(model)
    if model["other_labels"]:
        sentences.append(
            "Answers that are no label of the data count as wrong: "
            f"{', '.join(model['other_labels'])}."
        )
    return {"summary": " ".join(sentences), "next_step": next_step}


def caveats(model: dict[str, Any]) -> list[str]:
    """What the model did not get to see."""
    sentences = []
    if cut := model["truncation"]:
        sentences.append(
            f"{cut['texts']:,} texts were truncated to the {cut['tokens']:,} tokens that it takes."
        )
    if model["errors"]:
        commonest = next(iter(model["error_messages"]))
        sentences.append(f"It threw on {model['errors']:,} texts ({commonest}).")
    if model["errors_go_with_length"]:
        sentences.append(
            "Those failures go with length, so the texts it answered are no fair sample."
        )
    return sentences


def next_step_if_unknown(model: dict[str, Any], otherwise: str) -> str:
    if model["errors_go_with_length"]:
        return "Make it answer texts of every length, for instance by truncating, and audit again."
    return (
        "Mend what it throws on, and audit again."
        if model["errors"] and not model["rows"]
        else otherwise
    )


def _overall(data: dict[str, Any]) -> str:
    decimals = 0 if data["chance"] >= 0.05 else 2  # With hundreds of classes, all would be 0%.
    return (
        f"length alone scores a {'mean ' * ('multi_label' in data)}balanced accuracy of "
        f"{interval(data['balanced_accuracy'], decimals)}, where chance is "
        f"{data['chance']:.{decimals}%}."
    )


def _extremes(data: dict[str, Any]) -> str:
    measured = [row for row in data["classes"] if row["overlap"] is not None]
    short, *_, long = sorted(measured, key=lambda row: row["median"])
    return (
        f" The median ({data['unit']}) runs from {short['median']:,g} for {short['label']!r} to "
        f"{long['median']:,g} for {long['label']!r}."
    )


def _probe_evidence(probe: dict[str, Any]) -> str:
    share, label, words = (
        f"{probe['share']['value']:.0%}",
        repr(probe["label"]),
        f"{probe['words']:,}",
    )
    return {
        "join": f"Short {label} texts that it answers rightly, joined to {words} words, are "
        f"answered wrongly {share} of the time.",
        "repeat": f"Repeating short texts up to {words} words moves {share} of the answers, most "
        f"to {label}.",
        "share_shift": f"Between short texts and the same texts joined to {words} words, {share} "
        f"of the answers move beyond the labels' shares, most to {label}.",
        "even_mix": f"Texts mixed evenly from a short class and from {label} go to the short class "
        f"when they are tiny, and to {label} at {words} words, each at least {share} of the time.",
        "near_gap": f"Its errors gather where the classes meet in length: {share} lie in the "
        "nearer half of their class, where chance is 50%.",
    }[probe["name"]]


def _gap_evidence(test: dict[str, Any]) -> str:
    return (
        f"It scores {test['gap']['value']:.0%} where {test['label']!r} texts "
        f"are {test['gap_side']} "
        f"and the others are not, and {test['reverse']['value']:.0%} the other way round."
    )
