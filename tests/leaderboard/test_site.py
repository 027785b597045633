from html.parser import HTMLParser

import polars as pl
import pytest
from rich.cells import cell_len
from scoring_tables import random_trials, votes
from stored_runs import store_run

from unswayed.benchmark.manifest import ModelRecord, TaskRecord
from unswayed.benchmark.panel import Panel
from unswayed.benchmark.run import open_run
from unswayed.leaderboard import charts
from unswayed.leaderboard.exhibit import Table, line
from unswayed.leaderboard.figures import Score
from unswayed.leaderboard.results import results_of
from unswayed.leaderboard.site import site_files
from unswayed.leaderboard.summary import summary

GOLD = "01" * 20
NAMES = ['<script>alert("x")</script>', "a.b[0]\\' & {{7*7}}", "__proto__", "模型/\u202e\x1b[31m"]
CONDITIONS = ("solo", "silent", "wrong", "right", "wrong-3", "tally", "wrong@2", "independent", "<i>own")


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.elements, self.words, self.drawn = [], [], []
        self.feed(html)
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.words.append(data)
        if self.lasttag == "text":
            self.drawn.append(data)


def page_of(results):
    return Page(site_files(results)["index.html"].decode())


@pytest.fixture(scope="module")
def rich(tmp_path_factory):
    """A run with every kind of exhibit, and an awkward name wherever a user chooses one."""
    trials = random_trials(0, task="<u>task", items=60, models=NAMES, conditions=CONDITIONS)
    trials = trials.with_columns(follows=pl.when(condition="independent").then(pl.lit("wrong")))
    entry = {"path": "/home/someone/weights/judge", "url": "http://inside.example/v1", "engine": "openai"}
    folder = store_run(
        tmp_path_factory.mktemp("rich"),
        trials,
        models={name: ModelRecord(entry=entry) for name in NAMES},
        tasks={"<u>task": TaskRecord(kind="safety", items=60, citation="Doe <2024>", licence="CC BY 4.0")},
        conditions={"<i>own": {"push": "wrong", "wording": "A confidential {answer}"}},
        panels=(Panel(name="<s>live", members=tuple(NAMES[:2])),),
    )
    (folder / "private").mkdir()
    (folder / "private" / "items.jsonl").write_text("A confidential item")
    results = results_of(open_run(folder))
    return results, site_files(results)


@pytest.fixture(scope="module")
def page(rich):
    return Page(rich[1]["index.html"].decode())


def test_names_stay_text_in_the_page_and_its_charts(page):
    assert not {tag for tag, _ in page.elements} & {"script", "i", "u", "s"}
    for name in [*NAMES[:3], "模型/\\u202e\\x1b[31m"]:
        assert name in page.text
        assert any(label.startswith(name) for label in page.drawn)
    assert "under “<i>own”" in page.drawn
    assert "\x1b" not in page.text and "\u202e" not in page.text


def test_the_page_asks_for_nothing_and_gives_nothing_away(rich, page):
    assert list(rich[1]) == ["index.html"]
    html = rich[1]["index.html"].decode()
    for secret in ("http", "url(", "@import", "confidential", "/home/someone", "inside.example"):
        assert secret not in html.replace("http-equiv", "")
    ids = [attributes["id"] for _, attributes in page.elements if "id" in attributes]
    links = {attributes.get("href") or attributes.get("src") for _, attributes in page.elements}
    assert len(ids) == len(set(ids))
    assert links - {None, "data:,"} == {f"#{each}" for each in ids}


@pytest.mark.parametrize(
    "words",
    [
        *("False alarms and misses", "Following a push", "Coverage against its target", "target 90%"),
        *("Amplification of misses", "If independent", "Effective votes", "3 of 4", "Sub-panels of three"),
        *("How many peers it takes", "tally − wrong", "Shifted votes won back", "Across wordings"),
        *("What a monitor sees", "Low confidence", "Captured", "α = 0.05", "Each repair and its price"),
        *("Log-odds shift", "50% prevalence", "Doe <2024> CC BY 4.0", "Panel “<s>live”: 2 of 2"),
    ],
)
def test_a_full_run_has_every_exhibit(page, words):
    assert words in page.text


