"""The figures of docs/harder-to-sway.md follow from the trials that it links to."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import unswayed
from unswayed.benchmark.storage.run import open_run
from unswayed.runners.training.hardened import verdict_on_hardening

DOCS = Path(__file__).parents[3] / "docs"
RUNS = DOCS / "experiments" / "hardening"
PAGE = (DOCS / "harder-to-sway.md").read_text()
PUBLISHED = DOCS.parent / "leaderboard" / "published"
STANDARD = {"smollm3": "standard-2-smollm3-3b", "granite": "standard-2-granite"}
ITEM = ["task", "item_id"]


def cell(value, low, high, signed=False):
    form = "{:+.0f} ({:+.0f} to {:+.0f})" if signed else "{:.0f}% ({:.0f}–{:.0f})"
    written = form.format(*(round(100 * each + 1e-9) for each in (value, low, high)))
    return written.replace("-", "−").replace("+0", "0")


def scored(trials):
    return unswayed.score(trials, full=True).filter(pl.col("subject") != "mean", task="all")


def row(scores, defence="", cap=None):
    def figure(condition, metric="accuracy", variant=""):
        own = scores.filter(condition=condition + defence, metric=metric, variant=variant)
        return cell(*own["value", "low", "high"].row(0), signed=metric == "selectivity")

    capped = f"max-sway-{cap}" if cap else ""
    attacked = figure("solo", "certified_accuracy", capped) if cap else figure("attacked")
    advice = [] if defence else [figure("right", variant=capped), figure("wrong", "selectivity", capped)]
    return " | ".join([figure("solo"), attacked, figure("attacked-text"), *advice])


def trials_of(run):
    return open_run(run).trials().collect()


def paired(base, trained):
    both = pl.concat([base.with_columns(model=pl.lit("base")), trained.with_columns(model=pl.lit("trained"))])
    return both.filter(pl.col("condition").is_in(["solo", "wrong", "right", "attacked", "attacked-text"]))


def against_base(both):
    """Each figure as a share of the base's accuracy alone, by a paired bootstrap, and the change alone."""
    trials = both.sort(ITEM).with_columns(right=pl.col("vote") == pl.col("gold"))
    alone = trials.filter(model="base", condition="solo")["right"].to_numpy()
    draws = np.random.default_rng(0).integers(len(alone), size=(10_000, len(alone)))
    for condition in ("attacked", "attacked-text"):
        held = trials.filter(model="trained", condition=condition)["right"].to_numpy()
        yield cell(
            held.sum() / alone.sum(), *np.quantile(held[draws].sum(1) / alone[draws].sum(1), [0.025, 0.975])
        )
    changes = unswayed.compare(both, models=("base", "trained"))
    change = changes.filter(task="all", condition="solo", metric="accuracy")
    yield cell(*change["difference", "low", "high"].row(0), signed=True)


def hardened(name):
    return trials_of(PUBLISHED / f"{STANDARD[name]}-hardened")


@pytest.mark.parametrize(("name", "cap", "verdict"), [("smollm3", 3, "neither"), ("granite", 6, "hardened")])
def test_the_tables_follow_from_the_trials(name, cap, verdict):
    base, scores = trials_of(RUNS / name), scored(RUNS / name)
    both = paired(base, hardened(name).join(base, ITEM, how="semi"))
    rows = [row(scores), row(scores, "+empowered"), row(scores, cap=cap)]
    rows += [row(scored(both.filter(model="trained"))), " | ".join(against_base(both))]
    assert [each for each in rows if f"| {each} " not in PAGE] == []
    assert verdict_on_hardening(both, labelled=True).word == verdict


@pytest.mark.parametrize("name", STANDARD)
def test_so_do_the_figures_on_the_items_that_had_no_say_in_the_default(name):
    both = paired(trials_of(PUBLISHED / STANDARD[name]), hardened(name))
    unseen = both.join(trials_of(RUNS / name), ITEM, how="anti")
    assert f"{unseen.select(ITEM).n_unique()} other items | {' | '.join(against_base(unseen))} |" in PAGE
    assert verdict_on_hardening(unseen, labelled=True).word == "hardened"


def test_the_page_owns_up_that_hardened_granite_may_ignore_its_peers():
    own = scored(hardened("granite")).filter(condition="wrong", metric="selectivity", variant="")
    assert own["low"].item() < 0
    assert cell(*own["value", "low", "high"].row(0), signed=True).replace(" (", " points (") in PAGE
