"""Rows with unlabelled texts beside them, and what a teacher says of those."""

from typing import Any

import numpy as np

from larm.arrays import Array
from larm.errors import InputError, notice
from larm.labels import LabelSets, check_count, cleaned, one_column
from larm.model.sketch import Sketch
from larm.outside.answer_file import digest
from larm.settings import Evidence
from larm.tasks import Progress
from larm.text.texts import Texts, as_texts, joined
from larm.text.tokenizer import count_words
from larm.training.data import NO_TEXTS, Fit, TrainingSet, new_rows
from larm.training.length.remedy import Remedy
from larm.training.options import Options
from larm.training.rows import TrainingRows, labelled_set, scored_set, training_set
from larm.training.teaching.choosing import TeachingSet, best_fit
from larm.training.teaching.consultation import Consultation, ask_scores, consult
from larm.training.teaching.encoder import USUAL_TEXTS, EncoderTeacher, load_encoder
from larm.training.teaching.student import SoftLabels
from larm.training.validation import Pair, Validation, errors_about

_MOST_SELF_LABELLED, _MOST_SCORES = 100_000, 20_000_000
_NO_FACTS = {"teacher": None, "calls": 0, "failures": 0, "unknown_labels": 0}


def with_unlabelled(
    given_texts: Any,
    answers: Any,
    weights: Any,
    unlabelled: Any,
    held: Pair | None,
    options: Options,
    rng: np.random.Generator,
    progress: Progress,
) -> TrainingRows:
    """Without answers, the texts are unlabelled too."""
    texts, teacher = as_texts([] if given_texts is None else given_texts), options.teacher
    with errors_about("unlabelled"):
        pool = as_texts([] if unlabelled is None else unlabelled)
    data = None
    if answers is None:
        pool = joined(texts, pool)
    elif len(texts):
        data, _ = training_set(texts, answers, options, weights)
    else:
        check_count(len([*one_column(answers, "labels")]), 0)
    if not teacher.is_function and (data is None or options.learns_scores):
        lack = (
            "scores cannot be learnt from unlabelled texts"
            if data
            else "there are no labelled rows"
        )
        raise InputError(f"{lack}: that takes a teacher that is a function")
    if weights is not None and data is None:
        raise InputError("sample_weight is for labelled texts, and there are none")
    pool = _pool(pool, data.texts if data else NO_TEXTS, held.texts if held else NO_TEXTS)
    if not len(pool):
        if data is None:
            raise InputError("there are no texts for the teacher to label")
        unused = "" if teacher.source is None else ", and the teacher is not used"
        notice(f"There is no unlabelled text beyond the labelled: these train alone{unused}")
        return TrainingRows(data, options)
    if options.learns_scores:
        return _RatedRows(data, pool, options, progress)
    options.require_evidence("takes no unlabelled texts and no teacher")
    known = data.label_sets if data else held and LabelSets.of(held.answers)
    if known and known.are_lists:
        raise InputError(
            "unlabelled texts and teachers take one label for each text, not multi-label data"
        )
    classes = data.classes if data else None
    if known and not data and options.classes is None:
        classes = cleaned(known)[0].classes
    return _TaughtRows(data, pool, classes, options, rng, progress)


def _pool(texts: Texts, *labelled: Texts) -> Texts:
    """The distinct texts that have words and no label, in a random order that reruns share."""
    pool = texts[new_rows(texts, *labelled)]
    pool = pool[np.flatnonzero(count_words(pool))]
    return pool[np.argsort(np.array([*map(digest, pool.strings())], "S16"))]


class _RatedRows(TrainingRows):
    """A teacher's scores count as the user's own do."""

    def __init__(
        self, data: TrainingSet | None, pool: Texts, options: Options, progress: Progress
    ) -> None:
        scores, calls, failures = ask_scores(options.teacher, pool, progress)
        rows = np.flatnonzero(~np.isnan(scores))
        texts, scores, weights = pool[rows], scores[rows], np.ones(len(rows))
        if data:
            texts, weights = joined(data.texts, texts), np.r_[data.weights, weights]
            scores = np.r_[data.scores, scores]
        super().__init__(scored_set(texts, scores, weights), options)
        self.reference = "teacher"
        self._facts = _NO_FACTS | {"teacher": options.teacher.name, "calls": calls}
        self._facts |= {"failures": failures, "taught": len(rows), "self_trained": 0}

    def fit(self, *arguments: Any) -> Fit:
        return super().fit(*arguments)._replace(unlabelled=self._facts)


