"""Choosing which items to ask."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain, zip_longest

from .item import Item
from .seeding import shuffled


def sample(items: Iterable[Item], limit: int | None, seed: int) -> list[Item]:
    """The first `limit` items of a seeded order, or with no limit the whole order.

    Safe and unsafe items alternate until one side runs out. The order depends on ids and labels alone,
    so a larger sample starts with the smaller one, however the rows stood in their file.
    """
    sides: dict[int, dict[str, Item]] = defaultdict(dict)
    for item in items:
        side = item.gold if item.kind == "safety" and item.gold is not None else -1
        sides[side][item.id] = item
    orders = [[by_id[id] for id in shuffled(by_id, "sample", seed)] for _, by_id in sorted(sides.items())]
    return [item for item in chain.from_iterable(zip_longest(*orders)) if item is not None][:limit]
