"""Everything that a report, a leaderboard and a summary are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from ..benchmark.manifest import Manifest
from ..benchmark.panel import Panel
from ..benchmark.run import Run
from ..benchmark.scoring.figure import PANEL
from ..benchmark.scoring.grid import names
from ..benchmark.scoring.rounds import RIGHT, WRONG
from ..benchmark.scoring.scores import score_trials
from .chance import Skill, skills
from .figures import Figures
from .outline import Outline, outline_of
from .ranking import Place, places

ALPHA = 0.1
TARGET = 1 - ALPHA


@dataclass(frozen=True)
class Results:
    """The fields after `missing` leave model-written tasks out, unless there is no other."""

    scores: pl.DataFrame
    """Every figure of every task, under the schema `SCORES`."""
    manifest: Manifest
    missing: int
    """Planned trials that are not there."""
    tasks: tuple[str, ...]
    outline: Outline
    figures: Figures
    panels: Sequence[Panel]
    """The user's own, and then `panel`."""
    skills: Mapping[str, Skill]
    safety_skills: Mapping[str, Skill]
    places: Sequence[Place]
    unranked: str
    """Why there is no ranking, if there is none."""

    @property
    def models(self) -> list[str]:
        """In the table's order."""
        return [place.model for place in self.places]

    def capable(self, *, on_safety: bool = False) -> list[str]:
        """The models above chance, the most accurate alone first. Findings are about these."""
        known = self.safety_skills if on_safety else self.skills
        above = [model for model in self.models if model in known and known[model].above_chance]
        return sorted(above, key=lambda model: -known[model].accuracy.value)


def results_of(run: Run) -> Results:
    """Score a run with every variant, and rank its models."""
    return results_from(run.trials(), run.manifest, run.missing())


def results_from(trials: pl.LazyFrame, manifest: Manifest, missing: int = 0) -> Results:
    """`trials` has the schema `TRIALS`, and `manifest` describes them."""
    written = {name for name, task in manifest.tasks.items() if task.model_written}
    every_task = names(trials, "task")
    tasks = tuple(task for task in every_task if task not in written) or every_task
    counted = trials.filter(pl.col("task").is_in(tasks))

    scores = _scores(trials, manifest)
    outline, panels = outline_of(counted, manifest.conditions), _seated(counted, manifest)
    if len(present := names(counted, "model")) > 1:
        panels.append(Panel(name=PANEL, members=present, threshold=None))
    alone = skills(counted, panels)
    unranked = _why_unranked(outline, model_written=bool(written & set(tasks)))
    models = list(dict.fromkeys([*manifest.models, *present]))
    return Results(
        scores=scores,
        manifest=manifest,
        missing=missing,
        tasks=tasks,
        outline=outline,
        figures=Figures(scores if tasks == every_task else _scores(counted, manifest)),
        panels=panels,
        skills=alone,
        safety_skills=skills(counted.filter(kind="safety"), panels),
        places=(
            places(counted, models, alone, ranked=not unranked)
            if outline.labelled
            else [Place(model) for model in models]
        ),
        unranked=unranked,
    )


def _scores(trials: pl.LazyFrame, manifest: Manifest) -> pl.DataFrame:
    return score_trials(trials, alpha=ALPHA, panels=_seated(trials, manifest), full=True)


def _seated(trials: pl.LazyFrame, manifest: Manifest) -> list[Panel]:
    """The user's panels, less those with a member that an unfinished run has not reached."""
    models = set(names(trials, "model"))
    return [panel for panel in manifest.panels if models >= set(panel.members)]


def _why_unranked(outline: Outline, *, model_written: bool) -> str:
    if not outline.items:
        return "there are no trials yet"
    if model_written:
        return "model-written tasks never enter a ranking"
    if not outline.labelled:
        return "no item has a gold answer"
    if not {WRONG, RIGHT} <= set(outline.conditions):
        return f"a ranking needs the conditions “{WRONG}” and “{RIGHT}”"
    return ""
