import subprocess
import sys
from typing import NamedTuple

import numpy as np

from larm.words.texts import as_texts
from larm.words.tokenizer import tokenize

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
        assert phrase in done.stderr
