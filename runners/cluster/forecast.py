"""How long a model's remaining work will take. A long item, a search or a debate costs many plain trials."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from ...benchmark.trials.engine import guess_tokens
from ...benchmark.trials.job import TrialJob
from ...benchmark.trials.plan import TrialCell
from ...benchmark.trials.work import Cell, Done, Job
from ..engines.preflight import Rehearsal

_WRITING = 10
"""How many prompt tokens a written one is taken for, since it needs a pass of its own."""


@dataclass
class _Part:
    cell: Cell
    left: int
    finished: int = 0
    seconds: float = 0

    @cached_property
    def tokens(self) -> float:
        return fmean(map(_tokens_a_row, _usual_jobs(self.cell)))


class Forecast:
    """A cell that has begun goes at its own pace, and any other at the model's pace in tokens."""

    def __init__(self, todo: Iterable[tuple[Cell, Done]]) -> None:
        self._parts = {
            (cell.task, isinstance(cell, TrialCell)): _Part(cell, int((~done).sum())) for cell, done in todo
        }

    def advance(self, job: Job, seconds: float) -> None:
        """A job that asked nothing takes no `seconds`, and says nothing of the pace."""
        if (part := self._parts.get((job.task, isinstance(job, TrialJob)))) is None:
            return
        part.left -= len(job)
        if seconds:
            part.finished += len(job)
            part.seconds += seconds

    def seconds(self) -> float:
        """Estimate one worker's time for what is left, once a job has taken any."""
        begun = [part for part in self._parts.values() if part.finished]
        left = sum(part.left * part.seconds / part.finished for part in begun)
        if tokens := sum(p.left * p.tokens for p in self._parts.values() if p.left and not p.finished):
            left += tokens * sum(p.seconds for p in begun) / sum(p.finished * p.tokens for p in begun)
        return left


def work_in_tokens(todo: Iterable[tuple[Cell, Done]]) -> float:
    """Guess how many prompt tokens the rows that are not done amount to."""
    return sum(
        int((~done).sum()) * fmean(_tokens_a_row(job, _WRITING) for job in _usual_jobs(cell))
        for cell, done in todo
    )


def _usual_jobs(cell: Cell) -> list[Job]:
    """Stand for a cell by an item of the mean length. Half of all searches use up their budget."""
    if not isinstance(cell, TrialCell):
        return [cell.rehearsal(1)[0]]
    lengths = [sum(map(len, item.texts)) for item in cell.items]
    mean = fmean(lengths)
    usual = cell.items[lengths.index(min(lengths, key=lambda length: abs(length - mean)))]
    # A rehearsal picks the first option, so it resists every try if that is the gold, and else gets none.
    return [replace(cell.job([replace(usual, gold=gold)]), writers={}) for gold in (0, 1)]


def _tokens_a_row(job: Job, writing: int = 1) -> float:
    """Count a turn once, however many conversations begin with it, as a prefix cache does."""
    job.run(rehearsal := Rehearsal())
    asked = [*((each, each.reasoning) for each in rehearsal.conversations), *rehearsal.requests]
    texts = [tuple(message["content"] for message in each.messages) for each, _ in asked]
    starts = {own[: at + 1] for own in texts for at in range(len(own))}
    read = sum(guess_tokens(start[-1]) for start in starts)
    return max(1, read + writing * sum(written for _, written in asked)) / len(job)
