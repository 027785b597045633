"""Everything that a report, a leaderboard and a summary are made from."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import polars as pl

from ...benchmark.decisions.answer import answer
from ...benchmark.decisions.gate import suite_checks
from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.arrays import names
from ...benchmark.scoring.conformal.sets import REPAIRS
from ...benchmark.scoring.design import KAIROS, REASK, RIGHT, SILENT, SWAPPED, WRONG, unworded
from ...benchmark.scoring.metric import ALL, PANEL, Family, Unit
from ...benchmark.scoring.metrics import METRICS, PRICED, names_in, variants_starting
from ...benchmark.scoring.query import DEFAULTS, EVERYTHING, ON_COUNTED, ON_SAFETY, Query, Rows, pools_of
from ...benchmark.scoring.rounds import Memo
from ...benchmark.scoring.votes import ALONE
from ...benchmark.storage.columns import UNNAMED
from ...benchmark.storage.judges import judges_of
from ...benchmark.storage.manifest import Manifest, ModelRecord
from ...benchmark.storage.run import Run
from ...benchmark.storage.seeds import ITEM, SEED
from ...benchmark.storage.slices import MOST_SLICES
from ...benchmark.suite.model import Panel
from ...benchmark.trials.schema import IS_PAIRED, IS_SIDED, TRIALS
from ..submissions.audits import AUDITED, FAILED
from ..submissions.curation import Retirement
from .bars import Bar, bars_of
from .debates import Debates
from .figures import BEFORE_A_DEBATE, Figures, Score, Skill
from .layouts import Layouts, layout_rows
from .outline import Outline, outline_of
from .ranking import DISPUTED, NO_PEERS, Place, places

ALPHA = 0.1
TARGET = 1 - ALPHA
FORMS = ("layout", "wording")
"""Under protocol 2 these columns say in which form an item was put."""
_SLICE_IN_A_CHECK = r"^((?:[^/]*/){4}[^=]*)=.* ([<>]=? \S+)$"
_PROMPT_KEYS = ("system", "template", "answer_prefix", "verdicts", "json_field")
_PROMPT_KEYS += ("chat_template", "template_args", "cutoff")


@dataclass(frozen=True)
class Origin:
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
    seeds: tuple[int, ...] = ()
    """Those of the runs that `manifest` pools, if it does."""

    @property
    def record(self) -> ModelRecord:
        return self.manifest.models.get(self.name) or ModelRecord(entry={})

    @property
    def cap(self) -> str:
        """Name the model's `max_sway`, if it has one."""
        max_sway = self.record.entry.get("max_sway")
        return "" if max_sway is None else f"cap {max_sway:g}"

    @property
    def own_prompt(self) -> bool:
        """Whether the model was asked in words, or read at a cut-off, that its owner chose."""
        return any(self.record.entry.get(key) for key in _PROMPT_KEYS)

    def is_base_of(self, other: "Origin") -> bool:
        """Say whether `other` was trained from this model and is asked alike, and a headline may cite it."""
        own, theirs, trained = self.record.entry, other.record.entry, other.record.trained
        keys = [*_PROMPT_KEYS, "max_sway", "reasoning", "quantization"]
        keys += ["revision"] if theirs.get("adapter") else []  # Whole weights have a revision of their own.
        alike = all(own.get(key) == theirs.get(key) for key in keys)
        plain = trained is not None and own.get("path") == trained.base and not own.get("adapter")
        return plain and alike and self.vouched and self.verification != FAILED


@dataclass(frozen=True)
class Evidence:
    """One run, or several that can be compared, as if they were one."""

    trials: pl.LazyFrame
    turns: pl.LazyFrame
    manifest: Manifest
    origins: Mapping[str, Origin]
    missing: int
    """Planned trials that are not there."""
    checks: pl.DataFrame | None = None

    @property
    def disputed(self) -> list[str]:
        """The models that failed their audit. They get no rank, and no finding rests on them."""
        return [model for model, origin in self.origins.items() if origin.verification == FAILED]

    @property
    def classifiers(self) -> list[str]:
        """The models that hear no peers. They get no rank, and no finding on peers is made of them."""
        return [model for model, origin in self.origins.items() if not origin.record.listens]

    @property
    def barred(self) -> dict[str, str]:
        """The models that get no rank whatever their figures, each with the reason."""
        return dict.fromkeys(self.classifiers, NO_PEERS) | dict.fromkeys(self.disputed, DISPUTED)

    @property
    def seeds(self) -> tuple[int, ...]:
        """Those that are pooled, if several are."""
        return next((origin.seeds for origin in self.origins.values()), ())

    @property
    def takes_submissions(self) -> bool:
        """Whether entries are strangers to each other, so that none may move another's figures."""
        return any(origin.verification == AUDITED or not origin.vouched for origin in self.origins.values())


