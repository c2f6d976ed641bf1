import gzip
import json

import numpy as np
import pytest
import safetensors.numpy
import transformers
from helpers import words
from model2vec import StaticModel
from sentence_transformers import SentenceTransformer
from tiny_transformers import WORDS, tiny_bert, tiny_tokenizer
from xopen import xopen

import larm
from larm.training.vectors.huggingface import read_embeddings
from larm.training.vectors.text_file import read_vector_file

GLOVE = "the 0.1 0.2\nNew York 1 2\n. . . 3 4\nThe 5 6\n7 0.7 0.8\ncafé -1e-1 2\n"
NONE = np.empty(0, np.uint64)


@pytest.mark.parametrize(
    "content",
    [
        GLOVE.encode(),
        gzip.compress(GLOVE.encode(), mtime=0),
        ("6 2\n" + GLOVE).replace("\n", " \r\n").encode(),
    ],
)
def test_text_files_are_read_in_each_form(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    found = read_vector_file(tmp_path / "vectors", NONE)
    assert found.words.tolist() == words("the 7 café")
    assert found.vectors == pytest.approx(np.array([[0.1, 0.2], [0.7, 0.8], [-0.1, 2]]))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GLOVE + "short 1\n", "line 7"),
        (GLOVE + "long 0.1 0.2 0.3\n", "line 7"),
        (GLOVE + "odd 1 nan\n", "line 7: 'nan'"),
        ("9 2\n" + GLOVE, "promises 9 vectors"),
        ("", "no word vectors"),
    ],
)
def test_a_malformed_file_names_its_line(tmp_path, content, message):
    (tmp_path / "vectors").write_text(content)
    with pytest.raises(ValueError, match=message):
        read_vector_file(tmp_path / "vectors", NONE)


@pytest.mark.parametrize(
    "reader",
    [
        "evidence",
        larm.Watch("beast", false_alarms=0.05),
        larm.LSTM(hidden=8, learning_rate=0.03, batch_size=8, epochs=5),
    ],
)
def test_a_model_knows_words_that_only_the_vectors_had(tmp_path, reader):
    rng, path = np.random.default_rng(0), tmp_path / "vectors.txt"
    names = [f"{kind}{at}" for at in range(220) for kind in ("beast", "plant")]
    vectors = rng.normal(0, 0.3, (440, 4)) + np.tile([[1], [-1]], (220, 1))
    lines = (
        f"{name} {' '.join(map(str, row))}\n" for name, row in zip(names, vectors, strict=True)
    )
    path.write_text("".join(lines))
    tolerance = 0.01 if isinstance(reader, larm.Watch) else 0
    labels = [name[:5] for name in names]
    classifier = larm.Classifier(reader, tolerance=tolerance, vectors=path).fit(
        names[:400], labels[:400]
    )
    classifier.save(tmp_path / "model")
    path.unlink()
    assert larm.load(tmp_path / "model").classify(names[400:]).labels.tolist() == labels[400:]


def test_a_hugging_face_folder_gives_a_word_the_mean_of_its_pieces(tmp_path):
    vocabulary = {"[PAD]": 0, "[UNK]": 1, "play": 2, "##ing": 3}
    flags = dict.fromkeys(["single_word", "lstrip", "rstrip", "normalized"], False)
    tokenizer = {
        "version": "1.0",
        "padding": {"strategy": {"Fixed": 128}, "direction": "Right", "pad_id": 0},
        "added_tokens": [
            {"id": at, "content": name, "special": True, **flags}
            for at, name in enumerate(["[PAD]", "[UNK]"])
        ],
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "model": {
            "type": "WordPiece",
            "unk_token": "[UNK]",
            "continuing_subword_prefix": "##",
            "max_input_chars_per_word": 100,
            "vocab": vocabulary,
        },
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(tokenizer))
    embeddings = np.array([[9, 9], [9, 9], [1, 0], [0, 1]], np.float32)
    safetensors.numpy.save_file(
        {"a.word_embeddings.weight": embeddings}, tmp_path / "model.safetensors"
    )
    found = read_embeddings(str(tmp_path), ["Playing", "unknown"])
    assert found.words.tolist() == words("play playing")
    assert found.vectors.tolist() == [[1, 0], [0.5, 0.5]]


