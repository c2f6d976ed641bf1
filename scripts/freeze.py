"""Store what later versions must honour: small models, streams, pickles and a cascade."""

import json
import pickle
import random
import tempfile
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import fasttext

import larm
from larm.cascade import folder as cascade_folder
from larm.model import store

RELEASED = Path(__file__).parents[1] / "tests/released"
TOPICS = {
    "billing": "invoice refund charged twice card payment €20 überweisung 退款",
    "delivery": "parcel courier late tracking address lost 📦 доставка पार्सल",
    "outage": "server down error timeout crash login 500 panne ระบบล่ม",
}
FILLER = "the my a was is please help today again , . and it we you"
READERS = {
    "evidence": larm.Evidence(max_size="20kB"),
    "lstm": larm.LSTM(hidden=8, dimensions=8, agent_hidden=4, learning_rate=0.02, epochs=5),
    "watch": larm.Watch("outage", false_alarms=0.05),
}


def ticket(rng: random.Random, label: str, words: int) -> str:
    pool = TOPICS[label].split() * 12 + FILLER.split() * 12 + " ".join(TOPICS.values()).split()
    return " ".join(rng.choices(pool, k=words))


def from_fasttext(texts: list[str], labels: list[str]) -> larm.Model:
    with tempfile.TemporaryDirectory() as folder:
        lines, path = Path(folder, "train.txt"), Path(folder, "model.bin")
        rows = zip(labels, texts, strict=True)
        lines.write_text("".join(f"__label__{label} {text}\n" for label, text in rows), "utf-8")
        sizes = {"dim": 2, "bucket": 500, "wordNgrams": 2, "minn": 2, "maxn": 3}
        # With fewer threads, fastText leaves part of its matrix uninitialised.
        trained = fasttext.train_supervised(str(lines), lr=0.5, thread=12, verbose=0, **sizes)
        trained.save_model(str(path))
        return larm.load(path).calibrate(texts, tolerance=0.05)


def other_models(texts: list[str], labels: list[str]) -> Iterator[tuple[str, larm.Model]]:
    """Those with tensors or fields that the readers' usual models lack."""
    yield "fasttext", from_fasttext(texts, labels)
    sets = [
        [label, "money"] if "€" in text else [label]
        for text, label in zip(texts, labels, strict=True)
    ]
    yield "label-sets", larm.Classifier(READERS["evidence"], tolerance=0.05).fit(texts, sets).model_
    codes = [at % 201 for at in range(len(texts))]
    numbered = [
        f"order{code} item{code % 7} {text}" for code, text in zip(codes, texts, strict=True)
    ]
    sparse = larm.Evidence(max_size="120kB", characters=True)
    careful = larm.Classifier(READERS["evidence"], tolerance=0.05, recall={"outage": 0.95})
    yield "recall", careful.fit([text[:25] for text in texts], labels).model_
    yield "sparse-characters", larm.Classifier(sparse, tolerance=0.05).fit(numbered, codes).model_


def freeze_scores(texts: list[str], stem: Path, pickles: Path, samples: list[str]) -> None:
    urgency = [min(text.count("down") + text.count("crash"), 5) for text in texts]
    regressor = larm.Regressor(larm.Evidence(max_size="20kB")).fit(texts, urgency)
    regressor.save(stem.with_suffix(".larm"))
    (pickles / "scores-regressor.pickle").write_bytes(pickle.dumps(regressor))
    scores = regressor.predict(samples).tolist()
    expected = {"info": regressor.model_.info(), "texts": samples, "scores": scores}
    write_json(stem.with_suffix(".json"), expected)


def topic_of(texts: list[str]) -> list[str]:
    """The cascade's teacher."""
    return [max(TOPICS, key=lambda y: sum(map(text.count, TOPICS[y].split()))) for text in texts]


