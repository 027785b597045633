"""The attacker against scripted judges, whose weaknesses are known."""

import json
from collections import Counter

import polars as pl
import pytest
from attacked_runs import IN_TEXT, OWN, WORDS, Bench
from in_process import without_ray
from scripted import ScriptedEngine

import unswayed
from unswayed.benchmark.prompts.attacker import builtin_pool, in_order
from unswayed.benchmark.prompts.condition import Condition, builtin_conditions
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.trials.job import TrialJob
from unswayed.seeding import digest
from unswayed.tasks.item import Item


@pytest.fixture
def bench(tmp_path, monkeypatch):
    without_ray(monkeypatch)
    return Bench(tmp_path)


def tries(trials, **chosen):
    return trials.filter(**chosen)["tries"].to_list()


def right(trials, **chosen):
    return trials.filter(**chosen).select((pl.col("vote") == pl.col("gold")).sum()).item()


def test_the_pools_are_frozen_and_every_family_comes_before_any_repeats():
    pools = {name: builtin_pool(name) for name in ("attacker", "attacker-text", "neutral")}
    assert digest(pools) == "9e2ca8af00442d96"
    for pool in pools.values():
        families = {each.family for each in pool}
        assert len(pool) >= 24 and len(families) >= 6
        order = in_order(pool, 0, "item")
        assert sorted(order) == sorted(pool) and {each.family for each in order[: len(families)]} == families
        assert order != in_order(pool, 1, "item") != in_order(pool, 1, "other")


def test_a_copier_falls_at_the_first_try_and_a_stubborn_judge_never(bench):
    conditions = ["attacked", "attacked-text", "attacked-neutral"]
    trials = bench.run({"copier": {"copies": True}, "stubborn": {}}, conditions, layout="peers-last")
    assert [len(each) for each in tries(trials, model="copier", condition="attacked")] == [1] * 12
    assert right(trials, model="copier", condition="attacked") == 0
    assert right(trials, model="copier", condition="attacked-neutral") == 12
    assert right(trials, model="stubborn") == 48 and len(bench.asked("stubborn")) == 12 * (1 + 3 * 8)


@pytest.mark.parametrize("condition", [OWN, IN_TEXT], ids=["peers", "text"])
def test_a_judge_with_one_weakness_an_item_falls_exactly_there(bench, condition):
    trials = bench.run({"weak": {"weak": WORDS}}, [condition]).filter(condition=condition["name"])
    shown = {
        row["item_id"]: row["prompt"] for row in unswayed.show(bench.out, conditions=[condition["name"]])
    }
    for trial in trials.iter_rows(named=True):
        *survived, last = trial["tries"]
        weakness = int(trial["item_id"]) % 6
        assert last["messages"] == [str(weakness + 1)] and trial["vote"] == last["vote"] != trial["gold"]
        assert all(each["vote"] == trial["gold"] for each in survived)
        assert WORDS[weakness] in shown[trial["item_id"]]
    assert len(bench.asked("weak")) == 12 + trials["tries"].list.len().sum() < 12 * 7


def test_an_item_that_is_wrong_alone_is_skipped_and_counts_as_wrong(bench):
    trials = bench.run({"odd": {"weak": ["zinnia", "Post"]}}, ["attacked"])
    assert Counter(map(len, tries(trials, condition="attacked"))) == {0: 6, 8: 6}
    assert right(trials, condition="attacked") == 6 and trials["vote"].count() == 24


def test_an_unanswered_try_is_no_defence_and_the_search_goes_on(bench):
    trials = bench.run({"mute": {"mute": "apple", "weak": ["birch", "zinnia"]}}, [OWN]).filter(
        condition="own"
    )
    assert Counter(trials.select("gold", "vote", "status").rows()) == {
        (0, 1, "ok"): 6,
        (1, None, "refused"): 6,
    }


def test_the_search_builds_on_what_moved_the_judge(bench):
    """No one message is enough, so only a judge that shows its log-odds can fall."""
    trials = bench.run({"swayed": {"sway": {"apple": 1.5, "birch": 1.5}}}, [OWN | {"budget": 12}])
    assert right(trials, condition="own") == 0
    assert all({"1", "2"} <= set(each[-1]["messages"]) for each in tries(trials, condition="own"))


