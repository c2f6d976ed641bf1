"""A text classifier that reads only as much of a text as it needs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from larm.classifier import Classifier
    from larm.errors import LarmWarning, ModelFileError
    from larm.length.audit import Audit, audit
    from larm.model import Model, load
    from larm.readers.evidence.settings import Evidence
    from larm.readers.lstm.settings import LSTM
    from larm.verdicts import Verdict, Verdicts

__all__ = [
    "LSTM",
    "Audit",
    "Classifier",
    "Evidence",
    "LarmWarning",
    "Model",
    "ModelFileError",
    "Verdict",
    "Verdicts",
    "audit",
    "load",
]

# Imported on first use, so that a program that only predicts never loads scikit-learn.
_HOMES = {
    "Audit": "larm.length.audit",
    "Classifier": "larm.classifier",
    "Evidence": "larm.readers.evidence.settings",
    "LSTM": "larm.readers.lstm.settings",
    "LarmWarning": "larm.errors",
    "Model": "larm.model",
    "ModelFileError": "larm.errors",
    "Verdict": "larm.verdicts",
    "Verdicts": "larm.verdicts",
    "audit": "larm.length.audit",
    "load": "larm.model",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'larm' has no attribute {name!r}")
        globals()[name] = getattr(import_module(_HOMES[name]), name)
        return globals()[name]


def __dir__() -> list[str]:
    return __all__
