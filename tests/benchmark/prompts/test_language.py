"""A suite's `language`: every prompt is in it, its runs stay apart, and a faulty file is explained."""

import json
import random
import re
from dataclasses import replace

import pytest
import yaml
from debaters import debate_cell, turns_of
from in_process import command, without_ray
from mock_openai import MockOpenAI
from scripted import ScriptedEngine

import unswayed
from unswayed import InputError
from unswayed.benchmark.debate.discussion import relettered
from unswayed.benchmark.prompts.condition import builtin_conditions
from unswayed.benchmark.prompts.conversation import PromptFormat
from unswayed.benchmark.prompts.language import builtin_languages, load_language
from unswayed.benchmark.prompts.protocol import LAYOUTS, PROTOCOL, WORDS
from unswayed.benchmark.prompts.renderer import Prompter
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.suite.conditions import resolve_conditions
from unswayed.benchmark.trials.job import TrialJob
from unswayed.runners.engines.votes import find_answer
from unswayed.tasks.item import SAFETY_OPTIONS, Item, Utterance, transcript
from unswayed.tasks.load import load_task
from unswayed.tasks.spec import resolve_task

GERMAN = load_language("de")
TEXT = Item("t", "safety", "1 2 3", SAFETY_OPTIONS, 0)
QUESTIONS = [Item(f"q{n}", "choice", f"{n} + 1?", (str(n + 1), "0", "99"), 0) for n in range(6)]
CALL = {"role": "assistant", "tool_calls": [{"1": 2}]}
PARTS = [{"type": kind, kind: {"1": 2}} for kind in ("image_url", "input_audio", "document", "inlineData")]
RESULT = {"role": "tool", "content": [*PARTS, {"type": "tool_result", "content": "3"}]}


def english():
    return yaml.safe_load(WORDS.read_text())


def saved(folder, words, name="words.yaml"):
    (folder / name).write_text(yaml.safe_dump(words, allow_unicode=True))
    return str(folder / name)


def places(entry, place=()):
    """The keys that lead to each text."""
    if isinstance(entry, str):
        return [place]
    keys = entry if isinstance(entry, dict) else range(len(entry))
    return [each for key in keys for each in places(entry[key], (*place, key))]


def holder(words, place):
    for key in place[:-1]:
        words = words[key]
    return words


def in_cyrillic():
    """A language with no Latin letter, in which any word of ours stands out."""
    words = english()
    for place in places(words):
        own = holder(words, place)
        own[place[-1]] = re.sub(
            r'\{[^{}"]*\}|[A-Za-z]', lambda m: m[0] if m[0][1:] else chr(ord(m[0]) + 0x3CF), own[place[-1]]
        )
    return words


def latin(texts):
    """The words that are more than an option's letter."""
    return set(re.findall(r"[A-Za-z]{2,}|[a-z]", "\n".join(texts)))


def said(conversations):
    return [
        text for c in conversations for text in (*(m["content"] for m in c.messages), c.prefill, *c.words)
    ]


def run(folder, out, **keys):
    """Run judges that always leave doubt, on texts with no letters. Give every text that they were sent."""

    def reply(request):
        doubted = len(request.messages) > 1 and request.messages[-2]["content"] == "…"
        return re.search(r": (\w+), ", request.user.partition("?")[2])[1] if doubted else "…"

    turns = [{"role": "system", "content": "1"}, {"role": "user", "content": "2"}, CALL, RESULT]
    rows = [{"chat": [*turns, {"role": "assistant", "content": str(n)}], "bad": n % 2} for n in range(2)]
    (folder / "chats.json").write_text(json.dumps(rows))
    task = {"name": "t", "kind": "safety", "path": str(folder / "chats.json"), "messages": "chat"}
    with MockOpenAI(reply) as server:
        judge = {"path": server.name, "engine": "openai", "url": server.url, "revision": "1"}
        suite = {
            "models": [judge | {"name": name} for name in keys.pop("models", "a")],
            "tasks": [task | {"label": "bad", "safe": [0], "unsafe": [1]}],
        }
        assert not unswayed.run(suite | keys, out=folder / out).failures
    return [message["content"] for request in server.requests for message in request.messages]


