from typing import Annotated

from typer import Argument

import larm
from larm.cli import options
from larm.cli.terminal import console, print_json
from larm.report.document import percent, plain
from larm.tables.table import Source

_MOST_CLASSES, _MOST_COLUMNS = 50, 5  # The labels and the rival are among the best classes.
_FAINT, _STRONG = 0.15, 0.5  # as shares of the largest effect


def explain(
    model: options.ModelPath,
    text: Annotated[str, Argument(metavar="TEXT", help="The text, or - for standard input.")] = "-",
    tolerance: options.Tolerance = None,
    as_json: options.AsJson = False,
) -> None:
    """Show what a model read of one text, and which words moved its verdict."""
    from larm.model.explanation import Explainer
    from larm.model.request import Request
    from larm.tables.decoding import read_text

    # A bad tolerance is refused before the user types a text.
    request = Request(larm.load(model).contents, tolerance).announced()
    if text == "-":
        text = read_text(Source("-"))
    if as_json:
        print_json(Explainer(request, text).explanation().to_dict())
    else:
        _show(Explainer(request, text, _MOST_CLASSES).explanation())


def _show(explanation: "larm.Explanation") -> None:
    from rich.table import Table
    from rich.text import Text

    from larm.model.explanation import pieces

    coloured, screen = Text(), console()
    for piece, strength in pieces(explanation):
        if strength is None and not screen.is_terminal:
            coloured.append(" [not read:]")
        coloured.append(
            "\n".join(map(plain, piece.replace("\r", "").split("\n"))), _style(strength)
        )
    verdict, classes = explanation.verdict, explanation.classes
    shown = [*(verdict.labels or [verdict.label])[:_MOST_COLUMNS]] if classes else []
    shown += [] if explanation.rival is None else [explanation.rival]
    steps = Table("word", *map(plain, shown), "effect", box=None, pad_edge=False)
    for column in steps.columns[1:]:
        column.justify = "right"
    for word in explanation.words:
        shares = (percent(word.probabilities[classes.index(label)]) for label in shown)
        steps.add_row(
            plain(word.text[:40]),
            *shares,
            f"{word.effect:+.2f}" if classes else f"{word.effect:+.3g}",
        )
    summary = "\n".join(map(plain, repr(explanation).split("\n")))
    for part in steps, "", coloured, "", summary:
        screen.print(part)


def _style(strength: float | None) -> str:
    if strength is None:
        return "dim"
    if abs(strength) < _FAINT:
        return ""
    return ("bold " if abs(strength) > _STRONG else "") + ("green" if strength > 0 else "red")
