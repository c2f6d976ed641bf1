"""What a run did, with what earlier runs did towards it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from larm.arrays import Floats
from larm.corpus.counting import CHECKS, SAMPLED
from larm.corpus.journal import Receipt
from larm.corpus.passes import MOST_BAD_ROWS_SHOWN
from larm.corpus.scoring import Scorer
from larm.engine.thresholds import CLASS_TOLERANCES

SKIPPED = {"empty": "without a text", "no_evidence": "without a known word", "bad": "malformed"}
QUANTILES = (0.01, 0.1, 0.25, 0.5, 0.75, 0.9, 0.99)
_SURPRISE = 0.01


@dataclass
class Summary:
    scorers: Sequence[Scorer]
    receipts: list[Receipt]  # of this part's shards
    worked_on: int  # shards that were not finished already
    waiting: int = 0  # under --top: shards whose scores another part has yet to store
    cutoff: float | None = None
    tied: int = 0  # rows of the whole corpus whose score is the cutoff
    tied_kept: int = 0

    @cached_property
    def errors(self) -> list[str]:
        return [receipt.error for receipt in self.receipts if receipt.error]

    @cached_property
    def sound(self) -> list[Receipt]:
        return [receipt for receipt in self.receipts if not receipt.error]

    @cached_property
    def counts(self) -> list[Counter[str]]:
        """For each step. Nothing is kept yet while --top waits."""
        totals = [Counter[str]() for _ in self.scorers]
        for receipt in self.sound:
            for total, own in zip(totals, receipt.steps, strict=True):
                total.update(own["counts"])
        if self.waiting:
            totals[-1]["kept"] = totals[-1]["characters_kept"] = 0
        return totals

    def sample(self, step: int) -> dict[str, Floats]:
        """Scored rows: what is SAMPLED, their shard, and for how many rows each stands."""
        parts = [np.empty((0, len(SAMPLED) + 2))]
        for at, own in enumerate(receipt.steps[step] for receipt in self.sound):
            if size := len(own["sample"]):
                about = np.tile([at, own["counts"]["scored"] / size], (size, 1))
                parts.append(np.hstack([own["sample"], about]))
        return dict(zip((*SAMPLED, "shard", "weight"), np.vstack(parts).T, strict=True))

    @cached_property
    def as_json(self) -> dict[str, Any]:
        steps = [*map(self._step_as_json, range(len(self.scorers)))]
        total = sum(self.counts, Counter[str]())
        return {
            **_reading(total),
            **{name: steps[0][name] for name in ("rows", "characters")},
            **{
                n: steps[-1][n]
                for n in ("kept", "characters_kept", "quantiles", "length_correlation")
            },
            "cutoff": self.cutoff,
            "tie": {"rows": self.tied, "kept": self.tied_kept} if self._splits_a_tie else None,
            "steps": steps,
            "shards": len(self.receipts),
            "resumed": len(self.receipts) - self.worked_on,
            "failed": [receipt.source for receipt in self.receipts if receipt.error],
            "waiting": self.waiting,
        }

    def warnings(self) -> list[str]:
        bad_rows = [row for receipt in self.sound for row in receipt.bad_rows][:MOST_BAD_ROWS_SHOWN]
        found = [f"skipped {row}" for row in bad_rows]
        if more := self.as_json["bad"] - len(bad_rows):
            found.append(f"skipped {more:,} more malformed rows")
        for (step, _, _), counts in zip(self.scorers, self.counts, strict=True):
            if counts["rows"] and not (counts["kept"] or self.waiting):
                cause = f"--top {step.top:g}" if step.top else f"the cut of {step.score_field!r}"
                found.append(f"{cause} keeps no row of these {counts['rows']:,}")
            if _exceeds(counts["differing"], counts["checked"], step.tolerance) or _exceeds(
                counts["lost"], counts["kept_whole"], CLASS_TOLERANCES * step.tolerance
            ):
                found.append(
                    "stopping changed more decisions than the tolerance allows, so the sample was "
                    "unlike the rest of the corpus: filter it again without --tolerance"
                )
        if self._splits_a_tie:
            found.append(
                f"the cut of --top falls inside a tie: {self.tied:,} rows score {self.cutoff!r}, "
                f"and the first {self.tied_kept:,} of them were kept"
            )
        return found

    @property
    def _splits_a_tie(self) -> bool:
        return self.tied > self.tied_kept

    def _step_as_json(self, step: int) -> dict[str, Any]:
        counts, sample = self.counts[step], self.sample(step)
        scores, weights, quantiles = sample["score"], sample["weight"], {}
        if len(scores):
            found = np.quantile(scores, QUANTILES, weights=weights, method="inverted_cdf")
            quantiles = dict(zip(map(str, QUANTILES), found.tolist(), strict=True))
        return {
            "score_field": self.scorers[step].step.score_field,
            **{name: counts[name] for name in ("rows", "kept", "characters", "characters_kept")},
            **_reading(counts),
            "quantiles": quantiles,
            "length_correlation": _rank_correlation(scores, sample["length"], weights),
        }


def _reading(counts: Counter[str]) -> dict[str, Any]:
    return {
        "skipped": sum(counts[name] for name in SKIPPED),
        **{name: counts[name] for name in (*SKIPPED, "partial")},
        "share_read": 1 - counts["unread"] / max(counts["characters"], 1),
        "check": {name: counts[name] for name in CHECKS} if counts["checked"] else None,
    }


def _rank_correlation(first: Floats, second: Floats, weights: Floats) -> float | None:
    """Spearman's, of rows that each stand for several. None if either side is constant."""

    def ranks(values: Floats) -> Floats:
        places = np.unique(values, return_inverse=True)[1]
        sizes = np.bincount(places, weights)
        return np.asarray((sizes.cumsum() - sizes / 2)[places])

    if not (len(first) and np.ptp(first) and np.ptp(second)):
        return None
    spread = np.cov(ranks(first), ranks(second), aweights=weights)
    return float(spread[0, 1] / np.sqrt(spread[0, 0] * spread[1, 1]))


def _exceeds(losses: int, texts: int, share: float) -> bool:
    """Beyond what chance explains."""
    if losses <= share * texts:
        return False
    from scipy.special import bdtrc

    return bool(bdtrc(losses - 1, texts, share) < _SURPRISE)
