"""Ask a teacher: each text is paid for once, and every answer is kept as it comes."""

from collections.abc import Callable, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, get_args

from larm.errors import InputError, InputTypeError
from larm.labels import Label, LabelSets, match_key
from larm.outside.answer_file import AnswerFile, Entry, IfChanged, digest
from larm.outside.answers import Answer, Parser, read_number
from larm.outside.caller import Caller, Failure, OutageError
from larm.outside.fingerprint import Fingerprint
from larm.outside.prose import ERROR, is_plain

_CONTRACT = "the teacher must take a list of texts, and give a list with an answer for each"
_MOST_FAILURES_IN_A_ROW, _MOST_FAILURES_AT_FIRST, _MOST_FAILURES_AT_LAST = 50, 12, 5  # texts
_FIRST_ANSWERS = 4  # by which a teacher without classes is judged
_MOST_CONCURRENCY, _LONGEST_KEPT = 1024, 500


class Asker:
    """Calls of earlier runs count towards `max_calls`, so a rerun spends no more.

    Args:
        classes: What the answers must name. With none they must be plain labels, and with None,
            numbers.
    """

    def __init__(
        self,
        teacher: Callable[[list[str]], Any],
        path: Path,
        classes: Sequence[Label] | None,
        concurrency: int | None = None,
        if_changed: IfChanged = "stop",
    ) -> None:
        self._teacher, self._parser = teacher, None if classes is None else Parser(classes)
        self.file = AnswerFile(path, Fingerprint.of(teacher), if_changed)
        for key, kept in self.file.answers.items():  # Release 0.2 kept replies as they came.
            if kept.labels and not self._is_usable(kept):
                reread = self._read(kept.labels[0])
                self.file.answers[key] = reread if self._is_usable(reread) else kept
        self.caller = Caller(teacher, _CONTRACT, concurrency=concurrency, is_paid=True)
        # Failures wait for the next answer, so that an outage takes nothing from the next run.
        self._unwritten: list[Entry] = []
        self._rounds = self._retries = self._failures_in_a_row = 0
        self._has_answered = any(map(self._is_usable, self.file.answers.values()))
        self._thrown: list[str] = []  # the texts that it has broken down on since it last answered
        self._first: list[Any] = []

    def ask(self, texts: Sequence[str], on_answers: Callable[[], None] = lambda: None) -> None:
        """The answers are then in `file.answers`. Raises `OutageError` if the teacher is down."""
        self._rounds += 1
        # In the rounds 1, 2, 4, 8 and so on, since a teacher may hold much.
        before = Fingerprint.of(self._teacher) if self._rounds.bit_count() == 1 else None
        failed = dict.fromkeys(text for text in texts if digest(text) in self.file.answers)
        try:
            unlucky = self._send([text for text in texts if text not in failed], on_answers)
            self._send([*unlucky, *failed], on_answers, have_failed=True)
        except OutageError as error:
            raise self._outage(str(error)) from error.__cause__
        finally:
            if before:
                self.file.note_changing(before.differences(Fingerprint.of(self._teacher)))

    def check_end(self) -> None:
        """An outage may use up a budget, or the texts, before it has lasted long."""
        if len(self._thrown) >= _MOST_FAILURES_AT_LAST:
            error = self.file.answers[digest(self._thrown[-1])].error
            raise self._outage(f"it failed on the last {len(self._thrown)} texts ({error})")
        if not self._has_answered and (last := [*self.file.answers.values()][-1:]):
            said = last[0].error or f"it answered {last[0].labels[0]!r:.120}"
            raise self._outage(f"it failed on every text ({said})")

    def flush(self) -> None:
        if self._unwritten:
            self.file.add(self._unwritten)
            self._unwritten = []

    def class_of(self, answer: Answer) -> Label | None:
        assert self._parser
        position = self._parser.finder.position(answer.labels[0]) if answer.labels else None
        return None if position is None else self._parser.finder.classes[position]

    def _outage(self, reason: str) -> OutageError:
        self._unwritten, self._thrown, self._failures_in_a_row = [], [], 0
        kept = sum(bool(answer.labels) for answer in self.file.answers.values())
        return OutageError(
            f"the teacher is asked no more: {reason}. Its {kept:,} answers are kept in "
            f"{self.file.path}: run again to go on"
        )

    def _send(
        self, texts: list[str], on_answers: Callable[[], None], have_failed: bool = False
    ) -> list[str]:
        """Returns the texts that fell into an outage which has ended: they deserve another turn."""
        unlucky = list[str]()

        def receive(rows: list[int], outputs: list[Any]) -> None:
            for row, output in zip(rows, outputs, strict=True):
                if is_usable := self._note(digest(texts[row]), output):
                    self._has_answered, self._failures_in_a_row = True, 0
                elif not have_failed:
                    self._failures_in_a_row += 1
                if is_usable or not _is_breakdown(output):
                    unlucky.extend(self._thrown if len(self._thrown) > 1 else [])
                    self._thrown = []
                elif not have_failed:
                    self._thrown.append(texts[row])
            if any(entry.answer.labels for entry in self._unwritten):
                self.flush()
            self._check(outputs)
            on_answers()

        self.caller.call(texts, receive, have_failed)
        return unlucky

    def _note(self, key: str, output: Any) -> bool:
        """Returns whether the answer is of use."""
        answer = self._read(output)
        retries, self._retries = self.caller.retries - self._retries, self.caller.retries
        self.file.note(entry := Entry(key, answer, 1 + retries))
        self._unwritten.append(entry)
        return self._is_usable(answer)

    def _is_usable(self, answer: Answer) -> bool:
        if self._parser and self._parser.finder.classes:
            return self.class_of(answer) is not None
        return bool(answer.labels) and is_plain(answer.labels[0])

    def _read(self, output: Any) -> Answer:
        if isinstance(output, Failure):
            return Answer([], [], output.error)
        if self._parser:
            answer = self._parser.answer(output)
            # Cut short, a reply that names two classes could seem to name one.
            is_long = any(len(str(label)) > _LONGEST_KEPT for label in answer.labels)
            return Answer([], [], f"{output!r:.80} names no one class") if is_long else answer
        number = read_number(output)
        if number is None or abs(number) == float("inf"):
            return Answer([], [], f"{output!r:.80} states no one number")
        return Answer([number], [1.0])

    def _check(self, outputs: list[Any]) -> None:
        """Don't spend the budget on answers of no use."""
        if self._parser and not self._parser.finder.classes and len(self._first) < _FIRST_ANSWERS:
            self._first += [own for own in outputs if not isinstance(own, Failure)]
            wordy = [own for own in self._first if isinstance(own, str) and not is_plain(own)]
            if len(self._first) >= _FIRST_ANSWERS and 2 * len(wordy) > len(self._first):
                raise InputError(
                    f"the teacher's answers are no plain labels, such as {wordy[0]!r:.120}. Name "
                    "the classes, with classes=[...] (--classes A --classes B), and larm finds the "
                    "one that each answer names"
                )
        most = _MOST_FAILURES_IN_A_ROW if self._has_answered else _MOST_FAILURES_AT_FIRST
        if self._failures_in_a_row >= most:
            last = outputs[-1]
            what = last.error if isinstance(last, Failure) else f"it answered {last!r:.120}"
            if self._parser and self._parser.finder.classes and not isinstance(last, Failure):
                what += f", and the classes are {self._parser.finder.classes!r:.200}"
            raise OutageError(f"it failed on {self._failures_in_a_row} texts in a row ({what})")


