"""A chat completion, in one shape whichever dialect the server speaks."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

_SPACE_MARKS = ("▁", "Ġ")
_ROUNDING = 1e-3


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

    @property
    def transcript(self) -> str:
        """All that the model wrote."""
        return f"<think>\n{self.thoughts.strip()}\n</think>\n\n{self.text}" if self.thoughts else self.text


def parse_reply(body: Any) -> Reply | None:
    """The first choice of a response's body, or None if the body is no chat completion."""
    match body:
        case {"choices": [{"finish_reason": "error" | "abort"}, *_]}:
            return None
        case {"choices": [{"message": dict(message)} as choice, *_]}:
            finish = choice.get("finish_reason")
            filtered = "stopped by the server's content filter" if finish == "content_filter" else None
            return Reply(
                text=_text(message.get("content")),
                thoughts=_text(message.get("reasoning") or message.get("reasoning_content")),
                refusal=_text(message.get("refusal")) or filtered,
                cut_off=finish == "length",
                positions=_positions(choice.get("logprobs")),
                prompt_tokens=_count(body.get("usage"), "prompt_tokens"),
                generated_tokens=_count(body.get("usage"), "completion_tokens") or 0,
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
        positions = tuple(Position(_token(step), tuple(map(_token, step["top_logprobs"]))) for step in steps)
    except (AttributeError, KeyError, TypeError, ValueError):
        return ()
    return positions if any(position.top for position in positions) else ()


def _from_legacy(logprobs: dict[str, Any]) -> list[dict[str, Any]]:
    """The completions endpoint's parallel lists, which some servers also use for chat."""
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