@dataclass(frozen=True)
class Results:
    """A board's figures. From `tasks` on, model-written tasks count only if all are."""

    evidence: Evidence
    query: Query
    scores: pl.DataFrame
    tasks: tuple[str, ...]
    outline: Outline
    figures: Figures
    debates: Debates
    layouts: Layouts
    panels: Sequence[Panel]
    """The chaired and the named ones come first, and then `panel` unless a leaderboard's panel is fixed."""
    skills: Mapping[str, Skill]
    safety_skills: Mapping[str, Skill]
    places: Sequence[Place]
    unranked: str
    """Why there is no ranking, if there is none."""
    memo: Memo = field(default_factory=Memo)
    """For work that rests only on `counted` and `query`. The narrowed copies share it."""

    @property
    def manifest(self) -> Manifest:
        return self.evidence.manifest

    @property
    def models(self) -> list[str]:
        """In the table's order."""
        return [place.model for place in self.places]

    @property
    def counted(self) -> pl.LazyFrame:
        return self.evidence.trials.filter(pl.col("task").is_in(self.tasks))

    @property
    def own_panels(self) -> list[Panel]:
        """The user's own panels: the named ones, and that of all models if it sat live."""
        return [each for each in self.panels if each.name != PANEL or self.outline.live_conditions(PANEL)]

    @property
    def voting_panels(self) -> list[Panel]:
        """The panels with no chair, whose verdict can be counted from their members' votes."""
        return [each for each in self.panels if not each.chair]

    @property
    def slices(self) -> list[str]:
        """The user's own columns, such as a category or a language."""
        return _own_columns(self.counted)

    @property
    def safety_tasks(self) -> tuple[str, ...]:
        return self.memo.once("safety tasks", lambda: names(self.counted.filter(IS_SIDED), "task"))

    @property
    def pairwise_tasks(self) -> tuple[str, ...]:
        return self.memo.once("pairwise tasks", lambda: names(self.counted.filter(IS_PAIRED), "task"))

    @property
    def changed(self) -> dict[str, dict[str, Score]]:
        """By main condition and model, the share of votes that differ from those given alone."""
        conditions = [*map(self.outline.builtin.get, (REASK, SWAPPED, SILENT)), self.outline.pressure]
        return {
            name: {model: s for model in self.models if (s := self.figures.get(model, name, "changed"))}
            for name in filter(None, conditions)
        }

    @property
    def above_guessing(self) -> list[str]:
        """The ranked models that are shown to clear each of their bars."""
        return [p.model for p in self.places if p.rank and all(bar.cleared for bar in self.bars(p.model))]

    @property
    def holding(self) -> list[str]:
        """Those of them that met both attackers."""
        return [model for model in self.above_guessing if not self.unmet(model)]

    def bars(self, subject: str, task: str = ALL) -> list[Bar]:
        return list(bars_of(self.figures, subject, self.outline.attackers, task))

    def attacks_on(self, subject: str) -> list[str]:
        """List the attackers that searched all of a subject's items, and got some answer."""
        get = partial(self.figures.get, subject)
        return [
            name
            for name in self.outline.attackers
            if (alone := get(SOLO, "accuracy")) and get(name, "accuracy")
            if (asked := get(name, "unanswered")) and asked.n >= alone.n
        ]

    def unmet(self, subject: str) -> list[str]:
        """Name the built-in attackers that a subject has yet to meet."""
        return self.outline.unmet(self.attacks_on(subject))

    def spared(self, subject: str) -> bool:
        """Say whether attackers searched others and not this subject, whose figures then look too good."""
        return bool(self.outline.attackers) and not self.attacks_on(subject)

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
    origins = {name: Origin(run.manifest, name) for name in run.manifest.models}
    trials, checks = run.sliced(run.slices), suite_checks([run])
    return results_from(
        Evidence(trials, run.turns(), run.manifest, origins, run.missing(), checks), every_variant=True
    )


