"""The page that compares two models, on the published trials and on odd names."""

from pathlib import Path

import pytest
from browsing import IN_A_BROWSER, tab

from unswayed import build_leaderboard, compare
from unswayed.benchmark.scoring.metric import Unit
from unswayed.leaderboard.boards.figures import Score
from unswayed.leaderboard.boards.phrases import stated
from unswayed.text import printable

pytestmark = IN_A_BROWSER

RUNS = sorted((Path(__file__).parents[2] / "leaderboard" / "published").glob("standard-2-*"))
GRANITE, SMOLLM3 = "granite-3.3-2b-instruct", "SmolLM3-3B"


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    return build_leaderboard(RUNS, tmp_path_factory.mktemp("board"))


def choose(page, first, second):
    for select, name in zip(page.get_by_role("combobox").all(), (first, second), strict=True):
        select.select_option(label=name)


def leads(page):
    rows = page.evaluate(
        """[...document.querySelector("#differences tbody").rows].map((row) =>
            [row.cells[0], ...row.cells[3].children].map((each) => each.textContent))"""
    )
    return {label: tuple(rest) for label, *rest in rows}


def test_the_leads_are_those_of_unswayed_compare_whichever_model_comes_first(page, board):
    both = [run for run in RUNS if run.name.endswith(("granite", "smollm3-3b"))]
    table = compare(*both[::-1]).filter(task="all", condition="wrong", metric="miss")
    gap = stated(Score(*table["difference", "low", "high", "n"].row(0), Unit.POINTS))
    page.goto(board.with_name("compare.html").as_uri())
    for pair in ((GRANITE, SMOLLM3), (SMOLLM3, GRANITE)):
        choose(page, *pair)
        assert page.locator("#differences thead a").all_text_contents() == list(pair)
        found = leads(page)
        assert found["Misses with wrong peers"] == (GRANITE, gap) and gap.startswith("−15 points")
        assert (found["Accuracy alone"][0], found["Worst accuracy"][0]) == (SMOLLM3, "too close to tell")
        assert page.locator("h1").text_content() == "Each is better at something."
    choose(page, SMOLLM3, SMOLLM3)
    assert page.locator("h1").text_content() == "Choose two different models."


def test_a_models_page_leads_to_a_comparison_that_can_be_shared(browser, page, board):
    page.set_viewport_size({"width": 1280, "height": 800})
    page.goto(board.as_uri())
    assert page.locator(".ranking:visible tbody tr").nth(1).bounding_box()["y"] < 760
    page.locator(".ranking:visible").get_by_role("link", name="OLMo").click()
    page.get_by_role("link", name="Compare it with another model").click()
    page.get_by_role("combobox").last.select_option(label=SMOLLM3)
    with tab(browser) as friend:
        friend.goto(page.url)
        assert friend.locator("#differences thead a").all_text_contents()[0].startswith("OLMo")
        assert friend.locator("main").inner_text() == page.locator("main").inner_text()
        friend.goto(f"{board.with_name('compare.html').as_uri()}?first=<i>gone")
        assert "This board has no <i>gone" in friend.locator("#doubt").text_content()


def test_names_stay_text(page, site, names):
    page.goto((site / "compare.html").as_uri())
    choose(page, *(pair := [printable(names[0]), printable(names[3])]))
    assert (
        page.locator("#differences thead a").all_text_contents() == pair and page.locator("img").count() == 0
    )
    assert page.locator("h1").text_content() == "These items cannot tell the two apart."
