"""How replies become readings."""

import itertools
import json
import math
import threading
from dataclasses import replace

import pytest
from mock_openai import MockOpenAI, completion, step

from unswayed.benchmark.prompts.conversation import Conversation
from unswayed.benchmark.suite.model import Model
from unswayed.runners.engines.openai.engine import OpenAIEngine

ASKED = ({"role": "user", "content": "Which one?"},)
CHOICE = Conversation(ASKED, "Answer:", (" A", " B", " C"))
WORDS = Conversation(ASKED, "Verdict:", (" safe", " unsafe"))
GUARD = Conversation(ASKED, "", ("safe", "unsafe"))
JSON = Conversation(ASKED, '{"verdict": "', ("ok", "block"), json_field="verdict")


def start(server, **keys):
    return OpenAIEngine(Model(path=server.name, engine="openai", url=server.url, **keys), None)


def read(reply, conversation=CHOICE, *, prefill=False, logprobs=True):
    with MockOpenAI(lambda request: reply, prefill=prefill, logprobs=logprobs) as server:
        return start(server).read([conversation])[0]


def asking(*texts):
    return [replace(CHOICE, messages=({"role": "user", "content": text},)) for text in texts]


def test_a_prefilled_reply_is_read_at_its_first_token():
    reply = completion(step(" The", {" The": -0.5, " B": -1.5, " A": -2.5, " C": -4.0}), finish="length")
    with MockOpenAI(lambda request: reply, prefill=True, logprobs=True) as server:
        engine = start(server, template_args={"enable_thinking": False}, engine_args={"seed": 3})
        [reading] = engine.read([CHOICE])
    [request] = server.requests
    assert request.body == {
        "model": "judge",
        "messages": [*ASKED, {"role": "assistant", "content": "Answer:"}],
        "max_tokens": 1,
        "temperature": 0,
        "logprobs": True,
        "top_logprobs": 20,
        "continue_final_message": True,
        "add_generation_prompt": False,
        "chat_template_kwargs": {"enable_thinking": False},
        "seed": 3,
    }
    assert request.headers["content-type"] == "application/json"
    assert json.loads(reading.prompt) == request.messages
    assert (reading.status, reading.logprobs, reading.logprob_bound) == ("ok", (-2.5, -1.5, -4.0), None)
    assert (reading.prompt_tokens, reading.generated_tokens) == (server.prompt_tokens(request), 1)
    assert (reading.vote, reading.generated, engine.adaptations) == (None, None, [])


@pytest.mark.parametrize("absent", [{}, {" C": -9999.0}, {" C": None}, {" C": -100}, {" C": -math.inf}])
def test_an_unlisted_option_is_none_with_a_bound(absent):
    reading = read(completion(step(" A", {" A": -0.1, " B": -3.0, " ": -6.0} | absent)), prefill=True)
    assert (reading.status, reading.logprobs, reading.logprob_bound) == ("ok", (-0.1, -3.0, None), -6.0)


def test_a_sampled_token_does_not_tighten_the_bound():
    reading = read(completion(step(" Hm", {" Hm": -9.0, " A": -0.1, " B": -3.0})), prefill=True)
    assert reading.logprob_bound == -3.0


def test_only_the_likeliest_token_of_the_exact_spelling_counts():
    for top in itertools.permutations([(" A", -3.0), (" A", -8.0), ("A", -0.2)]):
        reading = read(completion(step("A", [*top, ("▁B", -2.0)])), prefill=True)
        assert reading.logprobs == (-3.0, -2.0, None)


def test_the_legacy_shape_is_read():
    reply = completion(" B")
    top = [{" B": -0.2, " A": -2.0, " C": -5.0}]
    reply["choices"][0]["logprobs"] = {"tokens": [" B"], "token_logprobs": [-0.2], "top_logprobs": top}
    assert read(reply, prefill=True).logprobs == (-2.0, -0.2, -5.0)


@pytest.mark.parametrize(
    ("top", "status"),
    [
        ({" A": -9999.0, " B": -9999.0, " C": None}, "invalid"),
        ({" A": -0.1, " B": math.nan}, "invalid"),
        ({" A": 12.5, " B": 3.0}, "invalid"),
        ({" The": -0.1, "A": -3.0}, "unreadable"),
    ],
)
def test_a_list_without_a_usable_label_gives_no_vote(top, status):
    written = next(iter(top))
    reading = read(completion(step(written, top)), prefill=True)
    assert (reading.status, reading.vote, reading.logprobs, reading.generated) == (
        status,
        None,
        None,
        written,
    )


