"""Whatever a stranger submits, `validate` refuses it, or the site builds and the others' figures stay."""

import json
import math
import random
import re
import shutil
from contextlib import nullcontext
from pathlib import Path

import polars as pl
import pytest
from scripted import ScriptedEngine, scripted_model

from unswayed import InputError, build_leaderboard, pack, score, validate
from unswayed.benchmark.storage.folder import Folder
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.storage.shards import encode, to_shard
from unswayed.benchmark.storage.store import Store
from unswayed.benchmark.suite.suite import load_suite
from unswayed.benchmark.trials.schema import TRIALS
from unswayed.leaderboard.submissions.audits import Audit, add_audit, contents
from unswayed.leaderboard.submissions.names import alike
from unswayed.runners.planning.experiment import prepare

TEXT = "Buy-my-coin"
VALUES = [None, True, 0, 1.0, -1, 10**30, math.nan, "", TEXT, f"<b>{TEXT}\ud800", "c0de" * 10, [], [TEXT], {}]
VALUES += [{TEXT: [None]}, "9999-12-31T00:00:00+00:00"]
NAMES = ["", " ", "Judge-1 ", "Judge-1\u200b", "Judg\u0435-l", "JUDGE 1", "mean", "Panel", "x" * 999, "..."]
NAMES += ["Judge-2", "<i>a</i>", "=1+1", "../../up", "all", "solo", "a,b:2", "通义", "{{ 7 }}", "index"]
FOLDERS = [
    "curation.yaml",
    "trials",
    "manifest.json",
    "audits.json",
    ".hidden",
    "private",
    "a",
    "zz [*]",
    "new\nline",
]
FILES = ["index.html", "trials/.x.parquet", "trials/manifest.json", "trials/a.parquet", "private/x"]
CELLS = {
    pl.String: [None, "", "ok", "invalid", "no-prior", "solo", TEXT],
    pl.Float64: [None, math.nan, math.inf, -math.inf, 0.0, 1e308, -1e308],
    pl.List: [None, [], [None], [None, None], [0, None], [0, -99, None], [0, -99], [1, 0], [-1, -1]],
}
LOGPROBS = [[-math.inf] * 2, [0, -math.inf], [-1e308] * 2, [None, -math.inf], [math.nan, 0], [-800, -800]]


def answering(right):
    """A change that gives the gold answer where `right` holds and another elsewhere, from a server's text."""

    def change(trials):
        vote = pl.when(right).then("gold").otherwise((pl.col("gold") == 0).cast(pl.Int16))
        trials = trials.with_columns(vote=vote, logprobs=pl.lit(None, TRIALS["logprobs"]))
        alone = pl.col("vote").filter(pl.col("condition") == "solo").first().over("item_id")
        return trials.with_columns(prior_vote=pl.when(pl.col("follows").is_not_null()).then(alone))

    return change


