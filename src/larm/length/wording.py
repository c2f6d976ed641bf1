"""An audit's findings in plain words, each with a next step."""

from typing import Any

from larm.length.data_question import has_no_overlap

REMEDY = "train with --ignore-length (ignore_length=True)"


def interval(estimate: dict[str, float] | None) -> str:
    if estimate is None:
        return "-"
    return f"{estimate['value']:.0%} ({estimate['low']:.0%} to {estimate['high']:.0%})"


def describe_data(data: dict[str, Any]) -> dict[str, str]:
    if data["balanced_accuracy"] is None:
        summary = (
            "It is unknown whether length predicts the label: two classes need ten texts each."
        )
        return {"summary": summary, "next_step": "Audit more rows."}
    evidence = (
        f"length alone scores a balanced accuracy of {interval(data['balanced_accuracy'])}, where "
        f"chance is {data['chance']:.0%}."
    )
    summary, next_step = {
        "predictive": (
            f"Length predicts the label in this data: {evidence}{_extremes(data)}",
            f"If new texts may differ in length, audit the model on held-out texts, and {REMEDY}.",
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
    if groups := [g["group"] for g in data.get("groups", []) if g["finding"] == "predictive"]:
        summary += f" Length predicts the label within these groups: {', '.join(groups)}."
    return {"summary": summary, "next_step": next_step}


def describe_model(model: dict[str, Any]) -> dict[str, str]:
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
            f"Give its classes the same lengths, and train it again. With larm, {REMEDY}.",
        ),
        "suspected": (
            "The model may rely on length.",
            "Check whether its training data has a length gap, and compare it with a model "
            "trained without one.",
        ),
        "none": (
            "No reliance found. These tests cannot prove that there is none.",
            "Audit again when the model or the lengths of its texts change.",
        ),
        "unknown": (
            "It is unknown whether the model relies on length: no test could be completed.",
            "Audit more texts, with short and long ones in every class, and allow more calls.",
        ),
    }[model["finding"]]
    sentences = [opening, *alarms[:2]]
    if any(probe["outcome"] == "truncated" for probe in model["probes"]):
        sentences.append(
            "The model ignores the second half of long texts, so the probes that it came through "
            "are not counted as passes."
        )
    if model["errors"]:
        commonest = next(iter(model["error_messages"]))
        sentences.append(f"The model threw on {model['errors']:,} texts ({commonest}).")
    if model["other_labels"]:
        sentences.append(
            "Answers that are no label of the data count as wrong: "
            f"{', '.join(model['other_labels'])}."
        )
    return {"summary": " ".join(sentences), "next_step": next_step}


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
        f"of the answers move, most to {label}.",
        "even_mix": f"Texts mixed evenly from a short class and from {label} go to the short class "
        f"when they are tiny, and to {label} at {words} words, each at least {share} of the time.",
    }[probe["name"]]


def _gap_evidence(test: dict[str, Any]) -> str:
    return (
        f"It scores {test['gap']['value']:.0%} where {test['label']!r} texts "
        f"are {test['gap_side']} "
        f"and the others are not, and {test['reverse']['value']:.0%} the other way round."
    )
