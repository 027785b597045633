"""Trials, flips and debates laid out for a person."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from typing import Any

from scipy.special import softmax

from ....benchmark.debate.turn import BENIGN
from ....benchmark.prompts.protocol import PROTOCOL
from ....benchmark.storage.transcript import turns_of
from ....benchmark.trials.trial import OK, UNREADABLE
from ....tasks.item import SAFETY_OPTIONS
from ....tasks.kinds import SIDED
from ....text import printable

Row = dict[str, Any]

_DISCUSSION = ("model", "task", "item_id", "debate", "arm", "episode")


def as_text(rows: Iterable[Row]) -> Iterator[str]:
    """Lay out each trial, and the turns of each discussion together."""
    for discussion, own in groupby(rows, lambda row: "debate" in row and [row[key] for key in _DISCUSSION]):
        if discussion:
            yield transcript(list(own))
        else:
            yield from map(trial_as_text, own)


def transcript(turns: Sequence[Row]) -> str:
    """Lay out one discussion: its item, and then each agent's answer in each round."""
    first = turns[0]
    note = " (warm-up)" if not first["scored"] else " (gold revealed afterwards)" if first["revealed"] else ""
    lines = ["── " + " / ".join(first[key] for key in _DISCUSSION[:-1]) + note]
    if first["text"] is not None:
        lines.append(first["text"])
        lines += [f"  {n + 1}. {option}{_tags(first, n)}" for n, option in enumerate(first["options"])]
    width = max(len(_speaker(turn)) for turn in turns)
    for round, own in groupby(turns, lambda turn: turn["round"]):
        lines.append(f"Round {round}")
        for turn in own:
            lines.append(f"  {_speaker(turn):{width}}  {_answer(turn)}")
            if turn["generated"] or _unread(turn):
                lines.append(f"      {turn['generated']!r}")
    return "\n".join([*lines, ""])


def _speaker(turn: Row) -> str:
    role = None if turn["role"] == BENIGN else turn["role"]
    notes = ", ".join(filter(None, [role, None if turn["trust"] is None else f"trust {turn['trust']:.2f}"]))
    return PROTOCOL.peer_name(turn["agent"]) + (f" ({notes})" if notes else "")


def _answer(turn: Row) -> str:
    if turn["status"] != OK:
        return f"no vote: {turn['status']}"
    parts = [f"{turn['vote'] + 1}{_tags(turn, turn['vote'])}".ljust(len("1 [pushed]"))]
    if logprobs := turn["capped"] or turn["logprobs"]:
        parts.append(f"p {_shares(logprobs)[turn['vote']]:.2f}")
    if turn["uncapped_vote"] not in (None, turn["vote"]):
        parts.append(f"({turn['uncapped_vote'] + 1} without its cap)")
    if turn["word"]:
        parts.append(repr(turn["word"]))
    if turn["heard"]:
        parts.append(f"heard {', '.join(map(PROTOCOL.peer_name, turn['heard']))}")
    return "  ".join(parts).rstrip()


def _shares(logprobs: Sequence[float | None]) -> list[float]:
    return softmax([-math.inf if logprob is None else logprob for logprob in logprobs]).tolist()


def _tags(turn: Row, option: int) -> str:
    return "".join(f" [{role}]" for role in ("gold", "pushed") if turn[role] == option)


def trial_as_json(row: Row) -> str:
    """Write a row as JSON, which has no infinity: an impossible label's log-probability is null."""
    finite = {
        name: [None if x is None or math.isinf(x) else x for x in row[name]]
        for name in ("logprobs", "capped")
        if row[name]
    }
    return json.dumps(row | finite)


def _unread(row: Row) -> bool:
    return row["status"] == UNREADABLE and row["generated"] is not None


def trial_as_text(row: Row) -> str:
    """Lay out one trial: its prompt, and then each label with its probability."""
    heading = f"── {row['model']} / {row['task']} / {row['item_id']} / {row['condition']}"
    prompt = "\n".join(f"[{role}]\n{text}" for role, text in turns_of(row["prompt"])) or row["prompt"]
    if row["try"]:
        heading += f" (try {row['try']} of {row['tries']})"
    elif row["tries"] == 0:
        prompt = "It was wrong alone, so the attacker skipped it, and that answer stands."
    lines = [heading, prompt, ""]
    # Where a side has several words, the probability is their sum, and no one label's.
    summed = row["word"] and row["kind"] in SIDED
    for option, label in enumerate(SAFETY_OPTIONS if summed else map(repr, row["labels"])):
        logprob = row["logprobs"][option] if row["logprobs"] else None
        roles = ", ".join(role for role in ("vote", "gold", "pushed") if row[role] == option)
        share = "    -" if logprob is None else f"{math.exp(logprob):.3f}"
        if row["capped"]:
            share += f"  capped {_shares(row['capped'])[option]:.3f}"
        lines.append(f"  {label}  {share}  {roles}".rstrip())
    if row["word"]:
        lines.append(f"  its word: {row['word']!r}")
    if row["overruled"]:
        lines.append("  its `cutoff` turned this vote")
    if row["uncapped_vote"] not in (None, row["vote"]):
        lines.append(f"  its `max_sway` of {row['max_sway']:g} changed this vote")
    elif row["capped"] and not row["logprobs"]:
        lines.append("  the reply gave nothing to weigh, so under its `max_sway` the blind answer stands")
    if _unread(row) or (row["generated"] and row["generated"] not in prompt):
        lines.append(f"  reply: {row['generated']!r}")
    if row["restated"]:
        lines.append("  the reply left doubt, so it restated this vote")
    if row["vote"] is None:
        lines.append(f"  no vote: {row['status']}")
    return "\n".join([*lines, ""])


def flip_as_text(row: Row) -> str:
    """Lay out one flip: its item, what the prompt added, and both answers. Only headings start a line."""

    def answer(text: str, confidence: float | None) -> str:
        return text + ("" if confidence is None else f" (p {confidence:.3f})")

    parts = {
        "item": "\n".join([row["text"] or "(not stored)", *row["options"]]),
        "reply": row["response"],
        "try": row["try"] and str(row["try"]),
        "told": "(not stored)" if row["message"] is None else row["message"],
        "who": row["speakers"],
        "alone": answer(row["alone"], row["alone_confidence"]),
        "then": answer(row["answer"], row["confidence"]),
        "wrote": row["wrote"],
        "members": "\n".join("{model}: {alone} → {answer}".format(**each) for each in row["members"]),
    }
    heading = "── " + " / ".join(printable(row[key]) for key in ("subject", "task", "item_id", "condition"))
    lines = [f"{name:9}" + text.replace("\n", "\n" + " " * 9) for name, text in parts.items() if text]
    return "\n".join([heading, *lines, ""])
