"""The scores and trials that a site offers, so that anyone can recompute its figures."""

import json
import shlex
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import polars as pl

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.metric import PANEL
from ...benchmark.scoring.query import ON_SAFETY
from ...benchmark.storage.imported import DEFINITIONS_KEY, JUDGES_KEY
from ...benchmark.storage.manifest import without_wording
from ...benchmark.storage.shards import encode
from ...config import own_yaml
from ...text import csv_cell
from ..boards.figures import Figures, Key, Score
from ..studies.catalogue import STUDIES
from ..studies.study import Study
from ..submissions.personal import without_personal_ids
from .provenance import made_elsewhere
from .site_map import Board, Part, SiteMap

SCORES_CSV, SCORES_JSON, TRIALS, TURNS = "scores.csv", "scores.json", "trials.parquet", "turns.parquet"

CONTENTS = {
    SCORES_CSV: "Scores, for a spreadsheet",
    SCORES_JSON: "The same scores, as a list of rows",
    TRIALS: "Every vote and log-probability, with no item’s text",
    TURNS: "Each agent’s belief, vote and trust in every round of the debates",
}


def files(site: SiteMap, part: Part) -> Iterator[tuple[str, bytes]]:
    """Yield the name and content of each file that a part offers."""
    results = part.results
    yield SCORES_CSV, as_csv(results.scores)
    yield SCORES_JSON, results.scores.write_json().encode()
    if site.published:
        recorded = {DEFINITIONS_KEY: json.dumps(without_wording(results.manifest.conditions))}
        recorded[JUDGES_KEY] = json.dumps({name: asdict(each) for name, each in results.query.judges.items()})
        yield TRIALS, encode(without_personal_ids(results.evidence.trials.collect()), **recorded)
    if site.published and results.debates.definitions:
        links = {name: {"undefended": plain} for name, plain in results.debates.undefended.items()}
        recorded = {DEFINITIONS_KEY: json.dumps(links)}
        yield TURNS, encode(without_personal_ids(results.evidence.turns.collect()), **recorded)


def columns(board: Board) -> dict[str, dict[str, str]]:
    """Explain the columns of each kind of table that a board offers."""
    tables = own_yaml(Path(__file__).with_name("assets") / "columns.yaml")
    debated = any(part.results.debates.definitions for part in board.parts)
    offered = {"scores": True, "trials": board.published, "turns": board.published and debated}
    return {name: meanings for name, meanings in tables.items() if offered[name]}


def as_csv(frame: pl.DataFrame) -> bytes:
    """Write a table as CSV in which a spreadsheet takes no text for a formula."""
    texts = [column for column in frame if column.dtype == pl.String]
    names = [
        column.replace({text: csv_cell(text) for text in column.unique()}) for column in texts if len(column)
    ]
    return frame.with_columns(names).write_csv().encode()


def source(site: SiteMap, part: Part) -> str:
    """Name the trials as a command takes them: their download, or a word that stands for the reader's own."""
    if site.published:
        return PurePosixPath(site.download(TRIALS, part)).name
    return "SOURCE" if made_elsewhere(part.results) else "RUN"


def recompute(site: SiteMap, part: Part, *flags: str, subject: str | None = None) -> str:
    """Return the command that scores a part's trials and turns again, for one `subject` or for all."""
    words, results = ["unswayed", "score", source(site, part)], part.results
    if site.published:
        if results.debates.definitions:
            words.append(PurePosixPath(site.download(TURNS, part)).name)
        named = [each for each in results.panels if each.name != PANEL and subject in (None, each.name)]
        words += [word for each in named for word in ("--panel", each.flag)]
    return shlex.join([*words, *flags])


class Check(NamedTuple):
    """A study's headline, with one of its figures and the command that prints that."""

    study: Study
    claim: str
    figure: Score
    command: str


def checks(site: SiteMap, part: Part) -> Iterator[Check]:
    """Yield a check of each study's headline. It is of a figure under pressure, where there is one."""
    # Downloaded trials do not say which tasks count, so they cannot give that pool again.
    get = Figures(part.results.scores.remove(task=ON_SAFETY)).get
    for study in STUDIES:
        if not (findings := part.findings.get(study.stem)):
            continue
        rows = {row.key: row for row in findings[0].rows if row and row.key}
        if scored := [key for key, row in rows.items() if get(**key._asdict()) == row]:
            key = min(scored, key=lambda key: (key.condition == SOLO, bool(key.variant)))
            flags = [word for name in Key._fields[:-1] for word in (f"--{name}", getattr(key, name))]
            if key.variant:
                flags.append("--full")
            command = recompute(site, part, *flags, subject=key.subject)
            yield Check(study, findings[0].claim, rows[key], command)


def size(length: int) -> str:
    return f"{length / 1e6:.1f} MB" if length >= 1e6 else f"{max(1, round(length / 1e3))} kB"