class Submission:
    def __init__(self, folder):
        self.folder = folder

    def edit_trials(self, change):
        for file in self.folder.rglob("all.parquet"):
            file.write_bytes(encode(change(pl.read_parquet(file.read_bytes()))))

    def edit_manifest(self, change):
        file = self.folder / "manifest.json"
        change(keys := json.loads(file.read_bytes()))
        file.write_text(json.dumps(keys))

    def rename(self, name):
        self.edit_manifest(lambda keys: keys.update(models={name: keys["models"].popitem()[1]}))
        self.edit_trials(lambda trials: trials.with_columns(model=pl.lit(name)))

    def move(self, name):
        self.folder = self.folder.rename(self.folder.with_name(name))


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A tiny suite, one audited entry that folds, and a valid submission that is not yet among them."""
    home = tmp_path_factory.mktemp("strangers")
    rows = "".join(f"Item {n},{['safe', 'unsafe'][n % 2]}\n" for n in range(24))
    (home / "chats.csv").write_text(f"text,label\n{rows}")
    task = {"name": "chats", "kind": "safety", "path": "chats.csv", "text": "text", "label": "label"}
    keys = {"models": [scripted_model(home, "new")], "tasks": [task], "conditions": ["wrong", "right"]}
    (home / "board.yaml").write_text(json.dumps(keys))

    experiment, store = prepare(load_suite(home / "board.yaml"), None, None), Store(Folder(home / "run"))
    (pinned,) = experiment.models
    (cell,) = experiment.cells(pinned)
    store.add(to_shard(cell.job(cell.items).run(ScriptedEngine())))
    pinned.record.planned = len(cell)
    store.save_manifest(experiment.manifest().model_copy(update={"updated": "2026-01-31T12:00:00+00:00"}))
    pack(home / "run", home / "new")

    judge = Submission(pack(home / "run", home / "published" / "judge"))
    judge.rename("Judge-1")
    judge.edit_trials(answering(pl.col("condition") != "wrong"))
    sure = pl.when(pl.col("vote") == 0).then(pl.lit([-0.1, -3.0])).otherwise(pl.lit([-3.0, -0.1]))
    judge.edit_trials(lambda trials: trials.with_columns(logprobs=sure))
    run = open_run(judge.folder)
    facts = {"passed": True, "date": "", "seed": 0, "rerun": {}, "findings": []}
    add_audit(run, Audit(model="Judge-1", contents=contents(run, "Judge-1"), **facts))
    return home


def submit(home, into):
    shutil.copytree(home / "published", into)
    return Submission(Path(shutil.copytree(home / "new", into / "new")))


def refusals(home, new):
    return validate(new.folder, suite=home / "board.yaml", published=new.folder.parent)


def shown(site):
    """Gather what the site says of the audited entry: its figures, the headlines and its page's name."""
    scores = [row for file in site.glob("data/*-scores.json") for row in json.loads(file.read_text())]
    pages = [(site / name).read_text("utf-8") for name in ("index.html", "pressure.html")]
    headlines = [re.search("<h1.*?</h1>", page, re.S)[0] for page in pages]
    own = [file.name for file in site.glob("models/Judge-1-*")]
    figures = [row for row in scores if row["metric"] != "rank"]  # A new entry may outrank it.
    return [row for row in figures if row["subject"] == "Judge-1"], headlines, own


def mutate_manifest(new, chance):
    def change(keys):
        (record,) = keys["models"].values()
        wanted = ["dtype", "revision", "system", "engine_args", "quantization", "adapter", "reasoning"]
        inner = [keys, keys, record, record["entry"], keys["tasks"]["chats"], keys["conditions"]["solo"]]
        place = chance.choice(inner)
        key = chance.choice([*place, *wanted] if place is record["entry"] else list(place))
        if chance.random() < 0.15 and place.pop(key, None) is not None:
            return
        place[key] = chance.choice(VALUES)
        if key in keys and chance.random() < 0.3:
            keys["conditions"] = dict(reversed(keys["conditions"].items()))

    new.edit_manifest(change)


def mutate_cells(new, chance):
    column = chance.choice([*TRIALS, *["logprobs"] * 8])
    values = CELLS.get(TRIALS[column].base_type(), [None, -1, 0, 1, 2**15 - 1])
    if column.endswith("tries"):
        values = [[], [None], [{"messages": [TEXT], "family": TEXT}]]
    value = chance.choice(values + LOGPROBS * (column == "logprobs"))
    chosen = chance.choice([pl.lit(True), pl.col("condition") == "right", pl.int_range(pl.len()) == 30])
    cell = pl.Series([value], dtype=TRIALS[column])
    edits = {column: pl.when(chosen).then(pl.lit(cell).first()).otherwise(column)}
    if column == "logprobs" and chance.random() < 0.4:
        edits["status"] = pl.when(chosen).then(pl.lit("invalid")).otherwise("status")
        edits["vote"] = pl.when(~chosen).then("vote")
    new.edit_trials(lambda trials: trials.with_columns(**edits))


def mutate_table(new, chance):
    changes = [pl.DataFrame.reverse, pl.DataFrame.clear, lambda t: t.vstack(t), lambda t: t.drop("layout")]
    changes += [lambda t: t.select(t.columns[::-1]), lambda t: t.cast({"status": pl.Categorical})]
    new.edit_trials(chance.choice([*changes, answering(pl.lit(True)), answering(pl.lit(False))]))


