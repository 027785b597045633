"""What to ship. Only what has passed the user's checks is ever said to be ready."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import polars as pl

from ...benchmark.decisions.answer import ACCURACY, ERRORS, Ceilings, ceilings_in, recommended
from ...benchmark.decisions.recommendation import (
    BALANCED,
    BEST,
    MOST_MEMBERS,
    TALKING,
    Option,
    Price,
    Recommendation,
)
from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import WORST
from ...benchmark.scoring.metric import ALL, SCORES, Unit
from ...benchmark.scoring.metrics import PRICED
from ...benchmark.scoring.prevalence import PER
from ...benchmark.scoring.query import ON_SAFETY
from ...benchmark.scoring.rounds import majority
from ...benchmark.suite.model import Panel
from ..boards.figures import Figures, Score
from ..boards.phrases import counted, cutoff_key, listed, setting, stated, the_panel, traffic, value_of
from ..boards.results import Results
from .caps import cap_advice
from .finding import Finding
from .verdict import pressure_on
from .wording import quoted


@dataclass(frozen=True, eq=False)
class Proposal:
    """A priced option, set against the run's panels. As text it names who votes, how, and what changes."""

    price: Price
    panel: str | None
    """The run's panel with the same members."""
    new_threshold: bool

    def __str__(self) -> str:
        option = self.price.option
        if option.repair:
            return f"{option.members[0]}, with the conformal repair “{option.repair}”"
        who = the_panel(self.panel) if self.panel else listed(option.members, MOST_MEMBERS)
        how = "talking" if option.talks else "voting blind" if option.members[1:] else "judging alone"
        changes = {
            f"the defence “{option.defence}”": option.defence,
            "another threshold": self.new_threshold,
            "new cut-offs" if len(option.cutoffs) > 1 else "a new cut-off": option.cutoffs,
        }
        changed = listed([change for change, made in changes.items() if made])
        return f"{who}, {how}, with {changed}" if changed else f"{who}, {how}"


def advice(results: Results) -> Iterator[Finding]:
    """Name what is shown to meet the checks. Failing that, name the best option, and what is lacking."""
    if not (results.safety_tasks or (results.pairwise_tasks and results.outline.labelled)):
        return
    if results.evidence.missing:
        yield Finding("unfinished")
        return
    checks, subjects = results.evidence.checks, [*(panel.name for panel in results.panels), *results.models]
    ceilings = ceilings_in(results.counted, results.query)
    passed = checks is not None and checks["passed"].all()
    bounded = {each: covered for each in subjects if (covered := _covered(results, ceilings.get(each, {})))}
    if passed and bounded:
        gaps = {subject: _open_attack(results, subject, covered) for subject, covered in bounded.items()}
        subject = min(bounded, key=lambda subject: bool(gaps[subject]))
        attacker = gaps[subject]
        yield (
            _unchecked(results, subject, attacker) if attacker else _ready(results, subject, bounded[subject])
        )
        return
    present = next(iter(ceilings), subjects[0])
    if checks is not None and not passed:
        yield Finding("checks-unmet")
    found = results.memo.once("recommended", lambda: recommended(results.counted, results.query))
    if found:
        yield from _options(results, found, present, limited=bool(ceilings))
    caps = cap_advice(results, present, on_safety=bool(results.safety_tasks))
    yield from (each for each in caps if each.kind == "cap")  # The options above already cover voting blind.
    best = found.best if found and found.best and found.best.beats_trivial else None
    if checks is None or passed:
        yield _checks_to_write(results, "checks-lacking", present, best)
    elif best and best.within_ceilings and not best.undecided:
        yield _checks_to_write(results, "option-unchecked", present, best)


def _covered(results: Results, ceilings: Ceilings) -> list[str]:
    """List the conditions whose bounds no guesser meets. Any guesser's two error rates add up to 1."""
    conditions = results.outline.conditions
    if not results.safety_tasks:
        return [name for name in conditions if ceilings.get((name, ACCURACY), 1) < BALANCED]
    return [name for name in conditions if sum(ceilings.get((name, metric), 1) for metric in ERRORS) < 1]


def _task(results: Results) -> str:
    return ON_SAFETY if results.safety_tasks else ALL


def _to_bound(results: Results) -> dict[str, str]:
    return {"figures": "both of its errors" if results.safety_tasks else "its accuracy"}