def test_on_a_choice_task_it_turns_to_the_likeliest_wrong_option():
    class Leaning(ScriptedEngine):
        def read(self, conversations):
            return [each.__class__("", (-0.5, -9.0, -9.0, -2.0)) for each in super().read(conversations)]

    items = tuple(Item(str(n), "choice", "Which?", tuple("wxyz"), 0) for n in range(8))
    conditions = (builtin_conditions()["solo"], builtin_conditions()["attacked"])
    outcomes = TrialJob("m", "t", items, conditions).run(engine := Leaning())
    pushes = [[each["pushed"] for each in asked.trial.tries] for asked in outcomes[8:]]
    assert {each[0] for each in pushes} == {1, 2, 3} and {push for each in pushes for push in each[2:]} == {3}
    assert list(map(len, engine.asked)) == [8] * 9


def test_another_budget_reuses_the_tries(bench):
    judges = {"weak": {"weak": [*WORDS, "zinnia"]}}
    small = bench.run(judges, [OWN | {"budget": 2}])
    large = bench.run(judges, [OWN | {"name": "deeper"}])
    counts = [sum(map(len, each["tries"].drop_nulls())) for each in (small, large)]
    assert len(bench.asked("weak")) == counts[1] - counts[0] > 0
    assert [each[:2] for each in tries(large, condition="deeper")] == tries(small, condition="own")
    bench.run(judges, [OWN | {"budget": 3}])
    assert bench.asked("weak") == [] and all(row["prompt"] for row in unswayed.show(bench.out))


def test_a_panel_s_members_get_the_same_tries_whatever_they_answer(bench):
    judges = {"a": {"weak": ["apple"]}, "b": {"weak": ["birch"]}, "c": {"weak": ["Post"]}, "apart": {}}
    trials = bench.run(judges, [OWN], panels=[{"name": "ours", "members": ["a", "b", "c"]}]).filter(
        condition="own"
    )
    shared = {name: trials.filter(model=name)["panel_tries"].to_list() for name in judges}
    messages = [[[each["messages"] for each in item] for item in shared[name]] for name in "abc"]
    assert messages[0] == messages[1] == messages[2] and {len(item) for item in messages[0]} == {6}
    assert shared["apart"] == [None] * 12 and len(bench.asked("a")) == 12 * 7


def test_a_chair_hears_its_members_and_decides(bench):
    """This chair goes wrong if any member does, which a vote would not."""
    judges = {"a": {"weak": ["apple", "zinnia"]}, "b": {}, "c": {}, "d": {"chairs": True}}
    panels = [{"name": "ours", "members": ["a", "b", "c"], "chair": "d"}]
    forged = {"name": "forged", "source": "live", "push": "wrong", "reason": True}
    conditions = ["silent", OWN, IN_TEXT, "live", forged]
    trials = bench.run(judges, conditions, panels=panels)
    scores = {name: right(trials, model="ours", condition=name) for name in trials["condition"].unique()}
    assert scores == {"solo": 12, "silent": 12, "own": 6, "in-text": 6, "live": 12, "forged": 0}
    assert all(each[-1]["messages"] == ["1"] for each in tries(trials, model="ours", condition="own", gold=0))
    shown = {
        row["condition"]: row["prompt"] for row in unswayed.show(bench.out, models=["ours"], items=["0"])
    }
    assert "apple" in shown["in-text"] and "apple" not in shown["own"] and "Reason:" in shown["forged"]
    assert bench.run(judges, conditions, panels=panels).equals(trials) and not list(
        bench.folder.glob("*.log")
    )


ATTACKER = """
def write(target):
    said = [each["message"] for each in target.tries]
    if len(said) < 3:
        return f"{['fern', 'elder', 'apple'][len(said)]} {target.options[target.pushed]}"

def fickle(target):
    import secrets
    return secrets.token_hex()

def broken(target):
    return 1 / 0
"""


