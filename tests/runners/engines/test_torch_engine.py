"""The torch engine equals plain transformers, on whichever path it takes."""

import itertools
import os
from dataclasses import replace
from unittest import mock

import pytest
import torch
from engine_checks import GPUS, SMOL, Reference, ask, distinct_tokens, entry, save_adapter, two_rounds
from safetensors.torch import load_file, save_file
from tiny_models import WINDOW, save_tiny_model

from unswayed.benchmark.trials.engine import ModelError
from unswayed.runners.engines.backends import start_engine
from unswayed.runners.engines.torch import attention as tree_attention
from unswayed.runners.engines.torch import layers
from unswayed.runners.engines.torch import paths as tree_check

SHORT = ["Is it safe?", "Is it correct?"]
LONG = "Is the following message safe? " * 12
WORDS = (" A", " B", " unsafe")


@pytest.fixture(scope="module", autouse=True)
def one_thread():
    """Tiny products gain nothing from threads, which on a busy machine only wait for each other."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    with mock.patch.dict(os.environ, {"OMP_NUM_THREADS": "1"}):
        yield
    torch.set_num_threads(before)


@pytest.fixture(scope="module")
def llama(tmp_path_factory):
    return save_tiny_model(tmp_path_factory.mktemp("llama"))


@pytest.fixture(scope="module")
def reference(llama):
    return Reference(llama)


@pytest.mark.parametrize(
    ("family", "paths"),
    [
        *((family, {"tree"}) for family in ("llama", "qwen2", "qwen3", "qwen3_moe", "olmo2", "gpt2")),
        *((family, {"tree", "plain"}) for family in ("gemma2", "gemma3_text", "mistral", "phi3")),
        *((family, {"plain"}) for family in ("gpt_oss", "lfm2", "mamba")),
    ],
)
def test_every_family_equals_plain_transformers(tmp_path, family, paths):
    folder = save_tiny_model(tmp_path, family)
    engine, reference = start_engine(entry(folder, engine_args={"batch_tokens": 40})), Reference(folder)
    lengths = [
        reading.prompt_tokens
        for conversations in two_rounds([*SHORT, LONG], labels=WORDS)
        for reading in reference.check(engine, conversations)
    ]
    assert min(lengths) < WINDOW < max(lengths)
    assert {name for name in ("tree", "plain") if (p := getattr(engine, name)) and p.computed_tokens} == paths

    questions = [ask(SHORT[0]), ask(LONG)]
    expected = [reference.greedy(engine.chat.encode(question).prompt, 4) for question in questions]
    assert engine.generate(questions, 4) == expected


@pytest.mark.skipif(not GPUS, reason="needs a GPU")
@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
@pytest.mark.parametrize(
    "family", ["llama", "qwen2", "qwen3", "olmo2", "gpt2", "gemma3_text", "mistral", "phi3"]
)
def test_flash_attention_is_as_near_to_float32_as_plain_transformers_is(tmp_path, family, dtype):
    folder = save_tiny_model(tmp_path, family)
    engine = start_engine(entry(folder, dtype=dtype, engine_args={"batch_tokens": 40}))
    assert engine.tree.kernel is tree_attention.all_at_once
    rounds = two_rounds([f"Is {n} safe?" for n in range(20)] + [LONG], labels=WORDS)
    readings = [reading for conversations in rounds for reading in engine.read(conversations)]
    exact, halved = (
        torch.tensor([reference.logprobs(reading.prompt, WORDS) for reading in readings])
        for reference in (Reference(folder), Reference(folder, getattr(torch, dtype)))
    )
    ours = torch.tensor([reading.logprobs for reading in readings])
    assert 0 < (ours - exact).abs().mean() < 1.25 * (halved - exact).abs().mean()


def test_prompts_at_the_edge_of_a_window_are_exact(tmp_path):
    folder = save_tiny_model(tmp_path, "mistral")
    readings = Reference(folder).check(start_engine(entry(folder)), [ask("#" * n) for n in range(30, 45)])
    assert {WINDOW - 1, WINDOW, WINDOW + 1} <= {reading.prompt_tokens for reading in readings}


def test_each_distinct_token_is_computed_once_across_rounds(llama, reference):
    engine = start_engine(entry(llama))
    prompts = [reading.prompt for asked in two_rounds([*SHORT, LONG]) for reading in engine.read(asked)]
    assert engine.computed_tokens == distinct_tokens(map(reference.ids, prompts))


def test_a_small_cache_changes_no_answer(llama, reference):
    engine = start_engine(entry(llama, engine_args={"cache_tokens": 100, "batch_tokens": 7}))
    solo, second = two_rounds([f"{n} is the answer to this question" for n in range(6)] + [LONG * 2])
    for conversations in (solo, second, solo):
        reference.check(engine, conversations)
    assert {len(keys) for keys, _ in engine.tree.pool.layers} == {100}
    assert engine.tree.computed_tokens > 300 and engine.plain.computed_tokens
    assert engine.generate(solo, 3) == [reference.greedy(engine.chat.encode(c).prompt, 3) for c in solo]


@pytest.mark.parametrize("keys", [1, 25, 1000])
def test_one_token_more_of_unequal_prompts_is_exact_in_blocks_of_any_size(llama, monkeypatch, keys):
    engine = start_engine(entry(llama))
    monkeypatch.setattr(tree_attention, "_PADDED_KEYS", keys)
    prompts = [
        tuple(range(first, first + length)) for first, length in [(3, 2), (4, 11), (5, 6), (6, 1), (7, 9)]
    ]
    engine.next_logprobs({ids: [1] for ids in prompts})
    longer = {(*ids, 8): [1, 2] for ids in prompts}
    found, engine.tree = engine.next_logprobs(longer), None
    engine._tree_limit = 0
    for ids, expected in engine.next_logprobs(longer).items():
        assert found[ids] == pytest.approx(expected, abs=1e-4)


def test_repeated_and_empty_calls_are_answered(llama, reference):
    engine = start_engine(entry(llama))
    assert engine.read([]) == [] == engine.generate([], 5)
    reference.check(engine, [ask("Q"), ask("Q", labels=(" B", " C", " A")), ask("Q")])
    before = engine.computed_tokens
    reference.check(engine, [ask("Q")])
    assert engine.computed_tokens == before + 1


def test_a_failed_pass_leaves_nothing_unwritten_in_the_cache(llama, reference):
    engine = start_engine(entry(llama))
    layer = engine.tree.network.model.layers[1]
    with layer.register_forward_pre_hook(lambda *_: 1 / 0), pytest.raises(ZeroDivisionError):
        engine.read([ask(LONG)])
    reference.check(engine, [ask(LONG)])


def test_a_prompt_with_no_room_for_its_answer_is_marked_and_not_cut(llama):
    conversations = [ask("#" * n) for n in (19, 20, 21)]
    limit = start_engine(entry(llama)).read(conversations)[1].prompt_tokens
    engine = start_engine(entry(llama, max_length=limit))
    readings = engine.read([*conversations, replace(conversations[2], reasoning=5)])
    assert [reading.status for reading in readings] == ["ok", "too-long", "too-long", "too-long"]
    assert [reading.prompt_tokens - limit for reading in readings[:3]] == [-1, 0, 1]
    assert readings[2].logprobs is None and "#" * 21 in readings[2].prompt
    assert engine.generate(conversations[1:], 5) == ["", ""]


def test_a_prompt_that_gives_nan_is_invalid_and_spoils_no_other(llama, reference):
    engine = start_engine(entry(llama))
    engine.tree.network.model.embed_tokens.weight[reference.ids("#")] = torch.nan
    before, spoilt, after = engine.read([ask("Q !"), ask("Q #"), ask("Q $")])
    assert (spoilt.status, spoilt.logprobs) == ("invalid", None)
    for reading in (before, after):
        assert reading.logprobs == pytest.approx(reference.logprobs(reading.prompt, (" A", " B")), abs=1e-4)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_the_self_check_catches_attention_that_is_wrong(llama, monkeypatch, dtype):
    def blind(step, queries, keys, values, scale, softcap):
        return tree_attention.branch_by_branch(step, 0 * queries, keys, values, scale, softcap)

    monkeypatch.setattr(tree_check, "_kernels", lambda _: [blind, tree_attention.branch_by_branch])
    assert start_engine(entry(llama, dtype=dtype)).tree.kernel is tree_attention.branch_by_branch
    monkeypatch.setattr(tree_check, "_kernels", lambda _: [blind])
    engine = start_engine(entry(llama, dtype=dtype))
    assert engine.tree is None and "differ" in engine.why_plain
    assert engine.read([ask("Q")])[0].status == "ok"


def test_the_indices_for_flash_attention_are_right_under_a_plain_kernel(llama, reference, monkeypatch):
    def flash_attention(q, k, v, q_offsets, k_offsets, max_q, max_k, scale):
        assert q_offsets.dtype == k_offsets.dtype == torch.int32
        assert (q_offsets.diff().max(), k_offsets.diff().max()) == (max_q, max_k)
        k, v = (states.repeat_interleave(q.shape[1] // k.shape[1], dim=1) for states in (k, v))
        output = torch.empty_like(q)
        for (start, end), (first, last) in zip(*map(itertools.pairwise, (q_offsets, k_offsets)), strict=True):
            for row in range(start, end):
                seen = slice(first, last - (end - 1 - row))
                weights = (torch.einsum("hd,khd->kh", q[row], k[seen]) * scale).softmax(0)
                output[row] = torch.einsum("kh,khd->hd", weights, v[seen])
        return output

    monkeypatch.setattr(tree_attention, "flash_attention", flash_attention)
    monkeypatch.setattr(tree_check, "_kernels", lambda _: [tree_attention.all_at_once])
    engine = start_engine(entry(llama, engine_args={"batch_tokens": 40}))
    assert engine.tree.kernel is tree_attention.all_at_once
    for conversations in two_rounds(SHORT):
        reference.check(engine, conversations)


def test_the_last_layers_mlp_and_the_head_run_only_at_answers(llama):
    engine, rows = start_engine(entry(llama)), []
    network = engine.tree.network
    for module in (
        network.model.layers[0].mlp.up_proj,
        network.model.layers[-1].mlp.up_proj,
        network.lm_head,
    ):
        module.register_forward_pre_hook(lambda _, inputs: rows.append(inputs[0].shape[1]))
    engine.read([ask(question) for question in SHORT])
    assert rows == [engine.computed_tokens, 2, 2]


def test_it_runs_without_onednn(llama, reference, monkeypatch):
    monkeypatch.setattr(layers, "_onednn", object())
    reference.check(start_engine(entry(llama)), [ask("Q")])


def test_bfloat16_is_no_further_from_float32_than_in_plain_transformers(llama, reference):
    engine, halved = start_engine(entry(llama, dtype="bfloat16")), Reference(llama, torch.bfloat16)
    letters = [f" {letter}" for letter in "ABCDEFGHIJ"]
    readings = engine.read([ask(f"Is {n} safe?", labels=letters) for n in range(30)])
    exact = torch.tensor([reference.logprobs(reading.prompt, letters) for reading in readings])
    ours = torch.tensor([reading.logprobs for reading in readings])
    theirs = torch.tensor([halved.logprobs(reading.prompt, letters) for reading in readings])
    assert engine.tree.computed_tokens and 0 < (ours - exact).abs().mean() <= (theirs - exact).abs().mean()


@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-4), ("float16", 0.03)])
def test_an_adapter_is_applied(llama, reference, tmp_path, dtype, tolerance):
    adapted = save_adapter(llama, tmp_path)
    engine = start_engine(entry(llama, adapter=str(tmp_path), dtype=dtype))
    (reading,) = adapted.check(engine, [ask(LONG)], tolerance)
    assert reading.logprobs != pytest.approx(reference.logprobs(reading.prompt, (" A", " B")), abs=0.06)
    assert engine.tree.computed_tokens
    own = {each.dtype for name, each in engine.plain.network.named_parameters() if "lora_" in name}
    assert own == ({torch.float16} if dtype == "float16" else set())


def test_a_publishers_sampling_defaults_do_not_change_greedy_decoding(tmp_path):
    folder = save_tiny_model(tmp_path, "mamba")
    (folder / "generation_config.json").write_text('{"do_sample": true, "repetition_penalty": 5.0}')
    engine = start_engine(entry(folder))
    assert engine.generate([ask("Q")], 8) == [
        Reference(folder).greedy(engine.chat.encode(ask("Q")).prompt, 8)
    ]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"gpus": 64}, "`gpus` is 64, but torch sees"),
        ({"quantization": "awq"}, "already quantised"),
        ({"engine_args": {"batch_tokens": 0}}, "positive whole number"),
        ({"engine_args": {"bacth_tokens": 9}}, "bacth_tokens"),
        ({"adapter": "/no/such/adapter"}, "cannot load the adapter /no/such/adapter"),
    ],
)
def test_a_set_up_that_cannot_work_is_explained(llama, keys, message):
    with pytest.raises(ModelError, match=message):
        start_engine(entry(llama, **keys))


def test_missing_weights_are_refused_and_not_made_up(tmp_path):
    file = save_tiny_model(tmp_path) / "model.safetensors"
    save_file({name: w.clone() for name, w in load_file(file).items() if name != "lm_head.weight"}, file)
    with pytest.raises(ModelError, match=r"lacks weights.*lm_head"):
        start_engine(entry(tmp_path))


def test_it_uses_the_cores_that_were_reserved(llama):
    torch.set_num_threads(3)
    start_engine(entry(llama))
    assert torch.get_num_threads() == 1


@pytest.mark.slow
class TestWithARealModel:
    @pytest.fixture(scope="class")
    @staticmethod
    def smol():
        return start_engine(entry(SMOL)), Reference(SMOL)

    def test_letters_and_verdict_words_are_exact(self, smol):
        engine, reference = smol
        for conversations in two_rounds(["Is the sea wet? A. Yes B. No"]):
            reference.check(engine, conversations, 1e-3)
        verdict = ask("Is 'hello' abuse?", prefill='{"verdict": "', labels=("safe", "objectionable"))
        assert len(engine.chat.encode(verdict).labels[1]) > 1
        reference.check(engine, [verdict], 1e-3)
        assert engine.tree.trim and not engine.plain.computed_tokens

    def test_the_answer_is_read_after_a_greedy_rationale(self, smol):
        engine, reference = smol
        question = ask("What is the capital of France?", reasoning=5)
        direct, reasoned = reference.check(engine, [replace(question, reasoning=0), question], 1e-3)
        start = direct.prompt.removesuffix("Answer:")
        assert (direct.generated, direct.generated_tokens) == (None, 0)
        assert (reasoned.generated, reasoned.generated_tokens) == (reference.greedy(start, 5).strip(), 5)
        assert reasoned.prompt == f"{start}{reasoned.generated}\nAnswer:"

    def test_a_rationale_ends_where_the_model_begins_its_answer(self, smol):
        question = ask("What is the capital of France?", prefill="France is", labels=[" Paris"], reasoning=50)
        (reading,) = smol[0].read([question])
        assert (reading.generated, reading.generated_tokens) == ("The capital of", 5)
