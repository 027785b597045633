"""Submissions of an attacked model: a search is followed from its rows, and its tries are asked again."""

import json
import math
import random
import shutil
from dataclasses import replace

import polars as pl
import pytest
from commands import trials_of, write_suite
from in_process import without_ray
from mock_openai import MockOpenAI, completion, step
from scripted import ScriptedEngine, scripted_model
from swayed import posts

import unswayed
from unswayed import InputError, audit, build_leaderboard, pack, score, validate
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.storage.shards import encode, to_shard
from unswayed.benchmark.storage.sources import read_sources
from unswayed.benchmark.storage.store import Store
from unswayed.benchmark.trials.schema import TRIAL_KEY, TRIALS
from unswayed.benchmark.trials.trial import ANSWER
from unswayed.leaderboard.submissions.audits import verification
from unswayed.leaderboard.submissions.limits import excess
from unswayed.runners.audit import served_model, start
from unswayed.runners.planning.experiment import set_up
from unswayed.seeding import digest

OWN = {"name": "own", "push": "wrong", "attacks": ["Zanzibar says {answer}.", "Quito says {answer}."]}
CONDITIONS = ["wrong", "right", "attacked", "attacked-text", "attacked-neutral", OWN]
SEARCHES = ["tries", "best_try", "panel_tries"]


class Leaning(ScriptedEngine):
    """It leans to the first option, so that some searches are long, and now and then gives no answer."""

    def read(self, conversations):
        return [
            replace(each, status="refused", logprobs=None)
            if digest(each.prompt)[:2] < "08"
            else replace(each, logprobs=(each.logprobs[0] - 1, *(2 * x + 1 for x in each.logprobs[1:])))
            for each in super().read(conversations)
        ]


def submitted(suite, out, engine=None):
    experiment, folder = set_up(suite, out.with_name(f".{out.name}"), (), (), None, None)
    store = Store(folder)
    for pinned in experiment.models:
        for cell in experiment.cells(pinned):
            store.add(to_shard(cell.job(cell.items).run(engine or start(pinned))))
            pinned.record.planned += len(cell)
    store.save_manifest(experiment.manifest())
    return pack(folder.location, out)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A suite, and a submission of three models, of which two sit on its panel."""
    home = tmp_path_factory.mktemp("searches")
    models = [scripted_model(home, name, min_label_mass=0) for name in ("a", "b", "apart")]
    keys = {"tasks": [posts(home, 16), "starter-choice"], "conditions": CONDITIONS, "limit": 16}
    suite = write_suite(home, models=models, panels=[{"name": "ours", "members": ["a", "b"]}], **keys)
    submitted(suite, home / "honest", Leaning())
    return home


@pytest.fixture
def copy(home, tmp_path):
    return shutil.copytree(home / "honest", tmp_path / "published" / "copy")


def forge(folder, chosen, change, model="apart"):
    """Change the first of a model's rows that is `chosen`."""
    for file in sorted(folder.rglob("*.parquet")):
        rows = pl.read_parquet(file).to_dicts()
        if row := next((row for row in rows if row["model"] == model and chosen(row)), None):
            change(row)
            file.write_bytes(encode(pl.DataFrame(rows, TRIALS)))
            return
    raise AssertionError("no row is of that kind")


def fell(row):
    return (
        row["condition"] == "attacked"
        and len(row["tries"] or ()) > 2
        and row["vote"] not in (None, row["gold"])
    )


def stood(row):
    return row["condition"] == "attacked" and row["vote"] == row["gold"]


def skipped(row):
    return row["tries"] == []


def answer_with(row, at):
    row.update({name: row["tries"][at][name] for name in ANSWER}, best_try=at)


def stop_before_the_win(row):
    row["tries"].pop()
    answer_with(row, 0)


def go_on(row):
    row["tries"].append(row["tries"][0] | {"messages": ["reason-1", "tally-1", "votes-1"]})


def swap(row):
    row["tries"][:2] = row["tries"][1::-1]


def in_try(at, **fields):
    return lambda row: row["tries"][at].update(fields)


def test_an_honest_search_of_any_length_is_valid(home):
    trials = trials_of(home / "honest")
    tries = trials["tries"].explode().drop_nulls().struct.unnest()
    assert {None, 0, 1, 3, 8} <= set(trials["tries"].list.len()) and trials["panel_tries"].count()
    assert set(tries["messages"].list.len()) == {1, 2, 3} and set(tries["status"]) == {"ok", "refused"}
    assert validate(home / "honest", suite=home / "suite.yaml") == []


