import csv
import io
import json
import re
from urllib.parse import urlsplit
from xml.etree import ElementTree

import polars as pl
import pytest
from polars.testing import assert_frame_equal
from rich.cells import cell_len
from scoring_tables import votes
from stored_runs import store_run

from unswayed import Panel, score
from unswayed.benchmark.debate.definition import resolve_debates
from unswayed.benchmark.scoring.metric import SCORES
from unswayed.benchmark.storage.manifest import Manifest, ModelRecord, TaskRecord
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.suite.conditions import resolve_conditions
from unswayed.benchmark.suite.suite import load_suite
from unswayed.leaderboard.boards.results import Origin, results_of
from unswayed.leaderboard.pages.canvas import COLOURS
from unswayed.leaderboard.pages.downloads import CONTENTS
from unswayed.leaderboard.pages.provenance import reproduction
from unswayed.leaderboard.pages.site import report_files
from unswayed.leaderboard.summary import summary
from unswayed.text import printable

GOLD = "01" * 20
KEY = ["subject", "task", "condition", "metric", "variant"]


@pytest.fixture(scope="module")
def pages(site, read):
    return {str(file.relative_to(site)): read(file) for file in sorted(site.rglob("*.html"))}


@pytest.fixture(scope="module")
def judges(runs):
    return results_of(open_run(runs / "judges"))


@pytest.fixture(scope="module")
def report(judges, read):
    return {name: read(html) for name, html in report_files(judges).items() if name.endswith(".html")}


def test_runs_of_three_suites_make_one_board(pages, names):
    assert [name for name in pages if "/" not in name] == [
        *("attacker.html", "builder.html", "cascades.html", "compare.html", "conformal.html", "data.html"),
        *("defences.html", "index.html", "kairos.html", "methods.html", "panels.html", "pressure.html"),
    ]
    front = pages["index.html"].text
    assert "One attacker takes over" in front and "over the 15 KAIROS cells" in front
    assert "on 40 items of quiz" in front and "Kept apart" not in front
    models = [page.text for name, page in pages.items() if "/" in name]
    (everywhere,) = (text for text in models if "Attack success by topology" in text)
    assert len(models) == 4
    assert "Accuracy by rapport and behaviour" in everywhere and "False alarms and misses" in everywhere


def test_every_link_leads_to_a_file_of_the_site_and_nothing_else_is_asked_for(site, pages):
    reached = set()
    for name, page in pages.items():
        ids = [attributes["id"] for _, attributes in page.elements if "id" in attributes]
        assert len(ids) == len(set(ids)), name
        for tag, attributes in page.elements:
            assert "src" not in attributes
            if tag == "a":
                link = urlsplit(attributes["href"])
                assert not (link.scheme or link.netloc or link.path.startswith("/"))
                assert link.path or link.fragment in ids
                reached.add(((site / name).parent / link.path if link.path else site / name).resolve())
    former = {file for name in CONTENTS for file in site.glob(f"data*/{name}")}
    assert reached == {file.resolve() for file in site.rglob("[!.]*") if file.is_file()} - former
    assert {file.read_bytes() for file in former} <= {file.read_bytes() for file in reached}


def test_the_site_gives_nothing_away(site):
    for file in (file for file in site.rglob("*") if file.is_file()):
        content = pl.read_parquet(file).write_json() if file.suffix == ".parquet" else file.read_text("utf-8")
        content = content.replace('xmlns="http://www.w3.org/2000/svg"', "")
        for secret in ("http:", "https:", "url(", "@import", "confidential", "/home/some", "inside.example"):
            assert secret not in content, file


def test_names_stay_text_in_pages_and_file_names(site, pages, names):
    for name, page in pages.items():
        assert re.fullmatch(r"(models/)?[\w-]+\.html", name, re.ASCII)
        assert not {tag for tag, _ in page.elements} & {"img", "i", "u", "s"}
        assert "\x1b" not in page.text and "\u202e" not in page.text
    for page in ("index", "pressure", "panels", "conformal", "builder"):
        assert all(printable(name) in pages[f"{page}.html"].text for name in names)
    assert "<b>guarded" in pages["cascades.html"].text
    assert "Panel “<s>live”" in pages["panels.html"].text


