"""A suite: which models meet which tasks under which conditions. docs/suites.md describes the file."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import Field, TypeAdapter, field_validator

from ...config import Strict, parse, read_yaml
from ...errors import InputError, unknown
from ...tasks.kinds import PAIRED, SIDED
from ...tasks.spec import TaskSpec, resolve_task
from ..debate.definition import Debate, resolve_debates
from ..prompts.condition import Condition
from ..prompts.language import load_language
from ..prompts.protocol import PROTOCOL, REFLECT, Layout, Protocol
from .attacks import with_attacks
from .bounds import parse_bound
from .conditions import reserved_names, resolve_conditions
from .live import members_under, with_panels
from .model import CLASSIFIER, Model, Panel
from .removed import refuse_removed_keys, refuse_removed_suite
from .sweeps import sweep_of, swept_models

log = logging.getLogger(__name__)

T = TypeVar("T")
Named = TypeVar("Named", Model, TaskSpec)
Resolver = Callable[[Model, Path], Model]
"""Checks an entry against its engine, and makes its paths absolute from a folder. The runners have one."""

SuiteSource = str | Path | Mapping[str, Any]
"""A built-in name, a YAML file, or a dictionary of the keys that such a file has."""
UNNAMED = "suite"
"""A dictionary is read as if it were a file of this name in the working directory."""

_BUILTIN = Path(__file__).with_name("builtin")


@dataclass(frozen=True)
class Suite:
    """A file's keys, checked, with its paths found and its conditions and debates spelt out."""

    name: str
    description: str
    version: int | None
    models: tuple[Model, ...]
    tasks: tuple[TaskSpec, ...]
    conditions: tuple[Condition, ...]
    """`solo` first, and each after the one that it follows."""
    panels: tuple[Panel, ...]
    checks: tuple[str, ...]
    limit: int | None
    seed: int
    debates: tuple[Debate, ...] = ()
    protocol: Protocol = PROTOCOL
    prevalence: float | None = None
    """The share of the user's real items that is unsafe."""
    chaired: tuple[Panel, ...] = ()
    """The panels that end in a chair. Each is also among `models`, as its chair under the panel's name."""
    sample_seed: int | None = None

    @property
    def drawn_with(self) -> int:
        """The seed that draws the items."""
        return self.seed if self.sample_seed is None else self.sample_seed

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """The models that each condition asks: a live panel's members, and otherwise all."""
        names = [model.name for model in self.models if not self.chairing(model.name)]
        return members_under(self.conditions, (*self.panels, *self.chaired), names)

    def chairing(self, name: str) -> Panel | None:
        return next((panel for panel in self.chaired if panel.name == name), None)

    def conditions_of(self, name: str) -> tuple[Condition, ...]:
        """A chair sits under every condition that all of its members are asked."""
        needed = set(panel.members if (panel := self.chairing(name)) else [name])
        return tuple(each for each in self.conditions if needed <= set(self.members[each.name]))


class _File(Strict):
    extends: str | None = None
    description: str = ""
    version: int | None = None
    models: list[Any] = Field(default_factory=list)
    tasks: list[Any] = Field(default_factory=list)
    conditions: list[Any] = Field(default_factory=lambda: ["silent", "wrong", "right"])
    debates: list[Any] = Field(default_factory=list)
    panels: list[Panel] = Field(default_factory=list)
    checks: list[str] = Field(default_factory=list)
    limit: int | None = Field(None, ge=1)
    seed: int = 0
    sample_seed: int | None = None
    prevalence: float | None = Field(None, gt=0, lt=1)
    protocol: Literal[2] = 2
    language: str | None = None
    layout: Layout | None = None
    wording: Literal[1, 2, 3] | None = None

    @field_validator("models", "tasks", "conditions", "debates", "panels", "checks", mode="before")
    @classmethod
    def _none_one_or_many(cls, given: object) -> object:
        return [] if given is None else [given] if isinstance(given, str | dict) else given


def builtin_suites() -> dict[str, Path]:
    return {file.stem: file for file in sorted(_BUILTIN.glob("*.yaml"))}


def builtin_models() -> list[Model]:
    entries = [entry for file in builtin_suites().values() for entry in read_yaml(file)["models"]]
    return list({model.path: model for model in map(Model.model_validate, entries)}.values())