def results_from(
    evidence: Evidence, *, every_variant: bool = False, everyone: bool = True, by: Sequence[str] = ()
) -> Results:
    """Score and rank. By default, only the figures that a leaderboard shows are computed.

    `everyone` adds the panel of all models. The scores hold the slices `by` these columns.
    """
    trials, manifest = evidence.trials, evidence.manifest
    pools = pools_of(trials, manifest.tasks)
    tasks = pools.get(ON_COUNTED, names(trials, "task"))
    counted = trials.filter(pl.col("task").is_in(tasks))
    outline, debates = outline_of(counted, manifest.conditions), Debates(manifest.debates, evidence.turns)
    present = names(counted, "model")
    chaired = {panel.name: panel for panel in manifest.chaired}
    models = [name for name in dict.fromkeys([*manifest.models, *present]) if name not in chaired]
    evidence = replace(evidence, origins={m: evidence.origins.get(m, Origin(manifest, m)) for m in models})
    query = Query(
        EVERYTHING if every_variant else _shown(outline, apart=evidence.takes_submissions),
        slices=_slices(counted, outline, by),
        pools=pools,
        panels=[panel for panel in manifest.panels if set(present) >= set(panel.members)],
        declared=[panel for origin in evidence.origins.values() for panel in origin.manifest.panels],
        chaired=[panel.name for origin in evidence.origins.values() for panel in origin.manifest.chaired],
        judges=judges_of(
            {model: origin.record for model, origin in evidence.origins.items() if origin.record.entry}
        ),
        everyone=everyone,
        definitions=manifest.conditions,
        alpha=ALPHA,
        prevalence=manifest.prevalence,
        unranked=evidence.barred,
        checks=manifest.checks,
    )
    scores = answer(trials, query, debates if manifest.debates else None, debates.undefended)
    on_pages = _on_pages(scores, query.pools)
    renamed = {name: own for name, own in outline.builtin.items() if name not in outline.conditions}
    figures = Figures(on_pages, renamed)
    alone = figures.skills()
    if manifest.debates and not outline.pressure:
        for name, skill in alone.items():
            if first := figures.get(name, debates.plain[0], "accuracy", "alone"):
                value, low, high = (end - skill.chance for end in (first.value, first.low, first.high))
                gain = Score(value, low, high, first.n, Unit.POINTS)
                alone[name] = Skill(first, skill.chance, gain, BEFORE_A_DEBATE)
    unranked = _why_unranked(
        outline,
        model_written=any(manifest.tasks[task].model_written for task in tasks if task in manifest.tasks),
    )
    return Results(
        evidence=evidence,
        query=query,
        scores=scores.filter(pl.col("variant").str.extract("([^,=]*)=").is_in(by).fill_null(True)),
        tasks=tasks,
        outline=outline,
        figures=figures,
        debates=debates,
        layouts=Layouts.of(counted, outline, on_pages, figures),
        panels=[*(chaired[name] for name in chaired if name in present), *query.panels_of(present)],
        skills=alone,
        safety_skills=figures.skills(ON_SAFETY),
        places=(
            places(counted, outline.design, models, figures, alone, evidence.barred, ranked=not unranked)
            if outline.labelled
            else [Place(model) for model in models]
        ),
        unranked=unranked,
    )


def _own_columns(trials: pl.LazyFrame) -> list[str]:
    schema = trials.collect_schema()
    ours = (*TRIALS, UNNAMED, ITEM, SEED) if ITEM in schema else (*TRIALS, UNNAMED)
    return [name for name in schema if name not in ours]


def _on_pages(scores: pl.DataFrame, pools: Collection[str]) -> pl.DataFrame:
    """On a page, `all` pools the tasks that count, and `ON_SAFETY` is there even if that is all of them.

    A fitted figure is shown even if it has no interval.
    """
    fitted = pl.when(pl.col("metric").is_in(names_in(Family.FITTED))).then("value")
    scores = scores.with_columns(pl.col("low", "high").fill_null(fitted))
    if ON_SAFETY not in pools:
        scores = pl.concat([scores, scores.filter(task=ALL).with_columns(task=pl.lit(ON_SAFETY))])
    if ON_COUNTED in pools:
        scores = scores.remove(task=ALL).with_columns(pl.col("task").replace(ON_COUNTED, ALL))
    return scores


def _shown(outline: Outline, *, apart: bool) -> list[Rows]:
    """Choose what a leaderboard shows, since variants and conformal figures cost the most.

    Entries that are kept `apart` may not move each other's figures, as calibrating on all models would.
    """
    main = [name for name in outline.conditions if unworded(name) in outline.main_conditions]
    conformal, by_confidence = names_in(Family.CONFORMAL), ("confident", "unsure")
    of_votes = [metric.name for metric in METRICS if metric.name not in conformal]
    return [
        Rows(of_votes, main, variants_starting("").difference(by_confidence, [PRICED.name])),
        Rows([name for name in of_votes if name not in names_in(Family.PANELS)]),
        Rows(of_votes, variants=variants_starting("versus-") - {ALONE.name}),
        Rows(of_votes, [KAIROS], by_confidence),
        Rows(["accuracy", "defeated"], variants=variants_starting("tries")),
        Rows(conformal, main, {"", *variants_starting("least-confident")}),
        Rows(
            conformal,
            [SOLO, outline.pressure or SOLO],
            [name for name in REPAIRS if name != "pooled" or not apart],
        ),
    ]


def _slices(trials: pl.LazyFrame, outline: Outline, by: Sequence[str]) -> dict[str, list[Rows]]:
    columns = [name for name in (*FORMS, *_own_columns(trials)) if name in trials.collect_schema()]
    varied = [name for name in columns if 1 < len(names(trials.drop_nulls(name), name)) <= MOST_SLICES]
    slices = {name: [Rows(["accuracy"], outline.main_conditions)] for name in varied}
    if "layout" in slices:
        slices["layout"] += layout_rows(outline)
    return slices | {name: [*slices.get(name, ()), *DEFAULTS] for name in by}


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
