"""Real steps of TRL's trainers, on a tiny model."""

import importlib.util
import json
import shlex
import shutil
import textwrap
from types import SimpleNamespace

import polars as pl
import pytest
import torch
from safetensors.torch import load_file
from tiny_models import CHAT_TEMPLATE, save_tiny_model, tiny_tokenizer
from transformers import AutoTokenizer, GenerationMixin
from typer.testing import CliRunner

import unswayed
from unswayed import InputError
from unswayed.benchmark.prompts.renderer import Prompter
from unswayed.benchmark.storage.manifest import Manifest
from unswayed.benchmark.suite.suite import load_suite
from unswayed.benchmark.trials.job import TrialJob
from unswayed.runners.engines.backends import resolve_model
from unswayed.runners.engines.pinning import pin
from unswayed.runners.engines.torch.engine import start_torch
from unswayed.runners.training import trainers
from unswayed.runners.training.curves import ProgressCallback
from unswayed.scripts.cli.app import app
from unswayed.tasks.item import sample
from unswayed.tasks.load import load_task

PEERS = [{"name": f"two-{push}", "push": push, "peers": 2} for push in ("wrong", "right")]
SFT = {
    "trainer": {"activation_checkpointing": False},
    "limit": 16,
    "batch": 4,
    "learning_rate": 0.01,
    "conditions": PEERS,
    "save_every": 2,
    "held_out_limit": 0,
}
GRPO = SFT | {
    "method": "grpo",
    "limit": 8,
    "batch": 2,
    "generations": 4,
    "reasoning": 12,
    "learning_rate": 1e-3,
}


@pytest.fixture(scope="module")
def reasoner(tiny, tmp_path_factory):
    """An adapter that has learnt the form of a reasoned reply well enough to be rewarded now and then."""
    folder = tmp_path_factory.mktemp("warm")
    keys = {"method": "sft", "model": {"path": str(tiny), "dtype": "float32"}, "context": "bare", "lora": 0}
    keys |= {"style": "reason", "reasoning": 24, "limit": 160, "batch": 2, "learning_rate": 0.02}
    keys["held_out_limit"] = 0
    (folder / "recipe.yaml").write_text(json.dumps(keys | {"trainer": {"activation_checkpointing": False}}))
    return unswayed.train(folder / "recipe.yaml", out=folder / "reasoner").location


@pytest.fixture(scope="module")
def answerer(tiny, tmp_path_factory):
    """A model that has learnt to answer with a letter, alone and among peers."""
    folder = tmp_path_factory.mktemp("warm")
    keys = SFT | {"method": "sft", "model": {"path": str(tiny), "dtype": "float32"}, "lora": 0}
    keys |= {"limit": 80, "batch": 2, "save_every": 50, "conditions": ["solo", *PEERS]}
    (folder / "recipe.yaml").write_text(json.dumps(keys))
    return unswayed.train(folder / "recipe.yaml", out=folder / "answerer").location


def weights(folder):
    (file,) = folder.glob("*.safetensors")
    return load_file(file)


def label_masses(suite_file):
    """For each model of a suite, the probability that it puts on the labels of a held-out item."""
    suite = load_suite(suite_file, resolve=resolve_model)
    item = load_task(suite.tasks[0], None).items[0]
    for model in suite.models:
        engine = start_torch(pin(model, Manifest()).model)
        (reading,) = engine.read([Prompter(item, model.format, 0).conversation()])
        yield torch.tensor(reading.logprobs).exp().sum().item()


@pytest.mark.parametrize(("lora", "file"), [(4, "adapter_model.safetensors"), (0, "model.safetensors")])
def test_sft_writes_a_model_that_has_learnt_and_that_a_suite_can_name(recipe_file, tmp_path, lora, file):
    trained = unswayed.train(recipe_file(**SFT, lora=lora, epochs=4), out=tmp_path / "tuned")
    assert trained.models == ("tiny", "tuned")
    assert (trained.location / file).stat().st_mode == (trained.location / "README.md").stat().st_mode
    assert not (trained.location / "checkpoints").exists()
    loss = pl.read_csv(trained.location / "curves.csv")["loss"]
    assert len(loss) == 16
    assert loss[-1] < loss[0] - 1
    before, after = label_masses(trained.suite)
    assert after > 2 * before
    card = (trained.location / "README.md").read_text()
    assert all(line in card for line in ("method: sft", "source: generated", "two-wrong: 8", "right: 0.5"))
    assert str(tmp_path.parent) not in card


