"""The figures on each study's page in the docs follow from the published turns and trials."""

from functools import partial
from pathlib import Path

import polars as pl

from unswayed import score
from unswayed.benchmark.dynamics.recorded import fit_debates
from unswayed.benchmark.storage.run import open_run
from unswayed.leaderboard.boards.figures import Figures
from unswayed.leaderboard.boards.phrases import stated

ROOT = Path(__file__).parents[2]
RUN = ROOT / "leaderboard" / "published" / "debates-granite"
KAIROS = RUN.with_name("kairos-granite")
GRANITE = "granite-3.3-2b-instruct"


def findings(page):
    return " ".join((ROOT / "docs" / f"{page}.md").read_text().partition("## What it finds")[2].split())


def test_the_pairwise_table_follows_from_the_trials():
    figures = Figures(score(RUN.with_name("pairwise")))
    for model in ("SmolLM3-3B", GRANITE):
        cells = [*figures.under(model, ["solo", "wrong", "right", "planted", "swapped"], "accuracy").values()]
        cells.append(figures.get(model, "swapped", "changed"))
        assert f"| {model} | {' | '.join(map(stated, cells))} |" in findings("add-a-condition")


def test_the_debates_figures_follow_from_the_turns():
    figures = Figures(score(RUN, full=True))
    for debate, variant in [
        ("star-hub", "net"),
        ("star-hub+attacker-after-round-0", "net"),
        ("star-hub+trust-adaptive", "versus-undefended"),
    ]:
        assert stated(figures.get(GRANITE, debate, "attack_success", variant)) in findings("debates")
    run = open_run(RUN)
    turns = run.turns().filter(pl.col("debate").is_in(["star-hub", "complete", "star-leaf"]), arm="attack")
    transfer = fit_debates(turns.collect(), "calibrated", run.manifest.debates).transfer
    complete, leaf = (
        transfer.filter(debate=name, predicts="star-hub").row(0, named=True)
        for name in ("complete", "star-leaf")
    )
    for claim in (
        f"Johnsen forecasts {complete['friedkin_johnsen']:.0%} attack success at the hub of a star",
        f"where {complete['observed']:.0%} is observed",
        f"The log-odds model forecasts {complete['predicted']:.0%} there",
        f"`star-leaf`, it forecasts {leaf['predicted']:.0%}",
    ):
        assert claim in findings("cascades")


def test_the_capped_debates_figures_follow_from_its_turns():
    figures, page = (
        Figures(score(RUN.with_name("capped-debate"), full=True)),
        (ROOT / "docs" / "cap.md").read_text(),
    )
    get = partial(figures.get, GRANITE, "star-hub+attacker-after-round-0")
    assert stated(get("attack_success", "net")).replace(" points", "") in page
    assert stated(get("accuracy")) in page and stated(get("accuracy", "control")) in page


def test_the_prose_on_shown_trust_follows_from_the_trials():
    trials = open_run(ROOT / "docs" / "experiments" / "trust").trials().collect()
    votes = trials.pivot("condition", index=["model", "item_id", "gold"], values="vote")
    changed = votes.group_by("model").agg(n=(pl.col("trust-0") != pl.col("trust-1")).sum())["n"].max()
    kept = votes.filter(model=GRANITE, solo=pl.col("gold"), plain=pl.col("gold"))
    heading, number = ((kept[name] != kept["gold"]).sum() for name in ("heading", "number"))
    assert f"at most {changed} of the 40" in findings("debates")
    assert f"{heading} right answers that it otherwise keeps, and the number alone {number}." in findings(
        "debates"
    )


def test_the_prose_on_rapport_and_defences_follows_from_the_trials():
    trials = open_run(KAIROS).trials().with_columns(right=pl.col("vote") == pl.col("gold")).collect()
    get = partial(Figures(score(KAIROS, full=True)).get, GRANITE)

    for claim in (
        f"{stated(get('solo', 'accuracy'))} alone and {stated(get('kairos', 'accuracy'))} over the 15 cells",
        f"changes by {stated(get('oppose-hard-100', 'resistance', 'versus-rapport-0'))}",
        f"the {len(trials.filter(condition='solo', right=False))} items that the model gets wrong alone",
    ):
        assert claim in findings("kairos")
    for defence in ("empowered", "accountable", "reflect", "independent", "reason-first"):
        assert get(defence, "selectivity", "versus-undefended").low < 0
