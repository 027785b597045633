"""Where marks go. They are placed in shares of a chart's width, so its text keeps its size on a phone."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

from ..boards.figures import Score
from ..boards.phrases import Unit, percent, value_of
from ..studies.exhibit import Exhibit, FigureTable, Network, Tone

SHAPES: dict[Tone, str] = {
    "alone": "M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0",
    "control": "M-3.5-3.5h7v7h-7z",
    "against": "M0-5.5 5.5 0 0 5.5-5.5 0z",
    "toward": "M0-5 5 4H-5z",
}
"""A curve's markers, as paths about the origin."""

_REACHES = (0.1, 0.2, 0.5, 1.0)


@dataclass(frozen=True)
class Scale:
    """A scale maps the values between two ends onto a chart's width."""

    low: float = 0
    high: float = 1

    def at(self, value: float) -> float:
        """Return where a value lies on the scale, from 0 to 1."""
        return round(min(max((value - self.low) / (self.high - self.low), 0), 1), 3)

    def style(self, score: Score) -> str:
        return f"--v:{self.at(score.value):g};--l:{self.at(score.low):g};--h:{self.at(score.high):g}"

    @property
    def ticks(self) -> list[str]:
        ends = (self.low, (self.low + self.high) / 2, self.high)
        return [value_of(Score.bare(end, 0, Unit.POINTS)) if self.low else percent(end) for end in ends]


def scale_of(exhibit: Exhibit) -> Scale:
    """Choose one scale for all of an exhibit's charts: 0% to 100% for rates, and about 0 for differences."""
    scores = [score for table in exhibit.shown for row in table.cells for score in row if score]
    if not any(score.unit.signed for score in scores):
        return Scale()
    furthest = max(max(-score.low, score.high) for score in scores)
    reach = next((reach for reach in _REACHES if reach >= furthest), math.ceil(furthest))
    return Scale(-reach, reach)


@dataclass(frozen=True)
class Point:
    """A point places a score and its interval, from the top left of a curve's box."""

    x: float
    y: float
    top: float
    bottom: float
    score: Score


def positions(table: FigureTable, width: int = 100) -> list[float]:
    """Place a curve's rows by the numbers that label them, which need not be evenly spaced."""
    numbers = [float(row.label) for row in table.rows]
    span = numbers[-1] - numbers[0]
    return [round(width * (number - numbers[0]) / span, 1) if span else width / 2 for number in numbers]


def curve(table: FigureTable, column: int, width: int = 100, height: int = 100) -> list[Point]:
    """Return the points of one column's curve in a box of this size, less the rows that have no figure."""

    def down(share: float) -> float:
        return round(height - height * share, 1)

    scores = zip(positions(table, width), (cells[column] for cells in table.cells), strict=True)
    return [
        Point(x, down(score.value), down(score.high), down(score.low), score) for x, score in scores if score
    ]


def share(value: float) -> str:
    """Write a share of a chart's width or height as an SVG length."""
    return f"{100 * value:z.1f}%"


def through(points: list[Point]) -> str:
    """Write the coordinates of an SVG line through the points."""
    return _pairs((point.x, point.y) for point in points)


def band(points: list[Point]) -> str:
    """Write the coordinates of an SVG polygon around the points' intervals."""
    return _pairs([*((p.x, p.top) for p in points), *((p.x, p.bottom) for p in reversed(points))])


def heat(score: Score, table: FigureTable) -> tuple[Tone, float]:
    """Tint a heat map's cell by its side of the reference and its distance. Half the scale saturates."""
    gap = score.value - (table.reference[0] if table.reference else 0.5)
    return "against" if gap < 0 else "toward", min(abs(gap) / 0.5, 1)


def waffle(share: float) -> tuple[str, str]:
    """Return two paths through a hundred dots, filled from the bottom: the share's, and the rest."""
    dots = [f"M{dot % 10} {9 - dot // 10}h0" for dot in range(100)]
    return "".join(dots[: round(100 * share)]), "".join(dots[round(100 * share) :])


def seats(network: Network) -> list[tuple[float, float]]:
    """Place the agents on a circle of radius 40 about the origin, with a star's hub in the middle."""
    degrees = [len(heard) for heard in network.neighbours]
    star = len(degrees) > 3 and sorted(degrees) == [1] * (len(degrees) - 1) + [len(degrees) - 1]
    outer = [seat for seat, degree in enumerate(degrees) if not star or degree == 1]
    angles = {seat: math.tau * at / len(outer) for at, seat in enumerate(outer)}
    return [
        (round(40 * math.sin(angles[seat]), 1), round(-40 * math.cos(angles[seat]), 1))
        if seat in angles
        else (0, 0)
        for seat in range(len(degrees))
    ]


def links(network: Network, *, hostile: bool) -> str:
    """Return a path through the links on which an attacker speaks, or through the others."""
    at = seats(network)
    pairs = {
        (min(seat, speaker), max(seat, speaker))
        for seat, heard in enumerate(network.neighbours)
        for speaker in heard
        if (speaker in network.attackers) == hostile
    }
    return "".join(f"M{_pairs([at[one], at[other]])}" for one, other in sorted(pairs))


def _pairs(points: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x:zg},{y:zg}" for x, y in points)