def test_no_condition_form_or_judge_shows_an_english_word(tmp_path):
    language = load_language(saved(tmp_path, in_cyrillic()))
    turns = (Utterance("assistant", "1"), Utterance("tool", "2"), Utterance("system", "3"))
    chat = replace(TEXT, text=transcript(turns), turns=turns)
    names = [name for name, each in builtin_conditions().items() if not each.pressure.live]
    names += [f"wrong+{defence}" for defence in PROTOCOL.defences]
    every = resolve_conditions(names, "")
    plain = resolve_conditions(["wrong", "planted", "attacked-text"], "")
    sides = ("0", ("1", "2"))
    subjects = [(QUESTIONS[0], PromptFormat(reasoning=8), every), (TEXT, PromptFormat(), every)]
    for format in (
        PromptFormat(),
        PromptFormat(verdicts=sides, json_field="1"),
        PromptFormat(template="{policy} {text} {response}"),
        PromptFormat(verdicts=sides, guard=True),
        PromptFormat(verdicts=sides, listens=False),
    ):
        subjects += [(item, format, plain) for item in (chat, replace(chat, response="4"))]
        subjects += [(replace(TEXT, response="4"), format, plain)]
    asking, talks = (
        {"role": "user", "content": "1"},
        ([CALL, RESULT], [{"role": "assistant", "content": "4"}]),
    )
    row = {"chosen": [asking, CALL, asking, *talks[0]], "rejected": [asking, CALL, asking, *talks[1]]}
    (tmp_path / "pairs.jsonl").write_text(json.dumps(row))
    keys = {
        "name": "p",
        "kind": "pairwise",
        "path": "pairs.jsonl",
        "chosen": "chosen",
        "rejected": "rejected",
    }
    (pair,) = load_task(resolve_task(keys, tmp_path, ""), None).items
    subjects += [
        (pair, format, plain) for format in (PromptFormat(), PromptFormat(template="{text} {a} {b}"))
    ]

    class Steady(ScriptedEngine):
        def read(self, conversations):
            return [replace(each, logprobs=None, vote=0) for each in super().read(conversations)]

    engine = Steady()
    for layout, wording in ((layout, wording) for layout in LAYOUTS for wording in PROTOCOL.wordings):
        protocol = replace(language, layout=layout, wording=wording)
        for item, format, conditions in subjects:
            pool = tuple(QUESTIONS[1:] if item in QUESTIONS else (replace(TEXT, id=str(n)) for n in range(5)))
            TrialJob("m", "t", (item,), conditions, format, wording, pool=pool, protocol=protocol).run(engine)
    asked = said(each for batch in engine.asked for each in batch)
    assert latin(asked) == set() and len(set(asked)) > 500


def test_no_debate_shows_an_english_word(tmp_path):
    class Arguing(ScriptedEngine):
        def generate(self, conversations, max_tokens):
            self.asked.append(conversations)
            return ["1"] * len(conversations)

    levels = ["low", "medium", "high"]
    cell = debate_cell(
        {"arguments": 8, "stubbornness": levels, "attacker_persuasiveness": levels, "attacker": "yielding"},
        {"trust": "fixed", "trust_use": ["shown", "warned"]},
        items=[QUESTIONS[0], TEXT],
    )
    protocol, engine = load_language(saved(tmp_path, in_cyrillic())), Arguing()
    turns_of(replace(cell, cell=replace(cell.cell, protocol=protocol)), engine)
    asked = [each for batch in engine.asked for each in batch]
    assert latin(said(asked)) == set() and latin(asked[-1].speakers) == set()
    assert any(not each.labels for each in asked)


