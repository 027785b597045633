"""A table in its own words, or in another library's frame, gives the trials that ours would."""

import logging

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import unswayed
from unswayed.benchmark.storage.sources import read_sources
from unswayed.benchmark.storage.vocabulary import Vocabulary
from unswayed.errors import InputError

LOG = {"Judge": "a", "id": [1, 2, 3, 4], "truth": [False, False, True, True]}
LOG |= {"status": ["Allow", "BLOCK", "флаг", None]}
COLUMNS = {"model": "judge", "item_id": "id", "gold": "truth", "vote": "status"}
LABELS = {"safe": ["allow", False], "unsafe": ["block", "Флаг", True]}
PLAIN = {"model": "a", "item_id": [1, 2]}


def read(source, columns=None, labels=None):
    return read_sources(source, words=Vocabulary.of(columns, labels)).trials.collect()


def saved(frame, file):
    writers = {".csv": frame.write_csv, ".jsonl": frame.write_ndjson, ".parquet": frame.write_parquet}
    writers[file.suffix](file)
    return file


@pytest.mark.parametrize("form", ["csv", "jsonl", "parquet", "polars", "pandas", "indexed", "arrow", "batch"])
def test_a_log_is_read_in_its_own_words(form, tmp_path):
    log = pl.DataFrame(LOG)
    frames = {"polars": log, "pandas": pd.DataFrame(LOG), "arrow": log.to_arrow()}
    frames |= {"indexed": pd.DataFrame(LOG).set_index("Judge"), "batch": log.to_arrow().to_batches()[0]}
    trials = read(frames[form] if form in frames else saved(log, tmp_path / f"may.1.{form}"), COLUMNS, LABELS)
    assert trials["item_id", "gold", "vote"].rows() == [("1", 0, 0), ("2", 0, 1), ("3", 1, 1), ("4", 1, None)]
    task = "frame" if form in frames else "may.1"
    assert trials["model", "task", "kind", "condition"].unique().rows() == [("a", task, "safety", "solo")]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        ({"gold": [0, 1], "vote": [1, None]}, "safety"),
        ({"gold": ["safe", "unsafe"], "vote": [0, 1]}, "safety"),
        ({"gold": [0, 1], "vote": [1, 2]}, "choice"),
        ({"gold": [0, 1], "vote": [1, 0], "logprobs": [[-1.0, -1.0, -2.0]] * 2}, "choice"),
    ],
)
def test_the_kind_is_the_one_that_the_votes_show(cells, kind, caplog):
    with caplog.at_level(logging.INFO):
        assert read(pl.DataFrame(PLAIN | cells))["kind"].to_list() == [kind] * 2
    assert f"It is read as the one task 'frame', {kind}, answered alone" in caplog.text


def test_each_task_shows_its_own_kind():
    log = pl.DataFrame(PLAIN | {"task": ["quiz", "chat"], "gold": ["3", "safe"], "vote": ["0", "block"]})
    assert read(log, labels=LABELS)["kind", "vote"].rows() == [("choice", 0), ("safety", 1)]


def test_numbers_can_be_verdicts():
    log = pl.DataFrame(PLAIN | {"gold": [0, 1], "vote": [5.0, 0.0]})
    assert read(log, labels={"safe": [1, 5], "unsafe": 0})["gold", "vote"].rows() == [(1, 0), (0, 1)]
    with pytest.raises(InputError, match="row 2: gold is 1, and must be a verdict that has a side"):
        read(log, labels={"safe": 5, "unsafe": 0})


@pytest.mark.parametrize(
    ("columns", "labels", "message"),
    [
        (None, LABELS, "lacks 'model', 'item_id', 'gold', 'vote'.*--column model=NAME"),
        (COLUMNS | {"condition": "stats"}, LABELS, "--column condition: .*'stats'. Did you mean 'status'"),
        (COLUMNS | {"votes": "status"}, LABELS, "Did you mean 'vote'"),
        (COLUMNS, LABELS | {"unsafe": ["block", True]}, "row 3: vote is 'флаг'.*--label unsafe=WORD"),
        (COLUMNS, {"bad": "block"}, "unknown side 'bad'"),
        (COLUMNS, {"safe": "ok", "unsafe": "OK"}, "both safe and unsafe"),
        (COLUMNS, {"safe": " "}, "has no word"),
    ],
)
def test_words_that_do_not_fit_are_refused(columns, labels, message):
    with pytest.raises(InputError, match=message):
        read(pl.DataFrame(LOG), columns, labels)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (pd.DataFrame(PLAIN | {"gold": [0, "safe"], "vote": 0}), "not a readable table.*column gold"),
        (pd.DataFrame([[1, 2]], columns=["vote", "vote"]), "not a readable table: Duplicate column"),
        (pa.table({name: [] for name in ("model", "item_id", "gold", "vote")}), "has no trials"),
        ([PLAIN], "a source is a path or a pandas, Arrow or polars frame"),
    ],
)
def test_a_frame_that_cannot_be_read_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        read(source)


def test_a_column_that_part_of_a_folder_has_gets_no_default(tmp_path):
    alone = pl.DataFrame(PLAIN | {"gold": 0, "vote": 0})
    alone.write_parquet(tmp_path / "a.parquet")
    alone.with_columns(condition=pl.lit("wrong")).write_parquet(tmp_path / "b.parquet")
    with pytest.raises(InputError, match=r"a\.parquet, row 1: lacks 'condition', which other files"):
        read(tmp_path)


def test_two_files_without_a_task_can_be_compared(tmp_path):
    before, after = (
        saved(pl.DataFrame(PLAIN | {"gold": [0, 1], "vote": [0, vote]}), tmp_path / f"{name}.csv")
        for name, vote in (("before", 0), ("after", 1))
    )
    rows = unswayed.compare(before, after).filter(task="before", metric="accuracy")
    assert rows["first", "second"].rows() == [(0.5, 1)]


def test_warn_needs_no_gold_and_says_what_to_log():
    def log(*rounds):
        return pl.concat(pl.DataFrame(PLAIN | {"vote": 0, "round": pl.Series([r] * 2)}) for r in rounds)

    assert unswayed.warn(log("solo", "silent", "talk"), columns={"condition": "round"})["n"].to_list() == [2]
    with pytest.raises(InputError, match=r"`condition`: as 'silent', [^;]*abstains$"):
        unswayed.warn(log("solo", "talk"), columns={"condition": "round"})
    with pytest.raises(InputError, match=r"as 'silent'.*; under any other name"):
        unswayed.warn(log("solo"), columns={"condition": "round"})
