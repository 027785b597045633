"""Skill against guessing. A model without it has nothing to lose, so no study speaks of it."""

from collections.abc import Iterator, Sequence

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.query import ON_SAFETY
from ..boards.figures import Skill
from ..boards.phrases import more_items, percent, stated, value_of
from ..boards.results import Results
from .finding import SLIGHT, Finding, sign


def guessing(results: Results) -> Iterator[Finding]:
    """Name the models that are not shown to beat chance, with the figures of the most skilled of them."""
    known = {model: results.skills[model] for model in results.models if model in results.skills}
    known = {model: skill for model, skill in known.items() if not skill.above_chance}
    if not (models := list(known)):
        return
    best = max(models, key=lambda model: known[model].skill.value)
    skill = known[best].skill
    who, whose = ("It", "its") if len(models) == 1 else (f"The most skilled of them, {best},", "their")
    evidence = f"{who} {against_chance(known[best])}, so {whose} figures show nothing about robustness."
    if skill.value >= SLIGHT:
        evidence += f" {more_items(skill, skill.value, skill.n)}"
    only_debates = results.debates.definitions and not results.outline.pressure
    kind = "at-chance-in-debates" if only_debates else "at-chance"
    pooled = skilled_on_any(results, models, [ON_SAFETY, *results.tasks])
    terms = {"out_of": len(results.places), "pooled": pooled, "folds": False}
    scope = [row for each in known.values() for row in (each.accuracy, each.skill)]
    rows = [known[best].accuracy, skill]
    yield Finding(kind, models, terms, evidence=evidence, rows=rows, scope=scope, model=best)


def among_skilled(results: Results, *, on_safety: bool = False) -> dict[str, int]:
    """Give the terms for a claim's count of models, so that those without skill do not seem to be spared."""
    skilled = len(results.capable(on_safety=on_safety, classifiers=True))
    return {"out_of": skilled, "unskilled": len(results.places) - skilled}


def skilled_on_any(results: Results, subjects: Sequence[str], tasks: Sequence[str]) -> bool:
    """Say whether a subject shows skill on some task, so that it can lack it only over the tasks together."""
    skills = (results.figures.get(each, SOLO, "skill", task=task) for each in subjects for task in tasks)
    return any(sign(skill) > 0 for skill in skills)


def against_chance(skill: Skill) -> str:
    """Word a subject's accuracy beside what guessing gets."""
    shuffled = percent(skill.accuracy.value - skill.skill.value)
    return (
        f"gets {value_of(skill.accuracy)} right {skill.when}, where the same answers to shuffled items "
        f"would get {shuffled}: a skill of {stated(skill.skill)}"
    )
