import re
from itertools import chain, combinations

import numpy as np
import pytest
from fasttext_models import lines, trained
from playwright.sync_api import expect
from serving import serving

import larm

expect.set_options(timeout=20_000)
KEY = "sésame-ключ"


@pytest.fixture(scope="module")
def server(news):
    with serving(news / "news.larm") as running:
        yield running


@pytest.fixture
def blank(browser):
    with browser.new_page() as page:
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


@pytest.fixture
def page(blank, server):
    blank.goto(f"http://{server.address}")
    expect(blank.locator("#about")).to_contain_text("5 classes")
    return blank


def enter(page, text):
    page.fill("#text", text)
    expect(page.locator("#stale")).to_be_hidden()


def rewrite(page, path, change):
    """Show the page what a server with another model would send."""

    def answer(route):
        response = route.fetch()
        route.fulfill(response=response, body=change(response.text()))

    page.route(f"**{path}", answer)


def test_the_page_shows_what_was_read_and_follows_the_slider(blank, server, model, test):
    page, text = blank, "😀 <img src=x> " + test.texts[0]
    verdict, addresses, errors = model.classify([text])[0], [], []
    page.on("request", lambda request: addresses.append(request.url))
    page.on("console", lambda message: message.type == "error" and errors.append(message))
    page.goto(f"http://{server.address}")
    page.fill("#text", text)
    expect(page.locator("#label")).to_have_text(verdict.label)
    expect(page.locator("#reading .word")).to_have_count(verdict.words_read)
    assert page.text_content("#reading .unread") == text[verdict.chars_read :]
    assert page.text_content("#reading") == text
    leader = page.locator("#chart polyline").last
    assert len(leader.get_attribute("points").split()) == verdict.words_read
    assert leader.text_content() == page.locator("#legend li").first.text_content() == verdict.label
    slider = page.get_by_role("slider", name="Tolerance", exact=True)
    expect(slider).to_have_attribute("aria-valuetext", "0.01")
    slider.press("Home")
    expect(page.locator("#reason")).to_contain_text("Read to the end")
    expect(page.locator("#reading .unread")).to_have_count(0)
    slider.press("ArrowRight")
    expect(page.locator("#warning")).to_contain_text("reading whole texts")
    assert not errors
    assert all(address.startswith(f"http://{server.address}/") for address in addresses)


def contrast(page, selector):
    def luminance(where, property_name):
        colour = page.locator(where).first.evaluate(f"e => getComputedStyle(e).{property_name}")
        shares = [int(value) / 255 for value in re.findall(r"\d+", colour)]
        linear = [s / 12.92 if s <= 0.04045 else ((s + 0.055) / 1.055) ** 2.4 for s in shares]
        return 0.05 + 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]

    ratio = luminance(selector, "color") / luminance(".card", "backgroundColor")
    return max(ratio, 1 / ratio)


@pytest.mark.parametrize(("width", "scheme"), [(320, "light"), (390, "dark")])
def test_it_can_be_read_on_a_phone_with_long_class_names(page, test, width, scheme):
    name = "balance_not_updated_after_cheque_or_cash_deposit" + "W" * 40
    rewrite(page, "/v1/explain", lambda body: body.replace('"sports"', f'"{name}"'))
    page.set_viewport_size({"width": width, "height": 700})
    page.emulate_media(color_scheme=scheme)
    enter(page, test.texts[test.labels.index("sports")])
    for place in "#label", "#classes bdi", "#legend bdi":
        assert page.locator(place).first.inner_text() == name
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for place in "#tolerance", "#classes bdi", "#legend bdi", "#chart":
        box = page.locator(place).first.bounding_box()
        assert box["x"] + box["width"] <= width
    assert page.locator("#chart text").first.bounding_box()["height"] >= 12
    assert min(contrast(page, place) for place in (".unread", "#error", "#reason")) >= 4.5


def test_a_long_text_has_a_verdict_and_the_stop_is_in_view(page, test):
    enter(page, "qqzz\n" * 100 + test.texts[0] + " and so on" * 20_000)
    expect(page.locator("#reason")).to_contain_text("under 1% of the text")
    box, stop = (page.locator(place).bounding_box() for place in ("#reading", ".stop"))
    assert box["y"] < stop["y"] < box["y"] + box["height"]
    page.locator("#tolerance").press("Home")
    enter(page, "championship " * 2000)
    expect(page.locator("#reason")).to_have_text("Read to the end, 2,000 words.")
    expect(page.locator("#cut")).to_contain_text("first 1,538 words")


