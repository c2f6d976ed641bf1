"""How to train, checked before any data is read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from larm.engine.calibration import USUAL_TOLERANCE
from larm.engine.recall import check_recall
from larm.engine.thresholds import check_tolerance
from larm.errors import InputError
from larm.files import PathLike
from larm.settings import Evidence, ReaderSettings, check_settings
from larm.training.teaching.teacher import NO_TEACHER, Teacher

ClassWeight: TypeAlias = Literal["balanced"] | Mapping[Any, float] | None
IgnoreLength: TypeAlias = bool | Literal["auto"]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The estimators' parameters, and the flags of `larm train`."""

    reader: ReaderSettings = field(default_factory=Evidence)
    learns_scores: bool = False
    tolerance: float = USUAL_TOLERANCE
    ignore_length: IgnoreLength = "auto"
    classes: Any = None
    recall: Mapping[Any, float] | None = None
    vectors: PathLike | None = None
    class_weight: ClassWeight = None
    teacher: Teacher = NO_TEACHER
    seed: int = 0
    has_hard_cases: bool = False  # for the cascade: most rows are those that a model doubted
    as_published: bool = False  # for the papers: the boundary stays, and crops alone are held out

    def __post_init__(self) -> None:
        check_tolerance(self.tolerance)
        check_recall({} if self.recall is None else self.recall)
        if self.learns_scores:
            self.require_evidence("gives no scores")
        check_settings(self.reader)
        self.teacher.check()
        if self.ignore_length not in ("auto", True, False):
            raise InputError(
                f'ignore_length must be "auto", True or False, not {self.ignore_length!r}'
            )
        if self.learns_scores and self.teacher.source is not None and not self.teacher.is_function:
            raise InputError("the teacher of a score must be a function from texts to numbers")

    def require_evidence(self, lack: str) -> None:
        if not isinstance(self.reader, Evidence):
            raise InputError(
                f"the {type(self.reader).__name__} reader {lack}: use the default reader"
            )
