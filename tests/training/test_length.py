"""No length shortcut by default."""

import numpy as np
import pytest
from helpers import Rows, with_a_length_gap, write_csv
from scipy.stats import spearmanr

import larm

WORDS = larm.Evidence(characters=False)
pytestmark = pytest.mark.filterwarnings("ignore::larm.LarmWarning")


def fit(rows, reader=WORDS, **options):
    return larm.Classifier(reader, **options).fit(*rows)


def ignores_length(classifier):
    return classifier.model_.info()["ignore_length"]


def cut(rows, length):
    """`length` gives the words to keep, from a row's position and its label."""
    pairs = enumerate(zip(*rows, strict=True))
    return Rows([" ".join(t.split()[: length(at, own)]) for at, (t, own) in pairs], rows.labels)


def sport_or_other(rows):
    return Rows(rows.texts, ["sport" if label == "sports" else "other" for label in rows.labels])


@pytest.fixture(scope="module")
def reverse(test):
    return cut(sport_or_other(test), lambda _, label: 100 if label == "sport" else 15)


def test_a_gap_is_mended_and_told_of(train, reverse):
    gapped = with_a_length_gap(train.part(slice(600)))
    with pytest.warns(larm.LarmWarning, match="cropped.*--no-ignore-length"):
        default = fit(gapped)
    plain, mended = (fit(gapped, ignore_length=own) for own in (False, True))
    assert [*map(ignores_length, (default, plain, mended))] == [True, False, True]
    assert default.score(*reverse) == mended.score(*reverse) > plain.score(*reverse) + 0.05


def test_a_partial_gap_is_mended(train):
    rows = sport_or_other(train)
    assert ignores_length(
        fit(cut(rows, lambda at, own: 8 if (own == "sport") == (at % 5 > 0) else 100))
    )


def test_words_are_kept_where_a_model_does_not_rely_on_length(train):
    """One class of five is twice as long, but its words tell it as well in a short text."""
    passages = [
        (" ".join(text.split()[at : at + (60 if label == "sports" else 30)]), label)
        for text, label in zip(*train, strict=True)
        for at in (20, 80)
    ]
    assert not ignores_length(fit(Rows(*map(list, zip(*passages, strict=True)))))


def test_a_class_of_two_word_texts_does_not_ruin_the_others(openings, test):
    junk = [" ".join(text.split()[50:52]) for text in test.texts * 2]
    rows = Rows(openings.texts[:300] + junk, openings.labels[:300] + ["junk"] * len(junk))
    assert fit(rows).score([text[:200] for text in test.texts], test.labels) > 0.8


def test_texts_of_alike_lengths_give_the_plain_model(openings):
    default, plain = (fit(openings, ignore_length=own) for own in ("auto", False))
    assert default.model_.contents.to_bytes() == plain.model_.contents.to_bytes()


def test_length_alone_gets_no_credit(train):
    rows = Rows(train.texts[:600], ["short", "long"] * 300)
    held_out = fit(cut(rows, lambda at, own: 10 + at % 9 if own == "short" else 90)).model_.info()[
        "held_out"
    ]
    assert held_out["accuracy_whole"] < 0.7


def test_one_label_among_several_is_freed_of_length(train, test):
    def tags(rows):
        return [[label, "x"] if at % 2 else [label] for at, label in enumerate(rows.labels)]

    rows = Rows(train.texts[:900], tags(train.part(slice(900))))
    gapped = cut(rows, lambda at, own: 100 if "sports" in own else 10 + at % 10)
    short = [" ".join(t.split()[:15]) for t, own in zip(*test, strict=True) if own == "sports"]
    default, plain = fit(gapped), fit(gapped, ignore_length=False)
    found = [np.mean(["sports" in own for own in each.predict(short)]) for each in (default, plain)]
    assert ignores_length(default)
    assert found[0] > found[1] + 0.1


def test_validation_rows_with_the_same_gap_bring_no_shortcut_back(train, test, reverse):
    gapped, held = (
        with_a_length_gap(train.part(slice(600))),
        with_a_length_gap(train.part(slice(600, None))),
    )
    checked = larm.Classifier(WORDS).fit(*gapped, validation=held)
    assert checked.score(*reverse) > fit(gapped).score(*reverse) - 0.03
    assert checked.model_.info()["held_out"]["accuracy_whole"] < checked.score(*held)


def test_a_score_does_not_follow_length(train, test):
    """Short texts against whole articles, which are then ranked."""
    is_sport = np.array(train.labels) == "sports"
    rows = Rows(
        [t[:150] if own else t for t, own in zip(train.texts, is_sport, strict=True)], is_sport
    )
    texts = [text for text, label in zip(*test, strict=True) if label != "sports"]
    leans = [
        spearmanr(fit(rows, ignore_length=own).model_.scores(texts, True), [*map(len, texts)])[0]
        for own in (False, "auto")
    ]
    assert leans[0] < -0.4
    assert abs(leans[1]) < 0.2


def test_a_watcher_keeps_its_texts_whole(train):
    gapped = with_a_length_gap(train.part(slice(100)))
    assert not ignores_length(fit(gapped, larm.Watch("other")))


def test_a_teachers_labels_are_checked_too(train, tmp_path):
    gapped = with_a_length_gap(train.part(slice(300)))
    answers = dict(zip(*gapped, strict=True))
    taught = larm.Classifier(WORDS, teacher=lambda texts: [*map(answers.get, texts)])
    assert ignores_length(taught.set_params(answers=tmp_path / "answers").fit(gapped.texts))


def test_the_command_has_both_flags(cli, train, tmp_path):
    gapped = with_a_length_gap(train.part(slice(200)))
    data = write_csv(tmp_path / "data.csv", text=gapped.texts, label=gapped.labels)
    for flags, expected in ((), True), (("--no-ignore-length",), False):
        done = cli("train", data, "-o", tmp_path / "m", *flags)
        assert larm.load(tmp_path / "m").info()["ignore_length"] is expected
        assert ("cropped" in done.stderr) is expected
