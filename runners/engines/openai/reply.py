"""A chat completion in any server's dialect, and the labels' log-probabilities in it.

As in the local engines, a label is one exact spelling: ` A` is not `A`. Of several tokens with that
spelling, the likeliest counts.
"""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Any, NamedTuple

from ..votes import Answer

_SPACE_MARKS = ("▁", "Ġ")
_ROUNDING = 1e-3
_FILTERED = "content_filter"
_CLOSING_TOKENS = 2
_CUT_OFF = re.compile("length|max|limit|exceed|incomplete|truncat", re.IGNORECASE)


class Token(NamedTuple):
    spelling: bytes
    """Bytes, because a token may end inside a character."""
    logprob: float | None
    """None where the server gave a stand-in for minus infinity, and NaN where it gave nonsense."""


class Position(NamedTuple):
    """One step of a reply: the token that was written, and the likeliest ones."""

    written: Token
    top: tuple[Token, ...]


@dataclass(frozen=True, slots=True)
class Reply:
    text: str
    thoughts: str
    """The reasoning that a server has split off from the text."""
    refusal: str | None
    cut_off: bool
    positions: tuple[Position, ...]
    """Empty if the server listed no likeliest tokens."""
    prompt_tokens: int | None
    generated_tokens: int
    model: str
    """The server's name for what answered, if it gave one."""

    @property
    def is_empty(self) -> bool:
        """Say whether the model wrote no token at all, as happens on a server under load."""
        return not (
            self.transcript or self.refusal or self.cut_off or self.generated_tokens or self.positions
        )

    @property
    def transcript(self) -> str:
        return f"<think>\n{self.thoughts.strip()}\n</think>\n\n{self.text}" if self.thoughts else self.text


def parse_reply(body: Any, limit: int | None) -> Reply | None:
    """Read the first choice of a response's body, or None if the body is no chat completion.

    A reply that spent its whole `limit` of tokens was cut off, whatever its finish reason says.
    """
    match body:
        case {"choices": [{"finish_reason": "error" | "abort"}, *_]}:
            return None
        case {"choices": [dict(choice), *_]}:
            message, finish = choice.get("message"), _text(choice.get("finish_reason"))
            filtered = "stopped by the server's content filter" if finish.startswith(_FILTERED) else None
            if not isinstance(message, dict) and not filtered:
                return None
            message = message if isinstance(message, dict) else {}
            usage = body.get("usage")
            read, written = _count(usage, "prompt_tokens"), _count(usage, "completion_tokens") or 0
            with_thinking = (_count(usage, "total_tokens") or 0) - (read or 0)
            return Reply(
                text=_text(message.get("content")),
                thoughts=_text(message.get("reasoning") or message.get("reasoning_content")),
                refusal=_text(message.get("refusal")) or filtered,
                cut_off=bool(_CUT_OFF.search(finish)) or limit in (written, with_thinking),
                positions=_positions(choice.get("logprobs")),
                prompt_tokens=read,
                generated_tokens=written,
                model=_text(body.get("model")),
            )
    return None


def _text(content: Any) -> str:
    if isinstance(content, list):
        return "".join(_text(part.get("text")) for part in content if isinstance(part, dict))
    # JSON can hold half of a surrogate pair, which no UTF-8 file can.
    return content.encode(errors="replace").decode() if isinstance(content, str) else ""


def _count(usage: Any, name: str) -> int | None:
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if isinstance(count, int) and count > 0 else None


def _positions(logprobs: Any) -> tuple[Position, ...]:
    try:
        steps = logprobs["content"] if "content" in logprobs else _from_legacy(logprobs)
        positions = tuple(map(_position, steps))
    except (AttributeError, KeyError, TypeError, ValueError):
        return ()
    return positions if any(position.top for position in positions) else ()


def _position(step: dict[str, Any]) -> Position:
    """A list that has the written token only without its leading space has lost every token's."""
    written, top = _token(step), tuple(map(_token, step["top_logprobs"]))
    bare = written._replace(spelling=written.spelling.removeprefix(b" "))
    if written not in top and bare in top:
        top = tuple(token._replace(spelling=b" " + token.spelling.removeprefix(b" ")) for token in top)
    return Position(written, top)


def _from_legacy(logprobs: dict[str, Any]) -> list[dict[str, Any]]:
    """Read the completions endpoint's parallel lists, which some servers also use for chat."""
    steps = zip(logprobs["tokens"], logprobs["token_logprobs"], logprobs["top_logprobs"], strict=True)
    return [
        {"token": token, "logprob": logprob, "top_logprobs": [{"token": t, "logprob": top[t]} for t in top]}
        for token, logprob, top in steps
    ]


