"""Results go to standard output; progress and warnings to standard error."""

import json
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from larm.progress import Progress, silent

if TYPE_CHECKING:
    from rich.console import Console

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(value: object) -> str:
    """A user's text with no power over the terminal."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def console(stderr: bool = False) -> "Console":
    from rich.console import Console

    class PassingPipeErrors(Console):
        def on_broken_pipe(self) -> None:
            raise BrokenPipeError

    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return PassingPipeErrors(
        stderr=stderr,
        markup=False,
        highlight=False,
        emoji=False,
        width=None if is_terminal else 200,
    )


def tell(message: str, style: str | None = None) -> None:
    if sys.stderr.isatty():
        console(stderr=True).print(plain(message), style=style, soft_wrap=True)
    else:
        print(plain(message), file=sys.stderr)


def warn(message: str) -> None:
    tell(f"warning: {message}", "yellow")


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(rows: list[list[str]], header: list[str] | None = None) -> None:
    """With a header, the columns after the first hold figures."""
    from rich.table import Table

    table = Table(box=None, show_header=bool(header), pad_edge=False)
    for at, title in enumerate(header or [""] * len(rows[0])):
        table.add_column(title, justify="right" if header and at else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(plain, row))
    console().print(table)


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on a terminal, and nothing elsewhere. A total of 0 is not known in advance."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress as bars

    columns = bars.TextColumn("{task.description}"), bars.BarColumn(), bars.TimeElapsedColumn()
    with bars.Progress(
        *columns, console=console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        tasks: dict[str, bars.TaskID] = {}

        def update(stage: str, done: int, total: int) -> None:
            if stage not in tasks:
                for earlier in list(tasks):
                    bar.remove_task(tasks.pop(earlier))
                tasks[stage] = bar.add_task(stage, total=total or None)
            count = f" {done:,}/{total:,}" if total > 1 else f" {done:,}" if done else ""
            bar.update(tasks[stage], completed=done, description=stage + count)

        yield update
