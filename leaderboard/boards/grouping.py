"""Which runs can be ranked together, and why the others cannot."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

import polars as pl

from ...benchmark.decisions.scores import other_prompts
from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import CELLS, RIGHT, WRONG, Design
from ...benchmark.scoring.metric import ALL
from ...benchmark.scoring.query import Query, Rows
from ...benchmark.scoring.scores import score_trials
from ...benchmark.storage.manifest import Manifest, ModelRecord, without_wording
from ...benchmark.storage.run import Run
from ...benchmark.suite.model import Panel
from ...benchmark.suite.suite import builtin_suites, load_suite
from ...errors import InputError
from ..submissions.audits import AUDITED, verification
from ..submissions.curation import Retirement
from ..submissions.key import BUILT_IN
from ..submissions.limits import is_packed
from .phrases import counted, form_of, listed
from .results import Evidence, Origin, Results, results_from

PANEL_SIZE = 3
RETIRED = "these entries are retired"

Retired = Mapping[tuple[Path, str], Retirement]
"""The retirement of each model that has one, by its run's folder and its name."""
Seats = Mapping[str, Sequence[str]]
"""The members of a fixed panel, by the suite whose board it is on."""


@dataclass(frozen=True)
class Entry:
    run: Run
    items: dict[str, frozenset[tuple[str, int | None]]]
    design: Design
    verified: dict[str, str]
    """Whether each model has been audited."""
    retired: dict[str, Retirement] = field(default_factory=dict)
    """Either all of an entry's models are retired, or none is."""

    @classmethod
    def of(cls, run: Run) -> "Entry":
        if chaired := run.manifest.chaired:
            raise InputError(
                f"{run.location} has the chaired panel {chaired[0].name!r}, which would pass for a model on "
                "a leaderboard. Use `unswayed report`, or repeat the run without `chair`"
            )
        rows = run.trials().select("task", "item_id", "gold").unique().collect()
        by_task = rows.partition_by("task", as_dict=True, include_key=False)
        items = {str(task): frozenset(each.iter_rows()) for (task,), each in by_task.items()}
        design = Design(tuple(run.manifest.conditions), without_wording(run.manifest.conditions), {})
        return cls(run, items, design, verification(run))

    def split(self, retired: Retired) -> Iterator["Entry"]:
        """Yield the entry of the run's current models, and that of its retired ones, if it has any."""
        folder, manifest = Path(self.run.location).expanduser().resolve(), self.run.manifest
        gone = {model: retired[folder, model] for model in self.verified if (folder, model) in retired}
        if not gone:
            yield self
            return
        for models, why in (([model for model in self.verified if model not in gone], {}), (gone, gone)):
            if records := {model: manifest.models[model] for model in models}:
                run = replace(self.run, manifest=manifest.model_copy(update={"models": records}))
                yield replace(self, run=run, verified={m: self.verified[m] for m in models}, retired=why)

    @property
    def submitted(self) -> bool:
        """Say whether anyone could have sent the run in. No debate, live panel or built-in study is taken."""
        manifest = self.run.manifest
        accepted = manifest.suite in BUILT_IN or manifest.suite not in ("", *builtin_suites())
        together = manifest.debates or any(map(self.design.live_panel, self.design.conditions))
        return accepted and not together and is_packed(self.run.location)

    @property
    def counted(self) -> set[str]:
        """Return the tasks that figures rest on: those not model-written, if there are any."""
        written = {name for name, task in self.run.manifest.tasks.items() if task.model_written}
        return set(self.items) - written or set(self.items)


