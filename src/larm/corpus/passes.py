"""One pass over one shard: to filter it, to store its marks, or to keep by stored marks."""

from collections import Counter
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from larm.arrays import Array
from larm.corpus.counting import StepCounter
from larm.corpus.journal import Journal, Receipt, Stage
from larm.corpus.recipe import REJECTED_BY, Step
from larm.corpus.scoring import BAD, MARK, WHOLE, Scorer, field_values, mark_batch
from larm.corpus.shards import Shard
from larm.corpus.top import Cutoff
from larm.errors import InputError
from larm.files import entry, open_file
from larm.tables.appending import Append, appending, refuse_taken
from larm.tables.batches import Batch
from larm.tables.opening import open_table
from larm.tables.table import Source, Table
from larm.tasks import map_in_threads

MOST_BAD_ROWS_SHOWN = 5
_FEW_ROWS = 20
_Marked: TypeAlias = tuple[Batch, Array, list[str]]


class Assignment(NamedTuple):
    shard: Shard
    basis: Any
    cutoff: Cutoff | None = None  # to keep by stored marks


@dataclass
class Pass:
    """What all shards of a pass share. A worker process gets a copy."""

    stage: Stage
    journals: Sequence[Journal]  # the output's, and any for the rejected rows
    reading: Source  # how to read a shard
    steps: Sequence[Step]
    classes: Sequence[Array]  # of each step's model
    scorers: Sequence[Scorer]  # none if the marks are stored
    sample_size: int

    def do(self, assignment: Assignment, threads: int, advance: Callable[[int], None]) -> Receipt:
        shard = assignment.shard
        try:
            receipt = self._write(assignment, threads, advance)
        except (InputError, OSError) as error:
            if isinstance(error, OSError) and error.filename != shard.path:
                raise
            cause = f"{shard.path}: {error.strerror}" if isinstance(error, OSError) else str(error)
            receipt = self.journals[0].blank(shard, assignment.basis)._replace(error=cause)
            for journal in self.journals:
                journal.discard(shard.name, "output")
            if self.stage == "scores":  # Other parts must not wait for a damaged shard.
                self.journals[0].record(receipt, "scores")
        advance(shard.size)
        return receipt

    def _write(self, work: Assignment, threads: int, advance: Callable[[int], None]) -> Receipt:
        shard, bad_rows = work.shard, list[str]()
        journals = self.journals if self.stage == "output" else self.journals[:1]
        blanks = [journal.blank(shard, work.basis) for journal in journals]
        counters = [StepCounter(shard.name, self.sample_size) for _ in self.steps]
        with ExitStack() as stack:
            table = stack.enter_context(open_table(replace(self.reading, path=shard.path)))
            writers: list[Append] = []
            for journal, blank in zip(journals, blanks, strict=True):
                file = stack.enter_context(journal.writing(blank, self.stage))
                if self.stage == "output":
                    examples = self._examples(are_rejected=bool(writers))
                    writers.append(
                        stack.enter_context(appending(file, shard.name, table, examples))
                    )
            marked = self._recall(table, work) if work.cutoff else self._mark(table, threads)
            for batch, marks, problems in stack.enter_context(closing(marked)):
                if problems and not self.reading.skip_bad_rows:
                    self.reading.bad_row(problems[0])
                bad_rows += problems[: MOST_BAD_ROWS_SHOWN - len(bad_rows)]
                for counter, own in zip(counters, marks.T, strict=True):
                    counter.add(own, batch.numbers)
                if self.stage == "scores":
                    file.write(marks.tobytes())
                for are_rejected, write in enumerate(writers):
                    write(*self._rows(batch, marks, bool(are_rejected)))
                advance(table.position())
            for counter in counters:
                self._check_texts(counter.counts, shard)
            if shard.has_changed():
                raise InputError(f"{shard.path} changed while it was read: run the command again")
        done = {"steps": [counter.to_stored() for counter in counters], "bad_rows": bad_rows}
        for journal, blank in zip(journals[::-1], blanks[::-1], strict=True):
            result = entry(journal.result(shard.name, self.stage))
            receipt = blank._replace(size=result and result.size, **done)  # type: ignore[arg-type]
            journal.record(receipt, self.stage)
        return receipt

    def _mark(self, table: Table, threads: int) -> Generator[_Marked, None, None]:
        def mark(batch: Batch) -> _Marked:
            refuse_taken(batch, names)
            return batch, *mark_batch(batch, self.scorers)

        names = [*self._examples(are_rejected=len(self.journals) > 1)]
        yield from map_in_threads(mark, table.batches, threads)

    def _recall(self, table: Table, work: Assignment) -> Generator[_Marked, None, None]:
        """Nothing is parsed or classified again."""
        cutoff = work.cutoff
        assert cutoff
        with open_file(self.journals[0].result(work.shard.name, "scores")) as file:
            for batch in table.batches:
                marks = np.zeros((len(batch), len(self.steps)), MARK)
                file.readinto(marks.reshape(-1).view(np.uint8).data)
                cutoff = cutoff.apply(marks[:, -1])
                yield batch, marks, []

    def _examples(self, are_rejected: bool) -> dict[str, Any]:
        """A value of each added field's type."""
        scored = np.zeros(1, MARK)
        scored["status"] = WHOLE
        fields = self._fields(scored.repeat(len(self.steps))[None], are_rejected)
        return {name: values[0] for name, values in fields.items()}

    def _rows(self, batch: Batch, marks: Array, are_rejected: bool) -> tuple[Batch, dict[str, Any]]:
        is_wanted = marks["is_kept"][:, -1] != are_rejected
        rows = np.flatnonzero(is_wanted & (marks["status"] != BAD).all(axis=1))
        return batch.take(rows.tolist()), self._fields(marks[rows], are_rejected)

    def _fields(self, marks: Array, are_rejected: bool) -> dict[str, list[Any]]:
        each = map(field_values, marks.T, self.steps, self.classes)
        fields = {name: values for own in each for name, values in own.items()}
        if are_rejected:
            droppers = marks["is_kept"].argmin(axis=1).tolist()
            fields[REJECTED_BY] = [self.steps[at].score_field for at in droppers]
        return fields

    def _check_texts(self, counts: Counter[str], shard: Shard) -> None:
        """A few rows may lack a text. If most do, it is elsewhere, or was lost on the way."""
        rows, empty, bad = counts["rows"], counts["empty"], counts["bad"]
        if bad == rows > 0 or bad > max(rows / 2, _FEW_ROWS):
            raise InputError(f"{shard.path}: {bad:,} of {rows:,} rows are bad, too many to skip")
        if (
            empty == rows > 1 or empty > max(rows / 2, _FEW_ROWS)
        ) and not self.reading.skip_bad_rows:
            raise InputError(
                f"{shard.path}: {empty:,} of {rows:,} rows have no text. Name each field that may "
                "hold it with --text. If they have none, say --skip-bad-rows."
            )