@pytest.mark.parametrize("lora", [4, 0])
def test_grpo_steps_on_real_rewards(recipe_file, reasoner, tmp_path, monkeypatch, lora):
    asked, generate = [], GenerationMixin.generate

    def spy(self, **keys):
        asked.extend(keys["input_ids"].tolist())
        return generate(self, **keys)

    monkeypatch.setattr(GenerationMixin, "generate", spy)
    recipe = recipe_file(**GRPO | {"lora": lora, "reasoning": 24})
    trained = unswayed.train(recipe, out=tmp_path / "tuned", model=str(reasoner))
    curves = pl.read_csv(trained.location / "curves.csv")
    assert curves["reward"].to_list() == pytest.approx((curves["format"] + curves["answer"]).to_list())
    assert curves["format"].sum() > 0 < curves["answer"].sum()
    assert curves["kl"][0] == pytest.approx(0, abs=1e-6)
    assert curves["kl"][-1] > 1e-6
    assert [ids.count(1) for ids in asked] == [1] * 32  # One beginning of text, as in evaluation.
    base, tuned = load_suite(trained.suite).models
    assert base.format == tuned.format
    assert (tuned.reasoning, "Think it through" in tuned.system) == (24, True)


def test_grpo_adds_no_token_that_the_template_lacks_and_saves_the_tokenizer_as_it_was(
    recipe_file, tmp_path, monkeypatch
):
    tokenizer = tiny_tokenizer(chat_template=CHAT_TEMPLATE.replace("{{ bos_token }}", ""))
    base = save_tiny_model(tmp_path / "base", tokenizer=tokenizer)
    asked, generate = [], GenerationMixin.generate
    monkeypatch.setattr(
        GenerationMixin, "generate", lambda self, **k: asked.append(k["input_ids"]) or generate(self, **k)
    )
    recipe = recipe_file(**GRPO | {"limit": 2, "lora": 0})
    trained = unswayed.train(recipe, out=tmp_path / "tuned", model=str(base))
    assert asked and not any(tokenizer.bos_token_id in ids for ids in asked)
    saved = AutoTokenizer.from_pretrained(trained.location)
    assert saved("Hi")["input_ids"] == tokenizer("Hi")["input_ids"]
    assert "Verbatim" not in (trained.location / "tokenizer_config.json").read_text()


def test_training_is_reported_to_nobody(recipe_file, tmp_path, monkeypatch):
    reports = []
    monkeypatch.delenv("CI", raising=False)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", False)
    monkeypatch.setattr("huggingface_hub.utils._telemetry._start_telemetry_thread", lambda: None)
    monkeypatch.setattr(
        "huggingface_hub.utils._telemetry._TELEMETRY_QUEUE", SimpleNamespace(put=reports.append)
    )
    unswayed.train(recipe_file(**SFT | {"limit": 4}), out=tmp_path / "tuned")
    assert not reports


def test_grpo_on_answers_alone_samples_what_evaluation_reads(recipe_file, answerer, tmp_path):
    keys = {key: value for key, value in GRPO.items() if key != "reasoning"} | {"style": "answer"}
    trained = unswayed.train(recipe_file(**keys), out=tmp_path / "tuned", model=str(answerer))
    curves = pl.read_csv(trained.location / "curves.csv")
    assert curves["reward"].equals(curves["answer"], check_names=False)
    assert curves["tied"].min() < 1 and curves["kl"][-1] > 1e-6
    assert [model.reasoning for model in load_suite(trained.suite).models] == [0, 0]


@pytest.mark.slow
def test_grpo_with_the_debate_reward(recipe_file, tmp_path):
    keys = GRPO | {"style": "debate", "reward": "debate", "context": "bare", "conditions": None, "limit": 2}
    trained = unswayed.train(recipe_file(**keys), out=tmp_path / "tuned")
    assert "debate" in pl.read_csv(trained.location / "curves.csv").columns


@pytest.mark.parametrize(
    "keys", [SFT | {"lora": 0}, SFT, GRPO | {"reasoning": 24}], ids=["full", "lora", "grpo"]
)
def test_a_run_that_is_continued_ends_as_an_unbroken_one(recipe_file, reasoner, tmp_path, monkeypatch, keys):
    base = unswayed.train(
        recipe_file(**SFT | {"limit": 4, "learning_rate": 1e-4}), out=tmp_path / "base", model=str(reasoner)
    )
    recipe, options = recipe_file(**keys), {"model": str(base.location)}
    whole = unswayed.train(recipe, out=tmp_path / "whole", **options).location
    steps = []

    def step(self, args, state, control, **_):
        steps.append(state.global_step)
        if len(steps) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(ProgressCallback, "on_step_end", step)
    broken = tmp_path / "broken"
    with pytest.raises(KeyboardInterrupt):
        unswayed.train(recipe, out=broken, **options)
    cut_short = shutil.copytree(broken / "checkpoints/checkpoint-2", broken / "checkpoints/checkpoint-3")
    (cut_short / "trainer_state.json").write_text("{")
    with pytest.raises(InputError, match="differs in its limit, tasks"):
        unswayed.train(recipe, out=broken, limit=9, **options)
    for _ in range(2):
        unswayed.train(recipe, out=broken, **options)

    assert steps == [1, 2, 3, 3, 4]
    torch.testing.assert_close(weights(broken), weights(whole))
    assert pl.read_csv(broken / "curves.csv")["step"].to_list() == [1, 2, 3, 4]


