"""One training run, at one learning rate and weight decay, a step at a time."""

import copy
import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from larm.errors import InputError
from larm.settings import LSTM
from larm.training.lstm import objective
from larm.training.lstm.batches import Minibatch, Sequences
from larm.training.lstm.network import Network, best_device, drop
from larm.training.lstm.text_network import Lexicon, TextNetwork

_GRADIENT_NORM = 5.0
_WARM_UP_STEPS = 400  # A small set has few steps in an epoch, and starts on a plateau.
_PENALTY_PER_TEXT = 0.2


class Problem(NamedTuple):
    settings: LSTM
    lexicon: Lexicon
    classes: int
    train: Sequences
    validation: Sequences
    seed: int


class Expectation(NamedTuple):
    """Means over texts and over the Agent's stopping points."""

    accuracy: float
    steps: float


@dataclass
class Position:
    epoch: int = 0
    batch: int = 0  # within the epoch
    steps: int = 0
    best_accuracy: float = -1.0
    epochs_without_gain: int = 0


class Trial:
    def __init__(self, problem: Problem, learning_rate: float, weight_decay: float) -> None:
        settings = problem.settings
        sizes = problem.lexicon.vectors.shape[1], settings.hidden, max(1, settings.agent_hidden)
        network = Network(*sizes, problem.classes, problem.seed)
        # The untrained Agent reads about a whole text, so that every position gets a gradient.
        asks = float(problem.train.lengths.mean()) * (1 - settings.exploration)
        torch.nn.init.constant_(network.get_parameter("agent.2.bias"), -math.log(max(asks, 1)))
        if not settings.agent_hidden:  # One stop score for all words passes no threshold.
            for parameter in network.agent.parameters():
                parameter.requires_grad_(False).zero_()
        self.problem, self.device = problem, best_device()
        self.model = TextNetwork(problem.lexicon, network).to(self.device)
        self.position, self.best_weights = Position(), self.model.state_dict()
        self._generator = torch.Generator(self.device).manual_seed(problem.seed)
        # Adam's own decay is added to the gradient. It would erase the vectors of rare words.
        decayed = {"params": network.parameters(), "weight_decay": weight_decay}
        groups: list[dict[str, Any]] = [decayed, {"params": [self.model.learned]}]
        self._optimizer = torch.optim.Adam(groups, learning_rate, fused=True)
        usual_penalty = _PENALTY_PER_TEXT / float(problem.train.lengths.mean())
        self._penalty = usual_penalty if settings.time_penalty is None else settings.time_penalty

    def run(self) -> Iterator[int]:
        """Train until validation stops improving, and end on the best weights.

        Yields the number of batches in an epoch after each step, when the state can be saved.
        """
        problem, position = self.problem, self.position
        while position.epoch < problem.settings.epochs:
            if position.epochs_without_gain >= problem.settings.patience:
                break
            rng = np.random.default_rng([problem.seed, position.epoch])
            batches = problem.train.shuffled(problem.settings.batch_size, rng)
            for rows in batches[position.batch :]:
                self._step(problem.train.batch(rows, self.device))
                position.batch, position.steps = position.batch + 1, position.steps + 1
                if position.batch == len(batches):
                    self._end_epoch()
                yield len(batches)
        self.model.load_state_dict(self.best_weights)

    @torch.no_grad()
    def expect(self, texts: Sequences) -> Expectation:
        accuracy = steps = 0.0
        for batch in texts.in_order_of_length(4 * self.problem.settings.batch_size, self.device):
            log_stops, logits = self._forward(batch, is_training=False)
            accuracy += float(
                objective.expected_accuracy(log_stops, logits, batch.labels) @ batch.weights
            )
            steps += float(objective.expected_steps(log_stops) @ batch.weights)
        total = float(texts.weights.sum())
        return Expectation(accuracy / total, steps / total)

    def state(self) -> dict[str, Any]:
        return {
            "position": asdict(self.position),
            "weights": self.model.state_dict(),
            "best_weights": self.best_weights,
            "optimizer": self._optimizer.state_dict(),
            "generator": self._generator.get_state(),
        }

    def restore(self, state: dict[str, Any]) -> None:
        self.position, self.best_weights = Position(**state["position"]), state["best_weights"]
        self.model.load_state_dict(state["weights"])
        self._optimizer.load_state_dict(state["optimizer"])
        self._generator.set_state(state["generator"])

    def _forward(self, batch: Minibatch, is_training: bool) -> tuple[Tensor, Tensor]:
        settings, network = self.problem.settings, self.model.network
        dropout = settings.dropout if is_training else 0
        states = network.states(drop(self.model.embed(batch.words), dropout, self._generator))
        explored = None
        if not settings.agent_hidden:  # A plain LSTM is LARM with every word explored.
            explored = torch.ones_like(batch.words, dtype=torch.bool)
        elif is_training:
            draws = torch.rand(batch.words.shape, generator=self._generator, device=self.device)
            explored = draws < settings.exploration
        stop_logits = network.stop_logits(states)
        log_stops = objective.log_stop_distribution(stop_logits, batch.lengths, explored)
        return log_stops, network.predictor(states)

    def _step(self, batch: Minibatch) -> None:
        log_stops, logits = self._forward(batch, is_training=True)
        losses = objective.loss(log_stops, logits, batch.labels, self._penalty)
        loss = (losses * batch.weights).mean()
        self._optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        norm = torch.nn.utils.clip_grad_norm_(self.model.parameters(), _GRADIENT_NORM)
        if not math.isfinite(loss.item() + norm.item()):
            raise InputError(
                f"training diverged: the loss is not finite at step {self.position.steps + 1:,}. "
                f"Lower the learning rate ({self._optimizer.defaults['lr']:g}) or the time penalty "
                f"({self._penalty:g}). Any checkpoint holds the last good state."
            )
        self._optimizer.step()

    def _end_epoch(self) -> None:
        position, accuracy = self.position, self.expect(self.problem.validation).accuracy
        position.epoch, position.batch = position.epoch + 1, 0
        if accuracy > position.best_accuracy:
            position.best_accuracy, position.epochs_without_gain = accuracy, 0
            self.best_weights = copy.deepcopy(self.model.state_dict())
        elif position.steps > _WARM_UP_STEPS:
            position.epochs_without_gain += 1
