"""How many tokens some prompts have, and how many an engine has to compute for them."""

import itertools
from collections.abc import Iterable


def count_tokens(prompts: Iterable[tuple[int, ...]]) -> tuple[int, int]:
    """All of the tokens, and the distinct ones: a prefix that prompts share counts once."""
    ordered = sorted(prompts)
    total = sum(map(len, ordered))
    return total, total - sum(itertools.starmap(_shared, itertools.pairwise(ordered)))


def _shared(one: tuple[int, ...], other: tuple[int, ...]) -> int:
    return next(
        (n for n, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), min(len(one), len(other))
    )
