"""What stopping early costs, and whether the tolerance and the probabilities keep their word."""

import warnings
from pathlib import Path

import numpy as np
from common import chosen_sets, load, parser, print_header, print_row
from scipy.stats import binom

import larm
from larm.evaluation.measures import evaluate
from larm.papers.datasets import Rows

TOLERANCE = 0.01
RARE_SHARE = 0.03
SMALL_SET = 1000
TIMES, JOINED = (1, 2, 3, 10, 30), 3000
RESPLIT = "ag_news", "20newsgroups", "banking77", "sms_spam", "waimai_10k_zh"


def calibration_error(verdicts: larm.Verdicts, labels: list[str], bins: int = 15) -> float:
    excess = verdicts.confidences - (verdicts.labels == np.array(labels, object))
    bin_of = np.minimum(verdicts.confidences * bins, bins - 1).astype(int)
    return float(np.abs(np.bincount(bin_of, excess)).sum() / len(labels))


def on_test_files(folders: list[Path]) -> None:
    print_header(
        "set",
        "whole",
        "stopping",
        "fixed cut",
        "words read",
        "lost",
        "ECE at 0",
        "by default",
        "0.05",
    )
    for folder in folders:
        model, test = larm.Classifier().fit(*load(folder, "train")).model_, load(folder, "test")
        results = evaluate(model, *test)
        errors = [
            calibration_error(model.classify(test.texts, t), test.labels) for t in (0, None, 0.05)
        ]
        print_row(
            folder.name,
            *(
                f"{100 * results[name]:.2f}"
                for name in ("accuracy_whole", "accuracy", "accuracy_cut")
            ),
            f"{results['share_read']:.1%}",
            f"{results['share_lost']:.2%}",
            *(f"{error:.3f}" for error in errors),
        )


def on_resplits(folders: list[Path], resplits: int) -> None:
    print_header(
        "set",
        "train / test",
        "mean loss",
        "worst",
        "words read",
        "over 1%",
        "by noise",
        "at the limit",
    )
    for folder in folders:
        rows = load(folder, "train")
        tested = len(rows.labels) // 4
        for trained in sorted({min(SMALL_SET, 3 * tested), 3 * tested}):
            results = []
            for seed in range(resplits):
                order = np.random.default_rng(seed).permutation(len(rows.labels)).tolist()
                classifier = larm.Classifier(random_state=seed).fit(*rows.take(order[:trained]))
                results.append(evaluate(classifier.model_, *rows.take(order[-tested:]), TOLERANCE))
            losses = np.array([result["share_lost"] for result in results])
            # How many splits would measure over the tolerance if the true loss were this.
            expected = resplits * binom.sf(
                int(TOLERANCE * tested), tested, [losses.mean(), TOLERANCE]
            )
            print_row(
                folder.name,
                f"{trained:,} / {tested:,}",
                f"{losses.mean():.2%}",
                f"{losses.max():.2%}",
                f"{np.mean([result['share_read'] for result in results]):.0%}",
                f"{np.sum(losses > TOLERANCE)} of {resplits}",
                *(f"{count:.1f}" for count in expected),
            )


def on_a_rare_class(folder: Path, resplits: int) -> None:
    train, test = load(folder, "train"), load(folder, "test")
    is_spam = np.array(train.labels) == "spam"
    kept = round(np.sum(~is_spam) * RARE_SHARE / (1 - RARE_SHARE))
    figures = []
    for seed in range(resplits):
        spam = np.random.default_rng(seed).choice(np.flatnonzero(is_spam), kept, replace=False)
        thinned: Rows = train.take(sorted([*np.flatnonzero(~is_spam), *spam]))
        results = evaluate(larm.Classifier(random_state=seed).fit(*thinned).model_, *test)
        row = next(row for row in results["classes"] if row["label"] == "spam")
        figures.append([row["recall_whole"], row["recall"], results["share_read"]])
    whole, early, share = 100 * np.transpose(figures)
    print_header("3% spam", "recall, whole", "stopping", "worst fall", "falls over 3", "words read")
    print_row(
        f"{resplits} thinnings",
        f"{whole.mean():.1f}",
        f"{early.mean():.1f}",
        f"{(whole - early).max():.1f}",
        np.sum(whole - early > 3),
        f"{share.mean():.0f}%",
    )


def joined(rows: Rows, times: int) -> Rows:
    """Each text is followed by others of its class."""
    rng, labels = np.random.default_rng(0), np.array(rows.labels)
    members = {label: np.flatnonzero(labels == label) for label in set(rows.labels)}
    firsts = range(len(labels) if times <= 3 else JOINED)
    groups = ([first, *rng.choice(members[labels[first]], times - 1)] for first in firsts)
    texts = [" ".join(rows.take(group).texts) for group in groups]
    return Rows(texts, rows.labels[: len(texts)])


def on_longer_texts(data: Path) -> None:
    print_header("lost; words read", "as they are", *(f"{n} joined" for n in TIMES[1:]))
    for name in "ag_news", "imdb", "20newsgroups":
        model = larm.Classifier().fit(*load(data / name, "train")).model_
        test = load(data / name, "test")
        print_row(name, *(lost_and_read(model, joined(test, times)) for times in TIMES))
    halves = [test.take(range(start, len(test.labels), 2)) for start in (0, 1)]
    calibrated = model.calibrate(halves[0].texts)
    cells = (lost_and_read(calibrated, joined(halves[1], times)) for times in TIMES)
    print_row(f"{name}, after `calibrate`", *cells)


def lost_and_read(model: larm.Model, rows: Rows) -> str:
    results = evaluate(model, *rows)
    return f"{results['share_lost']:.2%}; {results['share_read']:.0%}"


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--resplits", type=int, default=20)
    arguments = options.parse_args()
    folders = chosen_sets(arguments)
    warnings.simplefilter("ignore", larm.LarmWarning)
    on_test_files(folders)
    if not arguments.sets:
        on_longer_texts(arguments.data)
    if arguments.resplits:
        for folder in folders:
            if folder.name == "sms_spam":
                on_a_rare_class(folder, arguments.resplits)
        on_resplits([f for f in folders if arguments.sets or f.name in RESPLIT], arguments.resplits)


if __name__ == "__main__":
    main()