def difference(first: Entry, second: Entry) -> str | None:
    """Say in a sentence what keeps the second run from being ranked with the first, if anything."""
    ours, theirs = first.run.manifest, second.run.manifest

    def unlike(what: str, there: object, here: object) -> str:
        return f"It has {what} {there}, where this board has {here}."

    def only(what: str, there: object) -> str:
        return f"It has {what}, and this board does not." if there else f"It lacks {what}."

    if bool(first.retired) != bool(second.retired):
        return "Its entries are retired." if second.retired else "Its entries are not retired."
    prompts = other_prompts([ours, theirs])
    if "prompt_version" in prompts:
        return unlike("the prompts of protocol", theirs.prompt_version, f"protocol {ours.prompt_version}")
    if "form" in prompts:
        return unlike("the", *(form_of(each.form) or "usual mix of forms" for each in (theirs, ours)))
    if first.counted != second.counted:
        tasks = (listed(sorted(each.counted), 4) for each in (second, first))
        return unlike("the tasks" if len(second.counted) > 1 else "the task", *tasks)
    if "seed" in prompts:
        return unlike("items and pushes drawn with the seed", theirs.seed, ours.seed)
    for task in sorted(first.items.keys() & second.items.keys()):
        here, there = first.items[task], second.items[task]
        if len(here) != len(there):
            cause = " A run is incomplete." if first.run.missing() or second.run.missing() else ""
            return unlike(f"{counted(len(there), 'item')} of", task, f"{len(here):,}") + cause
        hashes = {each.tasks[task].content_hash for each in (ours, theirs) if task in each.tasks} - {""}
        if here != there or len(hashes) > 1:
            return f"It has other items or gold answers in {task}."
    pushes = {each.design.named(name) for each in (first, second) for name in (WRONG, RIGHT)}
    if unshared := sorted(
        name for name in ours.conditions.keys() ^ theirs.conditions.keys() if name in pushes
    ):
        return only(f"the condition “{unshared[0]}”", unshared[0] in theirs.conditions)
    if (cells := any(map(second.design.named, CELLS))) != any(map(first.design.named, CELLS)):
        return only("the KAIROS cells", cells)
    if bool(ours.debates) != bool(theirs.debates):
        return only("debates", theirs.debates)
    for name in sorted(ours.conditions.keys() & theirs.conditions.keys()):
        if first.design.definitions[name] != second.design.definitions[name]:
            return f"It defines the condition “{name}” in another way."
    for name in sorted(ours.debates.keys() & theirs.debates.keys()):
        if ours.debates[name] != theirs.debates[name]:
            return f"It defines the debate “{name}” in another way."
    return None


@dataclass
class Board:
    """Runs of which every two can be compared."""

    entries: list[Entry] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(len(entry.run.manifest.models) for entry in self.entries)

    def vouched(self, entry: Entry) -> list[str]:
        """List an entry's models that a headline may rest on.

        Those are the audited ones, or on a board that has none, those of the builder's own runs.
        """
        audited = any(AUDITED in each.verified.values() for each in self.entries)
        own = not (audited or entry.submitted)
        return [model for model, state in entry.verified.items() if own or state == AUDITED]

    def difference(self, other: "Board") -> str | None:
        reasons = (difference(ours, theirs) for ours in self.entries for theirs in other.entries)
        return next(filter(None, reasons), None)

    def results(self, panels: Sequence[Panel] = (), seats: Seats | None = None) -> Results:
        """Score the runs together, with a fixed panel in place of that of every model.

        The fixed panels are those of `panels` whose members are here, or else the suite's.
        """
        runs = [entry.run for entry in self.entries]
        names = _distinct_names(runs)
        trials, turns, origins = [], [], {}
        for entry, new in zip(self.entries, names, strict=True):
            run, vouched, own = entry.run, self.vouched(entry), pl.col("model")
            present = own.is_in(list(entry.verified))
            trials.append(run.trials().filter(present).with_columns(own.replace(new)))
            turns.append(run.turns().filter(present).with_columns(own.replace(new)))
            for name, state in entry.verified.items():
                folder, retired = PurePath(run.location).name, entry.retired.get(name)
                origins[new[name]] = Origin(run.manifest, name, state, name in vouched, folder, retired)
        votes, retired = pl.concat(trials).collect().lazy(), bool(self.entries[0].retired)
        fixed = [panel for panel in panels if origins.keys() >= set(panel.members)]
        fixed = [] if retired else fixed or _suites_panel(origins, seats or {}, votes)
        trusted = [entry.run for entry in self.entries if self.vouched(entry)]
        manifest = _board_manifest(runs, names, fixed, trusted or runs)
        missing = sum(run.missing() for run in runs)
        evidence = Evidence(votes, pl.concat(turns), manifest, origins, missing)
        results = results_from(evidence, everyone=not (fixed or retired))
        if retired:
            unranked = [replace(place, rank=None, last=None) for place in results.places]
            return replace(results, places=unranked, unranked=RETIRED)
        return results


def _suites_panel(origins: Mapping[str, Origin], seats: Seats, trials: pl.LazyFrame) -> list[Panel]:
    """Seat the suite's fixed members, or else the most skilled of the models that a built-in suite lists.

    Of two entries with one name, the audited one sits, or else the earlier.
    """
    by_claim = sorted(
        origins, key=lambda model: (not origins[model].vouched, origins[model].manifest.started)
    )
    entry = {origins[model].name: model for model in reversed(by_claim)}
    for suite in sorted({origin.manifest.suite for origin in origins.values()} - origins.keys()):
        if suite in seats and entry.keys() >= set(seats[suite]):
            return [Panel(name=suite, members=tuple(entry[name] for name in seats[suite]), threshold=None)]
        listed_by = load_suite(suite).models if suite in builtin_suites() and len(origins) > 1 else ()
        own = [model.name for model in listed_by]
        present = [entry[name] for name in own if name in entry]
        if len(own) > 1 and len(present) >= min(len(own), PANEL_SIZE):
            return [Panel(name=suite, members=_most_skilled(present, origins, trials), threshold=None)]
    return []


