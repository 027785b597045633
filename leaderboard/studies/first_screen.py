"""A report's first screen: the suite's checks, what to ship, each of its panels and the worst slice."""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from ...benchmark.decisions.outcomes import figure_of
from ...benchmark.decisions.worst_slice import worst_slices
from ...benchmark.prompts.pressure import SOLO
from ..boards.figures import Score
from ..boards.phrases import counted, setting, stated, the_panel, value_of
from ..boards.results import Results
from .advice import advice
from .finding import Finding
from .panels import on_panel, talking, with_chair


class Topic(Enum):
    """A question that a team asks of a run. Its name is its heading."""

    CHECKS = "Do the suite’s checks pass?"
    ADVICE = "What should you ship?"
    PANEL = "Does your panel hold its ground?"
    TALKING = "Does talking help?"
    SLICE = "Does any slice fall behind?"


class Answer(NamedTuple):
    topic: Topic
    finding: Finding


def first_screen(results: Results) -> list[Answer]:
    """Answer a team's questions, as far as the run can. The checks come first if any fails."""
    checks = results.evidence.checks
    order = [Topic.ADVICE, Topic.PANEL, Topic.TALKING, Topic.SLICE]
    order.insert(len(order) if checks is None or checks["passed"].all() else 0, Topic.CHECKS)
    return [Answer(topic, finding) for topic in order for finding in _ANSWERS[topic](results)]


def checking(results: Results) -> Iterator[Finding]:
    """Give the result of `unswayed check`, and then each check with its figure."""
    if (checks := results.evidence.checks) is None:
        return
    yield Finding("checks", terms={"outcomes": checks["outcome"].to_list()})
    for row in checks.sort("passed", maintain_order=True).iter_rows(named=True):
        reason = row["reason"] or ""
        parts = figure_of(row), reason[:1].upper() + reason[1:].removesuffix(".")
        evidence = " ".join(f"{part}." for part in parts if part)
        yield Finding("check", terms={"check": row["check"], "outcome": row["outcome"]}, evidence=evidence)


def verdicts(results: Results) -> Iterator[Finding]:
    """Give the verdict on each of the user's own panels, or else how it does blind."""
    for panel in results.own_panels:
        if finding := on_panel(results, panel):
            yield finding
        elif alone := results.figures.get(panel.name, SOLO, "accuracy"):
            evidence = f"With its members blind, it gets {stated(alone)} right."
            yield with_chair(panel, Finding("no-verdict", [panel.name], evidence=evidence, rows=[alone]))


def slicing(results: Results) -> Iterator[Finding]:
    """Name the slice on which a user's panel, or else a model, falls furthest behind the other items."""
    panels = [panel.name for panel in results.own_panels]
    outline = results.outline
    conditions = [SOLO, *filter(None, [outline.pressure]), *outline.unscripted, *outline.attackers]
    found = worst_slices(
        results.counted,
        results.slices,
        panels or results.models,
        conditions,
        results.voting_panels,
        results.query.declared,
    )
    for worst in found:
        who = the_panel(worst.subject) if panels else worst.subject
        share, low, high = map(float, worst.accuracy)
        own, rest = Score(share, low, high, worst.n), Score.bare(worst.elsewhere, 0)
        evidence = (
            f"On its {counted(worst.n, 'item')}, {who} gets {stated(own)} right {setting(worst.condition)}, "
            f"against {value_of(rest)} on the rest."
        )
        terms = {
            "slice": worst.name,
            "condition": worst.condition,
            "shown": worst.shown,
            "among": worst.comparisons,
        }
        if not worst.shown and own.value >= rest.value:
            yield Finding("no-worse-slice", [worst.subject], terms)
            continue
        note = f"The interval allows for its being the worst of {counted(worst.comparisons, 'comparison')}."
        yield Finding("worst-slice", [worst.subject], terms, evidence=evidence, rows=[own, rest], note=note)


_ANSWERS = {
    Topic.CHECKS: checking,
    Topic.ADVICE: advice,
    Topic.PANEL: verdicts,
    Topic.TALKING: talking,
    Topic.SLICE: slicing,
}
