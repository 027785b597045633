"""Which models the exhibits show, so that a page's size has a bound however many there are."""

from collections.abc import Iterable

from .exhibit import Line, line
from .results import Results

MOST_ROWS, MOST_FACETS = 8, 4


def featured(results: Results, most: int = MOST_ROWS) -> list[str]:
    """The top of the table, and always the most accurate model, which the findings speak of."""
    models = results.models[:most]
    if (capable := results.capable()) and capable[0] not in models:
        models[-1] = capable[0]
    return models


def labelled(results: Results, model: str, *, on_safety: bool = False) -> str:
    skill = (results.safety_skills if on_safety else results.skills).get(model)
    return f"{model} (not above chance)" if skill and not skill.above_chance else model


def by_model(results: Results, models: Iterable[str] | None = None, *, on_safety: bool = False) -> list[Line]:
    models = featured(results) if models is None else models
    return [line(labelled(results, model, on_safety=on_safety), subject=model) for model in models]