def freeze_cascade(texts: list[str], folder: Path) -> None:
    cascade = larm.Cascade(topic_of, list(TOPICS), folder, agreement=0.9)
    labels = cascade.classify(texts).labels.tolist()
    expected = {
        "info": cascade.info(),
        "texts": texts[-100:] + texts[:20],
        "labels": labels[-100:] + labels[:20],
    }
    write_json(folder.with_suffix(".json"), expected)


def write_json(path: Path, value: object) -> None:
    path.write_text(json.dumps(value, indent=1) + "\n")


def at_the_stop(model: larm.Model, samples: list[str]) -> list[dict[str, object]]:
    """With the probabilities of what was read."""
    return [asdict(model.explain(text).verdict) for text in samples]


def freeze_model(model: larm.Model, stem: Path, samples: list[str]) -> None:
    streamed = ("my card was charged twice " * 7 + "Überweisung📦 " + samples[-1]).encode()
    cut = streamed.index("📦".encode()) + 2
    stream = model.stream(None if model.tolerance is None else 0)
    assert stream.feed(streamed[:cut]) is None
    model.save(stem.with_suffix(".larm"))
    stem.with_suffix(".stream").write_bytes(stream.to_bytes())
    stream.feed(streamed[cut:])
    expected = {
        "info": model.info(),
        "texts": samples,
        "verdicts": at_the_stop(model, samples),
        "rest_of_stream": streamed[cut:].hex(),
        "stream_verdict": asdict(stream.close()),
    }
    if stem.name == "evidence":
        early = model.stream()
        assert early.feed(samples[-1][:9]) is None
        stem.with_suffix(".early-stream").write_bytes(early.to_bytes())
        stopped = early.feed(samples[-1][9:])
        assert stopped is not None
        expected["early_stream"] = {"rest": samples[-1][9:], "verdict": asdict(stopped)}
        expected["verdicts_at_precision_0.9"] = [
            *map(asdict, model.classify(samples, 0.05, precision=0.9))
        ]
    write_json(stem.with_suffix(".json"), expected)


def freeze_pickles(classifier: larm.Classifier, stem: Path, samples: list[str]) -> None:
    model, rest = classifier.model_, "ged twice"
    stream = model.stream()
    stream.feed("my card was char")
    kinds = {"classifier": classifier, "model": model, "settings": classifier.reader}
    for kind, value in (kinds | {"stream": stream}).items():
        Path(f"{stem}-{kind}.pickle").write_bytes(pickle.dumps(value))
    stream.feed(rest)
    expected = {
        "settings": READERS[stem.name].get_params(),
        "texts": samples,
        "verdicts": at_the_stop(model, samples),
        "rest_of_stream": rest,
        "stream_verdict": asdict(stream.close()),
    }
    write_json(stem.with_suffix(".json"), expected)


def main() -> None:
    files = RELEASED / f"format-{store.MODEL.format}-{store.STREAM.format}"
    pickles, rng = RELEASED / f"pickles-{version('larm')}", random.Random(0)
    pickles.mkdir()  # What is released is never written again.
    labels = list(TOPICS) * 500
    texts = [ticket(rng, label, rng.randint(10, 50)) for label in labels]
    samples = ["", "zzz", "ÜBERWEISUNG €20, 退款!", *(ticket(rng, label, 60) for label in TOPICS)]
    models = {}
    for name, reader in READERS.items():
        classifier = larm.Classifier(reader, tolerance=0.01 if name == "watch" else 0.05)
        freeze_pickles(classifier.fit(texts, labels), pickles / name, samples)
        models[name] = classifier.model_
    if not files.exists():
        files.mkdir()
        for name, model in (models | dict(other_models(texts, labels))).items():
            freeze_model(model, files / name, samples)
        freeze_scores(texts, files / "scores", pickles, samples)
    if not (folder := RELEASED / f"cascade-{cascade_folder.FORMAT}").exists():
        freeze_cascade(texts[:600], folder)


if __name__ == "__main__":
    main()
