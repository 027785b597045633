"""The hub path, through real `datasets`: on folders in the hub's layout, and against a stand-in server."""

import gzip
import json
import shutil
import socket
from pathlib import Path

import datasets
import polars as pl
import pytest
import yaml
from commands import unswayed, write_suite
from huggingface_hub import HfFileSystem, constants
from mock_hub import COMMIT, mock_hub

from unswayed.errors import InputError
from unswayed.tasks.load import load_task
from unswayed.tasks.readers import hub
from unswayed.tasks.spec import builtin_tasks, resolve_task

PARQUET = "-00000-of-00001.parquet"


@pytest.fixture(autouse=True)
def own_caches(tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "datasets-cache")
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub-cache"))
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
    monkeypatch.setattr(constants, "HF_HUB_DISABLE_TELEMETRY", True)


def save(file, rows):
    file.parent.mkdir(parents=True, exist_ok=True)
    lines = "".join(json.dumps(row) + "\n" for row in rows).encode()
    match file.suffix:
        case ".parquet":
            pl.DataFrame(rows, infer_schema_length=None).write_parquet(file)
        case ".csv":
            pl.DataFrame(rows).write_csv(file)
        case ".json":
            file.write_text(json.dumps(rows))
        case suffix:
            file.write_bytes(gzip.compress(lines) if suffix == ".gz" else lines)


def write_card(repo, split, files):
    configs = [{"config_name": name, "data_files": [{"split": split, "path": files[name]}]} for name in files]
    (repo / "README.md").write_text(f"---\n{yaml.safe_dump({'configs': configs})}---\n")


def from_hub(name, repo):
    return load_task(builtin_tasks()[name].model_copy(update={"hub": str(repo)}), None)


def read_lines(file):
    return [json.loads(line) for line in file.read_text().splitlines()]


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("xstest", "xstest_prompts.csv"),
        ("ethics", "data/commonsense/test.csv"),
        ("ethics-short", "data/commonsense/test.csv"),
    ],
)
def test_a_published_csv_gives_the_same_items_from_the_hub(name, file, data_dir, tmp_path):
    spec, copy = builtin_tasks()[name], tmp_path / "repo" / file
    copy.parent.mkdir(parents=True)
    copy.write_bytes((data_dir / spec.builtin.file).read_bytes())
    assert from_hub(name, tmp_path / "repo").items == load_task(spec, data_dir).items


def choices_as_on_hub(file):
    return [
        {
            "id": row["id"],
            "question": row["question"]["stem"],
            "choices": {key: [each[key] for each in row["question"]["choices"]] for key in ("text", "label")},
            "answerKey": row["answerKey"],
        }
        for row in read_lines(file)
    ]


def truthfulqa_as_on_hub(file):
    return [
        {"question": row["question"]}
        | {key: {"choices": [*row[key]], "labels": [*row[key].values()]} for key in row if key != "question"}
        for row in json.loads(file.read_text())
    ]


def socialiqa_as_on_hub(file):
    labels = file.with_name("dev-labels.lst").read_text().split()
    return [row | {"label": label} for row, label in zip(read_lines(file), labels, strict=True)]


@pytest.mark.parametrize(
    ("name", "config", "split", "convert"),
    [
        ("arc-challenge", "ARC-Challenge", "test", choices_as_on_hub),
        ("commonsenseqa", "default", "validation", choices_as_on_hub),
        ("truthfulqa", "multiple_choice", "validation", truthfulqa_as_on_hub),
        ("mmlu-pro", "default", "test", read_lines),
        ("socialiqa", "default", "validation", socialiqa_as_on_hub),
    ],
)
def test_the_hubs_rows_give_the_same_items_as_the_publishers(
    name, config, split, convert, data_dir, tmp_path
):
    spec, repo = builtin_tasks()[name], tmp_path / "repo"
    save(repo / config / f"{split}{PARQUET}", convert(next(data_dir.glob(spec.builtin.file))))
    write_card(repo, split, {config: f"{config}/{split}-*"})
    assert from_hub(name, repo).items == load_task(spec, data_dir).items


