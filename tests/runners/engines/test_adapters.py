"""An adapter that vLLM cannot apply runs on torch, and is refused before vLLM loads anything."""

import json
from contextlib import nullcontext

import pytest
import torch
from engine_checks import Reference, ask, entry
from peft import IA3Config, LoraConfig, get_peft_model
from tiny_models import save_tiny_model

from unswayed.benchmark.trials.engine import ModelError
from unswayed.runners.engines.adapters import beyond_plain_lora
from unswayed.runners.engines.backends import backend, start_engine
from unswayed.runners.engines.machine import Abilities

NODE = Abilities(vllm=True, cpu_bfloat16=False)
PLAIN = [{}, {"use_rslora": True}, {"init_lora_weights": "gaussian"}, {"rank_pattern": {"q_proj": 2}}]
OTHERS = [
    {"use_dora": True},
    {"init_lora_weights": "pissa"},
    {"init_lora_weights": "olora"},
    {"modules_to_save": ["lm_head"]},
    {"bias": "all"},
    {"trainable_token_indices": [1, 3]},
]


def lora(**keys):
    return LoraConfig(r=4, target_modules=["q_proj", "v_proj"], **keys)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return str(save_tiny_model(tmp_path_factory.mktemp("tiny"), "qwen2"))


def save_trained(tiny, config, folder):
    reference = Reference(tiny)
    torch.manual_seed(0)
    reference.network = get_peft_model(reference.network, config).eval()
    for weights in (each for each in reference.network.parameters() if each.requires_grad):
        weights.data += 0.1 * torch.randn_like(weights)
    reference.network.save_pretrained(folder)
    return reference


@pytest.mark.parametrize("keys", PLAIN, ids=str)
def test_auto_gives_a_plain_lora_to_vllm(tiny, tmp_path, keys):
    lora(**keys).save_pretrained(tmp_path)
    model = entry(tiny, engine="auto", gpus=1, adapter=str(tmp_path))
    assert backend("auto").choices(model, NODE)["engine"] == "vllm"
    backend("vllm").check_prompts(model, [])


@pytest.mark.parametrize(
    "config", [*(lora(**keys) for keys in OTHERS), IA3Config()], ids=[*map(str, OTHERS), "ia3"]
)
def test_any_other_runs_on_torch_as_it_does_in_peft(tiny, tmp_path, config):
    reference = save_trained(tiny, config, tmp_path)
    model = entry(tiny, engine="auto", gpus=1, adapter=str(tmp_path))
    assert backend("auto").choices(model, NODE)["engine"] == "torch"
    reference.check(start_engine(entry(tiny, adapter=str(tmp_path))), [ask("Is it?")], 1e-3)
    for step in (backend("vllm").check_prompts, backend("vllm").start):
        with pytest.raises(ModelError, match="`engine: torch`"):
            step(model, [])


def test_a_hub_adapter_is_judged_from_the_cache(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    lora(use_dora=True).save_pretrained(tmp_path / "models--me--dora" / "snapshots" / ("c" * 40))
    model = entry(tiny, engine="auto", gpus=1, adapter=f"me/dora@{'c' * 40}")
    assert backend("auto").choices(model, NODE)["engine"] == "torch"


def test_an_adapter_that_torch_would_leave_switched_off_is_refused(tiny, tmp_path):
    save_trained(tiny, lora(task_type="CAUSAL_LM", alora_invocation_tokens=[3]), tmp_path)
    with pytest.raises(ModelError, match="aLoRA"):
        start_engine(entry(tiny, dtype="bfloat16", adapter=str(tmp_path)))


@pytest.mark.stack
@pytest.mark.parametrize("keys", PLAIN + OTHERS[:-1], ids=str)
def test_vllm_itself_draws_the_same_line(tmp_path, keys):
    from vllm.config.lora import LoRAConfig
    from vllm.lora.peft_helper import PEFTHelper

    lora(**keys).save_pretrained(tmp_path)
    config = json.loads((tmp_path / "adapter_config.json").read_text())
    with pytest.raises(ValueError) if beyond_plain_lora(config) else nullcontext():
        PEFTHelper.from_dict(config).validate_legal(LoRAConfig())
