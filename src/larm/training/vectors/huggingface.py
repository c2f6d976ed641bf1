"""A Hugging Face model's input embeddings as word vectors, without running the model."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer
from transformers import CONFIG_MAPPING, AutoModel, AutoTokenizer
from transformers.utils import cached_file

from larm.arrays import Floats
from larm.errors import InputError
from larm.outside.huggingface import NO_CODE, load_network, loading_model
from larm.training.vectors.table import MOST_OTHER_WORDS, WordVectors, first_of_each, single_words

_MOST_PADDING = 1.1  # An embedding matrix may have some more rows than there are tokens.


def read_embeddings(model: str, words: list[str]) -> WordVectors:
    """A word's vector is the mean of its pieces'. The model's own whole words come first."""
    with loading_model(model, "word vectors"):
        tokenizer, embeddings = _load(model)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    added = tokenizer.get_added_tokens_decoder()
    special = {at for at, token in added.items() if token.special}
    special.add(tokenizer.token_to_id(getattr(tokenizer.model, "unk_token", None) or ""))
    own_ids = range(min(tokenizer.get_vocab_size(), MOST_OTHER_WORDS))
    candidates = [tokenizer.decode([at]).strip() for at in own_ids] + words
    positions, hashes = single_words(candidates)
    first = first_of_each(hashes)
    # The space makes byte-level tokenizers spell a word as it stands inside a text.
    spaced = [
        " " + candidates[at].lower().encode(errors="replace").decode() for at in positions[first]
    ]
    pieces = [
        [at for at in encoding.ids if at not in special and at < len(embeddings)]
        for encoding in tokenizer.encode_batch(spaced, add_special_tokens=False)
    ]
    vectors = np.array([embeddings[ids].mean(axis=0) for ids in pieces if ids])
    return WordVectors(hashes[first][[bool(ids) for ids in pieces]], vectors)


def _load(model: str) -> tuple[Any, Floats]:
    """The tokenizer, and a row for each of its tokens."""
    module = (_description(model, "modules.json") or [{"type": "", "path": ""}])[0]
    folder = module["path"].strip(".")  # sentence-transformers may keep the model in a sub-folder.
    kind = (_description(model, "config.json", folder) or {}).get("model_type")
    if kind == "model2vec" or module["type"].endswith("StaticEmbedding"):
        return _static(model)
    return _transformer(model, folder) if kind in CONFIG_MAPPING else _unknown(model, folder)


def _description(model: str, name: str, folder: str = "") -> Any:
    path = cached_file(model, name, subfolder=folder, _raise_exceptions_for_missing_entries=False)
    return path and json.loads(Path(path).read_bytes())


def _static(model: str) -> tuple[Any, Floats]:
    from model2vec import StaticModel

    static = StaticModel.from_pretrained(model)
    rows = static.embedding.astype(np.float32)
    if static.token_mapping is not None:
        rows = rows[static.token_mapping]
    return static.tokenizer, rows if static.weights is None else rows * static.weights[:, None]


def _transformer(model: str, folder: str) -> tuple[Any, Floats]:
    def embeddings(network: Any) -> Any:
        return getattr(network, "text_model", network).get_input_embeddings().weight

    def is_needed(network: Any, key: str) -> bool:
        return dict(network.named_parameters()).get(key) is embeddings(network)

    tokenizer = AutoTokenizer.from_pretrained(model, subfolder=folder, **NO_CODE).backend_tokenizer
    network = load_network(AutoModel, model, is_needed, subfolder=folder)
    return tokenizer, embeddings(network).detach().float().numpy()


def _unknown(model: str, folder: str) -> tuple[Any, Floats]:
    """Of an architecture that only the model's own code describes, which larm does not run."""
    path = Path(cached_file(model, "tokenizer.json", subfolder=folder))
    tokenizer = Tokenizer.from_str(json.dumps(json.loads(path.read_bytes()) | {"padding": None}))
    tokens = tokenizer.get_vocab_size()
    with safe_open(cached_file(model, "model.safetensors", subfolder=folder), "pt") as file:
        shapes = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
        fitting = [
            name
            for name, shape in shapes.items()
            if len(shape) == 2 and tokens <= shape[0] <= _MOST_PADDING * tokens
        ]
        if len(fitting) != 1:
            raise InputError("transformers does not know its architecture")
        return tokenizer, file.get_tensor(fitting[0]).float().numpy()
