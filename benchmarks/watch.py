"""Watching on the set feeds: recall, false alarms, an item's place, and much longer texts."""

import numpy as np
from common import load, parser, print_header, print_row

import larm
from larm.evaluation.measures import evaluate


def main() -> None:
    data = parser(__doc__, has_sets=False).parse_args().data
    train, test = load(data / "feeds", "train"), load(data / "feeds", "test")
    model = larm.Classifier(larm.Watch("wanted")).fit(*train).model_
    alarms = evaluate(model, *test)["alarms"]
    print_header("feeds", "share")
    print_row("recall", f"{alarms['recall']:.1%}")
    print_row("false alarms", f"{alarms['false_alarms']:.2%}")

    def fired(texts: list[str]) -> str:
        return f"{np.mean(model.classify(texts).reasons == 'alarm'):.1%}"

    # A feed does not mark its items, so new ones are made of abstracts that training lacks.
    abstracts, trained_on = load(data / "dbpedia14", "test"), "\n".join(train.texts)
    athletes = [
        text
        for text, label in zip(*abstracts, strict=True)
        if label == "Athlete" and text[:60] not in trained_on
    ]
    quiet = [text for text, label in zip(*test, strict=True) if label != "wanted"]
    pairs, rng = list(zip(athletes, quiet, strict=False)), np.random.default_rng(0)
    print_row(f"recall of {len(pairs)} items, each first", fired([f"{a} {b}" for a, b in pairs]))
    print_row("recall of the same, each last", fired([f"{b} {a}" for a, b in pairs]))
    for times in (3, 10, 30):
        joined = [" ".join(rng.choice(np.array(quiet, object), times)) for _ in range(1000)]
        print_row(f"false alarms, {times} quiet feeds joined", fired(joined))


if __name__ == "__main__":
    main()
