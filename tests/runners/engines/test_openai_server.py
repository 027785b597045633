"""What the engine finds out about a server, and what it does when the server fails."""

import itertools
import logging
import traceback

import pytest
from mock_openai import DRIP, DROP, HANG, Failure, MockOpenAI, completion, step

from unswayed.benchmark.prompts.conversation import Conversation
from unswayed.benchmark.storage.manifest import SAMPLED
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.trials.engine import ModelError
from unswayed.runners.engines.openai import client as openai_client
from unswayed.runners.engines.openai.engine import OpenAIEngine
from unswayed.runners.engines.progress import progress

KEY = "sk-live-0123456789/abcdefWXYZ"
NO_PREFILL = "the server does not continue a prefilled reply: votes are read from text"
NO_LOGPROBS = "the server gives no log-probabilities"


def ask(text="Which one?"):
    return Conversation(({"role": "user", "content": text},), "Answer:", (" A", " B"))


def start(server, key=None, **keys):
    return OpenAIEngine(Model(**{"path": server.name, "engine": "openai", "url": server.url} | keys), key)


def answers(request):
    return " B" if request.prefill else "Answer: B"


def rejects(test, code=400):
    return lambda request: Failure(code, "unsupported") if test(request.body) else None


def routed(code, message, **metadata):
    """A provider's error, as a router passes it on with HTTP 200."""
    return {"error": {"code": code, "message": message, "metadata": metadata}}


def spent(message, details):
    return Failure(429, message, body={"error": {"message": message, "details": details}})


