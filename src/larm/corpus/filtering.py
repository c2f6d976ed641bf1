"""Filter a corpus: check the request, find what is left to do, and do it."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from larm.corpus.batch import Fields, Parsed
from larm.corpus.formats import choose_text
from larm.corpus.journal import Journal, Receipt, Stage
from larm.corpus.passes import Job, Task
from larm.corpus.sampling import sampled_shards, with_stopping
from larm.corpus.scoring import Scorer
from larm.corpus.shards import Shard, checksum_of_ends, find_shards
from larm.corpus.summary import Summary
from larm.corpus.top import find_cuts
from larm.corpus.workers import run_all
from larm.engine.thresholds import check_tolerance
from larm.errors import InputError, notice, warn
from larm.model.criterion import Criterion
from larm.model.model import load
from larm.tasks import Progress, thread_count

_MOST_BYTES_COPIED = 100_000_000  # A larger model is shared by threads.


@dataclass(frozen=True)
class Request:
    model: Path
    inputs: Sequence[str]
    output: Path
    keep: Sequence[str]
    min_score: float | None
    top: float | None
    tolerance: float
    text: Sequence[str]
    score_field: str
    skip_bad_rows: bool
    part: slice
    threads: int | None

    def __post_init__(self) -> None:
        check_tolerance(self.tolerance)
        if self.min_score is not None and self.top is not None:
            raise InputError("give --min-score or --top, not both")
        if self.min_score is not None and not 0 <= self.min_score <= 1:
            raise InputError(f"--min-score takes a probability from 0 to 1, not {self.min_score:g}")
        if self.top is not None and not 0 < self.top <= 1:
            raise InputError(
                f"--top takes a share above 0 and at most 1, not {self.top:g}: 0.1 keeps a tenth"
            )
        if self.tolerance and (self.min_score == 0 or self.top == 1):
            raise InputError(
                "--tolerance protects a decision to keep or drop, and this keeps everything: "
                "leave it out, so that the scores are from whole texts"
            )
        if not self.score_field:
            raise InputError("--score-field takes a name")


class Run:
    def __init__(self, request: Request, progress: Progress) -> None:
        self._request, self._progress = request, progress
        self._shards = find_shards(request.inputs, request.output)
        self._own, self._journal = self._shards[request.part], Journal(request.output)
        model = load(request.model)
        self._whole = Scorer(Criterion.of(model.contents, request.keep, request.min_score))
        if request.tolerance:
            self._whole.criterion.check_stopping()
        partial = f"{request.score_field}_partial" if request.tolerance else None
        told = Fields(tuple(request.text), request.score_field, partial)
        self._fields = choose_text(self._shards, told, model.contents.notes.columns.text)
        self._redone: set[str] = set()

    def finish(self) -> Summary:
        self._journal.begin(self._settings(), self._own)
        if strangers := self._journal.strangers(self._shards):
            warn(f"{self._request.output} also holds {strangers:,} shards from other inputs")
        top = self._request.top
        summary = self._keep_by_score() if top is None else self._keep_top(top)
        for shard, passes in zip(self._own, summary.receipts, strict=True):
            if passes[-1].error and (earlier := self._journal.result(shard, "output")).exists():
                warn(f"{earlier} is left as an earlier run wrote it, and is not counted")
        return summary

    def _keep_by_score(self) -> Summary:
        receipts = self._do("Filtering", self._tasks("output"), is_scoring=True)
        return Summary([[receipt] for receipt in receipts], len(self._redone))

    def _keep_top(self, share: float) -> Summary:
        own = self._do("Scoring", self._tasks("scores"), is_scoring=True)
        known = dict(zip(self._own, own, strict=True))
        found = {
            shard: known.get(shard) or self._journal.finished(shard, "scores", self._basis)
            for shard in self._shards
        }
        if waiting := sum(receipt is None for receipt in found.values()):
            return Summary([[receipt] for receipt in own], len(self._redone), waiting=waiting)
        sound = {shard: r.counts.get("rows", 0) for shard, r in found.items() if r and not r.error}
        files = [self._journal.result(shard, "scores") for shard in sound]
        cuts = dict(zip(sound, find_cuts(files, round(share * sum(sound.values()))), strict=True))
        tasks = [
            Task(shard, "output", [self._basis, *cuts[shard]], cuts[shard])
            for shard in self._own
            if shard in cuts
        ]
        written = iter(self._do("Writing", tasks, is_scoring=False))
        receipts = [[scored] if scored.error else [scored, next(written)] for scored in own]
        return Summary(receipts, len(self._redone), next((c.score for c in cuts.values()), None))

    def _tasks(self, stage: Stage) -> list[Task]:
        return [Task(shard, stage, self._basis) for shard in self._own]

    def _do(self, activity: str, tasks: list[Task], is_scoring: bool) -> list[Receipt]:
        """A receipt for each task, from an earlier run if that still holds."""
        receipts, left = dict[Shard, Receipt](), list[Task]()
        for task in tasks:
            receipt = self._journal.finished(task.shard, task.stage, task.basis)
            if receipt and not receipt.error:
                receipts[task.shard] = receipt
            else:
                left.append(task)
        self._announce_changes(left)
        self._redone |= {task.shard.name for task in left}
        left.sort(key=lambda task: -task.shard.size)  # so that all cores finish together
        scorer = self._scorer() if is_scoring and left else None
        job = Job(self._journal, self._fields, self._request.skip_bad_rows, scorer)
        size = sum(array.nbytes for array in self._whole.criterion.contents.reader.tensors.values())
        total = sum(task.shard.size for task in left)
        done = run_all(
            job.do,
            left,
            thread_count(self._request.threads),
            scorer is None or size <= _MOST_BYTES_COPIED,
            lambda done: self._progress(activity, done, total),
        )
        receipts |= {task.shard: receipt for task, receipt in zip(left, done, strict=True)}
        return [receipts[task.shard] for task in tasks]

    def _announce_changes(self, tasks: list[Task]) -> None:
        outdated = []
        for task in tasks:
            earlier, shard = self._journal.receipt(task.shard, task.stage), task.shard
            if earlier is None or earlier.error:
                continue
            # The same content under another path is a corpus that was moved or copied.
            if earlier.source != str(shard.path) and earlier.stamp[1:] != shard.stamp()[1:]:
                raise InputError(
                    f"{self._journal.result(shard, 'output')} was made from {earlier.source}, not "
                    f"from {shard.path}: write to another folder"
                )
            outdated.append(shard.name)
        if outdated:
            notice(
                f"Doing {len(outdated):,} shards again, such as {outdated[0]}: the input or the "
                "output has changed, or a cutoff that rests on other shards"
            )

    def _scorer(self) -> Scorer:
        scorer, request = self._whole, self._request
        if request.tolerance:
            shards, limits = sampled_shards(self._shards), (request.tolerance, request.top)
            scorer = with_stopping(scorer, shards, self._fields, *limits, self._progress)
        scorer.score(Parsed(["Compile once, and not in every worker."], {}))
        return scorer

    @cached_property
    def _basis(self) -> str | None:
        """Where reading stops depends on all the shards in the sample."""
        if not self._request.tolerance:
            return None
        stamps = [(shard.name, shard.stamp()[1:]) for shard in sampled_shards(self._shards)]
        return hashlib.sha256(repr(stamps).encode()).hexdigest()

    def _settings(self) -> dict[str, Any]:
        request = self._request
        return {
            # A larm file starts with its checksum, and a fastText file ends with its last layer.
            "model": checksum_of_ends(request.model),
            "--keep": self._whole.criterion.contents.classes[
                [*self._whole.criterion.kept]
            ].tolist(),
            "--min-score": request.min_score,
            "--top": request.top,
            "--tolerance": request.tolerance,
            "--text": list(self._fields.text),
            "--score-field": request.score_field,
        }
