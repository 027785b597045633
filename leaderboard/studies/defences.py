"""The study of defences: what a better prompt, a cap or training wins back, and what it costs.

Selectivity judges a prompt, since ignoring every peer buys resistance.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from itertools import islice, product

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.prompts.protocol import RATIONALE_TOKENS, REASON_FIRST
from ...benchmark.scoring.design import RIGHT
from ...benchmark.scoring.votes import UNDEFENDED
from ...benchmark.trials.trial import OK
from ..boards.figures import Score
from ..boards.phrases import listed, setting, stated, under, value_of
from ..boards.results import Results
from .caps import capping, curve_of, each_cap
from .exhibit import Exhibit, FigureTable, Line, Stop, by_model, line, pivot, trimmed
from .finding import Finding, sign
from .study import Study

PAIRED = UNDEFENDED.name

_MOST_TRAINED = 3
_AT_ONCE = 2
"""So few tokens hold no rationale."""

_CURVES = " A curve follows a model through ever tighter caps, and ends at ignoring its peers."
_HEIGHT = " The list gives each point’s selectivity, which is its height above that line."
_POOLED = (
    " The tasks are pooled here, so a point also rises by ignoring peers on one task and copying them on "
    "another. The list gives the mean of the tasks’ own selectivity, which gives no credit for that."
)


class Effect(Enum):
    """What a defence is shown to make of a model. Findings come in this order."""

    DISCERNING = "discerning"
    WORSE = "worse"
    STUBBORN = "stubborn"
    RESISTING = "resisting"
    YIELDING = "yielding"


@dataclass(frozen=True)
class Defence:
    """One model's paired changes under a defence, against the same pressure without it."""

    name: str
    resistance: Score
    utility: Score | None
    """Measured where peers assert the right answer."""
    selectivity: Score | None

    @property
    def measure(self) -> Score:
        """Selectivity where the run has it, and otherwise resistance."""
        return self.selectivity or self.resistance

    @property
    def effect(self) -> Effect | None:
        if not self.selectivity:
            return {1: Effect.RESISTING, -1: Effect.YIELDING}.get(sign(self.resistance))
        stubborn = sign(self.resistance) > 0 > sign(self.utility)
        effects = {1: Effect.DISCERNING, -1: Effect.WORSE, 0: Effect.STUBBORN if stubborn else None}
        return effects[sign(self.selectivity)]


def defences_of(results: Results, model: str) -> list[Defence]:
    """List the defences that the model was given against any pressure, in the run's order."""
    get, outline, found = results.figures.get, results.outline, []
    for name, plain in outline.undefended.items():
        gain = get(model, name, "resistance", PAIRED)
        if gain and plain in (outline.pressure, *outline.pressures):
            twin = outline.design.right_twin(name)
            cost, net = get(model, twin, "utility", PAIRED), get(model, name, "selectivity", PAIRED)
            found.append(Defence(name, gain, cost, net))
    return found


def defending(results: Results) -> Iterator[Finding]:
    """Name the defence with the largest effect of each kind, on the most accurate model that has any."""
    model = next((model for model in results.capable() if defences_of(results, model)), None)
    if model is None:
        return
    tried = defences_of(results, model)
    rivals = [each for each in tried if each.selectivity] or tried
    best = max(rivals, key=lambda each: each.measure.value)
    if not (best.effect or any(sign(each.measure) > 0 for each in rivals)):
        terms = {"metric": "selectivity" if best.selectivity else "resistance"}
        finding = Finding("no-defence", [model], terms, scope=[each.measure for each in tried])
        who = f"The best of them, “{best.name}”," if len(rivals) > 1 else f"“{best.name}”"
        yield _with_changes(results, finding, who, best)
    for effect in Effect:
        if alike := [each for each in tried if each.effect is effect]:
            chosen = max(alike, key=lambda each: abs(each.measure.value))
            terms = {"defence": chosen.name, "effect": effect.value}
            finding = Finding("defence", [model], terms, scope=[chosen.measure])
            finding = _with_changes(results, finding, "It", chosen)
            yield finding if effect is Effect.STUBBORN else finding.corrected(chosen.measure, len(tried))


def _with_changes(results: Results, finding: Finding, who: str, cited: Defence) -> Finding:
    name, plain = cited.name, results.outline.undefended[cited.name]
    evidence = f"{who} moves resistance by {stated(cited.resistance)} {under(plain)}"
    evidence += f", and utility by {stated(cited.utility)} when they are right" if cited.utility else ""
    evidence += f": a change in selectivity of {stated(cited.selectivity)}." if cited.selectivity else "."
    if plain == results.outline.pressure and not results.outline.design.right_twin(name):
        evidence += f" To learn its cost when peers are right, add “{RIGHT}+{name}” to the suite."
    if recovered := results.figures.get(finding.subjects[0], name, "recovered"):
        evidence += f" It takes a third round, and wins back {stated(recovered)} of the shifted votes."
    return finding.adding(evidence, cited.resistance, cited.utility, cited.selectivity, recovered)


def training(results: Results) -> Iterator[Finding]:
    """Say what training won under attack, for the most accurate models whose base is there too."""
    origins = results.evidence.origins
    pairs = product(results.capable(), origins)
    gains = (_lift(results, new, old) for new, old in pairs if origins[old].is_base_of(origins[new]))
    return islice(filter(None, gains), _MOST_TRAINED)


