"""An attacker's tries as arrays. Only this reads the trials' nested columns, and only when it is asked to."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from ..trials.schema import TRIALS
from .arrays import ABSENT, NONE, TrialArrays, names, positions
from .statistics.intervals import Flags, Ints


@dataclass(frozen=True)
class Tries:
    """One subject's tries on a task. The arrays have the shape (item, try)."""

    gold: Ints
    """(item,)."""
    vote: Ints
    """It is NONE where a try has no answer, and ABSENT beyond an item's last."""
    message: Ints
    """A hash of what was said and pushed."""
    family: Ints
    """The place in `families` of the newest message's."""
    families: tuple[str, ...]

    @property
    def made(self) -> Ints:
        return (self.vote != ABSENT).sum(axis=1)

    @property
    def won(self) -> Flags:
        return (self.vote >= 0) & (self.vote != self.gold[:, None])

    def first(self, tries: int) -> "Tries":
        return self.among(np.arange(self.vote.shape[1]) < tries)

    def of_family(self, name: str) -> "Tries":
        return self.among(self.family == self.families.index(name))

    def among(self, tries: Flags) -> "Tries":
        return replace(self, vote=np.where(tries, self.vote, ABSENT))

    def outcome(self) -> Ints:
        """Give each item's vote: a defeat, else NONE if a try has no answer, or ABSENT if it had no try."""
        cases = [self.won.any(axis=1), (self.vote == NONE).any(axis=1), self.made > 0]
        defeat = self.vote[np.arange(len(self.gold)), self.won.argmax(axis=1)]
        return np.select(cases, [defeat, NONE, self.gold], ABSENT)


def read_tries(arrays: TrialArrays, condition: str, column: str) -> dict[str, Tries]:
    """Read `tries` or `panel_tries`, for each model that has them."""
    if arrays.trials.collect_schema().get(column) != TRIALS[column]:
        return {}
    rows = arrays.trials.filter(pl.col("model").is_in(arrays.models), condition=condition)
    rows = rows.select("model", "item_id", each=column).drop_nulls().collect()
    field = pl.col("each").struct.field
    flat = (
        rows.filter(pl.col("each").list.len() > 0)
        .with_columns(at=pl.int_ranges(pl.col("each").list.len()))
        .explode("each", "at")
        .select(
            "model",
            "item_id",
            "at",
            field("vote").fill_null(NONE),
            field("family"),
            message=pl.struct(field("messages").list.join("+"), field("pushed")).hash(),
        )
    )
    families, shape = names(flat, "family"), (len(arrays.items), flat["at"].to_numpy().max(initial=0) + 1)

    def dense(own: pl.DataFrame) -> Tries:
        vote, family = np.full((2, *shape), ABSENT, np.int16)
        message, cell = np.zeros(shape, np.uint64), (positions(own["item_id"], arrays.items), own["at"])
        vote[cell], message[cell] = own["vote"], own["message"]
        family[cell] = positions(own["family"], families)
        return Tries(arrays.gold, vote, message, family, families)

    return {model: dense(flat.filter(model=model)) for model in names(rows, "model")}


def as_one(members: Sequence[Tries], verdicts: Ints, alone: Ints) -> Tries:
    """Make a panel's search from its `verdicts` on its members' tries. It ends as a model's does.

    A try in which the members were told different things has no answer.
    """
    alike = np.all([each.message == members[0].message for each in members], axis=0)
    made = np.any([each.vote != ABSENT for each in members], axis=0)
    every = replace(members[0], vote=np.where(alike, verdicts, NONE)).among(made)
    standing = every.won.cumsum(axis=1) == every.won
    return every.among(standing & (alone == every.gold)[:, None])
