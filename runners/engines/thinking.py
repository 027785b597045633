"""How models set off their thinking, and how a chat template's switch for it is found.

SmolLM3 calls the switch `enable_thinking`, and Granite 3.3 `thinking`. A prompt can override it: Granite 3.3
ignores the switch beside a system prompt, and SmolLM3 obeys `/think` or `/no_think` in one.
"""

import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import jinja2

from ...benchmark.trials.engine import ModelError

Switches = dict[str, tuple[Any, Any]]
"""A template's variables, each with its values for thinking off and on."""

USUAL_SWITCH: Switches = {"enable_thinking": (False, True)}
_VALUES = ((False, True), ("off", "on"), ("disabled", "enabled"), ("chat", "thinking"), ("no_think", "think"))
_ABOUT_THINKING = re.compile("think|reason|thought", re.IGNORECASE)
_NEGATED = re.compile(r"(^|_)(non?|disable|skip|without)_?(think|reason|thought)", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Thought:
    """The markers with which a family of models sets off its thinking."""

    start: str
    end: str
    closing: str
    """Leads from the last word of the thinking to the first of the reply."""


_FINAL = "<|channel|>final<|message|>"
CHANNELS = Thought("<|channel|>analysis<|message|>", "<|end|>", f"<|end|><|start|>assistant{_FINAL}")
_THOUGHTS = (
    Thought("<think>", "</think>", "\n</think>\n\n"),
    Thought("<thinking>", "</thinking>", "</thinking>"),
    Thought("<seed:think>", "</seed:think>", "</seed:think>"),
    Thought("[THINK]", "[/THINK]", "[/THINK]"),
    Thought("<|channel>thought", "<channel|>", "<channel|>"),
    CHANNELS,
)
# A server that drops special tokens leaves of the channels only "analysis" and "assistantfinal".
_STARTS = re.compile("|".join([*(re.escape(each.start) for each in _THOUGHTS), r"\Aanalysis(?=[A-Z])"]))
_ENDS = (*(each.end for each in _THOUGHTS if each is not CHANNELS), _FINAL, "assistantfinal")


def after_thinking(text: str) -> str:
    """Give what follows the last marker that ends a thought."""
    return min((text.rpartition(end)[2] for end in _ENDS), key=len)


def said_aloud(reply: str) -> str:
    """Give the end of a whole reply that is no thinking, which is nothing if a thought never ends."""
    rest = after_thinking(reply)
    return "" if _STARTS.search(rest) else rest


def vocabulary(source: str) -> tuple[list[str], list[str]]:
    """List a template's names, and its quoted texts without their white space, the longest first."""
    tokens = []
    with suppress(jinja2.TemplateError):  # Rendering will say what is wrong.
        tokens = list(jinja2.Environment().lex(source))
    names = {text for _, kind, text in tokens if kind == "name"}
    literals = {"".join(text[1:-1].split()) for _, kind, text in tokens if kind == "string"}
    return sorted(names), sorted(literals - {""}, key=lambda literal: (-len(literal), literal))


def find_switches(names: Iterable[str], literals: Collection[str], render: Callable[[dict], str]) -> Switches:
    """Find the variables that are named for thinking, and whose value changes the prompt of one question."""
    found: Switches = {}
    for name in filter(_ABOUT_THINKING.search, names):
        for values in (pair for pair in _VALUES if pair[1] is True or any(v in literals for v in pair)):
            with suppress(ModelError):
                off, on = (render({name: value}) for value in values)
                # A variable that is written into the prompt, as an effort or a budget is, is no switch.
                if off != on and off.count("True") == on.count("True"):
                    found[name] = (values[1], values[0]) if _NEGATED.search(name) else values
                    break
    return found


def closed(start: str, rationale: str) -> str:
    """Write the text up to the reply that follows `rationale`, and close a thinking block if one is open."""
    rationale = rationale.rstrip()
    for thought in _THOUGHTS:
        opened = start.rstrip().endswith(thought.start) or thought.start in rationale
        thinking, end, rest = rationale.partition(thought.end)
        if opened and (not end or not rest or thought is CHANNELS):
            return start + thinking.rstrip() + thought.closing
    return f"{start}{rationale}\n" if rationale else start


def thought_ends(start: str, prefill: str) -> tuple[str, ...]:
    """List where a rationale stops: at the prefill, or with the thinking if nothing else marks the answer."""
    if prefill.strip() and not start.endswith(CHANNELS.start):
        return (prefill.strip(),)
    return tuple(filter(None, (prefill.strip(), *(thought.end for thought in _THOUGHTS))))


def unmarked(rationale: str) -> str:
    """Remove from a rationale the markers that a template would act on in a later turn."""
    for thought in _THOUGHTS:
        rationale = rationale.replace(thought.start, "").replace(thought.end, "")
    return rationale.strip()


def open_thought(text: str) -> Thought | None:
    """Find the thinking block that a prompt ends by opening, if it does."""
    end = text[-40:].rstrip()
    return next((thought for thought in _THOUGHTS if end.endswith(thought.start)), None)