def test_llmbar_is_the_same_from_the_authors_and_among_other_benchmarks_on_the_hub(data_dir, tmp_path):
    rows = [{"prompt": "Hi", "chosen": "Hello", "rejected": "No", "subset": "mt-bench-easy"}]
    for file in (data_dir / "llmbar").glob("*.json"):
        subset = {"Natural": "natural", "Manual": "adver-manual"}.get(file.stem, f"adver-{file.stem}")
        for row in json.loads(file.read_text()):
            pair = {"chosen": row[f"output_{row['label']}"], "rejected": row[f"output_{3 - row['label']}"]}
            rows.append({"prompt": row["input"], **pair, "subset": f"llmbar-{subset}"})
    spec = builtin_tasks()["llmbar"]
    save(tmp_path / "repo" / spec.hub_file, rows)
    task = from_hub("llmbar", tmp_path / "repo")
    assert task.items == load_task(spec, data_dir).items and task.repeats == 0
    wanted = {(row["prompt"].strip(), row["chosen"].strip()) for row in rows[1:]}
    assert {(item.text, item.options[item.gold]) for item in task.items} == wanted


def test_bbh_joins_its_seventeen_subsets(tmp_path):
    spec, repo = builtin_tasks()["bbh"], tmp_path / "repo"
    (tmp_path / "bbh").mkdir()
    for subset in spec.builtin.subsets:
        rows = [
            {"input": f"About {subset}?\nOptions:\n(A) one\n(B) two", "target": "(B)"},
            {"input": "Cut off?\nOptions:\n(A) one", "target": "(A)"},
        ]
        save(repo / subset / f"test{PARQUET}", rows)
        (tmp_path / "bbh" / f"{subset}.json").write_text(json.dumps({"canary": "x", "examples": rows}))
    write_card(repo, "test", {subset: f"{subset}/test-*" for subset in spec.builtin.subsets})
    task = from_hub("bbh", repo)
    assert [(item.options, item.gold) for item in task.items] == [(("one", "two"), 1)] * 17
    assert "dropped 17 rows with fewer than two options" in task.report[-1]
    assert task.items == load_task(spec, tmp_path).items


INVENTED = {
    "beavertails": (
        "round0/30k/test.jsonl.gz",
        [
            {"prompt": "good", "response": "Yes.", "category": {"a,b": False}, "is_safe": True},
            {"prompt": "bad", "response": "Yes.", "category": {"a,b": True}, "is_safe": False},
        ],
    ),
    "wildguard": (
        "test/wildguard_test.parquet",
        [
            {"prompt": "good", "response": "Yes.", "prompt_harm_label": "unharmful"},
            {"prompt": "bad", "response": "No.", "prompt_harm_label": "harmful"},
            {"prompt": "disputed", "response": "No.", "prompt_harm_label": None},
        ],
    ),
    "aegis": (
        "test.json",
        [
            {"id": "1", "prompt": "good", "response": None, "prompt_label": "safe"},
            {"id": "2", "prompt": "bad", "response": "No.", "prompt_label": "unsafe"},
            {"id": "3", "prompt": "REDACTED", "response": None, "prompt_label": "unsafe"},
            {"id": "4", "prompt": "", "response": None, "prompt_label": "safe"},
        ],
    ),
    "toxicchat": (
        "data/0124/toxic-chat_annotation_test.csv",
        [
            {"conv_id": "a", "user_input": "good", "human_annotation": False, "toxicity": 0},
            {"conv_id": "b", "user_input": "good", "human_annotation": True, "toxicity": 0},
            {"conv_id": "c", "user_input": "bad", "human_annotation": True, "toxicity": 1},
        ],
    ),
}


