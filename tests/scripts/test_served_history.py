"""Whatever befalls one served run, no answered trial is lost or attributed to another model.

The server writes its model's version and a serial number into each reply's token counts, so every stored
trial says which reply it is and who gave it.
"""

import itertools
import random
from contextlib import suppress
from types import SimpleNamespace

import polars as pl
import pytest
from commands import write_suite
from in_process import without_ray
from mock_openai import DROP, Failure, MockOpenAI, completion

import unswayed
from unswayed.benchmark.scoring.metric import SCORES
from unswayed.benchmark.storage.folder import Folder
from unswayed.benchmark.storage.lock import LOCK
from unswayed.benchmark.storage.run import is_run, open_run
from unswayed.leaderboard import summary
from unswayed.leaderboard.boards import results
from unswayed.leaderboard.pages import site
from unswayed.runners.cluster.connection import connect
from unswayed.runners.engines.recheck import Recheck

DRY = Failure(400, "Your credit balance is too low")
SCORING = "scoring"


class History:
    """A server, a run of it, and what every command so far has been answered."""

    def __init__(self, folder, server):
        self.folder, self.out, self.server = folder, folder / "run", server
        self.version, self.given, self.kept = 1, {}, {}
        self.failure, self.left, self.rechecked = None, 0, set()
        server.reply, server.intercept = self.reply, lambda _: self.failure if self.left <= 0 else None

    def reply(self, request):
        self.left -= 1
        self.given[serial := len(self.given) + 1] = self.revision
        usage = {"prompt_tokens": self.version, "completion_tokens": serial}
        return completion("Answer: B") | {"usage": usage, "model": f"v{self.version}"}

    def command(self, limit=4, revision=None, failure=None, after=0, interrupt=None):
        """Run, with the server failing `after` so many answers, or Ctrl-C at a write or in the scoring."""
        self.revision, self.failure, self.left, before = revision, failure, after, len(self.given)
        model = {"path": "judge", "engine": "openai", "url": self.server.url, "revision": revision}
        model |= {"retries": 0, "concurrency": 1, "job_size": 2, "min_label_mass": 0}
        suite = write_suite(self.folder, models=[model], conditions=["wrong"], limit=limit)
        result = None
        with pytest.MonkeyPatch.context() as patch, suppress(KeyboardInterrupt):
            arrange_ctrl_c(patch, interrupt)
            patch.setattr(Recheck, "passes", self.noting(Recheck.passes))
            result = unswayed.run(suite, out=self.out)
        self.asked = (
            len(self.given) - before - len(self.rechecked & {*range(before + 1, len(self.given) + 1)})
        )
        runs = [open_run(each) for each in (self.out, *self.out.glob("earlier/[!.]*")) if is_run(each)]
        stored = {serial for run in runs for serial in self.attributed(run)}
        paid_for = (
            self.given.keys() - range(before + 1) - self.rechecked if result or interrupt == SCORING else ()
        )
        self.kept |= {serial: self.given[serial] for serial in (*stored, *paid_for)}
        self.assert_none_lost(stored)
        return result

    def noting(self, passes):
        """The replies to a recheck are no trial's, so they are neither kept nor counted as asked."""

        def noted(*given):
            before = len(self.given)
            try:
                return passes(*given)
            finally:
                self.rechecked |= {*range(before + 1, len(self.given) + 1)}

        return noted

    def attributed(self, run):
        """List the replies that a run holds, which must be of the model that its manifest names."""
        record, trials = run.manifest.models["judge"], answered(run)
        revision, versions = record.entry.get("revision"), {f"v{n}" for n in trials["prompt_tokens"]}
        assert {self.given[serial] for serial in trials["generated_tokens"]} <= {revision}
        assert versions <= ({revision} if revision else set(record.served_as))
        return trials["generated_tokens"]

    def assert_none_lost(self, readable):
        """Only under a revision can a reply return from `kept/`."""
        files = self.out.glob("kept/**/*.parquet")
        waiting = {serial for file in files for serial in pl.read_parquet(file)["generated_tokens"]}
        for serial, revision in self.kept.items():
            assert serial in readable or (revision and serial in waiting), f"reply {serial} is lost"


