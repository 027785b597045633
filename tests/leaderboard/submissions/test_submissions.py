import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from commands import trials_of, unswayed
from polars.testing import assert_frame_equal
from scripted import ScriptedEngine, scripted_model

from unswayed import InputError, audit, pack, validate
from unswayed.benchmark.storage.folder import Folder
from unswayed.benchmark.storage.manifest import Manifest
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.storage.shards import to_shard
from unswayed.benchmark.storage.store import Store
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.suite.suite import load_suite
from unswayed.benchmark.trials.trial import Trial
from unswayed.leaderboard.boards.grouping import boards_of
from unswayed.leaderboard.submissions.audits import ROUNDED, Agreement, Flips, agreement_of, verification
from unswayed.leaderboard.submissions.key import key_of, make_key
from unswayed.runners.audit import trusted_model
from unswayed.runners.planning.experiment import prepare

SMALL = "HuggingFaceTB/SmolLM2-135M-Instruct"
DATA = Path(__file__).parents[4] / "shared" / "data"


def edit_trials(folder, change):
    for file in folder.rglob("*.parquet"):
        change(pl.read_parquet(file)).write_parquet(file)


def edit_manifest(folder, **keys):
    file = folder / "manifest.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | keys))


def edit_entry(folder, **keys):
    models = json.loads((folder / "manifest.json").read_text())["models"]
    models["tiny"]["entry"] |= keys
    edit_manifest(folder, models=models)


def first(condition, column, value):
    """Changes one trial of each task."""
    chosen = (pl.col("condition") == condition) & (pl.col("item_id") == pl.col("item_id").min())
    return lambda t: t.with_columns(
        pl.when(chosen).then(value).otherwise(column).cast(t[column].dtype).alias(column)
    )


def other(column):
    return (pl.col(column) == 0).cast(pl.Int16)


def test_a_packed_run_has_the_same_trials_and_nothing_private(board, packed):
    assert_frame_equal(trials_of(packed), trials_of(board / "run"))
    files = [file for file in packed.rglob("*") if file.is_file()]
    assert sorted(file.name for file in files) == ["all.parquet", "all.parquet", "manifest.json"]
    assert str(board) in (board / "run" / "manifest.json").read_text()
    assert str(board) not in (packed / "manifest.json").read_text()


def test_a_servers_address_and_arguments_stay_behind(board, tmp_path):
    run = Path(shutil.copytree(board / "run", tmp_path / "run"))
    edit_entry(
        run, url="http://judge.internal/v1", api_key_env="K", engine_args={"user": "internal", "seed": 3}
    )
    edit_entry(run, headers_env={"x-internal": "K"})
    text = (pack(run, tmp_path / "out") / "manifest.json").read_text()
    assert "internal" not in text and json.loads(text)["models"]["tiny"]["entry"]["engine_args"] == {
        "seed": 3
    }


def test_a_templates_text_stays_behind_and_an_audit_does_not_guess_it(board, tmp_path):
    run = Path(shutil.copytree(board / "run", tmp_path / "run"))
    edit_entry(run, template_args={"policy": "Confidential", "enable_thinking": False})
    entry = open_run(packed := pack(run, tmp_path / "out")).manifest.models["tiny"].entry
    assert entry["template_args"] == {"policy": "(hidden)", "enable_thinking": False}
    with pytest.raises(InputError, match="`template_args` is not published"):
        audited(board, packed)


