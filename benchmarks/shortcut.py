"""What the default does about a length shortcut, beside `ignore_length` of False and True;
and about a rare class."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import SETS, accuracy, load, parser, print_header, print_row
from scipy.stats import spearmanr
from sklearn.metrics import precision_recall_fscore_support

import larm
from larm.papers.datasets import Rows
from larm.papers.length.amazon import Gap
from larm.tasks import silent
from larm.training.length.remedy import choose_remedy
from larm.training.options import Options
from larm.training.rows import training_set

MODES = False, "auto", True
RARE = 0.03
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
    for name, step in ("gap", 0), ("a third of the other side kept", 3):
        rows = both(gapped, leaked.take(range(0, len(leaked.texts), step))) if step else gapped
        for mode, model in models(rows, MODES[:2]):
            verdicts = model.classify(test.texts, precision=0.95)
            reached = np.mean((verdicts.labels == test.labels)[verdicts.reasons != "unsure"])
            held_out = f"{100 * model.info()['held_out']['accuracy']:.1f}"
            tests = points(model, test), points(model, reverse)
            print_row(name, mode, held_out, *tests, f"{100 * reached:.1f}")


def one_long_class(folder: Path) -> None:
    """Its texts are joined five at a time, and the others' are left as they are."""
    train, test = load(folder, "train").sample(20_000), load(folder, "test")
    print_header("one class five times as long", "ignore_length", "lengths alike", "all short")

    def lengthened(rows: Rows, label: str) -> Rows:
        own = [text for text, other in zip(*rows, strict=True) if other == label]
        long = [" ".join(own[at : at + 5]) for at in range(0, len(own) - 4, 5)]
        others = rows.take(at for at, other in enumerate(rows.labels) if other != label)
        return both(others.sample(3 * len(long)), Rows(long, [label] * len(long)))

    label = min(train.labels)
    for mode, model in models(lengthened(train, label)):
        print_row(folder.name, mode, points(model, lengthened(test, label)), points(model, test))


def ranking(data: Path) -> None:
    """Short texts are the positives, and web pages the negatives. Other pages are then ranked."""
    pages = both(load(data / "web_wcxb", "train"), load(data / "web_wcxb", "test")).texts
    others = pages[PAGES:]
    print_header("rank correlation with length, words in the top tenth", "False", "default")
    for name in ("dbpedia14", "ag_news", "amazon_reviews", "banking77", "sms_spam"):
        texts, cells = load(data / name, "train").texts[:PAGES] + pages[:PAGES], []
        for _, model in models(Rows(texts, ["keep"] * PAGES + ["drop"] * PAGES), MODES[:2]):
            scores, words = model.scores(others, "keep"), model.classify(others, 0).words_read
            share = words[np.argsort(-scores)[: len(others) // 10]].sum() / words.sum()
            cells.append(f"{spearmanr(scores, words)[0]:+.2f}, {share:.1%}")
        print_row(name, *cells)


def rare_class(folder: Path) -> None:
    """The negatives are thinned to 3%. The test file keeps all of its own, weighted down alike."""
    train, (texts, true) = load(folder, "train"), load(folder, "test")
    is_rare = np.array(train.labels) == "negative"
    rare = np.flatnonzero(is_rare)[: round(np.count_nonzero(~is_rare) * RARE / (1 - RARE))]
    train, is_rare = (
        train.take(np.union1d(rare, np.flatnonzero(~is_rare))),
        np.array(true) == "negative",
    )
    weights = np.where(is_rare, RARE / is_rare.mean(), (1 - RARE) / (1 - is_rare.mean()))
    print_header("3% negatives", "accuracy", "their precision", "recall", "F1")
    for name, recall in ("default", None), ("recall 0.95", {"negative": 0.95}):
        model = larm.Classifier(recall=recall).fit(*train).model_
        given = model.classify(texts).labels == "negative"
        shares = precision_recall_fscore_support(
            is_rare, given, average="binary", sample_weight=weights
        )
        right = np.average(given == is_rare, weights=weights)
        print_row(name, f"{100 * right:.1f}", *(f"{share:.2f}" for share in shares[:3]))


def natural(data: Path) -> None:
    names = *SETS, "forum_hate", "web_wcxb", "feeds", "lid_lingua", "clinc150", "jobs_onet"
    sets = {name: training_set(*load(data / name, "train"), Options())[0] for name in names}
    left = [n for n, own in sets.items() if choose_remedy(own, Options(), silent)(own) is own]
    print(f"\nThe default leaves the texts whole in {len(left)} of {len(names)} natural data sets.")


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
