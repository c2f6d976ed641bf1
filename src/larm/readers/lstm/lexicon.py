"""The words that an LSTM knows, and their first vectors."""

from typing import NamedTuple

import numpy as np

from larm.base.arrays import Floats, Hashes, Ints
from larm.base.errors import InputError
from larm.readers.lstm.reader import UNKNOWN
from larm.vectors.table import WordVectors
from larm.words.vocabulary import positions_in

_DEFAULT_DIMENSIONS = 64
_MOST_LEARNED = 50_000
_LEAST_USES = 2  # Rarer words keep their pretrained vector, or teach the unknown word's.
_SPREAD = 0.5  # the root mean square of a pretrained vector's entries, after scaling


class Lexicon(NamedTuple):
    words: Hashes  # words[i] has row i + 1, after the unknown word's
    vectors: Floats  # (rows, dimensions)
    learned: int  # the rows that training adjusts, from the first

    def rows_of(self, words: Hashes) -> Ints:
        return positions_in(self.words, words) + (UNKNOWN + 1)


def build_lexicon(
    words: Hashes, pretrained: WordVectors | None, dimensions: int | None, rng: np.random.Generator
) -> Lexicon:
    distinct, uses = np.unique(words, return_counts=True)
    commonest = np.argsort(-uses, kind="stable")[: min(_MOST_LEARNED, np.sum(uses >= _LEAST_USES))]
    learned = distinct[commonest]
    size = pretrained.vectors.shape[1] if pretrained else dimensions or _DEFAULT_DIMENSIONS
    if dimensions not in (None, size):
        raise InputError(
            f"the LSTM is set to {dimensions} dimensions, but the vectors have {size}: "
            "leave dimensions at None to follow the vectors"
        )
    vectors = rng.normal(0, 0.1, (1 + len(learned), size)).astype(np.float32)
    if pretrained is None:
        return Lexicon(learned, vectors, len(vectors))
    scaled = pretrained.vectors * np.float32(_SPREAD / np.sqrt(np.mean(pretrained.vectors**2)))
    at = positions_in(pretrained.words, learned)
    vectors[1:][at >= 0] = scaled[at[at >= 0]]
    others = positions_in(learned, pretrained.words) < 0
    all_words = np.concatenate([learned, pretrained.words[others]])
    return Lexicon(all_words, np.vstack([vectors, scaled[others]]), len(vectors))