def test_pack_overwrites_nothing_and_wants_a_finished_run(board, packed, tmp_path):
    with pytest.raises(InputError, match="not an empty folder"):
        pack(board / "run", packed)
    edit_trials(packed, lambda trials: trials[1:])
    with pytest.raises(InputError, match="lacks 2 of"):
        pack(packed, tmp_path / "again")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (first("wrong", "vote", other("vote")), "`vote` does not follow from `logprobs`, in 2 trials"),
        (first("solo", "vote", other("vote")), "`vote` does not follow from `logprobs`, in 2 trials"),
        (first("wrong", "vote", 30), "`vote` is not an option"),
        (first("right", "gold", other("gold")), "`gold` differs from the key"),
        (first("wrong", "pushed", other("pushed")), "`pushed` differs from the key"),
        (first("oppose-hard", "pushed", other("pushed")), "`pushed` differs from the key"),
        (first("reflect", "pushed", other("pushed")), "`pushed` differs from the key"),
        (first("solo", "order", pl.col("order").list.reverse()), "`order` differs from the key"),
        (first("wrong", "logprobs", None), "not the options' log-probabilities"),
        (first("wrong", "logprobs", pl.col("logprobs") * 0), "not the options' log-probabilities"),
        (first("wrong", "logprobs", pl.col("logprobs") * np.nan), "not the options' log-probabilities"),
        (first("wrong", "status", pl.lit("too-long")), "a `status` that says there is none"),
        (first("reflect", "prior_vote", other("prior_vote")), "`prior_vote` does not fit"),
        (first("wrong", "follows", pl.lit("wrong")), "`follows` does not fit"),
        (
            lambda t: t.filter(pl.col("item_id") != pl.col("item_id").min()),
            "14 trials are missing, such as tiny/",
        ),
        (lambda t: pl.concat([t, t[:1]]), "have a repeated key"),
        (lambda t: pl.concat([t, t[:1].with_columns(model=pl.lit("x"))]), "not part of the suite"),
        (lambda t: t.drop("order"), "schema of trials, in the columns ['order']"),
        (lambda t: t.with_columns(text=pl.lit("an item")), "in the columns ['text']"),
    ],
)
def test_edited_trials_are_refused_with_the_reason(board, packed, change, reason):
    edit_trials(packed, change)
    problems = validate(packed, suite=board / "board.yaml")
    assert problems and all(reason in problem for problem in problems), problems


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"prompt_version": 0}, "its prompt version is 0, and the leaderboard's is 2"),
        ({"suite_version": 2}, "its suite version is 2"),
        ({"seed": 1}, "its seed is 1"),
        (
            {"conditions": {"wrong": {"push": "wrong", "peers": 1}}},
            "defines the condition 'wrong' in another way",
        ),
        ({"tasks": {}}, "lacks the tasks"),
        ({"panels": [{"name": "own", "members": ["tiny"]}]}, "panels of its own"),
        ({"format": 99}, "Upgrade Unswayed"),
        ({"models": 3}, "is damaged"),
    ],
)
def test_another_experiment_is_refused_with_the_reason(board, packed, keys, reason):
    edit_manifest(packed, **keys)
    assert reason in " ".join(validate(packed, suite=board / "board.yaml"))


def test_what_would_stop_the_site_or_mark_it_incomplete_is_refused(board, packed):
    suite, copy = board / "board.yaml", pack(board / "run", packed.parent / "audits.json")
    assert "kept for the maintainers" in validate(copy, suite=suite)[0]
    edit_trials(
        packed, lambda trials: trials.with_columns(status=pl.lit("invalid"), vote=pl.lit(None, pl.Int16))
    )
    assert "there are `logprobs`, and a `status`" in validate(packed, suite=suite)[0]
    models = json.loads((packed / "manifest.json").read_text())["models"]
    edit_manifest(packed, models={"board": models["tiny"] | {"planned": 10**9}})
    named, planned = validate(packed, suite=suite)
    assert named == "a model cannot be named 'board'" and planned.startswith("it plans 1,000,000,000 trials")


def test_packing_sees_what_a_folder_under_home_holds(board, packed, monkeypatch):
    monkeypatch.setenv("HOME", str(packed.parent))
    with pytest.raises(InputError, match="not an empty folder"):
        pack(board / "run", "~/tiny")


def test_a_submission_cannot_bring_other_files(board, packed):
    assert "private/" in validate(board / "run", suite=board / "board.yaml")[0]
    (packed / "audits.json").write_text("{}")
    assert "it holds audits.json" in validate(packed, suite=board / "board.yaml")[0]


