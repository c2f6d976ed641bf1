"""A function as a teacher. Its calls go first to random texts, and then to the least sure."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from larm.arrays import Array, Floats, Ints
from larm.engine.running import whole_text_scores
from larm.errors import InputError, notice, warn
from larm.labels import Cleaning, Label, as_classes
from larm.labels.matching import bare
from larm.outside.answer_file import digest, usual_path
from larm.outside.answers import Answer, read_number
from larm.outside.asker import Asker, stated_classes
from larm.outside.prose import ClassFinder, is_plain
from larm.settings import Evidence
from larm.tasks import Progress, thread_count
from larm.text.texts import Texts, joined
from larm.training.data import TrainingSet
from larm.training.evidence.fitter import Method
from larm.training.teaching.student import SoftLabels, Student, certain, margins
from larm.training.teaching.teacher import Teacher

_RANDOM_SHARE, _ROUND_SHARE = 0.25, 0.15  # of the budget
_MOST_SCORES, _MOST_CANDIDATES = 20_000_000, 100_000
_ENOUGH_TO_JUDGE = 100  # answers


class Consultation(NamedTuple):
    """All that the teacher said about the unlabelled texts."""

    classes: Array
    examples: SoftLabels
    sampled: int  # The first so many texts were asked about, sure or not: a random sample.
    errors: Counter[str]
    unknown: Counter[Label]  # plain labels that are no class
    calls: int  # in all runs


class _Budget:
    """A teacher's calls about one pool of texts, in this run and in earlier ones."""

    def __init__(
        self, teacher: Teacher, texts: Texts, classes: list[Label] | None, progress: Progress
    ) -> None:
        path = usual_path(teacher.source) if teacher.answers is None else Path(teacher.answers)
        self._asker = Asker(teacher.source, path, classes, teacher.concurrency, teacher.if_changed)
        self._texts, self._progress, self.path = texts.strings(), progress, path
        self._keys = [*map(digest, self._texts)]
        self.earlier = sum(self._asker.file.calls[key] for key in self._keys)
        self._most = teacher.max_calls
        if self._most is not None:
            self._asker.caller.max_calls = self._most - self.earlier
        self.total = min(self._most or len(texts), len(texts))

    @property
    def calls(self) -> int:
        return self.earlier + self._asker.caller.calls

    @property
    def left(self) -> int:
        return len(self._texts) if self._most is None else max(self._most - self.calls, 0)

    def answers(self) -> list[Answer | None]:
        return [*map(self._asker.file.answers.get, self._keys)]

    def unasked(self) -> Ints:
        return np.flatnonzero([answer is None for answer in self.answers()])

    def failed(self) -> list[int]:
        return [row for row, own in enumerate(self.answers()) if own and not own.labels]

    def ask(self, rows: Iterable[Any]) -> None:
        def show() -> None:
            self._progress("Asking the teacher", min(self.calls, self.total), self.total)

        if texts := [self._texts[row] for row in rows]:
            self._asker.ask(texts, show)

    def refuse(self, reason: str) -> InputError:
        return InputError(
            f"there is nothing to learn from the teacher's {self.calls:,} calls: it {reason}. Its "
            f"answers are kept in {self.path}"
        )

    def close(self, trouble: str) -> None:
        self._asker.check_end()
        self._asker.flush()
        notice(
            f"The teacher got {self.calls - self.earlier:,} calls now, and {self.earlier:,} in "
            f"earlier runs. Its answers are kept in {self.path}"
        )
        if trouble:
            warn(f"the teacher {trouble}")


def consult(
    teacher: Teacher,
    texts: Texts,
    data: TrainingSet | None,
    classes: Array | None,
    settings: Evidence,
    rng: np.random.Generator,
    progress: Progress,
) -> Consultation:
    """The texts are in a random order. Without classes, the teacher's answers make them."""

    def so_far(least_classes: int = 0) -> Consultation:
        found = _consultation(budget.answers(), classes, budget.calls)
        given = found.classes[np.unique(found.examples.labels)].tolist()
        if len(given) < least_classes:
            said = _trouble(found.errors, found.unknown) or f"gave only the label {given[0]!r:.40}"
            raise budget.refuse(said)
        return found

    names = [] if classes is None else classes.tolist()
    if teacher.classes is not None:
        stated = stated_classes(teacher.classes)
        classes = as_classes(sorted(stated)) if classes is None else classes
        names = stated if not names or set(stated) == set(names) else names
    budget = _Budget(teacher, texts, names, progress)
    failed, rows = budget.failed(), budget.unasked()
    rows = rows if len(rows) <= budget.left else rows[rows < _RANDOM_SHARE * budget.total]
    budget.ask(rows[:_ENOUGH_TO_JUDGE])
    if len(rows) > _ENOUGH_TO_JUDGE:
        so_far(least_classes=1)  # A teacher may answer each text with a label of its own.
    budget.ask(rows[_ENOUGH_TO_JUDGE:])
    while budget.left and len(rows := budget.unasked()):
        rows = _least_sure_first(rows, texts, so_far(), data, settings, rng)
        budget.ask(rows[: int(np.ceil(_ROUND_SHARE * budget.total))])
    budget.ask(failed)
    found = so_far(least_classes=1 if data else 2)
    budget.close(_trouble(found.errors, found.unknown))
    return found


