"""A text classifier that reads only as much of a text as it needs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from larm.auditing.audit import audit
    from larm.auditing.driver import Audit
    from larm.auditing.pairs.audit import audit_pairs
    from larm.auditing.remedy import equalize_lengths
    from larm.auditing.scores.audit import audit_scores
    from larm.cascade.cascade import Cascade
    from larm.errors import LarmWarning, ModelFileError
    from larm.model.explanation import Explanation
    from larm.model.model import Model, load
    from larm.model.stream import Stream
    from larm.model.verdicts import Verdict, Verdicts
    from larm.settings import LSTM, Evidence, Watch
    from larm.training.classifier import Classifier
    from larm.training.regressor import Regressor

__all__ = [
    "LSTM",
    "Audit",
    "Cascade",
    "Classifier",
    "Evidence",
    "Explanation",
    "LarmWarning",
    "Model",
    "ModelFileError",
    "Regressor",
    "Stream",
    "Verdict",
    "Verdicts",
    "Watch",
    "audit",
    "audit_pairs",
    "audit_scores",
    "equalize_lengths",
    "load",
]

# Imported on first use, so that a program that only predicts never loads scikit-learn.
_HOMES = {
    "Audit": "larm.auditing.driver",
    "Cascade": "larm.cascade.cascade",
    "Classifier": "larm.training.classifier",
    "Evidence": "larm.settings",
    "Explanation": "larm.model.explanation",
    "LSTM": "larm.settings",
    "LarmWarning": "larm.errors",
    "Model": "larm.model.model",
    "ModelFileError": "larm.errors",
    "Regressor": "larm.training.regressor",
    "Stream": "larm.model.stream",
    "Verdict": "larm.model.verdicts",
    "Verdicts": "larm.model.verdicts",
    "Watch": "larm.settings",
    "audit": "larm.auditing.audit",
    "audit_pairs": "larm.auditing.pairs.audit",
    "audit_scores": "larm.auditing.scores.audit",
    "equalize_lengths": "larm.auditing.remedy",
    "load": "larm.model.model",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'larm' has no attribute {name!r}")
        globals()[name] = getattr(import_module(_HOMES[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