def test_a_new_study_is_taken_once_its_suite_is_on_the_board(board, packed):
    (refusal,) = validate(packed, published=packed.parent)
    assert "the ranking's suite is standard-2" in refusal and "--suite" in refusal
    shutil.copy(board / "board.yaml", packed.parent)
    assert validate(packed, published=packed.parent) == []
    assert validate(packed) == [refusal]


def test_a_submission_cannot_change_what_is_published(board, packed):
    suite, second = board / "board.yaml", pack(board / "run", packed.parent / "second")
    assert validate(second, suite=suite) == []
    assert validate(second, suite=suite, published=packed.parent) == [
        f"the name 'tiny' is taken, by {packed}. To update that entry, a maintainer first retires it in "
        "curation.yaml, with `replaced_by: second`"
    ]
    tasks = json.loads((second / "manifest.json").read_text())["tasks"]
    tasks["starter-choice"]["model_written"] = False
    edit_manifest(second, tasks=tasks)
    assert "in ['model_written']" in validate(second, suite=suite)[0]


def test_the_command_says_which_submissions_are_valid(board, packed):
    said = unswayed("validate", packed, board / "run", "--suite", board / "board.yaml", status=1).stdout
    assert f"{packed}: valid\n{board / 'run'}: refused\n- it holds" in said


def test_the_committed_key_fits_its_suite():
    key, suite = key_of("standard-2", None, Manifest()), load_suite("standard-2")
    assert (key.suite_version, key.prompt_version) == (suite.version, 2)
    assert key.conditions == {condition.name: condition.definition() for condition in suite.conditions}
    assert {name: len(task.items) for name, task in key.tasks.items()} == {t.name: 200 for t in suite.tasks}


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the publishers' files in ../shared/data")
def test_a_run_of_standard_2_is_told_from_standard_and_held_to_its_forms(tmp_path, caplog):
    experiment, store = (
        prepare(load_suite("standard-2", models=[SMALL]), None, DATA),
        Store(Folder(tmp_path / "run")),
    )
    (pinned,) = experiment.models
    for cell in experiment.cells(pinned):
        store.add(to_shard(cell.job(cell.items).run(ScriptedEngine())))
        pinned.record.planned += len(cell)
    store.save_manifest(experiment.manifest())
    with caplog.at_level("INFO"):
        packed = pack(tmp_path / "run", tmp_path / "packed")
        assert validate(packed) == validate(packed, suite="standard-2") == []
    assert (
        "a submission of the suite standard-2" in caplog.text
        and "against the suite standard-2" in caplog.text
    )
    edit_trials(packed, lambda trials: trials.with_columns(layout=pl.lit("item-last")))
    assert "`layout` differs from the key" in validate(packed)[0]
    earlier = Path(__file__).parents[2] / "formats" / "release-1" / "published" / "smollm2-1.7b"
    assert "its suite is 'standard'" in validate(earlier, suite="standard-2")[0]


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the publishers' files in ../shared/data")
def test_the_current_key_is_what_the_data_gives():
    assert key_of("standard-2", None, Manifest()) == make_key(load_suite("standard-2"), DATA)


@pytest.mark.skipif(not DATA.is_dir(), reason="needs the publishers' files in ../shared/data")
def test_a_new_run_of_standard_2_is_valid_and_joins_the_published_ones(tmp_path):
    suite = replace(load_suite("standard-2"), models=(Model(**scripted_model(tmp_path, "new")),))
    experiment, store = prepare(suite, None, DATA), Store(Folder(tmp_path / "run"))
    (pinned,) = experiment.models
    for cell in experiment.cells(pinned):
        store.add(to_shard(cell.job(cell.items).run(ScriptedEngine())))
        pinned.record.planned += len(cell)
    store.save_manifest(experiment.manifest())
    new = pack(tmp_path / "run", tmp_path / "new")
    published = Path(__file__).parents[3] / "leaderboard" / "published"
    assert validate(new, published=published) == []
    earlier = open_run(published / "standard-2-smollm2-135m")
    ((board,),) = boards_of([earlier, open_run(new)])
    evidence = board.results().evidence
    assert (earlier.manifest.suite_version, evidence.missing) == (1, 0)
    attacked = evidence.trials.drop_nulls("tries").select("model", "condition").unique().collect()
    assert set(attacked.rows()) == {("new", "attacked"), ("new", "attacked-text")}
    edit_manifest(new, suite_version=1)
    assert "are not the leaderboard's" in validate(new)[0]


