"""Train the LSTM reader: split the rows, try each setting, keep the best on validation."""

import time
from dataclasses import replace
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import torch

from larm.arrays import Ints
from larm.engine.held_out import HeldOut
from larm.errors import InputError, warn
from larm.files import atomic_write
from larm.settings import LSTM, options
from larm.tasks import Progress
from larm.text.cropping import shared_lengths
from larm.training.data import Fit, Folds, TrainingSet
from larm.training.lstm.batches import Sequences
from larm.training.lstm.network import best_device, without_denormals
from larm.training.lstm.text_network import build_lexicon
from larm.training.lstm.trial import Problem, Trial


class Checkpoint:
    def __init__(self, problem: Problem) -> None:
        path = problem.settings.checkpoint
        self._path = None if path is None else Path(path)
        self._fingerprint = _fingerprint(problem) if self._path else ""

    def load(self) -> dict[str, Any] | None:
        """What `save` was last given in a run with the same data, settings and seed."""
        if self._path is None or not self._path.exists():
            return None
        try:
            stored = torch.load(self._path, map_location="cpu", weights_only=True)
            fingerprint, state = stored["larm_checkpoint"], dict(stored["state"])
        except Exception:  # PyTorch raises many types for a foreign file.
            raise InputError(
                f"{self._path} is not a larm checkpoint, or is damaged: remove it or name another"
            ) from None
        if fingerprint != self._fingerprint:
            warn(f"{self._path} is from other data or settings: training starts afresh")
            return None
        return state

    def save(self, state: dict[str, Any]) -> None:
        if self._path is not None:
            with atomic_write(self._path) as file:
                torch.save({"larm_checkpoint": self._fingerprint, "state": state}, file)


def _fingerprint(problem: Problem) -> str:
    settings = replace(problem.settings, checkpoint=None)
    digest = sha256(repr((settings, problem.seed, best_device())).encode())
    for array in (*problem.train, *problem.validation, problem.lexicon.vectors):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()


# Of ten folds, eight train. The paper's other 20% is halved: one fold for early stopping and the
# choice of settings, and one, which those never see, for calibration.
_FOLDS, _VALIDATION, _CALIBRATION = 10, 0, 1
_SECONDS_BETWEEN_SAVES = 60


def fit(data: TrainingSet, settings: LSTM, rng: np.random.Generator, progress: Progress) -> Fit:
    problem, calibration_rows = prepare(data, settings, rng)
    with without_denormals():
        trial, choices = _search(problem, progress)
    reader = trial.model.to_reader()
    return Fit(reader, [HeldOut(reader, calibration_rows)], choices)


def prepare(data: TrainingSet, settings: LSTM, rng: np.random.Generator) -> tuple[Problem, Ints]:
    """The problem, and the rows that it leaves for calibration."""
    folds = Folds(data, _FOLDS, rng)
    train_rows, (words, starts) = folds.without(_VALIDATION, _CALIBRATION), data.corpus
    lengths = np.diff(starts)
    is_trained_on = np.isin(np.arange(len(lengths)), train_rows).repeat(lengths)
    lexicon = build_lexicon(words[is_trained_on], data.vectors, settings.dimensions, rng)
    lengths = np.minimum(lengths, settings.max_words)
    texts = Sequences(lexicon.rows_of(words), starts[:-1], lengths, data.labels, data.weights)
    train, validation = texts.take(train_rows), texts.take(folds.held_out(_VALIDATION))
    if folds.count < _FOLDS or not len(train.lengths) or not len(validation.lengths):
        raise InputError(
            "there are too few distinct texts for the LSTM reader, which holds a fifth of them "
            "out: give it thousands, or use the evidence reader"
        )
    if len(options(settings.weight_decay)) > 1:
        # Where length gives the class away, plain validation would reward the least decay.
        validation = validation._replace(
            lengths=shared_lengths(validation.lengths, validation.labels)
        )
    problem = Problem(
        settings, lexicon, len(data.classes), train, validation, int(rng.integers(2**31))
    )
    return problem, folds.held_out(_CALIBRATION)


def _search(problem: Problem, progress: Progress) -> tuple[Trial, dict[str, float]]:
    """The trial that validates best, and its settings."""
    settings, checkpoint = problem.settings, Checkpoint(problem)
    candidates = list(product(options(settings.learning_rate), options(settings.weight_decay)))
    search: dict[str, Any] = checkpoint.load() or {"scores": [], "best": None, "trial": None}
    for rate, decay in candidates[len(search["scores"]) :]:
        trial, saved_at = Trial(problem, rate, decay), time.monotonic()
        if search["trial"]:
            trial.restore(search["trial"])
        name = f"Trial {len(search['scores']) + 1} of {len(candidates)}"
        for batches in trial.run():
            position = trial.position
            is_due = position.batch == 0 or time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES
            if is_due and all(torch.isfinite(p).all() for p in trial.model.parameters()):
                checkpoint.save(search | {"trial": trial.state()})
                saved_at = time.monotonic()
            progress(f"{name}, epoch {position.epoch + 1}", position.batch, batches)
        score = trial.position.best_accuracy
        if score > max(search["scores"], default=-1):
            search["best"] = trial.best_weights
        search |= {"scores": [*search["scores"], score], "trial": None}
        checkpoint.save(search)
    rate, decay = candidates[int(np.argmax(search["scores"]))]
    best = Trial(problem, rate, decay)
    best.model.load_state_dict(search["best"])
    return best, {"learning_rate": rate, "weight_decay": decay}
