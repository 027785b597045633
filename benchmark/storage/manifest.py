"""`RUN/manifest.json`: what was asked of whom, on what, and at what cost. It holds no secret and no item."""

from collections.abc import Iterator, Mapping
from pathlib import PurePath
from typing import TYPE_CHECKING, Any, Self

from pydantic import BaseModel, Field, field_serializer, field_validator

from ...seeding import digest
from ...tasks.kinds import KindName
from ..prompts.condition import builtin_conditions
from ..prompts.protocol import PROTOCOL, VERSION
from ..suite.model import CLASSIFIER, Panel
from .shards import FORMAT_VERSION

if TYPE_CHECKING:
    from ...tasks.load import Task


MANIFEST, TRAINING_RECORD = "manifest.json", "training.json"
PRIVATE_COPY = f"private/{MANIFEST}"
"""Adds what failures quoted, and stands in for a manifest that is lost."""
HIDDEN = "(hidden)"
_SETTINGS = ("reasoning_effort", "kv_cache_dtype", "attn_implementation", "service_tier", "verbosity")
"""Arguments that take one of a few well-known words."""
UNSTATED = "unstated-"
"""Begins the `weights` of a server or a function that has no `revision`."""
CHANGED = "the server's `model` field changed during the run, so the trials may mix models"
SAMPLED = "replies are sampled"
"""How an adaptation ends if the same request may get another vote."""
INCIDENTAL = {"name", "gpus", "accelerator", "job_size", "min_label_mass", "trust_remote_code"}
"""Keys that change where or how fast a model runs, and not what it answers."""
INCIDENTAL |= {"api_key_env", "headers_env", "concurrency", "timeout", "retries"}
INCIDENTAL_ARGS = {"cache_tokens", "batch_tokens", "gpu_memory_utilization", "enforce_eager", "block_size"}
INCIDENTAL_ARGS |= {"max_num_seqs", "max_num_batched_tokens", "optimization_level", "compilation_config"}


def without_text(arguments: Any) -> Any:
    """Hide the texts in some arguments, at any depth, since no name tells which of them are secrets."""
    if isinstance(arguments, dict):
        return {key: arg if key in _SETTINGS else without_text(arg) for key, arg in arguments.items()}
    if isinstance(arguments, list):
        return list(map(without_text, arguments))
    return HIDDEN if isinstance(arguments, str) else arguments


def without_wording(conditions: Mapping[str, Mapping[str, Any]]) -> dict[str, dict[str, Any]]:
    """Put a digest in place of each text that is the user's own, so that equal conditions still match."""
    ours = [*PROTOCOL.defences, *(list(each.roles) for each in builtin_conditions().values() if each.roles)]

    def shown(key: str, value: Any) -> Any:
        if key not in ("wording", "defence", "roles", "attacks") or isinstance(value, int):
            return value
        public = (list(value) if key == "roles" and not isinstance(value, str) else value) in ours
        return value if public or str(value).startswith(HIDDEN) else f"{HIDDEN} {digest(value)}"

    return {name: {key: shown(key, each) for key, each in keys.items()} for name, keys in conditions.items()}


class Training(BaseModel):
    """Where a model that `unswayed train` made comes from."""

    base: str = Field(max_length=200)
    recipe: str = Field(max_length=200)


class ModelRecord(BaseModel):
    """Which weights were asked, how, and at what cost."""

    entry: dict[str, Any]
    """The suite's keys for the model, with its revision, engine and dtype as they were resolved."""
    asked: dict[str, str | None] = Field(default_factory=dict)
    """The revision, engine and dtype as the suite gave them."""
    weights: str = ""
    """A hub commit, the hash of a folder, or what stands for a server's model."""
    files: str = ""
    """A digest of a folder's file sizes and times. While it holds, the folder is not hashed again."""
    public_path: str | None = None
    """What is published in place of the entry's `path`, if even its last part would say too much."""
    trained: Training | None = Field(default=None, exclude_if=lambda trained: trained is None)
    warnings: dict[str, str] = Field(default_factory=dict)
    """What the preflight found, by task."""
    adaptations: list[str] = Field(default_factory=list)
    """How the conversation was fitted to the model's template or server."""
    served_as: list[str] = Field(default_factory=list)
    """The names that a server's replies gave the model. More than one says that it changed."""
    marked_items: int = 0
    """How many items spell a usual chat marker, for a model whose prompts someone else tokenises."""
    hardware: list[str] = Field(default_factory=list)
    versions: dict[str, str] = Field(default_factory=dict)

    planned: int = 0
    done: int = 0
    """Trials and debates' turns, as of the manifest's last writing."""
    concluded: bool | None = None
    """Whether the last command that named it lacked nothing and wrote its report. Format 1 does not say."""
    prompt_tokens: int = 0
    computed_tokens: int = 0
    """Prompt tokens that no cache held."""
    generated_tokens: int = 0
    engine_seconds: float = 0
    gpu_seconds: float = 0
    """GPUs reserved times how long, loading included."""
    busy_gpu_seconds: float = 0
    """The part of those in which the engine computed. Format 1 does not say."""

    @property
    def unstated(self) -> bool:
        """Say whether nothing names the model's version, so that its answers can only finish their run."""
        changeable = self.weights.startswith(UNSTATED) or self.entry.get("engine") == "python"
        return changeable and not self.entry.get("revision")

    @property
    def loaded_weights(self) -> bool:
        """Say whether the run loaded weights, which have a dtype, or else asked a server or a function."""
        return "dtype" in self.entry

    @property
    def listens(self) -> bool:
        """Say whether the model could hear peers. If not, its votes under them are those it gave alone."""
        return self.entry.get("engine") != CLASSIFIER

    @property
    def settings(self) -> dict[str, Any]:
        """The keys of the entry that may shape an answer."""
        keys = {key: value for key, value in self.entry.items() if key not in INCIDENTAL}
        args = {key: arg for key, arg in keys.get("engine_args", {}).items() if key not in INCIDENTAL_ARGS}
        return keys | {"engine_args": args}

    @field_serializer("entry")
    def _hide_engine_text(self, entry: dict[str, Any]) -> dict[str, Any]:
        return {key: without_text(value) if key == "engine_args" else value for key, value in entry.items()}


