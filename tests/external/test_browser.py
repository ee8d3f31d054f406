"""The reports in headless Chromium."""

import itertools
import shutil
import subprocess

import pytest
from conftest import sledger
from playwright.sync_api import sync_playwright

PAGES = [
    "index",
    "summary",
    "hardware",
    "2026-11/sustainability",
    "2026/sustainability",
    "private/contacts-2026-11",
    "private/statement-account-climate-2026-Q4",
]


@pytest.fixture(scope="module")
def sample(sample, tmp_path_factory):
    """A copy, with the pages that are written on demand."""
    out = shutil.copytree(sample, tmp_path_factory.mktemp("pages") / "out", symlinks=True)
    sledger("report", "--out", out, "--period", "2026")
    sledger("report", "--out", out, "--period", "2026-Q4", "--account", "climate")
    return out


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


def test_each_printed_page_names_its_month_and_number(browser, sample, tmp_path):
    page = browser.new_page()
    page.goto((sample / "reports/2026-11/sustainability.html").as_uri())
    page.pdf(path=tmp_path / "report.pdf", format="A4", prefer_css_page_size=True)
    text = subprocess.run(["pdftotext", tmp_path / "report.pdf", "-"], check=True, capture_output=True, text=True)
    sheets = text.stdout.split("\f")[:-1]
    for number, sheet in enumerate(sheets, 1):
        assert "November 2026, provisional" in sheet
        assert f"page {number} of {len(sheets)}" in sheet
    assert "Signature of the approver" in sheets[-1]


def test_the_values_of_a_years_chart_stand_apart(browser, tmp_path):
    readings = "".join(f"2025-{month:02}-01,{4000 + 170 * month}\n" for month in range(1, 13))
    (tmp_path / "meter.csv").write_text(f"time,it_kwh\n{readings}")
    (tmp_path / "pipeline.toml").write_text("[carbon]\nmeter = 'meter.csv'")
    sledger("run", cwd=tmp_path)
    page = browser.new_page(viewport={"width": 1100, "height": 800}, bypass_csp=True)
    page.goto((tmp_path / "out/reports/2025-12/sustainability.html").as_uri())
    boxes = [label.bounding_box() for label in page.query_selector("figure").query_selector_all("text.value")]
    assert len(boxes) >= 6
    assert all(left["x"] + left["width"] + 4 < right["x"] for left, right in itertools.pairwise(boxes))
