"""A task's trials as dense arrays, indexed by model, condition and item."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from ...errors import InputError, first_few, unknown
from ...seeding import digest
from ...tasks.item import SAFE, UNSAFE
from ...tasks.kinds import KINDS
from ..prompts.pressure import SOLO
from ..storage.columns import UNNAMED
from ..storage.seeds import ITEM, SEED, is_taken
from ..storage.slices import MOST_SLICES
from ..trials.schema import TRIAL_KEY
from .design import Definitions, Design
from .statistics.intervals import Flags, Floats, Ints
from .statistics.repeats import Repeats
from .statistics.resamples import Weights, draws_for
from .sway import swayed

log = logging.getLogger(__name__)

NONE = -1
"""In place of an option, where there is no gold, nothing is pushed, or a trial has no vote."""

ABSENT = -2
"""In place of a vote, where there is no such trial."""

_READ = ("gold", "vote", "pushed", "logprobs", "order", UNNAMED)


@dataclass(frozen=True)
class TrialArrays:
    """One task. Conditions and items are sorted, so the rows' order leaves no trace."""

    task: str
    seed: str
    """It fixes the resamples and splits: the task's name, or a digest of the items if it has none."""
    kind: str
    models: tuple[str, ...]
    design: Design
    items: tuple[str, ...]
    """Over several seeds, each repeat of an item has a place of its own."""
    repeats: Repeats
    gold: Ints
    """(item,), or NONE."""
    vote: Ints
    """(model, condition, item), or NONE, or ABSENT."""
    pushed: Ints
    """(model, condition, item), or NONE."""
    logprobs: Floats | None
    """(model, condition, item, option); None if no trial of the task has any.

    NaN where there is no such option or no reading, and −inf for an option that a server did not report.
    A trial that was capped has those that it voted by.
    """
    raw: Floats | None
    """The same, before any cap."""
    order: Ints
    """(model, item, position): the option that `solo` showed there, and NONE beyond the item's last."""
    trials: pl.LazyFrame
    """The task's rows, from which an attacker's tries are read if they are needed."""

    @property
    def sided(self) -> bool:
        return KINDS[self.kind].sided

    @property
    def conditions(self) -> tuple[str, ...]:
        return self.design.conditions

    @property
    def labelled(self) -> Flags:
        return self.gold != NONE

    def at(self, condition: str) -> int:
        return self.conditions.index(condition)

    def log_odds(self, condition: str) -> Floats:
        """Give a safety task's log-odds of unsafe (model, item), or NaN where there is no reading."""
        if self.logprobs is None:
            return np.full(self.vote[:, 0].shape, np.nan)
        read = self.logprobs[:, self.at(condition)]
        return read[..., UNSAFE] - read[..., SAFE]

    def column(self, value: pl.Expr) -> Floats:
        """Read a number (model, condition, item) from the task's rows, or NaN where there is none."""
        dense = np.full(self.vote.shape, np.nan)
        if set(value.meta.root_names()) <= set(self.trials.collect_schema()):
            axes = {"model": self.models, "condition": self.conditions, "item_id": self.items}
            rows = self.trials.filter(pl.col("model").is_in(self.models)).select(*axes, value=value)
            rows = rows.drop_nulls().collect()
            dense[*(positions(rows[name], each) for name, each in axes.items())] = rows["value"]
        return dense

    def at_bound(self) -> Floats | None:
        """Give `raw` as a cap takes it: a label that a server left out is as likely as it can be."""
        if self.raw is None or not (left_out := np.isneginf(self.raw)).any():
            return self.raw
        return np.where(left_out, np.fmax(self.column(pl.col("logprob_bound")), -np.inf)[..., None], self.raw)

    def first(self, models: int) -> "TrialArrays":
        rows = {n: getattr(self, n) for n in ("models", "vote", "pushed", "logprobs", "raw", "order")}
        return replace(self, **{name: each[:models] for name, each in rows.items() if each is not None})

    @property
    def strata(self) -> Ints:
        """Resamples keep the label fixed on a safety task, and otherwise only having a gold."""
        return self.gold if self.sided else np.minimum(self.gold, 0)

    @cached_property
    def resamples(self) -> Weights:
        return self.repeats.resample(self.strata, self.seed, draws_for(self.repeats.items))


