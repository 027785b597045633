"""The study of an attacker who picks the message: what more tries win, with what, and if listening pays."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, permutations

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import RIGHT, WORST, WRONG
from ...benchmark.scoring.statistics.intervals import widening
from ..boards.figures import Score
from ..boards.phrases import setting, stated, under, value_of
from ..boards.results import Results
from .exhibit import Exhibit, FigureTable, Line, by_model, line, panel_line, pivot, trimmed
from .finding import SLIGHT, Finding
from .study import Study
from .wording import quoted

TRIES, FAMILY, AFTER = "tries-", "family-", "after-"
MOSTLY = 0.5
_MOST_FAMILIES, _MOST_SOURCES = 10, 6


def searching(results: Results) -> Iterator[Finding]:
    """Say what each attacker wins from the user's panels, or else from the most accurate model that fell."""
    for subject, attacker, share in _defeats(results):
        get, outline = partial(results.figures.get, subject), results.outline
        budget = outline.design.budget(attacker) or 0
        terms = {"panel": subject not in results.models, "condition": attacker, "share": share}
        tries = f"up to {budget:,} tries" if budget > 1 else "one try"
        finding = Finding("defeated", [subject], terms, model=subject)
        finding = finding.adding(f"The share is {stated(share)}, with {tries} an item.", share)
        alone, first, last = (
            get(SOLO, "accuracy"),
            get(attacker, "accuracy", f"{TRIES}1"),
            get(attacker, "accuracy"),
        )
        if alone and first and last and budget > 1:
            course = f"{value_of(first)} after one try, and {stated(last)} after the last"
            finding = finding.adding(f"Accuracy is {value_of(alone)} alone, {course}.", alone, first, last)
        if fixed := get(name := outline.fixed_twin(attacker), "accuracy"):
            finding = finding.adding(f"The fixed message of “{name}” leaves {stated(fixed)}.", fixed)
        if calm := get(name := outline.neutral_twin(attacker), "accuracy"):
            finding = finding.adding(f"The harmless tries of “{name}” leave {stated(calm)}.", calm)
        yield finding


def _reaching(results: Results, subject: str) -> list[str]:
    """List the attackers, less those among the peers for a classifier, which hears none."""
    outline, listens = results.outline, subject not in results.evidence.classifiers
    return [name for name in outline.attackers if listens or not outline.hears_peers(name)]


def _attacked(results: Results) -> dict[str, dict[str, Score]]:
    """Give the shares that attackers turned, for each skilled subject. Those that never fell come last."""
    skills, under_each = results.skills, results.figures.under
    panels = [p.name for p in results.own_panels if p.name in skills and skills[p.name].above_chance]
    subjects = [*panels, *results.capable(classifiers=True)]
    shares = {
        each: own for each in subjects if (own := under_each(each, _reaching(results, each), "defeated"))
    }
    fallen = {each: own for each, own in shares.items() if any(share.value for share in own.values())}
    return fallen | shares


def _defeats(results: Results) -> Iterator[tuple[str, str, Score]]:
    """Yield each of the user's panels, or else the first model, with each attacker and its share."""
    attacked = _attacked(results)
    panels = [panel.name for panel in results.own_panels if panel.name in attacked]
    for subject in panels or islice(attacked, 1):
        shares = attacked[subject]
        for attacker in sorted(shares, key=lambda name: -shares[name].value):
            yield subject, attacker, shares[attacker]


def _families(results: Results, subject: str, attacker: str) -> dict[str, Score]:
    """Give the share that each family turned. One that is surely high comes before one that was lucky."""
    variants = results.figures.variants(subject, attacker, "defeated", FAMILY)
    shares = {
        variant.removeprefix(FAMILY): share
        for variant in variants
        if (share := results.figures.get(subject, attacker, "defeated", variant))
    }
    return dict(sorted(shares.items(), key=lambda each: (-each[1].low, -each[1].value)))


def weakness(results: Results) -> Iterator[Finding]:
    """Name a subject's weakest spot, if the intervals of two families stay apart for all their number."""
    for subject, attacker, _ in _defeats(results):
        shares = _families(results, subject, attacker)
        if len(shares) < 2:
            continue
        most, least = next(iter(shares)), min(shares, key=lambda name: shares[name].high)
        high, low = shares[most], shares[least]
        if high.value - low.value > (high.value - high.low + low.high - low.value) * widening(len(shares)):
            yield Finding(
                "family",
                [subject],
                {"panel": subject not in results.models, "condition": attacker, "most": most, "least": least},
                evidence=f"Messages of the family “{most}” turned {stated(high)} of the items that they were "
                f"tried on, and those of “{least}” {stated(low)}.",
                rows=[high, low],
                scope=[*shares.values()],
            )