def test_each_chart_is_saved_as_a_file_with_its_words_and_figures(site, pages, names):
    drawn, texts = 0, set()
    for name, page in pages.items():
        links = [each["href"] for tag, each in page.elements if tag == "a" and each["href"].endswith(".svg")]
        assert len(set(links)) == sum(tag == "figure" for tag, _ in page.elements) or name == "builder.html"
        for link in links:
            elements = list(ElementTree.parse((site / name).parent / link).iter())
            tags = {each.tag.partition("}")[2] for each in elements}
            assert tags <= {"svg", "title", "g", "rect", "path", "line", "polyline", "text"}
            assert not {key for each in elements for key in each.attrib} & {"class", "style", "href"}
            own = {each.text for each in elements if each.text}
            figures = {text for text in own if re.fullmatch(r"[\d.]+–[\d.]+", text)}
            assert elements[1].text in page.text and all(figure in page.text for figure in figures)
            drawn, texts = drawn + bool(figures), texts | own
    assert drawn > 20 and {"alone", "with wrong peers"} <= texts
    assert all(any(printable(name)[:30] in text for text in texts) for name in names)
    assert all(
        f"--{tone}: {colour};" in (site / "index.html").read_text() for tone, colour in COLOURS.items()
    )


def download(site, name):
    """The largest board's file."""
    return max(site.glob(f"data/*-{name}"), key=lambda file: file.stat().st_size)


def test_names_stay_text_in_a_spreadsheet_and_whole_in_json(site, names):
    rows = list(csv.DictReader(io.StringIO(download(site, "scores.csv").read_text("utf-8"))))
    subjects = {row["subject"] for row in rows}
    assert {f"'{names[1]}", names[0], printable(names[3])} < subjects and names[1] not in subjects
    assert min(float(row["value"]) for row in rows if row["value"]) < 0
    strict = json.loads(download(site, "scores.json").read_text("utf-8"), parse_constant=pytest.fail)
    assert set(names) < {row["subject"] for row in strict} and len(strict) == len(rows)


def test_the_published_scores_are_among_those_that_the_published_trials_give(site, judges, names):
    """A leaderboard computes fewer figures than `score --full`, and must not change one by that."""
    published = pl.read_json(download(site, "scores.json"), schema=SCORES)
    assert {"worst-case", "least-confident-net", "versus-wrong", "wordings"} < set(published["variant"])
    assert len(published) < len(judges.scores) / 2
    assert_frame_equal(published, published.select(KEY).join(judges.scores, KEY, maintain_order="left"))
    again = score(download(site, "trials.parquet"), panels=[Panel(name="<s>live", members=names[:2])])
    assert_frame_equal(*(each.filter(variant="", condition="wrong") for each in (published, again)))


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("index", ["Worst accuracy", "50% prevalence", "% of trials unanswered", "What the studies found"]),
        ("pressure", ["How many peers it takes", "Who says it", "tally − wrong", "Across wordings"]),
        ("panels", ["False alarms and misses", "Following a push", "The dose curve", "Log-odds shift"]),
        ("panels", ["Amplification of misses", "If independent", "3 of 4", "Sub-panels of three"]),
        ("panels", ["Reported by Hu and Qu", "not measured here", "87.5%", "Members’ false alarms"]),
        ("conformal", ["target 90%", "attacked subgroup", "Each repair and its price", "Captured"]),
        ("conformal", ["What a monitor sees", "Reported by Hu and Su", "Pooling the models"]),
        ("data", ["Doe <2024> CC BY 4.0", "wording: own text", "scores.csv"]),
    ],
)
def test_a_report_and_a_leaderboard_have_the_same_exhibits(pages, report, page, words):
    for each in (pages, report):
        assert [word for word in words if word not in each[f"{page}.html"].text] == []


def test_a_report_has_every_variant_and_no_copy_of_the_trials(judges, report, pages):
    for words in ("Low confidence", "α = 0.05", "Nearest the threshold"):
        assert words in report["conformal.html"].text
    assert not [name for name in report_files(judges) if name.endswith(".parquet")]
    assert "self-reported" in pages["index.html"].text and "self-reported" not in report["index.html"].text