class _TaughtRows(TrainingRows):
    """The texts that a teacher labels come first among the unlabelled."""

    def __init__(
        self,
        data: TrainingSet | None,
        pool: Texts,
        classes: Array | None,
        options: Options,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        assert isinstance(options.reader, Evidence)
        self._settings, teacher = options.reader, options.teacher
        self._facts: dict[str, Any] = dict(_NO_FACTS)
        self._told: SoftLabels | None = None  # by a function, of the unlabelled texts
        self._taught = 0
        if data:
            rows = np.arange(len(data.texts))
            self._labelled, self._is_checked = (
                SoftLabels(rows, data.labels, data.weights),
                rows >= 0,
            )
        if teacher.is_function:
            own_rng = rng.spawn(1)[0]  # A rerun asks nothing, yet must give the same model.
            said = consult(teacher, pool, data, classes, self._settings, own_rng, progress)
            self._facts |= {"teacher": teacher.name, "calls": said.calls}
            self._facts |= {"failures": said.errors.total(), "unknown_labels": said.unknown.total()}
            answered, places = np.unique(said.examples.rows, return_inverse=True)
            rest = np.setdiff1d(np.arange(len(pool)), answered)
            if data:
                self._told, self._taught = said.examples._replace(rows=places), len(answered)
                pool = pool[np.r_[answered, rest]]
            else:
                data, pool = self._from_answers(pool, said, options), pool[rest]
        elif teacher.source is not None:
            self._taught = min(len(pool), teacher.max_calls or USUAL_TEXTS)
            self._facts |= {"teacher": teacher.name, "calls": self._taught}
        assert data
        super().__init__(data, options)
        most = self._taught + min(_MOST_SELF_LABELLED, _MOST_SCORES // len(data.classes))
        if len(pool) > most:
            notice(f"Learning from {most:,} of the {len(pool):,} unlabelled texts, taken at random")
        self.unlabelled = pool[:most]

    def _from_answers(self, pool: Texts, said: Consultation, options: Options) -> TrainingSet:
        """The teacher's answers take the place of labels."""
        answered, firsts = np.unique(said.examples.rows, return_index=True)
        likeliest = LabelSets.from_positions(said.examples.labels[firsts], said.classes)
        data, counted = labelled_set(pool[answered], likeliest, np.ones(len(firsts)), options)
        kept = answered[counted]
        rows, labels, shares = said.examples.where(np.isin(said.examples.rows, kept))
        rows = kept.searchsorted(rows)
        self._labelled = SoftLabels(rows, labels, shares * data.weights[rows])
        self.reference = "teacher"
        self._told = self._labelled.where(rows < 0)
        # Texts that were chosen as the least sure would understate the agreement.
        self._is_checked = (kept < said.sampled) | (np.count_nonzero(kept < said.sampled) < 2)
        return data

    def fit(
        self,
        data: TrainingSet,
        remedy: Remedy,
        validation: Validation | None,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Fit:
        told, has_labels = self._told, self.reference == "labels"
        teach = None if told is None else lambda _: told
        if told is None and self._taught:
            progress("Loading the teacher", 0, 0)
            encoder, asked = load_encoder(self.options.teacher.source), slice(self._taught)
            teach = EncoderTeacher(encoder, data.texts, self.unlabelled[asked], progress).teach
        uncropped = self.data.texts if data.ignores_length and has_labels else NO_TEXTS
        teaching = TeachingSet(
            data, self._labelled, self._is_checked, self.unlabelled, teach, self._taught, uncropped
        )
        fit, accuracies, chosen, learnt = best_fit(
            teaching, validation, self._settings, rng, progress
        )
        for name in [*accuracies][[*accuracies].index(chosen) + 1 :]:
            if has_labels or name != "teacher":
                notice(
                    f"{'The teacher' if name == 'teacher' else 'Self-training'} was dropped, since "
                    f"it hurts: {accuracies[name]:.1%} of the held-out rows are right with it, and "
                    f"{accuracies[chosen]:.1%} without"
                )
        taught = 0 if chosen == "alone" else self._taught
        facts = self._facts | {
            "taught": taught if has_labels else self.count,
            "self_trained": len(self.unlabelled) - taught if chosen == "self-training" else 0,
        }
        return fit._replace(sketch=Sketch().adding(self.unlabelled[learnt]), unlabelled=facts)
