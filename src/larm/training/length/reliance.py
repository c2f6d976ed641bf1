"""Does length tell the labels, and would a model rely on it?"""

import numpy as np

from larm.arrays import Bools, Floats, Ints
from larm.engine.held_out import HeldOut
from larm.labels import LabelSets
from larm.settings import Evidence
from larm.tasks import Progress
from larm.text.cropping import head
from larm.text.texts import Texts, as_texts
from larm.training.data import Folds, TrainingSet, held_out_scores
from larm.training.evidence.choosing import Plan, fit_each
from larm.training.evidence.fitter import Method
from larm.training.evidence.trainer import usual_fitter
from larm.training.length.cropping import cropped

_LEAST_TEXTS, _MOST_SCORES = 10, 10_000_000
_MOST_ROWS, _MOST_WORDS, _FOLDS = 10_000, 3_000_000, 3  # of the trial
_UNTYPICAL = 0.1  # the share of each class whose length is most like the other classes'
_GAIN, _GAIN_OF_HITS, _HARM, _ERRORS_MENDED = 0.03, 0.05, 0.05, 0.3
_ALIKE = 0.4  # Two classes' mean log lengths differ by less.


def how_far_apart(lengths: Ints, labels: LabelSets) -> Floats:
    """For each class against the rest: Kuiper's distance, less what chance gives."""
    steps = np.unique((8 * np.log2(1 + lengths)).astype(int), return_inverse=True)[1]
    table = np.zeros((len(labels.classes) + 1, steps.max() + 1), np.float32)
    np.add.at(table, (labels.codes, steps[:, None]), 1)
    own = table[:-1].cumsum(axis=1)
    rest = np.bincount(steps).cumsum() - own
    sizes = np.array([own[:, -1], rest[:, -1]]).clip(1)
    distances = np.ptp(own / sizes[0, :, None] - rest / sizes[1, :, None], axis=1)
    chance = 1.2 * np.sqrt((1 / sizes).sum(axis=0))
    return np.where(sizes.min(axis=0) < _LEAST_TEXTS, 0, (distances - chance).clip(0))


class Trial:
    """A reader of crops against a reader of whole texts, on held-out rows of a sample."""

    def __init__(self, data: TrainingSet, seed: int, progress: Progress) -> None:
        rng = np.random.default_rng(seed)
        most = min(_MOST_ROWS, _MOST_SCORES // len(data.classes))
        distinct = rng.permutation(np.unique(data.originals))[:most]
        whole = data.take(distinct[: 2 + data.lengths[distinct].cumsum().searchsorted(_MOST_WORDS)])
        self._whole = whole = whole._replace(weights=np.ones(len(whole.texts)))
        self._crops, folds = cropped(whole), Folds(whole, _FOLDS, rng)
        fitters = [usual_fitter(own, Evidence(characters=False)) for own in (whole, self._crops)]
        used = range(folds.count)
        jobs = [(Plan(fitter, Method()), folds.without(at)) for fitter in fitters for at in used]
        readers = iter(fit_each(jobs, rng, progress, "Testing for a length shortcut"))
        self._held_out = [
            [HeldOut(next(readers), folds.held_out(at)) for at in used] for _ in fitters
        ]

    def shows_reliance(self) -> bool:
        """Whether cropping may gain on any of three kinds of text that no length gives away."""
        whole, crops = self._whole, self._crops
        heads = as_texts([*map(head, whole.texts.strings(), crops.lengths.tolist())])
        on_crops, on_heads, on_whole = (
            self._answers(texts) != whole.labels for texts in (crops.texts, heads, whole.texts)
        )
        gain = min(_GAIN, _GAIN_OF_HITS * (1 - on_heads[0].mean()))  # A weak model has few to lose.
        return (
            # These flatter the reader of crops, so the bar is high.
            _most_mended(on_crops) >= _ERRORS_MENDED * on_crops[0].mean()
            or _most_mended(on_heads) >= gain
            or _most_mended(on_whole[:, _are_untypical(whole)]) >= _GAIN
        )

    def shows_harm(self) -> bool:
        """Whether cropping confuses classes of one length: one class may be of a word or two."""
        whole, labels = self._whole, self._whole.labels
        sums = np.bincount(labels, np.log1p(whole.lengths), len(whole.classes))
        usual = sums / whole.label_sets.counts.clip(1)
        is_unlike = np.abs(usual - usual[labels, None]) > _ALIKE
        return _most_mended(self._answers(whole.texts, is_unlike) != labels) < -_HARM

    def _answers(self, texts: Texts, is_barred: Bools | bool = False) -> Ints:
        """(2, texts): without cropping, and with it."""
        found = (held_out_scores(own, texts, len(self._whole.classes)) for own in self._held_out)
        in_order = [scores[np.argsort(rows)] for scores, rows in found]
        return np.asarray(np.where(is_barred, -np.inf, in_order).argmax(axis=2))


def _most_mended(is_error: Bools) -> float:
    """The share of the texts that cropping gains, plus a standard error."""
    gains = is_error[0].astype(int) - is_error[1]
    return float(gains.mean() + gains.std() / np.sqrt(len(gains)))


def _are_untypical(data: TrainingSet) -> Bools:
    """The longest texts of the short classes, and the shortest of the long."""
    logs, labels, found = np.log1p(data.lengths), data.labels, np.zeros(len(data.texts), bool)
    members = [np.flatnonzero(labels == label) for label in np.unique(labels)]
    means = [logs[rows].mean() for rows in members]
    for rows, mean in zip(members, means, strict=True):
        leans = logs[rows] * np.sign((min(means) + max(means)) / 2 - mean)
        found[rows] = leans >= np.quantile(leans, 1 - _UNTYPICAL)
    return found