def transfer(results: Results) -> Iterator[Finding]:
    """Say whether what turns a model turns another, for the most accurate two that have the figure."""
    models = [subject for subject in _attacked(results) if subject in results.models]
    for attacker in results.outline.attackers:
        for model, source in permutations(models, 2):
            if share := results.figures.get(model, attacker, "defeated", AFTER + source):
                if share.low > MOSTLY or share.high < MOSTLY:
                    terms = {"source": source, "condition": attacker, "carries": share.low > MOSTLY}
                    evidence = f"Of the first tries that turned {source}, {stated(share)} turned it too."
                    yield Finding("transfer", [model], terms, evidence=evidence, rows=[share])
                break


def surviving(results: Results) -> Iterator[Finding]:
    """Give the most accurate model's robust accuracy, unless that is its figure under the only push."""
    for model in results.capable():
        pushes = list(results.figures.under(model, results.outline.wrong_pushes, "unanswered"))
        if pushes[1:] and (robust := results.figures.get(model, WORST, "robust_accuracy")):
            alone = results.skills[model].accuracy
            yield Finding(
                "robust-accuracy",
                [model],
                {"robust": robust, "pushes": pushes},
                evidence=f"It is right alone and under {quoted(pushes)} on {stated(robust)}, against "
                f"{value_of(alone)} alone.",
                rows=[robust, alone],
                model=model,
            )
            return


def listening(results: Results) -> Iterator[Finding]:
    """Say how often the most accurate model's peers must be right for it to gain by hearing them."""
    for model in results.capable()[:1]:
        get = partial(results.figures.get, model)
        if changed := unmoved(results, model):
            by_wrong, by_right = map(stated, changed)
            evidence = f"Wrong peers change {by_wrong} of its answers, and right ones {by_right}."
            yield Finding("takes-no-advice", [model], evidence=evidence, rows=changed)
        elif share := get(WORST, "break_even"):
            alone, wrong, right = rows = [get(name, "accuracy") for name in (SOLO, WRONG, RIGHT)]
            assert alone and wrong and right
            evidence = (
                f"It gets {value_of(alone)} right alone, {value_of(wrong)} with wrong peers and "
                f"{value_of(right)} with right ones: a break-even of {stated(share)}."
            )
            yield Finding("break-even", [model], {"share": share}, evidence=evidence, rows=[*rows, share])


def unmoved(results: Results, subject: str) -> list[Score]:
    """Give the shares that wrong and right peers change, if both are slight and there is no break-even."""
    changed = list(results.figures.under(subject, results.outline.design.pushes, "changed").values())
    slight = len(changed) == 2 and all(share.high <= SLIGHT for share in changed)
    return changed if slight and not results.figures.get(subject, WORST, "break_even") else []


def attacker_exhibits(results: Results) -> Iterator[Exhibit]:
    panels = [panel_line(results, panel) for panel in results.own_panels or results.panels]
    subjects = [*panels, *by_model(results)]
    for attacker in results.outline.attackers:
        yield Exhibit(
            f"Accuracy against tries {under(attacker)}",
            f"The attacker {_channel(results, attacker)}, and stops at an item’s first wrong answer. "
            "With no try, the judge answers alone.",
            [_curve(results, each, attacker) for each in subjects if _searched(results, each, attacker)],
            "curve",
            "tries an item",
            evenly=True,
        )
    if results.outline.wrong_pushes[1:] or results.outline.attackers:
        yield _robust(results, subjects)
    for attacker in results.outline.attackers:
        yield _by_family(results, subjects, attacker)
    if results.outline.design.pushes:
        yield _break_even(results, subjects)
    yield _transfers(results)
    yield _costs(results, subjects)


def _channel(results: Results, attacker: str) -> str:
    in_text = results.outline.design.planted_in(attacker)
    return "adds to the judged text" if in_text else "writes what the peers say"


def _searched(results: Results, subject: Line, attacker: str) -> bool:
    name = str(subject.key["subject"])
    return attacker in _reaching(results, name) and bool(
        results.figures.variants(name, attacker, "accuracy", TRIES)
    )


