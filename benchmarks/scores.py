"""Graded scores: larm's Regressor beside TF-IDF with ridge, and fastText's expected value."""

import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from common import in_turns, load, parser, print_header, print_row, ratio
from contenders import tokenised, train_fasttext
from scipy.stats import spearmanr
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline, make_union

import larm
from larm.arrays import Floats
from larm.model.criterion import Criterion
from larm.papers.datasets import Rows

SETS = "clear", "sst5", "essays"
BANDS = 6  # fastText's classes
LEAST_BYTES = 2_000_000  # of text in a timed batch


def scored(folder: Path, part: str) -> tuple[list[str], Floats]:
    texts, cells = load(folder, part)
    return texts, np.array(cells, float)


def ridge(texts: list[str], scores: Floats) -> Any:
    counting = partial(TfidfVectorizer, sublinear_tf=True, min_df=2)
    words, characters = (
        counting(ngram_range=(1, 2)),
        counting(analyzer="char_wb", ngram_range=(2, 5)),
    )
    return make_pipeline(make_union(words, characters), RidgeCV((0.3, 1, 3, 10))).fit(texts, scores)


class ExpectedValue:
    """fastText on bands of the score, each of which stands for its mean."""

    def __init__(self, texts: list[str], scores: Floats) -> None:
        bands = np.quantile(scores, np.arange(1, BANDS) / BANDS).searchsorted(scores)
        self.model = train_fasttext(Rows(texts, bands.tolist()), epoch=25, lr=0.5).model
        self._means = {f"__label__{band}": scores[bands == band].mean() for band in set(bands)}

    def predict(self, texts: list[str]) -> Floats:
        answers = zip(*self.model.predict(tokenised(texts), k=-1), strict=True)
        return np.array([shares @ [*map(self._means.get, labels)] for labels, shares in answers])


def figures(given: Floats, true: Floats) -> str:
    return f"{spearmanr(given, true)[0]:.3f}, {np.sqrt(np.mean((given - true) ** 2)):.3f}"


def main() -> None:
    data = parser(__doc__, has_sets=False).parse_args().data
    warnings.simplefilter("ignore", larm.LarmWarning)
    peers = "TF-IDF + ridge", "fastText's expected value"
    print_header("Spearman, RMSE", *peers, "larm", "larm's speed, times fastText's")
    by_length = []
    for name in SETS:
        train, (texts, true) = scored(data / name, "train"), scored(data / name, "test")
        ours, theirs = larm.Regressor().fit(*train), ExpectedValue(*train)
        batch = texts * (1 + LEAST_BYTES // sum(map(len, texts)))
        seconds, their_seconds = in_turns(
            [
                partial(Criterion.of(ours.model_.contents).scores, batch, threads=1),
                partial(theirs.model.predict, tokenised(batch), k=-1),
            ]
        )
        results = [figures(model.predict(texts), true) for model in (ridge(*train), theirs, ours)]
        print_row(name, *results, ratio(their_seconds / seconds))
        controlled = larm.Regressor(ignore_length=True).fit(*train)
        columns = true, ours.predict(texts), controlled.predict(texts)
        words = [len(text.split()) for text in texts]
        by_length.append([name, *(f"{spearmanr(own, words)[0]:+.2f}" for own in columns)])
    print_header("rank correlation with length", "true scores", "larm", "with ignore_length")
    for row in by_length:
        print_row(*row)


if __name__ == "__main__":
    main()
