"""What a server can do, found by asking it, and the requests that follow from that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from ....benchmark.prompts.conversation import Message
from ....benchmark.storage.manifest import SAMPLED
from ....benchmark.suite.model import Model
from ....benchmark.trials.engine import ModelError
from ....benchmark.trials.trial import ERROR, INVALID, TOO_LONG
from ....errors import unknown
from .client import LIMIT_FIELDS, Client
from .failures import UNUSABLE, RequestError
from .reply import Reply

NO_PREFILL = "the server does not continue a prefilled reply: votes are read from text"
NO_LOGPROBS = "the server gives no log-probabilities"
_OWN_FIELDS = ("model", "messages", "stream", "n", "logprobs", "top_logprobs")
_OWN_FIELDS += ("continue_final_message", "add_generation_prompt")
_USUAL_CAPS = (20, 5)

_SYSTEM = Message(role="system", content="Be brief.")
_QUESTION = Message(role="user", content="Count from 1 to 30, with commas.")
_BEGUN = Message(role="assistant", content="1, 2, 3,")
_OPEN_QUESTION = Message(role="user", content="Write eight random words, and nothing else.")
_TOKENS, _OPEN_TOKENS, _THINKING_TOKENS = 16, 48, 2048
_DRAWS = 3


@dataclass(frozen=True, slots=True)
class Dialect:
    """The form of request that one server accepts for one model."""

    model: Model
    limit_field: str
    temperature: bool
    top_logprobs: int = 0
    system_role: bool = True
    prefill: bool = False
    sampled: bool = False
    """Whether replies vary although a temperature is accepted."""

    def request(self, messages: Sequence[Message], max_tokens: int, *, logprobs: bool) -> dict[str, Any]:
        """Make a request's body. An assistant's last turn is continued, unless a guard is to judge it."""
        body: dict[str, Any] = {"model": self.model.path, "messages": self.turns(messages)}
        body[self.limit_field] = max_tokens
        if self.temperature:
            body["temperature"] = 0
        if logprobs and self.top_logprobs:
            body |= {"logprobs": True, "top_logprobs": self.top_logprobs}
        if messages[-1]["role"] == "assistant" and not self.model.guard:
            body |= {"continue_final_message": True, "add_generation_prompt": False}
        if self.model.template_args:
            body["chat_template_kwargs"] = self.model.template_args
        return body | {key: value for key, value in self.model.engine_args.items() if key not in LIMIT_FIELDS}

    def turns(self, messages: Sequence[Message]) -> list[Message]:
        """Fold the system turn into the user's, if the server needs that."""
        first, *rest = messages
        if self.system_role or first["role"] != "system":
            return list(messages)
        return [Message(role="user", content=f"{first['content']}\n\n{rest[0]['content']}"), *rest[1:]]

    @property
    def adaptations(self) -> list[str]:
        """List where the server falls short of what the model's entry asks."""
        top, wanted = self.top_logprobs, self.model.top_logprobs
        notes = {
            NO_PREFILL: not (self.prefill or self.model.guard),
            NO_LOGPROBS: wanted and not top,
            f"the server lists {top} log-probabilities, not {wanted}": 0 < top < wanted,
            f"the server refuses temperature 0: {SAMPLED}": not self.temperature,
            f"the same request gets a new reply each time: {SAMPLED}": self.sampled,
            "the server refuses a system turn: it is folded into the first user turn": not self.system_role,
            f"the token limit is sent as {self.limit_field}": self.limit_field != LIMIT_FIELDS[0],
        }
        return [note for note, applies in notes.items() if applies]


def probe(client: Client, model: Model) -> Dialect:
    """Try each feature with a short request. Raise a `ModelError` if the model cannot be asked at all."""
    for field in _OWN_FIELDS:
        if field in model.engine_args:
            raise ModelError(
                f"{model.name}: `engine_args` cannot set `{field}`, which the engine sets itself"
            )
    try:
        dialect = _plainest(client, model)
        client.heartbeat = dialect.request([_QUESTION], _TOKENS, logprobs=False)
        with_system = dialect.request([_SYSTEM, _QUESTION], _TOKENS, logprobs=False)
        return replace(
            dialect,
            top_logprobs=_most_logprobs(client, dialect),
            system_role=_attempt(client, with_system) is not None,
            prefill=not model.guard and _continues(client, dialect),
            sampled=dialect.temperature and _samples(client, dialect),
        )
    except RequestError as error:
        raise diagnosis(client, model, error) from None


