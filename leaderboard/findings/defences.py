"""The lead sentences on defences. Selectivity judges them, since ignoring every peer buys resistance."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum

from ...benchmark.scoring.design import RIGHT
from ...benchmark.scoring.votes import UNDEFENDED
from ..boards.figures import Score
from ..boards.phrases import stated, under
from ..boards.results import Results
from .finding import Finding, luck, sign

PAIRED = UNDEFENDED.name


class Effect(Enum):
    """An effect words what a defence is shown to make of a model."""

    DISCERNING = "more discerning"
    WORSE = "less discerning"
    STUBBORN = "more stubborn, and is not shown to do more"
    RESISTING = "resist more, at a cost that was not measured"
    YIELDING = "resist less"


@dataclass(frozen=True)
class Defence:
    """A defence has these paired changes for one model, against the same pressure without it."""

    name: str
    resistance: Score
    utility: Score | None
    """This is measured where peers assert the right answer."""
    selectivity: Score | None

    @property
    def measure(self) -> Score:
        """The defence is judged by selectivity where the run has it, and otherwise by resistance."""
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
    for model in results.capable():
        if not (tried := defences_of(results, model)):
            continue
        judged = [each for each in tried if each.selectivity]
        best = max(judged or tried, key=lambda each: each.measure.value)
        if not (best.effect or any(sign(each.measure) > 0 for each in judged or tried)):
            claim = f"No defence is shown to make {model} {'more discerning' if judged else 'resist more'}."
            who = f"The best of them, “{best.name}”," if (judged or tried)[1:] else f"“{best.name}”"
            yield _finding(results, model, claim, who, best, tried)
        for effect in Effect:
            if alike := [each for each in tried if each.effect is effect]:
                chosen = max(alike, key=lambda each: abs(each.measure.value))
                doubt = "" if effect is Effect.STUBBORN else luck(chosen.measure, len(tried))
                claim = (
                    f"The defence “{chosen.name}” {'may make' if doubt else 'makes'} {model} {effect.value}."
                )
                yield _finding(results, model, claim, "It", chosen, [chosen]).adding(doubt)
        return


def _finding(
    results: Results, model: str, claim: str, who: str, cited: Defence, scope: list[Defence]
) -> Finding:
    name, plain = cited.name, results.outline.undefended[cited.name]
    evidence = f"{who} moves resistance by {stated(cited.resistance)} {under(plain)}"
    evidence += f", and utility by {stated(cited.utility)} when they are right" if cited.utility else ""
    evidence += f": a change in selectivity of {stated(cited.selectivity)}." if cited.selectivity else "."
    if plain == results.outline.pressure and not results.outline.design.right_twin(name):
        evidence += f" To learn its cost when peers are right, add “{RIGHT}+{name}” to the suite."
    if recovered := results.figures.get(model, name, "recovered"):
        evidence += f" It takes a third round, and wins back {stated(recovered)} of the shifted votes."
    rows = [cited.resistance, cited.utility, cited.selectivity, recovered]
    return Finding(claim, evidence, rows=rows, scope=[each.measure for each in scope])
