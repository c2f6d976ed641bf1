"""The audit on models whose truth is known: classifiers, taggers and scorers."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from common import load, parser, print_header, print_row
from contenders import train_fasttext, train_tfidf
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import Ridge
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import larm
from larm.papers.datasets import Rows
from larm.papers.length.amazon import Gap

# The calls for each. Limits are set on the first, and checked on the second.
GAPPED = {"amazon_reviews": 20_000, "imdb": 5000}
SCORED, SEEDS, OPENING = ("essays", "clear"), 20, 120
TAGGED = 10_000  # rows that a multi-label model is trained on
GOOD = {"great", "love", "excellent", "best", "perfect", "good", "wonderful", "easy", "well"}
BAD = {"not", "bad", "waste", "poor", "worst", "disappointed", "money", "don't", "boring"}


def trained(rows: Rows) -> Iterator[tuple[str, Any]]:
    yield "TF-IDF", train_tfidf(rows).model
    yield "fastText", train_fasttext(rows, epoch=25, lr=1.0).labels
    yield "evidence", larm.Classifier(ignore_length=False).fit(*rows)
    yield "naive Bayes", make_pipeline(CountVectorizer(), MultinomialNB()).fit(*rows)


def subjects(train: Rows, gap: Gap) -> Iterator[tuple[str, str, Any]]:
    """Each model's name, the truth about it, and the model."""
    negative, positive = sorted(set(train.labels))
    gapped, reverse = gap.split(train)

    def rule(is_positive: Callable[[list[str]], bool]) -> Callable[[list[str]], list[str]]:
        return lambda texts: [
            positive if is_positive(t.lower().split()) else negative for t in texts
        ]

    def by_keywords(words: list[str]) -> bool:
        return sum(word in GOOD for word in words) >= sum(word in BAD for word in words)

    yield "length rule", "relies", rule(lambda words: len(words) <= gap.short)
    for name, model in trained(gapped):
        yield f"{name}, gap", "relies", model
    leaked = reverse.take(range(0, len(reverse.labels), 10))
    partial_gap = Rows(gapped.texts + leaked.texts, gapped.labels + leaked.labels)
    yield "TF-IDF, partial gap", "in part", train_tfidf(partial_gap).model
    yield "evidence, partial gap", "in part", larm.Classifier(ignore_length=False).fit(*partial_gap)
    half = train.take(range(0, len(train.labels), 2))
    sound = larm.Classifier(ignore_length=False).fit(*half)

    def short_is_default(texts: list[str]) -> list[str]:
        answers = zip(texts, sound.predict(texts), strict=True)
        return [positive if len(text.split()) < gap.short else answer for text, answer in answers]

    yield "short means the default class", "in part", short_is_default
    kept = [row for row, label in enumerate(half.labels) if label == positive or row % 7 == 0]
    for kind, rows in ("balanced", half), ("1:7", half.take(kept)):
        for name, model in trained(rows):
            yield f"{name}, {kind}", "sound", model
    yield "evidence, gap, ignore_length", "mended", larm.Classifier(ignore_length=True).fit(*gapped)
    yield "keyword rule", "sound", rule(by_keywords)


def finding(rows: Rows, model: Any, **options: Any) -> str:
    return str(larm.audit(*rows, model, **options).to_dict()["model"]["finding"])


def classifiers(data: Path) -> None:
    """A cell has the findings on the whole test file, and on its part that has the gap."""
    cells: dict[tuple[str, str], list[str]] = {}
    for name, calls in GAPPED.items():
        train, test = load(data / name, "train"), load(data / name, "test")
        gap = Gap(train)
        for title, truth, model in subjects(train, gap):
            found = (finding(rows, model, max_calls=calls) for rows in (test, gap.split(test)[0]))
            cells.setdefault((title, truth), []).append("; ".join(found))
    print_header("model", "truth", *GAPPED)
    for row, found_on in cells.items():
        print_row(*row, *found_on)


def news(folder: Path) -> None:
    """Sports against World, where a share of the sports texts are five items joined."""

    def gapped(part: str, count: int, share: float) -> Rows:
        rows, rng = load(folder, part), np.random.default_rng(0)
        rows = rows.take(np.flatnonzero(np.isin(rows.labels, ("Sports", "World")))[:count])
        sports = np.array(rows.texts, object)[np.array(rows.labels) == "Sports"]
        texts = [
            " ".join([text, *rng.choice(sports, 4 * (label == "Sports" and rng.random() < share))])
            for text, label in zip(*rows, strict=True)
        ]
        return Rows(texts, rows.labels)

    test = gapped("test", 2000, 1)
    print_header("fastText: sports texts that were long", "finding", "repeat", "crop")
    for share in 0, 0.5, 0.85:
        model = train_fasttext(gapped("train", 8000, share), epoch=10, lr=0.5).labels
        found = larm.audit(*test, model).to_dict()["model"]
        shares = {probe["name"]: probe["share"] for probe in found["probes"]}
        figures = (f"{shares[name]['value']:.0%}" for name in ("repeat", "crop"))
        print_row(f"{share:.0%}", found["finding"], *figures)


