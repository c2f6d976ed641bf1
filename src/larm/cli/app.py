"""The commands, and how their failures reach the user."""

import io
import sys
import warnings
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from larm.cli.audit import audit
from larm.cli.calibrate import calibrate
from larm.cli.cascade import cascade
from larm.cli.convert import convert
from larm.cli.explain import explain
from larm.cli.filter import filter
from larm.cli.info import info
from larm.cli.predict import predict
from larm.cli.reproduce import reproduce
from larm.cli.serve import serve
from larm.cli.stream import stream
from larm.cli.terminal import show_warning, tell
from larm.cli.test import test
from larm.cli.train import train
from larm.errors import InputError
from larm.files import is_closed_pipe

_BAD_INPUT = 2

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(version("larm"))
        raise typer.Exit


@app.callback()
def _larm(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Classify texts, reading only as much of each as is needed."""


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Of a flag that takes one value, Typer would keep the last in silence."""
        given = self.make_parser(ctx).parse_args([*args])[2]
        for flag in given:
            is_switch = getattr(flag, "is_flag", False) and not flag.secondary_opts
            if given.count(flag) > 1 and not (flag.multiple or is_switch):
                tell(
                    f"error: {flag.opts[0]} takes one value, and is given twice: give it once",
                    "red",
                )
                raise typer.Exit(_BAD_INPUT)
        return super().parse_args(ctx, args)


def _without_traceback(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**arguments: Any) -> None:
        try:
            command(**arguments)
            sys.stdout.flush()
        except (InputError, OSError, MemoryError) as error:
            if is_closed_pipe(error):
                raise _PipeClosed from None
            tell(f"error: {_describe(error)}", "red")
            raise typer.Exit(_BAD_INPUT) from None

    return guarded


class _PipeClosed(BaseException):
    """Passes Typer, which would exit with 1, the code of a failed gate."""


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    if isinstance(error, MemoryError):
        return "out of memory: use fewer rows or classes"
    return str(error)


for _command in (
    train,
    predict,
    filter,
    cascade,
    test,
    calibrate,
    convert,
    audit,
    explain,
    stream,
    serve,
    info,
    reproduce,
):
    app.command(cls=_Command)(_without_traceback(_command))


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # The locale may lack a label's characters.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = show_warning
    try:
        app(prog_name="larm")
    except _PipeClosed:
        raise BrokenPipeError from None
