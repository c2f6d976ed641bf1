import json
from dataclasses import replace

import pytest


def test_it_holds_the_words_read_and_the_scores_after_each(any_model, test):
    for text in ["😀 e\u0301 中文" + test.texts[0], test.texts[1][:150]]:
        explanation = any_model.explain(text)
        verdict, words = explanation.verdict, explanation.words
        assert verdict == replace(
            any_model.classify([text])[0], probabilities=verdict.probabilities
        )
        assert len(words) == verdict.words_read
        assert all(text[word.start : word.end] == word.text for word in words)
        assert words[-1].probabilities == verdict.probabilities
        middle = words[len(words) // 2]
        assert middle.probabilities == any_model.classify([text[: middle.end]])[0].probabilities


def test_it_names_the_words_that_moved_the_verdict(model):
    explanation = model.explain("It was the rugby coach who sold the shares", tolerance=0)
    ranked = [word.text for word in sorted(explanation.words, key=lambda word: word.effect)]
    assert (explanation.verdict.label, explanation.rival) == ("sports", "business")
    assert (ranked[0], set(ranked[-2:])) == ("shares", {"rugby", "coach"})
    assert "Towards business: shares" in str(explanation)


def test_a_notebook_gets_html_in_which_the_text_stays_text(model, test):
    page = model.explain("<b>\ud800" + test.texts[0] + "x" * 10_000)._repr_html_()
    assert "<b>" not in page
    assert "&lt;" in page
    assert "x" * 1000 not in page


def test_an_empty_text_is_explained_and_a_list_is_refused(model):
    assert "knows no word" in str(model.explain(""))
    with pytest.raises(TypeError, match="one string"):
        model.explain(["a"])


def test_the_command_shows_where_and_why_it_stopped(cli, model, news, test):
    text = "\x1b[2J" + test.texts[0]
    shown = cli("explain", news / "news.larm", stdin=text).stdout
    assert "sure enough" in shown
    assert "[not read:]" in shown
    assert "\x1b" not in shown
    as_json = json.loads(cli("explain", news / "news.larm", text, "--json").stdout)
    assert as_json == json.loads(json.dumps(model.explain(text).to_dict()))
