"""How many tokens an engine has to compute for some prompts."""

from collections.abc import Iterable
from itertools import pairwise


def distinct_tokens(prompts: Iterable[tuple[int, ...]]) -> int:
    """A prefix that prompts share counts once."""
    total = 0
    for before, ids in pairwise([(), *sorted(prompts)]):
        shared = next((i for i, token in enumerate(before) if token != ids[i]), len(before))
        total += len(ids) - shared
    return total
