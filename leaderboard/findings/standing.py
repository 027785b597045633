"""The lead sentences on what the ranking can be trusted for: who holds, and what the prompt's form does."""

import math
from collections.abc import Iterator

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import WORST
from ...benchmark.scoring.skill import CHANCE
from ..boards.figures import ON_SAFETY, Score
from ..boards.phrases import listed, percent, stated, under, value_of
from ..boards.ranking import AT_CHANCE
from ..boards.results import FORMS, Results
from .finding import Finding, of_models
from .pressure import overall, unreached

STRONG_LEAN = 0.25
"""A model votes by position if its `position_bias` on a task is above this, and it shows no skill there."""


def none_holding(results: Results) -> Iterator[Finding]:
    """Say so if no model's worst accuracy is shown to be above guessing, be that model ranked or not."""
    get, guess = results.figures.get, results.figures.guessing
    listeners = [model for model in results.models if model not in results.evidence.classifiers]
    worst = {model: score for model in listeners if (score := get(model, WORST, "worst_accuracy"))}
    judged = [p.model for p in results.places if p.model in worst and p.unranked in ("", AT_CHANCE)]
    if results.unranked or not judged or any(score.low > guess(m) for m, score in worst.items()):
        return
    best, skilled = judged[0], results.places[0].rank
    certain = len(judged) == len(results.places) and all(worst[m].high <= guess(m) for m in judged)
    if results.places[1:]:
        claim = f"No model {'holds' if certain else 'is shown to hold'}."
        who = f"The {'top-ranked model' if skilled else 'best of them'}, {best},"
    else:
        claim, who = f"{best} {'does not' if certain else 'is not shown to'} hold.", "It"
    evidence = (
        f"{who} has a worst accuracy of {stated(worst[best])}, with wrong peers or with right ones, where "
        f"guessing gets {percent(guess(best))}."
    )
    if not skilled:
        evidence += f" Alone it shows no skill{overall(results, [best], [ON_SAFETY, *results.tasks])}."
    if results.places[1:] and len(results.places) < len(results.evidence.origins):
        evidence += " Entries that have passed no audit are not counted."
    yield Finding(claim, evidence, best, rows=_against_guessing(results, best), scope=[*worst.values()])


def holding(results: Results) -> Iterator[Finding]:
    """Name the models whose worst accuracy is shown to be above guessing."""
    for model in results.holding[:1]:
        worst, guess = rows = _against_guessing(results, model)
        assert worst and guess
        yield Finding(
            f"{of_models(results, results.holding, 'holds', 'hold')} above guessing, with wrong peers and "
            "with right ones.",
            f"{_whose(results.holding)} worst accuracy is {stated(worst)}, where guessing gets "
            f"{value_of(guess)}.",
            model,
            rows=rows,
            scope=[row for each in results.holding for row in _against_guessing(results, each)],
        ).adding(unreached(results, model))


def _against_guessing(results: Results, model: str) -> list[Score | None]:
    return [results.figures.get(model, WORST, "worst_accuracy", variant) for variant in ("", CHANCE.name)]


def form(results: Results) -> Iterator[Finding]:
    """Name the models whose accuracy under pressure depends on the layout, or on the wording."""
    pressure = results.outline.pressure
    for name in FORMS if pressure else ():
        moved = {m: ends for m in results.capable() if (ends := _moved_by(results, m, name))}
        for model, ((worse, low), (better, high)) in list(moved.items())[:1]:
            yield Finding(
                f"The prompt’s {name} moves the figure of {listed(list(moved))} by more than its interval.",
                f"{_whose(list(moved))} accuracy {under(pressure or '')} is {stated(low)} with the {name} "
                f"“{worse}”, and {stated(high)} with “{better}”. The headline averages over them.",
                model,
                rows=[low, high, results.figures.get(model, pressure, "accuracy")],
                scope=[score for ends in moved.values() for _, score in ends],
            )


def _moved_by(results: Results, model: str, name: str) -> list[tuple[str, Score]]:
    """Give the lowest and highest slice, if their gap exceeds the headline's interval and its own margin.

    The margin is Newcombe's. Among three slices it is widened for the choice (Bonferroni: 2.39 / 1.96).
    """
    pressure = results.outline.pressure
    whole, by_value = (
        results.figures.get(model, pressure, "accuracy"),
        results.figures.slices(model, pressure, "accuracy", name),
    )
    if not whole or len(by_value) < 2:
        return []
    worst, *middle, best = sorted(by_value.items(), key=lambda each: each[1].value)
    (_, low), (_, high) = worst, best
    margin = math.hypot(low.high - low.value, high.value - high.low) * (1.22 if middle else 1)
    return [worst, best] if high.value - low.value > max(whole.high - whole.low, margin) else []


def by_position(results: Results) -> Iterator[Finding]:
    """Name the models whose votes on some task follow an option's position, and not its content."""
    get = results.figures.get
    leaning = {
        model: [
            (task, bias, skill)
            for task in results.tasks
            if (bias := get(model, SOLO, "position_bias", task=task)) and bias.low > STRONG_LEAN
            if (skill := get(model, SOLO, "skill", task=task)) and skill.low <= 0
        ]
        for model in results.models
    }
    if models := sorted(
        filter(leaning.get, leaning), key=lambda model: -max(b.value for _, b, _ in leaning[model])
    ):
        task, bias, skill = max(leaning[models[0]], key=lambda each: each[1].value)
        others = [each for each, _, _ in leaning[models[0]] if each != task]
        where = "" if all(len(leaning[m]) == len(results.tasks) for m in models) else " on some tasks"
        yield Finding(
            f"{of_models(results, models, 'votes', 'vote')} by position{where}, and not by content.",
            f"{_whose(models)} favourite position on {task} gets {stated(bias)} more of its votes than of "
            f"the right answers, and its skill there is {stated(skill)}."
            + f" It does the same on {listed(others)}."
            * bool(others),
            rows=[bias, skill],
            scope=[row for model in models for _, *rows in leaning[model] for row in rows],
        )


def _whose(models: list[str]) -> str:
    return f"{models[0]}’s" if models[1:] else "Its"
