"""Choose stop thresholds from held-out traces, by testing them from strict to loose.

The method is fixed-sequence testing with a binomial tail (Ringel et al., ICML 2024).
"""

import math
from bisect import bisect_right
from numbers import Real

import numpy as np

from larm.arrays import Bools, Floats, Ints
from larm.engine.loop import Trace
from larm.errors import InputError
from larm.native.compiler import kernel

_RISK = 0.05  # the chance that held-out texts pass a threshold whose true loss is too high
# The bound holds for the readers that were tested, and for texts like theirs. The rest of the
# tolerance is kept for the refit on all rows, and for drift.
_SHARE_SPENT = 0.5
_ERRORS_SPENT = 0.8  # likewise, of those that a precision allows
CLASS_TOLERANCES = 3  # A class may lose this many tolerances of its recall.
_FEWEST_TO_GUARD = 10  # texts of a class. One odd text would else hold back all the others.
_RARE = 0.25  # of an even share of the texts
_MOST_CANDIDATES = 2000


def rows_needed(tolerance: float) -> int:
    """The fewest held-out texts that can support a tolerance, even if none of them is lost."""
    return 0 if tolerance >= 1 else math.ceil(math.log(_RISK) / math.log1p(-max(tolerance, 1e-18)))


def check_tolerance(tolerance: object) -> float:
    if (
        isinstance(tolerance, bool)
        or not isinstance(tolerance, Real)
        or not 0 <= float(tolerance) < 1
    ):
        raise InputError(
            f"tolerance must be a share of texts, at least 0 and below 1, not {tolerance!r}: "
            "0.01 is one text in a hundred, and 0 reads every text whole"
        )
    return float(tolerance)


def choose_thresholds(
    trace: Trace, is_loss: Bools, tolerances: Floats, labels: Ints | None = None, classes: int = 1
) -> Floats:
    """Thresholds (tolerances, classes) under which stops are losses rarely enough.

    One threshold bounds the overall loss. Where a class would bear too much of it, the answers
    that take its texts get a stricter one. So does a rare answer, whose precision a few wrong
    stops would ruin.
    """
    texts = len(trace.starts) - 1
    labels = np.zeros(texts, np.int64) if labels is None else np.minimum(labels, classes - 1)
    text = np.repeat(np.arange(texts), np.diff(trace.starts))
    candidates = _candidates(trace.stop_scores, is_loss)
    # An entry is the stop under candidates[low:high]: those that it is the first to exceed.
    high = candidates.searchsorted(trace.stop_scores)
    low = _running_max_before(high, text, len(candidates))
    matters = is_loss & (high > low)
    low, high = low[matters], high[matters]
    victim, culprit = labels[text[matters]], trace.answers[matters, 0].clip(0, classes - 1)

    def losses_by(groups: Ints) -> Ints:
        losses = np.zeros((classes, len(candidates)), np.int32)
        np.add.at(losses, (groups, low), 1)
        np.add.at(losses, (groups, high), -1)
        return losses.cumsum(axis=1)

    losses = losses_by(victim)
    worst_overall, worst_by_class = _worst_so_far(losses.sum(axis=0)), _worst_so_far(losses)
    worst_by_answer = _worst_so_far(losses_by(culprit))

    sizes, size_of = np.unique(np.bincount(labels, minlength=classes), return_inverse=True)
    is_rare = (sizes[size_of] >= _FEWEST_TO_GUARD) & (sizes[size_of] < _RARE * texts / classes)
    thresholds = np.full((len(tolerances), classes), np.inf, np.float32)
    for level, tolerance in enumerate(tolerances):
        allowed = allowed_losses(np.array(texts), tolerance)
        if allowed < 0:
            continue
        overall = np.count_nonzero(worst_overall > allowed)
        class_tolerance = min(1, CLASS_TOLERANCES * tolerance)
        class_allowed = allowed_losses(sizes, class_tolerance).clip(0)[size_of]
        guards = np.count_nonzero(worst_by_class > class_allowed[:, None], axis=1)
        guards *= sizes[size_of] >= _FEWEST_TO_GUARD
        chosen, exposed = np.full(classes, overall), high > overall
        np.maximum.at(chosen, culprit[exposed], guards[victim[exposed]])
        own = np.count_nonzero(worst_by_answer > class_allowed[:, None], axis=1)
        thresholds[level] = candidates[np.maximum(chosen, own * is_rare)]
    return thresholds