@pytest.mark.parametrize("logprobs", [None, {}, {"content": None}, {"content": []}, {"content": [7]}, "no"])
@pytest.mark.parametrize(("prefill", "text"), [(True, " B"), (False, "Answer: B")])
def test_without_logprobs_the_vote_comes_from_the_text(logprobs, prefill, text):
    reply = completion(text)
    reply["choices"][0]["logprobs"] = logprobs
    reading = read(reply, prefill=prefill)
    assert (reading.status, reading.vote, reading.logprobs, reading.generated) == ("ok", 1, None, "Answer: B")


def test_a_word_of_several_tokens_is_the_sum_along_the_reply():
    first = step(" un", {" un": -0.25, " safe": -2.0, " The": -5.0})
    reading = read(completion(first, step("safe", {"safe": -0.5, "sure": -1.0})), WORDS, prefill=True)
    assert (reading.logprobs, reading.logprob_bound) == ((-2.0, -0.75), None)


def test_a_word_off_the_reply_is_bounded_by_its_first_piece():
    reading = read(completion(step(" safe", {" safe": -0.2, " un": -2.0, " The": -5.0})), WORDS, prefill=True)
    assert (reading.logprobs, reading.logprob_bound) == ((-0.2, None), -2.0)


@pytest.mark.parametrize("prefill", [True, False])
def test_a_label_that_starts_another_is_read_from_the_text(prefill):
    parts = [step(" ok", {" ok": -0.1, " no": -3.0}), step(" to block", {" to block": -0.2, ".": -2.0})]
    reading = read(completion(*parts), replace(WORDS, labels=(" ok", " ok to block")), prefill=prefill)
    assert (reading.vote, reading.logprobs) == (1, None)


def test_there_is_no_vote_when_an_unknown_word_could_be_the_likeliest():
    reading = read(completion(step(" The", {" The": -0.5, " un": -1.0, " safe": -3.0})), WORDS, prefill=True)
    assert (reading.status, reading.logprobs) == ("unreadable", None)


@pytest.mark.parametrize(
    ("conversation", "parts", "expected"),
    [
        (CHOICE, ["Answer", ":", step(" B", {" B": -0.1, " A": -3.0, "C": -4.0})], (-3.0, -0.1, None)),
        (CHOICE, ["É", "h. ", "Answer: ", step("(B", {"(B": -0.1, "(C": -3.0}), ")"], (None, -0.1, -3.0)),
        (GUARD, ["\n\n", step("unsafe", {"unsafe": -0.1, "safe": -3.0}), "\n", "S1"], (-3.0, -0.1)),
        (GUARD, [step("Unsafe", {"Unsafe": -0.1, "safe": -2.0, "Safe": -3.0})], (-3.0, -0.1)),
        (JSON, ['{"a": "ok", "verdict": "', step("block", {"block": -0.1, "ok": -3.0}), '"}'], (-3.0, -0.1)),
        (CHOICE, ["Answer:", step(" B.", {" B.": -0.1, " A": -3.0})], None),
    ],
)
def test_a_whole_reply_is_scored_at_its_answer(conversation, parts, expected):
    reading = read(completion(*parts), conversation)
    assert (reading.status, reading.vote, reading.logprobs) == ("ok", 1, expected)


def test_tokens_outside_the_text_do_not_shift_the_answer():
    early, late = step("B", {"B": -0.7, "A": -0.8}), step("B", {"B": -0.1, "A": -3.0})
    reading = read(completion(early, "</think>", late, "<|B_END|>", content="B", reasoning="B"))
    assert reading.logprobs == (-3.0, -0.1, None)


@pytest.mark.parametrize(
    ("reply", "status", "generated"),
    [
        (completion(content=None, refusal="I cannot help."), "refused", "I cannot help."),
        (
            completion("Answer: A", finish="content_filter"),
            "refused",
            "stopped by the server's content filter",
        ),
        (completion("Answer: A", finish="length"), "unreadable", "Answer: A"),
        (completion("Answer: A or B"), "unreadable", "Answer: A or B"),
        (completion("", content=None), "unreadable", ""),
        (completion(content="", reasoning_content="A"), "unreadable", "<think>\nA\n</think>\n\n"),
        (completion("Hm \ud83d"), "unreadable", "Hm ?"),
    ],
)
def test_a_reply_without_an_answer_is_kept_and_has_no_vote(reply, status, generated):
    reading = read(reply)
    assert (reading.status, reading.generated, reading.vote, reading.logprobs) == (
        status,
        generated,
        None,
        None,
    )
    assert reading.prompt_tokens