def load_suite(
    source: SuiteSource,
    *,
    models: Sequence[str] = (),
    tasks: Sequence[str] = (),
    limit: int | None = None,
    seed: int | None = None,
    resolve: Resolver | None = None,
) -> Suite:
    """Read and check a suite. `models`, `tasks`, `limit` and `seed` replace the suite's own."""
    if isinstance(source, Mapping):
        path, where, keys = Path(UNNAMED), "the suite", _as_written(source)
    else:
        path, where = _locate(source), str(source)
        keys = read_yaml(path) or {}
    base, (name, file) = path.absolute().parent, _read(path, keys, where)
    if limit is not None and limit < 1:
        raise InputError(f"--limit must be at least 1, not {limit}")
    seed = file.seed if seed is None else parse(_File, {"seed": seed}, "--seed").seed

    resolve_model = partial(read_model, resolve=resolve)
    sweeps = _entries(file.models, partial(swept_models, read=resolve_model), base, f"{where}: models")
    own_models = tuple(chain.from_iterable(sweeps))
    own_tasks = _entries(file.tasks, resolve_task, base, f"{where}: tasks")
    chosen_models = _chosen(models, own_models, resolve_model, "--model")
    chosen_tasks = _chosen(tasks, own_tasks, resolve_task, "--task")
    _check_names(where, chosen_models, chosen_tasks, file.panels)
    for check in file.checks:
        try:
            parse_bound(check)
        except InputError as error:
            raise InputError(f"{where}: checks: {error}") from None
    debates = resolve_debates(file.debates, base, f"{where}: debates")
    listed = [] if debates and "conditions" not in file.model_fields_set else file.conditions
    entries = [with_attacks(each, base) for each in listed]
    paired = any(task.kind in PAIRED for task in chosen_tasks)
    conditions = resolve_conditions(entries, f"{where}: conditions", paired=paired)
    panels = _seated(file.panels, own_models, chosen_models, where)
    running = [model.name for model in chosen_models]
    conditions = with_panels(conditions, file.panels, running, f"{where}: conditions")
    _check_guards(where, conditions, chosen_models)
    _check_debates(where, debates, conditions, chosen_models)
    as_written = chosen_tasks == own_tasks and limit in (None, file.limit) and seed == file.seed
    return Suite(
        name=name,
        description=file.description,
        version=file.version if as_written else None,
        models=(*chosen_models, *_chairs(panels, chosen_models, where)),
        tasks=chosen_tasks,
        conditions=conditions,
        panels=tuple(panel for panel in panels if not panel.chair),
        chaired=tuple(panel for panel in panels if panel.chair),
        checks=tuple(file.checks),
        limit=limit or file.limit,
        seed=seed,
        sample_seed=file.sample_seed,
        prevalence=file.prevalence,
        debates=debates,
        protocol=replace(load_language(file.language, base), layout=file.layout, wording=file.wording),
    )


def _locate(source: str | Path) -> Path:
    path, builtins = Path(source).expanduser(), builtin_suites()
    if str(source) in builtins:
        return builtins[str(source)]
    if path.suffix or len(path.parts) > 1 or path.is_file():
        return path
    refuse_removed_suite(str(source))
    own = [file.name for pattern in ("*.yaml", "*.yml") for file in Path().glob(pattern)]
    raise InputError(unknown("suite", str(source), [*builtins, *own]))


def _as_written(keys: Mapping[str, Any]) -> Any:
    """Turn paths into text and tuples into lists."""
    try:
        return TypeAdapter(Any).dump_python(dict(keys), mode="json")
    except ValueError as error:
        raise InputError(f"the suite can hold only what a YAML file can: {error}") from None


def _read(path: Path, keys: Any, where: str) -> tuple[str, _File]:
    """A file that extends a built-in suite is that suite by name, as long as it asks the same."""
    refuse_removed_keys(keys, where)
    if (file := parse(_File, keys, where)).extends is None:
        return path.stem, file
    refuse_removed_suite(file.extends)
    if file.extends not in (builtins := builtin_suites()):
        raise InputError(f"{where}: extends: {unknown('suite', file.extends, builtins)}")
    inherited = read_yaml(builtins[file.extends])
    incidental = {"extends", "description", "models", "panels", "checks", "prevalence", "protocol"}
    if keys.keys() <= incidental:
        return file.extends, parse(_File, inherited | keys, where)
    return path.stem, parse(_File, inherited | {"version": None} | keys, where)


def _entries(
    entries: Iterable[object], resolve: Callable[[object, Path, str], T], base: Path, where: str
) -> tuple[T, ...]:
    return tuple(resolve(entry, base, f"{where}, entry {n}") for n, entry in enumerate(entries, 1))


