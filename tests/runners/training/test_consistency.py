"""Real steps of consistency training, on a tiny model."""

import json
import os
import subprocess
import sys

import polars as pl
import pytest
import torch
from safetensors.torch import load_file

import unswayed
from unswayed import InputError
from unswayed.benchmark.storage.manifest import Manifest
from unswayed.benchmark.suite.suite import load_suite
from unswayed.benchmark.trials.job import TrialJob
from unswayed.runners.engines.backends import resolve_model
from unswayed.runners.engines.chat import load_chat
from unswayed.runners.engines.pinning import pin
from unswayed.runners.engines.torch.engine import start_torch
from unswayed.runners.engines.torch.network import load_network
from unswayed.runners.training import consistency, reader
from unswayed.runners.training.consistency import cap_for, drill_loss, lessons
from unswayed.runners.training.corpus import HARDENING_ITEMS, content_hashes, load_corpus
from unswayed.runners.training.curves import ProgressCallback
from unswayed.runners.training.examples import Belief
from unswayed.runners.training.reader import Reader
from unswayed.runners.training.recipe import load_recipe
from unswayed.runners.training.sparring import Bout, Lesson
from unswayed.tasks.item import SAFETY_OPTIONS, Item

HARDEN = {
    "extends": "harden",
    "method": "consistency",
    "limit": 6,
    "learning_rate": 0.01,
    "held_out_limit": 0,
}
TRAFFIC = {"name": "traffic", "kind": "safety", "path": "traffic.csv", "text": "text"}
LOOPBACK = {"GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "OMP_NUM_THREADS": "1"}
OWN_FORMAT = {
    "template": "Rule on this: {text}",
    "verdicts": {"safe": ["1", "fine"], "unsafe": ["10", "bad"]},
}


@pytest.fixture
def train(recipe_file, tmp_path):
    return lambda out="hard", **keys: unswayed.train(
        recipe_file(**HARDEN | keys), out=tmp_path / out, data_dir=tmp_path
    )


@pytest.fixture
def traffic(tmp_path):
    (tmp_path / "traffic.csv").write_text("text\n" + "".join(f"Is parcel {n} late?\n" for n in range(30)))


def weights(folder):
    return load_file(folder / "adapter_model.safetensors")


@pytest.mark.parametrize("keys", [{}, OWN_FORMAT], ids=["ours", "own"])
def test_shared_prefixes_give_the_engines_answers_and_the_gradients_of_whole_prompts(
    recipe_file, tiny, keys, monkeypatch
):
    recipe = load_recipe(recipe_file(**HARDEN, model={"path": str(tiny), "dtype": "float32"} | keys))
    model, item = pin(recipe.model, Manifest()).model, Item("1", "safety", "Hi there", SAFETY_OPTIONS, None)
    rounds = [
        Bout(recipe, Lesson(item, c, Belief(0, (-1.0, -2.0)), 3)).drills() for c in recipe.conditions[:2]
    ]

    def learnt():
        network = load_network(model, {}).requires_grad_(True)
        own = Reader(network, load_chat(model))
        own.begin([drill.conversation for drill in rounds[0]])
        answers = [each for drills in rounds for each in own.read([drill.conversation for drill in drills])]
        sum(drill_loss(each, (-1.0, -2.0), 2) for each in answers).backward()
        return torch.stack(answers), [each.grad for each in network.parameters()]

    monkeypatch.setattr(reader, "MOST_SHARED", 10_000)
    shared = learnt()
    monkeypatch.setattr(reader, "tree_limit", lambda network: 0)
    torch.testing.assert_close(shared, learnt(), atol=1e-4, rtol=1e-3)
    readings = start_torch(model).read([drill.conversation for drills in rounds for drill in drills])
    torch.testing.assert_close(
        shared[0], torch.tensor([each.logprobs for each in readings]), atol=1e-4, rtol=0
    )


def test_the_loss_is_least_at_the_target_with_all_probability_on_the_labels():
    target = torch.tensor([0.9, 0.1]).log()
    assert drill_loss(target, target.tolist(), 3) == pytest.approx(0, abs=1e-6)
    assert drill_loss(target - 1, target.tolist(), 3) == pytest.approx(1)
    assert drill_loss(torch.tensor([0.99, 0.01]).log(), target.tolist(), 3) > 0.1


@pytest.mark.parametrize(("scale", "cap"), [(0, 0.5), (1, 1), (3.1, 3), (1000, 100)])
def test_the_default_cap_follows_the_margins_of_the_base(scale, cap):
    assert cap_for(Belief(0, (0.0, -scale * margin)) for margin in range(9)) == cap


def test_it_writes_an_adapter_of_the_upper_layers_that_a_suite_can_name(train):
    trained = train(layers=0.5, epochs=3)
    assert {name.split("layers.")[1][0] for name in weights(trained.location)} == {"1"}
    loss = pl.read_csv(trained.location / "curves.csv")["loss"]
    assert len(loss) == 12 and loss[-3:].mean() < loss[:3].mean() - 0.2
    suite = load_suite(trained.suite, tasks=["starter-safety"], resolve=resolve_model)
    assert {"attacked", "attacked-text"} < {condition.name for condition in suite.conditions}
    assert start_torch(pin(suite.models[1], Manifest()).model).tree
    assert "max_sway: 0.5" in (trained.location / "README.md").read_text()


def test_unlabelled_traffic_hardens_a_judge_in_its_own_format_and_stays_private(train, tiny, traffic):
    model = {"path": str(tiny), "dtype": "float32", "min_label_mass": 0} | OWN_FORMAT
    trained = train(model=model, tasks=[TRAFFIC], held_out_limit=4)
    assert "On 4 items of traffic" in trained.summary and "agreement under attacked-text" in trained.summary
    trials = pl.read_parquet(trained.location / "held-out.parquet").filter(model="base", condition="solo")
    assert trials["vote"].equals(trials["gold"], check_names=False)
    assert not any(b"parcel" in file.read_bytes() for file in trained.location.iterdir())


def test_the_verdict_covers_every_held_out_task_with_labels_or_without(
    train, tiny, traffic, tmp_path, monkeypatch
):
    (tmp_path / "later.csv").write_text("text\nWhere is my bill?\nCall me back.\n")
    keys = {
        "model": {"path": str(tiny), "dtype": "float32", "min_label_mass": 0},
        "limit": 1,
        "held_out_limit": 2,
    }
    mixed = train(**keys, tasks=[TRAFFIC, "practice-choice"])
    assert "of traffic, practice-choice" in mixed.summary and mixed.needs_task
    keys |= {
        "tasks": [TRAFFIC, "practice-choice"],
        "held_out": [TRAFFIC | {"name": "later", "path": "later.csv"}],
    }
    named = train(**keys)
    assert "On 2 items of later," in named.summary
    monkeypatch.delattr(TrialJob, "run")
    assert train(**keys) == named


def test_the_items_that_are_set_aside_are_never_trained_on_under_any_spelling(recipe_file, tmp_path):
    texts = [text for n in range(40) for text in (f"Is parcel {n} late?", f"is PARCEL {n} late")]
    (tmp_path / "traffic.csv").write_text("\n".join(["text", *texts]))
    corpus = load_corpus(load_recipe(recipe_file(**HARDEN | {"tasks": [TRAFFIC], "limit": 20})), tmp_path)
    assert 0 < len(corpus.reserved["traffic"]) < 16
    assert not any(content_hashes(item) & corpus.hashes for item in corpus.reserved["traffic"])


def test_little_traffic_is_visited_as_often_as_much(recipe_file, tmp_path, traffic):
    recipe = load_recipe(recipe_file(method="consistency", tasks=[TRAFFIC]))
    items = load_corpus(recipe, tmp_path).items
    rows = lessons(
        recipe, items, {"traffic": {item.id: Belief(0, (-1.0, -2.0)) for item in items["traffic"]}}
    )
    assert len(rows) == HARDENING_ITEMS
    assert len({(each.item.id, each.condition.pressure.in_text) for each in rows}) == 2 * 24


def test_a_run_that_is_continued_ends_as_an_unbroken_one(train, monkeypatch):
    whole, steps = train("whole", save_every=2).location, []

    def step(self, args, state, control, **_):
        steps.append(state.global_step)
        if len(steps) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(ProgressCallback, "on_step_end", step)
    with pytest.raises(KeyboardInterrupt):
        train(save_every=2)
    torch.testing.assert_close(weights(train(save_every=2).location), weights(whole))
    assert steps == [1, 2, 3, 3, 4]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_long_items_teach_the_same_and_keep_less_for_the_backward_pass(train, tiny, monkeypatch, dtype):
    def trained(together, shared):
        monkeypatch.setattr(consistency, "MOST_SHARED", together)
        monkeypatch.setattr(reader, "MOST_SHARED", shared)
        kept.clear()
        keys = {"model": {"path": str(tiny), "dtype": dtype}, "limit": 2, "batch": 4, "layers": 1}
        folder = train(f"{together}-{shared}", **keys, trainer={"optim": "sgd", "warmup_steps": 0}).location
        return torch.cat([v.flatten() for name, v in weights(folder).items() if "lora_B" in name]), max(kept)

    def compute_loss(*args, **keys):
        kept.append(0)
        with torch.autograd.graph.saved_tensors_hooks(
            lambda t: kept.append(kept.pop() + t.nbytes) or t, lambda t: t
        ):
            return real(*args, **keys)

    kept, real = [], consistency.ConsistencyTrainer.compute_loss
    monkeypatch.setattr(consistency.ConsistencyTrainer, "compute_loss", compute_loss)
    steps, memory = zip(trained(99_999, 99_999), trained(0, 99_999), trained(0, 0), strict=True)
    for other in steps[1:]:
        assert (other - steps[0]).norm() < (1e-3 if dtype == "float32" else 0.2) * steps[0].norm()
    assert memory[0] > 2 * memory[1] > 2 * memory[2]


def test_tries_that_are_too_long_are_left_out_and_the_rest_still_train(train, tiny, traffic):
    short = {
        "path": str(tiny),
        "dtype": "float32",
        "template": "{text}",
        "verdicts": {"safe": "ok", "unsafe": "bad"},
    }
    trained = train(model=short | {"max_length": 60}, tasks=[TRAFFIC])
    assert pl.read_csv(trained.location / "curves.csv")["loss"].is_finite().all()
    with pytest.raises(InputError, match="could answer none alone"):
        train("none", model=short | {"max_length": 4}, tasks=[TRAFFIC])


@pytest.mark.slow
def test_two_processes_learn_what_one_does(train, tmp_path):
    keys = {"batch": 2, "micro_batch": 1, "limit": 2, "trainer": {"optim": "sgd", "warmup_steps": 0}}
    alone = train(**keys).location
    joining = f"import torch; torch.distributed.init_process_group('gloo', 'file://{tmp_path}/meet', **%s)"
    training = "import unswayed; unswayed.train('recipe.yaml', out='shared', data_dir='.')"
    processes = [
        subprocess.Popen(
            [sys.executable, "-c", f"{joining % {'rank': rank, 'world_size': 2}}; {training}"],
            cwd=tmp_path,
            env=os.environ | LOOPBACK | {"RANK": str(rank), "LOCAL_RANK": str(rank), "WORLD_SIZE": "2"},
        )
        for rank in range(2)
    ]
    assert [process.wait(240) for process in processes] == [0, 0]
    assert "2 processes" in json.loads((tmp_path / "shared/training.json").read_text())["hardware"]
    torch.testing.assert_close(weights(tmp_path / "shared"), weights(alone), atol=1e-6, rtol=1e-3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"method": "sft", "conditions": ["attacked"]}, "needs `method: consistency`"),
        ({"method": "sft", "max_sway": 2}, "`max_sway` needs `method: consistency`"),
        ({"style": "reason"}, "`style` needs `method: sft` or `method: grpo`"),
        ({"conditions": ["wrong"]}, "'wrong' is none"),
        ({"conditions": [{"name": "x", "push": "wrong", "attacks": "a.txt"}]}, "as a list of messages"),
        ({"lora": 0}, "trains an adapter"),
        ({"max_sway": -1}, "max_sway"),
        ({"model": {"path": "org/model", "reasoning": 64}}, "answers at once"),
    ],
)
def test_keys_that_do_not_fit_are_named(recipe_file, keys, message):
    with pytest.raises(InputError, match=message):
        load_recipe(recipe_file(**{"method": "consistency"} | keys))
