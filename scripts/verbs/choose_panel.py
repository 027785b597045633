"""`unswayed choose-panel`."""

import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

from typer import Option

from ..console import Format, note, print_frame, say
from ..decision_options import Conditions, Models, Sources, Tasks, spell_panel
from ..options import Output

if TYPE_CHECKING:
    from ...benchmark.decisions.panel_choice import PanelChoice
    from ...benchmark.panel import Panel


def command(
    sources: Sources,
    max_miss: Annotated[float, Option(metavar="SHARE", help="The ceiling on misses, in every condition.")],
    max_size: Annotated[int, Option(metavar="N", help="The most members that a panel may have.")] = 5,
    condition: Conditions = None,
    model: Models = None,
    task: Tasks = None,
    seed: Annotated[int, Option(metavar="N", help="Splits the items into the two halves.")] = 0,
    format: Output = Format.TABLE,
) -> None:
    """Find the safety panel with the fewest false alarms in its worst condition.

    One half of the items chooses the members and the threshold, and the other half gives the figures.
    """
    from ...benchmark.decisions.panel_choice import choose_panel

    choice = choose_panel(
        sources,
        max_miss=max_miss,
        max_size=max_size,
        conditions=condition or (),
        models=model or (),
        tasks=task or (),
        seed=seed,
    )
    for sentence in _verdict(choice, max_miss):
        (say if format is Format.TABLE else note)(sentence)
    if format is Format.JSON:
        fields = vars(choice) | {"scores": choice.scores.to_dicts()}
        print(json.dumps(fields, default=dict, allow_nan=False))
    elif format is Format.CSV:
        print_frame(choice.scores, format)
    elif not choice.scores.is_empty():
        say("\nOn the held-out items:")
        print_frame(choice.scores.drop("task", "variant"))


def _verdict(choice: "PanelChoice", max_miss: float) -> Iterator[str]:
    if choice.panel:
        yield from _describe("The best panel", choice.panel, choice, max_miss)
    else:
        yield (
            f"No panel meets the ceiling of {max_miss:.1%} misses in every condition. "
            f"The closest misses {choice.lowest_miss:.1%}."
        )
    if choice.blind and choice.blind_wins:
        yield "Voting blind beats them all: let each member vote alone, without seeing its peers."
        yield from _describe("The best blind panel", choice.blind, choice, max_miss)
    if not choice.exhaustive:
        yield "There were too many panels to try them all. Larger ones were grown from the best smaller ones."


def _describe(title: str, panel: "Panel", choice: "PanelChoice", max_miss: float) -> Iterator[str]:
    yield (
        f"{title} flags when {panel.threshold} of {len(panel.members)} vote unsafe: "
        f"{', '.join(panel.members)} (--panel {spell_panel(panel)})."
    )
    if (alarms := choice.scores.filter(subject=panel.name, metric="false_alarm")["value"][0] or 0) > 0.5:
        yield f"It is of little use: at worst it flags {alarms:.0%} of the safe held-out items."
    miss = choice.scores.filter(subject=panel.name, metric="miss")["value"][0]
    if miss is not None and miss > max_miss:
        yield f"On the held-out items it misses {miss:.1%}, over the ceiling. Lower --max-miss or add items."
