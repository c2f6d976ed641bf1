"""Some texts on their way through the cascade: which are asked about, and what that shows."""

from collections.abc import Iterable
from hashlib import sha256

import numpy as np

from larm.arrays import Floats, Ints
from larm.cascade import policy
from larm.cascade.folder import Record, Transaction
from larm.cascade.learning import HELD_OUT_SHARE, guess
from larm.labels import NO_LABEL
from larm.model.model import Model
from larm.outside.answer_file import digest
from larm.outside.asker import Asker

_RECENT = 400  # texts whose risks stand for those to come
_MEMORY, _TRUST = 100, 20  # errors: in the checks that correct the risks, and before there are any


class Block:
    """Texts are known by their digests, so a repeated one has one record."""

    def __init__(self, texts: list[str], store: Transaction, asker: Asker, model: Model) -> None:
        self._store, self._state, self._asker, self._model = store, store.state, asker, model
        self._keys = [*map(digest, texts)]
        self._texts = dict(zip(self._keys, texts, strict=True))
        self._records = {key: store.record(key) for key in self._texts}

    def answer(self, run: int, rate: float, seed: int) -> list[Record]:
        """A text that an earlier run has counted gets its answer again. Within a run each repeat
        counts, and is drawn for anew, or one wrong answer could come back without end.

        `rate` is the share of answers that may differ from the teacher's.
        """
        counted, undecided, draws = list[Record](), list[str](), list[float]()
        self._revisit([key for key, own in self._records.items() if own.run not in (0, run)], rate)
        for key in self._keys:
            record = self._records[key]
            record.run, record.times_in_run = run, 1 + record.times_in_run * (record.run == run)
            if record.times_in_run > record.times:
                record.times += 1
                counted.append(record)
                if not record.is_asked:
                    undecided.append(key)
                    draws.append(_draw(seed, key, record.times))
        if undecided:
            self._decide(undecided, np.array(draws), rate)
        self._state.texts += len(counted)
        self._state.own_answers += sum(not record.is_asked for record in counted)
        self._state.ledger.answers += sum(not record.has_failed for record in counted)
        for key, record in self._records.items():
            self._store.save_record(key, record)
        return [self._records[key] for key in self._keys]

    def _revisit(self, earlier: list[str], rate: float) -> None:
        """The teacher gets another turn at what it failed on in an earlier run. It is asked about
        the model's answers too, while those fall short of an agreement that has been raised."""
        ledger, records = self._state.ledger, self._records
        failed = [key for key in earlier if records[key].has_failed]
        is_short = ledger.most_errors > rate * ledger.answers
        own = {k: records[k].label for k in earlier if is_short and not records[k].is_asked}
        self._ask([*failed, *own])
        ledger.answers += sum(not records[key].has_failed for key in failed)
        for key, guessed in own.items():
            record = records[key]
            self._state.own_answers -= record.times
            ledger.answers -= record.times * record.has_failed
            is_mended = record.label not in (guessed, None)
            ledger.mended += is_mended
            ledger.most_errors = max(
                min(ledger.most_errors - is_mended, self._state.own_answers), 0
            )

    def _decide(self, undecided: list[str], draws: Floats, rate: float) -> None:
        keys, ledger = np.array(undecided, object), self._state.ledger
        verdicts, risks = guess(self._model, [self._texts[key] for key in keys])
        guessed, chances = (
            self._model.classes.searchsorted(verdicts.labels),
            self._chances(risks, rate),
        )
        is_drawn, is_random = draws < chances, draws < min(chances.min(), HELD_OUT_SHARE)
        self._ask(keys[is_drawn], random=set(keys[is_random]))

        taught, is_check = self._taught(keys), is_drawn & (chances < 1)
        ledger.checks += int(is_check.sum())
        ledger.failed_checks += int(np.sum(is_check & (taught == NO_LABEL)))
        is_seen = is_check & (taught != NO_LABEL) & (taught != guessed)
        ledger.enter(chances.min(), chances[is_seen])
        self._note_errors(int(is_seen.sum()), float(risks[is_check].sum()))
        is_own = np.array([not self._records[key].is_asked for key in keys])
        if ledger.bound() > rate * (ledger.answers + np.sum(is_own | (taught != NO_LABEL))):
            self._ask(keys[is_own])  # The checks have left no room for the model's answers.
            taught, is_own[:] = self._taught(keys), False
        ledger.mended += int(np.sum(~is_drawn & (taught != NO_LABEL) & (taught != guessed)))
        if is_own.any():
            ledger.most_errors = min(ledger.bound(), ledger.most_errors + int(is_own.sum()))
        for row in np.flatnonzero(is_own).tolist():
            record, verdict = self._records[keys[row]], verdicts[row]
            record.label, record.confidence = int(guessed[row]), verdict.confidence
            record.words_read, record.chars_read = verdict.words_read, verdict.chars_read

    def _chances(self, risks: Floats, rate: float) -> Floats:
        state, allowed = self._state, rate * self._state.ledger.answers
        state.risks = [*state.risks, *risks.tolist()][-_RECENT:]
        credit = allowed - state.ledger.bound()
        state.forgone = max(state.forgone, credit - policy.most_credit(allowed))
        correction = (state.seen_errors + _TRUST) / (state.expected_errors + _TRUST)
        recent, credit = np.array(state.risks), credit - state.forgone
        return policy.chances(risks, recent, correction, state.ledger, credit, rate)

    def _note_errors(self, seen: int, expected: float) -> None:
        state, fading = self._state, np.exp(-max(seen, expected) / _MEMORY).item()
        state.seen_errors = fading * state.seen_errors + seen
        state.expected_errors = fading * state.expected_errors + expected

    def _taught(self, keys: Iterable[str]) -> Ints:
        records = (self._records[key] for key in keys)
        return np.array([r.label if r.is_asked and not r.has_failed else NO_LABEL for r in records])

    def _ask(self, keys: Iterable[str], random: Iterable[str] = ()) -> None:
        """After a kill, the answer file is ahead of the records."""
        keys, answers = list(dict.fromkeys(keys)), self._asker.file.answers
        if unpaid := [key for key in keys if key not in answers or not answers[key].labels]:
            self._asker.ask([self._texts[key] for key in unpaid])
        for key in keys:
            record, label = self._records[key], self._asker.class_of(answers[key])
            record.is_asked, record.label, record.words_read, record.chars_read = True, None, 0, 0
            if label is not None:
                record.label = self._model.classes.tolist().index(label)
                record.confidence = answers[key].probabilities[0]
                self._store.save_asked(self._texts[key], record.label, key in random)
                self._state.taught += 1


def _draw(seed: int, key: str, times: int) -> float:
    """From 0 to 1. It is the same after a kill, so that the same texts are asked about."""
    return int(sha256(f"{seed} {key} {times}".encode()).hexdigest()[:13], 16) / 16**13
