"""The plan: for each model and task, which trials are wanted and which of them are missing."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress
from typing import ClassVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

from ...tasks.item import SAFE, UNSAFE, Item
from ..prompts.condition import Condition
from ..prompts.conversation import PromptFormat
from ..prompts.protocol import PROTOCOL, Protocol
from .attack import Seat, WriterFunction
from .fingerprint import NO_VOTE, Hashes, answer_hash, fingerprints, setup_hash, voting_hash
from .job import TrialJob
from .live import Hearing
from .schema import HAS_FAILED, IS_SIDED, TRIAL_TABLE, StoredTable, cell_name
from .trial import CRASHED, ERROR, OK, TOO_LONG, Trial, Try
from .verdicts import least_odds
from .work import Done, Stands


@dataclass(frozen=True)
class TrialCell:
    """A `Cell` of trials. Its masks have a row for each condition, and a column for each item."""

    table: ClassVar[StoredTable] = TRIAL_TABLE

    model: str
    identity: str
    format: PromptFormat
    task: str
    items: Sequence[Item]
    hashes: Hashes
    """The items' hashes, computed once for all models."""
    conditions: tuple[Condition, ...]
    seed: int
    pool: tuple[Item, ...] = ()
    """The items that histories are made of."""
    protocol: Protocol = PROTOCOL
    hearings: Mapping[str, Hearing] = field(default_factory=dict)
    """What the model is told of the other members, for each live condition. A classifier has none."""
    stands: Stands | None = None
    seat: Seat | None = None
    writers: Mapping[str, WriterFunction] = field(default_factory=dict)
    """For each condition whose `attacks` are a function, that function."""
    searched: pl.DataFrame | None = None
    """Stored trials of any budget, whose tries need not be asked again."""

    @property
    def name(self) -> str:
        return cell_name(self.model, self.task)

    @property
    def chairs(self) -> bool:
        return self.seat == "chair"

    @property
    def names(self) -> list[str]:
        return [condition.name for condition in self.conditions]

    def __len__(self) -> int:
        return len(self.conditions) * len(self.items)

    def match(self, stored: pl.DataFrame) -> NDArray[np.int64]:
        """Find for each condition and item the first row of `stored` that is that very trial, or -1."""
        rows = np.full((len(self.conditions), len(self.items)), -1)
        # Earlier releases could store a vote on a prompt of the very length that its server cuts to.
        tokens, status = pl.col("prompt_tokens"), pl.col("status")
        cut = (status == OK) & tokens.is_in(tokens.filter(status == TOO_LONG).implode()).fill_null(False)
        usable = stored.with_row_index("row").filter(~HAS_FAILED, ~cut, _voted_at(self.format.cutoff))
        if usable.is_empty():
            return rows
        known, first = np.unique(usable["fingerprint"].to_numpy(), return_index=True)
        row_of = usable["row"].to_numpy().astype(np.int64)[first]
        hashes, votes = stored["fingerprint"].to_numpy(), _answer_hashes(stored)
        by_name = {condition.name: rows[n] for n, condition in enumerate(self.conditions)}
        for condition in self.conditions:
            setup = setup_hash(self.identity, condition, self.seed, self.pool, self.protocol)
            setup ^= voting_hash(condition, self.format, self.seat)
            if condition.follows is None:
                wanted, can_be = fingerprints(setup, self.hashes), True
            else:
                prior = by_name[condition.follows]
                wanted, can_be = fingerprints(setup, hashes[prior], votes[prior]), prior >= 0
            if hearing := self.hearings.get(condition.name):
                wanted, can_be = wanted ^ hearing.hashes, can_be & hearing.known
            at = np.searchsorted(known, wanted).clip(max=len(known) - 1)
            by_name[condition.name][:] = np.where((known[at] == wanted) & can_be, row_of[at], -1)
        return rows

    def begun(self, done: Done) -> bool:
        return bool((done.any(axis=0) & ~done.all(axis=0)).any())

    def jobs(self, done: Done, stored: pl.DataFrame, size: int) -> Iterator[TrialJob]:
        unfinished = np.logical_not(done.all(axis=0))
        begun = [item.id for item in compress(self.items, unfinished & done.any(axis=0))]
        stored = stored.filter(pl.col("item_id").is_in(begun), pl.col("condition").is_in(self.names))
        rows_of: dict[str, list[int]] = defaultdict(list)
        for row, item_id in enumerate(stored["item_id"]):
            rows_of[item_id].append(row)
        searched = {} if self.searched is None else self.searched.partition_by("item_id", as_dict=True)
        for start in range(0, len(self.items), size):
            items = tuple(compress(self.items[start : start + size], unfinished[start : start + size]))
            rows = [row for item in items for row in rows_of.get(item.id, ())]
            trials = tuple(Trial(**row) for row in stored[rows].iter_rows(named=True))
            if items:
                earlier = [searched[item.id,] for item in items if (item.id,) in searched]
                yield replace(self.job(items, trials), tries=_tries_in(earlier))

    def job_count(self, done: Done, size: int) -> int:
        return len(set(np.flatnonzero(~done.all(axis=0)) // size))

    def probe(self, items: int) -> TrialJob:
        """A team's own attacker may cost something, so the built-in one stands in."""
        return replace(self.job(self.items[:items]), writers={})

    def rehearsal(self, items: int) -> tuple[TrialJob, float]:
        return self.probe(items), max(1, len(self.items) / items)

    def job(self, items: Sequence[Item], done: tuple[Trial, ...] = ()) -> TrialJob:
        """Make the job that asks `items` everything but the trials that are `done`."""
        setting = (self.conditions, self.format, self.seed, self.identity)
        heard = {
            (item.id, condition): hearing.on(self._places[item.id])
            for condition, hearing in self.hearings.items()
            for item in items
        }
        rest = (done, self.pool, self.protocol, heard, self.seat, self.writers)
        return TrialJob(self.model, self.task, tuple(items), *setting, *rest)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {item.id: place for place, item in enumerate(self.items)}


def _tries_in(searched: Sequence[pl.DataFrame]) -> dict[int, Try]:
    lists = (
        each for trials in searched for name in ("tries", "panel_tries") for each in trials[name].to_list()
    )
    return {
        each["key"]: each for tries in lists for each in tries or () if each["status"] not in (ERROR, CRASHED)
    }


def _voted_at(cutoff: float | None) -> pl.Expr:
    """Say whether a stored trial has the vote that `cutoff` gives it, and so need not be asked again."""
    if cutoff is None:
        return pl.col("overruled").ne_missing(True)
    logprobs = pl.col("logprobs")
    safe, unsafe = (logprobs.list.get(side, null_on_oob=True).fill_null(-math.inf) for side in (SAFE, UNSAFE))
    agrees = (unsafe - safe > least_odds(cutoff)) == (pl.col("vote") == UNSAFE)
    return (agrees | logprobs.is_null() | ~IS_SIDED | pl.col("max_sway").is_not_null()).fill_null(True)


def _answer_hashes(trials: pl.DataFrame) -> Hashes:
    words = {word: answer_hash(0, word) for word in trials["word"].drop_nulls().unique()}
    worded = trials["word"].replace_strict(words, default=None, return_dtype=pl.Int64)
    return worded.cast(pl.Int64).fill_null(trials["vote"]).fill_null(NO_VOTE).to_numpy()
