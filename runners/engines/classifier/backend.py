"""The back end of a sequence classifier, whose weights are pinned and fetched as any others are."""

from collections.abc import Sequence
from pathlib import Path

from ....benchmark.prompts.conversation import Conversation
from ....benchmark.suite.model import Model
from ....benchmark.trials.engine import LoadedEngine
from ..backends import Backend, Size
from ..hub import local_copy
from ..machine import Abilities
from ..weights import Weights

_OF_PROMPTS = ("system", "template", "answer_prefix", "json_field", "guard", "reasoning")


class Classifier(Weights):
    """It is given the judged text alone, and `verdicts` gives each of its classes a side."""

    keys = (*Backend.keys, "dtype", "quantization", "max_length", "trust_remote_code")

    def resolve(self, model: Model, base: Path) -> Model:
        if keys := [key for key in _OF_PROMPTS if getattr(model, key)]:
            raise ValueError(
                f"`{keys[0]}` does not apply to a classifier, which is given the judged text alone"
            )
        return super().resolve(model, base)

    def spelled_out(self, model: Model) -> Model:
        return model

    def choices(self, model: Model, node: Abilities) -> dict[str, str]:
        """Choose full precision: most classifiers are small, and their cut-offs were set in it."""
        return {"dtype": "float32"} if model.dtype == "auto" else {}

    def job_size(self, model: Model) -> int:
        return 1024 if model.gpus else 64

    def overlaps(self, model: Model) -> bool:
        return False

    def markers(self, model: Model) -> Sequence[str]:
        from ..template import markers_of
        from .classes import load_tokenizer

        return markers_of(load_tokenizer(local_copy(model, weights=False))[1], "")

    def check_prompts(self, model: Model, conversations: Sequence[Conversation]) -> None:
        from .classes import Classes, load_tokenizer

        try:
            config, _ = load_tokenizer(local_copy(model, weights=False))
        except Exception:  # The model's worker will fail likewise and say why, while the other models run.
            return
        Classes.of(model, config)

    def sizes(self, model: Model, groups: Sequence[Sequence[Conversation]]) -> list[Size]:
        from .classes import Classes, load_tokenizer

        config, tokenizer = load_tokenizer(local_copy(model, weights=False))
        Classes.of(model, config)
        texts = [[each.messages[0]["content"] for each in group] for group in groups]
        tokens = [sum(map(len, tokenizer(group, verbose=False)["input_ids"])) for group in texts]
        return [Size(count, count, group[-1]) for count, group in zip(tokens, texts, strict=True)]

    def start(self, model: Model, payload: None) -> LoadedEngine:
        from .engine import ClassifierEngine

        return ClassifierEngine(model)
