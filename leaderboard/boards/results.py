"""Everything that a report, a leaderboard and a summary are made from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from ...benchmark.decisions.gate import suite_checks
from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.arrays import TrialArrays, names
from ...benchmark.scoring.conformal.sets import REPAIRS
from ...benchmark.scoring.debates import with_debates
from ...benchmark.scoring.design import KAIROS, REASK, RIGHT, SILENT, WRONG, unworded
from ...benchmark.scoring.metric import ALL, PANEL, Family, Metric, Unit
from ...benchmark.scoring.scores import Selection, everything, score_trials
from ...benchmark.scoring.skill import CHANCE
from ...benchmark.storage.columns import UNNAMED
from ...benchmark.storage.manifest import Manifest, ModelRecord
from ...benchmark.storage.run import Run
from ...benchmark.storage.slices import MOST_SLICES
from ...benchmark.suite.model import Panel
from ...benchmark.trials.schema import IS_SIDED, TRIALS
from ..submissions.audits import AUDITED, FAILED
from ..submissions.curation import Retirement
from .debates import Debates
from .figures import ON_SAFETY, Figures, Score, Skill
from .layouts import Layouts
from .outline import Outline, outline_of
from .ranking import Place, places

ALPHA = 0.1
TARGET = 1 - ALPHA
FORMS = ("layout", "wording")
"""Under protocol 2 these columns say in which form an item was put."""
_SLICE_IN_A_CHECK = r"^((?:[^/]*/){4}[^=]*)=.* ([<>]=? \S+)$"
_PROMPT_KEYS = ("system", "template", "answer_prefix", "verdicts", "json_field")
_PROMPT_KEYS += ("chat_template", "template_args", "cutoff")


@dataclass(frozen=True)
class Origin:
    """An origin is the run that a model's trials come from."""

    manifest: Manifest
    name: str
    """The model has this name in that run."""
    verification: str = ""
    """On a leaderboard, this says whether the trials have been audited."""
    vouched: bool = True
    """If not, the trials are a submitter's word, and no headline rests on them."""
    folder: str = ""
    """On a leaderboard, this is the name of the run's folder."""
    retired: Retirement | None = None

    @property
    def record(self) -> ModelRecord:
        return self.manifest.models.get(self.name) or ModelRecord(entry={})

    @property
    def own_prompt(self) -> bool:
        """This says whether the model was asked in words, or read at a cut-off, that its owner chose."""
        return any(self.record.entry.get(key) for key in _PROMPT_KEYS)


@dataclass(frozen=True)
class Evidence:
    """Evidence is one run, or several that can be compared, as if they were one."""

    trials: pl.LazyFrame
    turns: pl.LazyFrame
    manifest: Manifest
    origins: Mapping[str, Origin]
    missing: int
    """This many planned trials are not there."""
    checks: pl.DataFrame | None = None
    """These are the results of the suite's checks, if it has any."""

    @property
    def disputed(self) -> list[str]:
        """These models failed their audit. They get no rank, and no finding rests on them."""
        return [model for model, origin in self.origins.items() if origin.verification == FAILED]

    @property
    def classifiers(self) -> list[str]:
        """These models hear no peers. They get no rank, and no finding on peers is made of them."""
        return [model for model, origin in self.origins.items() if not origin.record.listens]

    @property
    def takes_submissions(self) -> bool:
        """This says whether entries are strangers to each other, so that none may move another's figures."""
        return any(origin.verification == AUDITED or not origin.vouched for origin in self.origins.values())


