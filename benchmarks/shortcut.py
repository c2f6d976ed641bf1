"""What the default does about a length shortcut, beside `ignore_length` of False and True;
and about a rare class."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import SETS, accuracy, load, parser, print_header, print_row
from scipy.stats import spearmanr
from sklearn.metrics import f1_score, precision_score, recall_score

import larm
from larm.papers.datasets import Rows
from larm.papers.length.amazon import Gap

MODES = False, "auto", True
PAGES = 700  # to train on, beside as many short texts


def both(first: Rows, second: Rows) -> Rows:
    return Rows(first.texts + second.texts, first.labels + second.labels)


def models(rows: Rows, modes: tuple[object, ...] = MODES) -> Iterator[tuple[str, larm.Model]]:
    for mode in modes:
        model = larm.Classifier(ignore_length=mode).fit(*rows).model_  # type: ignore[arg-type]
        outcome = ": crops" if model.info()["ignore_length"] else ": leaves"
        yield f"{mode}{outcome * (mode == 'auto')}", model


def points(model: larm.Model, test: Rows) -> str:
    return f"{100 * accuracy(model.classify(test.texts).labels, test):.1f}"


def gaps(folder: Path) -> None:
    """A partial gap keeps some of the rows on the wrong side."""
    train, test = load(folder, "train"), load(folder, "test")
    gap = Gap(train)
    (gapped, leaked), reverse = gap.split(train), gap.split(test)[1]
    print_header(folder.name, "ignore_length", "held out", "original", "reverse", "precision 0.95")
    for name, step in ("gap", 0), ("a tenth of the other side", 10), ("a third", 3):
        rows = both(gapped, leaked.take(range(0, len(leaked.texts), step))) if step else gapped
        for mode, model in models(rows):
            verdicts = model.classify(test.texts, precision=0.95)
            reached = np.mean((verdicts.labels == test.labels)[verdicts.reasons != "unsure"])
            held_out = f"{100 * model.info()['held_out']['accuracy']:.1f}"
            tests = points(model, test), points(model, reverse)
            print_row(name, mode, held_out, *tests, f"{100 * reached:.1f}")


def one_long_class(folder: Path) -> None:
    """Its texts are joined five at a time, and the others' are left as they are."""
    train, test = load(folder, "train").sample(20_000), load(folder, "test")
    print_header(f"{folder.name}, the long class", "ignore_length", "lengths alike", "all short")

    def lengthened(rows: Rows, label: str) -> Rows:
        own = [text for text, other in zip(*rows, strict=True) if other == label]
        long = [" ".join(own[at : at + 5]) for at in range(0, len(own) - 4, 5)]
        others = rows.take(at for at, other in enumerate(rows.labels) if other != label)
        return both(others.sample(3 * len(long)), Rows(long, [label] * len(long)))

    for label in sorted(set(train.labels)):
        for mode, model in models(lengthened(train, label)):
            print_row(label, mode, points(model, lengthened(test, label)), points(model, test))


def ranking(data: Path) -> None:
    """Short texts are the positives, and web pages the negatives. Other pages are then ranked."""
    pages = both(load(data / "web_wcxb", "train"), load(data / "web_wcxb", "test")).texts
    others = pages[PAGES:]
    print_header("positives", "ignore_length", "rank correlation", "words in the top tenth")
    for name in ("dbpedia14", "ag_news", "amazon_reviews", "banking77", "sms_spam"):
        texts = load(data / name, "train").texts[:PAGES] + pages[:PAGES]
        for mode, model in models(Rows(texts, ["keep"] * PAGES + ["drop"] * PAGES), MODES[:2]):
            scores, words = model.scores(others, "keep"), model.classify(others, 0).words_read
            share = words[np.argsort(-scores)[: len(others) // 10]].sum() / words.sum()
            print_row(name, mode, f"{spearmanr(scores, words)[0]:+.2f}", f"{share:.1%}")


def rare_class(folder: Path) -> None:
    """The negatives are thinned to 3%. A recall is tested on all of the test file's."""

    def thinned(rows: Rows) -> Rows:
        is_rare = np.array(rows.labels) == "negative"
        rare = np.flatnonzero(is_rare)[: np.count_nonzero(~is_rare) * 3 // 97]
        return rows.take(np.union1d(rare, np.flatnonzero(~is_rare)))

    train, test = thinned(load(folder, "train")), load(folder, "test")
    print_header("3% negatives", "accuracy", "F1", "precision", "recall of all negatives")
    for name, recall in ("default", None), ("recall 0.95", {"negative": 0.95}):
        model, (texts, true) = larm.Classifier(recall=recall).fit(*train).model_, thinned(test)
        given = model.classify(texts).labels
        shares = [
            measure(true, given, pos_label="negative") for measure in (f1_score, precision_score)
        ]
        shares.append(
            recall_score(test.labels, model.classify(test.texts).labels, pos_label="negative")
        )
        print_row(name, points(model, Rows(texts, true)), *(f"{share:.2f}" for share in shares))


def natural(data: Path) -> None:
    print_header("set", "default", "accuracy", "with False")
    for name in (*SETS, "forum_hate", "web_wcxb", "feeds", "lid_lingua", "clinc150"):
        train, test = load(data / name, "train"), load(data / name, "test")
        [(mode, model)] = models(train, ("auto",))
        plain = next(models(train, (False,)))[1] if model.info()["ignore_length"] else model
        print_row(name, mode, points(model, test), points(plain, test))


def main() -> None:
    data = parser(__doc__, has_sets=False).parse_args().data
    warnings.simplefilter("ignore", larm.LarmWarning)
    for name in ("amazon_reviews", "imdb"):
        gaps(data / name)
    one_long_class(data / "ag_news")
    ranking(data)
    natural(data)
    rare_class(data / "amazon_reviews")


if __name__ == "__main__":
    main()