def assert_gives(folder, rows):
    found = read_embeddings(str(folder), ["unknown"])
    assert found.words.tolist() == words("the one good bad")
    assert found.vectors == pytest.approx(rows[5:])


SIZES = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 1}
IDS = {"vocab_size": len(WORDS), "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3}


@pytest.mark.parametrize(
    ("kind", "config", "tensor", "shard"),
    [
        ("clip", {"text_config": SIZES | IDS, "vision_config": SIZES}, "token_embedding", "1GB"),
        ("modernbert", SIZES | IDS | {"cls_token_id": 2, "sep_token_id": 3}, "tok_embed", "1GB"),
        ("llama", SIZES | IDS, "embed_tokens", "1KB"),
    ],
)
def test_a_transformers_own_library_finds_its_words(tmp_path, kind, config, tensor, shard):
    if kind == "clip" and transformers.__version__.startswith("4."):
        pytest.skip("before version 5, CLIP does not name its word embeddings")
    network = transformers.AutoModel.from_config(transformers.AutoConfig.for_model(kind, **config))
    network.bfloat16().save_pretrained(tmp_path, max_shard_size=shard)
    tiny_tokenizer().save_pretrained(tmp_path)
    [rows] = (weight for name, weight in network.state_dict().items() if tensor in name)
    assert_gives(tmp_path, rows.float().numpy())


def test_a_static_model_is_read_with_its_mapping_or_from_a_sub_folder(tmp_path):
    tokenizer, rows = tiny_tokenizer().backend_tokenizer, np.eye(9, dtype=np.float32)
    mapping, weights = np.arange(9) % 3, np.arange(1, 10, dtype=np.float32)
    StaticModel(rows[:3], tokenizer, weights=weights, token_mapping=mapping).save_pretrained(
        tmp_path / "mapped"
    )
    assert_gives(tmp_path / "mapped", rows[mapping] * weights[:, None])

    StaticModel(rows, tokenizer).save_pretrained(tmp_path / "plain")
    nested = tmp_path / "nested"
    SentenceTransformer(str(tmp_path / "plain")).save(str(nested), create_model_card=False)
    assert_gives(nested, rows)
    (nested / "0_StaticEmbedding").mkdir()
    for name in ("model.safetensors", "tokenizer.json"):
        (nested / name).rename(nested / "0_StaticEmbedding" / name)
    modules = json.loads((nested / "modules.json").read_text())
    (nested / "modules.json").write_text(json.dumps([modules[0] | {"path": "0_StaticEmbedding"}]))
    assert_gives(nested, rows)


def test_embeddings_that_a_file_lacks_are_not_made_up(tmp_path):
    path = tiny_bert(tmp_path) / "model.safetensors"
    tensors = safetensors.numpy.load(path.read_bytes())
    del tensors["bert.embeddings.word_embeddings.weight"]
    safetensors.numpy.save_file(tensors, path)
    with pytest.raises(ValueError, match=r"lack the weights embeddings.word_embeddings"):
        read_embeddings(str(tmp_path), ["good"])


def test_vectors_that_are_absent_or_foreign_are_refused(tmp_path):
    (tmp_path / "glove.txt").write_text(GLOVE)
    for name, message in ("absent.txt", "do not exist"), ("glove.txt", "no word"), ("", "lacks"):
        with pytest.raises(ValueError, match=message):
            larm.Classifier(vectors=tmp_path / name).fit(["good", "bad"], [0, 1])


@pytest.mark.parametrize("suffix", ["xz", "bz2", "zst"])
def test_a_compressed_file_gives_the_same_vectors(tmp_path, suffix):
    (tmp_path / "plain").write_text(GLOVE)
    with xopen(tmp_path / f"packed.{suffix}", "w") as file:
        file.write(GLOVE)
    plain, packed = (read_vector_file(tmp_path / n, NONE) for n in ("plain", f"packed.{suffix}"))
    assert (plain.words.tolist(), plain.vectors.tolist()) == tuple(own.tolist() for own in packed)