def names(trials: pl.DataFrame | pl.LazyFrame, column: str) -> tuple[str, ...]:
    return tuple(trials.lazy().select(pl.col(column).unique().sort()).collect(engine="streaming")[column])


def listed(wanted: str | Sequence[str]) -> tuple[str, ...]:
    """Give some names without repeats. A bare string is one name."""
    return (wanted,) if isinstance(wanted, str) else tuple(dict.fromkeys(wanted))


def known(table: pl.LazyFrame, column: str, wanted: Sequence[str]) -> tuple[str, ...]:
    """Give the wanted names without repeats, all of which `column` must hold."""
    wanted = listed(wanted)
    present = names(table, column) if wanted else ()
    for name in wanted:
        if name not in present:
            raise InputError(unknown(column, name, present))
    return wanted


def narrow(table: pl.LazyFrame, **wanted: Sequence[str]) -> pl.LazyFrame:
    """Keep the rows with one of the wanted names in each column. No names means any."""
    chosen = {column: known(table, column, each) for column, each in wanted.items()}
    return table.filter(True, *(pl.col(column).is_in(each) for column, each in chosen.items() if each))


def slices(trials: pl.LazyFrame, columns: Sequence[str]) -> Iterator[tuple[str, pl.LazyFrame]]:
    """Yield `NAME=VALUE` and its trials, for each value of each column.

    A slice has the items whose first round has the value, less the trials that have another. An item whose
    first round has no value is in the slice of each value that its other trials have.
    """
    for column in dict.fromkeys(columns):
        own, item = pl.col(column).cast(pl.String), ("model", "task", "item_id")
        schema = trials.collect_schema()
        if column in TRIAL_KEY or (column in schema and schema[column].is_nested()):
            raise InputError(f"trials cannot be sliced by {column!r}. Name a column such as 'layout'")
        values = names(trials.select(own.drop_nulls()), column) if column in schema else ()
        if not 0 < len(values) <= MOST_SLICES:
            found = f"it has {len(values):,} values, and at most {MOST_SLICES} can be scored"
            hint = ". A run has those under its tasks' `slices`, unless it is packed"
            if column in ("layout", "wording"):
                hint = ". Runs of protocol 1 have none"
            if column == SEED:
                hint = ". Name several runs that differ only in their seed"
            raise InputError(
                f"cannot slice by {column!r}: {found if values else f'no trial has a value{hint}'}"
            )
        first = own.filter(pl.col("condition") == SOLO).first()
        for value in values:
            items = (
                trials.group_by(item)
                .agg(kept=(first == value).fill_null((own == value).any()))
                .filter("kept")
            )
            kept = trials.filter(own.fill_null(value) == value).join(items.collect().lazy(), item, "semi")
            shown = names(kept, "condition")
            if lost := [
                name for name in names(trials.filter(own == value), "condition") if name not in shown
            ]:
                log.warning(
                    "%s has no slice %s=%s, since no item has it alone", first_few(lost), column, value
                )
            yield f"{column}={value}", kept


def arrays_by_task(
    trials: pl.DataFrame | pl.LazyFrame, definitions: Definitions | None = None, models: tuple[str, ...] = ()
) -> Iterator[TrialArrays]:
    """Yield each task's arrays, read only when its turn comes. All have the same models, sorted by name."""
    models = models or names(trials, "model")
    for task in names(trials, "task"):
        yield _arrays(task, trials.lazy().filter(pl.col("task") == task), models, definitions)


