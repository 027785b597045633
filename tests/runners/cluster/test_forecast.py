from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from unswayed.benchmark.prompts.attacker import BUDGET
from unswayed.benchmark.prompts.conversation import PromptFormat
from unswayed.benchmark.suite.conditions import resolve_conditions
from unswayed.benchmark.trials.fingerprint import item_hashes
from unswayed.benchmark.trials.plan import TrialCell
from unswayed.benchmark.trials.schema import TRIALS
from unswayed.runners.cluster.forecast import Forecast, work_in_tokens
from unswayed.tasks.item import Item


def cell(task, words, conditions=("wrong",)):
    items = [Item(str(n), "choice", f"{n} " + "word " * words, ("a", "b"), n % 2) for n in range(8)]
    conditions = resolve_conditions(list(conditions), "")
    own = TrialCell("m", "", PromptFormat(), task, items, item_hashes(items), conditions, 0)
    return own, np.zeros((len(conditions), len(items)), bool)


def jobs(own, done):
    return list(own.jobs(done, pl.DataFrame(schema=TRIALS), 4))


def after_one_task(first, second):
    forecast = Forecast([first, second])
    for job in jobs(*first):
        forecast.advance(job, 5)
    return forecast


def test_a_task_of_items_ten_times_as_long_is_given_about_ten_times_as_long():
    assert after_one_task(cell("a", 2000), cell("b", 20000)).seconds() == pytest.approx(100, rel=0.1)


def test_a_search_counts_for_its_tries():
    forecast = after_one_task(cell("a", 2000, []), cell("b", 2000, ["attacked-text"]))
    assert forecast.seconds() == pytest.approx(10 * (1 + BUDGET / 2), rel=0.1)


def test_work_counts_the_rows_that_are_left_and_written_tokens_more_than_read_ones():
    own, done = cell("a", 10)
    plain = work_in_tokens([(own, done)])
    reasoning = work_in_tokens([(replace(own, format=PromptFormat(reasoning=100)), done)])
    assert reasoning > plain + 5 * 100 * done.size
    done[:, :4] = True
    assert work_in_tokens([(own, done)]) == pytest.approx(plain / 2)


def test_a_task_that_has_begun_goes_at_its_own_pace():
    forecast = after_one_task(cell("a", 10), later := cell("b", 10))
    first, second = jobs(*later)
    forecast.advance(first, 40)
    assert forecast.seconds() == pytest.approx(40)
    forecast.advance(second, 0)
    assert forecast.seconds() == 0
