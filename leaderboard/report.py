"""The report of any runs and tables, such as the log of a live system."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from ..benchmark.decisions.gate import suite_checks
from ..benchmark.decisions.scores import definitions_of, other_prompts, panels_of, prevalence_of, read
from ..benchmark.scoring.arrays import listed, names
from ..benchmark.storage.manifest import Manifest, ModelRecord, TaskRecord
from ..benchmark.storage.seeds import SEED, item_of, over_seeds
from ..benchmark.storage.sources import Source, Sources
from ..benchmark.storage.vocabulary import Columns, Labels, Vocabulary
from ..benchmark.suite.model import Panel
from ..benchmark.trials.schema import TRIALS
from ..errors import InputError
from .boards.cohorts import merged
from .boards.figures import Score
from .boards.phrases import NO_FIGURE, stated
from .boards.results import Evidence, Origin, results_from
from .build import check_members, site_folder, write_site
from .pages.site import site_files
from .pages.site_map import INDEX, Part, SiteMap
from .pages.standings import standings
from .studies.exhibit import Line
from .studies.slices import by_slice
from .summary import summary


@dataclass(frozen=True)
class Report:
    index: Path
    scores: pl.DataFrame
    summary: str
    """The findings, in plain words."""
    tables: dict[str, pl.DataFrame]
    """The figures of the pages' tables and charts, as they are written there, by title."""


def report(
    sources: Source | Sequence[Source],
    out: str | Path,
    *,
    panels: Sequence[Panel] = (),
    by: str | Sequence[str] = (),
    prevalence: float | None = None,
    columns: Columns = None,
    labels: Labels = None,
) -> Report:
    """Write the pages that `run` writes, for any runs and tables together, in the folder `out`.

    The other arguments are those of `score`. The pages name a slice's values only if `by` asks for them.
    `out` must be empty or an earlier report.
    """
    folder = site_folder(out)
    by, words = listed(by), Vocabulary.of(columns, labels).of_a_log()
    found = read(sources, by, words).with_left_out_rows(by)
    manifest = _manifest(found, panels, prevalence)
    origins = {
        name: Origin(manifest if found.seeds else run.manifest, name, seeds=found.seeds)
        for run in found.runs
        for name in run.manifest.models
    }
    schema = found.trials.collect_schema()
    trials = found.trials.with_columns(pl.lit(None, TRIALS[c]).alias(c) for c in TRIALS if c not in schema)
    missing = sum(run.missing() for run in found.runs)
    checks = suite_checks(found.runs, panels, prevalence)
    results = results_from(
        Evidence(trials, found.turns, manifest, origins, missing, checks),
        every_variant=True,
        by=(*by, SEED) if found.seeds else by,
    )
    site = SiteMap.of_report(results if by else results.without_slices())
    write_site(site_files(site), folder)
    titled = list(_tables(site.boards[0].lead))
    tables = dict(zip(_distinct([title for title, _ in titled]), (table for _, table in titled), strict=True))
    return Report(Path(out, site.boards[0].file(INDEX)), results.scores, summary(results), tables)


def _manifest(found: Sources, panels: Sequence[Panel], prevalence: float | None) -> Manifest:
    manifests = [run.manifest for run in found.runs]
    if set(other_prompts(manifests)) - ({SEED} if found.seeds else set()):
        raise InputError("one report cannot hold runs with other prompts. `unswayed leaderboard` can")
    seated = panels_of(found, panels)
    models = {name: ModelRecord(entry={}) for name in names(found.trials, "model")}
    sizes = found.trials.group_by("task", "kind").agg(item_of(found.trials).n_unique()).sort("task").collect()
    tasks = {task: TaskRecord(kind=kind, items=items) for task, kind, items in sizes.iter_rows()}
    whole = merged(manifests)
    if found.seeds:
        whole.models = {name: over_seeds(name, manifests) for name in whole.models}
    keys = {
        "models": whole.models
        | {name: record for name, record in models.items() if name not in whole.models},
        "tasks": whole.tasks | {name: record for name, record in tasks.items() if name not in whole.tasks},
        "conditions": definitions_of(found, seated),
        "panels": seated,
        "prevalence": prevalence_of(found.runs, prevalence),
    }
    check_members(seated, list(keys["models"]))
    return whole.model_copy(update=keys)


def _tables(part: Part) -> Iterator[tuple[str, pl.DataFrame]]:
    results = part.results
    for each in standings(results):
        worst = {place.model: place.worst for place in each.places}
        first = [(Line("Worst accuracy"), worst)] if any(worst.values()) else []
        lines, figures = zip(*first, *each.columns, strict=True)
        rows = [(Line(place.model), [own.get(place.model) for own in figures]) for place in each.places]
        yield each.task.label, _frame(lines, rows)
    studied = [exhibit for own in part.exhibits.values() for exhibit in own]
    for exhibit in (*by_slice(results), *studied):
        for table in exhibit.shown:
            title = ": ".join(filter(None, [exhibit.title, _named(table.title)]))
            yield title, _frame(table.columns, list(zip(table.rows, table.cells, strict=True)), exhibit.axis)


def _frame(
    columns: Sequence[Line], rows: Sequence[tuple[Line, Sequence[Score | None]]], corner: str = ""
) -> pl.DataFrame:
    cells = [[_named(row), *(stated(each) if each else NO_FIGURE for each in scores)] for row, scores in rows]
    return pl.DataFrame(cells, _distinct([corner or " ", *map(_named, columns)]), orient="row")


def _distinct(labels: list[str]) -> list[str]:
    """Pad each repeated label with spaces, since a frame's headers and a dictionary's keys must differ."""
    return [label + " " * labels[:at].count(label) for at, label in enumerate(labels)]


def _named(line: Line) -> str:
    return f"{line.label} ({line.note})" if line.note else line.label
