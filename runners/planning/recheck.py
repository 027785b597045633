"""The sample of a model's stored answers that must be borne out before the rest are reused."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

import polars as pl

from ...benchmark.storage.store import Store
from ...benchmark.trials.answer import Answer, question_key
from ...benchmark.trials.plan import TrialCell
from ...benchmark.trials.trial import INVALID, OK, REFUSED, TOO_LONG, UNREADABLE, Trial
from ...benchmark.trials.verdicts import reading_of, vote_of
from ...tasks.kinds import SIDED
from ..engines.pinning import Pinned
from ..engines.recheck import Recheck, Stored

GROUP = 32
"""How many are drawn of each safety vote, of the other votes, and of the answers that have no vote."""
_ANSWERED = (OK, UNREADABLE, REFUSED, INVALID, TOO_LONG)


def draw_recheck(
    pinned: Pinned, cells: Sequence[TrialCell], store: Store, loose: Sequence[Answer]
) -> Recheck:
    """Draw from the model's trials, and from the `loose` answers of jobs that never ended.

    The draw is not seeded, so that a run which is repeated each night tests other answers each time.
    """
    found: dict[tuple, list[Callable[[], Stored]]] = defaultdict(list)
    for cell in cells:
        trials = store.current_rows(cell)
        answered = trials.with_row_index().filter(
            pl.col("status").is_in(_ANSWERED), pl.col("tries").is_null(), pl.col("max_sway").is_null()
        )
        for at, kind, vote in answered["index", "kind", "vote"].iter_rows():
            found[vote is None, vote if kind in SIDED else None].append(partial(_stored, cell, trials, at))
    for answer in (each for each in loose if each.max_tokens is None):
        order = range(len(answer.conversation.labels))
        cutoff = pinned.model.cutoff if len(order) == 2 else None
        vote = vote_of(answer.reading, order, cutoff)
        found[vote is None, vote if len(order) == 2 else None].append(
            partial(Stored, answer.conversation, answer.reading, order, cutoff)
        )
    drawn = ([make() for make in random.sample(own, min(GROUP, len(own)))] for own in found.values())
    groups = [[*{question_key(each.conversation, None): each for each in own}.values()] for own in drawn]
    return Recheck(groups, pinned.record.served_as)


def _stored(cell: TrialCell, trials: pl.DataFrame, at: int) -> Stored:
    trial = Trial(**trials.row(at, named=True))
    item = next(item for item in cell.items if item.id == trial.item_id)
    job = cell.job([item], tuple(Trial(**row) for row in trials.filter(item_id=item.id).to_dicts()))
    reading = reading_of(trial)
    return Stored(job.conversation_of(trial), reading, trial.order, job.prompter(item).cutoff, job.protocol)
