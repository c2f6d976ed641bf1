"""Find the vectors that a user names."""

import os
import re
from pathlib import Path

import numpy as np

from larm.errors import InputError, require
from larm.files import PathLike, is_url
from larm.text.texts import Texts
from larm.text.tokenizer import Corpus, word_ends
from larm.training.vectors.table import WordVectors, first_of_each
from larm.training.vectors.text_file import read_vector_file

_MODEL_NAME = re.compile(r"\w[\w.-]*(/[\w.-]+)?")
_FILE_SUFFIXES = {".txt", ".gz", ".xz", ".bz2", ".zst", ".vec", ".bin", ".zip", ".csv"}


def load_vectors(source: PathLike, texts: Texts, corpus: Corpus) -> WordVectors:
    """Vectors for the corpus's words, and for common words that it lacks."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"vectors must be a path or a model's name, not {source!r:.40}")
    path = Path(source)
    is_name = isinstance(source, str) and _MODEL_NAME.fullmatch(source)
    if is_url(source) or (path.exists() and not path.is_dir()):
        loaded = read_vector_file(source, np.unique(corpus.words))
    elif path.is_dir() or (is_name and path.suffix not in _FILE_SUFFIXES):
        require("huggingface", f"reading vectors from the Hugging Face model {source}")
        from larm.training.vectors.huggingface import read_embeddings

        loaded = read_embeddings(str(source), _spellings(texts, corpus))
    else:
        raise InputError(f"the vectors {source} do not exist: give a file, or a model's name")
    if not loaded.vectors.any() or not np.isin(loaded.words, corpus.words).any():
        raise InputError(
            f"{source} has a vector for no word of the texts: is it in their language?"
        )
    return loaded


def _spellings(texts: Texts, corpus: Corpus) -> list[str]:
    """Each distinct word, as it was first written."""
    firsts = first_of_each(corpus.words)
    rows, splits = np.unique(corpus.starts.searchsorted(firsts, "right") - 1, return_index=True)
    spellings = []
    for row, text, words in zip(
        rows, texts[rows].strings(), np.split(firsts, splits[1:]), strict=True
    ):
        edges = [0, *word_ends(text)]
        spellings += [text[edges[at] : edges[at + 1]].strip() for at in words - corpus.starts[row]]
    return spellings
