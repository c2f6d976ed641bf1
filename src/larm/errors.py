"""What larm raises and warns with, and the check for an optional dependency."""

import warnings
from importlib.util import find_spec
from inspect import currentframe
from traceback import walk_stack


class InputError(ValueError):
    """Something that the caller gave cannot be used. The message says what to do."""


class InputTypeError(InputError, TypeError):
    """The input is the wrong kind of thing, such as one string in place of a list."""


class ModelFileError(InputError):
    """A stored model or stream is damaged, foreign, or from a newer version of larm."""


class MissingExtraError(InputError, ImportError):
    """An optional dependency is not installed. The message holds the command."""


class LarmWarning(UserWarning):
    """larm did the job, but not quite as asked."""


class LarmNotice(LarmWarning):
    """A guess or a choice that larm made, which the command line announces."""


def warn(message: str) -> None:
    warnings.warn(message, LarmWarning, stacklevel=_callers_level())


def notice(message: str) -> None:
    """Announce a guess or a choice, in a sentence that lacks only its full stop."""
    warnings.warn(f"{message}.", LarmNotice, stacklevel=_callers_level())


def _callers_level() -> int:
    """Python shows a warning once for each place, so the place must be the caller's."""
    modules = (frame.f_globals.get("__name__", "") for frame, _ in walk_stack(currentframe()))
    return next((at for at, name in enumerate(modules) if name.partition(".")[0] != "larm"), 1)


def in_one_line(error: Exception) -> str:
    """An error from someone else's code, short enough to count and to quote."""
    return f"{type(error).__name__}: {error}".splitlines()[0][:200]


_MODULES = {
    "huggingface": ["torch", "transformers"],
    "lstm": ["torch"],
    "serve": ["fastapi", "prometheus_client", "uvicorn", "websockets"],
    "teacher": ["sentence_transformers"],
    "spark": ["pyspark"],
}


def require(extra: str, purpose: str) -> None:
    if missing := [module for module in _MODULES[extra] if find_spec(module) is None]:
        raise MissingExtraError(
            f"{purpose} needs {', '.join(missing)}. Install larm's extra {extra}: in its "
            f'checkout, pip install ".[{extra}]"; from elsewhere, add [{extra}] to its name, as in '
            f'pip install "larm[{extra}] @ git+URL"'
        )