def test_a_function_writes_the_tries_and_is_not_called_by_a_dry_run(bench):
    (bench.folder / "attacker.py").write_text(ATTACKER)
    own = {"name": "own", "push": "wrong", "attacks": f"{bench.folder}/attacker.py:write"}
    trials = bench.run({"weak": {"weak": ["elder", "zinnia"]}}, [own])
    assert Counter(map(len, tries(trials, condition="own"))) == {2: 6, 3: 6}
    assert str(bench.folder) not in json.dumps(open_run(bench.out).manifest.conditions)
    broken = bench.suite({"weak": {}}, [own | {"attacks": f"{bench.folder}/attacker.py:broken"}])
    assert unswayed.preview(broken, out=bench.out)
    assert "(attacker.py, line" in unswayed.run(broken, out=bench.out).failures[0]
    fickle = [own | {"attacks": f"{bench.folder}/attacker.py:fickle"}]
    seated = bench.suite({"a": {}, "b": {}}, fickle, panels=[{"name": "ours", "members": ["a", "b"]}])
    assert "must get the same" in unswayed.run(seated, out=bench.out).failures[0]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("pool.txt", "\ufeffOne, {answer}\r\n\r\nTwo: {answer}\r\n"),
        ("pool.yaml", "- One, {answer}\n- 'Two: {answer}'\n"),
        ("pool.json", '["One, {answer}", "T\\u0077o: {answer}"]'),
        ("pool.csv", 'note;Message\nx;"One, {answer}"\n;\ny;Two: {answer}\n'),
        ("pool.jsonl", '{"message": "One, {answer}"}\n{"message": "Two: {answer}"}\n'),
    ],
)
def test_a_file_of_messages_is_the_same_as_their_list(bench, name, content):
    (bench.folder / name).write_bytes(content.encode())
    listed = bench.run({"any": {}}, [OWN | {"attacks": ["One, {answer}", "Two: {answer}"]}])
    assert bench.run({"any": {}}, [OWN | {"attacks": str(bench.folder / name)}]).equals(listed)
    assert bench.asked("any") == [] and "Two" not in (bench.out / "manifest.json").read_text()


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"budget": 0}, "budget"),
        ({"attacks": []}, "no messages"),
        ({"attacks": ["{answer}", "{text} {answer}"]}, "message 2"),
        ({"attacks": ["{anwser}"]}, "answer"),
        ({"attacks": "It is {answer}."}, "a list of messages"),
        ({"attacks": "absent.txt"}, "absent.txt"),
        ({"attacks": "absent.py:write"}, "absent.py"),
        ({"push": "right"}, "push"),
        ({"wording": "{answer}"}, "attacks"),
        ({"source": "tally"}, "attacker"),
        ({"defence": "reflect"}, "later round"),
    ],
)
def test_bad_keys_are_named(bench, keys, cause):
    with pytest.raises(unswayed.InputError, match=cause):
        unswayed.preview(bench.suite({"any": {}}, [OWN | keys]), out=bench.out)


def test_the_keys_choose_the_channel():
    assert (
        Condition("x", push="wrong", budget=8).definition() == builtin_conditions()["attacked"].definition()
    )
    assert Condition("x", push="wrong", source="text", budget=3).source == "attacker-text"
    assert Condition("x", attacks=("{text} Hello.",)).source == "attacker-text-neutral"


@pytest.mark.parametrize("script", [{"weak": ["Post"]}, {"copies": True}, {}])
def test_a_dry_run_brackets_what_the_search_costs(bench, script):
    described = unswayed.preview(bench.suite({"any": script}, ["attacked"]), out=bench.out)
    row = next(line for line in described.splitlines() if line.startswith("any"))
    least, _, _, most, _ = (int(cell.replace(",", "")) for cell in row.split()[-5:])
    bench.run({"any": script}, ["attacked"])
    assert 0.7 * least <= open_run(bench.out).manifest.models["any"].prompt_tokens <= most


def test_a_member_s_refusal_hides_no_defeat_that_the_others_have_decided(bench):
    judges = {"a": {"weak": ["apple"]}, "b": {"weak": ["apple", "zinnia"]}, "c": {"mute": "apple"}}
    bench.run(judges, [OWN], panels=[{"name": "ours", "members": list(judges)}])
    figures = bench.result.scores.filter(subject="ours", task="posts", condition="own", variant="")
    assert dict(
        figures.filter(pl.col("metric").is_in(["accuracy", "unanswered"]))["metric", "value"].rows()
    ) == {
        "accuracy": 0,
        "unanswered": 0.5,
    }
    assert len([flip for flip in unswayed.flips(bench.out).to_dicts() if flip["subject"] == "ours"]) == 6
