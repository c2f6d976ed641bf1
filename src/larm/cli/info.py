from pathlib import Path
from typing import Any

import larm
from larm.cli.options import AsJson, ModelPath
from larm.cli.terminal import print_json, print_table
from larm.report.document import percent

_MOST_CLASSES_SHOWN = 20


def info(model: ModelPath, as_json: AsJson = False) -> None:
    """Describe a model, and how it did on held-out texts."""
    loaded = larm.load(model)
    if as_json:
        print_json(loaded.info())
    else:
        print_summary(loaded, model)


def print_summary(model: "larm.Model", path: Path) -> None:
    facts, decision = model.info(), model.contents.decision
    classes = facts["classes"]
    shown = ", ".join(map(str, classes[:_MOST_CLASSES_SHOWN]))
    more = ", ..." if len(classes) > _MOST_CLASSES_SHOWN else ""
    print_table(
        [
            ["model", f"{path} ({facts['reader']} reader, {path.stat().st_size / 1e6:.2f} MB)"],
            ["classes", f"{len(classes):,}: {shown}{more}"],
            *([["trained on", f"{facts['rows']:,} rows"]] if facts["rows"] else []),
            *_unlabelled_lines(facts["unlabelled"]),
            *(["chosen " + n.replace("_", " "), _shown(v)] for n, v in facts["chosen"].items()),
            *map(list, model.contents.calibration.summary(model.classes)),
            *_held_out_lines(facts["held_out"], decision.measures["accuracy"]),
        ]
    )


def _shown(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)


def _unlabelled_lines(facts: dict[str, Any] | None) -> list[list[str]]:
    if facts is None:
        return []
    lines = [["self-trained on", f"{facts['self_trained']:,} texts"]]
    if facts["teacher"] is None:
        return lines
    account = (
        "{teacher}: {calls:,} calls, {taught:,} answers used, {failures:,} failures, "
        "{unknown_labels:,} unknown labels"
    )
    return [["teacher", account.format(**facts)], *lines]


def _held_out_lines(held_out: dict[str, Any] | None, measure: str) -> list[list[str]]:
    if held_out is None:
        return [["stopping", "reads whole texts until you run larm calibrate"]]
    if "agreement" in held_out:
        figures = {f"agreement with {held_out['agreement_with']}": held_out["agreement"]}
    else:
        figures = {
            f"{measure}, whole texts": held_out["accuracy_whole"],
            f"{measure}, stopping early": held_out["accuracy"],
        }
    figures["share of words read"] = held_out["share_read"]
    lines = [[name, percent(share)] for name, share in figures.items()]
    return [["held out", f"{held_out['rows']:,} texts, for the figures below"], *lines]