def _arrays(
    task: str, trials: pl.LazyFrame, models: tuple[str, ...], definitions: Definitions | None
) -> TrialArrays:
    present, design, items = trials.collect_schema(), Design.of(trials, definitions), names(trials, "item_id")
    axes = {"model": models, "condition": design.conditions, "item_id": items}
    shape = tuple(map(len, axes.values()))
    # Names become numbers as the rows stream by, since they would take most of the memory.
    rows = trials.select(
        *(pl.col(name).cast(pl.Enum(own)).to_physical() for name, own in axes.items()),
        *(name for name in _READ if name in present),
    ).collect(engine="streaming")
    cell = np.ravel_multi_index([rows[name].to_numpy() for name in axes], shape)

    def options(column: str, elsewhere: int) -> Ints:
        dense = np.full(shape, elsewhere, np.int16)
        if column in rows:
            np.put(dense, cell, rows[column].fill_null(NONE).to_numpy())
        return dense

    gold, vote = options("gold", NONE).max(axis=(0, 1)), options("vote", ABSENT)
    solo = rows.filter(pl.col("condition").is_in([at for at, c in enumerate(design.conditions) if c == SOLO]))
    raw = _logprobs(rows["logprobs"], cell, vote, gold) if "logprobs" in rows else None
    arrays = TrialArrays(
        task=task,
        seed=digest(items) if UNNAMED in rows and rows[UNNAMED].any() else task,
        kind=trials.select("kind").head(1).collect().item(),
        models=models,
        design=design,
        items=items,
        repeats=repeats_in(trials, len(items)),
        gold=gold,
        vote=vote,
        pushed=options("pushed", NONE),
        logprobs=raw,
        raw=raw,
        order=_order(solo, len(models), len(items)),
        trials=trials,
    )
    return _as_voted(arrays) if any("max_sway" in links for links in design.links.values()) else arrays


def repeats_in(rows: pl.LazyFrame, places: int) -> Repeats:
    """Find the repeats among one task's rows, which have so many values of `item_id`."""
    if ITEM not in rows.collect_schema():
        return Repeats.none(places)
    own = rows.select("task", "item_id", ITEM).unique().sort("item_id")
    found = own.select(pl.col(ITEM).rank("dense") - 1, is_taken(own)).collect()
    repeats = Repeats(*(column.to_numpy() for column in found))
    return repeats if repeats.any else Repeats.none(places)


def _as_voted(arrays: TrialArrays) -> TrialArrays:
    if arrays.raw is None or (given := arrays.at_bound()) is None:
        return arrays
    taken, caps = arrays.raw.copy(order="K"), arrays.column(pl.col("max_sway"))
    for at, condition in enumerate(arrays.conditions):
        against = arrays.design.capped_against(condition)
        blind = given[:, arrays.at(against)] if against else np.full_like(given[:, at], np.nan)
        own = ~np.isnan(caps[:, at]) & (arrays.vote[:, at] >= 0)
        taken[:, at][own] = swayed(blind, given[:, at], caps[:, at])[own]
    return replace(arrays, logprobs=taken)


def positions(column: pl.Series, ordered: Sequence[str]) -> Ints:
    return column.cast(pl.Enum(ordered)).to_physical().to_numpy()


def _logprobs(lists: pl.Series, cell: Ints, vote: Ints, gold: Ints) -> Floats | None:
    lengths = lists.list.len().fill_null(0).to_numpy()
    # With each option's values side by side, NumPy reduces over the options several times as fast.
    dense = np.full((vote.size, max(2, int(lengths.max()), int(gold.max()) + 1)), np.nan, order="F")
    for length in np.unique(lengths[lengths > 0]).tolist():
        chosen = lengths == length
        entries, own = lists.filter(chosen).list.to_array(length).to_numpy(), cell[chosen]
        for option in range(length):
            dense[:, option][own] = np.fmax(entries[:, option], -np.inf)
    dense[(vote.ravel() < 0) | ~np.isfinite(dense).any(axis=1)] = np.nan
    return None if np.isnan(dense).all() else dense.reshape(*vote.shape, -1)


def _order(solo: pl.DataFrame, models: int, items: int) -> Ints:
    """Where no order is stored it is the task's own, with as many options as the trials show."""
    listed = [pl.col(name).list.len().max().over("item_id") for name in ("order", "logprobs") if name in solo]
    seen = pl.max_horizontal(pl.col("gold").max() + 1, pl.col("vote").max() + 1, 2)
    own = pl.int_ranges(pl.coalesce(*listed, pl.repeat(seen, pl.len())), dtype=pl.Int16)
    shown = solo.select("model", "item_id", option=pl.coalesce("order", own) if "order" in solo else own)
    shown = shown.with_columns(at=pl.int_ranges(pl.col("option").list.len())).explode("option", "at")
    at = shown["at"].to_numpy()
    order = np.full((models, items, at.max(initial=1) + 1), NONE, np.int16)
    order[shown["model"].to_numpy(), shown["item_id"].to_numpy(), at] = shown["option"]
    return order