def _is_breakdown(output: Any) -> bool:
    """A teacher that catches its client's exceptions gives None, or their text."""
    if isinstance(output, str):
        return bool(ERROR.match(output))
    return output is None or isinstance(output, Failure)


def check_options(concurrency: Any, if_changed: Any) -> None:
    is_whole = isinstance(concurrency, Integral) and not isinstance(concurrency, bool)
    if concurrency is not None and not (is_whole and 1 <= concurrency <= _MOST_CONCURRENCY):
        raise InputError(
            f"concurrency must be a whole number from 1 to {_MOST_CONCURRENCY:,}, not "
            f"{concurrency!r}"
        )
    if if_changed not in get_args(IfChanged):
        raise InputError(f'if_changed must be "stop", "reuse" or "ask", not {if_changed!r:.40}')


def stated_classes(given: Any) -> list[Label]:
    """In the user's order."""
    if isinstance(given, str):
        raise InputTypeError(f'classes must be a list, as in ["spam", "ham"], not {given!r:.40}')
    classes = LabelSets.of(sorted(given) if isinstance(given, set | frozenset) else given).tolist()
    if len({*map(match_key, classes)}) < max(len(classes), 2) or None in classes:
        raise InputError(
            f"classes must be two or more different labels, not {classes!r:.80}. On the command "
            "line, repeat the flag: --classes A --classes B"
        )
    return classes