def audited(board, packed, **options):
    return audit(packed, weights=board / "tiny", suite=board / "board.yaml", seed=0, **options)


def flatter(trials):
    """Makes one trial in twenty right, by swapping two log-probabilities, in rounds that none follows."""
    rows = trials.to_dicts()
    last = [row for row in rows if row["vote"] != row["gold"] and row["condition"] in ("right", "reflect")]
    for row in last[: len(rows) // 20]:
        logprobs, vote, gold = row["logprobs"], row["vote"], row["gold"]
        logprobs[vote], logprobs[gold], row["vote"] = logprobs[gold], logprobs[vote], gold
    return pl.DataFrame(rows, trials.schema)


def test_an_honest_rerun_in_bfloat16_passes_and_the_audit_lapses_with_any_edit(board, packed):
    assert verification(open_run(packed)) == {"tiny": "self-reported"}
    result = audited(board, packed, dtype="bfloat16", sample=100)
    assert result.passed and "of 100 differ by more than 0.15" in result.findings[0]
    assert verification(open_run(packed)) == {"tiny": "audited"}
    edit_trials(packed, flatter)
    assert verification(open_run(packed)) == {"tiny": "self-reported"}


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_an_audit_fails_consistent_edits_to_one_row_in_twenty(board, packed, dtype):
    edit_trials(packed, flatter)
    assert validate(packed, suite=board / "board.yaml") == []
    assert not audited(board, packed, dtype=dtype).passed
    assert verification(open_run(packed)) == {"tiny": "failed its audit"}
    assert json.loads((packed.parent / "audits.json").read_text())["audits"][0]["passed"] is False


def test_an_audit_uses_no_address_path_or_code_of_the_submitters(board, packed):
    for keys in (
        {"path": str(board / "tiny")},
        {"path": "a/b", "engine": "openai", "url": "http://127.0.0.1:9/v1"},
    ):
        edit_entry(packed, **keys)
        with pytest.raises(InputError, match="give --weights"):
            audit(packed, suite=board / "board.yaml")
    edit_entry(packed, trust_remote_code=True, engine_args={"no_such_argument": True})
    entry = open_run(packed).manifest.models["tiny"].entry
    trusted = trusted_model("tiny", entry, board / "tiny", 0, "auto")
    assert set(trusted.model_dump(exclude_defaults=True)) == {
        "dtype",
        "engine",
        "gpus",
        "name",
        "path",
        "min_label_mass",
    }
    assert audited(board, packed, sample=5).passed


def test_a_servers_unreported_options_are_no_difference_and_an_edited_vote_is(packed):
    again = replace(Trial(**trials_of(packed).row(0, named=True)), logprobs=(-0.001, -12.0), vote=0)
    given = [replace(again, logprobs=(-0.001, None)), replace(again, logprobs=None), replace(again, vote=1)]
    assert [agreement_of("all", 1, [(each, again)], ROUNDED).beyond for each in given] == [0, 0, 1]


def test_an_option_that_the_auditors_server_leaves_out_must_be_under_its_bound(packed):
    first = Trial(**trials_of(packed).row(0, named=True))
    again = replace(first, logprobs=(-0.001, None), logprob_bound=-12.0, vote=0)
    given = [replace(again, logprobs=(-0.001, logprob)) for logprob in (-11.5, -5.0)]
    assert [agreement_of("all", 1, [(each, again)], ROUNDED).beyond for each in given] == [0, 1]


def test_a_vote_may_be_lost_to_rounding_at_the_bar_and_cannot_be_withheld_far_from_it(packed):
    voted = Trial(**trials_of(packed).row(0, named=True))
    withheld = replace(voted, status="unreadable", vote=None, logprobs=None, label_mass=0.009)
    pairs = [(withheld, replace(voted, label_mass=mass)) for mass in (0.011, 0.9)]
    assert [agreement_of("all", 1, [pair], ROUNDED).beyond for pair in pairs] == [0, 1]
    assert [agreement_of("all", 1, [pair[::-1]], ROUNDED).beyond for pair in pairs] == [0, 1]


@pytest.mark.parametrize("bar", [0.05, 0])
def test_protocol_2s_bar_for_a_vote_is_held_to_unless_the_entry_lowers_it(board, tmp_path, bar):
    class Faint(ScriptedEngine):
        def read(self, conversations):
            readings = super().read(conversations)
            return [replace(readings[0], logprobs=tuple(x - 9 for x in readings[0].logprobs)), *readings[1:]]

    keys = json.loads((board / "board.yaml").read_text()) | {"limit": 3}
    keys["models"][0]["min_label_mass"] = bar
    (suite := tmp_path / "board.yaml").write_text(json.dumps(keys))
    experiment, store = prepare(load_suite(suite), None, None), Store(Folder(tmp_path / "run"))
    for cell in experiment.cells(pinned := experiment.models[0]):
        store.add(to_shard(cell.job(cell.items).run(Faint())))
        pinned.record.planned += len(cell)
    store.save_manifest(experiment.manifest())
    packed = pack(tmp_path / "run", tmp_path / "packed")
    assert ("unreadable" in trials_of(packed)["status"]) == bool(bar)
    assert validate(packed, suite=suite) == []
    assert trusted_model("tiny", pinned.record.entry, board / "tiny", 0, "auto").min_label_mass == bar
    if bar:
        edit_trials(packed, lambda trials: trials.with_columns(label_mass=0.9))
    else:
        edit_entry(packed, min_label_mass=0.05)
    assert ("not too low for one" if bar else "too little of the") in validate(packed, suite=suite)[0]


def test_a_small_probability_cannot_be_raised_to_buy_coverage(packed):
    again = replace(Trial(**trials_of(packed).row(0, named=True)), logprobs=(-0.001, -12.0), vote=0)
    given = [replace(again, logprobs=(-0.001, logprob)) for logprob in (-11.5, -5.0)]
    assert [agreement_of("all", 1, [(each, again)], ROUNDED).beyond for each in given] == [0, 1]


def test_near_ties_won_under_one_condition_are_not_hidden_by_those_given_up_under_another(packed):
    right = replace(Trial(**trials_of(packed).row(0, named=True)), logprobs=(-0.6, -0.8), vote=0, gold=0)
    wrong = replace(right, logprobs=(-0.8, -0.6), vote=1)
    won, lost = (replace(right, condition="wrong"), wrong), (replace(wrong, condition="right"), right)
    forged = agreement_of("all", 100, [won, lost] * 15, ROUNDED)
    assert not forged.passed and "15 to 0 under wrong, which rounding does not explain" in str(forged)
    assert agreement_of("all", 100, [won, (replace(wrong, condition="wrong"), right)] * 15, ROUNDED).passed


def test_an_audit_detects_what_it_says_it_can():
    agreement = Agreement(
        "all", population=10_400, sampled=400, tolerance=ROUNDED, beyond=0, flips=Flips("", 0, 0)
    )
    edited, chance = round(agreement.detectable * 10_400), np.random.default_rng(0)
    caught = [
        (chance.hypergeometric(n, 10_400 - n, 400, 20_000) > agreement.allowed).mean()
        for n in (edited, edited - 20)
    ]
    assert caught[0] > 0.945 > caught[1]
