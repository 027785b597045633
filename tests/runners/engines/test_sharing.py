"""An entry that takes over another's weights answers exactly as it does after a load of its own."""

import random
from itertools import combinations

import pytest
import torch
from engine_checks import Reference, entry, save_adapter, two_rounds
from peft import LoraConfig, get_peft_model
from tiny_models import save_tiny_model

from unswayed.benchmark.storage.manifest import Manifest
from unswayed.runners.engines.backends import backend, follow_engine, start_engine
from unswayed.runners.engines.pinning import pin


def answers(engine):
    first, second = two_rounds(["Is it?", "Which of the two is the best option?"])
    readings = engine.read(first) + engine.read(second)
    return readings, engine.generate(first[:1], 3), engine.computed_tokens, list(engine.adaptations)


@pytest.mark.parametrize("family", ["llama", "qwen2", "gemma2", "gpt2", "lfm2"])
def test_entries_in_any_order_answer_as_they_do_alone(tmp_path, family):
    base = save_tiny_model(tmp_path / "base", family)
    save_adapter(base, wide := str(tmp_path / "wide"), target_modules="all-linear", lora_dropout=0.5)
    save_adapter(base, narrow := str(tmp_path / "narrow"), 12, target_modules=r".*1\.\w+\.(q_proj|c_attn)")
    entries = [{}, {"chat_template": False}, {"adapter": wide}, {"adapter": narrow}]
    models = [entry(base, dtype="bfloat16", **keys) for keys in entries]
    alone = [answers(start_engine(model)) for model in models]
    assert all(one[0] != other[0] for one, other in combinations(alone, 2))

    engine = start_engine(before := models[2])
    for at in [*random.Random(family).sample(range(4), 4), 2, 2, 3, 0]:
        engine, before = follow_engine(models[at], before, engine), models[at]
        assert answers(engine) == alone[at]


@pytest.mark.parametrize(
    ("targets", "embeddings"), [(["lm_head"], False), (["embed_tokens"], False), (["q_proj"], True)]
)
def test_an_adapter_of_the_head_or_embeddings_is_neither_put_on_nor_taken_off(tmp_path, targets, embeddings):
    base = entry(save_tiny_model(tmp_path / "base"), dtype="bfloat16")
    network = get_peft_model(Reference(base.path, torch.bfloat16).network, LoraConfig(target_modules=targets))
    network.save_pretrained(tmp_path / "adapter", save_embedding_layers=embeddings)
    adapted = base.model_copy(update={"adapter": str(tmp_path / "adapter")})
    for before, after in ((base, adapted), (adapted, base)):
        engine = start_engine(before)
        with pytest.raises((ValueError, RuntimeError)):
            follow_engine(after, before, engine)


@pytest.mark.parametrize("engine", ["torch", "vllm"])
def test_only_entries_with_the_same_weights_and_settings_share_a_load(tmp_path, engine):
    LoraConfig().save_pretrained(lora := str(tmp_path / "lora"))
    LoraConfig(use_dora=True).save_pretrained(dora := str(tmp_path / "dora"))

    def key(**keys):
        return backend(engine).load_key(entry(**{"path": "a/b", "engine": engine, "dtype": "float16"} | keys))

    same = [{"adapter": lora}, {"name": "n"}, {"system": "Judge."}, {"max_sway": 3}, {"reasoning": 9}]
    assert {key(**keys) for keys in same} == {key()}
    others = [{"path": "a/c"}, {"revision": "2"}, {"dtype": "float32"}, {"quantization": "fp8"}, {"gpus": 2}]
    others += [{"engine_args": {"seed": 1}}, {"accelerator": "H100"}]
    if engine == "torch":
        others += [{"adapter": dora}, {"adapter": lora, "dtype": "float32"}]
    else:
        others += [{"max_length": 99}]
    assert len({key(), *(key(**keys) for keys in others)}) == 1 + len(others)


def test_vllm_has_room_for_every_adapter_that_it_will_serve(tmp_path):
    LoraConfig(r=4).save_pretrained(tmp_path / "small")
    LoraConfig(r=8, rank_pattern={"q_proj": 20}).save_pretrained(tmp_path / "large")
    models = [entry("a/b"), *(entry("a/b", adapter=str(tmp_path / n)) for n in ("small", "large", "gone"))]
    assert backend("vllm").tuned(None, models, 1e9) == {"enable_lora": True, "max_lora_rank": 32}


def test_vllm_compiles_only_for_much_work_or_on_request_and_that_voids_no_trial(tmp_path):
    plain = entry(save_tiny_model(tmp_path), engine="vllm")
    asking = plain.model_copy(update={"engine_args": {"optimization_level": 2}})
    tuned = backend("vllm").tuned
    assert tuned(None, [plain], 1e6) == {"enforce_eager": True}
    assert tuned(None, [plain], 1e9) == tuned(None, [asking], 1e6) == {}
    assert pin(plain, Manifest()).identity == pin(asking, Manifest()).identity