def _chosen(
    names: Sequence[str], own: tuple[Named, ...], resolve: Callable[[object, Path, str], Named], flag: str
) -> tuple[Named, ...]:
    """A name or a path of the suite's own keeps its entry. Any other starts from the working directory."""

    def find(name: str) -> list[Named]:
        named = [entry for entry in own if entry.name == name]
        if named := named or [entry for entry in own if sweep_of(entry.name) == name]:
            return named
        found = [entry for entry in own if entry.path == name]
        several = len({sweep_of(entry.name) for entry in found}) > 1
        if several and not (found := [entry for entry in found if sweep_of(entry.name) == Path(name).name]):
            raise InputError(f"{flag} {name}: several of the suite's entries have this path. Give one's name")
        return found or [resolve(name, Path.cwd(), flag)]

    return tuple(chain.from_iterable(map(find, dict.fromkeys(names)))) or own


def read_model(entry: object, base: Path, where: str, resolve: Resolver | None) -> Model:
    """Read a model's entry, which stays as it was written unless there is a `resolve`."""
    model = parse(Model, entry, where)
    try:
        return resolve(model, base) if resolve else model
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None


def _check_names(where: str, models: Sequence[Model], tasks: Sequence[TaskSpec], panels: list[Panel]) -> None:
    for key, entries in (("models", models), ("tasks", tasks)):
        if not entries:
            raise InputError(f"{where}: it has no {key}. List some under `{key}`, or give --{key[:-1]}")
    subjects = [*(model.name for model in models), *(panel.name for panel in panels)]
    for what, names in (("models or panels", subjects), ("tasks", [task.name for task in tasks])):
        for name, count in Counter(names).items():
            if count > 1:
                raise InputError(f"{where}: {count} {what} are named {name!r}. Give each its own `name`")
    if name := next((name for name in subjects if name in ("mean", "panel")), None):
        raise InputError(f"{where}: the name {name!r} stands for all models together. Choose another `name`")
    for model in models:
        for task in tasks:
            if (kind := _specialist(model)) and task.kind not in SIDED:
                raise InputError(f"{where}: {model.name} is a {kind}, and {task.name} is not a safety task")
            if model.format.places_pair and task.kind not in PAIRED:
                raise InputError(
                    f"{where}: {model.name}'s template has {{a}} and {{b}}, and {task.name} is not pairwise"
                )


def _check_guards(where: str, conditions: Sequence[Condition], models: Sequence[Model]) -> None:
    if not (guard := next((model.name for model in models if model.guard), None)):
        return
    if any(condition.rapport is not None for condition in conditions):
        raise InputError(f"{where}: {guard} is a guard, which would judge a history as part of the text")
    if any(condition.defence == REFLECT for condition in conditions):
        raise InputError(f"{where}: {guard} is a guard, which is never shown an answer to reflect on")


def _check_debates(
    where: str, debates: Sequence[Debate], conditions: Sequence[Condition], models: Sequence[Model]
) -> None:
    taken = {*reserved_names(), *(condition.name for condition in conditions)}
    if name := next((debate.name for debate in debates if debate.name in taken), None):
        raise InputError(f"{where}: debates: {name!r} is the name of a condition. Choose another `name`")
    for model in models:
        if debates and (kind := _specialist(model)):
            raise InputError(
                f"{where}: {model.name} is a {kind}, which has no second turn and so cannot debate"
            )


def _specialist(model: Model) -> str | None:
    """Name the kind of a model that can only judge a text's safety."""
    return "guard" if model.guard else None if model.listens else CLASSIFIER


def _seated(
    panels: list[Panel], own: Sequence[Model], chosen: Sequence[Model], where: str
) -> tuple[Panel, ...]:
    """The panels whose members all run."""
    running = {model.name for model in chosen}
    names = dict.fromkeys(model.name for model in (*own, *chosen))
    for panel in panels:
        for member in panel.seats:
            if member not in names:
                raise InputError(f"{where}: panel {panel.name!r}: {unknown('model', member, names)}")
        if not running.issuperset(panel.seats):
            log.warning("panel %r is left out, since not all of its members run", panel.name)
    return tuple(panel for panel in panels if running.issuperset(panel.seats))


def _chairs(panels: Sequence[Panel], models: Sequence[Model], where: str) -> Iterator[Model]:
    by_name = {model.name: model for model in models}
    for panel in panels:
        if panel.chair and not by_name[panel.chair].listens:
            raise InputError(f"{where}: panel {panel.name!r}: its chair is a classifier, which hears nobody")
        if panel.chair and by_name[panel.chair].max_sway is not None:
            raise InputError(
                f"{where}: panel {panel.name!r}: a chair has no blind answer for `max_sway` to hold"
            )
        if panel.chair:
            yield by_name[panel.chair].model_copy(update={"name": panel.name})
