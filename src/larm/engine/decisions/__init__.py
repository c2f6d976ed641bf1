"""The kinds of answer, a file for each."""

from larm.engine.decisions.alarms import Alarms
from larm.engine.decisions.base import Decision
from larm.engine.decisions.best_class import BestClass
from larm.engine.decisions.keep import Keep
from larm.engine.decisions.label_set import LabelSet

__all__ = ["DECISIONS", "Alarms", "BestClass", "Decision", "Keep", "LabelSet"]

DECISIONS: dict[str, type[Decision]] = {d.name: d for d in (BestClass, Alarms, LabelSet, Keep)}
