"""The findings about pairs in plain words, each with a next step."""

from typing import Any

from larm.auditing.wording import caveats, interval, next_step_if_unknown, predictive_groups


def describe_pairs(data: dict[str, Any]) -> dict[str, str]:
    if (wins := data["longer_wins"]) is None:
        summary = "It is unknown whether length wins: that needs ten pairs that differ in length."
        return {"summary": summary, "next_step": "Audit more pairs."}
    evidence = (
        f"the longer response wins {interval(wins)} of the {data['rows'] - data['equal']:,} pairs "
        "that differ in length"
    )
    if wins["value"] < 0.5:
        evidence += f", and the shorter {1 - wins['value']:.0%}"
    opening, next_step = {
        "predictive": (
            "Length predicts the preference in this data",
            "A model trained on it may learn that: audit the model on held-out pairs.",
        ),
        "none": (
            "Length says little or nothing about the preference in this data",
            "This says nothing about a model trained on other data: audit the model itself.",
        ),
        "unknown": ("There are too few pairs to tell", "Audit more pairs."),
    }[data["finding"]]
    summary = f"{opening}: {evidence}."
    if data["finding"] == "predictive":
        band = max(data["bands"], key=lambda band: _sureness(band["longer_wins"]))
        if _sureness(band["longer_wins"]) > _sureness(wins):
            summary += (
                f" Where it is {ratios(band)} as long, it wins {interval(band['longer_wins'])}."
            )
    return {"summary": summary + predictive_groups(data), "next_step": next_step}


def describe_preferences(model: dict[str, Any]) -> dict[str, str]:
    kind = model["kind"]
    opening, next_step = {
        "relies": (
            f"The {kind} relies on length.",
            "Compare responses of like length only, or train it on pairs in which the longer and "
            "the shorter response win equally often.",
        ),
        "suspected": (
            f"The {kind} may rely on length.",
            "Audit more pairs, and read some of those that it gets wrong.",
        ),
        "none": (
            "No reliance found. This test cannot prove that there is none.",
            f"Audit again when the {kind} or the lengths of the responses change.",
        ),
        "unknown": (
            f"It is unknown whether the {kind} relies on length.",
            next_step_if_unknown(
                model, "Audit more pairs, both where the longer response wins and where it loses."
            ),
        ),
    }[model["finding"]]
    sentences = [opening]
    if model["liking"]:
        sentences += [
            f"It agrees with {model['chosen_longer']['value']:.0%} of the labels where the chosen "
            f"response is the longer, and {model['chosen_shorter']['value']:.0%} where it is the "
            f"shorter: a liking for length of {signed_points(model['liking'])} points.",
            f"It picks the longer response {model['picks_longer']['value']:.0%} of the time, and "
            f"the labels {model['longer_wins']['value']:.0%}.",
        ]
    else:
        sentences.append(
            "To tell a liking for length from agreement with the labels, it must answer ten pairs "
            "in which the chosen response is the longer, and ten in which it is the shorter."
        )
    if (first := model["picks_first"]) and _sureness(first) > 0:
        sentences.append(
            f"Apart from length, it favours the {'first' if first['value'] > 0.5 else 'second'} "
            f"place: it picks the first {interval(first)} of the time."
        )
    return {"summary": " ".join([*sentences, *caveats(model)]), "next_step": next_step}


def ratios(band: dict[str, Any]) -> str:
    low, high = band["ratio_over"], band["ratio_up_to"]
    return f"{low:g} to {high:g} times" if high else f"over {low:g} times"


def signed_points(estimate: dict[str, float]) -> str:
    value, low, high = (round(100 * estimate[name]) for name in ("value", "low", "high"))
    return f"{value:+} ({low:+} to {high:+})"


def _sureness(share: dict[str, float] | None) -> float:
    """How far the whole interval is from a half."""
    return max(share["low"] - 0.5, 0.5 - share["high"]) if share else -1
