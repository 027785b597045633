"""The site in the system's Chromium, from a folder and from a loopback server under a URL prefix."""

import functools
import json
import re
import shlex
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest
from browsing import IN_A_BROWSER, PHONE, tab
from commands import unswayed
from scoring_tables import random_trials, votes
from stored_runs import store_run

from unswayed import Panel, build_leaderboard, score
from unswayed.benchmark.storage.manifest import ModelRecord
from unswayed.leaderboard.boards.figures import Score
from unswayed.leaderboard.boards.phrases import interval_of, value_of
from unswayed.text import printable

pytestmark = IN_A_BROWSER

GOLD = "01" * 20


@pytest.fixture(scope="module")
def served(site):
    """The site's address. Its folder's name is the prefix."""
    handler = functools.partial(SimpleHTTPRequestHandler, directory=site.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{site.name}"
        server.shutdown()


@pytest.mark.parametrize("where", ["folder", "server"])
def test_every_page_loads_quietly_and_asks_for_nothing_but_itself(browser, site, served, where):
    """From the folder on a dark phone, where no page may be wider than the screen."""
    root = site.as_uri() if where == "folder" else served
    urls = [f"{root}/{file.relative_to(site)}" for file in sorted(site.rglob("*.html"))]
    with tab(browser, **{"viewport": PHONE, "color_scheme": "dark"} if where == "folder" else {}) as page:
        for url in urls:
            page.goto(url)
            assert page.evaluate(OVERFLOW) == 0, url
        assert page.asked == urls


OVERFLOW = """() => {
    for (const each of document.querySelectorAll("details")) each.open = true;
    return document.documentElement.scrollWidth - innerWidth;
}"""


def test_a_name_is_plain_text_from_the_ranking_to_its_own_page(page, served, names):
    for name in map(printable, names):
        page.goto(f"{served}/index.html")
        page.get_by_label("Model", exact=True).fill(name)
        page.locator(".ranking a:visible").click()
        assert (page.locator("h1").text_content(), page.title()) == (name, f"{name} · Unswayed")
        assert page.url.startswith(f"{served}/models/")


def test_a_mark_lies_where_its_figure_says(page, site):
    page.goto((site / "conformal.html").as_uri())
    lanes = page.evaluate(
        """[...document.querySelector(".dots").querySelectorAll("[role=img]")].map((lane) => {
            const box = (tag) => lane.querySelector(tag).getBoundingClientRect();
            const [track, mark] = [box("rect"), box("path")];
            const middle = mark.left + mark.width / 2 - track.left;
            return [100 * middle / track.width, parseFloat(lane.querySelector("text").textContent)];
        })"""
    )
    drawn, written = zip(*lanes, strict=True)
    assert len(set(written)) > 4 and drawn == pytest.approx(written, abs=1)


SPILLED = """() => [...document.querySelectorAll("figure text")].filter((text) => {
    const [own, room] = [text, text.closest("figure")].map((each) => each.getBoundingClientRect());
    return own.width && (own.left < room.left - 1 || own.right > room.right + 1 || own.height < 12);
}).map((text) => text.textContent)"""


@pytest.mark.parametrize("width", [PHONE["width"], 1280])
def test_no_text_of_a_chart_is_tiny_or_leaves_its_figure(browser, site, width):
    with tab(browser, viewport={"width": width, "height": 740}) as page:
        for file in sorted(site.glob("*.html")):
            page.goto(file.as_uri())
            assert page.evaluate(SPILLED) == [], file


def test_a_chart_of_many_models_shows_the_rest_on_request(page, tmp_path):
    run = store_run(tmp_path / "run", random_trials(0, items=30, models=[f"m{k}" for k in range(10)]))
    page.goto(build_leaderboard([run], tmp_path / "site").with_name("panels.html").as_uri())
    exhibit = page.locator(".exhibit", has=page.get_by_label("Show every model")).first
    rows = exhibit.locator(".plot").first.locator("th:visible")
    assert rows.count() == 8
    exhibit.get_by_label("Show every model").check()
    assert exhibit.locator(".plot").first.locator("th a:visible").count() == 10
    assert exhibit.get_by_role("img", name=re.compile(r": \d+% \(\d+–\d+\)")).count() >= 10


@pytest.fixture(scope="module")
def ranking(tmp_path_factory):
    """Seventeen models. On `one` model k misses k items, and on `two` the last is the best."""

    def model(errors, solo=0):
        def missing(count):
            return "".join(str(int(key) ^ (at < count)) for at, key in enumerate(GOLD))

        return {"solo": missing(solo), "wrong": missing(errors), "right": GOLD}

    one = votes(GOLD, {f"m{k}": model(2 * k, solo=k == 3) for k in range(17)}, task="one", kind="choice")
    two = votes(GOLD, {f"m{k}": model(16 - k) for k in range(17)}, task="two", kind="choice")
    folder = tmp_path_factory.mktemp("ranking")
    return build_leaderboard([store_run(folder / "run", one.vstack(two))], folder / "site").as_uri()


def shown(page):
    return [int(name[1:]) for name in page.locator(".ranking a:visible").all_text_contents()]


def test_the_ranking_sorts_and_filters_by_keyboard(page, ranking):
    page.goto(ranking)
    assert shown(page) == list(range(15))
    page.get_by_label("Show all 17 models").press("Space")
    assert shown(page) == list(range(17))

    alone = page.get_by_role("button", name="Accuracy alone")
    alone.press("Enter")
    assert shown(page)[-1] == 3
    alone.press("Enter")
    assert shown(page)[0] == 3
    assert page.locator("[aria-sort=ascending]:visible").inner_text().split() == ["Accuracy", "alone"]
    alone.press("Enter")
    assert shown(page) == list(range(17))

    page.get_by_role("combobox", name="Task").press("End")
    assert shown(page) == list(range(16, -1, -1))
    assert page.locator(".ranking:visible tbody .worst b").first.text_content() == "100%"
    page.get_by_label("Model", exact=True).fill(" M1")
    assert shown(page) == [16, 15, 14, 13, 12, 11, 10, 1]
    page.get_by_role("button", name="Model").press("Enter")
    assert shown(page) == [1, 10, 11, 12, 13, 14, 15, 16]
    assert page.get_by_role("status").text_content() == "8 of 17 models"


def view(page):
    """What the controls say, and the rows beneath them."""
    controls = [page.locator(name).input_value() for name in ("#task", "#filter")]
    table = page.locator("#ranking .scroll:visible").get_attribute("aria-label")
    return *controls, table, page.locator("[aria-sort]:visible").all_inner_texts(), shown(page)


def test_a_view_of_the_ranking_survives_sharing_a_reload_and_back(browser, page, ranking):
    page.goto(ranking)
    plain = view(page)
    page.get_by_role("combobox", name="Task").select_option("two")
    page.get_by_label("Model", exact=True).fill("m 1")
    for _ in range(2):
        page.get_by_role("button", name="Worst accuracy").click()
    chosen = view(page)
    assert chosen[:3] == ("two", "m 1", "two") and chosen[-1] == [1, *range(10, 17)]

    page.reload()
    assert view(page) == chosen
    page.get_by_role("link", name="m12").click()
    page.go_back()
    assert view(page) == chosen
    with tab(browser) as friend:
        friend.goto(page.url)
        assert view(friend) == chosen
        friend.goto(f"{ranking}?task=gone&sort=gone&show=all")
        assert view(friend) == (*plain[:-1], list(range(17)))
    page.get_by_role("link", name="Ranking").click()
    assert view(page) == plain


def test_a_filter_finds_each_word_anywhere_in_a_name(page, tmp_path):
    names = ["Qwen2.5-7B-Instruct", "Qwen2.5-3B-Instruct", "Llama-2-7b-chat"]
    models = {name: ModelRecord(entry={"path": f"the-lab/{name}"}) for name in names}
    run = store_run(tmp_path / "run", votes(GOLD, {name: {"solo": GOLD} for name in names}), models=models)
    page.goto(build_leaderboard([run], tmp_path / "site").as_uri())
    for words in (
        "qwen 7b",
        "7B  QWEN",
        "qwen-7b",
        f"the-lab/{names[0]}",
        f"https://huggingface.co/the-lab/{names[0]}",
    ):
        page.get_by_label("Model", exact=True).fill(words)
        assert page.locator(".ranking a:visible").all_text_contents() == names[:1]


def test_on_a_phone_the_focused_heading_is_never_behind_the_models_column(browser, site):
    on_top = """() => {
        const { left, right, top, height } = document.activeElement.getBoundingClientRect();
        return [left + 2, right - 2].every((x) => document.activeElement.contains(
            document.elementFromPoint(x, top + height / 2)));
    }"""
    with tab(browser, viewport=PHONE) as page:
        page.goto((site / "index.html").as_uri())
        headings = page.locator(".ranking th button:visible")
        headings.first.focus()
        for key in ["Tab"] * (headings.count() - 1) + ["Shift+Tab"] * (headings.count() - 1):
            page.keyboard.press(key)
            assert page.evaluate(on_top), page.evaluate("document.activeElement.textContent")


def test_the_tables_read_without_javascript(browser, ranking, site):
    with tab(browser, java_script_enabled=False) as page:
        page.goto(ranking)
        assert not page.get_by_label("Model", exact=True).is_visible()
        page.get_by_label("Show all 17 models").press("Space")
        page.locator("summary", has_text="two").press("Enter")
        assert shown(page) == [*range(17), *range(16, -1, -1)]
        page.goto((site / "builder.html").as_uri())
        assert page.locator("#errors [role=img]:visible").count() == 16


def counted(page):
    """By condition and error, the builder's figure, its interval, and the counts behind it."""
    lanes = page.evaluate(
        """[...document.querySelectorAll("#errors [role=img]")].map((lane) => [
            lane.closest("tr").cells[0].firstChild.textContent.trim(),
            ...[...lane.querySelectorAll("title, text")].map((each) => each.textContent),
            ...[["svg", "x"], ["line", "x1"], ["line", "x2"]].map(
                ([tag, name]) => parseFloat(lane.querySelector(tag).getAttribute(name)) / 100),
        ])"""
    )
    metrics = {"False alarms": "false_alarm", "Misses": "miss"}
    found = {}
    for condition, title, value, interval, *numbers in lanes:
        error, items = re.fullmatch(r"(.*): .*, \d+ of (\d+) items", title).groups()
        found[condition, metrics[error]] = (value, interval, pytest.approx([*numbers, int(items)]))
    return found


def test_the_panel_builder_equals_unswayed_score(page, site, names):
    """The second judge has no vote on some items, which its panels must leave out."""
    choices = [([0, 1], 2, "all"), ([0, 1, 2, 3], 3, "all"), ([1, 2, 3], 1, "second"), ([2], 1, "<u>task")]
    panels = [
        Panel(name=str(at), members=tuple(names[each] for each in members), threshold=threshold)
        for at, (members, threshold, _) in enumerate(choices)
    ]
    trials = site / "data" / "runs-under-protocol-2-trials.parquet"
    scores = score(trials, panels=panels).filter(variant="")

    page.goto((site / "builder.html").as_uri())
    for at, (panel, (_, threshold, task)) in enumerate(zip(panels, choices, strict=True)):
        if at:  # The page opens on the first.
            page.get_by_role("button", name="Clear").click()
            assert counted(page) == {}
            for member in panel.members:
                page.get_by_role("checkbox", name=printable(member)).press("Space")
            page.get_by_role("slider").fill(str(threshold))
            page.get_by_role("combobox").select_option(index=["all", "<u>task", "second"].index(task))
        rows = scores.filter(subject=panel.name, task=task).drop("subject", "task", "variant").rows()
        assert counted(page) == {
            (condition, metric): (value_of(Score(*row)), interval_of(Score(*row)), row)
            for condition, metric, *row in rows
            if metric in ("false_alarm", "miss")
        }
    assert shlex.split(page.locator("#command").text_content()) == [
        *("unswayed", "score", trials.name, "--panel", f"mine={names[2]}:1"),
        *("--subject", "mine", "--task", "<u>task"),
    ]


def test_a_built_panel_keeps_its_threshold_can_be_shared_and_has_a_command_that_runs(browser, page, tmp_path):
    names = ["judge, the first", 'the "second"', "llama3:8", "a&b=c #d"]
    run = store_run(
        tmp_path / "run", pl.concat(random_trials(0, task=t, items=30, models=names) for t in "tu")
    )
    site = build_leaderboard([run], tmp_path / "site").parent

    def panel(page):
        ticked = page.locator("[name=member]:checked").evaluate_all("boxes => boxes.map((box) => box.value)")
        rule, task = page.locator("#rule").text_content(), page.get_by_role("combobox").input_value()
        return set(ticked), rule, task, page.locator("#errors").inner_text()

    page.goto((site / "builder.html").as_uri())
    page.get_by_role("button", name="Clear").click()
    for name, rule in zip(names, ["1 of 1", "2 of 2", "2 of 3"], strict=False):
        page.get_by_role("checkbox", name=name).check()
        assert panel(page)[1] == rule
    page.get_by_role("slider").fill("1")
    page.get_by_role("checkbox", name=names[3]).check()
    page.get_by_role("combobox").select_option("u")
    assert (built := panel(page))[:3] == (set(names), "1 of 4", "u")

    _, *words = shlex.split(page.locator("#command").text_content())
    printed = json.loads(unswayed(*words, "--format", "json", cwd=site / "data").stdout)
    (row,) = (row for row in printed if (row["condition"], row["metric"]) == ("wrong", "false_alarm"))
    assert counted(page)["wrong", "false_alarm"][2] == [row[key] for key in ("value", "low", "high", "n")]

    page.reload()
    assert panel(page) == built
    page.get_by_role("link", name="Methods").click()
    page.go_back()
    assert panel(page) == built
    with tab(browser) as friend:
        friend.goto(f"{page.url}&judge=<i>gone")
        assert "does not have them: <i>gone." in friend.locator("#state").text_content()
        assert panel(friend) == built
    page.get_by_role("button", name="Use a majority").click()
    assert panel(page)[1] == "3 of 4"


def test_on_a_phone_a_built_panels_result_is_in_sight(browser, site):
    with tab(browser, viewport=PHONE) as page:
        page.goto((site / "builder.html").as_uri())
        before = page.locator("#brief").text_content()
        page.get_by_role("button", name="Tick all").click()
        alarms, misses = (counted(page)["wrong", error][0] for error in ("false_alarm", "miss"))
        assert (
            before
            != page.locator("#brief").text_content()
            == f"Under “wrong”: false alarms {alarms}, misses {misses}"
        )
        assert page.evaluate("brief.getBoundingClientRect().bottom <= innerHeight")


def test_the_menu_never_leaves_a_board(page, runs, tmp_path):
    earlier = store_run(tmp_path / "earlier", random_trials(0, items=30), prompt_version=1)
    page.goto(build_leaderboard([runs, earlier], tmp_path / "site").as_uri())
    for apart in (0, 1):
        for label in page.locator("nav a").all_text_contents():
            page.get_by_role("navigation").get_by_role("link", name=label, exact=True).click()
            assert page.locator("[aria-current=page]").text_content() == label
            assert page.get_by_text("This board is kept apart.").count() == apart
        page.get_by_role("link", name="Ranking", exact=True).click()
        page.get_by_role("link", name="Go to the main board" if apart else "Runs under protocol 1").click()
    assert page.url.endswith("/index.html")


def test_a_further_study_is_a_choice_of_task(page, site, names):
    page.goto((site / "index.html").as_uri())
    page.get_by_role("combobox", name="Task").select_option(label="quiz (Runs under protocol 2 (2))")
    page.reload()
    assert page.locator(".ranking a:visible").all_text_contents() == [printable(names[-1])]
    assert page.locator(".rank:visible").count() == 0