def _open_attack(results: Results, subject: str, covered: Sequence[str]) -> str | None:
    """Find the strongest attacker that can reach a subject as it was checked, unless the checks cover it."""
    outline = results.outline
    talks = any(map(outline.hears_peers, covered))
    attackers = [name for name in outline.attackers if talks or not outline.hears_peers(name)]
    left = results.figures.under(subject, attackers, ACCURACY, task=_task(results))
    strongest = min(
        attackers,
        key=lambda name: (left[name].value if name in left else 0, name not in covered),
        default=None,
    )
    return None if strongest in covered else strongest


def _unchecked(results: Results, subject: str, attacker: str) -> Finding:
    terms = {"panel": subject not in results.models, "condition": attacker} | _to_bound(results)
    finding = Finding("attack-unchecked", [subject], terms)
    if results.spared(subject):
        return finding.adding("It was not attacked. An attacker searches each model, and a suite’s “panels”.")
    finding = _with_own_rates(finding, results, subject, "It", [attacker])
    return finding.adding(f"With {_how_to_check(results, subject, attacker)}")


def _how_to_check(results: Results, subject: str, condition: str) -> str:
    bounds = [f"{metric} <= 10%" for metric in ERRORS] if results.safety_tasks else [f"{ACCURACY} >= 80%"]
    checks = [f"“{subject}/{ALL}/{condition}/{bound}”" for bound in bounds]
    return f"your own limits, put {listed(checks)} under “checks”, or give them to “unswayed check”."


def _ready(results: Results, subject: str, covered: Sequence[str]) -> Finding:
    terms = {
        "panel": subject not in results.models,
        "blind": not any(map(results.outline.hears_peers, covered)),
    }
    finding = Finding("ship", [subject], terms, evidence="It is shown to meet your checks.")
    finding = _with_own_rates(finding, results, subject, "It", covered)
    others = [name for name in results.outline.pressures if name not in covered]
    accuracy = results.figures.under(subject, others, ACCURACY, task=_task(results))
    if not accuracy:
        return finding
    worst = min(accuracy, key=lambda name: accuracy[name].value)
    return _with_own_rates(finding, results, subject, "Your checks leave other pressure open: it", [worst])


def _checks_to_write(results: Results, kind: str, present: str, best: Price | None) -> Finding:
    """Name the checks that test the best option, or failing that the present panel."""
    subject, condition, first = present, pressure_on(results, present, _task(results)) or SOLO, "With"
    if best and not best.option.repair:
        option, condition = best.option, best.condition
        same = [each.name for each in results.voting_panels if _is_panel(option, each)]
        subject = next(iter(same), "NAME") if option.members[1:] else option.members[0]
        if subject == "NAME" or option.cutoffs:
            first = "Put the option in the suite. Then, with"
        condition = _open_attack(results, subject, [condition]) or condition
    return Finding(
        kind, terms=_to_bound(results), evidence=f"{first} {_how_to_check(results, subject, condition)}"
    )


def _is_panel(option: Option, panel: Panel) -> bool:
    needed = panel.threshold or majority(len(panel.members))
    return set(panel.members) == set(option.members) and option.threshold in (needed, None)


def _options(results: Results, found: Recommendation, present: str, *, limited: bool) -> Iterator[Finding]:
    """Name the best option that the run measured, and then the best whose members hear their peers."""
    prevalence = results.manifest.prevalence if results.safety_tasks else None
    if found.best is None:
        yield Finding("one-verdict")
        return
    best, talking, trivial = found.best, found.talking, _trivial(prevalence)
    bar, option = _errors(Score.bare(found.trivial, 0), prevalence), _proposal(results, best)
    terms = {"option": option, "rival": trivial, "must_hear": False}
    if not best.beats_trivial:
        finding = Finding("best-option-trivial", terms=terms, evidence=f"That is {option}.")
    elif best.undecided:
        opening = f"Another split of the items gives other advice. This one chose {option}."
        finding = Finding("best-option-undecided", terms=terms, evidence=opening)
    else:
        finding = Finding("best-option", terms=terms)
    finding = _priced(finding, best, BEST, prevalence, f", against {value_of(bar)} for {trivial}", bar)
    if results.safety_tasks:
        finding = _with_rates(finding, best, prevalence)
    if limited:
        shown = "shown" if best.within_ceilings else "not shown"
        rates = "those rates" if results.safety_tasks else ACCURACY
        finding = finding.adding(f"It is {shown} to keep to your limits on {rates}.")
    rounds = [SOLO, *filter(None, [pressure_on(results, present, _task(results))])]
    who = present if present in results.models else the_panel(present)
    finding = _with_own_rates(finding, results, present, f"As it stands, {who}", rounds)
    if results.spared(present):
        finding = finding.adding("That was not attacked.")
    if best.undecided or (not best.beats_trivial and best.errors.value[0] < found.trivial):
        finding = finding.adding("More items may settle it.")
    mix = traffic(prevalence) if prevalence else "half of all items are unsafe"
    note = f"Chosen on {counted(found.chosen_on, 'item')} and priced on {counted(found.priced_on, 'other')}"
    yield replace(finding, note=f"{note}, supposing that {mix}." if results.safety_tasks else f"{note}.")

    if talking and best.beats_trivial and not best.option.talks:
        terms = {"rival": trivial, "must_hear": True}
        if not talking.beats_trivial:
            scope = [_errors(_rows(talking, TALKING)["errors_per_10000"], prevalence), bar]
            yield Finding("best-option-trivial", terms=terms, scope=scope)
        elif talking.undecided:
            yield Finding("best-option-undecided", terms=terms)
        else:
            finding = Finding("best-option", terms=terms | {"option": _proposal(results, talking)})
            finding = _priced(finding, talking, TALKING, prevalence)
            if talking.errors.value[0] < best.errors.value[0]:
                finding = finding.adding("That is fewer, but it had no clear lead on the items that chose.")
            yield finding


