"""From what a user gives to rows that a reader can be fitted to."""

from typing import Any

import numpy as np

from larm.arrays import Floats, Ints
from larm.engine.calibration import Reference
from larm.engine.decisions import BestClass, Decision, LabelSet, Score
from larm.errors import InputError
from larm.labels import NO_LABEL, LabelSets, check_count
from larm.labels.strays import are_usual
from larm.settings import LSTM, Evidence, Watch
from larm.tasks import Progress
from larm.text.texts import Texts, as_texts
from larm.training import watch
from larm.training.classes import check_variety, settle_classes
from larm.training.data import NO_TEXTS, Fit, TrainingSet
from larm.training.evidence import trainer as evidence
from larm.training.length.remedy import Remedy
from larm.training.options import Options
from larm.training.scores import as_scores, bands, scale_of
from larm.training.validation import Validation
from larm.training.weights import normalised, sample_weights, with_class_weights


class TrainingRows:
    """Labelled rows in memory. Its subclasses hold them on disk, or add unlabelled texts."""

    reference: Reference = "labels"
    unlabelled = NO_TEXTS

    def __init__(self, data: TrainingSet, options: Options) -> None:
        self.data, self.options = data, options  # The texts are whole.
        self.count = len(data.texts)
        self.class_counts = data.label_sets.counts
        self.classes = data.classes
        self.decision: Decision = BestClass()
        if data.scores is not None:
            self.classes, self.decision = scale_of(data.scores), Score()
        if not len(data.corpus.words):
            raise InputError("every text is empty: check that these are the texts to train on")
        if data.label_sets.are_lists:
            options.require_evidence("takes one label for each text, not multi-label data")
            self.decision = LabelSet(may_be_empty=NO_LABEL in data.truth[:, 0])

    @property
    def trained_on(self) -> Texts:
        """At least those of the texts that are validation texts too."""
        return self.data.texts

    def fit(
        self,
        data: TrainingSet,
        remedy: Remedy,
        validation: Validation | None,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Fit:
        """`data` is this one's own, after the remedy for length, and with its vectors."""
        holds_out = validation is None or data.scores is not None  # Folds set a score's blend.
        match settings := self.options.reader:
            case Evidence():
                are_hard = self.options.has_hard_cases
                return evidence.fit(data, settings, rng, progress, holds_out, are_hard)
            case Watch():
                return watch.fit(data, settings, rng, progress)
        from larm.training.lstm import trainer as lstm  # PyTorch is optional, and slow to import.

        assert isinstance(settings, LSTM)
        return lstm.fit(data, settings, rng, progress)


def training_set(
    given_texts: Any, answers: Any, options: Options, sample_weight: Any = None
) -> tuple[TrainingSet, Ints]:
    """The rows that have weight and an answer, and for labels, where they were among the given."""
    texts = as_texts(given_texts)
    given = as_scores(answers) if options.learns_scores else LabelSets.of(answers)
    check_count(len(given), len(texts), "scores" if options.learns_scores else "labels")
    if not len(texts):
        raise InputError("there are no rows to train on")
    weights = sample_weights(sample_weight, len(texts))
    if not weights.any():
        raise InputError("there is no row with a weight above 0")
    if not isinstance(given, LabelSets):
        rated = np.flatnonzero(~np.isnan(given) & (weights > 0))
        return scored_set(texts[rated], given[rated], weights[rated]), rated[:0]
    if given.missing and len(given.classes) < 2:
        raise InputError(
            f"the label at position {given.sizes.argmin()} is missing, and the rows that have one "
            "are of fewer than two classes: give the others a label too"
        )
    cleaning = settle_classes(given.counter(), options.classes, given.are_lists, given.missing)
    labels, rows = cleaning.apply(given)
    data, counted = labelled_set(texts[rows], labels, weights[rows], options)
    return data, rows[counted]


def labelled_set(
    texts: Texts, labels: LabelSets, weights: Floats, options: Options
) -> tuple[TrainingSet, Ints]:
    """For clean labels."""
    weights = with_class_weights(weights, options.class_weight, labels)
    rows = np.flatnonzero(weights)
    check_variety(labels.classes, labels[rows].counts, len(rows))
    return TrainingSet.of(texts[rows], labels[rows], normalised(weights[rows])), rows


def scored_set(texts: Texts, scores: Floats, weights: Floats) -> TrainingSet:
    """Copies of a text get their mean score, since only one of them is held out."""
    rows = np.flatnonzero(are_usual(scores))
    scale_of(scores := scores[rows])
    data = TrainingSet.of(texts[rows], bands(scores, scores), normalised(weights[rows]))
    firsts = scores[data.originals]  # Sums of differences from these leave a single score exact.
    sums, totals = (np.bincount(data.originals, data.weights * own) for own in (scores - firsts, 1))
    return data._replace(scores=firsts + sums[data.originals] / totals[data.originals])
