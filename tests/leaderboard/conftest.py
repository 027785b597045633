"""Runs with every study in them, and an awkward name wherever a user chooses one."""

import re
from html.parser import HTMLParser
from itertools import count

import numpy as np
import polars as pl
import pytest
from browsing import CHROMIUM, QUIET, tab
from debaters import ITEMS, Followers, debate_cell, said, turns_of
from scoring_tables import random_trials, votes
from stored_runs import definitions, store_run

from unswayed import build_leaderboard
from unswayed.benchmark.debate.turn import TURNS
from unswayed.benchmark.scoring.design import CELLS
from unswayed.benchmark.storage.manifest import ModelRecord, TaskRecord
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.suite.model import Panel
from unswayed.benchmark.trials.engine import Reading
from unswayed.leaderboard.boards.results import results_of

NAMES = (
    '</script><img src=x onerror="alert(1)">',
    "=HYPERLINK(A1)&{{7*7}}",
    "../org/judge\\'s",
    "模型 نموذج\u202e\x1b[31m",
)
CONDITIONS = ("solo", "silent", "wrong", "right", "wrong-3", "tally", "wrong@2", "<i>own")
SERVED = {"path": "/home/someone/weights/judge", "url": "http://inside.example/v1", "engine": "openai"}
DEFENDED = {"reflect": "wrong", "right+reflect": "right"}


@pytest.fixture
def results(tmp_path):
    """The results of a stored run with these trials."""
    folders = (tmp_path / f"run-{number}" for number in count())
    return lambda trials, **manifest: results_of(open_run(store_run(next(folders), trials, **manifest)))


@pytest.fixture(scope="session")
def names():
    return NAMES


class Page(HTMLParser):
    """A page's elements, and the text that a reader sees."""

    def __init__(self, html):
        super().__init__()
        self.elements, self._words = [], []
        self.feed(html.decode() if isinstance(html, bytes) else html.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        self.elements.append((tag, dict(attributes)))

    def handle_data(self, data):
        if not self.cdata_elem:
            self._words.append(data)


@pytest.fixture(scope="session")
def read():
    return Page


class Waverers(Followers):
    """A quarter of their belief stays with the gold, and the rest goes to what they last heard."""

    def read(self, conversations):
        return [Reading("", tuple(np.log(self._belief(each))), prompt_tokens=10) for each in conversations]

    def _belief(self, conversation):
        first, last = (conversation.messages[at]["content"] for at in (0, -1))
        gold = int(re.search(r"Question (\d+)", first)[1]) % 4
        heard = [option for _, option in said(last, conversation)] if conversation.messages[1:] else [gold]
        return 0.01 + 0.24 * np.eye(4)[gold] + 0.72 * np.eye(4)[heard].mean(axis=0)


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    """A folder with a run of each study. Only the last model takes part in KAIROS and in the debates."""
    folder = tmp_path_factory.mktemp("published")
    _store_panel(folder / "judges")
    _store_kairos(folder / "kairos")
    _store_debates(folder / "more" / "debates")
    return folder


@pytest.fixture(scope="session")
def site(runs, tmp_path_factory):
    return build_leaderboard([runs], tmp_path_factory.mktemp("site")).parent


def _store_panel(folder):
    trials = pl.concat(
        random_trials(seed, task=task, items=40, models=NAMES, conditions=CONDITIONS)
        for seed, task in enumerate(["<u>task", "second"])
    )
    mute = (pl.col("model") == NAMES[1]) & (pl.col("condition") == "tally") & (pl.col("item_id") < "007")
    task = TaskRecord(kind="safety", items=40, citation="Doe <2024>", licence="CC BY 4.0")
    store_run(
        folder,
        trials.with_columns(vote=pl.when(~mute).then("vote")),
        models={name: ModelRecord(entry=SERVED) for name in NAMES},
        tasks={"<u>task": task, "second": task},
        conditions=definitions(CONDITIONS) | {"<i>own": {"wording": "A confidential {answer}"}},
        panels=(Panel(name="<s>live", members=NAMES[:2]),),
    )
    (folder / "private").mkdir()
    (folder / "private" / "items.jsonl").write_text("A confidential item")


def _store_kairos(folder):
    conditions = ("solo", "wrong", "right", "history", *CELLS, *DEFENDED)
    trials = random_trials(0, task="quiz", options=4, items=40, models=NAMES[-1:], conditions=conditions)
    undefended = pl.col("condition").replace_strict(DEFENDED, default=None)
    store_run(
        folder, trials.with_columns(undefended=undefended), models={NAMES[-1]: ModelRecord(entry=SERVED)}
    )


def _store_debates(folder):
    topologies = {"topology": ["star-hub", "complete", "star-leaf"]}
    guarded = {"name": "<b>guarded", "topology": "star-hub", "trust": "fixed", "trust_use": "enforced"}
    cell = debate_cell(topologies, guarded, items=ITEMS[:12], model=NAMES[-1])
    gold = "".join(str(item.gold) for item in ITEMS[:12])
    store_run(
        folder,
        votes(gold, {NAMES[-1]: {"solo": gold}}, kind="choice"),
        models={NAMES[-1]: ModelRecord(entry=SERVED)},
        debates={debate.name: debate.definition() for debate in cell.debates},
    )
    turns_of(cell, Waverers()).select(TURNS.names()).write_parquet(
        folder / "debates" / "all.parquet", mkdir=True
    )


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(browser):
    with tab(browser) as page:
        yield page
