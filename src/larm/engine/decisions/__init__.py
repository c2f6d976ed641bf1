"""The kinds of answer, a file for each."""

from larm.engine.decisions.alarms import Alarms
from larm.engine.decisions.base import Decision
from larm.engine.decisions.best_class import BestClass
from larm.engine.decisions.keep import Between, Keep
from larm.engine.decisions.label_set import LabelSet
from larm.engine.decisions.score import Score

__all__ = ["DECISIONS", "Alarms", "BestClass", "Between", "Decision", "Keep", "LabelSet", "Score"]

DECISIONS: dict[str, type[Decision]] = {
    d.name: d for d in (BestClass, Alarms, LabelSet, Score, Keep, Between)
}
