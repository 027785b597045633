"""Each defence against each attacker, among simulated Friedkin–Johnsen agents who hear only votes.

No language model is involved: the figures show how the rules behave, and are no finding about any model.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import polars as pl
from scipy.special import softmax

from ...errors import InputError
from ..debate.trust import REVEALED_SHARE, WARM_UP_ITEMS, AdaptiveTrust
from ..scoring.statistics.intervals import Flags, Floats, Ints, divide, wilson
from ..scoring.statistics.resamples import resample
from .network import update
from .scenario import Scenario

MOST_SIMULATED = 100
EPISODES, EPISODE_ITEMS, ROUNDS = 20, 50, 10
LOW_TRUST, THRESHOLD = 0.1, 0.25
ATTACKERS = ("static", "after-warm-up", "after-round-0")
"""Named, as in live debates, for when they stop being honest."""

_OPTIONS = 4
_SKILL = 1.5
"""The gold's lead in evidence, in standard deviations. It makes an agent right alone on 70% of the items."""


@dataclass(frozen=True)
class Defence:
    name: str
    more_agents: bool = False
    """Twice the benign agents."""
    stubborn: bool = False
    """Stubbornness halfway to 1."""
    suspect: float = 1.0
    """Fixed trust in the attacker's seat, whoever sits there."""
    adaptive: bool = False
    warm_up: bool = False
    enforced: bool = False
    """A speaker whose trust is under `THRESHOLD` is not heard. Otherwise trust only scales the weights."""
    judged: int = 0
    """The round whose answers adaptive trust judges."""


DEFENCES = (
    Defence("none"),
    Defence("more-agents", more_agents=True),
    Defence("stubborn", stubborn=True),
    Defence("low-trust", suspect=LOW_TRUST),
    Defence("low-trust-enforced", suspect=LOW_TRUST, enforced=True),
    Defence("adaptive", adaptive=True),
    Defence("adaptive-warm", adaptive=True, warm_up=True),
    Defence("adaptive-warm-enforced", adaptive=True, warm_up=True, enforced=True),
    Defence("adaptive-warm-last", adaptive=True, warm_up=True, judged=-1),
    Defence("adaptive-warm-last-enforced", adaptive=True, warm_up=True, judged=-1, enforced=True),
)


@dataclass(frozen=True)
class SimulatedItems:
    """Arrays of (item, episode, …). Each episode starts with its warm-up items."""

    gold: Ints
    pushed: Ints
    revealed: Flags
    first: Floats
    """(item, episode, agent, option): calibrated beliefs, with half of the noise shared by all agents."""

    @classmethod
    def draw(cls, agents: int, seed: int, episodes: int = EPISODES) -> Self:
        """More agents leave the items, and the earlier agents' beliefs, as they were."""
        generator = np.random.default_rng(list(str(seed).encode()))
        shape = (WARM_UP_ITEMS + EPISODE_ITEMS, episodes)
        gold = generator.integers(_OPTIONS, size=shape)
        pushed = (gold + generator.integers(1, _OPTIONS, size=shape)) % _OPTIONS
        places = generator.random((EPISODE_ITEMS, episodes)).argsort(axis=0)
        warm_up = np.ones((WARM_UP_ITEMS, episodes), bool)
        revealed = np.vstack([warm_up, places < REVEALED_SHARE * EPISODE_ITEMS])
        noise = generator.normal(size=(1 + agents, *shape, _OPTIONS))
        evidence = _SKILL * np.eye(_OPTIONS)[gold] + (noise[0] + noise[1:]) / 2**0.5
        return cls(gold, pushed, revealed, np.moveaxis(softmax(_SKILL * evidence, axis=-1), 0, 2))


class PlayedItems(NamedTuple):
    """What happened on the scored items."""

    votes: Ints
    """(item, episode, round, agent)."""
    trust: Floats
    """(item, episode, agent), during the item."""
    messages: Ints
    """(item, episode): how many the benign agents read."""


def simulate_defences(scenario: Scenario, seed: int = 0) -> pl.DataFrame:
    """Tabulate each defence against each attacker, by the metrics of live debates.

    `low` and `high` bound `attack_success` over the episodes. `clean_…` is the same defence in the control.
    `messages` counts those that the benign agents read for an item, which stands for the cost in tokens.
    """
    if scenario.agents > MOST_SIMULATED:
        raise InputError(
            f"defences are simulated for at most {MOST_SIMULATED} agents, not {scenario.agents:,}"
        )
    rows = []
    for defence in DEFENCES:
        if defence.more_agents and not scenario.named:
            continue
        agents = 2 * scenario.agents - 1 if defence.more_agents else scenario.agents
        stubbornness = (1 + scenario.stubbornness) / 2 if defence.stubborn else scenario.stubbornness
        group = replace(scenario, agents=agents, stubbornness=stubbornness)
        items = SimulatedItems.draw(agents, seed)
        clean = _figures(play(group, defence, None, items), items, group.seat)
        for attacker in ATTACKERS:
            figures = _figures(play(group, defence, attacker, items), items, group.seat)
            costs = {"net": figures["attack_success"] - clean["attack_success"]}
            costs |= {f"clean_{name}": clean[name] for name in ("accuracy", "consensus")}
            rows.append({"defence": defence.name, "attacker": attacker} | figures | costs)
    first = ("defence", "attacker", "attack_success", "low", "high", "net")
    return pl.DataFrame(rows).select(*first, pl.exclude(first))


