"""Ask Hugging Face's pipelines, which throw on long texts unless they are told to truncate."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from larm.errors import InputError, require
from larm.labels import Label

_NO_LIMIT = 1_000_000  # A tokenizer that knows no limit states a huge one.


def is_instance(model: Any, class_name: str) -> bool:
    """Whoever holds such a model has imported transformers; nobody else should wait for that."""
    library = sys.modules.get("transformers")
    return library is not None and isinstance(model, getattr(library, class_name))


def as_pipeline(model: Any) -> Any:
    """A sequence classifier, or its name or folder, with the tokenizer that is stored beside it."""
    require("huggingface", "a Hugging Face model")
    from transformers import AutoModelForSequenceClassification, pipeline

    name = model if isinstance(model, str) else model.name_or_path
    if isinstance(model, str):
        with _loading(name):
            load = AutoModelForSequenceClassification.from_pretrained
            model, found = load(name, output_loading_info=True)
        if missing := found["missing_keys"]:
            raise InputError(
                f"the Hugging Face model {name!r} is not a trained sequence classifier: it lacks "
                f"{min(missing)}, which would be random. Name a fine-tuned classifier or a reward "
                "model"
            )
    with _loading(name):
        return pipeline("text-classification", model, tokenizer=name)


@contextmanager
def _loading(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise InputError(
            f"the Hugging Face model {name!r} or its tokenizer could not be loaded: {error}"
        ) from None


class Pipeline:
    def __init__(self, pipeline: Any) -> None:
        self._pipeline = pipeline
        self._options = getattr(pipeline, "_preprocess_params", {})  # what it was built with
        self._max_tokens = self._options.get("max_length") or _max_tokens(pipeline)
        self._truncated: set[int] = set()

    def truncation(self) -> dict[str, Any] | None:
        """What to tell of the texts that were too long, if any were."""
        texts = len(self._truncated)
        return {"tokens": self._max_tokens, "texts": texts} if texts else None

    def classify(self, texts: list[str], classes: list[Label], as_sets: bool) -> Any:
        if not is_instance(self._pipeline, "ZeroShotClassificationPipeline"):
            return self._run(texts, top_k=None) if as_sets else self._run(texts)
        for text in texts:  # This kind truncates by itself.
            self._count(text)
        names = self._options.get("candidate_labels") or [*map(str, classes)]
        options = {"multi_label": True} if as_sets else {}
        return self._pipeline(texts, candidate_labels=names, **options)

    def check_scores(self) -> None:
        if (outputs := self._pipeline.model.config.num_labels) > 2:
            raise InputError(
                f"a reward model has one output or two, but this one has {outputs}: wrap it in a "
                "function of prompts and responses that gives one number for each"
            )

    def score(self, chats: list[list[dict[str, str]]], prompts: list[str]) -> list[float]:
        """The reward for each chat's last message: the logit, or the second of two's lead."""
        tokenizer, options = self._pipeline.tokenizer, {}
        if tokenizer.chat_template:
            inputs = [tokenizer.apply_chat_template(chat, tokenize=False) for chat in chats]
            options["add_special_tokens"] = False  # The template has them.
        else:
            inputs = [
                {"text": prompt, "text_pair": response} if prompt else {"text": response}
                for prompt, response in zip(prompts, (c[-1]["content"] for c in chats), strict=True)
            ]
        names = self._pipeline.model.config.id2label
        outputs = self._run(inputs, top_k=None, function_to_apply="none", **options)
        logits = [{entry["label"]: entry["score"] for entry in output} for output in outputs]
        return [row[names[1]] - row[names[0]] if len(row) > 1 else row[names[0]] for row in logits]

    def _run(self, inputs: list[Any], **options: Any) -> Any:
        for item in inputs:
            self._count(item)
        if self._max_tokens:
            options |= {"truncation": True, "max_length": self._max_tokens}
        return self._pipeline(inputs, **options)

    def _count(self, item: str | dict[str, str]) -> None:
        parts = [item] if isinstance(item, str) else item.values()
        tokens = self._pipeline.tokenizer(*parts, verbose=False)["input_ids"]
        if self._max_tokens and len(tokens) > self._max_tokens:
            self._truncated.add(hash(tuple(tokens)))  # A retry counts once.


def _max_tokens(pipeline: Any) -> int | None:
    positions = getattr(pipeline.model.config, "max_position_embeddings", None) or 0
    stated = pipeline.tokenizer.model_max_length
    if stated < _NO_LIMIT:
        return int(min(stated, positions) if positions > 0 else stated)
    return positions - 2 if positions > 2 else None  # RoBERTa's kind cannot use two of them.
