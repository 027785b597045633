"""From runs to boards. A board is a list of cohorts, and its first one has the ranking."""

from collections.abc import Iterable, Iterator, Sequence

from ...benchmark.storage.run import Run
from ..submissions.key import BUILT_IN
from .cohorts import Cohort
from .entries import Entry, Retired, difference, same_study


def boards_of(runs: Sequence[Run], retired: Retired | None = None) -> list[list[Cohort]]:
    """Put every run on the main board, which comes first, unless it cannot be compared with one there."""
    entries = [part for run in runs for part in Entry.of(run).split(retired or {})]
    entries.sort(key=lambda entry: entry.run.manifest.suite not in BUILT_IN)  # The first founds a cohort.
    ranking = _boards(entries)[0][0]
    return _boards(part for entry in entries for part in _divided(entry, ranking))


def apart(main: Sequence[Cohort], other: Sequence[Cohort]) -> str | None:
    """Say what keeps some cohorts off a board, if anything."""
    ours, theirs = ([entry for cohort in each for entry in cohort.entries] for each in (main, other))
    return next(filter(None, (difference(first, second) for second in theirs for first in ours)), None)


def _boards(entries: Iterable[Entry]) -> list[list[Cohort]]:
    cohorts: list[Cohort] = []
    for entry in entries:
        if not (cohort := next((each for each in cohorts if _takes(each, entry)), None)):
            cohorts.append(cohort := Cohort())
        cohort.entries.append(entry)
    boards: list[list[Cohort]] = []
    for cohort in sorted(cohorts, key=lambda each: (_precedence(each), -each.items)):
        if not (board := next((each for each in boards if not apart(each, [cohort])), None)):
            boards.append(board := [])
        board.append(cohort)
    return [sorted(board, key=lambda each: (_precedence(each), each.started)) for board in boards]


def _takes(cohort: Cohort, entry: Entry) -> bool:
    return all(same_study(each, entry) and not difference(each, entry) for each in cohort.entries)


def _divided(entry: Entry, ranking: Cohort) -> Iterator[Entry]:
    """Let new models be ranked although their run has further tasks. Those become a study of their own."""
    tasks, ranked = ranking.entries[0].counted, {model for each in ranking.entries for model in each.verified}
    if tasks < entry.counted and ranked.isdisjoint(entry.verified) and _takes(ranking, entry.on(tasks)):
        yield from (entry.on(tasks), entry.on(entry.items.keys() - tasks))
    else:
        yield entry


def _precedence(cohort: Cohort) -> tuple[int, ...]:
    """Put first a current cohort with a ranking and a headline, then the latest suite, then the largest."""
    first = cohort.entries[0]
    manifest = first.run.manifest
    written = all(task.model_written for task in manifest.tasks.values())
    rankable = not written and first.design.pushes
    recency = BUILT_IN.index(manifest.suite) if manifest.suite in BUILT_IN else -1
    vouched = any(map(cohort.vouched, cohort.entries))
    return bool(first.retired), not rankable, not vouched, -recency, -manifest.prompt_version, -cohort.size