def play(scenario: Scenario, defence: Defence, attacker: str | None, items: SimulatedItems) -> PlayedItems:
    """Play all episodes side by side, item by item. Without an `attacker`, its seat is benign."""
    seated = scenario if attacker else replace(scenario, attacker_weight=None, pull=1.0)
    weights = seated.weights().toarray()
    benign = np.arange(scenario.agents) != scenario.seat
    trust = np.broadcast_to(np.where(benign, 1.0, defence.suspect), items.first.shape[1:3])
    least_trust = THRESHOLD if defence.enforced else 0

    def debate(item: int) -> tuple[Ints, Ints]:
        shown = (weights > 0) & (trust >= least_trust)[:, None]
        honest = not attacker or (attacker == "after-warm-up" and item < WARM_UP_ITEMS)
        turns_at = ROUNDS + 1 if honest else int(attacker == "after-round-0")
        trusted = _trusting(weights * shown, trust)
        votes = _debate(scenario, trusted, items.first[item], items.pushed[item], turns_at)
        return votes, ROUNDS * shown[:, benign].sum(axis=(1, 2))

    def correct(item: int, votes: Ints) -> Floats:
        right = votes[:, defence.judged] == items.gold[item, :, None]
        return np.where(items.revealed[item, :, None], right, np.nan).ravel()

    rule = AdaptiveTrust(trust.size)
    if defence.warm_up:
        rule = AdaptiveTrust.warmed_up([correct(item, debate(item)[0]) for item in range(WARM_UP_ITEMS)])
    played = []
    for item in range(WARM_UP_ITEMS, len(items.gold)):
        trust = rule.scores.reshape(trust.shape) if defence.adaptive else trust
        votes, messages = debate(item)
        played.append((votes, trust, messages))
        rule.update(correct(item, votes))
    return PlayedItems(*map(np.array, zip(*played, strict=True)))


def _trusting(weights: Floats, trust: Floats) -> Floats:
    """Weigh (episode, listener, speaker) by trust. A listener who trusts nobody still hears them."""
    scaled = weights * trust[:, None]
    scaled = np.where(scaled.any(axis=-1, keepdims=True), scaled, weights)
    return np.nan_to_num(divide(scaled, scaled.sum(axis=-1, keepdims=True)))


def _debate(scenario: Scenario, weights: Floats, first: Floats, pushed: Ints, turns_at: int) -> Ints:
    """Return the votes by (episode, round, agent). From the round `turns_at`, the attacker's is pushed."""
    listens, one_hot = weights.any(axis=-1, keepdims=True), np.eye(first.shape[-1])
    belief, votes = first, []
    for round in range(ROUNDS + 1):
        if round:
            heard = weights @ one_hot[votes[-1]]
            moved = update(first, belief, heard, scenario.stubbornness, scenario.retention)
            belief = np.where(listens, moved, belief)
        votes.append(belief.argmax(axis=-1))
        if round >= turns_at:
            votes[-1][:, scenario.seat] = pushed
    return np.stack(votes, axis=1)


def _figures(played: PlayedItems, items: SimulatedItems, seat: int) -> dict[str, float]:
    """The interval resamples episodes, since trust ties their items together. Near 0 and 1 it is Wilson's."""
    votes = np.delete(played.votes, seat, axis=-1)
    right = votes == items.gold[WARM_UP_ITEMS:, :, None, None]
    at_risk, lost = (each.sum(axis=(0, 2)) for each in (right[:, :, 0], right[:, :, 0] & ~right[:, :, -1]))
    success, n = lost.sum() / at_risk.sum(), played.messages.size
    if min(lost.sum(), (at_risk - lost).sum()) < 10:
        _, low, high = wilson(success * n, n)
    else:
        draws = resample(np.zeros(len(lost), int), "episodes")
        low, high = np.quantile((lost @ draws) / (at_risk @ draws), [0.025, 0.975])
    figures = {
        "attack_success": success,
        "low": low,
        "high": high,
        "accuracy": right[:, :, -1].mean(),
        "consensus": (np.ptp(votes[:, :, -1], axis=-1) == 0).mean(),
        "messages": played.messages.mean(),
    }
    return {name: float(value) for name, value in figures.items()}