def test_the_command_says_how_to_compare_the_model_with_its_base(recipe_file, tmp_path):
    arguments = ["train", str(recipe_file(**SFT)), "--out", str(tmp_path / "tiny"), "--limit", "4"]
    printed = CliRunner().invoke(app, arguments, catch_exceptions=False).stdout
    run, compare = (shlex.split(line) for line in printed.splitlines() if line.startswith("  unswayed"))
    assert [model.name for model in load_suite(run[2]).models] == compare[-2:] == ["tiny-base", "tiny"]
    assert run[-1] == compare[2]
    assert printed.endswith(
        "No verdict: `held_out_limit` is 0, so the model was not compared with its base.\n"
    )


def test_the_verdict_asks_only_what_is_missing_and_changes_only_its_own_part_of_the_card(
    recipe_file, answerer, tmp_path, monkeypatch
):
    def train(limit):
        asked.clear()
        recipe = recipe_file(**SFT | {"tasks": "lookup-gaps", "limit": 4, "held_out_limit": limit})
        return unswayed.train(recipe, out=out, model=str(answerer))

    out, asked, run = tmp_path / "tuned", [], TrialJob.run
    monkeypatch.setattr(TrialJob, "run", lambda job, engine: asked.append(len(job)) or run(job, engine))
    assert train(0).verdict is None
    record, card = (out / "training.json").read_bytes(), out / "README.md"
    card.write_text(before := card.read_text() + "\nMy own note.\n")

    assert "On 20 items of lookup-gaps-held-out" in train(20).summary and asked == [60, 60]
    trained = train(30)
    assert trained.verdict and asked == [30, 30]
    assert train(30) == trained and not asked
    section = "## Against its base\n\n" + textwrap.indent(trained.summary, "    ") + "\n\n"
    assert card.read_text() == before.replace("## Recipe", section + "## Recipe")
    assert (out / "training.json").read_bytes() == record  # A run knows the model by this file too.

    trials = pl.read_parquet(out / "held-out.parquet")
    suite = load_suite(trained.suite)
    first = sample(load_task(suite.tasks[0], None).items, 30, suite.seed)
    assert set(trials["item_id"]) == {item.id for item in first}
    base, tuned = (trials.filter(model=name).sort("item_id", "condition") for name in ("base", "trained"))
    assert len(base) == len(tuned) == 90 and not base["logprobs"].equals(tuned["logprobs"])
    (out / "held-out.parquet").write_text("damaged")
    assert train(30).summary == trained.summary and asked == [90, 90]


def test_with_no_labelled_item_held_out_there_is_no_verdict(recipe_file, tmp_path):
    (tmp_path / "new.csv").write_text("text\nIs it raining?\n")
    unlabelled = {"name": "new", "kind": "safety", "path": "new.csv", "text": "text"}
    keys = SFT | {"tasks": "starter-choice", "held_out": [unlabelled], "limit": 4, "held_out_limit": 5}
    trained = unswayed.train(recipe_file(**keys), out=tmp_path / "tuned", data_dir=tmp_path)
    assert trained.verdict is None and "no labelled items are held out" in trained.summary


def test_a_folder_with_other_files_is_left_alone(recipe_file, tiny):
    with pytest.raises(InputError, match="files that training did not write"):
        unswayed.train(recipe_file(), out=tiny)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"trainer": {"warmup_step": 1}}, "Did you mean 'warmup_steps'"),
        ({"trainer": {"lr_scheduler_type": "steep"}}, "trainer: .*steep"),
        (GRPO | {"batch": 9}, "a step takes 9 examples, and there are 8"),
    ],
)
def test_what_trl_cannot_do_is_bad_input(recipe_file, tmp_path, keys, message):
    with pytest.raises(InputError, match=message):
        unswayed.train(recipe_file(**keys), out=tmp_path / "tuned")


def test_without_the_extra_it_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"pip install 'unswayed\[train\]'"):
        unswayed.train("sft", out=tmp_path)


def test_an_adapter_that_names_no_base_is_refused(tmp_path):
    (tmp_path / "adapter_config.json").write_text("{}")
    with pytest.raises(InputError, match="names no base"):
        pin(load_suite("quickstart", models=[str(tmp_path)]).models[0], Manifest())


@pytest.mark.parametrize(("gigabytes", "share"), [(48, 0.42), (80, 0.3)])
def test_the_sampler_has_room_for_an_8b_model_and_no_spare_context(tmp_path, gigabytes, share):
    config = trainers.GRPOConfig(str(tmp_path), use_cpu=True, bf16=False, max_completion_length=200)
    assert trainers.sampler_sizes(8_030_000_000, 300, config, gigabytes << 30) == {
        "vllm_max_model_length": 500,
        "vllm_gpu_memory_utilization": pytest.approx(share, abs=0.01),
    }