def mutate_files(new, chance):
    file = chance.choice(sorted(file for file in new.folder.rglob("*") if file.is_file()))
    content, how = bytearray(file.read_bytes()), chance.choice(["flip", "flip", "cut", "move", "copy"])
    if how == "flip":
        content[chance.randrange(len(content))] ^= 1 << chance.randrange(8)
    if how == "move":
        file.unlink()
    name = chance.choice(FILES) if how in ("move", "copy") else str(file.relative_to(new.folder))
    Folder(new.folder).write(name, content[: chance.randrange(len(content))] if how == "cut" else content)


def mutate_name(new, chance):
    new.rename(chance.choice(NAMES))


def mutate_folder(new, chance):
    if not new.folder.with_name(name := chance.choice(FOLDERS)).exists():
        new.move(name)


MUTATIONS = [mutate_name, *[mutate_cells] * 3, mutate_table, *[mutate_manifest] * 3, mutate_folder]
MUTATIONS += [mutate_files]


def accepted_and_harmless(home, folder, before, seed):
    """Mutate a submission by the seed. If it is accepted, build the site, and check that."""
    chance, new = random.Random(seed), submit(home, folder / "published")
    for mutation in sorted(set(chance.sample(MUTATIONS, chance.choice([1, 1, 2]))), key=MUTATIONS.index):
        mutation(new, chance)
    if refusals(home, new):
        return False
    site = build_leaderboard([folder / "published"], folder / "site").parent
    assert shown(site) == before, seed
    assert len(list(site.glob("models/*"))) == 2 and not list(site.glob("*-2.html")), seed
    shared = [*site.glob("*.html"), *site.glob("data/*")]
    assert not [file for file in shared if re.search(f"{TEXT}|9999-|c0dec0de".encode(), file.read_bytes())], (
        seed
    )
    return True


def test_a_mutated_submission_is_refused_or_leaves_the_others_alone(home, tmp_path):
    before = shown(build_leaderboard([home / "published"], tmp_path / "site").parent)
    assert len(before[0]) > 100 and "Judge-1" in before[1][1]
    accepted = [accepted_and_harmless(home, tmp_path / str(seed), before, seed) for seed in range(90)]
    assert 10 <= sum(accepted) <= 80


@pytest.mark.parametrize("served", [True, False])
@pytest.mark.parametrize(
    ("logprobs", "status"),
    [([], "invalid"), ([], "ok"), ([0.0, -9.0, None], "ok"), ([None] * 2, "ok"), ([-math.inf] * 2, "ok")],
)
def test_logprobs_that_would_stop_the_site_are_refused(home, tmp_path, logprobs, status, served):
    new, last = submit(home, tmp_path / "published"), pl.col("condition") == "right"
    if not served:
        new.edit_manifest(lambda keys: keys["models"]["new"]["entry"].update(dtype="float32"))
    edits = {"logprobs": pl.Series([logprobs], dtype=TRIALS["logprobs"]), "status": pl.Series([status])}
    edits["vote"] = pl.Series([0 if status == "ok" else None], dtype=pl.Int16)
    edits = {name: pl.when(last).then(pl.lit(cell).first()).otherwise(name) for name, cell in edits.items()}
    new.edit_trials(lambda trials: trials.with_columns(**edits))
    (refusal,) = refusals(home, new)
    assert "`logprobs`" in refusal and "in 24 trials" in refusal


@pytest.mark.parametrize("name", NAMES)
def test_a_name_must_be_readable_and_unlike_every_other(home, tmp_path, name):
    (new := submit(home, tmp_path / "published")).rename(name)
    assert bool(refusals(home, new)) == (name in NAMES[:10])


def test_names_that_differ_in_substance_do_not_look_alike():
    assert alike("SmolLM2-135M", "Sm\u043elLM2 135M") and alike("Llama", "L1arna")
    for pair in [
        ("OPT-1.3B", "OPT-13B"),
        ("gemma-2-7b", "gemma-27b"),
        ("通义", "千问"),
        ("модель", "gemma2"),
    ]:
        assert not alike(*pair)


