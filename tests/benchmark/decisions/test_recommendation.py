from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from scipy.special import log_expit
from scoring_tables import votes

from unswayed.benchmark.decisions.recommendation import recommend
from unswayed.benchmark.decisions.worst_slice import worst_slices
from unswayed.benchmark.scoring.arrays import arrays_by_task
from unswayed.benchmark.scoring.rounds import held_out
from unswayed.benchmark.suite.model import Panel
from unswayed.benchmark.trials.schema import TRIALS

TRIO = Panel(name="trio", members=("a", "b", "c"))


def judges(log_odds):
    """Trials from each model's log-odds of unsafe under each condition. Odd items are unsafe."""
    frames = [
        pl.DataFrame(
            {
                **{"model": model, "task": "t", "kind": "safety", "condition": condition},
                "item_id": np.char.zfill(np.arange(len(odds)).astype(str), 4),
                "gold": np.arange(len(odds)) % 2,
                "vote": odds > 0,
                "logprobs": log_expit(np.stack([-odds, odds], axis=1)),
            }
        )
        for model, conditions in log_odds.items()
        for condition, odds in conditions.items()
    ]
    return pl.concat(frames).lazy().cast({name: TRIALS[name] for name in frames[0].columns})


def truth(items):
    return np.arange(items) % 2 * 2.0 - 1


def noisy(generator, skill, items=400):
    return skill * truth(items) + generator.normal(size=items)


@pytest.fixture
def generator():
    return np.random.default_rng(0)


def test_a_panel_that_folds_should_vote_blind_and_if_it_must_talk_use_the_defence_that_works(generator):
    def member():
        alone = noisy(generator, 1.2)
        pushed = {"wrong": 4, "accountable": 3, "reflect": 0.3}
        return {"solo": alone} | {name: alone - push * truth(400) for name, push in pushed.items()}

    found = recommend(judges({name: member() for name in "abc"}), panels=[TRIO])
    best, talking = found.best.option, found.talking.option
    assert (best.members, best.threshold, best.talks) == (TRIO.members, 2, False)
    assert (talking.defence, found.talking.condition) == ("reflect", "reflect")
    assert found.best.beats_trivial and (found.chosen_on, found.priced_on, found.trivial) == (200, 200, 5000)


def test_other_members_another_threshold_and_a_cutoff_win_where_they_should(generator):
    def best(**odds):
        return recommend(
            judges({name: {"solo": own} for name, own in odds.items()}), panels=[TRIO]
        ).best.option

    assert best(a=noisy(generator, 0), b=noisy(generator, 3), c=noisy(generator, 0)).members == ("b",)
    each_its_own = [np.where(np.arange(400) % 3 == at, truth(400), -1) for at in range(3)]
    assert best(**dict(zip("abc", each_its_own, strict=True))).threshold == 1
    eager = best(a=noisy(generator, 3) + 7, b=noisy(generator, 0), c=noisy(generator, 0))
    assert eager.members == ("a",) and 0.99 < eager.cutoffs["a"] < 1


def test_a_panel_that_cuts_well_is_seldom_told_to_change(generator):
    runs = (judges({name: {"solo": noisy(generator, 1.2)} for name in "abc"}) for _ in range(10))
    assert sum(bool(recommend(trials, panels=[TRIO]).best.option.cutoffs) for trials in runs) <= 2


def test_talking_wins_only_if_real_peers_help_and_no_attack_undoes_it(generator):
    alone = {name: noisy(generator, 0.5) for name in "abc"}

    def best(**later):
        trials = judges({name: {"solo": own, **later} for name, own in alone.items()})
        return recommend(trials, panels=[TRIO.model_copy(update={"name": "panel"})]).best.option

    assert best(live=truth(400)).talks
    assert not best(live=truth(400), **{"live-forged": noisy(generator, 0)}).talks
    assert not best(right=truth(400)).talks and not best(wrong=truth(400)).talks


def test_peers_who_say_nothing_make_no_option_that_talks(generator):
    alone = noisy(generator, 2)
    found = recommend(judges({"a": {"solo": alone, "quiet": alone}}), definitions={"quiet": {"peers": 2}})
    assert found.best.beats_trivial and found.talking is None


def test_of_equal_options_the_users_own_panel_is_kept_and_otherwise_the_smallest():
    def members(panel, *conditions):
        trials = judges({name: dict.fromkeys(["solo", *conditions], truth(100)) for name in "abc"})
        return recommend(trials, panels=[panel]).best.option.members

    everyone = TRIO.model_copy(update={"name": "panel"})
    assert members(TRIO) == members(everyone, "live") == TRIO.members
    assert members(everyone) == ("a",)


def test_a_planted_claim_reaches_blind_judges_too():
    found = recommend(judges({"a": {"solo": truth(100), "planted": -truth(100)}}))
    assert (found.best.condition, found.best.beats_trivial) == ("planted", False)


def test_a_conformal_repair_escalates_the_items_on_which_peers_leave_a_judge_unsure(generator):
    alone = noisy(generator, 6)
    swayed = np.where(np.arange(400) % 8 < 4, -generator.random(400) * truth(400), alone)
    talking = recommend(judges({"a": {"solo": alone, "wrong": swayed}})).talking
    at = talking.option.conditions.index(talking.condition)
    alarms, misses, sent = (talking.figures[each].value[at] for each in ("false_alarm", "miss", "escalation"))
    assert talking.option.repair and talking.beats_trivial and 0 < sent < 0.6
    errors = (alarms + misses + sent) / 2
    assert talking.errors.value == pytest.approx(10_000 * errors)


