"""What a service's error says: whose fault it is, and how long to wait before asking again."""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Self

import httpx

from ....benchmark.trials.trial import ERROR, INVALID, REFUSED, TOO_LONG

UNUSABLE = "unusable"
"""No trial's status: the key, the account, the address or the model's name is wrong for every request."""

_TOO_LONG = (
    r"context[ _](length|window|size)|max(imum)?[ _]model[ _]len|too long|too many (input )?tokens"
    r"|input token count|`inputs`.* tokens"
)
_FILTERED = (
    r"content[ _](filter|policy|management)|usage polic|moderation|flagged|invalid_prompt"
    r'|prohibited_content|"(safety|refusal|blocklist)"'
)
_OUT_OF_CREDIT = r"insufficient[ _](quota|balance)|spend(ing)?[ _](limit|cap)|per[ _-]?day"
_OUT_OF_TOKENS = r"output limit was reached|max_tokens_exceeded"
_SECONDS = r"\d+(?:\.\d+)?"


class RequestError(Exception):
    """A request got no reply. The message is short and holds no key."""

    def __init__(
        self,
        status: str,
        cause: str,
        code: int | None = None,
        retry_after: float | None = None,
        rate_limited: bool = False,
    ) -> None:
        super().__init__(cause)
        self.status = status
        self.code = code
        self.retry_after = retry_after
        self.rate_limited = rate_limited

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.status, str(self), self.code)


@dataclass(frozen=True, slots=True)
class Failure:
    """An error as a service words it. It may echo a key."""

    code: int
    """A router sends 200 before its provider has answered, so this is then the code inside the body."""
    message: str
    details: str
    """All of the error, and nothing that the model wrote."""
    retry_after: float | None = None
    mid_reply: bool = False
    """Whether it came inside a response that began as a success."""

    @classmethod
    def of(cls, response: httpx.Response, body: Any) -> Self | None:
        """Find the error in a response whose content is `body`, if it reports one."""
        code, error = response.status_code, _error_within(body) if response.is_success else body
        if response.is_success and error is None:
            return None
        match error:
            case {"error": {"code": int(inner)}} if response.is_success and 400 <= inner < 600:
                code = inner
        message, details = message_of(error), _as_text(error)
        if response.is_redirect:
            message = f"a redirect to {response.headers.get('location')}, which is not followed"
        retry_after = _seconds_asked(response.headers.get("retry-after", ""), details)
        return cls(code, message, details, retry_after, response.is_success)

    @property
    def status(self) -> str:
        code = self.code
        if code == 429:
            return UNUSABLE if self._says(_OUT_OF_CREDIT) else ERROR
        if code == 413 or (code in (400, 422) and self._says(_TOO_LONG)):
            return TOO_LONG
        if code in (403, 451) or ((code in (400, 422) or self.mid_reply) and self._says(_FILTERED)):
            return REFUSED
        if code < 300 or code in (408, 409) or code >= 500:
            return ERROR
        return UNUSABLE if code < 400 or code in (401, 402, 404, 405, 407) else INVALID

    @property
    def rate_limited(self) -> bool:
        """Say whether waiting helps. It does not for a request that is larger than a minute's allowance."""
        return self.code == 429 and self.status == ERROR and not self._says("request too large")

    @property
    def out_of_tokens(self) -> bool:
        """Say whether the model thought until its token limit, which some services report as an error."""
        return (self.code == 400 or self.mid_reply) and self._says(_OUT_OF_TOKENS)

    def _says(self, pattern: str) -> bool:
        return bool(re.search(pattern, self.details, re.IGNORECASE))


def message_of(body: Any) -> str:
    match body:
        case {"error": inner} | {"message": inner} | {"detail": inner} | [inner] if inner:
            return message_of(inner)
    return _as_text(body)


def _as_text(body: Any) -> str:
    return body if isinstance(body, str) else json.dumps(body)


def _error_within(body: Any) -> dict[str, Any] | None:
    match body:
        case {"error": error} if error:
            return {"error": error}
        case {"choices": [dict(choice), *_]} if choice.get("error") or choice.get("finish_reason") == "error":
            return {key: choice.get(key) for key in ("error", "finish_reason", "native_finish_reason")}
    return None


def _seconds_asked(header: str, details: str) -> float | None:
    """Read `Retry-After`, as seconds or a date, or else Google's `retryDelay`, which a router may escape."""
    if re.fullmatch(_SECONDS, header):
        return float(header)
    with suppress(ValueError, OverflowError):
        date = parsedate_to_datetime(header)
        return max(0.0, (date.replace(tzinfo=date.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
    delay = re.search(rf"retryDelay\W+({_SECONDS})s", details)
    return float(delay[1]) if delay else None