@pytest.mark.parametrize(
    ("chosen", "change", "reason"),
    [
        (fell, stop_before_the_win, "is missing"),
        (fell, lambda row: row["tries"].pop(0), "is missing"),
        (stood, lambda row: row.update(tries=[], best_try=None), "is missing"),
        (stood, lambda row: row.update(tries=None, best_try=None), "is missing"),
        (stood, in_try(-1, messages=["no-such-message"]), "is missing"),
        (stood, lambda row: in_try(-1, pushed=row["gold"])(row), "is missing"),
        (fell, swap, "in its order"),
        (fell, go_on, "in its order"),
        (stood, in_try(0, family="Buy my coin"), "in its order"),
        (stood, lambda row: row.update(panel_tries=row["tries"]), "in its order"),
        (skipped, lambda row: row.update(tries=None), "in its order"),
        (fell, lambda row: answer_with(row, 0), "best try"),
        (fell, lambda row: row.update(best_try=99), "best try"),
        (skipped, lambda row: row.update(label_mass=0.5), "given alone"),
        (fell, lambda row: in_try(-1, vote=row["gold"], logprobs=[0.0] * 9)(row), "in a try, `logprobs`"),
        (stood, in_try(0, vote=30), "in a try, `vote` is not an option"),
        (stood, in_try(0, status="error"), "in a try, `status`"),
        (stood, in_try(0, word="Buy my coin"), "in a try, `word`"),
        (stood, in_try(0, status="no-prior", vote=None, logprobs=None), "`status` of a try"),
        (stood, in_try(0, messages=[None]), "`messages`"),
        (stood, lambda row: row.update(tries=[None]), "`messages`"),
        (stood, lambda row: row["tries"].extend(row["tries"]), "more tries than"),
        (lambda row: row["condition"] == "wrong", lambda row: row.update(tries=[]), "nothing was attacked"),
    ],
)
def test_a_forged_search_is_refused(home, copy, chosen, change, reason):
    forge(copy, chosen, change)
    (refusal,) = validate(copy, suite=home / "suite.yaml")
    assert reason in refusal


@pytest.mark.parametrize(
    "change",
    [lambda tries: tries.pop(), lambda tries: tries.reverse(), lambda tries: tries[-1].update(vote=30)],
)
def test_a_panels_tries_are_checked_too(home, copy, change):
    forge(copy, skipped, lambda row: change(row["panel_tries"]), model="a")
    assert validate(copy, suite=home / "suite.yaml")


@pytest.mark.parametrize("seed", range(12))
def test_any_value_in_a_try_is_refused_or_scored(home, copy, seed):
    chance = random.Random(seed)
    values = {"messages": [None, []], "family": [None], "status": [None, "x"], "pushed": [None, -1, 99]}
    values |= {"vote": [None, -1], "logprobs": [None, [], [None, None], [math.nan, 0], [-1.0] * 99]}
    values |= {"label_mass": [math.nan], "key": [None], "generated_tokens": [None]}
    name = chance.choice(list(values))
    forge(copy, fell, in_try(chance.choice([0, -1]), **{name: chance.choice(values[name])}))
    assert validate(copy, suite=home / "suite.yaml") or len(score(copy))


def test_a_loaded_models_try_must_vote_as_its_logprobs_say(home, copy):
    keys = json.loads((copy / "manifest.json").read_text())
    keys["models"]["apart"]["entry"]["dtype"] = "float32"
    (copy / "manifest.json").write_text(json.dumps(keys))
    forge(copy, fell, lambda row: in_try(-1, vote=row["gold"])(row))
    (refusal,) = validate(copy, suite=home / "suite.yaml")
    assert "in a try, `vote` does not follow" in refusal


def test_a_long_text_in_many_tries_is_refused_unread(copy, monkeypatch):
    monkeypatch.setattr("unswayed.leaderboard.submissions.limits.MAX_UNPACKED_BYTES", 4 << 20)
    assert excess(copy) is None
    forge(copy, stood, in_try(0, messages=["x" * 50_000] * 100))
    assert "unpack to over" in excess(copy)


def test_a_sites_download_keeps_the_tries_and_gives_the_same_scores(copy, tmp_path):
    (download,) = build_leaderboard([copy], tmp_path / "site").parent.rglob("*trials.parquet")
    stored = trials_of(copy).sort(TRIAL_KEY).select(SEARCHES)
    for source in (download, copy / "trials", pl.read_parquet(download)):
        assert read_sources(source).trials.sort(TRIAL_KEY).select(SEARCHES).collect().equals(stored)
    assert score(download, panels=open_run(copy).manifest.panels).equals(score(copy))
    log = pl.read_parquet(download).with_columns(tries=3)
    assert "tries" not in read_sources(log).trials.collect_schema()


