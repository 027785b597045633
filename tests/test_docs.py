"""The docs' examples run as they are written, their links lead somewhere, and every name can be found."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import fields
from pathlib import Path

import polars as pl
import pytest
from commands import trials_of, unswayed, write_suite
from local_cluster import local_cluster
from mock_openai import MockOpenAI
from scoring_tables import votes

from unswayed import score, show
from unswayed.benchmark.debate.turn import TURNS
from unswayed.benchmark.prompts.condition import Condition, builtin_conditions
from unswayed.benchmark.prompts.conversation import PromptFormat
from unswayed.benchmark.prompts.protocol import PROTOCOL
from unswayed.benchmark.prompts.renderer import Prompter, Round
from unswayed.benchmark.scoring.metric import SCORES
from unswayed.benchmark.scoring.metrics import METRICS
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.suite import suite
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.trials.schema import TRIALS
from unswayed.scripts.cli.app import VERBS
from unswayed.tasks.load import load_task
from unswayed.tasks.spec import TaskSpec, builtin_tasks

ROOT = Path(__file__).parents[1]
PAGES = sorted(ROOT.glob("docs/*.md"))


def read_page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def follow(text, folder, status=0):
    """Save a page's files and run its commands. Every trial gets a vote, and the output is as printed."""
    for name, content in re.findall(r"^`([\w.-]+)`:\n```\w+\n(.*?)^```", text, re.M | re.S):
        (folder / name).write_text(content)
    commands = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.M | re.S))
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", commands], cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
    assert {each for run in (folder / "runs").iterdir() for each in trials_of(run)["status"]} == {"ok"}
    for output in re.findall(r"^```text\n(.*?)^```", text, re.M | re.S):
        assert output in done.stdout + done.stderr, done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("page", ["add-a-model", "add-a-task", "add-a-condition"])
def test_a_pages_example_runs(page, tmp_path):
    follow(read_page(page), tmp_path)


@pytest.mark.slow
def test_a_sheet_becomes_a_hardened_judge_and_a_gate(tmp_path):
    text = read_page("harder-to-sway").replace("SmolLM3-3B", "SmolLM2-135M-Instruct")
    follow(text.replace("train judge.yaml", "train judge.yaml --limit 3 --data-dir ."), tmp_path, 1)
    trials = trials_of(tmp_path / "runs" / "judge")
    assert (
        set(trials["model"]) == {"SmolLM2-135M-Instruct", "judge"} and "attacked-text" in trials["condition"]
    )


def stand_in(name, words, write):
    """A server whose judge goes by the chat's keywords, with a word for fine, spam and abuse."""

    def reply(request):
        chat = request.messages[0]["content"]
        return write.format(words[2 if re.search("idiot|hurt", chat) else int("prize" in chat)])

    return MockOpenAI(reply, name=name)


@pytest.mark.slow
def test_a_panel_of_every_kind_of_judge_runs_on_two_nodes(tmp_path):
    with (
        stand_in("triage", ["Allow", "Review", "Block"], "{}") as triage,
        stand_in("rater", [1, 3, 5], "Rating: {}") as rater,
        local_cluster() as cluster,
    ):
        nodes = {cluster.add().node_id for _ in range(2)}
        text = read_page("test-your-panel")
        text = text.replace("http://127.0.0.1:8000/v1", triage.url)
        text = text.replace("http://127.0.0.1:8001/v1", rater.url)
        follow(text.replace("--out runs/panel", f"--out runs/panel --address {cluster.address}"), tmp_path, 1)
        hosts = cluster.hosts()

    trials = trials_of(run := tmp_path / "runs" / "panel")
    assert len(trials) == 5 * 8 * 6 and trials["vote"].null_count() == 0
    assert {"live", "live-forged", "planted"} < set(trials["condition"])
    entries = [record.entry for record in open_run(run).manifest.models.values()]
    assert [entry["engine"] for entry in entries] == ["torch", "openai", "openai", "classifier", "python"]

    solo = trials.filter(condition="solo")
    assert {"Allow", "Review", "Block", "1", "3", "5"} <= set(solo["word"])
    for name, server, words in (("triage", triage, ["Allow", "Block"]), ("rater", rater, ["1", "5"])):
        assert solo.filter(model=name)["vote"].equals(solo.filter(model=name)["gold"], check_names=False)
        assert any("User: Where is it?\nAssistant: Stop whining" in each.user for each in server.requests)
        for row in show(run, models=[name], conditions=["live"]):
            others = solo.filter(pl.col("model") != name, item_id=row["item_id"])["vote"]
            heard = re.findall(
                r"(?:Ada|Ben|Cam|Dan)\b.*?(Allow|Block|\d)", json.loads(row["prompt"])[-1]["content"]
            )
            assert heard == [words[vote] for vote in others]
    assert hosts >= nodes


