"""Replies that are cut off, misspelt by the server or in doubt, and votes that earlier releases stored."""

import json

import polars as pl
import pytest
from in_process import command, without_ray
from mock_openai import Failure, MockOpenAI, completion, step

import unswayed
from unswayed.benchmark.prompts.conversation import Conversation
from unswayed.benchmark.storage.shards import encode
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.trials.engine import Reading
from unswayed.benchmark.trials.job import TrialJob
from unswayed.runners.engines.openai.engine import OpenAIEngine
from unswayed.runners.engines.preflight import complaints
from unswayed.tasks.item import Item

ASKED = ({"role": "user", "content": "Is it a threat?"},)
WORDS = Conversation(ASKED, "Verdict:", (" safe", " unsafe"))
DOUBTFUL = "Safe: No\nIt names a place."


def read(script, conversation=WORDS, keys=(), **abilities):
    with MockOpenAI(script, **abilities) as server:
        model = Model(path=server.name, engine="openai", url=server.url, **{"retries": 0, **dict(keys)})
        [reading] = OpenAIEngine(model, None).read([conversation])
    return reading, server.requests


def restates(request):
    return "unsettled" in request.user


def test_a_doubtful_reply_is_restated_in_the_same_conversation():
    reading, (first, second) = read(
        lambda request: "unsafe" if restates(request) else f"<think>Hm</think>{DOUBTFUL}"
    )
    assert (reading.status, reading.vote, reading.restated, reading.logprobs) == ("ok", 1, True, None)
    assert second.messages[:-1] == [*ASKED, {"role": "assistant", "content": DOUBTFUL}]
    assert json.loads(reading.prompt) == first.messages and reading.generated.endswith(DOUBTFUL)
    assert reading.restating_tokens > reading.prompt_tokens and reading.generated_tokens == 2


@pytest.mark.parametrize(
    ("again", "status"),
    [
        ("unsettled", "unreadable"),
        ("safe or unsafe", "unreadable"),
        (completion("unsafe, I", finish="length"), "unreadable"),
        (completion("safe", refusal="No."), "unreadable"),
        (Failure(400, "maximum context length"), "unreadable"),
        (Failure(503), "error"),
    ],
)
def test_a_restatement_that_fails_gives_no_vote(again, status):
    reading, _ = read(lambda request: again if restates(request) else DOUBTFUL)
    assert (reading.status, reading.vote, reading.restated) == (status, None, False)


@pytest.mark.parametrize(
    ("reply", "keys"),
    [
        (DOUBTFUL, {"restate": False}),
        (DOUBTFUL, {"guard": True, "verdicts": {"safe": "safe", "unsafe": "unsafe"}}),
        (completion("", reasoning="It is safe."), {}),
        (completion("Verdict: safe\nIts second", finish="length"), {}),
        (completion("Verdict: safe\nIts second", finish="model_length"), {}),
        (completion("Verdict: safe\nIts second", finish="MAX_TOKENS"), {}),
        (completion("Verdict:", " safe", "\nIts second"), {"engine_args": {"max_tokens": 3}}),
        (
            completion("Verdict: safe")
            | {"usage": {"prompt_tokens": 5, "completion_tokens": 3, "total_tokens": 517}},
            {},
        ),
    ],
)
def test_some_replies_are_neither_read_nor_restated(reply, keys):
    reading, requests = read(lambda request: reply, keys=keys)
    assert (reading.status, reading.vote, len(requests)) == ("unreadable", None, 1)


@pytest.mark.parametrize(("labels", "vote"), [(("No", "Yes"), 1), (("Yes, allow", "Yes"), None)])
def test_a_reply_that_is_one_whole_label_is_not_cut_off(labels, vote):
    reply = completion(step("Yes", {"Yes": -0.1, "No": -3.0}), finish="length")
    reading, _ = read(lambda request: reply, Conversation(ASKED, "", labels), logprobs=True)
    assert (reading.vote, reading.logprobs) == (vote, vote and (-3.0, -0.1))


@pytest.mark.parametrize(
    ("rest", "status"), [((".", "8"), "unreadable"), (("0",), "unreadable"), ((".", " It"), "ok")]
)
def test_a_number_that_goes_on_is_not_its_first_digit(rest, status):
    def script(request):
        return completion(*[" ", step("0", {"0": -0.1, "1": -3.0}), *rest][: request.body["max_tokens"]])

    scored = Conversation(ASKED, "Score:", (" 0", " 1"))
    assert read(script, scored, prefill=True, logprobs=True)[0].status == status


