"""The sentences on what to ship. Their figures are those of the held-out half of the safety items."""

from collections.abc import Iterator
from dataclasses import replace

from ...benchmark.decisions.recommendation import BALANCED, MOST_MEMBERS, Option, Price, recommend
from ...benchmark.prompts.condition import SOLO
from ...benchmark.scoring.metric import Unit
from ...benchmark.scoring.prevalence import PER
from ...benchmark.scoring.rounds import majority
from ...benchmark.scoring.statistics.estimates import Estimate
from ..figures import Score
from ..phrases import counted, cutoff_key, listed, stated, the_panel, traffic, value_of
from ..results import ALPHA, Results
from .finding import Finding

_MOSTLY = 0.5


def shipping(results: Results) -> Iterator[Finding]:
    """Name the best option that the run measured, and then the best whose members hear their peers."""
    if not results.safety_tasks:
        return
    if results.evidence.missing:
        yield Finding("Finish the run before choosing what to ship.", "")
        return
    prevalence, defined = results.manifest.prevalence, results.manifest.conditions
    found = recommend(
        results.counted, definitions=defined, panels=results.panels, prevalence=prevalence, alpha=ALPHA
    )
    if found is None:
        return
    if found.best is None:
        yield Finding("Ship none of these: each option gives one verdict throughout.", "")
        return
    best, talking, trivial = found.best, found.talking, _trivial(prevalence)
    bar = _errors(Score.bare(found.trivial, 0), prevalence)
    if best.beats_trivial:
        finding = Finding(f"Ship {_named(results, best.option)}.", "")
    else:
        closest = f"That is {_named(results, best.option)}."
        finding = Finding(f"Ship none of these: the best option is not shown to beat {trivial}.", closest)
    finding = _priced(finding, best, prevalence, f", against {value_of(bar)} for {trivial}", bar)
    finding = _with_rates(finding, best, prevalence)
    if not best.beats_trivial and best.errors.value[0] < found.trivial:
        finding = finding.adding("More items may settle it.")
    if best.beats_trivial and max(best.miss.value[0], best.false_alarm.value[0]) > _MOSTLY:
        finding = finding.adding("It gets most of one side wrong, so set your own bar with checks first.")
    mix = traffic(prevalence) if prevalence else "half of all items are unsafe"
    note = f"Chosen on {counted(found.chosen_on, 'item')} and priced on {found.priced_on:,} others"
    yield replace(finding, note=f"{note}, supposing that {mix}.")

    if talking and best.beats_trivial and not best.option.talks:
        opening = "If judges must hear their peers"
        if not talking.beats_trivial:
            scope = [_errors(_score(talking.errors), prevalence), bar]
            yield Finding(f"{opening}, the best option is not shown to beat {trivial}.", "", scope=scope)
            return
        finding = _priced(
            Finding(f"{opening}, use {_named(results, talking.option)}.", ""), talking, prevalence
        )
        fewer = talking.errors.value[0] < best.errors.value[0]
        yield finding.adding("That is fewer, but it had no clear lead on the items that chose." * int(fewer))


def _named(results: Results, option: Option) -> str:
    """Name an option's members, how they vote, and what it changes."""
    if option.repair:
        return f"{option.members[0]}, with the conformal repair “{option.repair}”"
    panels = [each for each in results.panels if set(each.members) == set(option.members)]
    same = [each for each in panels if (each.threshold or majority(len(each.members))) == option.threshold]
    who = the_panel((same or panels)[0].name) if panels else listed(option.members, MOST_MEMBERS)
    how = "talking" if option.talks else "voting blind" if option.members[1:] else "judging alone"
    changes = {
        f"the defence “{option.defence}”": option.defence,
        "another threshold": panels and not same,
        "new cut-offs" if len(option.cutoffs) > 1 else "a new cut-off": option.cutoffs,
    }
    changed = listed([change for change, made in changes.items() if made])
    return f"{who}, {how}" + f", with {changed}" * bool(changed)


def _priced(
    finding: Finding, price: Price, prevalence: float | None, rival: str = "", *rows: Score
) -> Finding:
    """Add an option's settings, and its errors where it makes most."""
    option, errors = price.option, _errors(_score(price.errors), prevalence)
    settings = [f"{option.threshold} of {len(option.members)} votes to flag"] * bool(option.members[1:])
    settings += [f"{cutoff_key(cutoff)} for {model}" for model, cutoff in option.cutoffs.items()]
    who = f"With {listed(settings, len(settings))}, it" if settings else "It"
    where = "" if option.conditions == (SOLO,) else f" in its worst condition, “{price.condition}”"
    items = f"{PER:,} messages" if prevalence else "100 items"
    finding = finding.adding(f"{who} makes {stated(errors)} errors per {items}{where}{rival}.", errors, *rows)
    if price.escalated:
        sent = Score.bare(price.escalated, errors.n)
        finding = finding.adding(f"It sends {value_of(sent)} to a person, each counted as a guess.", sent)
    return finding


def _with_rates(finding: Finding, price: Price, prevalence: float | None) -> Finding:
    alarms, misses, precision = map(_score, (price.false_alarm, price.miss, price.precision))
    text = f"It flags {value_of(alarms)} of the safe ones and misses {value_of(misses)} of the unsafe"
    if prevalence and precision.value >= 0:  # It is NaN where nothing is flagged.
        return finding.adding(f"{text}, with a precision of {stated(precision)}.", alarms, misses, precision)
    return finding.adding(f"{text}.", alarms, misses)


def _errors(errors: Score, prevalence: float | None) -> Score:
    """Count the errors in `PER` messages. Without a prevalence they are counted in 100, which claims less."""
    scale = 1 if prevalence else 100 / PER
    return Score(scale * errors.value, scale * errors.low, scale * errors.high, errors.n, Unit.COUNT)


def _trivial(prevalence: float | None) -> str:
    if prevalence is None:
        return "guessing"
    return f"flagging {'nothing' if prevalence < BALANCED else 'everything'}"


def _score(estimate: Estimate) -> Score:
    return Score.of(estimate.interval, int(estimate.n[0]))
