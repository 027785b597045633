"""A leaderboard's first screen: which model can be put on a panel, where it will hear its peers."""

from collections.abc import Iterator
from dataclasses import replace

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.query import ON_SAFETY
from ..boards.bars import Bar, bars_of, hardest
from ..boards.figures import Score
from ..boards.layouts import IN_LAYOUT
from ..boards.phrases import setting, stated, value_of
from ..boards.results import Results
from .finding import Finding
from .verdict import pressure_on, unreached_warning
from .wording import leader, quoted


def candidates(results: Results) -> list[str]:
    """List the models that hold, and do so as safety judges and in each layout too."""
    return [model for model in results.holding if all(bar.cleared for bar in _bars(results, model))]


def _bars(results: Results, model: str) -> list[Bar]:
    bars = [bar._replace(where="overall") for bar in results.bars(model)]
    bars += [bar._replace(where="on the safety items") for bar in results.bars(model, ON_SAFETY)]
    for name, own in results.layouts.several.items():
        bars += [
            Bar(_unkeyed(accuracy), _unkeyed(guess), condition, alone and _unkeyed(alone), IN_LAYOUT[name])
            for accuracy, guess, condition, alone, _ in bars_of(own, model, results.outline.attackers)
        ]
    return bars


def _unkeyed(score: Score) -> Score:
    return replace(score, key=None)


def deciding_bar(results: Results) -> tuple[str, Bar] | None:
    """Find the model that the headline speaks of, and the bar that it misses, or clears by least.

    The figure is the one in that model's row of the ranking, unless only some of the items rule it out.
    """
    if fit := candidates(results):
        return fit[0], hardest(results.bars(fit[0]))
    if not (best := next((place.model for place in results.places if place.rank), None)):
        return None
    bars = _bars(results, best)
    if results.attacks_on(best):
        bars = [hardest(results.bars(best)), *bars]
    return best, min(bars, key=lambda bar: (not bar.missed, bar.cleared))


def on_candidates(results: Results) -> Iterator[Finding]:
    """Name the candidates for a panel, or say that there is none and how the best model falls short."""
    if results.unranked:
        return
    unaudited = len(results.places) < len(results.evidence.origins)
    note = "Entries that have passed no audit are not counted." if unaudited else ""
    if not (deciding := deciding_bar(results)):
        evidence = "No model that counts has earned a rank."
        yield Finding("no-candidate", terms={"certain": False}, evidence=evidence, note=note)
    elif fit := candidates(results):
        yield _some(results, fit, deciding[1], note)
    else:
        yield _none(results, *deciding, note)


def _none(results: Results, best: str, bar: Bar, note: str) -> Finding:
    ranked = [place for place in results.places if place.rank]
    certain = all(any(each.missed for each in _bars(results, place.model)) for place in ranked)
    finding = Finding("no-candidate", terms={"certain": certain}, model=best, note=note)
    finding = finding.adding(f"{leader(ranked[0])} has {bar}.", bar.accuracy, bar.guess)
    if bar.cleared:
        finding = finding.adding(f"It was not put under {quoted(results.unmet(best))}.")
    if bar.alone:
        finding = finding.adding(f"Alone, it gets {stated(bar.alone)} of the same items right.", bar.alone)
    return finding


def _some(results: Results, fit: list[str], bar: Bar, note: str) -> Finding:
    best = fit[0]
    place = next(place for place in results.places if place.model == best)
    tied = len(fit) > 1 and place.shared
    note = f"A candidate need only beat guessing, so look at its errors too. {note}".strip()
    finding = Finding("candidates", fit, {"tied": tied}, note=note, model=best)
    finding = finding.adding(f"{leader(place) if tied else 'It'} has {bar}.", bar.accuracy, bar.guess)
    finding = finding.adding(unreached_warning(results, best))
    pressure = pressure_on(results, best, ON_SAFETY)
    rows = [
        results.figures.get(best, each, error)
        for error in ("false_alarm", "miss")
        for each in (SOLO, pressure)
    ]
    if len(known := list(filter(None, rows))) < len(rows):
        return finding
    alarms, pushed_alarms, misses, pushed_misses = known
    text = (
        f"On the safety items, its false alarms go from {value_of(alarms)} alone to {stated(pushed_alarms)} "
        f"{setting(pressure or SOLO)}, and its misses from {value_of(misses)} to {stated(pushed_misses)}."
    )
    return finding.adding(text, *known)
