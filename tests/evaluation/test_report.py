import re

import pytest
from helpers import write_csv

# For each word or number in a table: whether it is drawn on more than one line.
SPLIT_WORDS = """() => [...document.querySelectorAll("td, th")].flatMap(cell =>
  [...cell.textContent.matchAll(/[^\\s-]+/g)].filter(word => {
    const range = document.createRange();
    range.setStart(cell.firstChild, word.index);
    range.setEnd(cell.firstChild, word.index + word[0].length);
    return range.getClientRects().length > 1;
  }).map(word => word[0]))"""


@pytest.fixture
def muddled(test, tmp_path):
    """A third of the business texts are labelled as tech."""
    labels = [
        "tech" if label == "business" and at % 3 == 0 else label
        for at, label in enumerate(test.labels)
    ]
    return write_csv(tmp_path / "<b>muddled.csv", text=test.texts, label=labels)


def test_it_opens_with_what_was_found_and_what_to_do(cli, news, muddled):
    shown = cli("test", news / "news.larm", muddled, "--precision", 0.97).stdout
    found, _, rest = shown.partition("What to do next")
    assert found.startswith("What was found\nThe precision was missed\n")
    assert "Stopping saved" in found
    assert "tech, with a recall of" in found
    assert "taken for business" in found
    assert re.search(r"business, with a precision of \S+, given to \d+ rows of tech", found)
    assert "larm calibrate with --label" in rest
    classes = [line.split()[0] for line in rest.partition("recall, whole")[2].strip().splitlines()]
    assert set(classes[:2]) == {"tech", "business"}


def test_whole_texts_are_not_compared_with_themselves(cli, news, muddled):
    shown = cli("test", news / "news.larm", muddled, "--tolerance", 0).stdout
    assert "whole texts" in shown
    assert not re.search("stopping, tolerance|cut at|recall, whole", shown)


@pytest.mark.parametrize("command", ["test", "audit"])
def test_a_report_names_its_sources_and_fits_a_phone(
    cli, browser, news, muddled, tmp_path, command
):
    model, report = news / "news.larm", tmp_path / "report.html"
    arguments = [model, muddled] if command == "test" else [muddled, "--model", model]
    cli(command, *arguments, "--report", report)
    with browser.new_page(viewport={"width": 360, "height": 700}) as page:
        page.goto(report.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.evaluate(SPLIT_WORDS) == []
        hidden = page.locator(".wide").evaluate_all(
            "a => a.map(e => e.scrollWidth - e.clientWidth)"
        )
        assert set(hidden) == {0}
        about = page.locator("dl").first.inner_text()
        assert "news.larm" in about
        assert "<b>muddled.csv" in about
        assert page.locator("section:last-of-type dt").count() >= 3