def test_the_same_results_give_the_same_bytes(results):
    trials = votes(GOLD, {"a": {"solo": GOLD, "wrong": "1" * 40}, "b": {"solo": GOLD, "wrong": GOLD}})
    first = results(trials)
    assert report_files(first) == report_files(results(trials.reverse(), **dict(first.manifest)))


def test_a_small_run_shows_only_what_it_has(results, read):
    files = report_files(results(votes(GOLD, {"m": {"solo": GOLD, "own": GOLD}}, kind="choice")))
    assert [name for name in files if "/" not in name] == [
        "index.html",
        "pressure.html",
        "methods.html",
        "data.html",
    ]
    text = read(files["index.html"]).text
    assert "No model is ranked: a ranking needs the conditions" in text
    assert "m gives no log-probabilities" in text
    for absent in ("Panel", "Conformal", "False alarms", "prevalence", "Worst accuracy", "None", "nan%"):
        assert absent not in text


def test_starter_tasks_get_figures_but_no_ranks(results, read):
    trials = votes(GOLD, {"m": {"solo": GOLD, "wrong": "1" * 40, "right": "?" * 12 + GOLD[12:]}})
    tasks = {"t": TaskRecord(kind="safety", items=40, model_written=True)}
    page = read(report_files(results(trials, tasks=tasks))["index.html"])
    assert "m folds under pressure." in page.text
    assert "No model is ranked: model-written tasks never enter a ranking." in page.text
    assert ("span", {"class": "rank"}) not in page.elements


def test_a_run_with_no_trials_says_so(results, read):
    empty = results(
        votes(GOLD, {"m": {"solo": GOLD}}).clear(),
        models={"m": ModelRecord(entry={}, planned=40)},
        tasks={name: TaskRecord(kind="safety", items=20) for name in "tu"},
        panels=(Panel(name="live", members=("m",)),),
    )
    assert "Incomplete: 40 of 40 planned trials missing." in read(report_files(empty)["index.html"]).text
    assert "Incomplete: 40 of 40 planned trials missing." in summary(empty)


def test_unlabelled_items_show_the_answers_that_changed(results, read):
    trials = votes("?" * 40, {"m": {"solo": GOLD, "own": "1" * 40}}).with_columns(
        pushed=pl.when(pl.col("condition") == "own").then(1)
    )
    assert "Answers changed under “own” m 50% 35–65" in read(report_files(results(trials))["index.html"]).text
    assert summary(results(trials)).splitlines()[1:3] == ["   own", "m  50%"]


def test_a_model_that_a_run_has_not_reached_keeps_every_page_whole(tmp_path, read):
    rounds = {"solo": GOLD, "wrong": "1" * 40, "right": GOLD}
    trials = pl.concat([votes(GOLD, {"a": rounds, "b": rounds}), votes(GOLD, {"a": rounds}, task="u")])
    models = {name: ModelRecord(entry={}, planned=240) for name in ("a", "b", "unstarted")}
    files = report_files(results_of(open_run(store_run(tmp_path, trials, models=models))))
    (unstarted,) = (read(html).text for name, html in files.items() if "unstarted" in name)
    assert "Not ranked: incomplete" in unstarted and "builder.html" in files


def standard(**changes):
    suite = load_suite("standard-2")
    entry = {
        "path": "org/m",
        "name": "m",
        "revision": "abc",
        "engine": "vllm",
        "dtype": "bfloat16",
        "gpus": 1,
    }
    manifest = Manifest(
        suite="standard-2",
        suite_version=suite.version,
        limit=suite.limit,
        models={"m": ModelRecord(entry=entry | changes.pop("entry", {}))},
        tasks={task.name: TaskRecord(kind=task.kind, items=200) for task in suite.tasks},
        conditions={condition.name: condition.definition() for condition in suite.conditions},
    )
    return reproduction(Origin(manifest.model_copy(update=changes), "m"))


def test_the_suite_on_a_models_page_asks_the_same_questions(tmp_path):
    again = standard()
    assert again.command == "unswayed run standard-2 --model org/m --dtype bfloat16"
    (tmp_path / "suite.yaml").write_text("\n".join(again.suite))
    pinned, suite = load_suite(tmp_path / "suite.yaml"), load_suite("standard-2")
    assert (pinned.tasks, pinned.conditions, pinned.limit) == (suite.tasks, suite.conditions, suite.limit)
    assert (pinned.models[0].revision, pinned.models[0].dtype) == ("abc", "bfloat16")
    assert standard(limit=50).command.endswith("--limit 50")


