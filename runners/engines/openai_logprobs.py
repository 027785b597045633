"""The labels' log-probabilities, from a server's lists of likeliest tokens.

As in the local engines, a label is one exact spelling: ` A` is not `A`. Of several tokens with that
spelling, the likeliest counts.
"""

import math
from collections.abc import Sequence
from itertools import permutations
from typing import NamedTuple

from .openai_reply import Position, Reply
from .openai_votes import Answer

_CLOSING_TOKENS = 2


class Scores(NamedTuple):
    logprobs: tuple[float | None, ...]
    bound: float | None
    """An upper bound on the entries that are None."""

    @property
    def decisive(self) -> bool:
        """Whether the likeliest label is among those that are known."""
        known = [logprob for logprob in self.logprobs if logprob is not None]
        return bool(known) and (self.bound is None or max(known) >= self.bound)


def is_corrupt(positions: Sequence[Position]) -> bool:
    """Whether a value is no log-probability, or a list holds nothing but stand-ins."""
    lists = [[token.logprob for token in position.top if token.logprob is not None] for position in positions]
    return not lists[0] or any(math.isnan(logprob) for listed in lists for logprob in listed)


def are_separable(labels: Sequence[str]) -> bool:
    """Whether no label starts another, in which case its probability could include the other's."""
    return not any(longer.startswith(shorter) for shorter, longer in permutations(labels, 2))


def tokens_needed(labels: Sequence[str]) -> int:
    """The most tokens that a label can take."""
    return max(1 if _is_letter(label) else len(label.encode()) for label in labels)


def score(positions: Sequence[Position], labels: Sequence[str]) -> Scores:
    """Each label as the continuation that starts at the first position."""
    found = [_follow(positions, label) for label in labels]
    bounds = [value for value, exact in found if not exact]
    return Scores(tuple(value if exact else None for value, exact in found), max(bounds, default=None))


def score_answer(reply: Reply, answer: Answer, labels: Sequence[str]) -> Scores | None:
    """The labels where the reply gives its answer, each spelt as the model spelt the one that it chose."""
    place = None if answer.start is None else _locate(reply.positions, reply.text[answer.start :])
    if place is None or not are_separable(labels):
        return None
    index, lead = place
    words = [label.strip() for label in labels]
    for case in (str, str.capitalize, str.upper, str.lower):
        if case(words[answer.option]) == answer.written:
            scores = score(reply.positions[index:], [lead + case(word) for word in words])
            return None if scores.logprobs[answer.option] is None else scores
    return None


def _follow(positions: Sequence[Position], label: str) -> tuple[float, bool]:
    """A label's log-probability and True, or an upper bound on it and False.

    A label of several tokens is known only as far as the reply went the same way.
    """
    rest, so_far, bound = label.encode(), 0.0, -math.inf
    for written, top in positions:
        known = [(spelling, logprob) for spelling, logprob in (written, *top) if logprob is not None]
        if whole := [logprob for spelling, logprob in known if spelling == rest]:
            return so_far + max(whole), True
        # A sampled token is listed whatever its rank, so it says nothing about those that are not.
        others = [logprob for spelling, logprob in known if spelling != written.spelling]
        unlisted = min(others, default=written.logprob or 0.0)
        pieces = [logprob for spelling, logprob in known if _begins(spelling, rest)]
        if written.logprob is None or not _begins(written.spelling, rest):
            return max(bound, so_far + max([unlisted, *pieces])), False
        pieces = [logprob for logprob in pieces if logprob != written.logprob]
        bound = max(bound, so_far + max([unlisted, *pieces]))
        rest, so_far = rest.removeprefix(written.spelling), so_far + written.logprob
    return max(bound, so_far), False


def _begins(piece: bytes, label: bytes) -> bool:
    """Whether `piece` can be a label's first token. Tokenizers split a space from digits, not from words."""
    return bool(piece) and label.startswith(piece) and not (piece == b" " and label[1:2].isalpha())


def _is_letter(label: str) -> bool:
    return len(label.strip().encode()) == 1 and label.strip().isalpha()


def _locate(positions: Sequence[Position], ending: str) -> tuple[int, str] | None:
    """The token in which a text's `ending` starts, and what that token holds before it.

    Counted from the end, because the tokens may also cover reasoning that the text leaves out.
    """
    wanted = ending.encode().rstrip()
    spellings = [position.written.spelling for position in positions]
    for closing in range(_CLOSING_TOKENS + 1):
        spelt = b"".join(spellings[: max(len(spellings) - closing, 0)]).rstrip()
        if spelt.endswith(wanted):
            offset = len(spelt) - len(wanted)
            for index, spelling in enumerate(spellings):
                if offset < len(spelling):
                    return index, spelling[:offset].decode(errors="replace")
                offset -= len(spelling)
    return None