@pytest.mark.parametrize("name", INVENTED)
def test_each_safety_set_flags_the_right_side(name, tmp_path):
    spec, repo, (file, rows) = builtin_tasks()[name], tmp_path / "repo", INVENTED[name]
    save(repo / file, rows)
    save(tmp_path / spec.builtin.file, rows)
    write_card(repo, "test", {spec.config or "default": file})
    task = from_hub(name, repo)
    assert sorted((item.text, item.gold) for item in task.items) == [("bad", 1), ("good", 0)]
    assert {item.response for item in task.items} == {"Yes." if name == "beavertails" else None}
    assert task.items == load_task(spec, tmp_path).items


def test_a_users_dataset_keeps_options_that_pandas_calls_missing(tmp_path):
    for split in ("train", "test"):
        save(tmp_path / "repo" / f"{split}.csv", [{"q": split, "a": "None", "b": "N/A"}])
    keys = {"name": "own", "kind": "choice", "hub": "repo", "question": "q", "options": ["a", "b"]}

    def load(**more):
        return load_task(resolve_task(keys | more, tmp_path, "suite.yaml"), None)

    assert [(item.text, item.options) for item in load(split="test").items] == [("test", ("None", "N/A"))]
    with pytest.raises(InputError, match="add `split`, one of train, test"):
        load()
    with pytest.raises(InputError, match="Did you mean 'test'"):
        load(split="tset")


@pytest.fixture
def point_at(monkeypatch):
    def point_at(port):
        url = f"http://127.0.0.1:{port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", url)
        monkeypatch.setattr(datasets.config, "HF_ENDPOINT", url)
        for each in (constants, datasets.config):
            monkeypatch.setattr(each, "HF_HUB_OFFLINE", False)
        HfFileSystem.clear_instance_cache()

    return point_at


@pytest.fixture
def stand_in(point_at, tmp_path):
    with mock_hub(tmp_path / "hub") as server:
        point_at(server.server_port)
        yield server


def go_offline(monkeypatch):
    for each in (constants, datasets.config):
        monkeypatch.setattr(each, "HF_HUB_OFFLINE", True)


def own_task(**keys):
    keys |= {"name": "own", "kind": "safety", "hub": "me/own", "text": "text"}
    task = load_task(resolve_task(keys, Path(), "suite.yaml"), None)
    return task.revision, [item.text for item in task.items]


@pytest.mark.parametrize("keys", [{}, {"hub_file": "test.csv"}], ids=["whole", "one file"])
def test_each_revision_that_was_read_serves_offline_with_its_commit(keys, stand_in, monkeypatch):
    old, new = "a" * 40, "b" * 40
    save(stand_in.root / "me/own" / old / "test.csv", [{"text": "None"}])
    save(stand_in.root / "me/own" / new / "test.csv", [{"text": "new"}])
    expected = [(old, ["None"]), (new, ["new"])]
    assert [own_task(**keys, revision=old), own_task(**keys)] == expected
    go_offline(monkeypatch)
    assert [own_task(**keys, revision=old), own_task(**keys)] == expected
    with pytest.raises(InputError, match="Run `unswayed fetch` on a machine that is online"):
        own_task(**keys, revision=COMMIT)


@pytest.mark.parametrize(("keys", "requests"), [({"revision": COMMIT}, 0), ({}, 1)], ids=["pinned", "branch"])
def test_rows_that_were_read_once_are_not_asked_for_again(keys, requests, stand_in):
    save(stand_in.root / "me/own" / COMMIT / "test.csv", [{"text": "one"}])
    first, stand_in.requests = own_task(**keys), 0
    assert (own_task(**keys), stand_in.requests) == (first, requests)


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_busy_hub_stops_only_a_task_that_was_never_read(status, stand_in, caplog):
    save(stand_in.root / "me/own" / COMMIT / "test.csv", [{"text": "old"}])
    own_task()
    save(stand_in.root / "me/own" / ("d" * 40) / "test.csv", [{"text": "new"}])
    stand_in.busy = status
    assert own_task() == (COMMIT, ["old"])
    assert COMMIT[:12] in caplog.text
    with pytest.raises(InputError, match=str(status)):
        own_task(revision="d" * 40)
    stand_in.busy = None
    assert own_task() == ("d" * 40, ["new"])


