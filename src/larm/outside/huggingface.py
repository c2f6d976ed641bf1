"""The one loader of Hugging Face's models: for word vectors, for teachers and for audits."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from larm.errors import InputError, require

# Left unsaid, transformers asks on the terminal whether to run a model's own code.
NO_CODE = {"trust_remote_code": False}


@contextmanager
def loading_model(name: str, purpose: str) -> Iterator[None]:
    """Keeps transformers' reports off the terminal, and makes any failure one line."""
    from transformers.utils import logging

    verbosity, has_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # Each library, and each HTTP client below them, has its own.
        cause = str(error).strip().partition("\n")[0] or repr(error)
        if "trust_remote_code" in str(error):
            cause = "it needs code of its own, which larm does not run"
        what = (
            f"the folder {name} lacks a model that gives {purpose}"
            if Path(name).is_dir()
            else f"{name} is no file, and Hugging Face gave no {purpose} by that name"
        )
        raise InputError(f"{what}: {cause}") from error
    finally:
        logging.set_verbosity(verbosity)
        if has_bars:
            logging.enable_progress_bar()


@contextmanager
def evaluating(model: Any) -> Iterator[None]:
    """Dropout is off for the time, in a PyTorch model, or in one that an object holds."""
    owner = getattr(model, "__self__", model)
    held = [owner, *getattr(owner, "__dict__", {}).values()]
    networks = [own for own in held if hasattr(type(own), "named_modules")]
    modes = [(module, module.training) for own in networks for module in own.modules()]
    try:
        for network in networks:
            network.eval()
        yield
    finally:
        for module, was_training in modes:
            module.training = was_training


def load_network(
    kind: Any, name: str, is_needed: Callable[[Any, str], bool] = lambda *_: True, **options: Any
) -> Any:
    """transformers fills in what the files lack with random numbers, so that is refused.

    `is_needed` takes the network and a weight's name.
    """
    network, found = kind.from_pretrained(name, output_loading_info=True, **NO_CODE, **options)
    if missing := [key for key in found["missing_keys"] if is_needed(network, key)]:
        raise InputError(f"its files lack the weights {min(missing)}, which would be random")
    return network


def load_classifier(model: Any) -> Any:
    """The pipeline of a sequence classifier, or of its name or folder, with its own tokenizer."""
    require("huggingface", "a Hugging Face model")
    from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

    is_name = isinstance(model, str | os.PathLike)
    name = os.fspath(model) if is_name else model.name_or_path
    with loading_model(name, "labels or scores of a trained sequence classifier"):
        if is_name:
            model = load_network(AutoModelForSequenceClassification, name)
        tokenizer = AutoTokenizer.from_pretrained(name, **NO_CODE)
        # Left to itself, a pipeline moves the user's model to a device of its choice.
        return pipeline("text-classification", model, tokenizer=tokenizer, device=model.device)


def load_sentence_encoder(name: str) -> Any:
    require("teacher", f"the teacher {name}")
    from sentence_transformers import SentenceTransformer
    from transformers import PreTrainedModel

    with loading_model(name, "sentence embeddings"):
        encoder = SentenceTransformer(name, **NO_CODE)
        # It does not tell what was missing, so its network is loaded once more. No embedding
        # comes from the pooler, which many files leave out.
        for network in (own for own in encoder[0].children() if isinstance(own, PreTrainedModel)):
            load_network(type(network), network.name_or_path, lambda _, key: "pooler" not in key)
    return encoder
