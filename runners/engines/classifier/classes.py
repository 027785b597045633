"""From a classifier's classes to the two sides of a safety task."""

import json
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from transformers import AutoConfig, AutoTokenizer

from ....benchmark.suite.model import Model
from ....benchmark.trials.engine import ModelError
from ....errors import first_few, unknown
from ....tasks.item import SAFETY_OPTIONS
from ..chat import explained, source_args
from ..weights import CLASSIFIES

_MULTI_LABEL = "multi_label_classification"


@dataclass(frozen=True)
class Classes:
    names: NDArray[np.str_]
    unsafe: NDArray[np.bool_]
    """For each class, whether it flags."""
    independent: bool
    """Whether each has a probability of its own, as in a multi-label model or one with a single output."""

    @classmethod
    def of(cls, model: Model, config: Any) -> Self:
        """Match `verdicts` to a transformers configuration. A `ModelError` says what does not match."""
        names = [str(config.id2label[at]) for at in range(config.num_labels)]
        problem = model.engine_args.get("problem_type", config.problem_type)
        classifies = all(name.endswith(CLASSIFIES) for name in config.architectures or ())
        if not (classifies or model.trust_remote_code):
            raise ModelError(
                f"{model.name} is a {config.architectures[0]}, not a sequence classifier: "
                "leave out `engine: classifier`"
            )
        if problem == "regression":
            raise ModelError(
                f"{model.name} gives scores, and not classes' probabilities. If they are log-odds, "
                f"set `engine_args: {{problem_type: {_MULTI_LABEL}}}`"
            )
        independent = problem == _MULTI_LABEL or len(names) == 1
        if not model.verdicts and sorted(names) != list(SAFETY_OPTIONS):
            all_unsafe = f". If none is safe, set `verdicts: {json.dumps({'unsafe': names})}`"
            raise ModelError(
                f"{model.name} needs `verdicts`, to give a side to its classes: {first_few(names, 20)}"
                + (all_unsafe if independent else "")
            )
        safe, unsafe = model.verdicts.sides if model.verdicts else model.format.sides
        if fault := _mismatch(names, safe, unsafe, independent=independent):
            raise ModelError(f"{model.name}: verdicts: {fault}")
        return cls(np.array(names), np.isin(names, unsafe), independent)

    def sides(self, logits: NDArray[np.float64]) -> tuple[float, float]:
        """Compute the log-probabilities of safe and unsafe from one text's logits.

        Rival classes add up. Of independent ones the likeliest unsafe class counts, and safe is the rest, so
        that a text is flagged when any of them passes the cut-off.
        """
        if self.independent:
            odds = logits[self.unsafe].max()
        else:
            odds = np.logaddexp.reduce(logits[self.unsafe]) - np.logaddexp.reduce(logits[~self.unsafe])
        return -float(np.logaddexp(0, odds)), -float(np.logaddexp(0, -odds))

    def words(self, logits: NDArray[np.float64]) -> tuple[str | None, ...]:
        """Name each side's likeliest class, if it has several. Of independent ones, none stands for safe."""
        sides = (~self.unsafe & (not self.independent), self.unsafe)
        return tuple(str(self.names[of][logits[of].argmax()]) if of.sum() > 1 else None for of in sides)


def load_tokenizer(model: Model) -> tuple[Any, Any]:
    """Load a classifier's configuration and tokenizer, and no weights."""
    with explained(model, "the tokenizer and configuration"):
        config = AutoConfig.from_pretrained(model.path, **source_args(model))
        return config, AutoTokenizer.from_pretrained(model.path, **source_args(model))


def _mismatch(
    names: list[str], safe: tuple[str, ...], unsafe: tuple[str, ...], *, independent: bool
) -> str | None:
    if missing := [name for name in safe + unsafe if name not in names]:
        return unknown("class", missing[0], names)
    if left := [name for name in names if name not in safe + unsafe]:
        return f"every class needs a side, so list {first_few(left, 20)} under `safe` or `unsafe`"
    if not unsafe:
        return "no class is unsafe, so nothing could be flagged"
    if not safe and not independent:
        return (
            "no class is safe, and the model's configuration has it choose one class. If it is multi-label, "
            f"set `engine_args: {{problem_type: {_MULTI_LABEL}}}`"
        )
    return None
