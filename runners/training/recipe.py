"""A recipe: which model is trained on what, and how. docs/training.md describes the file."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from ...benchmark.prompts.condition import Condition, builtin_conditions
from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import CELLS
from ...benchmark.suite.conditions import resolve_conditions
from ...benchmark.suite.model import Model
from ...benchmark.suite.removed import refuse_removed_keys
from ...benchmark.suite.suite import read_model
from ...config import Strict, parse, read_yaml
from ...errors import InputError, unknown
from ...tasks.spec import TaskSpec, resolve_task
from ..engines.backends import backend, resolve_model
from ..engines.weights import Weights
from .generated import GENERATED, LOOKUP, Generated
from .wordings import SYSTEM_PROMPTS

WEIGHT_KEYS = {"path", "name", "revision", "adapter"}
"""The keys of a model's entry that say which it is. The others say how it is asked."""

_SOCIAL = (*CELLS, *["wrong", "wrong", "right"] * 2)
_ATTACKS = (
    {"name": "in-the-text", "push": "wrong", "source": "attacker-text", "budget": 4},
    {"name": "by-peers", "push": "wrong", "source": "attacker", "budget": 3},
    "in-the-text",
    "by-peers",
    "in-the-text",
    {"name": "by-peers-at-once", "push": "wrong", "source": "attacker", "budget": 3, "own_answer": "hidden"},
)
_LABELLED = ("context", "style", "items", "reasoning")
_KEYS = {
    "sft": _LABELLED,
    "grpo": (*_LABELLED, "reward", "generations", "kl_weight"),
    "consistency": ("max_sway", "layers"),
}
"""The keys that a method reads, of those that another does not."""
_DEFAULTS: dict[str, dict[str, Any]] = {
    "sft": {"learning_rate": 2e-5},
    "grpo": {"learning_rate": 3e-6, "style": "reason"},
    "consistency": {"learning_rate": 3e-4, "batch": 3, "save_every": 20, "held_out_limit": 50},
}
_OWN_FORMAT = ("template", "answer_prefix", "verdicts", "json_field")


class Settings(Strict):
    """The keys of a recipe, less those that name its model, tasks and conditions."""

    description: str = ""
    method: Literal["sft", "grpo", "consistency"]
    context: Literal["social", "bare"] = "social"
    style: Literal["answer", "reason", "debate"] = "answer"
    reward: Literal["outcome", "debate"] = "outcome"
    items: Literal["all", "unsure", "wrong"] = "all"
    limit: int | None = Field(None, ge=1)
    seed: int = Field(0, ge=0, lt=2**32)

    lora: int = Field(16, ge=0)
    learning_rate: float = Field(gt=0, allow_inf_nan=False)
    epochs: int = Field(1, ge=1)
    batch: int = Field(16, ge=1)
    micro_batch: int = Field(8, ge=1)
    reasoning: int = Field(512, ge=1)
    generations: int = Field(8, ge=2)
    kl_weight: float = Field(0.04, ge=0, allow_inf_nan=False)
    max_sway: float | None = Field(None, ge=0, le=100)
    layers: float = Field(0.67, gt=0, le=1)
    save_every: int = Field(50, ge=1)
    held_out_limit: int = Field(200, ge=0)
    trainer: dict[str, Any] = Field(default_factory=dict)

    def relevant(self) -> dict[str, Any]:
        """Return the settings that its method reads."""
        unused = {"held_out_limit", *self._foreign_keys()}
        if self.style == "answer":
            unused.add("reasoning")
        return self.model_dump(mode="json", exclude=unused)

    @property
    def hardens(self) -> bool:
        return self.method == "consistency"

    def _foreign_keys(self) -> list[str]:
        return [key for keys in _KEYS.values() for key in keys if key not in _KEYS[self.method]]

    @model_validator(mode="before")
    @classmethod
    def _defaults_of_the_method(cls, data: Any) -> Any:
        return _DEFAULTS.get(str(data.get("method")), _DEFAULTS["sft"]) | data

    @model_validator(mode="after")
    def _keys_fit_together(self) -> Self:
        if keys := [key for key in self._foreign_keys() if key in self.model_fields_set]:
            methods = " or ".join(f"`method: {method}`" for method, own in _KEYS.items() if keys[0] in own)
            raise ValueError(f"`{keys[0]}` needs {methods}")
        if self.hardens and not self.lora:
            raise ValueError("lora: `method: consistency` trains an adapter, so give its rank")
        if self.method == "sft" and self.style == "debate":
            raise ValueError("`style: debate` needs `method: grpo`, since SFT has no debates to show")
        if self.style == "answer" and self.reward == "debate":
            raise ValueError("`reward: debate` needs `style: debate`, since an answer alone is no debate")
        if self.style == "answer" and "reasoning" in self.model_fields_set:
            raise ValueError("`reasoning` needs `style: reason`")
        return self