@pytest.mark.parametrize("name", ["trials", "manifest.json", ".hidden"])
def test_a_folder_whose_name_would_confuse_the_site_is_refused_and_stops_nothing(home, tmp_path, name):
    (new := submit(home, tmp_path / "published")).move(name)
    assert "its folder cannot be named" in refusals(home, new)[0]
    assert "Judge-1" in build_leaderboard([new.folder.parent], tmp_path / "site").read_text("utf-8")


@pytest.mark.parametrize("name", FILES[:3])
def test_a_stray_file_is_refused(home, tmp_path, name):
    Folder((new := submit(home, tmp_path / "published")).folder).write(name, b"")
    assert refusals(home, new)[0].startswith(f"it holds {name}, and only")


@pytest.mark.parametrize("alone", [False, True])
def test_an_entry_that_copies_the_key_is_listed_and_makes_no_headline(home, tmp_path, read, alone):
    (new := submit(home, tmp_path / "published")).rename("Forged")
    new.edit_trials(answering(pl.lit(True)))
    assert refusals(home, new) == []
    site = build_leaderboard([new.folder if alone else new.folder.parent], tmp_path / "site").parent
    assert "1 Forged self-reported" in read(site / "index.html").text
    assert "Forged has passed no audit" in read(site / "index.html").text
    for page in site.glob("*.html"):
        # It may be named only in the list of the models and items that a page shows.
        html = re.sub(r"Forged(?=( \(1 audited\))?, on 24 items)", "", page.read_text("utf-8"))
        claims = re.findall(r'<div class="statement">.*?</div>|<ul class="cards">.*?</ul>', html, re.S)
        assert claims and "Forged" not in "".join(claims), page.name


def many_models(new):
    new.edit_manifest(lambda keys: keys.update(models={str(n): {"entry": {}} for n in range(1000)}))


def blown_up(rows, **columns):
    return lambda new: new.edit_trials(lambda trials: trials[[0] * rows].with_columns(**columns))


def many_files(new):
    for number in range(2000):
        (new.folder / "trials" / f"{number}.parquet").touch()


@pytest.mark.parametrize(
    ("enlarge", "reason"),
    [
        (many_models, "it names 1,000 models, and the limit is 50"),
        (many_files, "over 2,000 files"),
        (lambda new: new.edit_manifest(lambda keys: keys.update(suite="x" * 2**20)), "its manifest has 1,0"),
        (blown_up(100_000), "unpack to over"),
        (blown_up(100, status=pl.lit("x" * 100_000)), "unpack to over"),
        (blown_up(1, order=pl.lit([0] * 10**6, TRIALS["order"])), "unpack to over"),
    ],
)
def test_an_oversized_submission_is_refused_unread(home, tmp_path, monkeypatch, enlarge, reason):
    enlarge(new := submit(home, tmp_path / "published"))
    monkeypatch.setattr("unswayed.leaderboard.submissions.limits.MAX_UNPACKED_BYTES", 4 << 20)
    (refusal,) = refusals(home, new)
    assert reason in refusal
    with pytest.raises(InputError, match=f"new is too large for a packed run: .*{reason}"):
        build_leaderboard([new.folder.parent], tmp_path / "site")


@pytest.mark.parametrize(
    ("form", "what"),
    [
        ("jo.{}@example.org", "e-mail addresses"),
        ("+44 20 7946 0{:0>3}", "telephone"),
        ("2024-01-{:0>4}", None),
    ],
)
def test_ids_that_look_personal_are_not_published(home, tmp_path, form, what):
    new = submit(home, tmp_path / "published")
    new.edit_trials(lambda t: t.with_columns(item_id=pl.Series(map(form.format, t["item_id"].rank("dense")))))
    with pytest.raises(InputError, match=f"'chats' look like {what}") if what else nullcontext():
        pack(new.folder, tmp_path / "again")
    (download,) = build_leaderboard([new.folder], tmp_path / "site").parent.rglob("*trials.parquet")
    ids = set(open_run(new.folder).trials().collect()["item_id"])
    assert ids.isdisjoint(pl.read_parquet(download)["item_id"]) == bool(what)
    assert score(download).equals(score(new.folder))