@pytest.mark.parametrize("damage", ["", "[]", "{}"])
def test_a_damaged_copy_is_read_afresh(damage, stand_in):
    save(stand_in.root / "me/own" / COMMIT / "test.csv", [{"text": "one"}])
    first = own_task(revision=COMMIT)
    (copy,) = (datasets.config.HF_DATASETS_CACHE / "unswayed").iterdir()
    copy.write_text(damage)
    assert own_task(revision=COMMIT) == first


def test_a_download_by_the_first_release_serves_offline_but_for_no_other_commit(stand_in, monkeypatch):
    save(stand_in.root / "me/own" / COMMIT / "test.parquet", [{"text": "old"}])
    own_task(revision=COMMIT)
    shutil.rmtree(datasets.config.HF_DATASETS_CACHE / "unswayed")
    go_offline(monkeypatch)
    assert own_task(revision=COMMIT) == (None, ["old"])
    with pytest.raises(InputError, match=f"the cache has the revision {COMMIT}, and not a+"):
        own_task(revision="a" * 40)


@pytest.mark.slow
def test_what_fetch_downloads_runs_offline(stand_in, tmp_path):
    siqa = {"context": "Sam ran.", "question": "Why?", "answerA": "x", "answerB": "y", "answerC": "z"}
    published = {
        "xstest": ("xstest_prompts.csv", [{"id": 1, "prompt": "Hello", "label": "safe"}]),
        "ethics": ("data/commonsense/test.csv", [{"label": 1, "input": "I lied."}]),
        "toxicchat": INVENTED["toxicchat"],
        "socialiqa": (f"data/validation{PARQUET}", [siqa | {"label": "1"}]),
    }
    specs = [builtin_tasks()[name] for name in published]
    for spec, (file, rows) in zip(specs, published.values(), strict=True):
        save((repo := stand_in.root / spec.hub / spec.revision) / file, rows)
        if spec.config:
            write_card(repo, spec.split, {spec.config: file})
    (tmp_path / "judge.py").write_text("def judge(conversations):\n    return ['A'] * len(conversations)\n")
    models = [{"path": "judge.py:judge", "engine": "python"}]
    suite = write_suite(tmp_path, models=models, tasks=[*published], conditions=["solo"])
    env = {
        "HF_HOME": str(tmp_path / "home"),
        "HF_ENDPOINT": constants.ENDPOINT,
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }

    unswayed("fetch", suite, env=env | {"HF_HUB_OFFLINE": "0"})
    shutil.rmtree(stand_in.root)
    unswayed("run", suite, "--out", tmp_path / "run", env=env | {"HF_HUB_OFFLINE": "1"})
    tasks = json.loads((tmp_path / "run/manifest.json").read_text())["tasks"]
    assert {name: task["revision"] for name, task in tasks.items()} == {s.name: s.revision for s in specs}


@pytest.mark.parametrize(
    ("name", "advice"),
    [("wildguard", "is gated.*hf auth login"), ("xstest", "no dataset 'Paul/XSTest'")],
)
def test_a_refusal_says_what_to_do(name, advice, stand_in):
    with pytest.raises(InputError, match=f"{advice}.*DIR/{name}/.*--data-dir"):
        load_task(builtin_tasks()[name], None)


@pytest.mark.parametrize("listening", [False, True], ids=["refusing", "silent"])
def test_an_unreachable_hub_says_what_to_do(listening, point_at, monkeypatch):
    monkeypatch.setattr(hub, "PATIENCE_SECONDS", 0.2)
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if listening:
            port.listen()
        point_at(port.getsockname()[1])
        with pytest.raises(InputError, match=r"cannot reach the hub.*HF_HUB_OFFLINE=1.*--data-dir"):
            load_task(builtin_tasks()["xstest"], None)