def test_the_chart_ends_at_the_verdict_of_a_text_too_long_to_explain(page, test):
    page.locator("#tolerance").press("Home")
    enter(page, "championship " * 2000 + test.texts[test.labels.index("business")])
    expect(page.locator("#label")).to_have_text("business")
    ends = page.locator("#chart circle").evaluate_all("all => all.map(e => e.cy.baseVal.value)")
    assert ends[-1] == min(ends) < 90  # The verdict's line is drawn last, and ends above 50%.


def test_an_old_verdict_is_marked_and_requests_do_not_pile_up(page):
    enter(page, "The striker scored")
    held, dropped = [], []
    page.route("**/v1/explain", lambda route: held.append(route))
    page.on("requestfailed", lambda request: dropped.append(request))
    page.locator("#text").press_sequentially(" shares fell", delay=90)
    expect(page.locator("#stale")).to_be_visible()
    assert len(held) - len(dropped) <= 1
    page.unroute("**/v1/explain")
    enter(page, "Shares fell as the bank cut its profit forecast")
    expect(page.locator("#label")).to_have_text("business")


def test_back_restores_the_verdict_with_the_text(page, server):
    page.locator("#tolerance").press("End")
    enter(page, "The striker scored")
    page.goto(f"http://{server.address}/health")
    page.go_back()
    expect(page.locator("#text")).to_have_value("The striker scored")
    expect(page.locator("#label")).to_have_text("sports")
    expect(page.locator("#tolerance-value")).to_have_text("0.2")
    expect(page.locator("#tolerance-help")).to_contain_text("1 text in 5")


def test_with_a_precision_the_verdict_the_text_and_the_chart_are_one_reading(page, model, test):
    plain, careful = (model.classify(test.texts, 0.2, precision=p) for p in (None, 0.99))
    at = int(
        np.flatnonzero((careful.words_read > plain.words_read) & (careful.reasons == "end"))[0]
    )
    page.locator("#tolerance").press("End")
    page.select_option("#precision", "0.99")
    enter(page, test.texts[at])
    expect(page.locator("#reason")).to_contain_text("Read to the end")
    expect(page.locator("#reading .word")).to_have_count(careful[at].words_read)
    expect(page.locator("#for")).to_have_text(f"towards {careful[at].label}")
    leader = page.locator("#chart polyline").last
    assert len(leader.get_attribute("points").split()) == careful[at].words_read
    assert leader.text_content() == page.inner_text("#label") == careful[at].label


def test_the_stretch_before_a_late_alarm_is_explained(blank, watcher, test, tmp_path):
    watcher.save(tmp_path / "model")
    with serving(tmp_path / "model") as server:
        blank.goto(f"http://{server.address}")
        enter(blank, "qqzz zzqq " * 2500 + test.texts[test.labels.index("sports")])
        expect(blank.locator("#cut")).to_contain_text("before the alarm")
        leader = blank.locator("#chart polyline").last
        heights = [float(point.split(",")[1]) for point in leader.get_attribute("points").split()]
        assert leader.text_content() == "sports"
        assert heights[-1] < 90 < heights[0]  # The chart's middle: it ends above 50%.
        assert blank.locator(".word:not([title='effect 0'])").count() > 0


def test_a_server_that_hangs_is_reported(page):
    page.route("**/*", lambda route: None)
    page.fill("#text", "The striker scored")
    expect(page.locator("#error")).to_contain_text("The server does not answer")


def test_a_text_without_a_known_word_gets_no_class(page):
    enter(page, "🦩🪼")
    expect(page.locator("#label")).to_have_text("No answer")
    expect(page.locator("#classes li")).to_have_count(0)


def test_it_shows_an_unsure_verdict(page):
    page.select_option("#precision", "0.99")
    enter(page, "the")
    expect(page.locator("#label")).to_have_text("Unsure")
    expect(page.locator("#classes li")).to_have_count(5)