def ask_scores(teacher: Teacher, texts: Texts, progress: Progress) -> tuple[Floats, int, int]:
    """A number for each text, NaN where there is none; the calls; and the failures.

    The texts are in a random order, and the first are asked.
    """
    budget = _Budget(teacher, texts, None, progress)
    budget.ask([*budget.unasked(), *budget.failed()])
    answers = budget.answers()
    scores = np.array([read_number(own.labels[:1]) if own else None for own in answers], float)
    errors = Counter(
        answer.error or f"{answer.labels[0]!r:.80} states no one number"
        for answer, score in zip(answers, scores, strict=True)
        if answer and np.isnan(score)
    )
    if len(given := np.unique(scores[~np.isnan(scores)])) < 2:
        raise budget.refuse(_trouble(errors, Counter()) or f"gave only the score {given[0]:g}")
    budget.close(_trouble(errors, Counter()))
    return scores, budget.calls, errors.total()


def _least_sure_first(
    rows: Ints,
    texts: Texts,
    so_far: Consultation,
    data: TrainingSet | None,
    settings: Evidence,
    rng: np.random.Generator,
) -> Ints:
    answered, places = np.unique(so_far.examples.rows, return_inverse=True)
    known, examples = texts[answered], so_far.examples._replace(rows=places)
    if data:
        examples = examples.then(certain(len(known) + np.arange(len(data.labels)), data.labels))
        known = joined(known, data.texts)
    if len(np.unique(examples.labels)) < 2:
        return rows
    classes = len(so_far.classes)
    rows = rng.permutation(rows)[: min(_MOST_CANDIDATES, _MOST_SCORES // classes)]
    reader = Student(known, so_far.classes, settings).fit(examples, Method(), rng, will_stop=False)
    scores = whole_text_scores(reader, texts[rows], classes, thread_count(None))
    return rows[np.argsort(margins(scores), kind="stable")]


def _consultation(answers: list[Answer | None], classes: Array | None, calls: int) -> Consultation:
    if classes is None:
        classes = _classes_in([own.labels[0] for own in answers if own and own.labels])
    finder = ClassFinder(classes.tolist())
    found, errors, unknown = list[tuple[int, int, float]](), Counter[str](), Counter[Label]()
    for row, answer in enumerate(answers):
        if answer is None:
            continue
        positions = [*map(finder.position, answer.labels)]
        if positions and positions[0] is not None:
            pairs = zip(positions, answer.probabilities, strict=True)
            found += [(row, at, share) for at, share in pairs if at is not None]
        elif not positions:
            errors[str(answer.error)] += 1
        else:
            errors[f"{answer.labels[0]!r:.80} names no one class"] += 1
            unknown.update(filter(is_plain, answer.labels[:1]))
    rows, labels, weights = np.array(found).reshape(-1, 3).T
    examples = SoftLabels(rows.astype(np.int64), labels.astype(np.int64), weights).likely()
    return Consultation(classes, examples, [*answers, None].index(None), errors, unknown, calls)


def _classes_in(labels: list[Label]) -> Array:
    """What was said only once is a slip, not a class."""
    said = Counter(filter(is_plain, labels))
    class_of, counts = Cleaning.of(said).class_of, Counter[Any]()
    for label, count in said.items():
        counts[class_of[label]] += count
    least = 2 if len(labels) >= _ENOUGH_TO_JUDGE // 2 else 1
    names = [name for name, count in counts.items() if name is not None and count >= least]
    # A stop or quotes may be on every answer, but "U.S." keeps its own.
    return as_classes(
        sorted(bare(n) if isinstance(n, str) and "." not in bare(n) else n for n in names)
    )


def _trouble(errors: Counter[str], unknown: Counter[Label]) -> str:
    if not errors:
        return ""
    trouble = f"failed on {errors.total():,} texts (most often: {errors.most_common(1)[0][0]})"
    if unknown:
        listed = ", ".join(f"{n!r:.40} ({count:,})" for n, count in unknown.most_common(5))
        trouble += f", and gave {unknown.total():,} of them an unknown label: {listed}"
    return trouble
