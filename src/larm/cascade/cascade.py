"""`larm.Cascade`: a teacher's answers, at a share of the calls."""

import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import numpy as np

from larm.cascade.block import Block
from larm.cascade.folder import ANSWERS, MODEL, Record, Transaction, open_folder, transaction
from larm.cascade.learning import MOST_ROWS, guess, is_due, learn
from larm.engine.rule import ASKED, END, UNSURE
from larm.errors import InputError, InputTypeError
from larm.files import PathLike, is_url
from larm.labels import Label
from larm.model.contents import from_bytes
from larm.model.model import Model
from larm.model.verdicts import Verdicts
from larm.outside.answer_file import IfChanged
from larm.outside.asker import Asker, check_options, stated_classes
from larm.tasks import Progress, silent
from larm.text.texts import as_texts

_SMALLEST_BLOCK, _LARGEST_BLOCK = 20, 200  # texts that are decided on together
_OPENING = 8  # distinct texts by which a batch is known again


class Cascade:
    """Classifies texts as a teacher would, and asks it only as often as that takes.

    It starts with no labels and no model, learns from the teacher's answers, and takes over.

    Args:
        teacher: A function, plain or async, from a list of texts to an answer for each.
        classes: The labels that an answer may name.
        folder: Where the state is kept, with the texts that were asked about. An earlier run's
            goes on.
        agreement: At least this share of all answers equal the teacher's, with 95% confidence.
        concurrency: The most calls at once, of one text each. By default 1, or 8 if it is async.
        if_changed: If the folder's answers came from another teacher: "stop", "reuse" or "ask".
        random_state: The same seed and batches give the same calls.
    """

    def __init__(
        self,
        teacher: Callable[[list[str]], Any],
        classes: Iterable[Label],
        folder: PathLike,
        agreement: float = 0.95,
        concurrency: int | None = None,
        random_state: int = 0,
        *,
        if_changed: IfChanged = "stop",
    ) -> None:
        if not callable(teacher):
            raise InputTypeError(f"teacher must be a function of texts, not {teacher!r:.40}")
        if not isinstance(agreement, int | float) or not 0.5 <= agreement < 1:
            raise InputError(f"agreement must be 0.5 or more, and below 1, not {agreement!r}")
        if not isinstance(random_state, int | np.integer) or not 0 <= random_state < 2**32:
            raise InputError(f"random_state must be a seed, from 0 up, not {random_state!r}")
        if is_url(folder):
            raise InputError(f"a cascade's folder must be on this machine, and {folder} is a URL")
        check_options(concurrency, if_changed)
        stated = stated_classes(classes)
        self._classes, self._folder, self._seed = sorted(stated), Path(folder), int(random_state)
        self._agreement, self._workers = float(agreement), concurrency or 1
        open_folder(self._folder, self._classes)
        self._asker = Asker(teacher, self._folder / ANSWERS, stated, concurrency, if_changed)
        self._lock, self._openings = threading.Lock(), set[int]()
        self._run: int | None = None
        self._learnt: int | None = None
        self._model: Model
        self._progress: Progress = silent
        with self._transaction() as store:
            self._update_model(store)

    @property
    def model(self) -> Model:
        """What it has learnt so far: an ordinary model, which the folder holds as model.larm."""
        return self._model

    def classify(self, texts: Iterable[str]) -> Verdicts:
        """Call it with a batch of any size, as texts arrive.

        The reason is "asked" where the teacher answered, and "unsure" where it failed.
        """
        strings, records = as_texts(texts).strings(), list[Record]()
        with self._lock:
            self._note_opening(strings)
            try:
                while len(records) < len(strings):
                    self._progress("Classifying", len(records), len(strings))
                    records += self._answer_block(strings, len(records))
            except BaseException:
                self._run = self._learnt = None  # The batch will come again.
                raise
            self._asker.flush()
        return self._verdicts(records)

    def info(self) -> dict[str, Any]:
        """The counts of all runs in the folder, and the agreement with its interval."""
        with self._transaction(writes=False) as store:
            state, calls = store.state, self._asker.file.calls.total()
        return {
            "classes": list(self._classes),
            "texts": state.texts,
            "asked": state.ledger.answers - state.own_answers,
            "answered_by_model": state.own_answers,
            "unsure": state.texts - state.ledger.answers,
            "calls": calls,
            "saved": max(state.texts - calls, 0),
            "checks": state.ledger.checks,
            "promised": self._agreement,
            "agreement": state.ledger.agreement(),
        }

    def __repr__(self) -> str:
        return f"<larm.Cascade in {self._folder}: {len(self._classes)} classes>"

    def _transaction(self, writes: bool = True) -> AbstractContextManager[Transaction]:
        return transaction(self._folder, self._asker.file.key, writes)

    def _answer_block(self, texts: list[str], start: int) -> list[Record]:
        with self._transaction() as store:
            self._update_model(store)
            if self._run is None:
                self._run = store.state.runs = store.state.runs + 1
            size = min(max(store.state.texts // 10, _SMALLEST_BLOCK), _LARGEST_BLOCK)
            part = texts[start : start + max(size, 4 * self._workers)]
            block = Block(part, store, self._asker, self._model)
            records = block.answer(self._run, 1 - self._agreement, self._seed)
        if is_due(store.state.taught, store.state.learnt):
            with self._transaction() as store:
                self._update_model(store)
        return records

    def _note_opening(self, texts: list[str]) -> None:
        """A batch that comes again, as in a notebook, is a new run over the same texts."""
        if len(set(opening := tuple(texts[: 2 * _OPENING]))) >= _OPENING:
            if hash(opening) in self._openings:
                self._run = None
            self._openings.add(hash(opening))

    def _update_model(self, store: Transaction) -> None:
        state = store.state
        is_stale = is_due(state.taught, state.learnt)
        if self._learnt == state.learnt and not is_stale:
            return
        if not is_stale and (stored := store.model()):
            self._model = Model(from_bytes(stored))
        else:
            self._model, held_out = learn(store.asked(MOST_ROWS), self._classes, self._seed)
            store.save_model(self._model.contents.to_bytes())
            state.learnt, state.risks = state.taught, guess(self._model, held_out)[1].tolist()
        self._learnt = state.learnt
        self._model.save(self._folder / MODEL)

    def _verdicts(self, records: list[Record]) -> Verdicts:
        """Only the answer's own probability is kept. The other classes share the rest."""
        outcomes, others = np.zeros((len(records), 4), np.int64), len(self._classes) - 1
        probabilities = np.full((len(records), others + 1), 1 / (others + 1))
        for row, own in enumerate(records):
            reason = UNSURE if own.label is None else ASKED if own.is_asked else END
            outcomes[row] = own.label or 0, own.words_read, own.chars_read, reason
            if own.label is not None:
                probabilities[row] = (1 - own.confidence) / others
                probabilities[row, own.label] = own.confidence
        return Verdicts(self._model.classes, self._model.contents.decision, outcomes, probabilities)


def show_progress(cascade: Cascade, progress: Progress) -> None:
    """For the command. It is told how far each batch has come."""
    cascade._progress = progress


def check_end(cascade: Cascade) -> None:
    """For the command, which knows that no more texts will come."""
    cascade._asker.check_end()
