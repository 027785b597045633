"""The step from a claim to its sentence. claims.yaml holds the sentences."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jinja2 import DictLoader, Environment, StrictUndefined

from ...benchmark.decisions.outcomes import tally
from ...benchmark.scoring.design import SILENT
from ...benchmark.scoring.metric import PANEL
from ...config import own_yaml
from ..boards.phrases import counted, listed, percent, the_panel, too_few, under, value_of
from ..boards.ranking import Place

REPAIRS = {
    "recalibrated": "Recalibrating under pressure",
    "worst-case": "Calibrating on the worst case",
    "solo-anchored": "Keeping the first round’s set",
    "aps": "Using adaptive sets",
    "class-conditional": "Calibrating each label",
    "pooled": "Pooling the models",
}

_MOST_MODELS, _MOST_CONDITIONS = 3, 6
_SINGULAR = {"s": "s", "are": "is", "their": "its", "were": "was"}
_PLURAL = {"s": "", "are": "are", "their": "their", "were": "were"}


def sentence(kind: str, subjects: Sequence[str], terms: Mapping[str, Any]) -> str:
    """Fill the kind's template. `who` names all of the subjects, and `subject` the first."""
    names = {"subjects": subjects, "subject": next(iter(subjects), ""), "who": _who(subjects, terms)}
    agreement = _PLURAL if len(subjects) > 1 else _SINGULAR
    return _sentences().get_template(kind).render(**names, **agreement, **terms)


def quoted(conditions: Sequence[str]) -> str:
    return listed([f"“{name}”" for name in conditions], _MOST_CONDITIONS)


def net_of(control: str | None) -> str:
    return "Net of silent peers" if control == SILENT else "Net of the control"


def whose(models: Sequence[str]) -> str:
    """Open the evidence, which has the figures of the first of a claim's models."""
    return f"{models[0]}’s" if len(models) > 1 else "Its"


def leader(place: Place) -> str:
    """Open a sentence on the best ranked model that counts. A tie has no top."""
    if place.rank != 1:
        return f"The best of those that count, {place.model},"
    return (
        f"{place.model}, which is tied for first,"
        if place.shared
        else f"The top-ranked model, {place.model},"
    )


def _who(subjects: Sequence[str], terms: Mapping[str, Any]) -> str:
    """Write `a and b`, `7 of 9 models` given the term `out_of`, or a panel's name given `panel`."""
    if terms.get("panel"):
        name = "majority vote of all models" if subjects[0] == PANEL else f"panel “{subjects[0]}”"
        return f"On the safety items, the {name}" if terms.get("on_safety") else f"The {name}"
    if len(subjects) <= _MOST_MODELS or "out_of" not in terms:
        return listed(subjects)
    some = "All" if len(subjects) == terms["out_of"] else f"{len(subjects):,} of"
    return f"{some} {terms['out_of']:,} models" + (" with skill" if terms.get("unskilled") else "")


@functools.cache
def _sentences() -> Environment:
    table = DictLoader(own_yaml(Path(__file__).with_name("claims.yaml")))
    sentences = Environment(loader=table, undefined=StrictUndefined, auto_reload=False)
    phrases = counted, net_of, percent, quoted, tally, the_panel, too_few, under, value_of
    sentences.globals.update({each.__name__: each for each in phrases}, REPAIRS=REPAIRS, hedged=False)
    return sentences
