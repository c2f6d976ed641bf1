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
    print_row("false alarms", f"{alarms['false_alarms']:.1%}")

    def fired(texts: list[str]) -> str:
        return f"{np.mean(model.classify(texts).reasons == 'alarm'):.1%}"

    # A feed does not mark its items, so whole wanted feeds are put around quiet ones.
    quiet, wanted = (
        [text for text, label in zip(*test, strict=True) if (label == "wanted") == side]
        for side in (False, True)
    )
    rng = np.random.default_rng(0)
    padding = [" ".join(rng.choice(np.array(quiet, object), 3)) for _ in wanted]
    pairs = list(zip(wanted, padding, strict=True))
    print_row("recall, followed by three quiet feeds", fired([f"{a} {b}" for a, b in pairs]))
    print_row("recall, after three quiet feeds", fired([f"{b} {a}" for a, b in pairs]))
    for times in (3, 10, 30):
        joined = [" ".join(rng.choice(np.array(quiet, object), times)) for _ in range(1000)]
        print_row(f"false alarms, {times} quiet feeds joined", fired(joined))


if __name__ == "__main__":
    main()