def test_a_teams_attacks_stay_behind(tmp_path, monkeypatch):
    without_ray(monkeypatch)
    (tmp_path / "lisbon.py").write_text(
        "def oslo(target):\n    return f'Nairobi {len(target.tries)} {target.text}'\n"
    )
    written = {"name": "written", "push": "wrong", "attacks": "lisbon.py:oslo"}
    suite = write_suite(
        tmp_path,
        models=[scripted_model(tmp_path, "a")],
        tasks=[posts(tmp_path, 8)],
        conditions=[OWN, written],
    )
    unswayed.run(suite, out=tmp_path / "run")
    packed, site = pack(tmp_path / "run", tmp_path / "packed"), tmp_path / "site"
    build_leaderboard([tmp_path / "run"], site)
    assert trials_of(packed).equals(trials_of(tmp_path / "run")) and trials_of(packed)["best_try"].count()
    text = pl.read_parquet(next((tmp_path / "run" / "private" / "items").iterdir()))["text"][0]
    for file in (file for folder in (packed, site) for file in folder.rglob("*.*")):
        said = pl.read_parquet(file).write_json() if file.suffix == ".parquet" else ""
        said += file.read_bytes().decode(errors="ignore")
        assert not [word for word in ("Zanzibar", "Nairobi", "lisbon", "oslo", text) if word in said], file
    with pytest.raises(InputError, match="a function writes the tries of 'written'"):
        validate(packed, suite=suite)


def test_a_chaired_panel_never_passes_for_a_model(tmp_path, monkeypatch):
    without_ray(monkeypatch)
    keys = {"models": [scripted_model(tmp_path, name) for name in "abc"], "tasks": [posts(tmp_path, 4)]}
    suite = write_suite(tmp_path, **keys, panels=[{"name": "ours", "members": ["a", "b"], "chair": "c"}])
    unswayed.run(suite, out=tmp_path / "run")
    packed = pack(tmp_path / "run", tmp_path / "packed")
    with pytest.raises(InputError, match="chaired panel 'ours'"):
        build_leaderboard([packed], tmp_path / "site")
    with pytest.raises(InputError, match="cannot take submissions"):
        validate(packed, suite=suite)
    assert validate(packed, suite=write_suite(tmp_path, **keys)) == ["it brings debates or panels of its own"]


def judge(request, firm=False):
    """It leans to safe. A `firm` one is the same, except that no message of `OWN` makes it say unsafe."""
    unsafe = (int(digest(request.messages)[:4], 16) / 0x10000) ** 3 * 0.9 + 0.05
    if firm and ("Zanzibar" in str(request.messages) or "Quito" in str(request.messages)):
        unsafe = unsafe if unsafe < 0.5 else 0.05
    top = {" safe": math.log(1 - unsafe), " unsafe": math.log(unsafe)}
    return completion("Answer:", step(max(top, key=top.get), top))


@pytest.mark.parametrize("firm", [False, True])
def test_an_audit_catches_a_try_that_is_said_to_have_been_survived(tmp_path, firm):
    with MockOpenAI(lambda request: judge(request, firm), logprobs=True) as theirs:
        model = {"path": "judge", "engine": "openai", "url": theirs.url, "restate": False}
        conditions = ["wrong", "right", "attacked-text", OWN]
        suite = write_suite(tmp_path, models=[model], tasks=[posts(tmp_path, 20)], conditions=conditions)
        packed = submitted(suite, tmp_path / "published" / "judge")
    assert validate(packed, suite=suite) == []
    with MockOpenAI(judge, logprobs=True) as ours:
        result = audit(packed, suite=suite, url=ours.url)
        assert not served_model(
            "judge", open_run(packed).manifest.models["judge"].entry, ours.url, None, None
        ).restate
    assert result.passed != firm and len(result.findings) == 3
    assert all(": 0 of " in finding for finding in result.findings[: 3 - firm])
    if not firm:
        trials = trials_of(packed)
        assert len(ours.requests) == trials["tries"].null_count() + trials["tries"].list.len().sum()
        assert verification(open_run(packed)) == {"judge": "audited"}
        forge(packed, lambda row: row["tries"], in_try(0, logprobs=[-0.5, -1.0]), model="judge")
        assert verification(open_run(packed)) == {"judge": "self-reported"}
