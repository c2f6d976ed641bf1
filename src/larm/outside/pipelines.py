"""Ask Hugging Face's pipelines, which throw on long texts unless they are told to truncate."""

import os
import sys
from bisect import bisect_left
from collections.abc import Sequence
from typing import Any, Self, TypeAlias

from larm.errors import InputError
from larm.labels import Label
from larm.outside.huggingface import load_classifier

Chat: TypeAlias = list[dict[str, str]]  # messages, each with a role and a content
Input: TypeAlias = str | dict[str, str]  # a text, or a pair of them

_NO_LIMIT = 1_000_000  # A tokenizer that knows no limit states a huge one.


def _is_instance(model: Any, class_name: str) -> bool:
    """Whoever holds such a model has imported transformers; nobody else should wait for that."""
    library = sys.modules.get("transformers")
    return library is not None and isinstance(model, getattr(library, class_name))


class Pipeline:
    def __init__(self, pipeline: Any) -> None:
        self._pipeline, self._names = pipeline, pipeline.model.config.id2label
        self._options = getattr(pipeline, "_preprocess_params", {})  # what it was built with
        self.max_tokens: int = self._options.get("max_length") or _max_tokens(pipeline)
        self.truncated: set[int] = set()  # hashes, so that a retry counts once

    @classmethod
    def of(cls, model: Any) -> Self | None:
        """From a pipeline, a sequence classifier, or its name or folder. None for anything else."""
        if isinstance(model, str | os.PathLike) or _is_instance(model, "PreTrainedModel"):
            return cls(load_classifier(model))
        kinds = "TextClassificationPipeline", "ZeroShotClassificationPipeline"
        return cls(model) if any(_is_instance(model, kind) for kind in kinds) else None

    @property
    def labels(self) -> list[str]:
        return list(self._names.values())

    def classify(self, texts: list[str], classes: Sequence[Label], are_sets: bool = False) -> Any:
        """Each label's probability. A zero-shot pipeline without labels takes `classes`."""
        if not _is_instance(self._pipeline, "ZeroShotClassificationPipeline"):
            return self._run(texts, top_k=None)
        self._note(texts)  # This kind truncates by itself.
        names = self._options.get("candidate_labels") or [*map(str, classes)]
        options = {"multi_label": True} if are_sets else {}
        return self._pipeline(texts, candidate_labels=names, **options)

    def check_scores(self, advice: str) -> None:
        if len(self.labels) > 2:
            raise InputError(f"this model has {len(self.labels)} outputs, not one or two: {advice}")

    def score(self, inputs: Sequence[Input], is_templated: bool = False) -> list[float]:
        """The logit, or the lead of the second of two. A template has its own special tokens."""
        options = {"add_special_tokens": False} if is_templated else {}
        outputs = self._run(inputs, top_k=None, function_to_apply="none", **options)
        logits = [{entry["label"]: entry["score"] for entry in output} for output in outputs]
        first, last = self._names[0], self._names[len(self._names) - 1]
        return [row[last] - row[first] * (len(row) > 1) for row in logits]

    @property
    def has_template(self) -> bool:
        return bool(self._pipeline.tokenizer.chat_template)

    def fitted(self, chat: Chat, prompt: str, responses: Sequence[str]) -> list[Input] | None:
        """An input for each response. They all lose as much of the prompt's start as the longest
        needs to fit. None if the cut leaves no difference between them, or none in length."""

        def inputs(kept: int) -> list[Input]:
            if not self.has_template:
                end = prompt[max(len(prompt) - kept, 0) :]
                return [{"text": end, "text_pair": own} if end else own for own in responses]
            chats = ([*_tail(chat, kept), {"role": "assistant", "content": r}] for r in responses)
            return [self._pipeline.tokenizer.apply_chat_template(c, tokenize=False) for c in chats]

        def overflow(kept: int) -> list[bool]:
            return [self._is_long(own, self.has_template) for own in inputs(kept)]

        if not any(overflow(whole := len(prompt))):
            return inputs(whole)
        self.truncated.update(hash((prompt, own)) for own in responses)
        kept = max(bisect_left(range(whole), True, key=lambda size: any(overflow(size))) - 1, 0)
        return None if all(overflow(kept)) else inputs(kept)

    def _run(self, inputs: Sequence[Input], **options: Any) -> Any:
        if "add_special_tokens" not in options:
            self._note([own for own in inputs if isinstance(own, str)])
        if self.max_tokens:
            options |= {"truncation": True, "max_length": self.max_tokens}
        return self._pipeline(list(inputs), **options)

    def _note(self, texts: list[str]) -> None:
        self.truncated.update(hash(text) for text in texts if self._is_long(text))

    def _is_long(self, item: Input, is_templated: bool = False) -> bool:
        parts = [item] if isinstance(item, str) else item.values()
        found = self._pipeline.tokenizer(*parts, add_special_tokens=not is_templated, verbose=False)
        return 0 < self.max_tokens < len(found["input_ids"])


def _tail(chat: Chat, characters: int) -> Chat:
    """It opens with the user's turn, if only an empty one, as most templates demand."""
    kept: Chat = []
    for message in reversed(chat):
        content = message["content"]
        kept.insert(0, message | {"content": content[max(len(content) - max(characters, 0), 0) :]})
        characters -= len(content)
        if characters < 0 and message["role"] == "user":
            break
    return kept


def _max_tokens(pipeline: Any) -> int:
    """0 if there is no limit."""
    positions = getattr(pipeline.model.config, "max_position_embeddings", None) or 0
    stated = pipeline.tokenizer.model_max_length
    if stated < _NO_LIMIT:
        return int(min(stated, positions) if positions > 0 else stated)
    return max(positions - 2, 0)  # RoBERTa's kind cannot use two of them.
