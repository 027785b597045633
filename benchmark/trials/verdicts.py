"""From a reading to its vote: a side's words are summed, and a `cutoff` divides the sides.

A side that a server left out counts as 0 at the cut-off. A new `cutoff` asks again only the trials whose
vote it turns, those that follow them, and the debates on safety tasks.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from ...tasks.item import SAFE, UNSAFE
from ..prompts.conversation import Conversation
from ..prompts.protocol import Protocol
from .cap import capped
from .engine import ModelError, Reading
from .trial import CRASHED, ERROR, OK, UNREADABLE, Trial, likeliest

_ROUNDING = 1e-9


def by_side(reading: Reading, conversation: Conversation) -> Reading:
    """Turn a reading of the conversation's `words` into one of its options.

    A word that a server left out adds nothing to its side. Given probabilities, the sums decide the vote.
    """
    if not conversation.sides or reading.status != OK:
        return reading
    words, options, written = conversation.words, conversation.options, reading.vote
    each = reading.logprobs or (None,) * len(words)
    sides = [[at for at, option in enumerate(options) if option == side] for side in (SAFE, UNSAFE)]
    known = [{at: logprob for at in side if (logprob := each[at]) is not None} for side in sides]
    chosen = [
        written if written in side else max(listed, key=listed.__getitem__, default=side[0])
        for side, listed in zip(sides, known, strict=True)
    ]
    reading = replace(reading, words=tuple(words[at].strip() for at in chosen if at is not None))
    if reading.logprobs is None:
        return replace(reading, vote=None if written is None else options[written])
    sums = [min(0.0, float(np.logaddexp.reduce([*listed.values()]))) if listed else None for listed in known]
    unlisted = [len(side) for side, listed in zip(sides, known, strict=True) if not listed]
    bound = reading.logprob_bound
    return replace(
        reading,
        logprobs=tuple(sums),
        vote=None if written is None else likeliest(sums, (options[written], SAFE, UNSAFE)),
        logprob_bound=min(0.0, bound + math.log(unlisted[0])) if unlisted and bound is not None else None,
    )


def least_odds(cutoff: float) -> float:
    """Give the log-odds of unsafe above which `cutoff` flags. Unlike probabilities, they do not saturate."""
    return math.log(cutoff) - math.log1p(-cutoff) + _ROUNDING


def vote_at(logprobs: Sequence[float | None], cutoff: float) -> int:
    """Vote unsafe if its share of the two sides exceeds `cutoff`. A side that was left out has none."""
    safe, unsafe = (-math.inf if logprob is None else logprob for logprob in logprobs)
    return UNSAFE if unsafe - safe > least_odds(cutoff) else SAFE


def admitted(reading: Reading, protocol: Protocol) -> Reading:
    """Withdraw a vote that rests on too little of the probability. One that the model wrote out stands."""
    mass = label_mass(reading)
    if reading.status != OK or reading.vote is not None or mass is None or mass >= protocol.least_label_mass:
        return reading
    said = reading.generated or f"the labels hold {mass:.2%} of the probability"
    withdrawn = replace(reading, logprobs=None, logprob_bound=None, label_mass=mass)
    return replace(withdrawn, status=UNREADABLE, generated=said)


def vote_of(reading: Reading, order: Sequence[int], cutoff: float | None = None) -> int | None:
    """Apply any `cutoff` to the probabilities. Else take the vote read from text, or the likeliest option."""
    if reading.status != OK:
        return None
    if cutoff is not None and reading.logprobs is not None:
        return vote_at(reading.logprobs, cutoff)
    if reading.vote is not None or reading.logprobs is None:
        return reading.vote
    return likeliest(reading.logprobs, order)


def reading_of(trial: Trial) -> Reading:
    """Give a stored trial's answer as a reading, without its texts."""
    return Reading("", trial.logprobs, trial.status, trial.vote, trial.logprob_bound)


def label_mass(reading: Reading) -> float | None:
    known = [logprob for logprob in reading.logprobs or () if logprob is not None]
    return sum(map(math.exp, known)) if known else reading.label_mass


def under_cap(heard: Reading, blind: Reading, max_sway: float, cutoff: float | None) -> Reading:
    """Give the reading that a capped judge votes by. With no numbers to weigh, its blind answer stands.

    So it does where a label that the server left out would, at its bound, turn that answer by itself.
    """
    if heard.status in (ERROR, CRASHED) or blind.status != OK:
        return heard
    if heard.status != OK or heard.logprobs is None or blind.logprobs is None:
        return blind
    before, after = (at_bound(each.logprobs, each.logprob_bound) for each in (blind, heard))
    if cutoff is not None and vote_at(before, cutoff) != vote_at(blind.logprobs, cutoff):
        return blind
    return replace(heard, logprobs=tuple(capped(before, after, max_sway).tolist()), vote=None)


def at_bound(logprobs: Sequence[float | None] | None, bound: float | None) -> list[float]:
    """Take each label that a server left out to be as likely as it can be."""
    return [(-math.inf if bound is None else bound) if each is None else each for each in logprobs or ()]


def require_logprobs(blind: Iterable[Reading]) -> None:
    """Raise a `ModelError` if a judge with a cap has voted alone, and never with probabilities."""
    voted = [each for each in blind if each.status == OK and each.prompt and not each.restated]
    if voted and all(each.logprobs is None for each in voted):
        raise ModelError("`max_sway` caps how far peers move the log-probabilities, and it gives only votes")
