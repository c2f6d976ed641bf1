"""Store a small model and stream of each reader, with verdicts, for all later versions to open."""

import json
import random
from dataclasses import asdict
from pathlib import Path

import larm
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


def main() -> None:
    folder, rng = RELEASED / f"format-{store.MODEL.format}-{store.STREAM.format}", random.Random(0)
    folder.mkdir(parents=True)  # What is released is never written again.
    labels = list(TOPICS) * 500
    texts = [ticket(rng, label, rng.randint(10, 50)) for label in labels]
    samples = ["", "zzz", "ÜBERWEISUNG €20, 退款!", *(ticket(rng, label, 60) for label in TOPICS)]
    streamed = ("my card was charged twice " * 7 + "Überweisung 📦 " + samples[-1]).encode()
    cut = streamed.index("📦".encode()) + 2
    for name, reader in READERS.items():
        model = (
            larm.Classifier(reader, tolerance=0.01 if name == "watch" else 0.05)
            .fit(texts, labels)
            .model_
        )
        stream = model.stream(None if name == "watch" else 0)
        assert stream.feed(streamed[:cut]) is None
        model.save(folder / f"{name}.larm")
        (folder / f"{name}.stream").write_bytes(stream.to_bytes())
        stream.feed(streamed[cut:])
        expected = {
            "info": model.info(),
            "texts": samples,
            "verdicts": [*map(asdict, model.classify(samples))],
            "rest_of_stream": streamed[cut:].hex(),
            "stream_verdict": asdict(stream.close()),
        }
        (folder / f"{name}.json").write_text(json.dumps(expected, indent=1) + "\n")


if __name__ == "__main__":
    main()