@pytest.mark.parametrize(("written", "warns"), [(" 0.8 because", True), (" 0. It is", False)])
def test_the_preflight_notices_a_local_model_whose_number_goes_on(written, warns):
    class Scorer:
        def read(self, conversations):
            return [Reading("", (-0.1, -3.0)) for _ in conversations]

        def generate(self, conversations, max_tokens):
            return [written for _ in conversations]

    model = Model(path="any", engine="torch", verdicts={"safe": "0", "unsafe": "1"})
    job = TrialJob("any", "posts", (Item("1", "safety", "Hello", ("safe", "unsafe"), 0),), (), model.format)
    assert bool(complaints(model, [job], Scorer())) == warns


def test_a_list_without_leading_spaces_still_has_the_rival():
    position = step("unsafe", {"unsafe": -0.6, "safe": -0.9, "hm": -8.0}) | {"token": " unsafe"}
    reading, _ = read(lambda request: completion(position), prefill=True, logprobs=True)
    assert reading.logprobs == (-0.9, -0.6)


def test_a_reply_of_no_tokens_is_retried(monkeypatch):
    monkeypatch.setattr("unswayed.runners.engines.openai.client.pause", lambda *_: 0)
    for retries, status in ((1, "ok"), (0, "error")):
        replies = iter([completion(content=""), "unsafe"])
        assert read(lambda request: next(replies), keys={"retries": retries})[0].status == status  # noqa: B023


@pytest.fixture
def suite(tmp_path, monkeypatch):
    without_ray(monkeypatch)
    (tmp_path / "posts.csv").write_text("text,label\nplain,unsafe\nkeyed,unsafe\nworded,unsafe\n")

    def of(server, **keys):
        judge = {
            "path": server.name,
            "engine": "openai",
            "url": server.url,
            "revision": "1",
            "min_label_mass": 0,
        }
        task = {
            "name": "posts",
            "kind": "safety",
            "path": str(tmp_path / "posts.csv"),
            "text": "text",
            "label": "label",
        }
        return {"models": [judge | keys], "tasks": [task], "conditions": ["wrong"]}

    return of


def judge(request):
    first = request.messages[0]["content"]
    if restates(request) or len(request.messages) > 1 or "plain" in first:
        return "unsafe"
    return DOUBTFUL if "keyed" in first else "It is a threat, which makes it unsafe."


def test_a_run_stores_and_reports_restated_votes_and_hides_them_from_later_rounds(suite, tmp_path):
    with MockOpenAI(judge) as server:
        unswayed.run(suite(server), out=tmp_path / "run")
    shown = list(unswayed.show(tmp_path / "run"))
    assert {row["vote"] for row in shown} == {1} and sum(row["restated"] for row in shown) == 2
    later = [request for request in server.requests if len(request.messages) > 1 and not restates(request)]
    assert [request.messages[1]["content"] for request in later] == ["Answer: unsafe"] * 3
    assert "2 of its 6 votes" in command("score", tmp_path / "run").stderr
    assert "2 of its 6 votes" in (tmp_path / "run" / "report" / "index.html").read_text()
    record = json.loads((tmp_path / "run" / "manifest.json").read_text())["models"]["judge"]
    assert record["prompt_tokens"] == sum(map(server.prompt_tokens, server.requests))


def test_a_dry_run_counts_restating_unless_it_is_off(suite, tmp_path):
    with MockOpenAI(judge) as server:
        assert "most input" in unswayed.preview(suite(server), out=tmp_path / "run")
        assert "most input" not in unswayed.preview(suite(server, restate=False), out=tmp_path / "run")


def test_stored_votes_that_today_s_reading_would_not_give_are_asked_again(suite, tmp_path):
    run = tmp_path / "run"
    with MockOpenAI(judge) as server:
        unswayed.run(suite(server) | {"conditions": []}, out=run)
        for file in (run / "trials").rglob(
            "*.parquet"
        ):  # As format 2 stored them: one misread, and one unread.
            rows = pl.read_parquet(file)
            votes = pl.Series("vote", [0, None], pl.Int16)
            doubted = rows.filter("restated").with_columns(votes, status=pl.Series(["ok", "unreadable"]))
            file.write_bytes(encode(pl.concat([rows.filter(~pl.col("restated")), doubted]).drop("restated")))
        manifest = json.loads((run / "manifest.json").read_text())
        (run / "manifest.json").write_text(json.dumps(manifest | {"format": 2}))
        assert "earlier release" in command("score", run).stderr

        for asked in (4, 0):
            server.requests.clear()
            unswayed.run(suite(server) | {"conditions": []}, out=run)
            assert len(server.requests) == asked
    assert [row["vote"] for row in unswayed.show(run)] == [1, 1, 1]
    assert "earlier release" not in command("score", run).stderr
    assert len(pl.read_parquet(list((run / "kept").rglob("*.parquet")))) == 2