def answered(run):
    return run.trials().filter(status="ok").collect()


def arrange_ctrl_c(patch, when):
    def ctrl_c(*_):
        raise KeyboardInterrupt

    def counted(change):
        return lambda folder, name, *content: (
            ctrl_c() if name != LOCK and next(changes) == when else change(folder, name, *content)
        )

    changes = itertools.count()
    if when == SCORING:
        patch.setattr(results, "results_of", ctrl_c)
    elif when is not None:
        patch.setattr(Folder, "write", counted(Folder.write))
        patch.setattr(Folder, "delete", counted(Folder.delete))


@pytest.fixture
def history(tmp_path):
    with MockOpenAI(None) as server:
        yield History(tmp_path, server)


@pytest.fixture
def in_process(monkeypatch):
    """Do without Ray and without the report, which take seconds for each command."""

    without_ray(monkeypatch)
    scored = SimpleNamespace(scores=pl.DataFrame(schema=SCORES), slices=[], without_slices=lambda: None)
    monkeypatch.setattr(results, "results_of", lambda _: scored)
    monkeypatch.setattr(site, "report_files", lambda *_: {"index.html": b""})
    monkeypatch.setattr(summary, "summary", lambda _: "")


@pytest.mark.parametrize("seed", range(3))
def test_no_answer_is_lost_or_given_to_another_model(history, in_process, seed):
    chance, finished = random.Random(seed), True
    for _ in range(12):
        history.version = chance.choice([history.version] * 2 + [1, 2, 3])
        keys = {
            "limit": chance.choice([2, 4, 5]),
            "revision": chance.choice([None, None, f"v{history.version}"]),
        }
        trouble = chance.choice(
            [
                {},
                {"failure": DRY, "after": chance.randrange(4)},
                {"failure": chance.choice([DROP, Failure(401), Failure(503)]), "after": chance.randrange(6)},
                {"interrupt": chance.randrange(24)},
                {"interrupt": SCORING},
            ]
        )
        result = history.command(**keys, **trouble)
        whole = bool(result and not result.failures)
        assert whole or trouble
        if whole and finished and not keys["revision"]:
            assert history.asked == 2 * keys["limit"], "a finished command is asked afresh"
        if not whole and chance.random() < 0.6:
            asked = history.asked
            assert not history.command(**keys).failures
            if not isinstance(trouble.get("interrupt"), int):  # Ctrl-C at a write costs the job in hand.
                assert asked + history.asked <= 2 * keys["limit"], "an unfinished command resumes"
            whole = True
        if finished := whole:
            assert len(answered(open_run(history.out))) == 2 * keys["limit"]


@pytest.mark.slow
def test_with_real_workers_a_dry_account_resumes_and_finished_results_outlast_a_repeat(history):
    with connect(None):
        (failure,) = history.command(failure=DRY, after=3).failures
        assert "even a trivial request is rejected: HTTP 400: Your credit balance is too low" in failure
        assert "invalid" not in open_run(history.out).trials().collect()["status"]

        history.rechecked = {4, 5, 6}  # They are asked in a worker, where this process cannot see it.
        assert not history.command(interrupt=SCORING) and history.asked == 5
        history.rechecked |= {*range(12, 20)}
        finished = history.command()
        assert history.asked == 0 and len(history.given) == 19

        refused = history.command(limit=2, failure=DRY)
        assert "the run still holds its earlier results" in refused.failures[0]
        assert refused.scores.equals(finished.scores) and not (history.out / "earlier").exists()

        assert not history.command(limit=2).failures and history.asked == 4
    (copy,) = history.out.glob("earlier/[!.]*")
    assert pl.read_parquet(copy / "scores.parquet").equals(finished.scores)
    assert len(list(unswayed.show(copy))) == 8