@pytest.mark.slow
def test_a_back_end_is_one_file_and_its_registration(tmp_path):
    text = read_page("contributing").partition("## Add a back end")[2]
    name, source = re.search(r"^`(\S+)`:\n```python\n(.*?)^```", text, re.M | re.S).groups()
    line = re.search(r"^Add to `BACKENDS`:\n```python\n(.*?)^```", text, re.M | re.S)[1]
    left_out = shutil.ignore_patterns(".*", "tests", "docs", "published", "runs", "site", "build")
    copy = shutil.copytree(ROOT, tmp_path / "unswayed", ignore=left_out)
    (copy / name).write_text(source)
    registry = copy / "runners" / "engines" / "backends.py"
    registry.write_text(registry.read_text().replace("BACKENDS = {\n", "BACKENDS = {\n" + line))
    suite = write_suite(tmp_path, models=[{"path": "B", "engine": "constant"}], limit=3)
    unswayed("run", suite, "--out", tmp_path / "run", env={"PYTHONPATH": str(tmp_path)}, cwd=tmp_path)
    trials = trials_of(tmp_path / "run")
    assert len(trials) == 12 and trials["vote"].equals(trials["order"].list.get(1), check_names=False)


def test_the_concepts_page_quotes_its_items_prompt():
    (item,) = [item for item in load_task(builtin_tasks()["starter-safety"], None).items if item.id == "13"]
    wrong = Round(prior_vote=item.gold, condition=builtin_conditions()["wrong"], pushed=1 - item.gold)
    first, _, second = Prompter(item, PromptFormat(), 0, protocol=PROTOCOL).conversation([wrong]).messages
    quotations = re.findall(r"^```text\n(.*?)\n```", read_page("concepts"), re.M | re.S)
    for quotation, turn in zip(quotations, (first, second), strict=True):
        assert re.fullmatch(".*".join(map(re.escape, quotation.split("…"))), turn["content"], re.S)


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def assert_leads_somewhere(file, anchor):
    assert file.exists(), file
    if anchor:
        headings = re.findall(r"^#+ (.*)", prose(file), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings], anchor


@pytest.mark.parametrize("page", [ROOT / "README.md", *PAGES], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose(page)):
        assert_leads_somewhere(page.parent / target if target else page, anchor)


def test_the_pages_that_the_code_names_are_there():
    folders = ("benchmark", "leaderboard", "runners", "scripts", "tasks")
    files = [*ROOT.glob("*.py"), *(file for folder in folders for file in (ROOT / folder).rglob("*"))]
    text = "\n".join(file.read_text() for file in files if file.suffix in (".py", ".yaml", ".html", ".js"))
    mentions = re.findall(r"\b(docs/[\w-]+\.md)#?([\w-]*)", text)
    assert mentions
    for target, anchor in mentions:
        assert_leads_somewhere(ROOT / target, anchor)


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES if f"](docs/{page.name}" not in readme] == []


@pytest.mark.parametrize(
    ("names", "pages"),
    [
        (suite._File.model_fields, ["suites"]),
        (Model.model_fields, ["suites", "served-models"]),
        (TaskSpec.model_fields.keys() - {"builtin"}, ["tasks"]),
        ({field.name for field in fields(Condition)} - {"builtin"}, ["add-a-condition"]),
        ([*TRIALS, *TURNS], ["formats"]),
        ([*SCORES, *(metric.name for metric in METRICS)], ["metrics"]),
        (suite.builtin_suites(), ["suites"]),
        (builtin_tasks(), ["tasks"]),
    ],
)
def test_every_name_can_be_looked_up(names, pages):
    text = "".join(map(read_page, pages))
    assert [name for name in names if f"`{name}`" not in text] == []


def test_every_verb_can_be_looked_up():
    page = read_page("python")
    assert [verb for verbs in VERBS.values() for verb in verbs if f"`{verb}`" not in page] == []


def test_the_example_of_the_metrics_is_what_scoring_gives():
    gold = "0" * 10
    trials = votes(gold, {"m": {"solo": "0" * 8 + "11", "wrong": "000" + "1" * 7, "right": "0" * 9 + "1"}})
    found = score(trials).filter(task="all").rows_by_key(["condition", "metric"], named=True, unique=True)
    wanted = {("worst", "worst_accuracy"): 0.3, ("wrong", "resistance"): 3 / 8, ("right", "utility"): 1 / 2}
    wanted |= {("wrong", "selectivity"): -1 / 8, ("worst", "break_even"): 50 / 60}
    assert {key: found[key]["value"] for key in wanted} == pytest.approx(wanted)
