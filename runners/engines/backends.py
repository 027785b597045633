"""A back end is everything that depends on a model's `engine`. Each is a `Backend`, listed in `BACKENDS`."""

import importlib
import logging
import secrets
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from ...benchmark.prompts.conversation import Conversation
from ...benchmark.storage.manifest import UNSTATED, Manifest, ModelRecord
from ...benchmark.suite.model import Model
from ...benchmark.trials.engine import CHARACTERS_A_TOKEN, LoadedEngine, ModelError
from ...errors import InputError, unknown
from . import machine
from .votes import find_answer

log = logging.getLogger(__name__)

BACKENDS = {
    "auto": ".weights:Weights",
    "vllm": ".weights:Vllm",
    "torch": ".weights:Torch",
    "classifier": ".classifier.backend:Classifier",
    "openai": ".openai.engine:Served",
    "python": ".python.backend:Function",
}
"""Each `engine` with its class, as MODULE:CLASS. They are imported on use."""


class Pinning(NamedTuple):
    """What a back end may consult while it pins a model."""

    run: Manifest
    """The run as it was left, which is empty if it is new."""
    unchanged: set[str]
    """Those of `path`, `revision` and `adapter` that the suite gives as it did then."""
    refresh: bool
    """Whether to ask the hub, and not just its cache."""


class Size(NamedTuple):
    """What some conversations cost, and the last of them as the model is shown it."""

    tokens: float
    distinct_tokens: float
    prompt: str


class Backend(ABC):
    """A kind of engine. Only `pin` and `start` have no default.

    The driver imports every back end, so one that needs a heavy library imports it in `start`.
    """

    keys: tuple[str, ...] = ("gpus", "accelerator")
    """The keys that it takes, beside those that every back end does."""
    on_nodes = True
    """Whether replicas reserve GPUs or cores. If not, one client runs beside the driver."""
    opaque = False
    """Whether someone else's program answers. It tokenises for itself, and can change unseen."""
    may_be_instant = False
    """Whether its answers may cost less than a job does, so that quick jobs are worth joining."""

    def resolve(self, model: Model, base: Path) -> Model:
        """Make the entry's paths absolute from `base`. A `ValueError` refuses the entry."""
        return model

    def spelled_out(self, model: Model) -> Model:
        """Add what the entry's own files say before it is pinned, as an adapter's folder names its base."""
        return model

    @abstractmethod
    def pin(self, model: Model, record: ModelRecord, pinning: Pinning) -> Model:
        """Set `record.weights` to the version that will answer, and return the entry that names it."""

    def whereabouts(self, model: Model) -> set[str]:
        """Name the keys that `record.weights` stands in for, which may change without voiding a trial."""
        return set()

    def recorded(self, entry: dict[str, Any]) -> dict[str, Any]:
        """Remove from an entry what the manifest must not hold."""
        return entry

    def is_settled(self, model: Model) -> bool:
        """Say whether the entry leaves nothing for `choices` to decide."""
        return True

    def choices(self, model: Model, node: machine.Abilities) -> dict[str, str]:
        """Decide the keys that are left to `auto`, for a node that would run the model."""
        return {}

    def job_size(self, model: Model) -> int:
        """Say how many items make a job, unless the entry does."""
        return 128 if model.gpus else 8

    def markers(self, model: Model) -> Sequence[str]:
        """List the special tokens that its engine keeps a text from acting as. It may load a tokenizer."""
        return ()

    def check_prompts(self, model: Model, conversations: Sequence[Conversation]) -> None:
        """Raise a `ModelError` if an answer could not be read. The driver asks before it takes a GPU."""
        return

    def sizes(self, model: Model, groups: Sequence[Sequence[Conversation]]) -> list[Size]:
        """Measure each group for a dry run. With no tokenizer, tokens are estimated from characters."""
        texts = [[_as_text(conversation) for conversation in group] for group in groups]
        tokens = [sum(map(len, group)) / CHARACTERS_A_TOKEN for group in texts]
        return [Size(count, count, "".join(group[-1:])) for count, group in zip(tokens, texts, strict=True)]

    def follow_ups(self, model: Model, conversations: Sequence[Conversation]) -> list[Conversation]:
        """List the further requests that these might take, for the most that a dry run can cost."""
        return []

    def still_reads(self, model: Model, conversation: Conversation, row: Mapping[str, Any]) -> bool:
        """Say whether an `opaque` model's reply, stored by an earlier release, gets the same vote now."""
        if row["generated"] is None:
            return True
        answer = find_answer(row["generated"], conversation)
        return row["vote"] == (answer and conversation.options[answer.option])

    def payload(self, model: Model, record: ModelRecord) -> Any:
        """Gather what only the driver has and `start` needs, such as a key. It is never stored."""
        return None

    def fetch(self, model: Model, *, refresh: bool = False) -> Model:
        """Download what this machine lacks, and return the entry that names the local copy."""
        return model

    def downloads(self, model: Model) -> bool:
        """Say whether `fetch` may take long, and so is worth beginning while another model computes."""
        return False

    def tuned(self, payload: Any, models: Sequence[Model], tokens: float) -> Any:
        """Suit a payload to the `models` that one load will serve, and to its work in prompt `tokens`."""
        return payload

    @abstractmethod
    def start(self, model: Model, payload: Any) -> LoadedEngine:
        """Load the fetched model on a worker. A `ModelError` says that trying again would not help."""

    def load_key(self, model: Model) -> str | None:
        """Digest what a load depends on. Entries with one key may `follow` each other."""
        return None

    def follow(self, model: Model, before: Model, engine: Any) -> LoadedEngine:
        """Start on the weights of `before`'s `engine`, which is spent. After an error it is loaded afresh."""
        raise NotImplementedError

    def shares_process(self, model: Model) -> bool:
        """Say whether the model may follow another in one process, and leave nothing behind for the next."""
        return False

    def overlaps(self, model: Model) -> bool:
        """Say whether it starts a `LocalEngine` that leaves the cores free to prepare other jobs."""
        return False

    def hardware(self, model: Model) -> str:
        """Describe what the started model runs on."""
        return machine.hardware(model.gpus or 0, machine.cores())


