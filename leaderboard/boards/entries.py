"""A run on a leaderboard, and whether two runs are one study, or cannot be compared at all."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ...benchmark.decisions.scores import other_prompts
from ...benchmark.scoring.design import CELLS, RIGHT, WRONG, Design
from ...benchmark.storage.manifest import without_wording
from ...benchmark.storage.run import Run
from ...benchmark.suite.suite import builtin_suites
from ...errors import InputError
from ..submissions.audits import verification
from ..submissions.curation import Retirement
from ..submissions.key import BUILT_IN
from ..submissions.limits import is_packed
from .phrases import counted, form_of

Retired = Mapping[tuple[Path, str], Retirement]
"""The retirement of each model that has one, by its run's folder and its name."""


@dataclass(frozen=True, eq=False)
class Entry:
    run: Run
    items: dict[str, frozenset[tuple[str, int | None]]]
    design: Design
    verified: dict[str, str]
    """Whether each model has been audited."""
    retired: dict[str, Retirement] = field(default_factory=dict)
    """Either all of an entry's models are retired, or none is."""

    @classmethod
    def of(cls, run: Run) -> "Entry":
        if chaired := run.manifest.chaired:
            raise InputError(
                f"{run.location} has the chaired panel {chaired[0].name!r}, which would pass for a model on "
                "a leaderboard. Use `unswayed report`, or repeat the run without `chair`"
            )
        rows = run.trials().select("task", "item_id", "gold").unique().collect()
        by_task = rows.partition_by("task", as_dict=True, include_key=False)
        items = {str(task): frozenset(each.iter_rows()) for (task,), each in by_task.items()}
        design = Design(tuple(run.manifest.conditions), without_wording(run.manifest.conditions), {})
        return cls(run, items, design, verification(run))

    def split(self, retired: Retired) -> Iterator["Entry"]:
        """Yield the entry of the run's current models, and that of its retired ones, if it has any."""
        folder, manifest = Path(self.run.location).expanduser().resolve(), self.run.manifest
        gone = {model: retired[folder, model] for model in self.verified if (folder, model) in retired}
        if not gone:
            yield self
            return
        for models, why in (([model for model in self.verified if model not in gone], {}), (gone, gone)):
            if records := {model: manifest.models[model] for model in models}:
                run = replace(self.run, manifest=manifest.model_copy(update={"models": records}))
                yield replace(self, run=run, verified={m: self.verified[m] for m in models}, retired=why)

    def on(self, tasks: Collection[str]) -> "Entry":
        """Narrow the entry to some of its tasks."""
        records = {name: task for name, task in self.run.manifest.tasks.items() if name in tasks}
        run = replace(self.run, manifest=self.run.manifest.model_copy(update={"tasks": records}))
        return replace(self, run=run, items={task: own for task, own in self.items.items() if task in tasks})

    @cached_property
    def submitted(self) -> bool:
        """Say whether anyone could have sent the run in. No debate, live panel or built-in study is taken."""
        manifest = self.run.manifest
        accepted = manifest.suite in BUILT_IN or manifest.suite not in ("", *builtin_suites())
        together = manifest.debates or any(map(self.design.live_panel, self.design.conditions))
        return accepted and not together and is_packed(self.run.location)

    @property
    def counted(self) -> set[str]:
        """Return the tasks that figures rest on: those not model-written, if there are any."""
        written = {name for name, task in self.run.manifest.tasks.items() if task.model_written}
        return set(self.items) - written or set(self.items)

    @property
    def study(self) -> tuple[object, ...]:
        """Its tasks, and whether it has each push, the KAIROS cells and debates."""
        pushes = [
            name if name in self.design.conditions else self.design.named(name) for name in (WRONG, RIGHT)
        ]
        return self.counted, pushes, any(map(self.design.named, CELLS)), bool(self.run.manifest.debates)


def same_study(first: Entry, second: Entry) -> bool:
    """Say whether two runs ask one question.

    A suite with other conditions is a further study, if both were submitted or they share a model.
    """
    ours, theirs = first.run.manifest, second.run.manifest
    asked = [{*each.conditions, *each.debates} for each in (ours, theirs)]
    further = ours.suite != theirs.suite and asked[0] != asked[1]
    own = not (first.submitted and second.submitted) and ours.models.keys().isdisjoint(theirs.models)
    return first.study == second.study and (own or not further)


def difference(first: Entry, second: Entry) -> str | None:
    """Say in a sentence what keeps the second run off the first one's board, if anything.

    A board has one set of prompts, and measures each study once.
    """
    ours, theirs = first.run.manifest, second.run.manifest

    def unlike(what: str, there: object, here: object) -> str:
        return f"It has {what} {there}, where the main board has {here}."

    if bool(first.retired) != bool(second.retired):
        return "Its entries are retired."
    prompts = other_prompts([ours, theirs])
    if "prompt_version" in prompts:
        return unlike("the prompts of protocol", theirs.prompt_version, f"protocol {ours.prompt_version}")
    if "form" in prompts:
        return unlike("the", *(form_of(each.form) or "usual mix of forms" for each in (theirs, ours)))
    if not same_study(first, second):
        return None
    if "seed" in prompts:
        return unlike("items and pushes drawn with the seed", theirs.seed, ours.seed)
    for task in sorted(first.items.keys() & second.items.keys()):
        here, there = first.items[task], second.items[task]
        if len(here) != len(there):
            cause = " A run is incomplete." if first.run.missing() or second.run.missing() else ""
            return unlike(f"{counted(len(there), 'item')} of", task, f"{len(here):,}") + cause
        hashes = {each.tasks[task].content_hash for each in (ours, theirs) if task in each.tasks} - {""}
        if here != there or len(hashes) > 1:
            return f"It has other items or gold answers in {task}."
    for name in sorted(ours.conditions.keys() & theirs.conditions.keys()):
        if first.design.definitions[name] != second.design.definitions[name]:
            return f"It defines the condition “{name}” in another way."
    for name in sorted(ours.debates.keys() & theirs.debates.keys()):
        if ours.debates[name] != theirs.debates[name]:
            return f"It defines the debate “{name}” in another way."
    return None
