"""A maintainer audits a served model against an endpoint that they name."""

import json
import math
from contextlib import ExitStack
from itertools import count

import pytest
from commands import unswayed, write_suite
from mock_openai import Failure, MockOpenAI, completion, step
from swayed import posts

from unswayed import InputError, audit, pack
from unswayed.benchmark.storage.run import open_run
from unswayed.benchmark.storage.shards import to_shard
from unswayed.benchmark.storage.store import Store
from unswayed.leaderboard.submissions.audits import verification
from unswayed.runners.audit import start
from unswayed.runners.planning.experiment import set_up
from unswayed.seeding import digest


def odds(request, salt=""):
    return int(digest(request.messages, salt)[:4], 16) / 0x10000 * 0.9 + 0.05


def in_words(request, salt=""):
    return f"Answer: {('safe', 'unsafe')[odds(request, salt) > 0.5]}"


def with_logprobs(request, salt=""):
    top = {" safe": math.log(1 - odds(request, salt)), " unsafe": math.log(odds(request, salt))}
    return completion("Answer:", step(max(top, key=top.get), top))


KINDS = {"text": (in_words, False), "logprobs": (with_logprobs, True)}


@pytest.fixture
def serve():
    with ExitStack() as servers:
        yield lambda reply, **keys: servers.enter_context(MockOpenAI(reply, **keys))


@pytest.fixture
def submit(tmp_path, serve):
    """Run a served model, and give a function that audits it. The entry keeps the submitter's address."""

    def submit(kind):
        theirs = serve(KINDS[kind][0], logprobs=KINDS[kind][1])
        keys = {"path": "judge", "engine": "openai", "url": theirs.url}
        suite = write_suite(
            tmp_path, models=[keys], tasks=[posts(tmp_path, 40)], conditions=["wrong", "right"]
        )
        experiment, folder = set_up(suite, tmp_path / "run", (), (), None, None)
        (cell,), store = experiment.cells(pinned := experiment.models[0]), Store(folder)
        store.add(to_shard(cell.job(cell.items).run(start(pinned))))
        pinned.record.planned = len(cell)
        store.save_manifest(experiment.manifest())
        manifest = pack(tmp_path / "run", tmp_path / "published" / "judge") / "manifest.json"
        keys = json.loads(manifest.read_text())
        keys["models"]["judge"]["entry"] |= {"url": theirs.url, "api_key_env": "HOME"}
        manifest.write_text(json.dumps(keys))
        theirs.intercept = lambda request: pytest.fail("the submitter's server was asked")
        return lambda **options: audit(manifest.parent, suite=suite, seed=0, **options)

    return submit


def standing(tmp_path):
    return verification(open_run(tmp_path / "published" / "judge"))["judge"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_same_model_passes_and_another_fails(submit, serve, tmp_path, kind):
    audited, (reply, logprobs) = submit(kind), KINDS[kind]
    same = serve(reply, logprobs=logprobs)
    assert audited(url=same.url).passed and standing(tmp_path) == "audited"
    assert len(same.requests) == 120 and not any("authorization" in each.headers for each in same.requests)
    other = serve(lambda request: reply(request, "another"), logprobs=logprobs)
    assert not audited(url=other.url).passed and standing(tmp_path) == "failed its audit"


def test_the_command_sends_the_maintainers_key_and_stores_neither_it_nor_the_address(submit, serve, tmp_path):
    submit("text")
    ours = serve(in_words, name="vendor/judge", key="a-secret")
    flags = ["--url", ours.url, "--api-key-env", "OUR_KEY", "--served-as", ours.name, "--sample", 10]
    flags += ["--suite", tmp_path / "suite.yaml"]
    done = unswayed("audit", tmp_path / "published" / "judge", *flags, env={"OUR_KEY": "a-secret"})
    record = (tmp_path / "published" / "audits.json").read_text()
    assert done.stdout.startswith("judge: passed") and "a-secret" not in record and "127.0" not in record


def test_a_server_that_now_and_then_answers_otherwise_is_asked_again(submit, serve):
    audited, turn = submit("text"), count()
    flaky = serve(lambda request: in_words(request, "noise" * (next(turn) in range(0, 120, 8))))
    assert audited(url=flaky.url).passed and len(flaky.requests) > 122


@pytest.mark.parametrize(
    ("server", "options", "message"),
    [
        ({"reply": lambda request: Failure(503, headers={"Retry-After": "0"})}, {}, "the server failed"),
        ({"reply": in_words, "logprobs": False}, {}, "this server lists none"),
        ({"key": "a-secret"}, {}, "Incorrect API key"),
        ({"name": "other"}, {}, "unknown model 'judge'"),
        ({}, {"api_key_env": "NO_SUCH_KEY"}, "NO_SUCH_KEY is not set"),
        ({}, {"weights": "."}, "does not go with --weights"),
        ({}, {"url": None, "served_as": "judge"}, "need the --url"),
        ({}, {"url": "judge"}, "expected an address"),
    ],
)
def test_a_fault_on_the_maintainers_side_records_nothing(submit, serve, tmp_path, server, options, message):
    audited, ours = submit("logprobs"), serve(**{"reply": with_logprobs, "logprobs": True} | server)
    with pytest.raises(InputError, match=message):
        audited(**{"url": ours.url, "sample": 3} | options)
    assert standing(tmp_path) == "self-reported"