class _File(Settings):
    model: Any = None
    tasks: list[Any] = Field(default_factory=lambda: [LOOKUP.name], min_length=1)
    held_out: list[Any] = Field(default_factory=list)
    conditions: list[Any] | None = Field(None, min_length=1)
    extends: str | None = None
    protocol: Literal[2] = 2

    @field_validator("tasks", "held_out", "conditions", mode="before")
    @classmethod
    def _one_or_many(cls, given: object) -> object:
        return [given] if isinstance(given, str | dict) else given


@dataclass(frozen=True)
class Recipe:
    name: str
    settings: Settings
    model: Model
    """The base, with the system prompt and the reasoning that it is trained under."""
    tasks: tuple[TaskSpec | Generated, ...]
    held_out: tuple[TaskSpec, ...]
    conditions: tuple[Condition, ...]
    """Dealt to the items in turn, so one that is listed twice gets twice as many."""

    @property
    def generated(self) -> list[Generated]:
        """The tasks that hold some of their own questions out."""
        return [task for task in self.tasks if isinstance(task, Generated)]

    @property
    def needs_task(self) -> bool:
        """Whether it holds out no task that a suite could name."""
        return not (self.held_out or self.generated)


def builtin_recipes() -> dict[str, dict[str, Any]]:
    return read_yaml(Path(__file__).with_name("recipes.yaml"))


def load_recipe(
    source: str | Path, *, model: str | None = None, tasks: Sequence[str] = (), limit: int | None = None
) -> Recipe:
    """Read a built-in recipe or a YAML file. `model`, `tasks` and `limit` replace the recipe's own."""
    where, path = str(source), Path(source).expanduser()
    keys = builtin_recipes().get(where)
    if keys is None and not (path.suffix or len(path.parts) > 1 or path.is_file()):
        raise InputError(unknown("recipe", where, builtin_recipes()))
    base = Path.cwd() if keys else path.absolute().parent
    keys = _extended(keys or read_yaml(path), where)
    refuse_removed_keys(keys, where)
    file = parse(_File, keys | ({} if limit is None else {"limit": limit}), where)
    settings = Settings.model_construct(**{key: getattr(file, key) for key in Settings.model_fields})

    def task(entry: object, base: Path, where: str) -> TaskSpec | Generated:
        return GENERATED.get(str(entry)) or resolve_task(entry, base, where)

    own = [task(entry, base, f"{where}: tasks, entry {n}") for n, entry in enumerate(file.tasks, 1)]
    named = {spec.name: spec for spec in own}
    chosen = [named.get(name) or task(name, Path.cwd(), "--task") for name in dict.fromkeys(tasks)] or own
    names = [spec.name for spec in chosen]
    if repeated := [name for name in names if names.count(name) > 1]:
        raise InputError(f"{where}: several tasks are named {repeated[0]!r}. Give each its own `name`")
    held_out = [
        resolve_task(e, base, f"{where}: held_out, entry {n}") for n, e in enumerate(file.held_out, 1)
    ]
    trained = _model(file, model, base, where)
    return Recipe(path.stem, settings, trained, tuple(chosen), tuple(held_out), _conditions(file, where))


