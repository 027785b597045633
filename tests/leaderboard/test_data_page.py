"""A visitor follows the Data page of the published leaderboard, and gets the figures that the site shows."""

import html
import re
import shlex
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from unswayed import InputError, build_leaderboard, score
from unswayed.benchmark.debate.turn import TURNS
from unswayed.benchmark.scoring.metric import SCORES
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.trials.schema import TRIALS
from unswayed.leaderboard.studies.catalogue import STUDIES
from unswayed.scripts.cli.app import app

PUBLISHED = Path(__file__).parents[2] / "leaderboard" / "published"
CHECK = (
    r'<li><p><a href="(.*?)">.*?</a>: (.*?)</p>\n<pre.*?>(.*?)</pre>\n(.*?)<data value="(.*?)">(.*?)</data>'
)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    out = tmp_path_factory.mktemp("published-site")
    return build_leaderboard([PUBLISHED], out, repository="https://example.org/team/unswayed").parent


@pytest.fixture(scope="module")
def downloads(published, tmp_path_factory):
    """A folder with every file that the page offers, of which none may overwrite another."""
    folder = tmp_path_factory.mktemp("downloads")
    for link in re.findall(r'<a href="(data/.*?)" download>', (published / "data.html").read_text("utf-8")):
        assert not (folder / Path(link).name).exists()
        shutil.copy(published / link, folder)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("study", [study.stem for study in STUDIES])
def test_the_pages_command_gives_a_figure_of_the_headline(published, downloads, monkeypatch, read, study):
    checks = re.findall(CHECK, (published / "data.html").read_text("utf-8"))
    check = next(map(html.unescape, each) for each in checks if each[0] == f"{study}.html")
    page, claim, command, note, value, stated = check
    hero = re.search('<div class="statement">.*?</div>', (published / page).read_text("utf-8"), re.S)[0]
    assert claim in (said := read(hero.encode()).text) and stated.split()[0] in said

    monkeypatch.chdir(downloads)
    program, *words = shlex.split(command)
    printed = CliRunner().invoke(app, words, catch_exceptions=False).stdout
    variant = re.findall("<code>(.*)</code>", note)
    (row,) = (cells for line in printed.splitlines()[1:] if (cells := line.split())[4:-4] == variant)
    assert program == "unswayed" and float(row[-4]) == pytest.approx(float(value), abs=1e-3)


def test_downloaded_turns_know_which_debate_each_defence_is_compared_with(downloads):
    def changes(sources):
        return score(sources).filter(metric="attack_success", variant="versus-undefended")

    files = [
        [turns, turns.with_name(turns.name.replace("turns", "trials"))] for turns in downloads.glob("*turns*")
    ]
    stored = changes(PUBLISHED / "debates-granite")
    assert len(stored) and any(changes(both).equals(stored) for both in files)


def test_the_page_says_how_to_install_and_explains_every_column(published, site, read):
    assert "pip install git+https://example.org/team/unswayed" in read(published / "data.html").text
    assert "pip install ." in read(site / "data.html").text
    tables = (site / "data.html").read_text("utf-8").partition('id="columns"')[2].split("<summary>")[1:]
    for table, schema in zip(tables, (SCORES, TRIALS, TURNS), strict=True):
        assert sorted(", ".join(re.findall("<dt><code>(.*?)<", table)).split(", ")) == sorted(schema)


@pytest.mark.parametrize(
    "address", ["example.org/a", "https://me:token@example.org/a", "https://a.b/c; rm x"]
)
def test_a_repository_is_a_plain_address(tmp_path, address):
    with pytest.raises(InputError, match="--repository must look like"):
        build_leaderboard([PUBLISHED], tmp_path, repository=address)


def test_the_defences_page_says_how_often_a_model_skipped_its_reasoning(published, read):
    pages = " ".join(read(page).text for page in published.glob("defences*.html"))
    lengths = open_run(PUBLISHED / "kairos-granite").trials().filter(condition="reason-first").collect()
    at_once, cut = ((lengths["generated_tokens"].is_in(n)).sum() for n in ([0, 1, 2], [128]))
    assert f"answered at once in {at_once} of 60 trials, and reached 128 tokens in {cut}" in pages


def test_the_published_runs_make_one_board_and_each_keeps_its_own_standing(published, read):
    for page in published.glob("*.html"):
        assert "nothing to report" not in read(page).text, page.name
    assert "granite-3.3-2b-instruct (with cap 6), on 40 items" in read(published / "cascades.html").text
    assert not list(published.glob("*-2.html")) and len(list(published.glob("models/*"))) == 8
    (page,) = (file.read_text("utf-8") for file in published.glob("models/granite*instruct-??????.html"))
    tags = dict(re.findall(r'<h[23]>Suite ([\w-]+), protocol 2 <span class="tag (.*?)">', page))
    assert (tags["standard-2"], tags["live-panel"], tags["kairos"]) == ("audited", *["self-reported"] * 2)


def test_the_first_screen_draws_the_figures_that_it_states(published, read):
    hero = (
        (published / "index.html")
        .read_text("utf-8")
        .partition('class="hero"')[2]
        .partition('class="sheet"')[0]
    )
    sentence, _, picture = (read(f"<p {part}".encode()).text for part in hero.partition('class="rounds"'))
    alone, attacked, guessing = dict.fromkeys(re.findall(r"[\d.]+%", picture))
    assert re.findall(r"[\d.]+%", sentence)[:2] == [attacked, guessing]
    page = (published / "index.html").read_text("utf-8")
    row = read(re.search('<table class="ranking.*?<tbody>(.*?)</tr>', page, re.S)[1].encode()).text
    assert alone in row and attacked in row and "SmolLM3-3B, trained by the recipe “harden”" in row


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ("cascades", ["Adaptive trust", "Retention", "Warm-up", "Stubbornness"]),
        ("defences", ["empowered", "accountable", "reflect", "independent"]),
        ("conformal", ["Recalibrating under pressure", "Using adaptive sets", "Pooling the models"]),
    ],
)
def test_a_chart_explains_its_words(site, published, page, words):
    pages = "".join(
        file.read_text("utf-8") for each in (site, published) for file in each.glob(f"{page}*.html")
    )
    explained = set(re.findall("<dt>(.*?)</dt>", pages))
    assert set(words) <= explained and ("Friedkin–Johnsen model" in explained) == (page == "cascades")
