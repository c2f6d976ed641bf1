import csv
import subprocess
import sys
from typing import NamedTuple

import numpy as np

from larm.text.texts import as_texts
from larm.text.tokenizer import tokenize

LARM = [sys.executable, "-m", "larm"]


class Rows(NamedTuple):
    texts: list
    labels: list

    def part(self, rows):
        return Rows(self.texts[rows], self.labels[rows])


def words(text):
    return tokenize(as_texts([text])).words.tolist()


def accuracy(verdicts, labels):
    return np.mean(verdicts.labels == np.array(labels, object))


def run_larm(*arguments, stdin="", **options):
    command = [*LARM, *map(str, arguments)]
    return subprocess.run(command, input=stdin, capture_output=True, encoding="utf-8", **options)


def run_python(code, *arguments, **options):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def assert_refused(done, *phrases):
    assert done.returncode == 2, done.stderr
    assert "Traceback" not in done.stderr
    for phrase in phrases:
        assert phrase in done.stderr, done.stderr


def with_a_length_gap(rows):
    """Sport against the rest, but sport is always short and the rest always long."""
    labels = ["sport" if label == "sports" else "other" for label in rows.labels]
    lengths = [
        12 + at % 10 if label == "sport" else 80 + at % 40 for at, label in enumerate(labels)
    ]
    return Rows([" ".join(t.split()[:n]) for t, n in zip(rows.texts, lengths, strict=True)], labels)


def feeds(rows, count, seed, place=None):
    """Texts of five openings of articles. In every other text, one opening is about sport."""
    rng, openings = np.random.default_rng(seed), [text[:300] for text in rows.texts]
    is_sport = np.array(rows.labels) == "sports"
    texts = []
    for at in range(count):
        chosen = rng.choice(np.flatnonzero(~is_sport), 5)
        if at % 2:
            chosen[rng.integers(5) if place is None else place] = rng.choice(
                np.flatnonzero(is_sport)
            )
        texts.append(" ".join(openings[row] for row in chosen))
    return Rows(texts, ["wanted" if at % 2 else "quiet" for at in range(count)])


def tagged(rows, count, seed):
    """Texts of four passages on one or two subjects, which are their labels. Tech is none."""
    rng, labels = np.random.default_rng(seed), np.array(rows.labels)
    members = {str(label): np.flatnonzero(labels == label) for label in np.unique(labels)}
    subjects = [rng.choice([*members], 1 + at % 2).tolist() for at in range(count)]
    texts = [
        " ".join(
            rows.texts[rng.choice(members[own[at % len(own)]])][150 * at :][:200] for at in range(4)
        )
        for own in subjects
    ]
    return Rows(texts, [sorted(set(own) - {"tech"}) for own in subjects])


def graded(rows, count, seed):
    """Texts of five passages, and how many of those are about sport."""
    rng, is_sport = np.random.default_rng(seed), np.array(rows.labels) == "sports"
    scores = rng.integers(6, size=count)
    chosen = (
        [rng.choice(np.flatnonzero(is_sport == (at < score))) for at in rng.permutation(5)]
        for score in scores
    )
    texts = [" ".join(rows.texts[row][rng.integers(600) :][:200] for row in own) for own in chosen]
    return Rows(texts, scores.astype(float).tolist())


def write_csv(path, **columns):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
    return path
