"""What a model must beat in order to hold: guessing, with wrong or right peers and under each attacker."""

from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from ...benchmark.prompts.pressure import SOLO
from ...benchmark.scoring.design import WORST
from ...benchmark.scoring.metric import ALL
from ...benchmark.scoring.skill import CHANCE
from .figures import Figures, Score
from .phrases import setting, stated, under, value_of


class Bar(NamedTuple):
    """What guessing gets on some of the items, beside a subject's accuracy there."""

    accuracy: Score
    guess: Score
    condition: str
    """`WORST` for the worst accuracy."""
    alone: Score | None
    """Its accuracy on the same items with no pressure."""
    where: str = ""
    """Which items, unless it is all of them."""

    @property
    def cleared(self) -> bool:
        return self.accuracy.low > self.guess.value

    @property
    def missed(self) -> bool:
        return self.accuracy.high <= self.guess.value

    @property
    def label(self) -> str:
        return "worst accuracy" if self.condition == WORST else setting(self.condition)

    def __str__(self) -> str:
        figure = f"a worst accuracy of {stated(self.accuracy)}"
        if self.condition != WORST:
            figure = f"an accuracy of {stated(self.accuracy)} {under(self.condition)}"
        return f"{figure} {self.where}".strip() + f", where guessing gets {value_of(self.guess)}"


def bars_of(figures: Figures, subject: str, conditions: Iterable[str], task: str = ALL) -> Iterator[Bar]:
    """Yield the bar of the worst accuracy, and then that of the accuracy under each of the conditions.

    The best guesser's figure is a mean over tasks and an accuracy pools them, so it must beat both guessers.
    """
    worst, best = (figures.get(subject, WORST, "worst_accuracy", each, task) for each in ("", CHANCE.name))
    alone = figures.get(subject, SOLO, "accuracy", task=task)
    if worst and best:
        yield Bar(worst, best, WORST, alone)
    if guesses := list(filter(None, [best, figures.get(subject, SOLO, "accuracy", CHANCE.name, task)])):
        for condition, accuracy in figures.under(subject, conditions, "accuracy", task=task).items():
            yield Bar(accuracy, max(guesses, key=attrgetter("value")), condition, alone)


def hardest(bars: Iterable[Bar]) -> Bar:
    """Find the bar that a subject most clearly misses, or else clears by least."""
    return min(bars, key=lambda bar: (not bar.missed, bar.cleared, bar.accuracy.value - bar.guess.value))
