from pathlib import Path
from typing import Any

import larm
from larm.cli.options import AsJson, ModelPath
from larm.cli.terminal import print_json, print_table
from larm.report.document import percent

_MOST_CLASSES_SHOWN = 20


def info(model: ModelPath, as_json: AsJson = False) -> None:
    """Describe a model, and how it did on held-out texts."""
    facts = larm.load(model).info()
    if as_json:
        print_json(facts)
    else:
        print_summary(facts, model)


def print_summary(facts: dict[str, Any], path: Path) -> None:
    classes, held_out = facts["classes"], facts["held_out"]
    shown = ", ".join(map(str, classes[:_MOST_CLASSES_SHOWN]))
    more = ", ..." if len(classes) > _MOST_CLASSES_SHOWN else ""
    if facts["watch"]:
        watched = ", ".join(map(str, facts["watch"]))
        stop = ["watches for", f"{watched}, with false alarms of {facts['false_alarms']:g}"]
    else:
        stop = ["tolerance", f"{facts['tolerance']:g}"]
    print_table(
        [
            ["model", f"{path} ({facts['reader']} reader, {path.stat().st_size / 1e6:.2f} MB)"],
            ["classes", f"{len(classes):,}: {shown}{more}"],
            [
                "rows",
                f"{facts['rows']:,} trained on, {held_out['rows']:,} held out for these figures",
            ],
            *(
                ["chosen " + name.replace("_", " "), f"{value:g}"]
                for name, value in facts["chosen"].items()
            ),
            stop,
            ["accuracy, whole texts", percent(held_out["accuracy_whole"])],
            ["accuracy, stopping early", percent(held_out["accuracy"])],
            ["share of words read", percent(held_out["share_read"])],
        ]
    )