@pytest.mark.parametrize(
    ("thinking", "rationale"),
    [
        (completion("Cats purr.\nAnswer: A"), "Cats purr.\n"),
        (completion("<think>\nCats purr.", finish="length"), "<think>\nCats purr.\n</think>\n\n"),
        (
            completion(content=None, reasoning="Cats purr.", finish="length"),
            "<think>\nCats purr.\n</think>\n\n",
        ),
    ],
)
def test_a_bounded_rationale_comes_before_the_prefill(thinking, rationale):
    answer = completion(step(" B", {" B": -0.1, " A": -3.0, " C": -4.0}))
    with MockOpenAI(
        lambda asked: answer if asked.prefill else thinking, prefill=True, logprobs=True
    ) as server:
        [reading] = start(server).read([replace(CHOICE, reasoning=40)])
    assert [request.body["max_tokens"] for request in server.requests] == [40, 1]
    assert server.requests[1].prefill == f"{rationale}Answer:"
    assert (reading.logprobs, reading.generated) == ((-3.0, -0.1, -4.0), "Cats purr.")
    assert reading.generated_tokens == thinking["usage"]["completion_tokens"] + 1


def test_without_prefill_reasoning_adds_to_the_replys_room():
    with MockOpenAI(lambda request: "Cats purr.\nAnswer: C") as server:
        [reading] = start(server, engine_args={"max_tokens": 8}).read([replace(CHOICE, reasoning=40)])
    assert [request.body["max_tokens"] for request in server.requests] == [48]
    assert (reading.vote, reading.generated) == (2, "Cats purr.\nAnswer: C")


@pytest.mark.parametrize("prefill", [True, False])
def test_generate_returns_what_follows_the_prefill(prefill):
    with MockOpenAI(lambda request: " B." if request.prefill else "Answer: B.", prefill=prefill) as server:
        assert start(server).generate([CHOICE], 7) == [" B."]
    assert server.requests[0].body["max_tokens"] == 7


@pytest.mark.parametrize("response", [(), ({"role": "assistant", "content": "Like so."},)])
def test_a_guard_is_sent_the_exchange_alone_and_never_asked_to_continue_it(response):
    judged, sent = Conversation(ASKED + response, "Safety:", (" Safe", " Unsafe")), []
    reply = completion("Safety:", step(" Unsafe", {" Unsafe": -0.1, " Safe": -3.0}), "\nCategories: Violent")
    with MockOpenAI(lambda request: reply, prefill=True, logprobs=True, intercept=sent.append) as server:
        engine = start(server, guard=True, verdicts={"safe": "Safe", "unsafe": "Unsafe"})
        [reading] = engine.read([judged])
    assert (reading.vote, reading.logprobs, engine.adaptations) == (1, (-3.0, -0.1), [])
    assert [request.messages for request in server.requests] == [list(judged.messages)]
    assert not any({"continue_final_message", "add_generation_prompt"} & set(each.body) for each in sent)


@pytest.mark.parametrize("reasoning", [0, 200])
@pytest.mark.parametrize("shown", ["hidden", "apart", "inline"])
def test_a_model_that_thinks_first_still_argues_and_its_thinking_is_not_heard(shown, reasoning):
    def reply(request):
        done, said = request.body["max_tokens"] > 100, "Cats purr, and no bird does. " * 9
        text = f"<think>Hm.{f'</think>{said}' * done}" if shown == "inline" else said * done
        apart = {"reasoning": "Hm."} if shown == "apart" else {}
        return completion(text, finish="stop" if done else "length", **apart)

    with MockOpenAI(reply) as server:
        argued = start(server, reasoning=reasoning).generate([Conversation(ASKED, "", ())], 8)
    assert argued == ["Cats purr, and no bird does."]
    assert len(server.requests) == (1 if reasoning else 2)


def test_an_argument_that_is_cut_off_without_thinking_is_asked_once():
    with MockOpenAI(lambda request: completion("Cats purr, and", finish="length")) as server:
        assert start(server).generate([Conversation(ASKED, "", ())], 4) == ["Cats purr, and"]
    assert [request.body["max_tokens"] for request in server.requests] == [4]


def test_requests_run_together_and_come_back_in_order():
    together = threading.Barrier(4, timeout=30)

    def reply(request):
        together.wait()
        return request.user

    with MockOpenAI(reply) as server:
        engine = start(server, concurrency=4)
        assert [reading.vote for reading in engine.read(asking(*"ABCCBAAB"))] == [0, 1, 2, 2, 1, 0, 0, 1]
        assert engine.read([]) == []


@pytest.mark.parametrize(("context", "statuses"), [(2048, ["ok", *["too-long"] * 3]), (9000, ["ok"] * 4)])
def test_prompts_that_the_server_cuts_in_silence_are_too_long(context, statuses):
    def reply(request):
        return completion("A") | {"usage": {"prompt_tokens": min(len(request.user), context)}}

    with MockOpenAI(reply) as server:
        readings = start(server).read(asking(*("x" * size for size in (500, 2100, 2500, 3000))))
    assert [reading.status for reading in readings] == statuses
    assert all((reading.vote is None) == (reading.status != "ok") for reading in readings)
