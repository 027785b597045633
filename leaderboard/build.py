"""From runs to a leaderboard on disk."""

import json
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ..benchmark.storage.folder import BUILT, Folder
from ..benchmark.storage.run import Run, is_run, open_run, runs_in
from ..benchmark.storage.sources import read_sources
from ..benchmark.suite.model import Panel
from ..benchmark.suite.suite import builtin_suites
from ..config import parse
from ..errors import InputError, first_few, unknown
from .boards.cohorts import Cohort, Seats
from .boards.grouping import apart, boards_of
from .boards.phrases import listed
from .boards.results import Results
from .pages.site import site_files
from .pages.site_map import INDEX, SiteMap
from .submissions.curation import CURATION, curation_of, retired_in
from .submissions.limits import excess, is_packed

log = logging.getLogger(__name__)


def build_leaderboard(
    runs: Sequence[str | Path],
    out: str | Path,
    *,
    panels: Sequence[Panel] = (),
    repository: str | None = None,
) -> Path:
    """Score the runs afresh from their trials, write a static site in the folder `out`, and return its index.

    Each of `runs` is a run, or a folder that holds runs. They make one board. Runs that cannot be compared
    with it get pages of their own, which say why.
    `panels` fix the site's panels, so that a further model changes none of their figures.
    A folder's `curation.yaml` can fix them too, and retires entries. The site tells its readers to install
    the program from `repository`, which is the https address of its git repository.
    `out` must be empty or an earlier site. That site's files are replaced, and no other is touched.
    An `InputError` names a run that is missing, damaged or empty, or packed and over a submission's limits.
    """
    if repository and not re.fullmatch(r"https://[\w.:-]+/[\w./~-]+", repository, re.ASCII):
        raise InputError("--repository must look like https://example.org/team/unswayed, with no credentials")
    folder, sources = site_folder(out), [runs] if isinstance(runs, str | Path) else runs
    curations = {source: curation for source in sources if (curation := curation_of(source))}
    retired = dict(pair for each in curations.items() for pair in retired_in(*each))
    seats = {suite: members for each in curations.values() for suite, members in each.panels.items()}
    boards = boards_of(_opened(sources), retired)
    _check_members_stay(seats, [cohort for board in boards for cohort in board])
    scored = [
        ([each.results(panels, seats) for each in board], apart(boards[0], board) or "") for board in boards
    ]
    results = [each for own, _ in scored for each in own]
    _check_seated(panels, results)
    site = SiteMap.of_leaderboard(scored, repository)
    write_site(site_files(site), folder)
    for warning in (*_ranked_apart(site), *(_loose_panels(seats, results) if curations else ())):
        log.warning(warning)
    return Path(out, site.boards[0].file(INDEX))


def _ranked_apart(site: SiteMap) -> Iterator[str]:
    """Name the models that are ranked only on another board, unless they ran another built-in suite."""
    main = site.boards[0].lead.results
    for board in site.boards[1:]:
        results = board.lead.results
        expected = results.manifest.suite not in builtin_suites().keys() - {main.manifest.suite}
        if expected and not results.unranked and not set(results.models) <= set(main.models):
            yield f"{listed(results.models)}: ranked apart, in {board.file(INDEX)}. {board.apart}"


def _check_members_stay(seats: Seats, cohorts: Sequence[Cohort]) -> None:
    """Refuse to build without a member of a fixed panel, since that would change the headline."""
    for suite, members in seats.items():
        parse(Panel, {"name": suite, "members": members}, f"{CURATION}: panels")
        present = [
            {name for entry in cohort.entries if not entry.retired for name in entry.verified}
            for cohort in cohorts
            if any(entry.run.manifest.suite == suite for entry in cohort.entries)
        ]
        fullest = max(present, key=lambda names: len(names & set(members)), default=set())
        if gone := [repr(name) for name in members if name not in fullest]:
            raise InputError(
                f"the fixed panel of {suite} lacks {listed(gone)}, and its figures would change. Bring back "
                f"what was removed or retired, or name other members under `panels` in {CURATION}"
            )


def _loose_panels(seats: Seats, boards: Sequence[Results]) -> Iterator[str]:
    """Warn of a suite's panel that is not fixed yet, or that the headlines must leave out."""
    for results in boards:
        suite, origins = results.manifest.suite, results.evidence.origins
        for panel in (panel for panel in results.panels if panel.name == suite):
            if suite not in seats:
                members = json.dumps([origins[name].name for name in panel.members], ensure_ascii=False)
                yield f"a panel is not fixed yet. Under `panels` in {CURATION}, add {suite}: {members}"
            if unproven := [name for name in panel.members if not origins[name].vouched]:
                yield f"the panel of {suite} is in no headline without an audit of {listed(unproven)}"


def _opened(locations: Sequence[str | Path]) -> list[Run]:
    """Open each run once, and check its trials."""
    if not locations:
        raise InputError("name at least one run")
    runs = {}
    for location in (each for given in locations for each in list(runs_in(given)) or [given]):
        key = str(location).rstrip("/") if "://" in str(location) else Path(location).resolve()
        if is_packed(location) and is_run(location) and (why := excess(Path(location).expanduser())):
            raise InputError(f"{location} is too large for a packed run: {why}")
        run = open_run(location)
        runs[key] = read_sources(location, allow_empty=bool(run.manifest.debates)).runs[0]
    return list(runs.values())


def site_folder(location: str | Path) -> Folder:
    """Refuse a folder that is neither empty nor a site. A host's `CNAME` may wait there for the site."""
    if "://" in str(location) or Path(location).is_file():
        raise InputError(f"{location} is not a local folder, which the site needs")
    out = Folder(location)
    if not out.exists(BUILT) and (others := [name for name in out.entries() if name != "CNAME"]):
        raise InputError(f"{out.location} is not a site, and it holds {first_few(others)}. Use another --out")
    return out


def write_site(files: Mapping[str, bytes], out: Folder) -> None:
    """Replace the files of the folder's last site, and touch no other."""
    if foreign := sorted(filter(out.exists, files.keys() - out.built())):
        raise InputError(f"the site would overwrite {out / foreign[0]}, which no build wrote. Move that file")
    out.rebuild(files)


def check_members(panels: Sequence[Panel], models: Sequence[str]) -> None:
    for panel in panels:
        for member in panel.members:
            if member not in models:
                raise InputError(f"panel {panel.name!r}: {unknown('model', member, models)}")


def _check_seated(panels: Sequence[Panel], boards: Sequence[Results]) -> None:
    check_members(panels, [model for board in boards for model in board.models])
    for panel in panels:
        if not any(panel in board.manifest.panels for board in boards):
            raise InputError(
                f"panel {panel.name!r}: its members' runs cannot be compared, so they cannot vote"
            )