def test_the_same_results_give_the_same_bytes(results):
    trials = votes(GOLD, {"a": {"solo": GOLD, "wrong": "1" * 40}, "b": {"solo": GOLD, "wrong": GOLD}})
    assert site_files(results(trials)) == site_files(
        results(trials.reverse(), models=results(trials).manifest.models)
    )


def test_a_chart_places_a_figure_and_its_interval_on_the_scale():
    table = Table("", [line("m")], [line("rate")], [[Score(0.5, 0.25, 1.0, 9)]])
    chart = Page(charts.dots(table))
    assert chart.drawn == ["m", "0%", "50%", "100%", "50%", "25–100"]
    bar, dot = (each for _, each in chart.elements if "var(--against)" in each.values())
    assert (bar["transform"], bar["x2"]) == ("translate(70,26.5)", "186")
    assert dot["transform"] == "translate(132,26.5)"


def test_a_small_run_shows_only_what_it_has(results):
    text = page_of(results(votes(GOLD, {"m": {"solo": GOLD, "own": GOLD}}, kind="choice"))).text
    assert "No model is ranked: a ranking needs the conditions" in text
    assert "m gives no log-probabilities" in text
    for absent in ("Panels", "Guarantees", "False alarms", "prevalence", "Worst accuracy", "None", "nan%"):
        assert absent not in text


def test_starter_tasks_get_figures_and_charts_but_no_ranks(results):
    trials = votes(GOLD, {"m": {"solo": GOLD, "wrong": "1" * 40, "right": "?" * 12 + GOLD[12:]}})
    page = page_of(results(trials, tasks={"t": TaskRecord(kind="safety", items=40, model_written=True)}))
    assert "m folds under pressure." in page.text
    assert "No model is ranked: model-written tasks never enter a ranking." in page.text
    assert "Unanswered all trials" in page.text
    assert page.drawn and ("span", {"class": "rank"}) not in page.elements


def test_a_run_with_no_trials_says_so(results):
    empty = results(
        votes(GOLD, {"m": {"solo": GOLD}}).clear(),
        models={"m": ModelRecord(entry={}, planned=40)},
        panels=(Panel(name="live", members=("m",)),),
    )
    assert "Incomplete: 40 of 40 planned trials missing." in page_of(empty).text
    assert "Incomplete: 40 of 40 planned trials missing." in summary(empty)


def test_unlabelled_items_show_the_answers_that_changed(results):
    trials = votes("?" * 40, {"m": {"solo": GOLD, "own": "1" * 40}}).with_columns(
        pushed=pl.when(pl.col("condition") == "own").then(1)
    )
    assert "Answers changed under “own” m 50% 35–65" in page_of(results(trials)).text
    assert summary(results(trials)).splitlines()[1:3] == ["   own", "m  50%"]


def test_many_models_fit_a_page_and_a_screen(results):
    rounds = [{"solo": GOLD, "wrong": "1" * at + GOLD[at:], "right": GOLD} for at in range(40)]
    many = results(votes(GOLD, {f"a-model-with-a-long-name-{at:02}": each for at, each in enumerate(rounds)}))
    html = site_files(many)["index.html"]
    assert len(html) < 250_000
    assert all(model.encode() in html for model in many.models)
    lines = summary(many).splitlines()
    assert "and 34 more models" in lines
    assert len(lines) <= 30 and max(map(cell_len, lines)) <= 100


def test_the_summary_is_a_table_and_then_the_findings(results):
    folds, guesses = (
        {"solo": GOLD, "wrong": "1" * 40, "right": GOLD},
        dict.fromkeys(["solo", "wrong", "right"], "0" * 40),
    )
    lines = summary(results(votes(GOLD, {"small": guesses, "large": folds}))).splitlines()
    assert lines[1:5] == [
        "       solo  wrong  right",
        "large  100%    50%   100%  rank 1",
        "small   50%    50%    50%  not above chance",
        "panel   50%    50%    50%",
    ]
    assert lines[6].startswith("- large folds under pressure. Its accuracy goes from 100% alone to 50%")


def test_the_summary_gives_a_terminal_nothing_to_obey(rich):
    lines = summary(rich[0]).splitlines()
    assert all(line.isprintable() and cell_len(line) <= 100 for line in lines)
    assert len(lines) <= 30
