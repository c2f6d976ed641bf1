"""What to keep by: one step from the command's flags, or several from a TOML file."""

import difflib
import math
import posixpath
import re
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import webencodings

from larm.engine.thresholds import check_tolerance
from larm.errors import InputError
from larm.files import absolute, is_url, open_file

REJECTED_BY = "rejected_by"
_NUMBER, _NAME = ((int, float), "a number"), ((str,), "a string")
_KEYS: dict[str, tuple[tuple[type, ...], str]] = {
    "model": _NAME,
    "keep": ((str, int, float, bool), "a label, or a list of them"),
    **dict.fromkeys(("min_score", "max_score", "top", "tolerance"), _NUMBER),
    "text": ((str,), "a field's name, or a list of them"),
    **dict.fromkeys(("score_field", "label_field"), _NAME),
}


@dataclass(frozen=True)
class Step:
    model: str
    keep: Sequence[Any] = ()
    min_score: float | None = None
    max_score: float | None = None
    top: float | None = None
    tolerance: float = 0.0
    text: Sequence[str] = ()
    score_field: str = "score"
    label_field: str | None = None
    place: str = ""  # in its recipe

    def __post_init__(self) -> None:
        with self.explaining():
            self._check()

    @property
    def keeps_all(self) -> bool:
        """Even a row without a score."""
        return self.min_score == (0 if self.keep else None) and self.max_score is self.top is None

    @property
    def partial_field(self) -> str | None:
        return f"{self.score_field}_partial" if self.tolerance else None

    @property
    def fields(self) -> list[str]:
        return [*filter(None, (self.score_field, self.partial_field, self.label_field))]

    @contextmanager
    def explaining(self, key: str = "") -> Iterator[None]:
        """In a recipe, an error names the step, and keys in place of flags."""
        try:
            yield
        except (InputError, OSError) as error:
            if not self.place:
                raise
            cause = f"{error.filename}: {error.strerror}" if isinstance(error, OSError) else error
            flags = "|".join(f"--{name.replace('_', '-')}" for name in _KEYS)
            message = re.sub(flags, lambda flag: flag[0][2:].replace("-", "_"), str(cause))
            raise InputError(f"{self.place}{key and ', '}{key}: {message}") from None

    def _check(self) -> None:
        check_tolerance(self.tolerance)
        cuts = {"--min-score": self.min_score, "--max-score": self.max_score}
        for flag, cut in cuts.items():
            if cut is not None and self.top is not None:
                raise InputError(f"give {flag} or --top, not both")
            if cut is not None and not (0 <= cut <= 1 if self.keep else math.isfinite(cut)):
                wanted = "a probability from 0 to 1, with --keep" if self.keep else "a number"
                raise InputError(f"{flag} takes {wanted}, not {cut:g}")
        if self.min_score is not None and self.max_score is not None:  # noqa: SIM102
            if self.min_score > self.max_score:
                raise InputError("--min-score is above --max-score, so nothing could be kept")
        if self.top is not None and not 0 < self.top <= 1:
            raise InputError(
                f"--top takes a share above 0 and at most 1, not {self.top:g}: 0.1 keeps a tenth"
            )
        if self.tolerance and (self.keeps_all or self.top == 1):
            raise InputError(
                "--tolerance protects a decision to keep or drop, and this keeps everything: "
                "leave it out, so that the scores are from whole texts"
            )
        for flag, name in ("--score-field", self.score_field), ("--label-field", self.label_field):
            if name is not None and not all(name.split(".")):
                raise InputError(f"{flag} takes a name, such as quality or metadata.quality")


def read_recipe(path: str, text: Sequence[str]) -> list[Step]:
    """`text` is for the steps that name none."""
    with open_file(path) as file:
        content = file.read()
    try:
        recipe = tomllib.loads(webencodings.decode(content, "utf-8", "strict")[0])
    except ValueError as error:
        raise InputError(f"{path} is not valid TOML in UTF-8: {error}") from None
    tables = recipe.pop("step", None)
    if recipe or not (type(tables) is list and tables and all(type(t) is dict for t in tables)):
        stray = f", and no {min(recipe)!r}" if recipe else ""
        raise InputError(f"{path} must hold a [[step]] for each model{stray}")
    steps = [_step({"text": text, **own}, path, at) for at, own in enumerate(tables, 1)]
    if early := next((step for step in steps[:-1] if step.top is not None), None):
        raise InputError(f"{early.place}: top can stand only in the last step")
    return steps


def _step(table: dict[str, Any], path: str, number: int) -> Step:
    place, values = f"{path}, step {number}", dict[str, Any]()
    for given, value in table.items():
        if (key := given.replace("-", "_")) not in _KEYS:
            nearest = difflib.get_close_matches(key, _KEYS, 1) or [*_KEYS]
            raise InputError(f"{place}: there is no key {given!r}; try {', '.join(nearest)}")
        if key != given and key in table:
            raise InputError(f"{place}: {key} is given twice")
        (types, wanted), is_several = _KEYS[key], key in ("keep", "text")
        items = value if is_several and isinstance(value, list | tuple) else [value]
        if not all(type(item) in types for item in items) or (key == "keep" and not items):
            raise InputError(f"{place}: {key} takes {wanted}, not {value!r:.60}")
        values[key] = items if is_several else float(str(value)) if float in types else value
    if not (model := values.pop("model", None)):
        raise InputError(f"{place}: model is missing")
    if not (is_url(model) or Path(model := str(Path(model).expanduser())).is_absolute()):
        start, mark, folder = absolute(path).rpartition("/")[0].rpartition("://")
        model = f"{folder}/{Path(model).as_posix()}"
        model = start + mark + posixpath.normpath(model) if mark else model  # A store has no "..".
    return Step(model, place=place, **values)


def check_fields(steps: Sequence[Step], has_rejected: bool) -> None:
    taken = [REJECTED_BY] * has_rejected
    for step in steps:
        for name in step.fields:
            if any(f"{max(name, own)}.".startswith(f"{min(name, own)}.") for own in taken):
                with step.explaining():
                    raise InputError(
                        f"the field {name!r} would be written twice: give each --score-field and "
                        "--label-field a name of its own"
                    )
            taken.append(name)