def alarm_thresholds(peaks: Floats, false_alarms: float) -> Floats:
    """A threshold for each column of `peaks` (texts, labels), such that few texts exceed any.

    Each label gets as many of the false alarms, so a weak one is not drowned by a strong one.
    """
    allowed = max(0, int(allowed_losses(np.array(len(peaks)), false_alarms)))
    descending = -np.sort(-peaks, axis=0)
    ranks = range(min(allowed, len(peaks) - 1) + 1)
    passing = bisect_right(ranks, allowed, key=lambda at: (peaks > descending[at]).any(1).sum())
    return np.asarray(descending[passing - 1])


def passing_losses(texts: Ints | int, share: float) -> Ints:
    """The most losses among so many texts that show the true share to be lower; else -1."""
    from scipy.stats import binom  # It is slow to import, and predicting does not need it.

    quantile = binom.ppf(_RISK, texts, share)
    return np.asarray(quantile - (binom.cdf(quantile, texts, share) > _RISK), np.int64)


def allowed_losses(texts: Ints, tolerance: float) -> Ints:
    """Those that pass the test, and spend only a share of the tolerance."""
    spent = _SHARE_SPENT * tolerance * texts + 1e-9
    return np.asarray(np.minimum(passing_losses(texts, tolerance), spent), np.int64)


def first_stops(trace: Trace, thresholds: Floats) -> Ints:
    """The entry at which each text stops."""
    stops = trace.starts[1:] - 1
    _first_stops(trace, thresholds, stops)
    return stops


@kernel
def _first_stops(trace: Trace, thresholds: Floats, stops: Ints) -> None:
    for text in range(len(stops)):
        for entry in range(trace.starts[text], stops[text]):
            answer = min(max(trace.answers[entry, 0], 0), len(thresholds) - 1)
            if trace.stop_scores[entry] > thresholds[answer]:
                stops[text] = entry
                break


def sureness_cutoffs(sureness: Floats, is_right: Bools, precisions: Floats) -> Floats:
    """For each precision, the least sureness above which the answers pass the binomial test.

    The arrays are (2, texts): where reading stops, and at the end, which counts if that fails.
    """
    from scipy.special import betaincinv

    def reaching(values: Floats) -> Ints:
        return np.asarray(len(values) - np.sort(values).searchsorted(cutoffs))

    stop, surest = sureness[0], sureness.max(axis=0)
    # A text without evidence has the least sureness of all, and is never answered.
    cutoffs = np.unique(surest.clip(-1e4))
    cutoffs = cutoffs[:: 1 + len(cutoffs) // _MOST_CANDIDATES][::-1]
    answered = reaching(surest)
    hits = reaching(stop[is_right[0]]) + reaching(surest[is_right[1]]) - reaching(stop[is_right[1]])
    proven = betaincinv(hits.clip(1), answered - hits + 1, _RISK) * (hits > 0)  # Clopper-Pearson
    proven = np.minimum(proven, 1 - (answered - hits) / answered.clip(1) / _ERRORS_SPENT)
    best_from_here = np.maximum.accumulate(proven[::-1])[::-1]
    passing = np.count_nonzero(best_from_here >= precisions[:, None], axis=1)
    return np.asarray(np.r_[np.inf, cutoffs][passing], np.float32)


def _candidates(stop_scores: Floats, is_loss: Bools) -> Floats:
    """Ascending thresholds: the scores of losses, densest among the highest, then infinity.

    None is below every score seen, where held-out texts say nothing.
    """
    is_positive = stop_scores > 0
    descending = -np.sort(-stop_scores[is_loss & is_positive])
    ranks = np.geomspace(1, len(descending) + 1, _MOST_CANDIDATES).astype(np.int64) - 1
    lowest = stop_scores[is_positive].min(initial=np.inf)
    return np.unique(np.r_[np.append(descending, lowest)[ranks], lowest, np.float32(np.inf)])


def _running_max_before(values: Ints, group: Ints, bound: int) -> Ints:
    """For values in range(bound) and ascending groups: the largest earlier one in the group."""
    running = np.maximum.accumulate(values + group * bound)
    return np.asarray((np.r_[0, running][:-1] - group * bound).clip(0))


def _worst_so_far(losses: Ints) -> Ints:
    """The most losses at each candidate or a stricter one: the walk ends at its first failure."""
    return np.maximum.accumulate(losses[..., ::-1], axis=-1)[..., ::-1]