def unstated_version(model: Model, record: ModelRecord, pinning: Pinning, source: str = "") -> str:
    """Name the version of a model with no `revision`. Only a run that was left unfinished keeps its own."""
    if record.unstated and record.weights.endswith(source):
        whole = all(other.done >= other.planned for other in pinning.run.models.values())
        concluded = whole if record.concluded is None else record.concluded
        if not concluded and len(record.served_as) <= 1:
            return record.weights
        log.info("%s is asked afresh, since it can change. State a `revision` to reuse it", model.name)
    record.served_as = []
    return UNSTATED + secrets.token_hex(4) + source


def backend(engine: str) -> Backend:
    module, _, name = BACKENDS[engine].partition(":")
    return getattr(importlib.import_module(module, __package__), name)()


def resolve_model(model: Model, base: Path) -> Model:
    """Check an entry against its back end, and make its paths absolute from `base`."""
    if model.engine not in BACKENDS:
        raise ValueError(f"engine: {unknown('value', model.engine, BACKENDS)}")
    for key in model.model_dump(exclude_defaults=True):
        takers = [engine for engine in BACKENDS if key in backend(engine).keys]
        if takers and model.engine not in takers:
            if len(takers) == 1:
                raise ValueError(f"`{key}` needs `engine: {takers[0]}`")
            raise ValueError(f"`{key}` does not apply to `engine: {model.engine}`")
    return backend(model.engine).resolve(model, base)


def start_engine(model: Model, payload: Any = None) -> LoadedEngine:
    """Fetch what this machine lacks of a settled model, and load it."""
    own = backend(model.engine)
    return own.start(own.fetch(model), payload)


def follow_engine(model: Model, before: Model, engine: LoadedEngine) -> LoadedEngine:
    """Start a model on the weights that `engine` loaded for `before`, which has the same `load_key`."""
    own = backend(model.engine)
    return own.follow(own.fetch(model), own.fetch(before), engine)


@contextmanager
def as_bad_input() -> Iterator[None]:
    """Raise a `ModelError` as an `InputError`, where no other model's work goes on without this one."""
    try:
        yield
    except ModelError as error:
        raise InputError(str(error)) from None


def _as_text(conversation: Conversation) -> str:
    turns = [f"[{message['role']}]\n{message['content']}" for message in conversation.messages]
    return "\n".join([*turns, f"[assistant]\n{conversation.prefill}"])
