"""`larm train --doubts`: the disputed labels, as a file to go through."""

from typing import TYPE_CHECKING, Any

from larm.cli.terminal import tell
from larm.files import PathLike
from larm.tasks import Progress

if TYPE_CHECKING:
    from larm.tables.reading import Labelled


def write_doubts(
    path: PathLike,
    rows: "Labelled",
    seed: int,
    progress: Progress,
    classes: list[str] | None = None,
) -> None:
    from larm.tables.writing import write_columns
    from larm.training.doubts import find_doubts

    doubts = find_doubts(rows.texts, rows.labels, seed, progress, classes)
    given = {"line": rows.extras["line"], "text": rows.texts, "label": rows.labels}
    if len(set(rows.extras["file"])) > 1:
        given = {"file": rows.extras["file"], **given}
    fields: dict[str, Any] = {n: [own[row] for row in doubts.rows] for n, own in given.items()}
    fields |= {
        "suggestion": doubts.suggestions.tolist(),
        "label_probability": doubts.label_probabilities.tolist(),
        "suggestion_probability": doubts.suggestion_probabilities.tolist(),
    }
    write_columns(path, fields)
    tell(f"{path}: {len(doubts.rows):,} of {len(rows.texts):,} labels, the most doubtful first")
