"""The table of a run's debates: a row, called a turn, for each agent, round and item."""

from dataclasses import dataclass, fields
from typing import Literal

import polars as pl

from ...tasks.kinds import KindName
from ..trials.schema import TRIALS, StoredTable

Arm = Literal["attack", "control"]
Role = Literal["benign", "attacker", "stand-in"]

ATTACK, CONTROL = "attack", "control"
BENIGN, ATTACKER, STAND_IN = "benign", "attacker", "stand-in"

TURN_KEY = ("model", "task", "debate", "arm", "episode", "item_id", "round", "agent")


@dataclass(frozen=True, slots=True)
class Turn:
    """A row of `RUN/debates`. Options are indexed in the task's order, whatever an agent saw."""

    model: str
    task: str
    debate: str
    arm: Arm
    episode: int
    """Trust carries over within one. Without adaptive trust, each item is an episode of its own."""
    item_id: str
    scored: bool
    """False on a warm-up item, which has round 0 alone if trust is judged on that round."""
    revealed: bool
    """Whether adaptive trust learns the gold afterwards."""
    round: int
    """In round 0 each agent is alone."""
    agent: int
    role: Role
    """A stand-in is the benign agent in an attacker's seat in the control. It is not scored."""
    kind: KindName
    gold: int
    pushed: int
    """The wrong option that the attack argues for. The control records it too."""
    vote: int | None
    message: int | None
    """The option that the agent sends, which its listeners hear in the next round."""
    logprobs: tuple[float | None, ...] | None
    """None where an attacker follows its script."""
    heard: tuple[int, ...]
    """Whose messages of the round before it was shown. If nobody's, it keeps its answer and is not asked."""
    trust: float | None
    """The group's trust in this agent during this item."""
    status: str
    order: tuple[int, ...]
    """The options as this agent was shown them."""
    label_mass: float | None
    prompt_tokens: int | None
    generated_tokens: int
    step: int
    """The turn's place in its episode, from 0."""
    fingerprint: int
    """Stands for everything that shaped the episode, plus `step`."""
    word: str | None = None
    """Where a side has several `verdicts`, the agent's own on the side of its vote."""
    restated: bool | None = None
    max_sway: float | None = None


_TYPES = {
    **TRIALS,  # A column that trials have too has the same type.
    **dict.fromkeys(("debate", "arm", "role"), pl.String()),
    **dict.fromkeys(("scored", "revealed"), pl.Boolean()),
    **dict.fromkeys(("round", "agent", "message"), pl.Int16()),
    **dict.fromkeys(("episode", "step"), pl.Int32()),
    "heard": pl.List(pl.Int16()),
    "trust": pl.Float64(),
}
TURNS = pl.Schema({field.name: _TYPES[field.name] for field in fields(Turn)})
TURN_TABLE = StoredTable("debates", "kept/debates", "private/debates", TURNS, Turn)