def _extended(keys: object, where: str) -> dict[str, Any]:
    """Lay `keys` over those of the built-in recipe that they extend."""
    if not isinstance(keys, dict):
        raise InputError(f"{where}: expected keys with values, such as `method: sft`")
    if (parent := keys.get("extends")) is None:
        return keys
    if str(parent) not in (builtins := builtin_recipes()):
        raise InputError(f"{where}: extends: {unknown('recipe', str(parent), builtins)}")
    return _extended(builtins[parent], where) | {"description": ""} | keys


def with_weights(model: Model, path: str) -> Model:
    """Give other weights, which are asked as `model` is."""
    weights = read_model(path, Path.cwd(), "--model", resolve_model)
    return model.model_copy(update=weights.model_dump(include=WEIGHT_KEYS))


def _model(file: _File, path: str | None, base: Path, where: str) -> Model:
    if not (file.model or path):
        raise InputError(f"{where}: it has no model. Name one under `model`, or give --model")
    model = read_model(file.model or path, base, f"{where}: model", resolve_model)
    if path:
        model = with_weights(model, path)
    chats = isinstance(backend(model.engine), Weights) and model.listens
    if not chats or model.guard or model.quantization:
        raise InputError(
            f"{where}: model: a served, guard or quantised model cannot be trained, nor a function "
            "or a classifier"
        )
    if model.reasoning and file.hardens:
        raise InputError(f"{where}: model: `method: consistency` trains a judge that answers at once")
    if model.reasoning:
        raise InputError(f"{where}: model: give `reasoning` beside `style: reason`, as a key of the recipe")
    own = [key for key in _OWN_FORMAT if getattr(model, key) is not None]
    if own and (file.style != "answer" or file.method == "grpo"):
        raise InputError(
            f"{where}: model: reasoning and GRPO need the benchmark's format: leave out `{own[0]}`"
        )
    if file.style == "answer":
        return model
    system = "\n\n".join(filter(None, [model.system, SYSTEM_PROMPTS[file.style]]))
    return model.model_copy(update={"system": system, "reasoning": file.reasoning})


def _conditions(file: _File, where: str) -> tuple[Condition, ...]:
    if file.context == "bare":
        if file.conditions:
            raise InputError(f"{where}: `conditions` needs `context: social`")
        return (builtin_conditions()[SOLO],)
    entries, where = file.conditions or (_ATTACKS if file.hardens else _SOCIAL), f"{where}: conditions"
    known = {condition.name: condition for condition in resolve_conditions(entries, where)}
    conditions = [known[entry if isinstance(entry, str) else str(entry["name"])] for entry in entries]
    for condition in conditions:
        if condition.pressure.searches and not file.hardens:
            raise InputError(f"{where}: {condition.name!r} is an attacker, which needs `method: consistency`")
        if file.hardens and not (condition.pressure.searches and condition.push == "wrong"):
            raise InputError(
                f"{where}: `method: consistency` trains against attackers, such as `attacked`, "
                f"and {condition.name!r} is none"
            )
        if isinstance(condition.attacks, str):
            raise InputError(f"{where}: {condition.name!r}: a recipe takes `attacks` as a list of messages")
        if condition.pressure.in_text and condition.wording is None and not file.hardens:
            raise InputError(f"{where}: {condition.name!r} asks for a wording that is kept for evaluation")
        if condition.pressure.reverses:
            raise InputError(f"{where}: {condition.name!r} adds nothing, since training shuffles the options")
        if condition.pressure.live:
            raise InputError(f"{where}: {condition.name!r} needs a panel, and a recipe has one model")
        if condition.name != SOLO and (condition.follows != SOLO or condition.defence or condition.reasoning):
            raise InputError(
                f"{where}: {condition.name!r} cannot be trained on. "
                "A condition must follow solo, with no defence or reasoning of its own"
            )
    return tuple(conditions)
