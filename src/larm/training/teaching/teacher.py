"""A teacher as the user names it."""

import os
from numbers import Integral
from typing import Any, NamedTuple

from larm.errors import InputError, InputTypeError
from larm.files import PathLike
from larm.outside.answer_file import IfChanged, name_of
from larm.outside.asker import check_options


class Teacher(NamedTuple):
    source: Any = None  # a function, or a sentence-transformers model, its name or its folder
    max_calls: int | None = None
    answers: PathLike | None = None
    classes: Any = None  # as the user stated them
    concurrency: int | None = None
    if_changed: IfChanged = "stop"

    @property
    def is_function(self) -> bool:
        return callable(self.source) and not hasattr(self.source, "encode")

    @property
    def name(self) -> str:
        return name_of(self.source)

    def check(self) -> None:
        source, most, answers = self[:3]
        is_known = source is None or isinstance(source, os.PathLike) or hasattr(source, "encode")
        if not (is_known or self.is_function) or source == "":
            raise InputTypeError(
                "teacher must be a sentence-transformers model's name or folder, or a function "
                f"from texts to labels or probabilities, not {source!r:.40}"
            )
        if most is not None and source is None:
            raise InputError("max_calls (--max-calls) is a teacher's budget: name a teacher")
        if most is not None and (type(most) is bool or not isinstance(most, Integral) or most < 1):
            raise InputError(f"max_calls must be a whole number, 1 or more, not {most!r}")
        for name, value in ("answers", answers), ("concurrency", self.concurrency):
            if value is not None and not self.is_function:
                raise InputError(f"{name} (--{name}) is for a teacher that is a function")
        if answers is not None and not isinstance(answers, str | os.PathLike):
            raise InputTypeError(f"answers must be a file's path, not {answers!r:.40}")
        check_options(self.concurrency, self.if_changed)


NO_TEACHER = Teacher()
