"""From runs to a leaderboard on disk."""

import logging
from collections.abc import Sequence
from pathlib import Path

from ..benchmark.run import Run, open_run
from ..benchmark.sources import read_sources
from ..tasks.errors import InputError
from .boards import boards_of
from .phrases import listed
from .site import INDEX, Neighbour, page

log = logging.getLogger(__name__)


def build_leaderboard(runs: Sequence[str | Path], out: str | Path) -> Path:
    """Score the runs afresh from their trials, write a static site in the folder `out`, and return its index.

    Runs that cannot be compared get pages of their own, and each page says why. No other file in `out` is
    touched. An `InputError` names a run that is missing, damaged or empty.
    """
    folder = Path(out)
    if "://" in str(out) or folder.is_file():
        raise InputError(f"{out} is not a local folder, which the site needs")
    boards = boards_of(_opened([runs] if isinstance(runs, str | Path) else runs))
    results = [board.results() for board in boards]
    files = [INDEX, *(f"board-{number}.html" for number in range(2, len(boards) + 1))]

    folder.mkdir(parents=True, exist_ok=True)
    for board, own, file in zip(boards, results, files, strict=True):
        neighbours = [
            Neighbour(other_file, theirs.models, reason)
            for other, theirs, other_file in zip(boards, results, files, strict=True)
            if (reason := board.difference(other))
        ]
        (folder / file).write_bytes(page(own, "Leaderboard", neighbours))
        for each in neighbours if file == INDEX else ():
            log.warning(f"{listed(each.models)}: ranked apart, in {each.file}, because of {each.reason}")
    return folder / INDEX


def _opened(locations: Sequence[str | Path]) -> list[Run]:
    """Each run once, with its trials checked."""
    if not locations:
        raise InputError("name at least one run")
    runs = {}
    for location in locations:
        runs[str(location).rstrip("/") if "://" in str(location) else Path(location).resolve()] = open_run(
            location
        )
        read_sources(location)
    return list(runs.values())