def tagger(rows: Rows) -> Callable[[list[str]], Any]:
    """TF-IDF, and an SVM for each label."""
    names = MultiLabelBinarizer().fit(rows.labels)
    model = make_pipeline(TfidfVectorizer(sublinear_tf=True), OneVsRestClassifier(LinearSVC()))
    model.fit(rows.texts, names.transform(rows.labels))
    return lambda texts: names.inverse_transform(model.predict(texts))


def several_labels(folder: Path) -> None:
    """In the gap, the commonest label is on short texts alone, and on all of them."""
    train, test = (
        Rows(texts, [cell.split("|") for cell in cells])
        for texts, cells in (load(folder, "train"), load(folder, "test"))
    )
    label = Counter(chain.from_iterable(train.labels)).most_common(1)[0][0]
    usual = np.median([len(text.split()) for text in train.texts])

    def gapped(rows: Rows) -> Rows:
        is_short = (len(text.split()) < usual for text in rows.texts)
        return rows.take(
            at for at, short in enumerate(is_short) if short == (label in rows.labels[at])
        )

    def if_long(texts: list[str]) -> list[set[str]]:
        answers = zip(texts, sound(texts), strict=True)
        return [{*own, label} if len(text.split()) > 2 * usual else {*own} for text, own in answers]

    sound = tagger(train.sample(TAGGED))
    print_header(folder.name, "truth", "on the original test", "on the gap test")
    for name, truth, model in (
        ("TF-IDF, gap", "relies", tagger(gapped(train).sample(TAGGED))),
        (f"long means {label}", "relies", if_long),
        ("TF-IDF", "sound", sound),
    ):
        print_row(name, truth, finding(test, model), finding(gapped(test), model))


def doublings(texts: list[str]) -> Any:
    return np.log2([1 + len(text.split()) for text in texts])


def oracle(test: Rows, bonus: float, seed: int) -> Callable[[list[str]], Any]:
    """It knows a text by its opening. Its noise has half the true scores' standard deviation."""
    rng, truth = np.random.default_rng(seed), np.array(test.labels, float)
    standard = ((truth - truth.mean()) / truth.std()).tolist()
    known = {text[:OPENING]: score for text, score in zip(test.texts, standard, strict=True)}
    return lambda texts: (
        bonus * doublings(texts) + rng.normal([known.get(text[:OPENING], 0) for text in texts], 0.5)
    )


def scorers(data: Path) -> None:
    cells: dict[str, list[str]] = {}
    for name in SCORED:
        train, test = load(data / name, "train"), load(data / name, "test")
        scores = np.array(train.labels, float)
        models: dict[str, list[Any]] = {
            "the number of words": [doublings],
            **{
                f"noisy oracle, bonus {bonus:g}": [oracle(test, bonus, at) for at in range(SEEDS)]
                for bonus in (0, 0.25, 0.5)
            },
            "TF-IDF + ridge": [make_pipeline(TfidfVectorizer(), Ridge()).fit(train.texts, scores)],
            "larm": [larm.Regressor().fit(train.texts, scores)],
            "larm, ignore_length": [larm.Regressor(ignore_length=True).fit(train.texts, scores)],
        }
        for title, copies in models.items():
            found = [larm.audit_scores(test.texts, own).to_dict()["model"] for own in copies]
            counts = Counter(own["finding"] for own in found).most_common()
            told = ", ".join(f"{own} {count}" if len(found) > 1 else own for own, count in counts)
            correlation = np.mean([own["correlation"]["value"] for own in found])
            cells.setdefault(title, []).append(f"{told} ({correlation:+.2f})")
    print_header("scorer", *SCORED)
    for title, found_on in cells.items():
        print_row(title, *found_on)


def main() -> None:
    data = parser(__doc__, has_sets=False).parse_args().data
    warnings.simplefilter("ignore", larm.LarmWarning)
    classifiers(data)
    news(data / "ag_news")
    several_labels(data / "goemotions")
    scorers(data)


if __name__ == "__main__":
    main()