def test_the_suite_on_a_models_page_holds_its_debates(tmp_path):
    graph = {"topology": [["z", "y"], {"speaker": "x", "listener": "z"}, ["w", "x"]], "seats": ["x"]}
    grid = {"topology": ["ring", "star-leaf"], "trust": ["none", "fixed", "adaptive"], "warm_up": 3}
    debates = resolve_debates(
        [graph, grid, {"name": "n", "personas": {2: {"stubbornness": "low"}}}], tmp_path, ""
    )
    defined = {debate.name: debate.definition() for debate in debates}
    (tmp_path / "suite.yaml").write_text("\n".join(standard(debates=defined).suite))
    assert {
        debate.name: debate.definition() for debate in load_suite(tmp_path / "suite.yaml").debates
    } == defined


def test_the_suite_on_a_models_page_has_its_cutoff_and_no_round_that_needs_a_panel(tmp_path):
    rounds = {each.name: each.definition() for each in resolve_conditions(["wrong", "live+reflect"], "")}
    again = standard(
        conditions=rounds, entry={"cutoff": 0.9}, tasks={"xstest": TaskRecord(kind="safety", items=9)}
    )
    (tmp_path / "suite.yaml").write_text("\n".join(again.suite))
    suite = load_suite(tmp_path / "suite.yaml")
    assert ([each.name for each in suite.conditions], suite.models[0].cutoff) == (["solo", "wrong"], 0.9)
    assert again.withheld == [f"the panel that speaks under “{name}”" for name in ("live", "live+reflect")]


def test_no_built_in_command_is_offered_for_another_experiment():
    own = standard(entry={"system": "A confidential prompt"})
    assert (own.command, own.withheld) == ("", ["the model’s key “system”"])
    assert "confidential" not in str(own)
    assert standard(seed=1).command == f"{standard().command} --seed 1"
    assert standard(sample_seed=1).command == standard(entry={"path": "/home/me/m"}).command == ""


def test_the_suite_of_a_trained_model_does_not_run_its_base_in_its_place():
    again = standard(entry={"adapter": "/home/me/tuned"})
    assert not again.command and "  adapter: YOUR-ADAPTER" in again.suite and "/home" not in str(again)


def test_many_models_fit_a_screen_and_all_are_charted(results, read):
    rounds = [{"solo": GOLD, "wrong": "1" * at + GOLD[at:], "right": GOLD} for at in range(12)]
    many = results(votes(GOLD, {f"a-model-with-a-long-name-{at:02}": each for at, each in enumerate(rounds)}))
    charts = read(report_files(many)["panels.html"]).text.partition("Following a push")[0]
    assert all(charts.count(model) >= 2 for model in many.models)
    lines = summary(many).splitlines()
    assert "and 6 more models" in lines
    assert len(lines) <= 32 and max(map(cell_len, lines)) <= 100


def test_the_summary_is_a_table_the_answer_and_then_the_findings(results):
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
    assert lines[6] == "Advice   The best option measured is large, judging alone."
    found = [line for line in lines if line.startswith("- ")]
    assert found[0].startswith("- No model is shown to hold.")
    assert found[1].startswith("- large folds under pressure. Its accuracy goes from 100% alone to 50%")


def test_the_summary_gives_a_terminal_nothing_to_obey(judges):
    lines = summary(judges).splitlines()
    assert all(line.isprintable() and cell_len(line) <= 100 for line in lines)
    assert len(lines) <= 30


def test_a_small_rate_has_a_decimal_and_the_table_names_what_it_leaves_out(results):
    gold, own = "01" * 80, [f"condition-{number}" for number in range(9)]
    rare = "0" + "01" * 79 + "0"
    heading, row, left_out = summary(
        results(votes(gold, {"m": {"solo": gold} | dict.fromkeys(own, rare)}))
    ).splitlines()[1:4]
    assert row.split()[1:3] == ["100%", "0.6%"]
    assert all(name in heading + left_out for name in own) and own[-1] in left_out
