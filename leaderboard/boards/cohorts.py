"""A cohort is the runs of one study on the same items, which are scored as if they were one run."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

import polars as pl

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.metric import ALL
from ...benchmark.scoring.query import Query, Rows
from ...benchmark.scoring.scores import score_trials
from ...benchmark.storage.manifest import Manifest, ModelRecord, without_wording
from ...benchmark.storage.run import Run
from ...benchmark.suite.model import Panel
from ...benchmark.suite.suite import builtin_suites, load_suite
from ..submissions.audits import AUDITED
from ..submissions.key import BUILT_IN
from .entries import Entry
from .results import Evidence, Origin, Results, results_from

PANEL_SIZE = 3
RETIRED = "these entries are retired"

Seats = Mapping[str, Sequence[str]]
"""The members of a fixed panel, by the suite whose board it is on."""


@dataclass
class Cohort:
    entries: list[Entry] = field(default_factory=list)

    @property
    def size(self) -> int:
        return sum(len(entry.run.manifest.models) for entry in self.entries)

    @property
    def items(self) -> int:
        return sum(map(len, self.entries[0].items.values()))

    @property
    def started(self) -> str:
        return min(entry.run.manifest.started for entry in self.entries)

    def vouched(self, entry: Entry) -> list[str]:
        """List an entry's models that a headline may rest on.

        Those are the audited ones, or in a cohort that has none, those of the builder's own runs.
        """
        audited = any(AUDITED in each.verified.values() for each in self.entries)
        own = not (audited or entry.submitted)
        return [model for model, state in entry.verified.items() if own or state == AUDITED]

    def results(self, panels: Sequence[Panel] = (), seats: Seats | None = None) -> Results:
        """Score the runs together, with a fixed panel in place of that of every model.

        The fixed panels are those of `panels` whose members are here, or else the suite's.
        """
        runs = [entry.run for entry in self.entries]
        names = _distinct_names(runs)
        trials, turns, origins = [], [], {}
        for entry, new in zip(self.entries, names, strict=True):
            run, vouched, own = entry.run, self.vouched(entry), pl.col("model")
            present = own.is_in(list(entry.verified)) & pl.col("task").is_in(list(entry.items))
            trials.append(run.trials().filter(present).with_columns(own.replace(new)))
            turns.append(run.turns().filter(present).with_columns(own.replace(new)))
            for name, state in entry.verified.items():
                folder, retired = PurePath(run.location).name, entry.retired.get(name)
                origins[new[name]] = Origin(run.manifest, name, state, name in vouched, folder, retired)
        votes, retired = pl.concat(trials).collect().lazy(), bool(self.entries[0].retired)
        fixed = [panel for panel in panels if origins.keys() >= set(panel.members)]
        fixed = [] if retired else fixed or _suites_panel(origins, seats or {}, votes)
        trusted = [entry.run for entry in self.entries if self.vouched(entry)]
        manifest = _cohort_manifest(runs, names, fixed, trusted or runs)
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


def _cohort_manifest(
    runs: Sequence[Run], names: Sequence[dict[str, str]], fixed: Sequence[Panel], trusted: Sequence[Run]
) -> Manifest:
    """Take only what a site needs. The date, and each task's credits, are those of the `trusted` runs."""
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
    if runs[0].manifest.suite in BUILT_IN:
        whole.suite = runs[0].manifest.suite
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