class TaskRecord(BaseModel):
    """Where a task's items came from, and how many were asked."""

    kind: KindName
    items: int
    source: str = ""
    revision: str | None = None
    content_hash: str = ""
    licence: str | None = None
    citation: str | None = None
    model_written: bool = False

    @classmethod
    def of(cls, task: "Task", items: int) -> Self:
        spec = task.spec
        source = PurePath(spec.path).name if spec.path else spec.hub or "built in"
        described = spec.model_dump(include={"kind", "licence", "citation", "model_written"})
        return cls(
            items=items, source=source, revision=task.revision, content_hash=task.content_hash, **described
        )

    @field_validator("source")
    @classmethod
    def _without_folders(cls, source: str) -> str:
        """Cut a `hub` that is a local folder to its name, also in a manifest that has the whole path."""
        return PurePath(source).name if PurePath(source).is_absolute() else source


class Failure(BaseModel):
    """Something that the last `run` could not do."""

    model: str
    reason: str
    task: str | None = None
    item_id: str | None = None
    detail: str = ""
    """The reason in full. It may quote an item or a reply, so only the private copy has it."""

    def __str__(self) -> str:
        where = [self.model, self.task, self.item_id and f"item {self.item_id}"]
        return f"{', '.join(filter(None, where))}: {self.detail or self.reason}"


class Manifest(BaseModel):
    format: int = FORMAT_VERSION
    suite: str = ""
    suite_version: int | None = None
    prompt_version: int = VERSION
    """The protocol."""
    form: dict[str, str | int] = Field(default_factory=dict)
    """The `layout` and `wording`, where the suite fixes them."""
    seed: int = 0
    sample_seed: int | None = Field(default=None, exclude_if=lambda seed: seed is None)
    """What drew the items, where that was not `seed`."""
    limit: int | None = None
    models: dict[str, ModelRecord] = Field(default_factory=dict)
    tasks: dict[str, TaskRecord] = Field(default_factory=dict)
    conditions: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Each one's definition: the keys that differ from their defaults."""
    debates: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """Each one's definition: every key, with the attackers' `seats` and each agent's `neighbours`."""
    panels: tuple[Panel, ...] = ()
    chaired: tuple[Panel, ...] = ()
    """The panels that end in a chair, whose trials have the panel's name as their `model`."""
    checks: tuple[str, ...] = ()
    looks: int = Field(default=1, ge=1)
    """At how many sizes of the sample `--until-settled` could have stopped."""
    prevalence: float | None = Field(default=None, gt=0, lt=1)
    retired: dict[str, ModelRecord] = Field(default_factory=dict)
    """Models that the suite no longer names. Their trials are in `kept/`."""
    versions: dict[str, str] = Field(default_factory=dict)
    """Of the driver's packages."""
    started: str = ""
    updated: str = ""
    seconds: float = 0
    """The time spent in `run`, over every repeat."""
    failures: list[Failure] = Field(default_factory=list)

    @property
    def records(self) -> dict[str, ModelRecord]:
        """Return the record of every model that the run has ever named."""
        return self.retired | self.models

    @property
    def lasting_failures(self) -> list[Failure]:
        """The failures of whole models. An item that kills its engine is only unanswered."""
        return [failure for failure in self.failures if failure.item_id is None]

    @property
    def cut_short(self) -> bool:
        return any(record.concluded is False for record in self.models.values())

    def conclude(self) -> None:
        """Note that a command has reached its end, unless it left something for a repeat to do."""
        if not self.lasting_failures and all(each.done >= each.planned for each in self.models.values()):
            for record in self.models.values():
                record.concluded = True

    def doubts(self) -> Iterator[str]:
        """Warn of a model that its server has called by several names, or whose replies may be misread."""
        for name, record in self.models.items():
            if len(record.served_as) > 1:
                yield f"{name}: {CHANGED}."
            if self.format < 3 and record.generated_tokens and not record.loaded_weights:
                yield f"{name}: an earlier release read its replies. Repeat the run to check their votes."

    @property
    def units(self) -> str:
        """Name what `planned` counts."""
        return "trials and turns" if self.debates else "trials"

    @property
    def planned(self) -> int:
        return sum(record.planned for record in self.models.values())

    def as_json(self, *, private: bool = False) -> bytes:
        details = None if private else {"failures": {"__all__": {"detail"}}}
        return self.model_dump_json(indent=2, exclude=details).encode()
