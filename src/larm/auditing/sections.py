"""An audit's findings and evidence as a report."""

from typing import Any

import numpy as np

from larm.arrays import Array, Floats, Ints
from larm.auditing.label_sets import rows_with
from larm.auditing.probes import LIMITS
from larm.auditing.wording import interval
from larm.report.document import Listing, Plot, Report, Section, by_length, percent
from larm.report.plots import histograms

_FINDINGS = {
    "relies": ("relies on length", "bad"),
    "suspected": ("suspected", "doubtful"),
    "predictive": ("length predicts the label", "doubtful"),
    "unknown": ("unknown", "doubtful"),
}
_PROBES = {
    "join": "join: wrong answers in the worst class",
    "repeat": "repeat: answers that move",
    "share_shift": "share shift: answers beyond the labels",
    "even_mix": "even mix: answers that follow length",
    "near_gap": "near the gap: errors in the nearer half",
}
_MOST_CLASSES_PLOTTED = 8


def audit_report(results: dict[str, Any], lengths: Floats | Ints, labels: Array) -> Report:
    sections = [_data_section(results["data"], lengths, labels)]
    if results["model"]:
        is_in_words = results["data"]["unit"] == "words"
        sections.append(_model_section(results["model"], lengths if is_in_words else None, labels))
    return Report("Length audit", sections)


def section(
    heading: str, part: dict[str, Any], notes: list[str], tables: list[Listing], plots: list[Plot]
) -> Section:
    """One question's finding, in words, above its evidence."""
    nothing = "no reliance found" if "calls" in part else "no length signal found"
    paragraphs = [part["summary"], f"Next: {part['next_step']}", *notes]
    return Section(
        heading, paragraphs, tables, plots, _FINDINGS.get(part["finding"], (nothing, "good"))
    )


def by_group(data: dict[str, Any], title: str, estimate: str) -> list[Listing]:
    rows = [
        [g["group"], f"{g['rows']:,}", interval(g[estimate]), percent(g["chance"], 0), g["finding"]]
        for g in data["groups"]
    ]
    return (
        [Listing("By group", ["group", "rows", title, "chance", "finding"], rows)] if rows else []
    )


def _data_section(data: dict[str, Any], lengths: Floats | Ints, labels: Array) -> Section:
    header = [
        "class",
        "rows",
        "10%",
        "median",
        "90%",
        "overlap with the rest",
        "length alone, against the rest",
    ]
    rows = [
        [
            str(row["label"]),
            f"{row['rows']:,}",
            *(f"{row[name]:,g}" for name in ("p10", "median", "p90")),
            percent(row["overlap"], 0),
            interval(row["against_rest"]),
        ]
        for row in data["classes"]
    ]
    tables = [Listing(f"Length by class ({data['unit']}); intervals hold 99%", header, rows)]
    tables += by_group(data, "length alone", "balanced_accuracy")
    # Of many classes, those that overlap least with the rest.
    shown = sorted(data["classes"], key=lambda row: 1 if row["overlap"] is None else row["overlap"])
    series = {
        str(row["label"]): lengths[rows_with(labels, row["label"])]
        for row in shown[:_MOST_CLASSES_PLOTTED]
    }
    plot = Plot("Length by class", lambda figure: histograms(figure, {"": series}, data["unit"]))
    return section("Does length predict the label in this data?", data, [], tables, [plot])


def _model_section(model: dict[str, Any], words: Floats | Ints | None, labels: Array) -> Section:
    notes = [f"The model was given {model['calls']:,} texts, of at most {model['max_calls']:,}."]
    tables, plots = [], []
    if model["probes"]:
        header = ["probe", "words", "class", "share", "suspect from", "outcome"]
        tables.append(Listing("Probes", header, [_probe_row(probe) for probe in model["probes"]]))
    if tests := model["gap_tests"]:
        header = ["class", "its gap side", "gap", "reverse", "reverse*", "outcome"]
        tables.append(
            Listing("Balanced accuracy against the rest", header, [*map(_gap_row, tests)])
        )
        if words is not None:
            plots.append(_gap_plot(tests, words, labels))
    else:
        notes.append(
            "The gap and reverse tests did not run: they need short and long texts of a class."
        )
    if model["bands"]:
        tables.append(by_length("Accuracy by length", model["bands"], "accuracy"))
    return section("Does the model rely on length?", model, notes, tables, plots)


def _probe_row(probe: dict[str, Any]) -> list[str]:
    label, limit = (
        "-" if probe["label"] is None else str(probe["label"]),
        LIMITS[probe["name"]].suspect,
    )
    figures = interval(probe["share"]), percent(limit, 0), probe["outcome"].replace("_", " ")
    about = f"{probe['about']}, " if "about" in probe else ""
    return [about + _PROBES[probe["name"]], f"{probe['words']:,}", label, *figures]


def _gap_row(test: dict[str, Any]) -> list[str]:
    side = f"{'over' if test['gap_side'] == 'long' else 'up to'} {test['cut']:,} words"
    figures = (interval(test[name]) for name in ("gap", "reverse", "reverse_star"))
    return [str(test["label"]), side, *figures, test["outcome"]]


def _gap_plot(tests: list[dict[str, Any]], words: Floats | Ints, labels: Array) -> Plot:
    test = max(tests, key=lambda test: test["gap"]["value"] - test["reverse"]["value"])
    is_class = rows_with(labels, test["label"])
    is_gap = ((words > test["cut"]) == is_class) == (test["gap_side"] == "long")
    panels = {
        name: {
            str(test["label"]): words[rows & is_class],
            "all other texts": words[rows & ~is_class],
        }
        for name, rows in {
            "original": np.ones_like(is_gap),
            "gap": is_gap,
            "reverse": ~is_gap,
        }.items()
    }
    return Plot("The texts of each test", lambda figure: histograms(figure, panels, "words"))
