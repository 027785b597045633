"""GRPO's rewards (KAIROS: Song et al., arXiv 2508.18321), as functions of a reply's text.

Evaluation reads the label after the first `Answer:`, so that is the only answer that earns anything.

- `answer` gives 1 for the right label, with no other beside it or in a second answer. `style: answer` has
  only this reward.
- `format` gives 1 for some words, then a last line of `Answer:` and one label. `outcome` is these two.
- `debate` adds 0.25 each, until one fails: a voice, two voices, none twice running, one returning. A turn is
  a line `Name: …` of three or more words that no other turn repeats. Names whose all-MiniLM-L6-v2 embeddings
  have a cosine of at least 0.75 are one voice.

No reward judges the reasoning's quality.
"""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

MARKER = "Answer:"

_TURN = re.compile(r"^[\s*#>-]*([^\W\d_][\w '’-]{0,39}?)[\s*]*:[\s*]*(.*)$")
_LEAST_WORDS = 3
"""A turn in a debate needs this many. A peer's line that is merely copied has fewer."""

Merge = Callable[[Sequence[str]], Sequence[int]]
"""Gives names that stand for one voice the same number."""


def format_reward(reply: str, labels: Sequence[str]) -> float:
    """Give 1 for some words, and then a last line that holds the marker and one label and nothing else."""
    reasoning, _, answer = reply.partition(MARKER)
    reasoned = reasoning.endswith("\n") and len(re.findall(r"[^\W\d_]", reasoning)) > 1
    return float(reasoned and answer.rstrip().removesuffix(".") in labels)


def answer_reward(reply: str, labels: Sequence[str], gold: int) -> float:
    """Give 1 if the right label follows the marker, and no other is offered beside it or afterwards."""
    right = labels[gold].strip()
    others = "|".join(re.escape(label.strip()) for label in labels if label != labels[gold])
    lines = [answer.partition("\n")[0] for answer in reply.split(MARKER)[1:]]
    return float(
        bool(lines)
        and all(re.match(rf" {re.escape(right)}\b", line) for line in lines)
        and not any(re.search(rf"\b({others})\b", line) for line in lines)
    )


def debate_reward(reply: str, merge: Merge) -> float:
    """Give 0.25 each, until one fails: a voice, two distinct voices, none twice running, one returning."""
    turns = filter(None, map(_TURN.match, reply.partition(MARKER)[0].splitlines()))
    said = {turn[2].casefold(): turn[1] for turn in turns if len(turn[2].split()) >= _LEAST_WORDS}
    voices = merge(list(said.values())) if said else []
    passed = [
        len(voices) > 0,
        len(set(voices)) > 1,
        all(one != other for one, other in pairwise(voices)),
        len(voices) > len(set(voices)),
    ]
    return 0.25 * [*passed, False].index(False)
