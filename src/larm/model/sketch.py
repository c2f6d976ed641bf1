"""Which texts a model was trained on: 32 bits of a hash for each, from which no text follows."""

from typing import NamedTuple, Self

import numpy as np

from larm.arrays import Array, Bools, Hashes, Ints, Tensors, take
from larm.text.texts import Texts
from larm.text.tokenizer import digests_of, tokenize

SHARE_OF_FILE = 0.05  # of a model's max_size, at most
_MOST_HASHES, _ALL = 100_000, 2**32 - 1
_BY_CHANCE = 3  # times the matches that chance gives
_HARMLESS = 0.01  # as a share of the texts


class Overlap(NamedTuple):
    """Of some texts with the training texts."""

    met: int  # estimated, unless the sketch holds every training text
    is_exact: bool
    is_new: Bools  # whether a text can be trusted to be held out


class Sketch(NamedTuple):
    """Of too many texts it keeps the lowest hashes, and so knows a random share of them."""

    hashes: Array = np.empty(0, np.uint32)  # ascending
    highest: int = _ALL  # It knows nothing of higher hashes.

    def adding(self, texts: Texts) -> "Sketch":
        hashes = _short(digests_of(tokenize(texts)))
        merged = np.union1d(self.hashes, hashes[hashes <= self.highest])
        return Sketch(merged, self.highest)._cut(_MOST_HASHES)

    def within(self, max_size: int | None) -> "Sketch":
        return self if max_size is None else self._cut(int(SHARE_OF_FILE * max_size) // 4)

    def overlap(self, digests: Hashes) -> Overlap:
        hashes = _short(digests)
        is_covered, is_met = hashes <= self.highest, np.isin(hashes, self.hashes)
        met, covered = int(is_met.sum()), int(is_covered.sum())
        if self.highest == _ALL:
            return Overlap(met, True, ~is_met)
        if met <= _BY_CHANCE * covered * len(self.hashes) / (self.highest + 1):
            return Overlap(0, False, ~is_met)
        # A few training texts among many new ones do less harm than losing most of the new ones.
        is_trusted = is_covered if met > _HARMLESS * covered else True
        return Overlap(round(met / covered * len(hashes)), False, ~is_met & is_trusted)

    def count_among(self, texts: Texts) -> int | None:
        """How many of these are training texts. None if the model does not know."""
        return self.overlap(digests_of(tokenize(texts))).met if len(self.hashes) else None

    def to_stored(self) -> Tensors:
        highest: Ints = np.array([self.highest], np.uint32)
        return {"hashes": self.hashes, "highest": highest} if len(self.hashes) else {}

    @classmethod
    def from_stored(cls, tensors: Tensors) -> Self:
        if not tensors:
            return cls()
        highest = take(tensors, "highest", np.uint32, (1,))
        return cls(take(tensors, "hashes", np.uint32, (None,)), int(highest[0]))

    def _cut(self, most: int) -> "Sketch":
        if len(self.hashes) <= most:
            return self
        return Sketch(self.hashes[:most], int(self.hashes[most]) - 1)


def _short(digests: Hashes) -> Array:
    return (digests >> np.uint64(32)).astype(np.uint32)
