import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from serving import serving

CHROMIUM = (
    shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="no Chromium on the PATH")
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=CHROMIUM) as b:
        yield b


def test_the_page_shows_what_was_read_and_follows_the_slider(browser, news, model, test):
    text = "😀 <img src=x> " + test.texts[0]
    verdict = model.classify([text])[0]
    with serving(news / "news.larm") as server, browser.new_page() as page:
        addresses, errors = [], []
        page.on("request", lambda request: addresses.append(request.url))
        page.on("console", lambda message: message.type == "error" and errors.append(message))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(f"http://{server.address}")
        page.fill("#text", text)
        expect(page.locator("#label")).to_have_text(verdict.label)
        expect(page.locator("#reading .word")).to_have_count(verdict.words_read)
        assert page.text_content("#reading .unread") == text[verdict.chars_read :]
        assert page.text_content("#reading") == text
        points = page.locator("#chart polyline").first.get_attribute("points")
        assert len(points.split()) == verdict.words_read
        page.locator("#tolerance").press("Home")
        expect(page.locator("#reason")).to_contain_text("Read to the end")
        expect(page.locator("#reading .unread")).to_have_count(0)
    assert not errors
    assert all(address.startswith(f"http://{server.address}/") for address in addresses)


def test_the_page_asks_for_the_key_and_shows_an_alarm(browser, watcher, test, tmp_path):
    watcher.save(tmp_path / "model")
    with serving(tmp_path / "model", key="sesame") as server, browser.new_page() as page:
        page.goto(f"http://{server.address}")
        expect(page.locator("#error")).to_contain_text("API key")
        page.fill("#key", "sesame")
        page.fill("#text", test.texts[test.labels.index("sports")])
        expect(page.locator("#reason")).to_contain_text("Alarm after")
        expect(page.locator("#tolerance")).to_be_hidden()