def _token(entry: dict[str, Any]) -> Token:
    text = entry["token"]
    if text.startswith(_SPACE_MARKS):
        spelling = f" {text[1:]}".encode()
    else:
        spelling = bytes(list(entry.get("bytes") or ())) or text.encode(errors="replace")
    return Token(spelling, _logprob(entry.get("logprob")))


def _logprob(value: Any) -> float | None:
    """JSON has no infinity, so servers write null, -100, -9999 or less in its place."""
    if value is None:
        return None
    if not isinstance(value, int | float) or value > _ROUNDING:
        return math.nan
    return None if value <= -9999 or value == -100 else min(float(value), 0.0)


class Scores(NamedTuple):
    """The labels' log-probabilities, as far as the server's lists show them."""

    logprobs: tuple[float | None, ...]
    bound: float | None
    """An upper bound on the entries that are None."""

    @property
    def decisive(self) -> bool:
        """Say whether the likeliest label is among those that are known."""
        known = [logprob for logprob in self.logprobs if logprob is not None]
        return bool(known) and (self.bound is None or max(known) >= self.bound)


def is_corrupt(positions: Sequence[Position]) -> bool:
    """Say whether a value is no log-probability, or a list holds nothing but stand-ins."""
    lists = [[token.logprob for token in position.top if token.logprob is not None] for position in positions]
    return not lists[0] or any(math.isnan(logprob) for listed in lists for logprob in listed)


def are_separable(labels: Sequence[str]) -> bool:
    """Say whether no label starts another, in which case its probability could include the other's."""
    return not any(longer.startswith(shorter) for shorter, longer in permutations(labels, 2))


def tokens_needed(labels: Sequence[str]) -> int:
    """Count the most tokens that a label can take, and after a number those that show if it goes on."""
    after = 2 if any(label[-1].isdigit() for label in labels) else 0
    return after + max(1 if _is_letter(label) else len(label.encode()) for label in labels)


def score(positions: Sequence[Position], labels: Sequence[str], *, by_start: bool = False) -> Scores:
    """Score each label as the continuation that starts at the first position.

    A server shows the rest of a long label only if it wrote it. With `by_start`, its start may stand for it.
    """
    found = [_follow(positions, label) for label in labels]
    for at, label in enumerate(labels if by_start else ()):
        if not found[at][1] and (starts := list(_own_starts(positions, label, labels))):
            found[at] = max(starts), True
    bounds = [value for value, exact in found if not exact]
    return Scores(tuple(value if exact else None for value, exact in found), max(bounds, default=None))


def score_answer(
    reply: Reply, answer: Answer, labels: Sequence[str], *, by_start: bool = False
) -> Scores | None:
    """Score the labels where the reply gives its answer, each spelt as the model spelt its choice."""
    place = None if answer.start is None else _locate(reply.positions, reply.text[answer.start :])
    if place is None or not are_separable(labels):
        return None
    index, lead = place
    words = [label.strip() for label in labels]
    for case in (str, str.capitalize, str.upper, str.lower):
        if case(words[answer.option]) == answer.written:
            scores = score(reply.positions[index:], [lead + case(word) for word in words], by_start=by_start)
            return None if scores.logprobs[answer.option] is None else scores
    return None


def _follow(positions: Sequence[Position], label: str) -> tuple[float, bool]:
    """Give a label's log-probability and True, or an upper bound on it and False.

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


def _own_starts(positions: Sequence[Position], label: str, labels: Sequence[str]) -> Iterator[float]:
    """Yield the log-probability of each start that no other label has, where the lists show no more of it."""
    begun, so_far = b"", 0.0
    for left, (written, top) in zip(range(len(positions), 0, -1), positions, strict=True):
        for spelling, logprob in (written, *top):
            start, ends = begun + spelling, left == 1 or spelling != written.spelling
            starts = [other for other in labels if other.encode().startswith(start)]
            if ends and logprob is not None and starts == [label] and len(start.strip()) > 1:
                yield so_far + logprob
        if written.logprob is None or not label.encode().startswith(begun := begun + written.spelling):
            return
        so_far += written.logprob


def _begins(piece: bytes, label: bytes) -> bool:
    """Say whether `piece` can start a label. Tokenizers split a space from digits, not from words."""
    return bool(piece) and label.startswith(piece) and not (piece == b" " and label[1:2].isalpha())


def _is_letter(label: str) -> bool:
    return len(label.strip().encode()) == 1 and label.strip().isalpha()


def _locate(positions: Sequence[Position], ending: str) -> tuple[int, str] | None:
    """Find the token in which a text's `ending` starts, and what that token holds before it.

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
