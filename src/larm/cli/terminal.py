"""Results go to standard output; progress and warnings to standard error."""

import json
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from functools import cache
from typing import TYPE_CHECKING, Any

from larm.errors import LarmNotice
from larm.files import PathLike
from larm.report.document import Report, plain
from larm.tasks import Progress, silent

if TYPE_CHECKING:
    from rich.console import Console

_COLOURS = {"good": "green", "doubtful": "yellow", "bad": "red"}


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


def show_warning(message: Warning | str, category: type[Warning], *_: Any, **__: Any) -> None:
    if issubclass(category, LarmNotice):
        tell(str(message), "dim")
    else:
        _warn_once(str(message))


@cache
def _warn_once(message: str) -> None:
    """Python would repeat it for each place that it comes from."""
    tell(f"warning: {message}", "yellow")


def results_only() -> AbstractContextManager[Any]:
    """Whatever a user's code prints goes to standard error."""
    return redirect_stdout(sys.stderr)


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def print_table(rows: list[list[str]], header: list[str] | None = None) -> None:
    """With a header, the columns after the first hold figures."""
    from rich.table import Table

    table = Table(box=None, show_header=any(header or []), pad_edge=False)
    for at, title in enumerate(header or [""] * len(rows[0])):
        table.add_column(
            plain(title), justify="right" if header and at else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(plain, row))
    screen = console()
    with screen.capture() as captured:
        screen.print(table)
    print(*map(str.rstrip, captured.get().splitlines()), sep="\n")  # Padding would wrap in logs.


def show(report: Report, as_json: dict[str, Any] | None, html: PathLike | None) -> None:
    """Print a report, or JSON in its place; and write it as HTML if a path is given."""
    if html:
        from larm.report.html import save_html

        save_html(report, html)
    if as_json is not None:
        print_json(as_json)
        return
    screen = console()
    for section in report.sections:
        screen.print(plain(section.heading), style="bold")
        if section.finding:
            screen.print(plain(section.finding[0]), style=f"bold {_COLOURS[section.finding[1]]}")
        for paragraph in section.paragraphs:
            screen.print(plain(paragraph), soft_wrap=not sys.stdout.isatty())
        for table in section.tables:
            if section.paragraphs or table is not section.tables[0]:
                screen.print()
            if table.title:
                screen.print(plain(table.title), style="dim")
            print_table(table.rows, table.header)
        screen.print()


@contextmanager
def progress_bar(counts_bytes: bool = False) -> Iterator[Progress]:
    """A bar on a terminal, and nothing elsewhere. A total of 0 is not known in advance."""
    if not sys.stderr.isatty():
        yield silent
        return
    from rich import progress as bars

    columns: list[str | bars.ProgressColumn] = ["{task.description}", bars.BarColumn()]
    if counts_bytes:
        columns += bars.DownloadColumn(), bars.TransferSpeedColumn(), bars.TimeRemainingColumn()
    else:
        columns.append(bars.TimeElapsedColumn())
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
            description = stage if counts_bytes else stage + count
            bar.update(tasks[stage], completed=done, description=description)

        yield update
