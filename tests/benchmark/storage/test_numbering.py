"""A log gives the same trials whether its options are letters, count from 0 or 1, or are nested."""

import random

import polars as pl
import pytest

import unswayed
from unswayed.benchmark.storage.sources import read_sources
from unswayed.benchmark.storage.vocabulary import Vocabulary
from unswayed.errors import InputError

SPELLINGS = {
    "0": lambda at: at,
    "1": lambda at: at + 1,
    "A": lambda at: chr(65 + at),
    "(a)": lambda at: f"({chr(97 + at)})",
}


def log(gold, vote, **more):
    return pl.DataFrame({"model": "m", "item_id": range(len(gold)), "gold": gold, "vote": vote, **more})


def read(source, columns=None, **labels):
    return read_sources(source, words=Vocabulary.of(columns, labels)).trials.collect()


@pytest.fixture(params=["csv", "ndjson", "parquet"])
def save(request, tmp_path):
    def save(frame):
        path = tmp_path / f"log.{request.param}"
        if request.param == "csv":
            frame = frame.with_columns(pl.selectors.struct().struct.json_encode())
        getattr(frame, f"write_{request.param}")(path)
        return path

    return save


@pytest.mark.parametrize("spelt", [("A", "A"), ("(a)", "A"), ("1", "1"), ("0", "A"), ("1", "(a)")], ids=str)
@pytest.mark.parametrize("options", [2, 4, 26])
def test_every_spelling_gives_the_same_options(spelt, options, save):
    draw = random.Random(options)
    gold, vote = (draw.choices(range(options), k=200) for _ in spelt)
    golds, votes = (list(map(SPELLINGS[way], each)) for way, each in zip(spelt, (gold, vote), strict=True))
    trials = read(save(log(golds, [None, *votes[1:]])))
    assert trials["gold", "vote"].rows() == list(zip(gold, [None, *vote[1:]], strict=True))
    assert set(trials["kind"]) == {"choice"}


def test_chance_on_pairs_numbered_1_and_2_is_a_half():
    scores = unswayed.score(log([2, 1, 1, 2, 1], [2, 2, 1, 1, 1]), full=True)
    assert set(scores.filter(metric="accuracy", variant="chance")["value"]) == {0.5}


def test_too_few_rows_to_tell_need_the_first_number():
    few = log([1, 2], [2, 2])
    with pytest.raises(InputError, match="--label first=1"):
        read(few)
    assert [read(few, first=first)["gold"].to_list() for first in (0, "1")] == [[1, 2], [0, 1]]
    for first in (1, 2, [0, 1]):
        with pytest.raises(InputError, match="--label first="):
            read(log([0, 2], [1, 2]), first=first)


@pytest.mark.parametrize(
    ("more", "votes"),
    [
        ({"logprobs": [[-0.1, -3.0], [-3.0, -0.1]], "kind": "choice"}, [0, 1]),
        ({"logprobs": [[-0.1, -3.0, -4.0], [-3.0, -0.1, -4.0]]}, [0, 1]),
        ({"logprobs": [[-3.0, -0.1, -4.0], [-3.0, -4.0, -0.1]]}, [1, 2]),
        ({"order": [[2, 0, 1], [0, 1, 2]]}, [1, 2]),
    ],
)
def test_logprobs_or_an_order_settle_it(more, votes):
    assert read(log([1, 2], [1, 2], **more))["vote"].to_list() == votes


def test_an_order_and_the_pushed_option_count_from_1_too():
    trials = read(log([1, 2] * 3, [1] * 6, pushed=[2, 1] * 3, order=[[2, 1]] * 6))
    assert trials["gold", "pushed", "order"].row(0) == (0, 1, [1, 0])


def test_each_task_counts_in_its_own_way_in_every_file_of_a_folder(tmp_path):
    rows = log([1, 2] * 5 + [0, 2], [1] * 12, task=["pairs"] * 10 + ["quiz"] * 2, kind="choice")
    for at, row in enumerate(rows.iter_slices(1)):
        row.write_parquet(tmp_path / f"task={row['task'][0]}" / f"n={at}" / "0.parquet", mkdir=True)
    trials = read(tmp_path).sort(pl.col("item_id").cast(int))
    assert trials["gold"].to_list() == [0, 1] * 5 + [0, 2]


@pytest.mark.parametrize("columns", [None, {"gold": "vote", "vote": "gold"}])
def test_columns_that_count_differently_are_refused(columns):
    with pytest.raises(InputError, match="seems to count from 1"):
        read(log([1, 2, 3] * 10, [0, 1, 2] * 10), columns)


def test_a_zero_for_no_answer_does_not_shift_numbers_beside_letters():
    with pytest.raises(InputError, match="one past the last letter"):
        read(log(["A", "B", "C", "A"], [1, 2, 3, 0]))


def test_initials_are_not_taken_for_options():
    with pytest.raises(InputError, match="row 1: gold is 'Y'"):
        read(log(["Y", "N"], ["N", "N"]))
    with pytest.raises(InputError, match="row 2: vote is 'X'"):
        read(log(["A", "B"], ["C", "X"]))
    trials = read(log(["A", "B"], ["B", "B"]), safe="B", unsafe="A")
    assert trials["kind", "gold"].rows() == [("safety", 1), ("safety", 0)]


def test_nested_columns(save):
    replies = [{"tries": [{"said": "safe"}, {"said": "unsafe"}]}, {"tries": [{"said": "safe"}]}, None]
    file = save(log(["unsafe"] * 3, replies).rename({"vote": "status"}))
    assert read(file, {"vote": "status.tries.-1.Said"})["vote"].to_list() == [1, 0, None]
    with pytest.raises(InputError, match="Did you mean 'tries'"):
        read(file, {"vote": "status.trys.0.said"})