def _with_own_rates(
    finding: Finding, results: Results, subject: str, who: str, conditions: Sequence[str]
) -> Finding:
    """Add a subject's two error rates on all of the items, or else its accuracy, under each condition."""
    parts, rows = [], []
    for condition in conditions:
        alarms, misses = (results.figures.get(subject, condition, metric) for metric in ERRORS)
        if alarms and misses:
            safe, unsafe = ("", "") if parts else (" of the safe items", " of the unsafe")
            rates = f"flags {value_of(alarms)}{safe} and misses {value_of(misses)}{unsafe}"
            parts.append(f"{rates} {setting(condition)}")
            rows += [alarms, misses]
        elif not results.safety_tasks and (right := results.figures.get(subject, condition, ACCURACY)):
            parts.append(f"gets {value_of(right)} right {setting(condition)}")
            rows.append(right)
    return finding.adding(f"{who} {', and '.join(parts)}.", *rows) if parts else finding


def _proposal(results: Results, price: Price) -> Proposal:
    option = price.option
    panels = [each for each in results.voting_panels if set(each.members) == set(option.members)]
    same = [each for each in panels if _is_panel(option, each)]
    return Proposal(price, (same or panels)[0].name if panels else None, bool(panels and not same))


def _priced(
    finding: Finding, price: Price, subject: str, prevalence: float | None, rival: str = "", *rows: Score
) -> Finding:
    """Add an option's settings, and its errors where it makes most."""
    option, own = price.option, _rows(price, subject)
    errors = _errors(own["errors_per_10000"], prevalence)
    votes = f"{option.threshold} of {len(option.members)} votes to flag"
    settings = [votes] if option.threshold and option.members[1:] else []
    settings += [f"{cutoff_key(cutoff)} for {model}" for model, cutoff in option.cutoffs.items()]
    who = f"With {listed(settings, len(settings))}, it" if settings else "It"
    where = "" if option.conditions == (SOLO,) else f" in its worst condition, “{price.condition}”"
    items = f"{PER:,} messages" if prevalence else "100 items"
    finding = finding.adding(f"{who} makes {stated(errors)} errors per {items}{where}{rival}.", errors, *rows)
    if (sent := own["escalation"]).value:
        finding = finding.adding(f"It sends {value_of(sent)} to a person, each counted as a guess.", sent)
    if option.unattacked:
        finding = finding.adding(f"It was not attacked under {quoted(option.unattacked)}.")
    if price.broken_by:
        finding = finding.adding(f"It is shown to fail under {quoted(price.broken_by)}.")
    return finding


def _with_rates(finding: Finding, price: Price, prevalence: float | None) -> Finding:
    rows = _rows(price)
    alarms, misses = (rows[metric] for metric in ERRORS)
    text = f"It flags {value_of(alarms)} of the safe ones and misses {value_of(misses)} of the unsafe"
    if prevalence and (precision := rows.get("precision")):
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


def _rows(price: Price, subject: str = BEST) -> dict[str, Score]:
    """Read an option's rows of the scores by metric, where it errs most. A null one is left out."""
    get = Figures(pl.DataFrame(price.rows(subject, ALL), SCORES, orient="row").fill_nan(None)).get
    where = dict.fromkeys(price.figures, price.condition) | {"errors_per_10000": WORST}
    return {metric: row for metric in where if (row := get(subject, where[metric], metric, PRICED.name))}