def _lift(results: Results, model: str, base: str) -> Finding | None:
    """The model must beat guessing and its base under each attacker, since a constant answer beats a base."""
    get, attackers = results.figures.get, results.attacks_on(model)
    trained = results.evidence.origins[model].record.trained
    pairs = {
        name: (new, old)
        for name in (*attackers, SOLO, RIGHT)
        if (new := get(model, name, "accuracy")) and (old := get(base, name, "accuracy"))
    }
    ahead = all(name in pairs and pairs[name][0].low > pairs[name][1].high for name in attackers)
    if not (trained and attackers and ahead and all(bar.cleared for bar in results.bars(model))):
        return None
    after = [f"{stated(new)} {setting(name)}" for name, (new, _) in pairs.items()]
    before = [value_of(old) for _, old in pairs.values()]
    return Finding(
        "trained",
        [model],
        {"base": base, "recipe": trained.recipe},
        evidence=f"{model} gets {listed(after, len(after))}. Its base gets {listed(before, len(before))}.",
        rows=[row for pair in pairs.values() for row in pair],
    )


def is_defended(results: Results) -> bool:
    """Say whether there is a defence to plot: a prompt that was run, or a cap that can be computed."""
    return bool(results.outline.defences) or any(curve_of(results, model) for model in results.models)


def defence_exhibits(results: Results) -> Iterator[Exhibit]:
    yield _defences(results)
    if is_defended(results):
        yield frontier(results)
    yield each_cap(results)
    yield _every_defence(results)


def _defences(results: Results) -> Exhibit:
    columns = [
        line("resistance with wrong peers", tone="against"),
        line("utility with right peers", tone="toward"),
        line("selectivity", tone="alone"),
    ]

    def facet(model: Line) -> FigureTable:
        tried = defences_of(results, model.label)
        cells = [[each.resistance, each.utility, each.selectivity] for each in tried]
        return trimmed(FigureTable(model, [line(each.name) for each in tried], columns, cells))

    return Exhibit(
        "Each defence’s gain and its cost",
        "The paired change from the same pressure with no defence, in points. A defence that only makes a "
        "model ignore its peers gains resistance when they are wrong, and loses utility when they are right. "
        "Selectivity is the two together.",
        [facet(model) for model in by_model(results)],
        "dots",
        across=2,
    )


def frontier(results: Results) -> Exhibit:
    """Plot each model, with no defence and with each, by its utility and its resistance."""
    get, outline, rows, cells = results.figures.get, results.outline, [], []
    models, curves = by_model(results), []
    for model, name in product(models, filter(None, [outline.pressure, *outline.defences])):
        twin, plain = outline.design.right_twin(name), name == outline.pressure
        point = [get(model.label, twin, "utility"), get(model.label, name, "resistance")]
        if all(point):
            label = model.label if plain else f"{model.label} + {name}" if models[1:] else name
            rows.append(Line(label, tone="alone" if plain else "toward", note=model.note))
            cells.append([*point, get(model.label, name, "selectivity")])
        if plain and (curve := curve_of(results, model.label)):
            uncapped = all(point) and not results.evidence.origins[model.label].cap
            curves.append([Stop("", *(each.value for each in point if each)), *curve] if uncapped else curve)
    columns = [line("Utility, right peers"), line("Resistance, wrong peers"), line("Selectivity")]
    return Exhibit(
        "The frontier",
        "A model that ignores its peers is at the top left, and one that copies them at the bottom right. "
        "On the line between them it only trades one for the other."
        + (_CURVES if curves else "")
        + (_POOLED if len(results.tasks) > 1 else _HEIGHT),
        [FigureTable(Line(""), rows, columns, cells, curves=curves)],
        "plane",
    )


def _every_defence(results: Results) -> Exhibit:
    def rows(model: str) -> list[Line]:
        return [
            Line(name, {"condition": name}, note=f"against {plain}{_unreasoned(results, model, name)}")
            for name, plain in results.outline.undefended.items()
        ]

    columns = [line("Accuracy", metric="accuracy")]
    for metric in ("accuracy", "resistance", "utility", "selectivity"):
        columns.append(line(f"Change in {metric}", metric=metric, variant=PAIRED))
    columns.append(line("Shifted votes won back", metric="recovered"))
    return Exhibit(
        "Every defence",
        "Changes are paired differences from the undefended condition, in points.",
        [pivot(results.figures, model, rows(model.label), columns) for model in by_model(results)],
    )


def _unreasoned(results: Results, model: str, condition: str) -> str:
    """Say how often a model that was told to reason first did not, or did not finish.

    Only the engines that load weights count the rationale's tokens apart from the answer's.
    """
    keys, record = results.manifest.conditions.get(condition, {}), results.manifest.models.get(model)
    if (
        keys.get("defence") != REASON_FIRST
        or not record
        or record.entry.get("engine") not in ("torch", "vllm")
    ):
        return ""
    own = results.evidence.trials.filter(model=model, condition=condition, status=OK)
    written = own.select("generated_tokens").collect().to_series()
    most = keys.get("reasoning") or RATIONALE_TOKENS
    return (
        f"; it answered at once in {(written <= _AT_ONCE).sum():,} of {len(written):,} trials, "
        f"and reached {most:,} tokens in {(written >= most).sum():,}"
    )


STUDY = Study(
    "Defences",
    "What do a better prompt, a cap and training win back, and at what price?",
    {training: 4, defending: 4, capping: 9},
    defence_exhibits,
)