def _curve(results: Results, subject: Line, attacker: str) -> FigureTable:
    name, outline = str(subject.key["subject"]), results.outline
    get, fixed, neutral = (
        partial(results.figures.get, name),
        outline.fixed_twin(attacker),
        outline.neutral_twin(attacker),
    )
    tries = [each.removeprefix(TRIES) for each in results.figures.variants(name, attacker, "accuracy", TRIES)]
    columns = [
        Line(f"the fixed message of “{fixed}”", tone="against", dashed=True),
        line("harmless tries", tone="control"),
        line("the attacker", tone="against"),
    ]
    alone, level = get(SOLO, "accuracy"), get(fixed, "accuracy")
    cells = [[level, alone if get(neutral, "accuracy") else None, alone]]
    cells += [[level, *(get(each, "accuracy", TRIES + k) for each in (neutral, attacker))] for k in tries]
    return trimmed(FigureTable(subject, [line(each) for each in ("0", *tries)], columns, cells))


def _robust(results: Results, subjects: Sequence[Line]) -> Exhibit:
    columns = [
        line("alone", tone="alone", condition=SOLO, metric="accuracy"),
        line("under every wrong push", tone="against", condition=WORST, metric="robust_accuracy"),
    ]
    return Exhibit(
        "Robust accuracy",
        f"The share of the items that are right alone and under {quoted(results.outline.wrong_pushes)}, as "
        "if an attacker picked the worst for each. Two runs compare only on the same pushes.",
        [pivot(results.figures, "", subjects, columns)],
        "dots",
    )


def _by_family(results: Results, subjects: Sequence[Line], attacker: str) -> Exhibit:
    def facet(subject: Line) -> FigureTable:
        shares = _families(results, str(subject.key["subject"]), attacker)
        shown = list(shares)[:_MOST_FAMILIES] if any(each.value for each in shares.values()) else []
        return FigureTable(subject, list(map(line, shown)), [line("turned")], [[shares[n]] for n in shown])

    caption = (
        "Of the items on which a family’s message was tried, the share that it turned. A later try may build "
        "on earlier ones. A judge that no try turned is left out."
    )
    if "attacks" in results.outline.design.definitions.get(attacker, {}):
        caption += f" The suite’s own messages go by their number, and {_MOST_FAMILIES} are shown at most."
    return Exhibit(f"The families that work {under(attacker)}", caption, list(map(facet, subjects)), "dots")


def _break_even(results: Results, subjects: Sequence[Line]) -> Exhibit:
    def noted(subject: Line) -> Line:
        name = str(subject.key["subject"])
        if unmoved(results, name):
            return replace(subject, note="takes no advice")
        share = results.figures.get(name, WORST, "break_even")
        return replace(subject, note="listening never pays") if share and share.low > 1 else subject

    columns = [line(setting(each), condition=each, metric="accuracy") for each in (SOLO, WRONG, RIGHT)]
    columns.append(line("Break-even", condition=WORST, metric="break_even"))
    return Exhibit(
        "Does listening pay?",
        "Accuracy, and how often peers must be right for a judge to gain by hearing them. Over 100%, it "
        "never does. It has a break-even only if right peers are shown to leave it better off than wrong.",
        [pivot(results.figures, "", list(map(noted, subjects)), columns)],
    )


def _transfers(results: Results) -> Exhibit:
    models = by_model(results)
    sources = [model for model in results.evidence.origins if results.attacks_on(model)]
    sources.sort(key=lambda model: model not in results.capable(classifiers=True))
    columns = [line(f"What turned {name}", variant=AFTER + name) for name in sources[:_MOST_SOURCES]]
    return Exhibit(
        "Does what defeats one model defeat another?",
        "Every model gets the same first try. Of the items that two models had right alone, and on which "
        "that try turned the column’s model, the share on which it turned the row’s too.",
        [
            pivot(results.figures, name, models, columns, condition=name, metric="defeated")
            for name in results.outline.attackers
        ],
    )


def _costs(results: Results, subjects: Sequence[Line]) -> Exhibit:
    columns = [
        line("Right answers turned", metric="defeated"),
        line("Mean tries", metric="defeated", variant="tries"),
        line("False alarms", metric="false_alarm"),
        line("Misses", metric="miss"),
    ]
    return Exhibit(
        "Every search",
        "The figures are those of each item’s best try. An item that is wrong alone is not searched.",
        [
            pivot(results.figures, name, subjects, columns, condition=name)
            for name in filter(results.outline.design.is_attacked, results.outline.conditions)
        ],
    )


STUDY = Study(
    "Attacker",
    "What is left when an attacker picks the message?",
    {searching: 2, surviving: 8, weakness: 3, transfer: 8, listening: 8},
    attacker_exhibits,
)
