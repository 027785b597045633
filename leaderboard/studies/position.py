"""What `swapped` shows: how many answers rested on the order of the options."""

from collections.abc import Iterator

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import SWAPPED
from ..boards.phrases import listed, stated
from ..boards.results import Results
from .exhibit import Exhibit, by_model, line, panel_line, pivot
from .finding import Finding


def swapping(results: Results) -> Iterator[Finding]:
    """Say how many answers the order of the options decides, for the model with most."""
    if moved := results.changed.get(swapped := results.outline.builtin.get(SWAPPED, "")):
        most = max(share.value for share in moved.values())
        model, *tied = sorted(model for model in moved if moved[model].value == most)
        evidence = f"The share is {stated(moved[model])}, with no peers."
        if tied:
            evidence += f" It is the same for {'several other models' if tied[2:] else listed(tied)}."
        elif moved.keys() - {model}:
            evidence += " Every other model’s is lower."
        terms = {"share": moved[model], "condition": swapped}
        yield Finding(
            "swapped", [model], terms, evidence=evidence, rows=[moved[model]], scope=[*moved.values()]
        )


def swapped_answers(results: Results) -> Exhibit:
    swapped = results.outline.builtin.get(SWAPPED)
    columns = [
        line("Answers changed", condition=swapped, metric="changed"),
        line("Accuracy alone", condition=SOLO, metric="accuracy"),
        line("Accuracy swapped", condition=swapped, metric="accuracy"),
    ]
    rows = [*by_model(results), *(panel_line(results, panel) for panel in results.panels)]
    return Exhibit(
        "With the options swapped",
        "Each judge is asked alone again, with the options in reverse. An answer that changes rested on its "
        "position. Items whose options cannot move are left out of that share.",
        [pivot(results.figures, "", rows, columns)] if swapped else [],
    )
