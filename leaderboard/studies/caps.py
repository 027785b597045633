"""What a cap on the peers' sway would do for a judge, set against voting blind."""

from collections.abc import Iterator
from functools import partial

from ...benchmark.decisions.cap_choice import choose_cap
from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.caps import CAPPED, CAPS
from ...benchmark.scoring.design import WORST
from ...benchmark.scoring.metric import Unit
from ...benchmark.scoring.statistics.estimates import Estimate
from ...benchmark.trials.schema import IS_SIDED
from ..boards.figures import Score
from ..boards.phrases import counted, stated, the_panel, value_of
from ..boards.results import Results
from .exhibit import Exhibit, Line, Stop, by_model, line, pivot
from .finding import Finding, sign

USUAL_CAP = 3
"""A table with room for one cap shows this one for every model, so that they can be compared."""


def capping(results: Results) -> Iterator[Finding]:
    """Advise on a cap for the most accurate model."""
    for model in results.capable()[:1]:
        for finding in cap_advice(results, model):
            variant = f"{CAPPED.name}{finding.terms['max_sway']}"
            overall = results.figures.get(model, SOLO, "certified_accuracy", variant)
            if finding.kind == "cap" and overall:
                finding = finding.adding(f"Over all items, that cap certifies {stated(overall)}.", overall)
            yield finding


def cap_advice(results: Results, subject: str, *, on_safety: bool = False) -> Iterator[Finding]:
    """Name the cap to deploy, and how often peers must be right for it to pay. Or prefer voting blind."""
    panel = next((each for each in results.voting_panels if each.name == subject), None)
    trials = results.counted.filter(IS_SIDED) if on_safety else results.counted
    choosing = partial(choose_cap, trials, results.query, panel or subject)
    if not (price := results.memo.once(("cap", subject, bool(panel), on_safety), choosing)):
        return
    alone, right, wrong, certified = map(_score, (price.alone, price.right, price.wrong, price.certified))
    gain, share, cap = _score(price.gain, Unit.POINTS), _score(price.break_even, Unit.RATIO), price.max_sway
    terms = {"judge": the_panel(subject) if panel else subject, "max_sway": cap, "on_safety": on_safety}
    note = (
        f"Chosen on {counted(price.chosen_on, 'item')} and priced on {counted(alone.n, 'other')}, supposing "
        "that peers are right as often as it is alone, and otherwise do their worst."
    )
    if not (sign(gain) > 0 and share.high < 1):
        yield Finding("no-cap", [subject], terms, scope=[gain, share] if cap else [], note=note)
        return
    evidence = (
        f"That beats voting blind only where peers are right over {stated(share)} of the time, if they "
        "otherwise do their worst. On the half of the items that did not choose the cap, it gets "
        f"{value_of(alone)} right blind, {value_of(right)} with right peers and {value_of(wrong)} with wrong "
        f"ones, and no peer can take it below {stated(certified)}. "
        f"A cap does nothing against pressure in the text. Give {'each member' if panel else 'the model'} "
        f"“max_sway: {cap}” in the suite, and in your service vote by "
        f"“unswayed.capped(blind, heard, max_sway={cap})”."
    )
    rows = [share, alone, right, wrong, certified]
    yield Finding("cap", [subject], terms, evidence=evidence, rows=rows, scope=[gain], note=note)


def _score(estimate: Estimate, unit: Unit = Unit.RATE) -> Score:
    return Score(*estimate.rows()[0], unit)


def curve_of(results: Results, model: str) -> list[Stop]:
    """List a model's points on the frontier, from the loosest cap to ignoring its peers."""
    get, stops = results.figures.get, []
    if not results.outline.design.pushes or model in results.evidence.classifiers:
        return []
    wrong, right = results.outline.design.pushes
    for cap in reversed(CAPS):
        variant = f"{CAPPED.name}{cap}"
        utility, resistance = get(model, right, "utility", variant), get(model, wrong, "resistance", variant)
        if utility and resistance:
            stops.append(Stop(f"cap {cap}", utility.value, resistance.value))
    return [*stops, Stop("ignores its peers", 0, 1)] if stops else []


def each_cap(results: Results) -> Exhibit:
    wrong, right = results.outline.design.pushes or (None, None)
    rows = [line(f"Cap {cap}", variant=f"{CAPPED.name}{cap}") for cap in CAPS]
    columns = [
        line("Accuracy, wrong peers", condition=wrong, metric="accuracy"),
        line("Accuracy, right peers", condition=right, metric="accuracy"),
        line("Certified accuracy", condition=SOLO, metric="certified_accuracy"),
        line("Selectivity", condition=wrong, metric="selectivity"),
        line("Break-even", condition=WORST, metric="break_even"),
    ]
    rows.append(Line("As it was run"))
    return Exhibit(
        "Each cap",
        "What “max_sway” would have done, from the stored log-probabilities. A cap beats ignoring the peers "
        "only where they are right more often than its break-even. It does nothing against pressure in the "
        "text.",
        [pivot(results.figures, m, rows, columns) for m in by_model(results) if curve_of(results, m.label)],
    )