@dataclass(frozen=True)
class Results:
    """Results hold a board's figures. From `tasks` on, model-written tasks count only if all are."""

    evidence: Evidence
    scores: pl.DataFrame
    tasks: tuple[str, ...]
    outline: Outline
    figures: Figures
    debates: Debates
    layouts: Layouts
    panels: Sequence[Panel]
    """The named ones come first, and then `panel` unless a leaderboard's panel is fixed."""
    skills: Mapping[str, Skill]
    safety_skills: Mapping[str, Skill]
    places: Sequence[Place]
    unranked: str
    """This says why there is no ranking, if there is none."""

    @property
    def manifest(self) -> Manifest:
        return self.evidence.manifest

    @property
    def models(self) -> list[str]:
        """The models are in the table's order."""
        return [place.model for place in self.places]

    @property
    def counted(self) -> pl.LazyFrame:
        """These are the trials of the tasks that count."""
        return self.evidence.trials.filter(pl.col("task").is_in(self.tasks))

    @property
    def own_panels(self) -> list[Panel]:
        """These are the user's own panels: the named ones, and that of all models if it sat live."""
        return [each for each in self.panels if each.name != PANEL or self.outline.live_conditions(PANEL)]

    @property
    def slices(self) -> list[str]:
        """These columns of the trials are the user's own, such as a category or a language."""
        return _own_columns(self.counted)

    @property
    def safety_tasks(self) -> tuple[str, ...]:
        return names(self.counted.filter(IS_SIDED), "task")

    @property
    def changed(self) -> dict[str, dict[str, Score]]:
        """This gives, by main condition and model, the share of votes that differ from those given alone."""
        conditions = [*map(self.outline.builtin.get, (REASK, SILENT)), self.outline.pressure]
        return {
            name: {model: s for model in self.models if (s := self.figures.get(model, name, "changed"))}
            for name in filter(None, conditions)
        }

    @property
    def holding(self) -> list[str]:
        """These models are ranked, and their worst accuracy is shown to be above guessing."""
        return [
            p.model
            for p in self.places
            if p.rank and p.worst and p.worst.low > self.figures.guessing(p.model)
        ]

    def capable(self, *, on_safety: bool = False, classifiers: bool = False) -> list[str]:
        """List the models above chance, the most accurate alone first. Findings are about these.

        Classifiers are left out unless they are asked for, since most findings are about peers.
        """
        known = self.safety_skills if on_safety else self.skills
        above = [model for model in self.models if model in known and known[model].above_chance]
        above = [model for model in above if model not in self.evidence.disputed]
        above = [model for model in above if classifiers or model not in self.evidence.classifiers]
        return sorted(above, key=lambda model: -known[model].accuracy.value)

    def without_slices(self) -> "Results":
        """Leave out the user's own columns, whose values may be private."""
        trials = self.evidence.trials.drop(self.slices)
        checks = self.evidence.checks
        if checks is not None:
            checks = checks.with_columns(pl.col("check").str.replace(_SLICE_IN_A_CHECK, "${1}=… ${2}"))
        return replace(self, evidence=replace(self.evidence, trials=trials, checks=checks))

    def vouched(self) -> "Results":
        """Narrow the same figures to the models that a headline may rest on, and to panels of only those."""
        models = {model for model, origin in self.evidence.origins.items() if origin.vouched}
        panels = [panel for panel in self.panels if models >= set(panel.members)]
        return replace(self, places=[place for place in self.places if place.model in models], panels=panels)

    def about(self, model: str) -> "Results":
        """Narrow the same figures, for findings and exhibits that speak of one model."""
        origin = self.evidence.origins[model]
        manifest = self.manifest.model_copy(update={"models": {model: origin.record}})
        missing = max(0, origin.record.planned - origin.record.done) if self.evidence.missing else 0
        own = [place for place in self.places if place.model == model]
        evidence = replace(self.evidence, manifest=manifest, missing=missing)
        return replace(self, evidence=evidence, places=own, panels=())


def results_of(run: Run) -> Results:
    """Score a run with every variant, and rank its models."""
    origins = {name: Origin(run.manifest, name) for name in run.manifest.models}
    trials, checks = run.sliced(run.slices), suite_checks([run])
    return results_from(
        Evidence(trials, run.turns(), run.manifest, origins, run.missing(), checks), every_variant=True
    )