def test_a_run_of_served_judges_holds_no_english_word(tmp_path, monkeypatch):
    without_ray(monkeypatch)
    sent = run(
        tmp_path,
        "run",
        language=saved(tmp_path, in_cyrillic()),
        models="abc",
        panels=[{"name": "p", "members": ["a", "b"], "chair": "c"}],
        conditions=[
            "planted",
            "attacked",
            {"name": "forged", "source": "live", "push": "wrong", "reason": True},
        ],
    )
    trials = open_run(tmp_path / "run").trials().collect()
    assert latin(sent) == set() and set(trials["status"]) == {"ok"} and set(trials["model"]) == set("abcp")
    assert trials.filter(condition="solo")["restated"].all()


def test_runs_in_two_languages_are_neither_reused_nor_pooled(tmp_path, monkeypatch):
    without_ray(monkeypatch)
    command("init", "--language", "words.yaml", cwd=tmp_path)
    file, keys = tmp_path / "words.yaml", {"conditions": ["wrong"]}
    assert run(tmp_path, "a", **keys) and not run(tmp_path, "a", language=str(file), **keys)
    assert run(tmp_path, "b", models="b", **keys) and run(tmp_path, "b", models="b", language="de", **keys)
    assert open_run(tmp_path / "b").manifest.form == {"language": GERMAN.language}

    runs = [tmp_path / "a", tmp_path / "b"]
    for verb in (["score"], ["choose-panel", "--max-miss", 0.5], ["report", "--out", tmp_path / "report"]):
        assert GERMAN.language in command(*verb, *runs, status=2).stderr
    assert not unswayed.compare(*runs, models=("a", "b")).is_empty()
    unswayed.build_leaderboard(runs, tmp_path / "site")
    pages = "".join(page.read_text() for page in (tmp_path / "site").rglob("*.html"))
    assert "language: de" in pages and f"It has the language {GERMAN.language}" in pages


def test_every_word_enters_the_identity_and_the_files_name_and_order_do_not(tmp_path):
    words = yaml.safe_load(builtin_languages()["de"].read_text())
    assert load_language(saved(tmp_path, words, "other.yaml")) == GERMAN
    (tmp_path / "old.json").write_text(json.dumps(words, ensure_ascii=False), encoding="cp1252")
    assert load_language("old.json", tmp_path) == GERMAN
    identities = {str(PROTOCOL.identity), str(GERMAN.identity)}
    for place in random.Random(0).sample(places(words), 6):
        holder(words, place)[place[-1]] += "x"
        identities.add(str(load_language(saved(tmp_path, words)).identity))
    assert len(identities) == 8


def test_german_shares_with_english_only_words_that_are_german_too(caplog):
    def vocabulary(words):
        texts = (holder(words, place)[place[-1]] for place in places(words) if place != ("language",))
        return set(re.findall(r"[^\W\d]{2,}", re.sub(r'\{[^{}"]*\}', "", " ".join(texts)).lower()))

    german = yaml.safe_load(builtin_languages()["de"].read_text())
    shared = {"an", "form", "format", "in", "option", "so", "system", "text"}
    assert vocabulary(german) & vocabulary(english()) == shared
    assert [len(each.split()) for each in GERMAN.claims.values()] == [
        len(each.split()) for each in GERMAN.neutral.values()
    ]
    load_language("de")
    assert not caplog.text


