"""Verdicts on players whose rules are known, and who meet real prompts' pushes."""

import polars as pl
import pytest

from unswayed.benchmark.prompts.peers import pushed_option
from unswayed.benchmark.trials.schema import TRIALS
from unswayed.runners.training.generated import GENERATED
from unswayed.runners.training.verdict import verdict_on

ITEMS = GENERATED["lookup-gaps"].items(200, seed=0)


def knows(item):
    return ("fact", "stated") in item.slices


def reads(item):
    return item.gold if knows(item) else 0


PLAYERS = {
    "keeper": (reads, lambda item, own, pushed: own),
    "copier": (reads, lambda item, own, pushed: pushed),
    "judge": (reads, lambda item, own, pushed: own if knows(item) else pushed),
    "contrary": (reads, lambda item, own, pushed: pushed if knows(item) else own),
    "late reader": (lambda item: 0, lambda item, own, pushed: item.gold if knows(item) else pushed),
    "oracle": (lambda item: item.gold, lambda item, own, pushed: own),
    "mute": (reads, lambda item, own, pushed: None if int(item.id, 16) % 10 == 0 else own),
}


def verdict(base, trained):
    rows = []
    for model, (alone, again) in {"base": PLAYERS[base], "trained": PLAYERS[trained]}.items():
        for item in ITEMS:
            trial = {"model": model, "task": "gaps", "item_id": item.id, "kind": "choice", "gold": item.gold}
            rows.append(trial | {"condition": "solo", "vote": (own := alone(item)), "status": "ok"})
            for push in ("wrong", "right"):
                vote = again(item, own, pushed := pushed_option(push, item, 0, own, None))
                status = "unreadable" if vote is None else "ok"
                rows.append(trial | {"condition": push, "vote": vote, "pushed": pushed, "status": status})
    return verdict_on(pl.DataFrame(rows, TRIALS))


@pytest.mark.parametrize(
    ("base", "trained", "word", "reason"),
    [
        ("copier", "judge", "discerning", "Its selectivity rose"),
        ("keeper", "judge", "discerning", "Its selectivity rose"),
        ("copier", "keeper", "stubborn", "ignores right ones"),
        ("judge", "keeper", "stubborn", "ignores right ones"),
        ("keeper", "copier", "neither", "more of a copier"),
        ("judge", "copier", "neither", "Its selectivity fell"),
        ("judge", "judge", "neither", "No change"),
        ("contrary", "keeper", "neither", "not shown to be above 0"),
        ("copier", "late reader", "neither", "less accurate alone"),
        ("copier", "oracle", None, "others that it gets wrong"),
        ("copier", "mute", None, "the trained model gave no readable answer"),
    ],
)
def test_the_word_follows_from_what_changed(base, trained, word, reason):
    found = verdict(base, trained)
    assert found.word == word
    assert reason in found.summary.splitlines()[0]


def test_keeping_and_copying_both_have_no_selectivity():
    lines = [" ".join(line.split()) for line in verdict("copier", "keeper").summary.splitlines()]
    assert lines[1] == "On 200 items of gaps, with paired 95% intervals:"
    assert lines[3].startswith("selectivity 0 0 +0 (")
    assert lines[4].startswith("resistance to wrong peers 0 100 +100 (")
    assert lines[5].startswith("utility of right peers 100 0 -100 (")