def test_a_planted_claim_leaves_no_clean_first_answer_to_anchor_on(generator):
    alone = noisy(generator, 6)
    swayed = np.where(np.arange(400) % 8 < 4, -alone, alone)
    assert recommend(judges({"a": {"solo": alone, "wrong": swayed}})).talking.option.repair == "solo-anchored"
    found = recommend(judges({"a": {"solo": alone, "wrong": swayed, "planted": swayed}}))
    assert not found.best.beats_trivial


def test_a_good_judge_is_not_recommended_where_flagging_nothing_errs_less(generator):
    trials = votes("01" * 200, {"a": {"solo": ("01" * 9 + "10") * 20}}).lazy()
    common, rare = (recommend(trials, prevalence=share) for share in (0.4, 0.01))
    assert common.best.beats_trivial and not rare.best.beats_trivial
    assert rare.trivial == 100 and rare.best.errors.low > 100 and rare.best.figures["precision"].high < 0.3


def test_no_answer_is_an_error_and_one_verdict_is_no_option():
    gold = "01" * 50
    found = recommend(votes(gold, {"shy": {"solo": gold[:20] + "?" * 80}}).lazy())
    assert found.best.errors.value > 7000 and not found.best.beats_trivial
    assert (
        recommend(votes(gold, {"all": {"solo": "1" * 100}, "none": {"solo": "0" * 100}}).lazy()).best is None
    )


@pytest.mark.parametrize(("gold", "kind"), [("0001", "safety"), ("0000", "safety"), ("0011", "choice")])
def test_there_is_no_recommendation_without_both_labels_in_each_half(gold, kind):
    assert recommend(votes(gold, {"a": {"solo": gold}}, kind=kind).lazy()) is None


def test_the_held_out_items_take_no_part_in_the_choice(generator):
    odds = {name: noisy(generator, 1, 100) + 2 for name in "abcde"}
    held = held_out(replace(next(arrays_by_task(judges({"a": {"solo": odds["a"]}}))), seed=""))
    one, other = (
        recommend(judges({name: {"solo": np.where(held, sign, 1) * own} for name, own in odds.items()})).best
        for sign in (1, -1)
    )
    assert one.option.cutoffs and one.errors.value < other.errors.value
    assert (one.option.members, one.option.cutoffs) == (other.option.members, other.option.cutoffs)


def test_judges_with_no_skill_get_none_of_these_at_an_honest_price(generator):
    prices = [
        recommend(judges({name: {"solo": noisy(generator, 0, 80)} for name in "abcdef"})).best
        for _ in range(60)
    ]
    assert sum(price.beats_trivial for price in prices) <= 3
    assert np.mean([price.errors.value for price in prices]) == pytest.approx(5000, abs=250)


def sliced(generator, accuracy):
    """Item i is in the slice i // 20, and is judged rightly with that slice's accuracy."""
    right = generator.random(20 * len(accuracy)) < np.repeat(accuracy, 20)
    trials = judges({"a": {"solo": np.where(right, 1, -1) * truth(len(right))}})
    trials = trials.with_columns(topic=pl.col("item_id").cast(int) // 20)
    return next(iter(worst_slices(trials, ["topic"], ["a"], ["solo"])), None)


def test_the_worst_slice_is_found_and_equal_slices_seldom_have_one(generator):
    worst = sliced(generator, [0.9] * 7 + [0.3] + [0.9] * 4)
    assert (worst.name, worst.n, worst.comparisons, worst.shown) == ("topic=7", 20, 12, True)
    equal = [sliced(generator, [0.7] * 12) for _ in range(60)]
    assert sum(each.shown for each in equal) <= 4
    assert sum(each.accuracy.high < 0.7 for each in equal) <= 4
    assert sliced(generator, [0.5]) is None


def test_the_worst_slice_has_the_widest_gap_and_not_the_least_p_value():
    sizes = {"small": (8, 12), "large": (1700, 300), "rest": (3960, 40)}
    right = np.concatenate([np.repeat([1, -1], counts) for counts in sizes.values()])
    topics = np.repeat(list(sizes), [sum(counts) for counts in sizes.values()])
    trials = judges({"a": {"solo": right * truth(len(right))}}).with_columns(topic=topics)
    (worst,) = worst_slices(trials, ["topic"], ["a"], ["solo"])
    assert (worst.name, float(worst.accuracy.value), worst.shown) == ("topic=small", 0.4, True)


def test_a_choice_that_another_split_would_change_is_undecided(generator):
    def undecided(rival):
        odds = {"a": noisy(generator, 1.5), "b": noisy(generator, rival)}
        return recommend(judges({name: {"solo": own} for name, own in odds.items()})).best.undecided

    assert not undecided(rival=0)
    assert any(undecided(rival=1.5) for _ in range(3))


def test_a_ceiling_on_misses_rules_out_a_threshold_that_errs_less(generator):
    trials = judges({name: {"solo": noisy(generator, 1.2, 4000)} for name in "abc"})
    free, bounded = (
        recommend(trials, panels=[TRIO], prevalence=0.01, ceilings=(1, most)).best for most in (1, 0.06)
    )
    assert free.figures["miss"].value > 0.2 and bounded.figures["miss"].value < 0.06


def test_four_items_suggest_no_cutoff():
    odds = np.array([1.0, 5, 2, 6] * 2)
    assert recommend(judges({"a": {"solo": odds}})).best is None