def test_it_shows_a_set_of_labels(blank, tmp_path):
    colours = ["red", "green", "blue", "pink", "grey", "teal"]
    sets = [*chain(*(combinations(colours, n) for n in (0, 1, 2, 5, 6)))] * 12
    texts = [f"paint {' '.join(labels)} {at}" for at, labels in enumerate(sets)]
    larm.Classifier(tolerance=0).fit(texts, sets).save(path := tmp_path / "model")
    page, model = blank, larm.load(path)
    with serving(path) as server:
        page.goto(f"http://{server.address}")
        expect(page.locator("#cutoff")).to_contain_text(f"{model.info()['cutoff']:.0%}")
        expect(page.locator("#precision")).to_be_hidden()
        enter(page, "paint red blue")
        expect(page.locator("#label")).to_have_text(re.compile("^(red, blue|blue, red)$"))
        expect(page.locator("#classes .chosen")).to_have_count(2)
        expect(page.locator("#for")).to_have_text(f"towards {page.inner_text('#label')}")
        expect(page.locator("#against")).to_have_text("against")
        tint = page.locator("#for").evaluate("e => getComputedStyle(e).getPropertyValue('--for')")
        strokes = page.locator("#chart circle").evaluate_all(
            "a => a.map(e => e.getAttribute('fill'))"
        )
        assert (len(strokes), tint in strokes) == (5, False)
        enter(page, f"paint {' '.join(colours)}")
        expect(page.locator("#classes .chosen .bar")).to_have_count(6)
        assert "grey" in page.locator("#classes .bar").last.get_attribute("style")
        enter(page, "paint")
        expect(page.locator("#label")).to_have_text("No label")


def test_it_shows_a_score(blank, scorer, news, grades):
    text = grades.texts[0]
    with serving(news / "grades.larm") as server:
        blank.goto(f"http://{server.address}")
        expect(blank.locator("#about")).to_contain_text("a score from 0 to 5")
        enter(blank, text)
        expect(blank.locator("#reason")).to_contain_text("Read to the end")
        assert float(blank.inner_text("#label")) == pytest.approx(
            scorer.scores([text])[0], rel=0.01
        )
        expect(blank.locator("#chart-title")).to_have_text("Score after each word")
        expect(blank.locator("#chart polyline")).to_have_count(1)
        expect(blank.locator("#tolerance")).to_be_hidden()


def test_it_shows_a_fasttext_model(blank, tmp_path):
    trained(path := tmp_path / "model.bin", classes=20, loss="hs", minn=2, maxn=4)
    page, text = blank, next(lines(20, 1, seed=1)).partition(" ")[2] + " 😀, (so-called)"
    with serving(path) as server:
        page.goto(f"http://{server.address}")
        expect(page.locator("#about")).to_have_text("fastText model, 20 classes")
        enter(page, text)
        expect(page.locator("#label")).to_have_text(larm.load(path).classify([text])[0].label)
        expect(page.locator("#reading .word")).to_have_text(text.split(" "))
        expect(page.locator("#precision")).to_be_hidden()
        page.locator("#tolerance").press("End")
        expect(page.locator("#warning")).to_contain_text("larm calibrate")


def test_it_asks_for_the_key_and_follows_a_restart(blank, news, watcher, test, tmp_path):
    page = blank
    watcher.save(tmp_path / "model")
    with serving(news / "news.larm", key=KEY) as server:
        page.goto(f"http://{server.address}")
        expect(page.locator("#error")).to_have_text("Enter this server's API key.")
        expect(page.locator("#key")).to_be_focused()
        page.fill("#key", "密码")
        expect(page.locator("#error")).to_have_text("This API key is wrong.")
        page.fill("#key", KEY)
        enter(page, test.texts[test.labels.index("sports")])
        expect(page.locator("#reason")).to_contain_text("Sure after")
    expect(page.locator("#error")).to_contain_text("The server does not answer")
    with serving(tmp_path / "model", key=KEY, port=server.address.partition(":")[2]):
        expect(page.locator("#reason")).to_contain_text("Alarm after")
        expect(page.locator("#about")).to_contain_text("watching for sports, tech")
        expect(page.locator("#tolerance")).to_be_hidden()
        expect(page.locator("#error")).to_be_hidden()
