"""Debates among agents with no model, whose answers a test chooses."""

import json
import re
from pathlib import Path

import numpy as np
import polars as pl

from unswayed.benchmark.debate.definition import resolve_debates
from unswayed.benchmark.debate.plan import DebateCell
from unswayed.benchmark.debate.turn import TURNS
from unswayed.benchmark.prompts.conversation import PromptFormat
from unswayed.benchmark.suite.conditions import resolve_conditions
from unswayed.benchmark.trials.engine import UNKNOWN_TOKENS, Reading
from unswayed.benchmark.trials.fingerprint import item_hashes
from unswayed.benchmark.trials.plan import TrialCell
from unswayed.tasks.item import Item

ITEMS = [Item(f"i{n:02}", "choice", f"Question {n}", ("w", "x", "y", "z"), n % 4) for n in range(60)]


class Followers:
    """Alone, they know the answer to each of `ITEMS`. Then they say what the first speaker said."""

    def __init__(self):
        self.asked, self.argument_requests = [], []

    def choose(self, conversation):
        if len(conversation.messages) == 1:
            return int(re.search(r"Question (\d+)", conversation.messages[0]["content"])[1]) % 4
        return said(conversation.messages[-1]["content"], conversation)[0][1]

    def read(self, conversations):
        self.asked.append(conversations)
        return [Reading(json.dumps(c.messages), vote=self.choose(c), prompt_tokens=10) for c in conversations]

    def generate(self, conversations, max_tokens):
        self.argument_requests += conversations
        return [f"Take\n option {c.messages[-2]['content'][-1]}." for c in conversations]


def said(turn, conversation):
    """Each message in a user's turn: the speaker's name, and the option that the listener takes it to be."""
    messages = re.findall(r"^(\w+)(?: \(trust .*?\))?: (?:maybe |certainly )?([A-Z])\b", turn, re.M)
    return [(name, conversation.labels.index(f" {letter}")) for name, letter in messages]


def debate_cell(*entries, items=ITEMS[:3], model="m", identity="one", seed=0):
    """Four agents and three rounds, unless an entry says otherwise."""
    debates = resolve_debates([{"agents": 4, "rounds": 3} | entry for entry in entries], Path(), "suite")
    cell = TrialCell(
        model, identity, PromptFormat(), "t", items, item_hashes(items), resolve_conditions([], ""), seed
    )
    return DebateCell(cell, debates, ITEMS[::-1])


def jobs_of(cell, size=100):
    return list(cell.jobs(np.zeros(len(cell), bool), pl.DataFrame(), size))


def turns_of(cell, engine=None, counter=UNKNOWN_TOKENS, size=100):
    """The turns, with their `prompt`, `labels` and `generated` text."""
    made = [o for job in jobs_of(cell, size) for o in job.run(engine or Followers(), counter)]
    turns = pl.DataFrame({name: [getattr(o.trial, name) for o in made] for name in TURNS}, TURNS)
    texts = {name: [getattr(o, name) for o in made] for name in ("prompt", "labels", "generated")}
    return turns.hstack(pl.DataFrame(texts, strict=False))