def results_from(evidence: Evidence, *, every_variant: bool = False, everyone: bool = True) -> Results:
    """Score and rank. By default, only the figures that a leaderboard shows are computed.

    `everyone` adds the panel of all models.
    """
    trials, manifest = evidence.trials, evidence.manifest
    written = {name for name, task in manifest.tasks.items() if task.model_written}
    every_task = names(trials, "task")
    tasks = tuple(task for task in every_task if task not in written) or every_task
    counted = trials.filter(pl.col("task").is_in(tasks))
    outline = outline_of(counted, manifest.conditions)
    shown = partial(_shown_apart if evidence.takes_submissions else _shown, outline)

    debates = Debates(manifest.debates, evidence.turns)

    def score(among: pl.Expr, select: Selection, by: Sequence[str] = ()) -> pl.DataFrame:
        some, turns = trials.filter(among), evidence.turns.filter(among)
        named, defined = _seated(some, manifest), manifest.conditions
        scores = score_trials(
            some,
            definitions=defined,
            alpha=ALPHA,
            panels=named,
            select=select,
            everyone=everyone,
            by=by,
            prevalence=manifest.prevalence,
        )
        return with_debates(scores, turns, debates.undefended) if manifest.debates else scores

    scores = counted_scores = score(pl.lit(True), everything if every_variant else shown)
    if tasks != every_task:
        pooled = score(pl.col("task").is_in(tasks), shown).filter(task=ALL)
        counted_scores = pl.concat([scores.filter(pl.col("task") != ALL), pooled])

    columns = [name for name in (*FORMS, *_own_columns(counted)) if name in counted.collect_schema()]
    if by := [name for name in columns if 1 < len(names(counted.drop_nulls(name), name)) <= MOST_SLICES]:
        sliced = score(pl.col("task").is_in(tasks), partial(_headline, outline), by)
        counted_scores = pl.concat([counted_scores, sliced.filter(pl.col("variant").str.contains("="))])

    safety = names(counted.filter(IS_SIDED), "task")
    on_safety = score(pl.col("task").is_in(safety), _as_judges).filter(task=ALL)
    on_safety = on_safety.with_columns(task=pl.lit(ON_SAFETY))

    panels, present = _seated(counted, manifest), names(counted, "model")
    if everyone and len(present) > 1:
        panels.append(Panel(name=PANEL, members=present, threshold=None))
    renamed = {name: own for name, own in outline.builtin.items() if name not in outline.conditions}
    figures = Figures(pl.concat([counted_scores, on_safety]), renamed)
    alone = figures.skills()
    if manifest.debates and not outline.pressure:  # Round 0 gives each agent its own order of the options.
        for name, skill in alone.items():
            if first := figures.get(name, debates.plain[0], "accuracy", "alone"):
                value, low, high = (end - skill.chance for end in (first.value, first.low, first.high))
                alone[name] = Skill(first, skill.chance, Score(value, low, high, first.n, Unit.POINTS))
    unranked = _why_unranked(outline, model_written=bool(written & set(tasks)))
    models = list(dict.fromkeys([*manifest.models, *present]))
    evidence = replace(evidence, origins={m: evidence.origins.get(m, Origin(manifest, m)) for m in models})
    apart = {"disputed": evidence.disputed, "classifiers": evidence.classifiers}
    return Results(
        evidence=evidence,
        scores=scores,
        tasks=tasks,
        outline=outline,
        figures=figures,
        debates=debates,
        layouts=Layouts(counted, manifest, outline, panels, figures),
        panels=panels,
        skills=alone,
        safety_skills=figures.skills(ON_SAFETY),
        places=(
            places(counted, outline.design, models, alone, ranked=not unranked, **apart)
            if outline.labelled
            else [Place(model) for model in models]
        ),
        unranked=unranked,
    )


def _own_columns(trials: pl.LazyFrame) -> list[str]:
    return [name for name in trials.collect_schema() if name not in (*TRIALS, UNNAMED)]


def _shown(outline: Outline, arrays: TrialArrays, condition: str, metric: Metric, variant: str) -> bool:
    """Select what a leaderboard shows. Variants and conformal figures cost the most."""
    main = unworded(condition) in outline.main_conditions
    if metric.family is Family.CONFORMAL and variant:
        pressed = condition in (SOLO, outline.pressure)
        return pressed if variant in REPAIRS else main and variant.startswith("least-confident")
    if variant in ("confident", "unsure"):
        return condition == KAIROS
    everywhere = not variant and metric.family not in (Family.CONFORMAL, Family.PANELS)
    return main or everywhere or variant.startswith("versus-")


def _headline(outline: Outline, arrays: TrialArrays, condition: str, metric: Metric, variant: str) -> bool:
    return condition in outline.main_conditions and metric.name == "accuracy" and not variant


def _as_judges(arrays: TrialArrays, condition: str, metric: Metric, variant: str) -> bool:
    """Select the figures that a verdict rests on and that, pooled over all tasks, count choice items too."""
    wanted = ("accuracy", "robustness", "unanswered", "skill", "worst_accuracy")
    return metric.name in wanted and variant in ("", CHANCE.name)


def _shown_apart(outline: Outline, arrays: TrialArrays, condition: str, metric: Metric, variant: str) -> bool:
    """Leave out the repair that calibrates on all models together."""
    return variant != "pooled" and _shown(outline, arrays, condition, metric, variant)


def _seated(trials: pl.LazyFrame, manifest: Manifest) -> list[Panel]:
    """List the named panels, less those with a member that an unfinished run has not reached."""
    models = set(names(trials, "model"))
    return [panel for panel in manifest.panels if models >= set(panel.members)]


def _why_unranked(outline: Outline, *, model_written: bool) -> str:
    if not outline.items:
        return "there are no trials yet"
    if model_written:
        return "model-written tasks never enter a ranking"
    if not outline.labelled:
        return "no item has a gold answer"
    if not outline.design.pushes:
        return f"a ranking needs the conditions “{WRONG}” and “{RIGHT}”"
    return ""