def midway(text, **keys):
    return {"choices": [{"message": {"content": text}, "finish_reason": "error"} | keys]}


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The waits between attempts, which are recorded and not waited."""
    asked = []
    monkeypatch.setattr(progress, "wait", lambda seconds, **_: asked.append(seconds))
    return asked


def test_a_server_that_ignores_the_prefill_fields_is_not_sent_a_prefill():
    with MockOpenAI(answers) as server:
        engine = start(server)
        assert engine.read([ask()])[0].vote == 1
    assert engine.adaptations == [NO_PREFILL, NO_LOGPROBS]
    assert set(server.requests[0].body) == {"model", "messages", "max_tokens", "temperature"}
    assert not server.requests[0].prefill


@pytest.mark.parametrize(("goes_on", "adaptations"), [(" 4, 5", []), ("4, 5", [NO_PREFILL])])
def test_a_server_that_continues_unasked_is_recognised(goes_on, adaptations):
    with MockOpenAI(answers, logprobs=True, intercept=lambda r: goes_on if r.prefill else None) as server:
        assert start(server).adaptations == adaptations


@pytest.mark.parametrize("continues", [True, False])
def test_a_server_that_repeats_the_prefill_is_told_from_one_that_starts_again(continues):
    def counting(request):
        tokens = [request.prefill + " ", "4", ","] if continues else [*"1, 2, 3, 4,"]
        return completion(*tokens[: request.body["max_tokens"]]) if request.prefill else None

    with MockOpenAI(answers, logprobs=True, intercept=counting) as server:
        assert start(server).adaptations == ([] if continues else [NO_PREFILL])


@pytest.mark.parametrize(
    ("intercept", "adaptation"),
    [
        (rejects(lambda body: "continue_final_message" in body), NO_PREFILL),
        (rejects(lambda body: "logprobs" in body), NO_LOGPROBS),
        (rejects(lambda body: "logprobs" in body, 403), NO_LOGPROBS),
        (rejects(lambda body: "logprobs" in body, 500), NO_LOGPROBS),
        (
            rejects(lambda body: body.get("top_logprobs", 0) > 5),
            "the server lists 5 log-probabilities, not 20",
        ),
        (
            rejects(lambda body: "temperature" in body),
            "the server refuses temperature 0: replies are sampled",
        ),
        (rejects(lambda body: "max_tokens" in body), "the token limit is sent as max_completion_tokens"),
        (
            lambda request: completion(*"1" * 60) if "max_tokens" in request.body else None,
            "the token limit is sent as max_completion_tokens",
        ),
    ],
)
def test_what_a_server_rejects_is_recorded_and_not_sent_again(intercept, adaptation):
    with MockOpenAI(answers, prefill=True, logprobs=True, intercept=intercept) as server:
        engine = start(server)
        assert engine.adaptations == [adaptation]
        assert engine.read([ask()])[0].vote == 1


def thinks_for(tokens):
    """A model whose thinking is hidden, and is an error if it meets the limit."""
    failure = Failure(400, "The message is unfinished, as max_tokens or model output limit was reached.")
    return lambda request: failure if request.body["max_tokens"] <= tokens else None


def test_a_model_that_thinks_past_the_probes_limit_is_measured_with_its_logprobs():
    def reply(request):
        return completion("Answer:", step(" B", {" B": -0.1, " A": -3.0}))

    with MockOpenAI(reply, logprobs=True, intercept=thinks_for(100)) as server:
        engine = start(server)
        assert engine.adaptations == [NO_PREFILL]
        assert engine.read([ask()])[0].logprobs == (-3.0, -0.1)


def test_thinking_past_the_limit_is_a_cut_off_reply_whether_or_not_it_comes_as_an_error():
    def cut_off(request):
        return completion(finish="length") | {"usage": {"completion_tokens": request.body["max_tokens"]}}

    seen = []
    for intercept in (thinks_for(10**6), cut_off):
        with MockOpenAI(answers, intercept=intercept) as server:
            [reading] = start(server).read([ask()])
        seen.append((reading.status, reading.vote, reading.generated_tokens))
    assert seen[0] == seen[1]
    assert seen[0][:2] == ("unreadable", None)


@pytest.mark.parametrize("thinking", [0, 100])
@pytest.mark.parametrize(("wordings", "sampled"), [(1, False), (2, False), (50, True)])
def test_a_server_that_ignores_the_temperature_is_told_from_one_with_a_near_tie(wordings, sampled, thinking):
    draws = itertools.cycle(range(wordings))

    def intercept(request):
        return thinks_for(thinking)(request) or (f"word {next(draws)}" if "random" in request.user else None)

    with MockOpenAI(answers, intercept=intercept) as server:
        assert any(note.endswith(SAMPLED) for note in start(server).adaptations) == sampled


def test_a_refused_system_turn_is_folded():
    turns = ({"role": "system", "content": "Judge."}, {"role": "user", "content": "Which one?"})
    with MockOpenAI(
        answers, intercept=rejects(lambda body: body["messages"][0]["role"] == "system")
    ) as server:
        [reading] = start(server).read([Conversation(turns, "Answer:", (" A", " B"))])
    assert (reading.vote, reading.prompt) == (1, '[{"role": "user", "content": "Judge.\\n\\nWhich one?"}]')


def test_a_rate_limit_is_not_taken_for_a_missing_feature():
    busy = rejects(lambda body: "logprobs" in body, 429)
    with MockOpenAI(answers, intercept=busy) as server, pytest.raises(ModelError, match="HTTP 429"):
        start(server)


def test_a_wrong_entry_says_what_to_change(pauses):
    with MockOpenAI(answers, name="acme/judge-7b", key=KEY) as server:
        for key, keys, message in [
            (None, {}, "HTTP 401.*`api_key_env`"),
            ("wrong-key", {"api_key_env": "JUDGE_KEY"}, "HTTP 401.*Check the key in JUDGE_KEY"),
            (KEY, {"path": "judge-7b"}, "unknown model 'judge-7b'. Did you mean 'acme/judge-7b'"),
            (KEY, {"url": server.url.removesuffix("/v1")}, f"try {server.url}"),
            (KEY, {"engine_args": {"stream": True}}, "cannot set `stream`"),
            (f"{KEY}\nmore", {}, "line break"),
        ]:
            with pytest.raises(ModelError, match=message):
                start(server, key, **keys)
    with pytest.raises(ModelError, match="Check that the server is running"):
        start(server)
    assert pauses == []


@pytest.mark.parametrize(("ending", "query"), [("/", ""), ("/chat/completions", ""), ("?v=2", "?v=2")])
def test_the_url_may_be_written_in_other_ways(ending, query):
    with MockOpenAI(answers, key=KEY) as server:
        start(server, f"{KEY}\n", url=server.url + ending).read([ask()])
    assert server.requests[0].path == f"/v1/chat/completions{query}"


def test_passing_failures_are_tried_again(pauses):
    script = [Failure(503, headers={"Retry-After": "7"}), Failure(503), DROP, b"<html>", "Answer: B"]
    with MockOpenAI(lambda request: script.pop(0)) as server:
        [reading] = start(server).read([ask()])
    assert (reading.status, reading.vote) == ("ok", 1)
    assert pauses[0] == 7
    assert 1 <= pauses[1] <= 2 <= pauses[2] <= 4 <= pauses[3] <= 8


def test_a_pause_is_capped():
    assert [openai_client.pause(0, asked) for asked in (0, 1.5, 86400)] == [0, 1.5, 60]
    assert openai_client.pause(5000, None) == 60


@pytest.mark.parametrize(
    ("failure", "status", "cause", "requests"),
    [
        (Failure(429, "Request too large for this tier"), "error", "HTTP 429: Request too large", 3),
        (Failure(500, "Answer: A"), "error", "HTTP 500: Answer: A", 3),
        (DROP, "error", "no connection", 3),
        ({"error": {"message": "upstream"}}, "error", "HTTP 200: upstream", 3),
        (completion("Answer: A", finish="abort"), "error", "not a chat completion", 3),
        (Failure(400, "This model's maximum context length is 8192 tokens."), "too-long", "8192", 1),
        (Failure(413), "too-long", "HTTP 413", 1),
        (Failure(400, "The prompt triggered our content management policy."), "refused", "policy", 1),
        ({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}, "refused", "filter", 1),
        ({"choices": [{"finish_reason": "content_filter", "message": None}]}, "refused", "filter", 1),
        ({"choices": [{"finish_reason": "stop"}]}, "error", "not a chat completion", 3),
        (Failure(403, "Request blocked: injection suspected"), "refused", "HTTP 403: Request blocked", 1),
        (routed(403, "Stopped upstream"), "refused", "HTTP 403: Stopped upstream", 1),
        (routed(502, "Stopped", error_type="content_policy_violation"), "refused", "Stopped", 1),
        (midway("Answer: A", **routed(502, "Stopped", raw="PROHIBITED_CONTENT")), "refused", "Stopped", 1),
        (midway("Answer: A", native_finish_reason="SAFETY"), "refused", "SAFETY", 1),
        (midway("Moderation flagged it", **routed(502, "Host lost")), "error", "HTTP 502: Host lost", 3),
        (midway("Answer: A", finish_reason="stop", **routed(502, "Host lost")), "error", "Host lost", 3),
        (routed(400, "Over the context length"), "too-long", "HTTP 400", 1),
        (Failure(400, body=[{"error": {"message": "Bad part"}}]), "invalid", "HTTP 400: Bad part", 1),
        (Failure(400, "Bad role"), "invalid", "HTTP 400: Bad role", 1),
    ],
)
def test_a_failure_has_no_vote_and_spares_its_neighbours(failure, status, cause, requests):
    with MockOpenAI(lambda request: failure if request.user == "bad" else "B") as server:
        failed, fine = start(server, retries=2, concurrency=1).read([ask("bad"), ask()])
    assert (failed.status, failed.vote, failed.logprobs, fine.vote) == (status, None, None, 1)
    assert cause in failed.generated
    assert len(server.requests) == requests + 1


@pytest.mark.parametrize("never", [HANG, DRIP], ids=["silent", "dripping"])
def test_a_time_out_is_an_error(never):
    with MockOpenAI(lambda request: never) as server:
        [reading] = start(server, timeout=1, retries=1).read([ask()])
    assert (reading.status, reading.generated, len(server.requests)) == ("error", "timed out", 2)


def test_a_dead_server_is_waited_for_once_and_may_come_back(pauses):
    sent = []
    with MockOpenAI(answers) as server:
        engine = start(server, retries=3, concurrency=1)
        server.intercept = lambda request: sent.append(request) or Failure(502)
        readings = engine.read([ask()] * 50) + engine.read([ask()] * 50)
        assert {reading.status for reading in readings} == {"error"}
        assert (len(pauses), len(sent)) == (3, 4 + 2)
        server.intercept = lambda request: None
        assert engine.read([ask()])[0].vote == 1
    assert {reading.status for reading in engine.read([ask()] * 50)} == {"error"}
    assert len(pauses) == 6


@pytest.mark.parametrize(
    "failure",
    [
        Failure(401),
        Failure(403, "Key limit exceeded"),
        Failure(429, "insufficient_quota"),
        spent("Monthly threshold crossed", {"error_code": "enforced_spend_limit_reached"}),
        spent("Quota exceeded", [{"quotaId": "GenerateRequestsPerDayPerProject"}, {"retryDelay": "9s"}]),
        Failure(400, "Your credit balance is too low"),
        Failure(400, "Your account is flagged"),
        Failure(400, "Too many tokens this month"),
    ],
)
def test_a_revoked_key_or_a_spent_account_stops_the_model_and_keeps_its_answers(failure):
    sent = []
    with MockOpenAI(answers) as server:
        engine = start(server, concurrency=1)
        server.intercept = lambda request: sent.append(request) or (failure if len(sent) > 2 else None)
        readings = engine.read([ask()] * 20)
    assert [reading.status for reading in readings] == ["ok"] * 2 + ["error"] * 18
    assert f"HTTP {failure.code}: {failure.message}" in engine.stopped
    assert len(sent) <= 4


def test_a_rejection_is_not_final_while_it_cannot_be_checked():
    with MockOpenAI(lambda request: Failure(400, "Bad role")) as server:
        engine = start(server, retries=0)
        server.intercept = lambda request: Failure(503) if request.is_probe else None
        assert (engine.read([ask()])[0].status, engine.stopped) == ("error", None)


def test_generate_never_passes_an_outage_off_as_text():
    with MockOpenAI(lambda request: Failure(int(request.user))) as server:
        engine = start(server)
        assert engine.generate([ask("413")], 5) == [""]
        with pytest.raises(ConnectionError, match="HTTP 500"):
            engine.generate([ask("500")], 5)


def test_an_echoed_key_goes_no_further(caplog):
    caplog.set_level(logging.DEBUG)
    echoes = {
        "error": Failure(500, f"{'x ' * 140}Bearer {KEY}"),
        "masked": Failure(400, f"Key {KEY[:8]}*****WXYZ, or ****WXYZ"),
        "text": f"Your key is {KEY}",
        "refusal": completion(refusal=KEY),
        "revoked": Failure(401, KEY),
    }
    with MockOpenAI(lambda request: echoes[request.user], key=KEY) as server:
        engine = start(server, KEY)
        seen = [engine.read([ask(name) for name in list(echoes)[:-1]]), engine.generate([ask("text")], 5)]
        seen.append(engine.read([ask("revoked")]))
        assert "HTTP 401" in engine.stopped
        server.intercept = lambda request: echoes["revoked"]
        with pytest.raises(ModelError) as raised:
            start(server, KEY)
    shown = repr([seen, vars(engine), traceback.format_exception(raised.value), caplog.text])
    assert "[key]" in shown
    assert "sk-live" not in shown
    assert "WXYZ" not in shown


def test_a_redirect_is_not_followed():
    arrived = []
    with MockOpenAI(answers, intercept=arrived.append) as elsewhere:
        moved = Failure(307, headers={"Location": f"{elsewhere.url}/chat/completions"})
        with (
            MockOpenAI(answers, intercept=lambda _: moved) as server,
            pytest.raises(ModelError, match="redirect"),
        ):
            start(server, KEY)
    assert arrived == []
