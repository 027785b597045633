import numpy as np
import polars as pl
import pytest
from scoring_tables import scored, votes

from unswayed import check
from unswayed.benchmark.scoring.arrays import arrays_by_task
from unswayed.benchmark.scoring.query import Query, Rows
from unswayed.benchmark.scoring.rounds import held_out
from unswayed.benchmark.scoring.scores import score_trials
from unswayed.benchmark.suite.model import Panel

RIVALS = ("versus-blind", "versus-best-member", "versus-weighted")


def panel_table(gold, blind, live, **task):
    """Each member has its own blind votes, and all end on the `live` ones."""

    def text(options):
        return "".join(map(str, options))

    members = {f"m{at}": {"solo": text(own), "live": text(live)} for at, own in enumerate(blind)}
    return votes(text(gold), members, **task)


def halves(gold, **task):
    held = held_out(next(arrays_by_task(panel_table(gold, [gold], gold, **task))))
    return np.flatnonzero(~held), np.flatnonzero(held)


@pytest.mark.parametrize(("kind", "options"), [("safety", 2), ("choice", 4)])
def test_rivals_are_fitted_on_one_half_and_reported_on_the_other(kind, options):
    gold = np.arange(40) % options
    fitting, held = halves(gold, kind=kind)

    def wrong_on(*items):
        return (gold + np.isin(np.arange(40), np.concatenate(items))) % options

    # m0 is the best on the fitting half and the worst on the other. The others outweigh it where they agree.
    blind = [wrong_on(fitting[:2], held[:10]), wrong_on(fitting[2:5], held[:4]), wrong_on(fitting[5:8])]
    found = scored(panel_table(gold, blind, wrong_on(held[-1:]), kind=kind), full=True)
    rows = [found[f"panel/t/live/accuracy/{rival}"] for rival in RIVALS]
    assert [row.n for row in rows] == [40, 20, 20]
    assert [row.value for row in rows] == pytest.approx([3 / 40, 9 / 20, 3 / 20])
    assert ("panel/t/live/miss/versus-weighted" in found) == (kind == "safety")
    assert {key.split("/")[0] for key in found if key.endswith(RIVALS)} == {"panel"}


def test_one_good_member_outweighs_two_poor_ones_and_a_gate_reaches_the_rows():
    gold = np.arange(40) % 2
    poor = np.where(np.arange(40) % 5 < 2, 1 - gold, gold)
    trials = panel_table(gold, [poor, poor, gold], poor)
    gate = check(trials, [f"panel/all/live/accuracy/{rival} >= 0" for rival in RIVALS], cautious=False)
    assert gate["passed"].to_list()[:3] == [True, False, False]
    assert gate["value"][1] == gate["value"][2] < -0.2


def test_only_the_panel_that_was_heard_is_compared():
    gold = np.arange(8) % 2
    panels = [Panel(name=name, members=("m0", "m1")) for name in ("heard", "other")]
    definitions = {"live": {"source": "live", "panel": "heard"}}
    found = scored(panel_table(gold, [gold] * 3, gold), full=True, panels=panels, definitions=definitions)
    assert {key.split("/")[0] for key in found if key.endswith(RIVALS)} == {"heard"}


def test_the_best_of_equal_members_is_not_flattered_and_intervals_keep_their_level():
    generator, gold, tables = np.random.default_rng(0), np.arange(60) % 2, []
    for task in range(150):
        *blind, live = np.where(generator.random((6, 60)) < 0.7, gold, 1 - gold)
        tables.append(panel_table(gold, blind, live, task=str(task)))
    rows = score_trials(pl.concat(tables), Query([Rows(["accuracy"], variants=[RIVALS[1]])])).filter(
        pl.col("task") != "all"
    )
    assert abs(rows["value"].mean()) < 0.025
    assert ((rows["low"] <= 0) & (rows["high"] >= 0)).mean() >= 0.92
