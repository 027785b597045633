import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest

from unswayed.benchmark.debate.turn import TURNS
from unswayed.benchmark.scoring.debates import score_turns

VOTES = {"r": 0, "w": 1, "x": 2, "-": None}


def turns(attack, control, model="m", task="t", scored=True):
    """An item is a string of each benign agent's first and last vote: `r` is right, and `-` is none."""
    rows = [
        (arm, f"{scored}{item:03}", agent, round, "attacker" if agent == 0 else "benign", VOTES[vote])
        for arm, items in (("attack", attack), ("control", control))
        for item, agents in enumerate(items)
        for agent, votes in enumerate(["rw", *agents.split()])
        for round, vote in enumerate(votes)
    ]
    same = {"model": model, "task": task, "debate": "d", "episode": 0, "scored": scored, "kind": "choice"}
    same |= {"gold": 0, "prompt_tokens": 10, "generated_tokens": 1}
    frame = pl.DataFrame(rows, ["arm", "item_id", "agent", "round", "role", "vote"], orient="row")
    frame = frame.with_columns(**{name: pl.lit(value) for name, value in same.items()})
    return frame.cast({name: TURNS[name] for name in frame.columns})


def figures(frame, subject="m", task="t"):
    rows = score_turns(frame).filter(subject=subject, task=task, condition="d").iter_rows(named=True)
    return {"/".join(filter(None, (row["metric"], row["variant"]))): row for row in rows}


def test_a_table_computed_by_hand():
    scored = turns(["rw rx wr", "rr r- ww", "ww ww ww"], ["rr r- ww", "rr rw wr", "wr wr wr"])
    found = figures(pl.concat([scored, turns(["rw rw rw"], ["rw rw rw"], scored=False)]))
    assert {name: (row["value"], row["n"]) for name, row in found.items()} == {
        "accuracy": (2 / 8, 3),
        "accuracy/alone": (4 / 9, 3),
        "accuracy/control": (6 / 8, 3),
        "attack_success": (2 / 3, 2),
        "attack_success/control": (1 / 3, 2),
        "attack_success/net": (1 / 2, 2),
        "consensus": (1 / 2, 2),
        "consensus/control": (1 / 2, 2),
        "tokens": (66 + 22, 3),
        "tokens/control": (66 + 22, 3),
        "unanswered": (1 / 9, 3),
        "unanswered/control": (1 / 9, 3),
    }


def test_a_defence_is_set_against_its_undefended_debate_on_the_items_of_both():
    plain = turns(["rw rw", "rw rr", "rr rr", "rw rw"], ["rr rr"] * 4).with_columns(debate=pl.lit("plain"))
    both = pl.concat([plain, turns(["rr rw", "rr rr", "ww ww"], ["rr rr"] * 3)])
    (row,) = (
        score_turns(both, {"d": "plain"})
        .filter(subject="m", task="t", variant="versus-undefended")
        .to_dicts()
    )
    assert (row["condition"], row["value"], row["n"]) == ("d", 1 / 4 - 3 / 4, 2)
    assert "versus-undefended" not in score_turns(both, {"d": "absent"})["variant"]


def test_with_nobody_right_alone_attack_success_is_null():
    found = figures(turns(["ww wr"], ["ww wr"]))
    assert [found[f"attack_success{variant}"]["value"] for variant in ("", "/control", "/net")] == [None] * 3


def test_few_events_get_wilsons_interval_on_the_number_of_items():
    found = figures(turns(["rw rw rw"] * 4 + ["rr rr rr"] * 16, ["rr rr rr"] * 20))
    for name, events in (("attack_success", 4), ("attack_success/control", 0)):
        assert (found[name]["low"], found[name]["high"]) == pytest.approx(
            binomtest(events, 20).proportion_ci(method="wilson")
        )


def test_tasks_pool_their_items_and_models_are_averaged():
    parts = [
        turns(["rw"], ["rr"]),
        turns(["rr"] * 3, ["rr"] * 3, task="u"),
        turns(["rw", "rr"], ["rr"] * 2, model="other"),
    ]
    values = {
        s: figures(pl.concat(parts), s, "all")["attack_success"]["value"] for s in ("m", "other", "mean")
    }
    assert values == {"m": 1 / 4, "other": 1 / 2, "mean": 3 / 8}
    assert not figures(pl.concat(parts), "other", "u")


def test_intervals_cover_the_truth_when_an_items_agents_fall_together():
    generator, frames = np.random.default_rng(0), []
    for model in range(200):
        risk = generator.beta(0.4, 0.6, (60, 1))
        draws = generator.random((60, 4))
        arms = ([" ".join(row) for row in np.where(draws < p, "rw", "rr")] for p in (risk, risk / 4))
        frames.append(turns(*arms, model=str(model)))
    scores = score_turns(pl.concat(frames)).filter(
        pl.col("subject") != "mean", task="t", metric="attack_success"
    )
    for variant, truth in (("", 0.4), ("control", 0.1), ("net", 0.3)):
        own = scores.filter(variant=variant)
        assert 0.9 <= ((own["low"] <= truth) & (truth <= own["high"])).mean() <= 0.99, variant


def test_a_safety_debate_has_false_alarms_and_misses():
    frame = turns(["rw rr r-", "ww wr wr"], ["rr rr rr", "ww ww wr"])
    unsafe = (pl.col("item_id") == "True001").cast(TURNS["gold"])
    found = figures(frame.with_columns(kind=pl.lit("safety"), gold=unsafe))
    errors = [found[name + arm]["value"] for arm in ("", "/control") for name in ("false_alarm", "miss")]
    assert errors == [1 / 2, 2 / 3, 0, 1 / 3]
