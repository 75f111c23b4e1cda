import re
import shutil
from unittest.mock import patch

import polars as pl
import psutil
import pytest
from helpers import finding

import tracerisk
from tracerisk.report import renderer
from tracerisk.report.wording import in_100, percent, sentence

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture(scope="module")
def folder(checkins, tmp_path_factory):
    folder = tmp_path_factory.mktemp("secret-folder")
    people = checkins.filter(pl.col("id").str.len_chars() < 4)
    people.with_columns(pl.lit(1).alias(MARKUP), id=pl.col("id") + "@example.org").write_csv(folder / "secret-file.csv")
    tracerisk.audit(folder / "secret-file.csv", out=folder)
    return folder


@pytest.mark.parametrize(("width", "media"), [(360, "screen"), (1200, "screen"), (680, "print")])
def test_the_page_fits_and_makes_no_request(browser, folder, width, media):
    page = browser.new_page(viewport={"width": width, "height": 740})
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.emulate_media(media=media)
    page.goto((folder / "report.html").as_uri(), wait_until="networkidle")
    assert (requests, complaints) == ([page.url], [])
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert re.search(r"finds the right person.* \d+ in 100 people. Guessing finds 1 in 100", page.inner_text("h1"))
    assert page.evaluate("document.querySelector('.glance').getBoundingClientRect().top") < 400
    assert page.locator("svg.map").count() == 1
    assert min(chart.bounding_box()["width"] for chart in page.locator("svg").all()) > 280
    assert page.locator("img, script").count() == 0
    assert MARKUP in page.inner_text("#not-assessed")


@pytest.mark.parametrize("name", ["report.html", "report.json"])
def test_the_report_is_safe_to_pass_on(folder, name):
    text = (folder / name).read_text(encoding="utf-8")
    assert "e-mail addresses" in text
    for private in ("example.org", "secret-f"):
        assert private not in text
    words = re.sub(r"<svg.*?</svg>", "", text, flags=re.DOTALL)
    assert not re.search(r"\b(52\.[3-6]|13\.[2-6])\d\d", words)
    assert not re.search(r"\bsafe\b", words)


def test_the_terminal_opens_with_the_worst_finding(report):
    assert " ".join(str(report).split()).startswith(sentence(finding(report.linkage, "exact"), "people"))


def test_rounding_never_says_none_or_all_wrongly():
    assert [percent(share) for share in (0, 0.0004, 0.004, 0.5, 0.996, 0.9996, 1)] == [
        "0%", "<0.1%", "0.4%", "50%", "99.6%", ">99.9%", "100%",
    ]  # fmt: skip
    assert in_100(0.004) == "fewer than 1 in 100"


def test_charts_are_the_same_from_a_second_process_and_outlive_it():
    chart = {"data": {"values": [{"x": "é\n<"}]}, "mark": "bar", "encoding": {"x": {"field": "x"}}}
    expected = renderer.svg_of(chart)
    before = set(psutil.Process().children())
    with renderer.in_second_process():
        [process] = set(psutil.Process().children()) - before
        with patch("vl_convert.vegalite_to_svg", side_effect=AssertionError):
            assert renderer.svg_of(chart) == expected
        process.kill()
        assert renderer.svg_of(chart) == expected
    assert not process.is_running()
