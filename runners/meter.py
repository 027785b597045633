"""Measuring an engine: how much its cache holds, and how many tokens a job puts through it."""

from collections.abc import Sequence
from typing import Any

from ..benchmark.conversation import Conversation, Engine, Reading
from ..benchmark.debate.asker import Gauge


def gauge_of(engine: Any) -> Gauge:
    """A server tells neither its cache nor its tokenizer, and gets the defaults."""
    if not hasattr(engine, "chat"):
        return Gauge()
    return Gauge(engine.cache_tokens or Gauge.cache, lambda text: len(engine.chat.tokenizer.tokenize(text)))


class Meter:
    """An engine that counts. Turns of several debates may share one answer, which their rows would repeat."""

    def __init__(self, engine: Engine, gauge: Gauge) -> None:
        self._engine, self._gauge = engine, gauge
        self.prompt_tokens = self.generated_tokens = 0

    def read(self, conversations: Sequence[Conversation]) -> list[Reading]:
        readings = self._engine.read(conversations)
        self.prompt_tokens += sum(reading.prompt_tokens or 0 for reading in readings)
        self.generated_tokens += sum(reading.generated_tokens for reading in readings)
        return readings

    def generate(self, conversations: Sequence[Conversation], max_tokens: int) -> list[str]:
        texts = self._engine.generate(conversations, max_tokens)
        self.prompt_tokens += sum(self._gauge.count(m["content"]) for c in conversations for m in c.messages)
        self.generated_tokens += sum(map(self._gauge.count, texts))
        return texts
