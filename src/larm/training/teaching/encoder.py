"""A sentence-transformers model as a teacher: its embeddings, and a head on the labelled rows."""

import os
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import block_diag
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import kneighbors_graph
from sklearn.preprocessing import normalize

from larm.arrays import Floats
from larm.errors import InputError
from larm.outside.huggingface import load_sentence_encoder
from larm.tasks import Progress
from larm.text.texts import Texts
from larm.training.teaching.student import MOST_LABELS, SoftLabels

USUAL_TEXTS = 10_000
_TEXTS_AT_ONCE, _MOST_CHARACTERS = 1024, 50_000  # No encoder reads further, but tokenizers do.
_COST = 30
_NEIGHBOURS, _PULL, _STEPS, _POWER = 10, 0.8, 8, 3


def load_encoder(teacher: Any) -> Any:
    if not isinstance(teacher, str | os.PathLike):
        return teacher
    if Path(teacher).is_file():
        raise InputError(
            f"the teacher {teacher} is a file: give a sentence-transformers model's name or "
            "folder, or a function (on the command line, module:name)"
        )
    return load_sentence_encoder(str(teacher))


class EncoderTeacher:
    """Embeds once, and then teaches for any part of the labelled rows."""

    def __init__(
        self, encoder: Any, labelled: Texts, unlabelled: Texts, progress: Progress
    ) -> None:
        embeddings = _embed(encoder, labelled.strings() + unlabelled.strings(), progress)
        embeddings = normalize(embeddings - embeddings[len(labelled) :].mean(axis=0))
        self._labelled, self._unlabelled = np.split(embeddings, [len(labelled)])
        # In blocks, since the search takes the square of their size.
        blocks = np.array_split(self._unlabelled, -(-len(unlabelled) // USUAL_TEXTS))
        graphs = [
            kneighbors_graph(own, min(_NEIGHBOURS, 1 + len(own) // 100), include_self=len(own) < 2)
            for own in blocks
        ]
        self._neighbours = normalize(block_diag(graphs, "csr", np.float32), "l1")

    def teach(self, labelled: SoftLabels) -> SoftLabels:
        """The unlabelled texts, numbered from 0, with their likely classes."""
        labels, codes = np.unique(labelled.labels, return_inverse=True)
        own = np.ones((len(self._unlabelled), 1))
        if len(labels) > 1:
            head = LogisticRegression(C=_COST, class_weight="balanced", max_iter=200)
            own = head.fit(self._labelled[labelled.rows], codes).predict_proba(self._unlabelled)
        # Texts that lie close together mostly share a class, which mends many of the head's slips.
        shares = own
        for _ in range(_STEPS):
            shares = (1 - _PULL) * own + _PULL * (self._neighbours @ shares)
        shares = normalize(shares**_POWER, "l1")  # Averaging has flattened them.
        best = np.argsort(-shares, axis=1)[:, :MOST_LABELS]
        rows = np.arange(len(own)).repeat(best.shape[1])
        return SoftLabels(rows, labels[best.ravel()], shares[rows, best.ravel()]).likely()


def _embed(encoder: Any, texts: list[str], progress: Progress) -> Floats:
    texts = [text[:_MOST_CHARACTERS].encode(errors="replace").decode() for text in texts]
    parts = []
    for start in range(0, len(texts), _TEXTS_AT_ONCE):
        progress("Embedding", start, len(texts))
        parts.append(encoder.encode(texts[start : start + _TEXTS_AT_ONCE]))
    return np.asarray(normalize(np.concatenate(parts)), np.float32)