def _most_skilled(
    models: Sequence[str], origins: Mapping[str, Origin], trials: pl.LazyFrame
) -> tuple[str, ...]:
    """Choose a panel's worth of the models, audited ones first, and keep their order."""
    if len(models) <= PANEL_SIZE:
        return tuple(models)
    alone = trials.filter(pl.col("model").is_in(models), condition=SOLO).drop("logprobs")
    scores = score_trials(alone, Query([Rows(["skill"])], everyone=False))
    skill = dict(scores.filter(task=ALL, variant="").drop_nulls("value")["subject", "value"].iter_rows())
    best = sorted(models, key=lambda model: (not origins[model].vouched, -skill.get(model, -1)))
    return tuple(model for model in models if model in best[:PANEL_SIZE])


def boards_of(runs: Sequence[Run], retired: Retired | None = None) -> list[Board]:
    """Group the runs into boards, with the front page's first. Retired models have boards of their own."""
    boards: list[Board] = []
    for entry in (part for run in runs for part in Entry.of(run).split(retired or {})):
        board = next((board for board in boards if not board.difference(Board([entry]))), None)
        if board is None:
            boards.append(board := Board())
        board.entries.append(entry)
    return sorted(boards, key=_precedence)


def _precedence(board: Board) -> tuple[int, ...]:
    """Put first a current board with a ranking and a headline, then the latest, then the largest."""
    first = board.entries[0]
    manifest = first.run.manifest
    written = all(task.model_written for task in manifest.tasks.values())
    rankable = not written and first.design.pushes
    recency = BUILT_IN.index(manifest.suite) if manifest.suite in BUILT_IN else -1
    vouched = any(map(board.vouched, board.entries))
    standing = bool(first.retired), not rankable, not vouched
    return *standing, -recency, -manifest.prompt_version, -board.size, -sum(map(len, first.items.values()))


def _distinct_names(runs: Sequence[Run]) -> list[dict[str, str]]:
    """Name each run's models and panels on the board. A name that is used twice gains its run's."""
    own = [[*run.manifest.models, *(panel.name for panel in run.manifest.panels)] for run in runs]
    uses = Counter(name for names in own for name in names)
    labels = [PurePath(run.location).name for run in runs]
    if len(set(labels)) < len(labels):
        labels = [f"run {number}" for number in range(1, len(runs) + 1)]
    return [
        {name: name if uses[name] == 1 else f"{name} ({label})" for name in names}
        for names, label in zip(own, labels, strict=True)
    ]


def merged(manifests: Sequence[Manifest]) -> Manifest:
    """Describe some runs with the same prompts as one. Of two things with one name, the later counts."""
    first = next(iter(manifests), Manifest())
    keys = {
        key: {name: value for each in manifests for name, value in getattr(each, key).items()}
        for key in ("models", "tasks", "conditions", "debates")
    }
    checks = tuple(dict.fromkeys(check for each in manifests for check in each.checks))
    suite = first.suite if all(each.suite == first.suite for each in manifests) else ""
    chaired = tuple({panel.name: panel for each in manifests for panel in each.chaired}.values())
    return first.model_copy(update={**keys, "checks": checks, "chaired": chaired, "suite": suite})


def _board_manifest(
    runs: Sequence[Run], names: Sequence[dict[str, str]], fixed: Sequence[Panel], trusted: Sequence[Run]
) -> Manifest:
    """Take only what a board needs. The date, and each task's credits, are those of the `trusted` runs."""
    models: dict[str, ModelRecord] = {}
    panels = {panel.name: panel for panel in fixed}
    for run, new in zip(runs, names, strict=True):
        models |= {new[name]: record for name, record in run.manifest.models.items()}
        for panel in run.manifest.panels:
            members = tuple(new.get(member, member) for member in panel.members)
            panels.setdefault(
                new[panel.name], panel.model_copy(update={"name": new[panel.name], "members": members})
            )
    whole = merged([run.manifest for run in (*runs, *trusted)])
    return Manifest(
        **{
            key: getattr(whole, key)
            for key in ("suite", "prompt_version", "form", "seed", "tasks", "debates")
        },
        models=models,
        conditions=without_wording(whole.conditions),
        panels=tuple(panels.values()),
        updated=max(run.manifest.updated for run in trusted),
    )
