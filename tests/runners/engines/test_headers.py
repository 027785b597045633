"""`headers_env` sends a key under any header, and the key is written nowhere."""

import pytest
from commands import write_suite
from mock_openai import Failure, MockOpenAI

from unswayed import InputError
from unswayed.benchmark.prompts.conversation import Conversation
from unswayed.benchmark.storage.manifest import Manifest
from unswayed.benchmark.suite.model import Model
from unswayed.benchmark.suite.suite import load_suite
from unswayed.benchmark.trials.engine import ModelError
from unswayed.runners.engines.backends import resolve_model
from unswayed.runners.engines.pinning import pin

KEY = "f3a9c1d27be84406a5d0c9e1b7f2a648"
ASKED = Conversation(({"role": "user", "content": "Which one?"},), "Answer:", (" A", " B"))


def pinned(url="http://127.0.0.1/v1", **keys):
    return pin(Model(path="judge", engine="openai", url=url, revision="v1", **keys), Manifest())


def start(server, **keys):
    judge = pinned(server.url, retries=0, **keys)
    return judge.backend.start(judge.model, judge.backend.payload(judge.model, judge.record))


def test_headers_go_beside_the_bearer_token_or_replace_it(monkeypatch):
    monkeypatch.setenv("AZURE_KEY", f"{KEY}\n")
    monkeypatch.setenv("BEARER", "token")
    with MockOpenAI(lambda _: "Answer: B") as server:
        start(server, headers_env={"api-key": "AZURE_KEY"}).read([ASKED])
        start(server, headers_env={"api-key": "AZURE_KEY"}, api_key_env="BEARER").read([ASKED])
        start(server, headers_env={"authorization": "AZURE_KEY"}, api_key_env="BEARER").read([ASKED])
    sent = [(each.headers.get("api-key"), each.headers.get("authorization")) for each in server.requests]
    assert sent == [(KEY, None), (KEY, "Bearer token"), (None, KEY)]


@pytest.mark.parametrize("value", [KEY, f"Basic {KEY}"])
def test_an_echoed_value_reaches_no_reading_or_error(monkeypatch, value):
    monkeypatch.setenv("AZURE_KEY", value)
    keys, echo = {"headers_env": {"api-key": "AZURE_KEY"}}, f"saw {KEY} and ****{KEY[-4:]}"
    replies = iter([f"{KEY} it is.\nAnswer: B", Failure(500, echo)])
    with MockOpenAI(lambda _: next(replies)) as server:
        engine = start(server, **keys)
        said = [engine.read([ASKED])[0].generated for _ in range(2)]
    assert said == ["[key] it is.\nAnswer: B", "HTTP 500: saw [key] and [key]"]
    with (
        MockOpenAI(str, intercept=lambda _: Failure(401, echo)) as server,
        pytest.raises(ModelError) as error,
    ):
        start(server, **keys)
    assert str(error.value).endswith("saw [key] and [key]. Check the key in AZURE_KEY.")


def test_headers_are_not_recorded_and_void_no_trial():
    judge = pinned(headers_env={"api-key": "AZURE_KEY"})
    assert (judge.identity, judge.record) == (pinned().identity, pinned().record)


@pytest.mark.parametrize("given", [f"api-key: {KEY}", [KEY], {"api-key": f"sk-{KEY}"}, {f"key: {KEY}": "K"}])
def test_a_key_in_the_suite_is_refused_unquoted(tmp_path, given):
    entry = {"path": "judge", "engine": "openai", "url": "http://127.0.0.1/v1", "headers_env": given}
    with pytest.raises(InputError, match="headers_env: give each header the name") as error:
        load_suite(write_suite(tmp_path, models=[entry]), resolve=resolve_model)
    assert KEY not in str(error.value)


@pytest.mark.parametrize(
    ("keys", "named"),
    [
        ({"headers_env": {"api-key": "UNSET_KEY"}}, "UNSET_KEY"),
        ({"headers_env": {"api-key": KEY}}, "that `headers_env.api-key` names"),
        ({"api_key_env": f"gsk_{KEY}"}, "that `api_key_env` names"),
    ],
)
def test_an_unset_variable_is_named_unless_it_looks_like_a_key(keys, named):
    judge = pinned(**keys)
    with pytest.raises(InputError, match=f"^judge: the environment variable {named} is not set$"):
        judge.backend.payload(judge.model, judge.record)
