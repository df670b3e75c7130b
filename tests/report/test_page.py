"""report.html in headless Chromium, opened from the disk."""

import re
import shutil
from collections import Counter
from contextlib import chdir

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright
from report.scripted import MARKUP, ODD_SUBSET

from dynaeval.media.masks import encode
from dynaeval.storage.results import read_scores

CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, results):
    page, faults = browser.new_page(offline=True), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda one: one.url.startswith(("file:", "data:")) or faults.append(one.url))
    page.goto((results / "report.html").as_uri())
    yield page
    assert page.title() == "dynaeval report"
    page.close()
    assert not faults


def choose(page, **menus):
    page.click("nav >> text=Items")
    for menu, value in menus.items():
        page.select_option(f"#{menu}", value)
    expect(page.locator("#cards")).to_have_attribute("aria-busy", "false")
    return page.locator("article")


def field(card, name):
    return card.locator(f"dt:text-is('{name}') + dd")


def test_the_leaderboard_sorts_with_blanks_last_and_the_figures_show(page):
    expect(page.locator(".demo")).to_contain_text("generated data (dynbench)")
    table = page.locator("table", has_text="CHOICE: headline")
    names = table.locator("tbody").first.locator("th")
    for heading, order in [("ILC", 1), ("ILC", -1), ("Overall", 1), ("Overall", 1)]:
        table.get_by_role("button", name=heading).click()
        assert [name.rstrip("123,") for name in names.all_text_contents()] == ["able", "letters_only"][
            ::order
        ]
    page.click("nav >> text=Figures")
    page.locator("#figures img").first.evaluate("image => image.decode()")
    assert page.locator("#figures img").count() == 21


def test_the_filters_find_what_the_score_files_hold(page, results):
    with chdir(results.parent):
        scores = read_scores("letters_only", "choice")
    for outcome, count in Counter(score.outcome for score in scores).items():
        cards, seen = choose(page, dataset="choice", model="letters_only", outcome=outcome), []
        expect(page.locator("#count")).to_contain_text(f" of {count}")
        while True:
            seen += cards.locator("h3 small").all_text_contents()
            if page.is_disabled("#next"):
                break
            page.click("#next")
            cards = choose(page)
        assert sorted(seen) == sorted(score.id for score in scores if score.outcome == outcome)
    expect(choose(page, outcome="", subset="image_quality")).to_have_count(2)


def test_a_card_shows_prompt_reply_truth_and_reasons_as_text(page):
    card = choose(page, dataset="own", subset=ODD_SUBSET, outcome="wrong").first
    assert [field(card, name).text_content() for name in ("Reply", "Read", "Truth")] == ["A", "A", "B"]
    assert MARKUP in field(card, "Prompt").text_content()
    card = choose(page, subset="words").first
    assert field(card, "Reply").text_content() == MARKUP
    assert field(card, "Judge strict").text_content() == f"COR 1  Because {MARKUP}"
    assert card.locator("canvas").count() == 1
    expect(page.locator("#remarks")).to_contain_text(
        re.compile("blind: shown no media; .*the judge lenient cannot tell")
    )
    assert page.locator("#items img, #items b, #leaderboard b").count() == 0


@pytest.mark.parametrize(
    ("menus", "name"),
    [
        ({"dataset": "dynbench", "outcome": "partial"}, "Masks"),
        ({"dataset": "dynamicvl", "subset": "SCD-Adjacent"}, "Predicted"),
    ],
)
def test_masks_are_painted(page, menus, name):
    canvas = field(choose(page, **menus).first, name).locator("canvas").first
    pixels = np.reshape(
        canvas.evaluate("c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]"), (-1, 4)
    )
    assert 0 < np.mean(pixels[:, 0] != pixels[:, 2]) < 0.9  # the rest is grey


def test_the_page_decodes_masks_as_the_library_does(page):
    mask = np.random.default_rng(0).random((40, 70)) < np.linspace(-0.5, 1.5, 70)
    layer = [0, 0, {"size": mask.shape, "counts": encode(mask).counts}]
    assert page.evaluate("layer => [...classesOf([layer], 70, 40)]", layer) == mask.ravel().tolist()


def test_a_page_without_its_folder_says_so(browser, results, tmp_path):
    page = browser.new_page()
    page.goto(f"{(tmp_path / shutil.copy(results / 'report.html', '.')).as_uri()}#items")
    expect(page.locator("#cards")).to_contain_text('Keep the folder "report" beside this page')
