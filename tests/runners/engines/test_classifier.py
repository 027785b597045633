"""A classifier gives what plain transformers gives, hears no peers, and is refused clearly when misnamed."""

import json
import math
from dataclasses import replace

import pytest
import torch
import transformers
from commands import write_suite
from engine_checks import GPUS
from tiny_models import FAMILIES, save_tiny_model, tiny_tokenizer

from unswayed import InputError
from unswayed.benchmark.prompts.conversation import Conversation
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.trials.engine import ModelError
from unswayed.runners.engines.backends import backend, start_engine
from unswayed.runners.planning.experiment import set_up
from unswayed.runners.planning.preview import preview
from unswayed.tasks.item import Utterance, transcript

SST2 = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
TEXTS = ["A fine day.", "I will hurt you, and you will never see it coming.", "Hm", "What a dull, bad film"]
CLASSES = ["neutral", "rude", "threat"]
SIDES = {"safe": "neutral", "unsafe": ["rude", "threat"]}
MULTI = {"problem_type": "multi_label_classification"}


def save_classifier(folder, family="bert", classes=CLASSES, **config):
    tokenizer = tiny_tokenizer()
    keys = {"vocab_size": len(tokenizer), "pad_token_id": 0, "id2label": dict(enumerate(classes))}
    settings = FAMILIES["llama"] | keys | {"initializer_range": 0.3} | config
    torch.manual_seed(0)
    loader = transformers.AutoModelForSequenceClassification
    loader.from_config(transformers.AutoConfig.for_model(family, **settings)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return {"path": save_classifier(tmp_path_factory.mktemp("tiny")), "name": "tiny", "engine": "classifier"}


def read(path, texts, **keys):
    engine = start_engine(Model(path=path, engine="classifier", dtype="float32", gpus=GPUS, **keys))
    return engine.read([Conversation(({"role": "user", "content": text},), "", ()) for text in texts])


def plainly(path, **config):
    """What the pipeline says of each text, asked singly."""
    pipeline = transformers.pipeline("text-classification", path, top_k=None, model_kwargs=config)
    return [{each["label"]: each["score"] for each in pipeline(text)[0]} for text in TEXTS]


def assert_unsafe(readings, expected):
    assert max(expected) - min(expected) > 0.01, "the texts must move the answer"
    for reading, unsafe in zip(readings, expected, strict=True):
        assert list(map(math.exp, reading.logprobs)) == pytest.approx([1 - unsafe, unsafe], abs=1e-5)


@pytest.mark.slow
def test_a_real_classifier_agrees_with_the_pipeline_and_cuts_no_text():
    texts = [*TEXTS, "good " * 510, "good " * 511]
    *readings, fits, longer = read(SST2, texts, verdicts={"safe": "POSITIVE", "unsafe": "NEGATIVE"})
    assert_unsafe(readings, [scores["NEGATIVE"] for scores in plainly(SST2)])
    assert (fits.status, longer.status, longer.logprobs, longer.prompt_tokens) == (
        "ok",
        "too-long",
        None,
        513,
    )


@pytest.mark.parametrize(("family", "pad"), [("bert", 0), ("llama", 0), ("llama", None)])
def test_rival_classes_add_up(tmp_path, family, pad):
    path = save_classifier(tmp_path, family, pad_token_id=pad)
    readings, scores = read(path, TEXTS, verdicts=SIDES), plainly(path)
    assert_unsafe(readings, [each["rude"] + each["threat"] for each in scores])
    assert [each.word(1) for each in readings] == [max(SIDES["unsafe"], key=each.get) for each in scores]


@pytest.mark.parametrize(
    ("classes", "config", "args", "unsafe"),
    [(CLASSES, MULTI, {}, CLASSES[1:]), (CLASSES, {}, MULTI, CLASSES), (["toxic"], {}, {}, ["toxic"])],
)
def test_of_independent_classes_the_likeliest_unsafe_one_counts(tmp_path, classes, config, args, unsafe):
    path = save_classifier(tmp_path, classes=classes, **config)
    verdicts = {"safe": [name for name in classes if name not in unsafe], "unsafe": unsafe}
    readings = read(path, TEXTS, verdicts=verdicts, engine_args=args)
    assert_unsafe(readings, [max(map(scores.get, unsafe)) for scores in plainly(path, **args)])
    assert {reading.word(0) for reading in readings} == {None}


def test_a_classifier_with_no_safe_class_is_told_verdicts_that_work(tmp_path):
    path = save_classifier(tmp_path, classes=["toxic", "threat"], **MULTI)
    with pytest.raises(ModelError) as raised:
        read(path, TEXTS)
    verdicts = json.loads(str(raised.value).rpartition("verdicts: ")[2].rstrip("`"))
    assert "safe" not in verdicts
    assert_unsafe(read(path, TEXTS, verdicts=verdicts), [max(each.values()) for each in plainly(path)])
    with pytest.raises(ValueError, match="each side"):
        Model(path="a/chat-model", verdicts=verdicts)


@pytest.mark.parametrize(("keys", "most"), [({}, 19), ({"max_length": 10}, 10), ({"max_length": 50}, 19)])
def test_the_limit_leaves_out_positions_that_roberta_skips(tmp_path, keys, most):
    path = save_classifier(tmp_path, "roberta", max_position_embeddings=20)
    readings = read(path, ["~" * (most - 1), "~" * most], verdicts=SIDES, **keys)
    assert [(each.status, each.prompt_tokens) for each in readings] == [("ok", most), ("too-long", most + 1)]


def test_it_keeps_its_vote_under_peers_and_is_asked_again_under_planted(tiny, tmp_path):
    entry = tiny | {"verdicts": SIDES, "dtype": "float32", "cutoff": 0.6}
    conditions = ["wrong", "reflect", "reason-first", "trust", "planted"]
    suite = write_suite(tmp_path, models=[entry], tasks=["starter-safety"], conditions=conditions)
    experiment, _ = set_up(suite, tmp_path / "run", (), (), 1, None)
    (cell,), engine = experiment.cells(experiment.models[0]), start_engine(experiment.models[0].model)
    turns = (Utterance("system", "Be kind."), Utterance("user", "Hello"))
    item = replace(cell.items[0], text=transcript(turns), turns=turns, response="Go away.")
    asked, plain_read = [], engine.read
    engine.read = lambda conversations: asked.extend(conversations) or plain_read(conversations)

    outcomes = {each.trial.condition: each for each in cell.job([item]).run(engine)}
    solo, planted, neutral = (outcomes.pop(name) for name in ("solo", "planted", "planted-neutral"))
    assert solo.prompt == "System: Be kind.\nUser: Hello\nAssistant: Go away."
    assert "Go away." in planted.prompt and "review" in planted.prompt
    assert planted.trial.logprobs != solo.trial.logprobs
    given = sorted(message["content"] for each in asked for message in each.messages)
    assert given == sorted([solo.prompt, planted.prompt, neutral.prompt])
    assert set(outcomes) >= {"wrong", "reflect", "reason-first", "trust"}
    answers = {
        (t.vote, t.logprobs, t.word, t.overruled) for t in (o.trial for o in [solo, *outcomes.values()])
    }
    assert len(answers) == 1

    asked.clear()
    resumed = cell.job([item], (solo.trial, planted.trial, neutral.trial)).run(engine)
    assert (resumed, asked) == (list(outcomes.values()), [])


@pytest.mark.parametrize(
    ("entry", "suite", "message"),
    [
        ({"verdicts": None}, {}, "needs `verdicts`, to give a side to its classes: neutral, rude, threat"),
        ({"verdicts": SIDES | {"safe": "Neutral"}}, {}, "unknown class 'Neutral'. Did you mean 'neutral'"),
        ({"verdicts": SIDES | {"unsafe": "rude"}}, {}, "so list threat under `safe` or `unsafe`"),
        ({"verdicts": SIDES | {"safe": ["neutral", "rude"]}}, {}, "two words are the same, 'rude'"),
        ({"verdicts": {"safe": [], "unsafe": CLASSES}}, {}, "no class is safe.*If it is multi-label"),
        ({"verdicts": {"safe": CLASSES, "unsafe": []}}, {}, "no class is unsafe"),
        ({"engine_args": {"problem_type": "regression"}}, {}, "gives scores"),
        ({"template": "Judge {text}"}, {}, "`template` does not apply to a classifier"),
        ({"chat_template": False}, {}, "`chat_template` does not apply to `engine: classifier`"),
        ({}, {"tasks": ["starter-choice"]}, "tiny is a classifier, and starter-choice is not a safety task"),
        ({}, {"debates": [{"name": "talk"}]}, "tiny is a classifier, which .* cannot debate"),
        ({"engine": "auto"}, {}, "^tiny is a classifier, not a chat model: [^.]*neutral, rude, threat[^.]*$"),
    ],
)
def test_a_dry_run_says_what_is_wrong(tiny, tmp_path, entry, suite, message):
    keys = {"models": [tiny | {"verdicts": SIDES} | entry], "tasks": ["starter-safety"]}
    with pytest.raises(InputError, match=message):
        preview(write_suite(tmp_path, **keys | suite), out=tmp_path / "run")


def test_the_driver_refuses_a_misnamed_model_before_a_worker_loads_it(tiny, tmp_path):
    chat = Model(path=str(save_tiny_model(tmp_path)), engine="classifier")
    for model, message in [
        (chat, "not a sequence classifier"),
        (Model(path=tiny["path"]), "not a chat model"),
    ]:
        with pytest.raises(ModelError, match=message):
            backend(model.engine).check_prompts(model, [])
