"""Train the papers' models on text once, and look inside them."""

import zlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn.manifold import TSNE
from torch import Tensor

from larm.arrays import Floats
from larm.engine.long_texts import LengthGuard
from larm.model.model import Model, load
from larm.papers.datasets import Rows
from larm.papers.experiment import Experiment
from larm.settings import LSTM
from larm.tasks import Progress, silent
from larm.text.texts import as_texts
from larm.text.tokenizer import tokenize
from larm.training.lstm.batches import Minibatch, Sequences
from larm.training.lstm.network import best_device
from larm.training.lstm.text_network import TextNetwork
from larm.training.options import Options
from larm.training.train import Given, train

_EPOCHS = 4  # for the many variants; most reach their best validation accuracy by then


class Kept(NamedTuple):
    key: str  # tells this model from all others
    model: Model


class Unrolled(NamedTuple):
    """A batch of texts, word by word."""

    batch: Minibatch
    states: Tensor
    choices: Tensor
    stop_logits: Tensor


def lstm_settings(experiment: Experiment, **settings: Any) -> LSTM:
    """An experiment's own settings win over the user's, which win over the defaults."""
    return LSTM(epochs=_EPOCHS).set_params(**experiment.settings).set_params(**settings)


def as_published(rows: Rows, progress: Progress = silent, **options: Any) -> Model:
    """The papers compare readers and Agents alone, so none of larm's further safeguards is on."""
    how = replace(Options(ignore_length=False, as_published=True), **options)
    contents = train(Given(*rows), how, progress).contents
    calibration = replace(contents.calibration, guard=LengthGuard(), least_saving=0)
    return Model(replace(contents, calibration=calibration))


def trained_lstm(
    experiment: Experiment, name: str, rows: Rows, settings: LSTM, **options: Any
) -> Kept:
    content = zlib.crc32(repr(rows).encode(errors="replace"))
    vectors = experiment.vectors and experiment.vectors.rpartition("/")[2]
    path = experiment.kept(name, (content, settings, vectors, options), ".larm")
    if not path.exists():
        checkpoint = path.with_suffix(".checkpoint")
        reader = replace(settings, checkpoint=checkpoint)
        progress, vectors = experiment.progress_of(name), experiment.vectors
        as_published(rows, progress, reader=reader, vectors=vectors, **options).save(path)
        checkpoint.unlink()
    return Kept(path.stem, load(path))


def unroll(model: Model, rows: Rows) -> Iterator[Unrolled]:
    """The weights in PyTorch, on each text that has a word. The texts alone set the batches."""
    device = best_device()
    text_network = (
        TextNetwork.from_reader(model.contents.reader.tensors).to(device).requires_grad_(False)
    )
    network, (words, starts) = text_network.network, tokenize(as_texts(rows.texts))
    labels, weights = model.classes.searchsorted(rows.labels), np.ones(len(rows.labels))
    texts = Sequences(
        text_network.lexicon.rows_of(words), starts[:-1], np.diff(starts), labels, weights
    )
    for batch in texts.take(np.arange(len(labels))).in_order_of_length(256, device):
        states = network.states(text_network.embed(batch.words))
        yield Unrolled(
            batch, states, network.predictor(states).argmax(2), network.stop_logits(states)
        )


def generator(seed: int) -> torch.Generator:
    return torch.Generator(best_device()).manual_seed(seed)


def project(states: Floats) -> Floats:
    """t-SNE, to two dimensions. A random start also works for states that are all alike."""
    perplexity = min(30, (len(states) - 1) / 3)
    return np.asarray(
        TSNE(perplexity=perplexity, init="random", random_state=0).fit_transform(states)
    )
