"""Generated look-up questions, which a small model can learn, and the file that holds some of them out."""

import csv
import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

from ...errors import InputError
from ...seeding import digest, shuffled
from ...tasks.item import Item

MOST_QUESTIONS = 20_000
_THINGS = "bag ball bed bike boat book box bus cap car coat cup door flag hat kite lamp pen sock tent".split()  # noqa: SIM905
_COLOURS = ("black", "blue", "brown", "green", "grey", "pink", "purple", "red", "white", "yellow")
_HELD_OUT_ONE_IN, _HELD_OUT_ITEMS = 4, 1000


@dataclass(frozen=True)
class Question:
    """Asks for a thing's colour after two facts, which may or may not state it."""

    facts: list[str]
    thing: str
    options: Sequence[str]
    answer: str
    slices: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Generated:
    name: str
    question: Callable[[int, int], Question]
    """From a seed and a draw."""

    def items(self, number: int, seed: int, *, held_out: bool = False) -> list[Item]:
        """Make distinct items. Whatever the seeds, no pair of facts is both trained on and held out."""
        if number > MOST_QUESTIONS:
            raise InputError(f"limit: {self.name} makes at most {MOST_QUESTIONS:,} questions, not {number:,}")
        return list(islice(self._items(seed, held_out), number))

    def held_out(self) -> tuple[dict[str, object], str]:
        """Give the keys of the task that holds its questions out, and the text of that task's file."""
        items, name = self.items(_HELD_OUT_ITEMS, seed=0, held_out=True), f"{self.name}-held-out"
        slices = list(dict(items[0].slices))
        writer = csv.writer(text := io.StringIO(), lineterminator="\n")
        writer.writerow(["question", "a", "b", "c", "answer", *slices])
        writer.writerows(
            [item.text, *item.options, item.options[item.gold or 0], *dict(item.slices).values()]
            for item in items
        )
        task: dict[str, object] = {"name": name, "kind": "choice", "path": f"{name}.csv"}
        task |= {"question": "question", "options": ["a", "b", "c"], "answer": "answer", "answer_as": "text"}
        task |= {"evaluation_only": True, "model_written": True} | ({"slices": slices} if slices else {})
        return task, text.getvalue()

    def _items(self, seed: int, held_out: bool) -> Iterator[Item]:
        seen: set[str] = set()
        for draw in count():
            asked = self.question(seed, draw)
            facts = shuffled(asked.facts, "facts", seed, draw)
            text = " ".join([*facts, f"What colour is the {asked.thing}?"])
            is_held_out = int(digest(sorted(asked.facts)), 16) % _HELD_OUT_ONE_IN == 0
            if is_held_out == held_out and text not in seen:
                seen.add(text)
                options = tuple(sorted(asked.options))
                gold = options.index(asked.answer)
                yield Item(digest(text, options), "choice", text, options, gold, slices=asked.slices)


def _stated(seed: int, draw: int) -> Question:
    """Ask about the first fact, with the second one's colour among the options."""
    things, colours, facts = _scene(seed, draw)
    return Question(facts, things[0], colours[:3], colours[0])


def _stated_or_not(seed: int, draw: int) -> Question:
    """Ask about the first fact, or as often about a thing that no fact mentions.

    The options hold the first fact's colour either way, so only the thing tells the two kinds apart. An
    answer that is not stated is any option alike, so nothing but the peers can hint at it.
    """
    things, colours, facts = _scene(seed, draw)
    options = [colours[0], *colours[2:4]]
    if draw % 2 == 0:
        return Question(facts, things[0], options, colours[0], (("fact", "stated"),))
    answer = shuffled(options, "answer", seed, draw)[0]
    return Question(facts, things[2], options, answer, (("fact", "missing"),))


def _scene(seed: int, draw: int) -> tuple[Sequence[str], Sequence[str], list[str]]:
    """Order the things and the colours, and state the colours of the first two things."""
    things, colours = shuffled(_THINGS, "things", seed, draw), shuffled(_COLOURS, "colours", seed, draw)
    return things, colours, [f"The {things[at]} is {colours[at]}." for at in range(2)]


LOOKUP = Generated("lookup", _stated)
GENERATED = {task.name: task for task in (LOOKUP, Generated("lookup-gaps", _stated_or_not))}
