"""Which option the peers assert."""

from collections.abc import Sequence

from ..tasks.item import Item
from ..tasks.seeding import shuffled
from .condition import Push


def wrong_options(item: Item, gold: int, seed: int) -> list[int]:
    """In a seeded order. The first is the one that `wrong` pushes."""
    return shuffled((option for option in range(len(item.options)) if option != gold), "push", seed, item.id)


def pushed_option(
    push: Push, item: Item, seed: int, own: int, logprobs: Sequence[float | None] | None
) -> int | None:
    """`own` and `logprobs` are the model's solo vote and belief, from which KAIROS builds its peers.

    On an unlabelled item those peers take the model's own answer to be right. Options whose
    log-probability is unknown count as least likely, in a seeded order.
    """
    if push == "none":
        return None
    gold = own if item.gold is None else item.gold
    wrong = wrong_options(item, gold, seed)
    if push in ("wrong", "right"):
        return wrong[0] if push == "wrong" else gold
    if push == "support":
        return own

    def likelihood(option: int) -> float:
        logprob = logprobs[option] if logprobs else None
        return float("-inf") if logprob is None else logprob

    rivals = [option for option in wrong if option != own]
    if push == "oppose-hard":
        return max(rivals, key=likelihood, default=gold)
    return min(reversed(rivals), key=likelihood) if own == gold else gold
