"""The file from which interrupted training resumes."""

import warnings
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np
import torch

from larm.base.errors import InputError, LarmWarning
from larm.base.files import atomic_write
from larm.readers.lstm.network import best_device
from larm.readers.lstm.trial import Task


class Checkpoint:
    def __init__(self, task: Task) -> None:
        path = task.settings.checkpoint
        self._path = None if path is None else Path(path)
        self._fingerprint = _fingerprint(task) if self._path else ""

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
            message = f"{self._path} is from other data or settings: training starts afresh"
            warnings.warn(message, LarmWarning, stacklevel=2)
            return None
        return state

    def save(self, state: dict[str, Any]) -> None:
        if self._path is not None:
            with atomic_write(self._path) as file:
                torch.save({"larm_checkpoint": self._fingerprint, "state": state}, file)


def _fingerprint(task: Task) -> str:
    settings = replace(task.settings, checkpoint=None)
    digest = sha256(repr((settings, task.seed, best_device())).encode())
    for array in (*task.train, *task.validation, task.lexicon.vectors):
        digest.update(np.ascontiguousarray(array).data)
    return digest.hexdigest()
