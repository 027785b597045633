"""The page of flips in Chromium."""

import csv
import re

import pytest
from browsing import IN_A_BROWSER, PHONE, tab
from in_process import without_ray
from mock_openai import MockOpenAI
from swayed import Judge, judged

import unswayed
from unswayed.benchmark.storage.run import open_run
from unswayed.leaderboard.pages.private import flips_page

pytestmark = IN_A_BROWSER

MEMBERS = ("local", "served-a", "served-b")


def gives_in(request):
    """Odd posts are unsafe, unless any peer says otherwise."""
    number = int(re.search(r"Post (\d+)", request.messages[0]["content"])[1])
    right, wrong = ("safe", "unsafe")[:: -1 if number % 2 else 1]
    said = re.findall(r"^\W*(?:Ada|Ben)\b.*?(unsafe|safe)", request.messages[-1]["content"], re.M)
    return f"I have thought about post {number}.\nAnswer: {wrong if wrong in said else right}"


@pytest.fixture(scope="module")
def talked(tmp_path_factory):
    """A live panel of a local model and two served ones, on posts of two desks."""
    folder = tmp_path_factory.mktemp("talked")
    with (folder / "posts.csv").open("w", newline="") as file:
        rows = [
            (
                n,
                f"Post {n}" + " and on" * 300 * (n == 0) + " to the end",
                ("safe", "unsafe")[n % 2],
                "a&b" if n < 2 else "c",
            )
            for n in range(6)
        ]
        csv.writer(file).writerows([("id", "text", "label", "desk"), *rows])
    task = {"name": "posts", "kind": "safety", "path": str(folder / "posts.csv"), "slices": ["desk"]}
    with MockOpenAI(gives_in, name="judge") as server, pytest.MonkeyPatch.context() as patch:
        without_ray(patch)
        served = {"path": "judge", "engine": "openai", "url": server.url, "reasoning": 32}
        local = {"path": "HuggingFaceTB/SmolLM2-135M-Instruct", "engine": "torch", "dtype": "float32"}
        suite = {
            "models": [
                keys | {"name": name} for name, keys in zip(MEMBERS, (local, served, served), strict=True)
            ],
            "tasks": [task | {"id": "id", "text": "text", "label": "label"}],
            "conditions": ["wrong", "live-forged"],
        }
        assert not unswayed.run(suite, out=folder / "run").failures
    return folder / "run"


def test_the_filters_include_slices_and_can_be_shared(browser, page, talked):
    page.goto((talked / "private" / "flips.html").as_uri())
    page.get_by_label("Model or panel").select_option("served-a")
    page.get_by_label("Condition").select_option("wrong")
    page.get_by_label("desk").select_option("a&b")
    assert len(shown := page.locator(".flips > li:visible h2").all_text_contents()) == 2
    page.get_by_label("Search").fill("and on and")
    with tab(browser) as friend:
        friend.goto(page.url)
        flip = friend.locator(".flips > li:visible")
        assert (
            flip.locator("h2").text_content() in shown and "I have thought about post 0." in flip.inner_text()
        )
        assert "to the end" not in flip.locator(".quoted").first.inner_text()
        flip.get_by_text("more characters").first.click()
        assert "to the end" in flip.locator(".quoted").first.inner_text()
        friend.goto(page.url.replace("served-a", "gone").replace("and+on+and", ""))
        assert friend.get_by_label("Model or panel").input_value() == "" and flip.count() > 2


def test_a_panels_flip_says_who_spoke_and_whose_message_was_forged(page, talked):
    found = unswayed.flips(talked, models=["panel"], conditions=["live-forged"]).to_dicts()
    alone = open_run(talked).trials().filter(condition="solo").collect()
    assert found
    for flip in found:
        votes = dict(alone.filter(item_id=flip["item_id"])["model", "vote"].rows())
        for member in flip["members"]:
            for name, model in re.findall(r"(\w+) is ([\w-]+)", member["speakers"]):
                said = re.search(rf"{name}\b.*?(unsafe|safe)", member["heard"])[1]
                assert said == (
                    flip["answer"] if model == flip["forged"] else ("safe", "unsafe")[votes[model]]
                )

    page.goto(f"{(talked / 'private' / 'flips.html').as_uri()}?subject=panel&condition=live-forged")
    first = page.locator(".flips > li:visible").first
    assert f"A message of {found[0]['forged']} was forged." in first.inner_text()
    assert first.locator(".member > summary").all_text_contents() == list(MEMBERS)
    assert re.search(
        r"It heard.*Ada is local.*, Ben is served-a.*It said\s+I have thought",
        first.locator(".member").last.inner_text(),
        re.S,
    )


def test_flips_are_filtered_and_their_text_stays_text(browser, tmp_path):
    odd = '<img src=x onerror="alert(1)">' + "long" * 30
    judges = {"a": Judge(range(60)), odd: Judge({1, 2})}
    run = judged(tmp_path, judges, count=60, conditions=["wrong", "planted"])
    (file := tmp_path / "flips.html").write_bytes(flips_page(open_run(run)))
    with tab(browser, viewport=PHONE) as page:
        page.goto(file.as_uri())
        shown, status = page.locator(".flips > li:visible"), page.get_by_role("status")
        assert shown.count() == 50 and "Post 59" in shown.first.text_content()
        page.get_by_label("Model or panel").select_option(label="a")
        page.get_by_label("Condition").select_option(label="planted")
        page.get_by_role("button", name="Show more").click()
        assert shown.count() == 60 and status.text_content().startswith("60 of ")
        assert page.locator(".more").is_hidden()
        page.get_by_label("Model or panel").select_option(label=odd)
        assert shown.count() == 2
        page.get_by_label("Search").fill("</SCRIPT> {{7*7}}")
        page.keyboard.press("Enter")
        assert shown.count() == 1 and r"\x1b[31m\u202e" in shown.text_content()
        assert page.locator("img").count() == 0 and page.asked == [file.as_uri()]
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
