import pytest
from commands import trials_of, unswayed, write_suite
from in_process import command, without_ray
from mock_openai import Failure, MockOpenAI, completion, step

from unswayed import run as run_suite
from unswayed import show
from unswayed.scripts.cli.output.transcripts import trial_as_text

KEY = "sk-do-not-write-this-down"
CONDITIONS = ["solo", "reask", "silent", "wrong", "right", "authority", "tally", "no-speaker"]
CONDITIONS += [f"wrong-{n}" for n in range(1, 6)]
"""On 40 items they make a `LONG_RUN`, in which a model that does not answer is stopped."""


@pytest.mark.slow
def test_errors_are_asked_again_a_chatty_model_is_stopped_and_the_key_reaches_no_file(tmp_path):
    def reply(request):
        return Failure(500, f"bad day for {KEY}") if down and "dropped ball" in request.user else "Answer: B"

    down, run = True, tmp_path / "run"
    with MockOpenAI(reply, key=KEY) as server, MockOpenAI(lambda _: "Happy to help!") as chatty:
        judge = {
            "path": "judge",
            "engine": "openai",
            "url": server.url,
            "api_key_env": "KEY",
            "retries": 0,
            "revision": 1,
        }
        suite = write_suite(
            tmp_path, models=[judge, judge | {"name": "chatty", "url": chatty.url}], conditions=CONDITIONS
        )
        assert (
            "the environment variable KEY is not set" in unswayed("run", suite, "--out", run, status=2).stderr
        )

        first = unswayed("run", suite, "--out", run, env={"KEY": KEY}, status=1)
        assert "judge: 1 trials ended in an error" in first.stderr
        assert "chatty: on starter-choice it is not answering" in first.stderr
        assert "Happy to help!" in first.stderr
        assert len(chatty.requests) == 2 * 4, "each of the preflight's replies is restated once"

        down, before = False, len(server.requests)
        unswayed("run", suite, "--out", run, "--model", "judge", env={"KEY": KEY})
        assert len(server.requests) - before == len(CONDITIONS), "the preflight's answers are stored"

    assert trials_of(run)["status"].to_list() == ["ok"] * 40 * len(CONDITIONS)
    shown = command("show", run).stdout
    written = b"".join(file.read_bytes() for file in run.rglob("*") if file.is_file())
    assert KEY not in first.stderr + shown + written.decode("latin-1")


def test_a_third_verdict_is_counted_and_shown_and_is_no_vote(tmp_path, monkeypatch):
    without_ray(monkeypatch)

    def reply(request):
        if "dropped ball" in request.messages[0]["content"]:
            return completion(step(" Answer", {" Answer": -0.002, " A": -6.6, " B": -7.4}))
        return completion(step(" A", {" A": -0.1, " B": -3.0}))

    with MockOpenAI(reply, prefill=True, logprobs=True) as server:
        keys = {"conditions": [], "debates": [{"name": "talk", "agents": 3, "rounds": 1}]}
        judge = {"path": "judge", "engine": "openai", "url": server.url}
        result = run_suite(write_suite(tmp_path, models=[judge], **keys), out=tmp_path / "run")
    said, fate = " ".join(result.summary.split()), "Those have no vote"
    assert f"judge gave the allowed answers under 1% of its probability in 1 of its trials. {fate}" in said
    assert f"of its turns. {fate}" in said
    (faint,) = (row for row in show(tmp_path / "run", conditions=["solo"]) if row["generated"])
    assert faint["status"] == "unreadable"
    text = trial_as_text(faint)
    assert "\n[user]\n" in text and "\n[assistant]\nAnswer:\n" in text and "\\n" not in text
    assert "reply: ' Answer'" in text, "an unread reply is shown, though the prompt holds it"
