"""The reports in headless Chromium."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

PAGES = ["index", "summary", "hardware", "2026-11/sustainability", "private/contacts-2026-11"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-sandbox"])


@pytest.mark.parametrize("name", PAGES)
@pytest.mark.parametrize("width", [1280, 768, 360])
def test_a_report_fetches_nothing_and_fits(browser, sample, name, width):
    page = browser.new_page(viewport={"width": width, "height": 800}, bypass_csp=True)
    requests, url = [], (sample / f"reports/{name}.html").as_uri()
    page.on("request", lambda request: requests.append(request.url))
    page.goto(url)
    assert requests == [url]
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for link in page.eval_on_selector_all("a", "links => links.map(link => link.getAttribute('href'))"):
        assert page.query_selector(link) if link[0] == "#" else ((sample / "reports" / name).parent / link).exists()


@pytest.mark.parametrize("name", PAGES)
def test_a_report_has_a_dark_mode_and_prints_light_within_a4(browser, sample, name):
    page = browser.new_page(viewport={"width": 688, "height": 800}, color_scheme="dark")
    page.goto((sample / f"reports/{name}.html").as_uri())
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == "rgb(15, 17, 21)"
    page.emulate_media(media="print")
    assert page.evaluate(background) == "rgb(255, 255, 255)"
    assert page.evaluate("document.documentElement.scrollWidth") <= 688
