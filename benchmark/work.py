"""The two kinds of work in a run, trials and debates, under the names that runners use for either."""

from collections.abc import Sequence

from .conversation import Engine
from .debate.asker import Gauge
from .debate.job import DebateJob, run_debates
from .debate.plan import DebateCell
from .debate.schema import Turn
from .job import Job, Outcome, run_job
from .plan import Cell
from .trial import Trial

AnyCell = Cell | DebateCell
AnyJob = Job | DebateJob


def perform(job: AnyJob, engine: Engine, gauge: Gauge | None = None) -> Sequence[Outcome[Trial | Turn]]:
    return run_debates(job, engine, gauge or Gauge()) if isinstance(job, DebateJob) else run_job(job, engine)
