"""Examples as a trainer's rows, in the very tokens that an engine would be given."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ...benchmark.conversation import Conversation, Message
from ...tasks.errors import InputError
from ..engines.chat import Chat, Tokens
from .examples import Example
from .wordings import RATIONALE

log = logging.getLogger(__name__)

ANSWER_TOKENS = 8
"""Room after the reasoning for the answer's line and the end of the turn."""
_NO_LOSS = -100

Row = dict[str, Any]


def sft_rows(examples: Sequence[Example], chat: Chat) -> list[Row]:
    """The prompt and the right reply, with the loss on the reply alone."""
    end = end_of_turn(chat)
    rows = [_sft_row(example, chat, end) for example in examples]
    return _fitting(rows, [len(row["input_ids"]) for row in rows], chat)


def grpo_rows(examples: Sequence[Example], chat: Chat) -> list[Row]:
    """The text after which the model reasons, and what its reply is judged by."""
    rows, lengths = [], []
    for example in examples:
        conversation, draft = example.conversation, chat.rationale_draft(example.conversation)
        rows.append({"prompt": draft.prompt, "options": list(conversation.labels), "gold": example.gold})
        lengths.append(len(draft.ids) + conversation.reasoning + ANSWER_TOKENS)
    return _fitting(rows, lengths, chat)


def end_of_turn(chat: Chat) -> int:
    """The token that the template puts after a reply, which need not be the tokenizer's end of text."""
    ask, reply = Message(role="user", content="One"), Message(role="assistant", content="Two")
    before, after = (chat.encode(Conversation(turns, "", ())).ids for turns in ((ask,), (ask, reply, ask)))
    ends = (token for token in after[_shared(before, after) :] if token in chat.ends)
    return next(ends, chat.tokenizer.eos_token_id)


def _sft_row(example: Example, chat: Chat, end: int) -> Row:
    conversation = example.conversation
    if conversation.reasoning:
        prompt = chat.rationale_draft(conversation).ids
        rationale = RATIONALE.format(option=example.item.options[example.gold].removesuffix("."))
    else:
        prompt, rationale = chat.encode(replace(conversation, prefill="", labels=())).ids, None
    (asked,) = chat.encode_all([conversation], [rationale])
    closing = example.reply.removeprefix(conversation.prefill + conversation.labels[example.gold])
    closing_ids = chat.tokenizer(closing, add_special_tokens=False)["input_ids"]
    ids = [*asked.ids, *asked.labels[example.gold], *closing_ids, end]
    start = _shared(prompt, asked.ids)
    return {"input_ids": ids, "labels": [_NO_LOSS] * start + ids[start:]}


def _shared(one: Tokens, other: Tokens) -> int:
    return len(os.path.commonprefix([one, other]))  # noqa: RUF071


def _fitting(rows: list[Row], lengths: list[int], chat: Chat) -> list[Row]:
    """A prompt is never cut, since its peers come last."""
    kept = [row for row, length in zip(rows, lengths, strict=True) if length <= chat.max_length]
    if not kept:
        raise InputError(f"{chat.name} takes {chat.max_length:,} tokens, and every example is longer")
    if dropped := len(rows) - len(kept):
        log.warning("%s examples are left out, being over %s tokens", f"{dropped:,}", f"{chat.max_length:,}")
    return kept