def diagnosis(client: Client, model: Model, error: RequestError) -> ModelError:
    """Say what is wrong with the model's entry, as far as the server lets on."""
    said = f"{model.name}: {client.address}: {str(error).rstrip('.')}."
    if error.code is None:
        return ModelError(f"{said} Check that the server is running and that `url` is its address.")
    if error.code in (401, 403):
        if model.key_variables:
            return ModelError(f"{said} Check the key in {' and '.join(model.key_variables.values())}.")
        return ModelError(f"{said} Put a key in an environment variable and name that in `api_key_env`.")
    names = client.served_names()
    if names and model.path not in names:
        return ModelError(f"{model.name}: {client.address}: {unknown('model', model.path, names)}")
    if not names and error.code in (200, 404, 405) and not client.address.endswith("/v1"):
        return ModelError(f"{said} Most servers' `url` ends in /v1: try {client.address}/v1.")
    return ModelError(said)


def _plainest(client: Client, model: Model) -> Dialect:
    """Find the first limit field and temperature that the server accepts, and obeys if any is obeyed."""
    accepted: list[Dialect] = []
    rejections: list[RequestError] = []
    for field in LIMIT_FIELDS:
        for temperature in (True, False):
            dialect = Dialect(model, field, temperature)
            try:
                reply = client.complete(dialect.request([_QUESTION], _TOKENS, logprobs=False))
            except RequestError as error:
                if error.status not in (INVALID, TOO_LONG):
                    raise
                rejections.append(error)
                continue
            if reply.generated_tokens <= _TOKENS:
                return dialect
            accepted.append(dialect)
            break
    if accepted:
        return accepted[0]
    raise rejections[0]


def _most_logprobs(client: Client, dialect: Dialect) -> int:
    wanted = dialect.model.top_logprobs
    for count in [wanted, *(cap for cap in _USUAL_CAPS if cap < wanted)] if wanted else []:
        if reply := _written(client, replace(dialect, top_logprobs=count), _QUESTION, _TOKENS):
            return count if reply.positions else 0
    return 0


def _continues(client: Client, dialect: Dialect) -> bool:
    """Test if a begun reply is left open. Accepting the fields proves nothing: many servers ignore them.

    The proof is a reply that goes on mid-sentence, space included; or a prompt that the field makes
    shorter, because the end of the turn is left out; or, from llama.cpp, a reply of one token that has the
    begun text before it. The last two hold however weak the model is.
    """
    request = dialect.request([_QUESTION, _BEGUN], _TOKENS, logprobs=False)
    left_open = _attempt(client, request)
    if left_open is None:
        return False
    if left_open.text.startswith(" 4"):
        return True
    if left_open.text.startswith(_BEGUN["content"]):
        short = _attempt(client, request | {dialect.limit_field: 1})
        if short and short.generated_tokens == 1 and short.text.startswith(_BEGUN["content"]):
            return True
    closed = _attempt(client, request | {"continue_final_message": False})
    return closed is not None and 0 < (left_open.prompt_tokens or 0) < (closed.prompt_tokens or 0)


def _samples(client: Client, dialect: Dialect) -> bool:
    """Test if an open question never gets the same reply twice.

    Two that differ prove nothing, since rounding breaks near-ties differently even at temperature 0.
    """
    seen = set[str]()
    for _ in range(_DRAWS):
        reply = _written(client, dialect, _OPEN_QUESTION, _OPEN_TOKENS)
        if reply is None or reply.transcript in seen:
            return False
        seen.add(reply.transcript)
    return True


def _written(client: Client, dialect: Dialect, question: Message, max_tokens: int) -> Reply | None:
    """Attempt a question, and again with more room if the model spent it all on hidden thinking."""
    reply = _attempt(client, dialect.request([question], max_tokens, logprobs=True))
    if reply and reply.cut_off and not (reply.transcript or reply.positions):
        return _attempt(client, dialect.request([question], _THINKING_TOKENS, logprobs=True)) or reply
    return reply


def _attempt(client: Client, request: dict[str, Any]) -> Reply | None:
    """Get the reply, or None if the request is rejected. An outage must not pass for a missing feature."""
    try:
        return client.complete(request)
    except RequestError as error:
        chokes_on_it = error.code in (500, 501) and not client.down
        forbids_it = error.code == 404
        if error.status in (ERROR, UNUSABLE) and not (chokes_on_it or forbids_it):
            raise
        return None
