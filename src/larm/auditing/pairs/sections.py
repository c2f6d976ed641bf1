"""The findings about pairs, and their evidence, as a report."""

from typing import Any

from larm.arrays import Array
from larm.auditing.pairs.wording import ratios
from larm.auditing.sections import by_group, section
from larm.auditing.wording import interval
from larm.report.document import Listing, Plot, Report, Section
from larm.report.plots import histograms

_DIFFERENCE = "longer over shorter"


def pairs_report(results: dict[str, Any], lengths: Array, labels: Array) -> Report:
    sections = [_data_section(results["data"], lengths, labels)]
    if results["model"]:
        sections.append(_model_section(results["model"]))
    return Report("Length audit", sections)


def _data_section(data: dict[str, Any], lengths: Array, labels: Array) -> Section:
    rows = [[ratios(b), f"{b['rows']:,}", interval(b["longer_wins"])] for b in data["bands"]]
    rows.append(["equal", f"{data['equal']:,}", "-"])
    title = f"By size of the difference ({data['unit']}); intervals hold 99%"
    tables = [Listing(title, [_DIFFERENCE, "pairs", "the longer wins"], rows)]
    tables += by_group(data, "the longer wins", "longer_wins")
    series = {name: lengths[labels == name] for name in ("chosen", "rejected")}
    plot = Plot("Length of the responses", lambda f: histograms(f, {"": series}, data["unit"]))
    return section("Does length predict the preference in this data?", data, [], tables, [plot])


def _model_section(model: dict[str, Any]) -> Section:
    notes = [f"It was asked {model['calls']:,} questions, of at most {model['max_calls']:,}."]
    if model["picks_first"]:
        notes.append(f"Over both orders, it picks the first {interval(model['picks_first'])}.")
    parts = [(ratios(band), band) for band in model["bands"]] + [("all", model)]
    rows = [
        [
            name,
            f"{part['rows']:,}",
            interval(part["chosen_longer"]),
            interval(part["chosen_shorter"]),
        ]
        for name, part in parts
    ]
    header = [_DIFFERENCE, "pairs", "chosen is longer", "chosen is shorter"]
    tables = [Listing("Accuracy", header, rows)] if model["rows"] else []
    return section(f"Does the {model['kind']} rely on length?", model, notes, tables, [])
