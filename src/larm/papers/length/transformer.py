"""The paper's closing question: does a transformer take the shortcut, and does decay mend it?"""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from larm.auditing.audit import audit
from larm.auditing.remedy import equalize_lengths
from larm.files import atomic_write
from larm.papers.datasets import Rows, load_dataset
from larm.papers.experiment import Experiment, markdown_table, points
from larm.papers.length.amazon import Gap
from larm.tasks import Progress
from larm.training.lstm.network import best_device, without_denormals

_ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
_TRAIN_ROWS, _TEST_ROWS, _AUDIT_CALLS = 1600, 1000, 2500
_MOST_TOKENS = 256  # over twice the length at which the gap lies
_BATCH, _LEARNING_RATE, _WARM_UP = 16, 1e-4, 0.1
_PADDED_TOGETHER, _STEPS_PER_CHECKPOINT = 4, 25
_DECAYS = (0.001, 0.01, 0.045)


class Encoder:
    """A pretrained encoder under a new head. Call it with texts for their labels."""

    def __init__(self, classes: list[Any]) -> None:
        torch.manual_seed(0)
        self._classes, self._device = classes, best_device()
        self._tokenizer = AutoTokenizer.from_pretrained(_ENCODER)
        # It sees each text once, so it needs no dropout, which would nearly double the time.
        self._network = AutoModelForSequenceClassification.from_pretrained(
            _ENCODER, num_labels=len(classes), hidden_dropout_prob=0, attention_probs_dropout_prob=0
        ).to(self._device)
        # Decay alone would move the vectors of the many words that a batch lacks.
        self._network.get_input_embeddings().requires_grad_(False)
        self._answers: dict[str, Any] = {}  # The tests and the audit share most of their texts.

    def fit(self, rows: Rows, decay: float, checkpoint: Path, progress: Progress) -> None:
        """One epoch, from where the checkpoint left off. Decay is added to Adam's gradient."""
        weights = [weight for weight in self._network.parameters() if weight.requires_grad]
        optimizer = torch.optim.Adam(weights, _LEARNING_RATE, weight_decay=decay, fused=True)
        steps, done = len(rows.texts) // _BATCH, 0
        if checkpoint.exists():
            kept = torch.load(checkpoint, self._device)
            self._network.load_state_dict(kept["network"])
            optimizer.load_state_dict(kept["optimizer"])
            done = kept["steps"]
        order = np.random.default_rng(0).permutation(len(rows.texts))
        for step in range(done + 1, steps + 1):
            share = np.interp(step, [0, _WARM_UP * steps, steps + 1], [0, 1, 0])
            optimizer.param_groups[0]["lr"] = _LEARNING_RATE * float(share)
            self._backward(rows.take(order[(step - 1) * _BATCH : step * _BATCH]))
            optimizer.step()
            optimizer.zero_grad()
            if step % _STEPS_PER_CHECKPOINT == 0 or step == steps:
                state = {"network": self._network.state_dict(), "optimizer": optimizer.state_dict()}
                with atomic_write(checkpoint) as file:
                    torch.save(state | {"steps": step}, file)
            progress("training", step, steps)

    def __call__(self, texts: list[str]) -> list[Any]:
        new = [text for text in dict.fromkeys(texts) if text not in self._answers]
        with torch.inference_mode():
            for rows in _of_like_length(new):
                best = self._logits([new[row] for row in rows]).argmax(1).tolist()
                for row, code in zip(rows, best, strict=True):
                    self._answers[new[row]] = self._classes[code]
        return [self._answers[text] for text in texts]

    def _backward(self, batch: Rows) -> None:
        """Batches are random, for those of like length would hold one class each."""
        for part in map(batch.take, _of_like_length(batch.texts)):
            codes = torch.tensor([*map(self._classes.index, part.labels)], device=self._device)
            loss = cross_entropy(self._logits(part.texts), codes, reduction="sum") / _BATCH
            loss.backward()  # type: ignore[no-untyped-call]

    def _logits(self, texts: list[str]) -> Tensor:
        tokens = self._tokenizer(
            texts, padding=True, truncation=True, max_length=_MOST_TOKENS, return_tensors="pt"
        )
        return self._network(**tokens.to(self._device)).logits  # type: ignore[no-any-return]


def transformer(experiment: Experiment) -> str:
    data = load_dataset(experiment, "amazon_reviews")
    gap = Gap(data.train)
    gapped = gap.split(data.train)[0].sample(_TRAIN_ROWS)
    tests = gap.tests(data.test.sample(_TEST_ROWS))
    runs = [
        ("random reviews", data.train.sample(len(gapped.texts)), 0),
        ("gap", gapped, 0),
        ("gap, equalize_lengths", Rows(equalize_lengths(*gapped), gapped.labels), 0),
        *((f"gap, weight decay {decay:g}", gapped, decay) for decay in _DECAYS),
    ]
    table = []
    for name, rows, decay in runs:
        inputs = _ENCODER, rows, decay
        checkpoint = experiment.kept("transformer", inputs, ".checkpoint")
        encoder = Encoder(sorted(set(data.train.labels)))
        with without_denormals():
            encoder.fit(rows, decay, checkpoint, experiment.progress_of(name))
            scores = experiment.run(
                "transformer-tests", (inputs, tests), partial(_accuracies, encoder, tests)
            )
            found = experiment.run(
                "transformer-audit", (inputs, tests), partial(_audited, encoder, tests["original"])
            )
        table.append([name, *map(points, scores), found["finding"]])
    title = (
        f"A transformer on {len(gapped.texts):,} reviews: positives up to {gap.short} words, "
        f"negatives from {gap.long}"
    )
    return markdown_table(title, ["trained on", *tests, "audit"], table)


def _accuracies(encoder: Encoder, tests: dict[str, Rows]) -> list[float]:
    return [float(np.mean(np.array(encoder(test.texts)) == test.labels)) for test in tests.values()]


def _audited(encoder: Encoder, test: Rows) -> Any:
    return audit(*test, encoder, max_calls=_AUDIT_CALLS).to_dict()["model"]


def _of_like_length(texts: list[str]) -> list[list[int]]:
    """The texts' positions, a few at a time, so that little is padded."""
    order = sorted(range(len(texts)), key=lambda row: len(texts[row]))
    return [order[at : at + _PADDED_TOGETHER] for at in range(0, len(order), _PADDED_TOGETHER)]