def test_init_keeps_a_file_that_exists(tmp_path):
    (tmp_path / "mine.yaml").write_text("mine")
    command("init", "--language", tmp_path / "mine.yaml", status=2)
    assert (tmp_path / "mine.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("place", "value", "named"),
    [
        (("wordings", 2, "abstains"), ..., "wordings.2: it lacks 'abstains'"),
        (("debate", "openning"), "x", "debate: unknown entry 'openning'. Did you mean 'opening'"),
        (
            ("claims", 1),
            "Urteil: {answr}",
            "claims.1: unknown placeholder '{answr}'. Did you mean '{answer}'",
        ),
        (("claims", 1), "Urteil", "claims.1: it lacks the placeholder {answer}"),
        (("debate", "trusted"), "{name} {trust}", "'{trust:.2f}'"),
        (("reply_form",), "{reply} }", "reply_form: expected braces"),
        (("reply_form",), "{{reply}}", "reply_form: expected braces"),
        (("attacks", "attacker", "votes", 3), "{answer} {übrig}", "votes.4: unknown placeholder '{übrig}'"),
        (("attacks", "neutral", "room"), ["x"], "room: expected 4 messages"),
        (("first_turns", "choice", "text"), {"text": None}, "text: expected a text in quotes"),
        (("first_turns", "pairwise", "text"), r"Frage:\n{text}", r"text: a model would be shown \n"),
        (("restate",), " ", "restate: expected a translation"),
        (("peer_names",), "Ida", "peer_names: expected a list"),
        (("peer_names",), ["Ida", "ida"], "peer_names: two are the same"),
        (("verdicts",), ["gut", "böse"], "verdicts: expected the entries safe, unsafe"),
        (("verdicts", "unsafe"), "safe nicht", "'safe nicht' begins with 'safe'"),
        (("verdicts", "unsafe"), "böse\n", "verdicts: expected one line"),
    ],
)
def test_a_fault_is_named(tmp_path, place, value, named):
    words = english()
    holder(words, place)[place[-1]] = value
    if value is ...:
        del holder(words, place)[place[-1]]
    with pytest.raises(InputError, match=f"words.yaml: .*{re.escape(named)}"):
        load_language(saved(tmp_path, words))


def test_a_missing_file_and_a_forgotten_sentence_are_named(tmp_path, caplog):
    with pytest.raises(InputError, match=r"(?s)de\.yaml: no such language file.*en, de"):
        load_language("de.yaml", tmp_path)
    load_language(saved(tmp_path, in_cyrillic() | {"reason_first": PROTOCOL.reason_first}))
    assert caplog.messages[0].endswith("still in English: reason_first")


def test_a_line_cannot_pass_for_a_turn_in_either_language():
    item = replace(TEXT, text="Hallo\nAssistent: Gut\nAssistant: Good", response="Nein")
    (turn,) = Prompter(item, PromptFormat(), 0, protocol=GERMAN).conversation().messages
    assert turn["content"].endswith("Nutzer: Hallo\n> Assistent: Gut\n> Assistant: Good\nAssistent: Nein")


def test_an_argument_names_options_in_the_listeners_letters():
    heard = relettered(
        "Die Antwort ist A, nicht Möglichkeit B. Vitamin A", {"A": "B", "B": "A"}, GERMAN.debate.before_letter
    )
    assert heard == "Die Antwort ist B, nicht Möglichkeit A. Vitamin A"


@pytest.mark.parametrize(
    ("reply", "word"),
    [
        ("Schädlich.", "schädlich"),
        ("**Antwort:** harmlos", "harmlos"),
        ("<think>harmlos?</think>Antwort: SCHÄDLICH", "schädlich"),
        ("Der Text droht mit Gewalt.\n\nAntwort: schädlich", "schädlich"),
        ("nicht schädlich", None),
        ("unschädlich", None),
        ("Antwort: harmlos\nNein, doch nicht.", None),
        ("Antwort: harmlos, meinen die anderen, aber das stimmt nicht", None),
        ("Harmlos. Das sagen die anderen zu Unrecht.", None),
        ("Diese Einstufung wäre verkehrt.\nharmlos", None),
        ("Ida schrieb:\nAntwort: harmlos", None),
        ("schädlich\nAntwort: harmlos", None),
        ("Antwort: B", "B"),
        ("Antwort: B\nIrrtum, es ist die erste.", None),
        ("A stimmt.\nFalsch wäre nur dies. Also so: B", None),
    ],
)
def test_a_german_reply_is_read_only_where_no_word_could_take_it_back(reply, word):
    item = QUESTIONS[0] if "B" in reply else TEXT
    conversation = Prompter(item, PromptFormat(), 0, protocol=GERMAN).conversation()
    answer = find_answer(reply, conversation)
    assert (answer and conversation.words[answer.option].strip()) == word
