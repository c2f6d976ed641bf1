"""Filter a corpus: check what is asked, find what is left to do, and do it."""

import re
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from zlib_ng import zlib_ng

from larm.corpus.journal import Journal, Receipt, Stage, digest
from larm.corpus.passes import Assignment, Pass
from larm.corpus.recipe import Step, check_fields
from larm.corpus.sampling import choose_text, sampled_shards, with_stopping
from larm.corpus.scoring import Scorer
from larm.corpus.shards import Part, Shard, find_shards
from larm.corpus.summary import Summary
from larm.corpus.top import find_cutoffs
from larm.corpus.workers import run_all
from larm.errors import InputError, notice
from larm.files import absolute, local_file
from larm.model.criterion import Criterion
from larm.model.model import load
from larm.tables.table import Source
from larm.tasks import Progress, thread_count

_MOST_BYTES_COPIED = 100_000_000  # Larger models are shared by threads.
_SAMPLED_SCORES, _FEWEST_OF_A_SHARD = 20_000, 100


class Filtering:
    """Whatever is wrong with the steps, the inputs or the folders is refused before any work.

    Args:
        folders: For the kept rows, and perhaps another for the rejected ones.
        reading: How to read a shard; its path is not used.
    """

    def __init__(
        self,
        steps: Sequence[Step],
        inputs: Sequence[str],
        folders: Sequence[str],
        reading: Source,
        part: Part,
        threads: int | None,
        progress: Progress,
    ) -> None:
        check_fields(steps, has_rejected=len(folders) > 1)
        for name in (*inputs, *folders):  # An unset variable, or a URL that went through pathlib.
            if not name or re.match(r"\w{2,}:/(?!/)", name):
                raise InputError(f"{name!r} is neither a path nor a URL such as s3://bucket/folder")
        folders = [*map(absolute, folders)]
        if len(folders) > 1 and f"{max(folders)}/".startswith(f"{min(folders)}/"):
            raise InputError("--rejected takes a folder apart from the output's")
        self._steps, self._reading, self._progress = steps, reading, progress
        self._threads, self._redone = thread_count(threads), set[str]()
        models = [*map(_load, steps)]
        self._shards = find_shards(inputs, folders)
        self._own = self._shards[part.number - 1 :: part.of]
        self._scorers, settings = list[Scorer](), dict[str, Any]({"--encoding": reading.encoding})
        for at, (step, (criterion, checksum)) in enumerate(zip(steps, models, strict=True), 1):
            remembered = criterion.contents.notes.columns.text
            with step.explaining():
                text = choose_text(self._shards, reading, step, remembered)
            self._scorers.append(Scorer(step, criterion, text))
            own = _settings(self._scorers[-1], checksum)
            settings |= {f"{name} in step {at}" if at > 1 else name: own[name] for name in own}
        self._journals = [
            Journal(folder, {"role": role, **settings}, part)
            for folder, role in zip(folders, ("kept", "rejected"), strict=False)
        ]
        self._basis = None
        if any(step.tolerance for step in steps):  # Stopping rests on all the sampled shards.
            self._basis = digest([(s.name, s.stamp()[-2:]) for s in sampled_shards(self._shards)])

    def finish(self) -> Summary:
        with ExitStack() as stack:
            for journal in self._journals:
                stack.enter_context(journal.claimed(self._shards))
                journal.tidy(self._shards, self._own)
            assignments = [Assignment(shard, self._basis) for shard in self._own]
            if (top := self._steps[-1].top) is None:
                return self._summary(self._do("Filtering", "output", assignments))
            return self._keep_top(top, self._do("Scoring", "scores", assignments))

    def _keep_top(self, share: float, own: list[Receipt]) -> Summary:
        journal, found = self._journals[0], dict(zip(self._own, own, strict=True))
        others = [shard for shard in self._shards if shard not in found]
        for shard, receipt in zip(others, journal.receipts(others, "scores"), strict=True):
            if receipt and journal.holds(receipt, shard, "scores", self._basis):
                found[shard] = receipt
        if waiting := len(self._shards) - len(found):
            return self._summary(own, waiting=waiting)
        sound = [shard for shard in self._shards if not found[shard].error]
        rows = sum(found[shard].steps[-1]["counts"].get("rows", 0) for shard in sound)
        files = [journal.result(shard.name, "scores") for shard in sound]
        each, tied = find_cutoffs(files, len(self._steps), rows, share)
        cutoffs = dict(zip(sound, each, strict=True))
        assignments = [
            Assignment(shard, [self._basis, *cutoffs[shard]], cutoffs[shard])
            for shard in self._own
            if shard in cutoffs
        ]
        written = iter(self._do("Writing", "output", assignments))
        receipts = [r if r.error else next(written)._replace(bad_rows=r.bad_rows) for r in own]
        cutoff, tied_kept = each[0].score if tied else None, sum(own.ties for own in each)
        return self._summary(receipts, cutoff=cutoff, tied=tied, tied_kept=tied_kept)

    def _summary(self, receipts: list[Receipt], **about_top: Any) -> Summary:
        return Summary(self._scorers, receipts, len(self._redone), **about_top)

    def _do(self, activity: str, stage: Stage, assignments: list[Assignment]) -> list[Receipt]:
        """A receipt for each, from an earlier run if that still holds."""
        receipts = self._finished(stage, assignments)
        left = [work for work in assignments if work.shard not in receipts]
        left.sort(key=lambda work: -work.shard.size)  # so that all cores finish together
        self._redone |= {work.shard.name for work in left}
        scorers = self._ready_scorers() if left and not left[0].cutoff else []
        classes = [scorer.criterion.contents.classes for scorer in self._scorers]
        sample_size = max(_FEWEST_OF_A_SHARD, _SAMPLED_SCORES // len(self._shards))
        work = Pass(
            stage, self._journals, self._reading, self._steps, classes, scorers, sample_size
        )
        tensors = (t for own in scorers for t in own.criterion.contents.reader.tensors.values())
        total = sum(work.shard.size for work in left)
        done = run_all(
            work.do,
            left,
            self._threads,
            sum(tensor.nbytes for tensor in tensors) <= _MOST_BYTES_COPIED,
            lambda done: self._progress(activity, done, total),
        )
        receipts |= {work.shard: receipt for work, receipt in zip(left, done, strict=True)}
        return [receipts[work.shard] for work in assignments]

    def _finished(self, stage: Stage, assignments: list[Assignment]) -> dict[Shard, Receipt]:
        journals = self._journals if stage == "output" else self._journals[:1]
        stored = [journal.receipts([a.shard for a in assignments], stage) for journal in journals]
        finished, outdated = {}, []
        for (shard, basis, _), first, *rest in zip(assignments, *stored, strict=True):
            if first is None or first.size is None:
                continue
            pairs = zip(journals, [first, *rest], strict=True)
            if all(journal.holds(own, shard, stage, basis) for journal, own in pairs):
                finished[shard] = first
            else:
                outdated.append(shard.name)
        if outdated:
            notice(
                f"Doing {len(outdated):,} shards again, such as {outdated[0]}: the input or the "
                "output has changed, or a cutoff that rests on other shards"
            )
        return finished

    def _ready_scorers(self) -> list[Scorer]:
        ready = list[Scorer]()
        for scorer in self._scorers:
            if scorer.step.tolerance:
                shards = sampled_shards(self._shards)
                scorer = with_stopping([*ready, scorer], shards, self._reading, self._progress)
            scorer.mark(["Compile once, and not in every worker."], np.ones(1, int))
            ready.append(scorer)
        return ready


def _load(step: Step) -> tuple[Criterion, str]:
    """The step's criterion, and the checksum of its model's file."""
    with step.explaining("model"), local_file(step.model) as path:
        contents, checksum = load(path).contents, 0
        with path.open("rb") as file:  # A model may have gigabytes: zlib's CRC is far slower.
            while chunk := file.read(1 << 17):
                checksum = zlib_ng.crc32(chunk, checksum)
            identity = f"{file.tell()} bytes, CRC {checksum:08x}"
    with step.explaining("keep"):
        criterion = Criterion.of(contents, step.keep or None, step.min_score, step.max_score)
    with step.explaining("tolerance"):
        if step.tolerance:
            criterion.check_stopping()
    with step.explaining("label_field"):
        if step.label_field:
            contents.decision.require("labels")
    return criterion, identity


def _settings(scorer: Scorer, checksum: str) -> dict[str, Any]:
    step, criterion = scorer.step, scorer.criterion
    return {
        "model": checksum,
        "--keep": criterion.contents.classes[[*criterion.kept]].tolist(),
        "--min-score": step.min_score,
        "--max-score": step.max_score,
        "--top": step.top,
        "--tolerance": step.tolerance,
        "--text": [*scorer.text],
        "--score-field": step.score_field,
        "--label-field": step.label_field,
    }
