"""Watching on the set feeds: recall, false alarms, an item's place, and much longer texts."""

from collections.abc import Iterable

import numpy as np
from common import load, parser, print_header, print_row

import larm
from larm.evaluation.measures import evaluate

JOINED = 30_000  # feeds, for each row of the table


def main() -> None:
    data = parser(__doc__, has_sets=False).parse_args().data
    train, test = load(data / "feeds", "train"), load(data / "feeds", "test")
    model = larm.Classifier(larm.Watch("wanted")).fit(*train).model_
    alarms = evaluate(model, *test)["alarms"]
    print_header("feeds", "share")
    print_row("recall", f"{alarms['recall']:.1%}")
    print_row("false alarms", f"{alarms['false_alarms']:.2%}")

    def fired(texts: Iterable[str]) -> str:
        return f"{np.mean([model.classify([text])[0].reason == 'alarm' for text in texts]):.1%}"

    # A feed does not mark its items, so new ones are made of abstracts that training lacks.
    abstracts, trained_on = load(data / "dbpedia14", "test"), "\n".join(train.texts)
    athletes = [
        text
        for text, label in zip(*abstracts, strict=True)
        if label == "Athlete" and text[:60] not in trained_on
    ]
    quiet = [text for text, label in zip(*test, strict=True) if label != "wanted"]
    first, rng = zip(athletes, quiet, strict=False), np.random.default_rng(0)
    print_row(f"recall of {len(athletes)} items, each first", fired(map(" ".join, first)))
    print_header(
        "quiet feeds joined",
        "fire falsely",
        "the same for each stretch",
        "recall of an item after them",
    )
    pool, label = np.array(quiet, object), next(own for own in test.labels if own != "wanted")
    for times in (1, 3, 10, 30, 100):
        joined = [" ".join(rng.choice(pool, times)) for _ in range(JOINED // times)]
        rate = evaluate(model, joined, [label] * len(joined))["alarms"]["false_alarms"]
        late = (" ".join([*rng.choice(pool, times), item]) for item in athletes)
        print_row(times, fired(joined), f"{rate:.2%}", fired(late))


if __name__ == "__main__":
    main()
