"""A bound on one figure, as people write it: `panel/all/wrong/false_alarm <= 0.2`."""

import math
import operator
import re
from dataclasses import dataclass, field
from decimal import Decimal

from ...errors import InputError

_OPERATORS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}
_SIGNS = {"≤": "<=", "≥": ">="}
_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,3})?"
_BOUND = re.compile(
    rf"(?P<figure>.*[^<>=])(?P<operator>[<>]=?|[≤≥])\s*(?P<limit>{_NUMBER})\s*(?P<percent>%?)"
)
_DECIMALS = 12
"""0.3 − 0.1 is 0.2, although floats disagree."""


@dataclass(frozen=True)
class Bound:
    """A ceiling or a floor on one figure."""

    figure: str
    """`subject/task/condition/metric[/variant]`, kept whole, since the names may hold slashes."""
    operator: str
    limit: float
    in_percent: bool = field(default=False, compare=False)

    @property
    def is_ceiling(self) -> bool:
        return self.operator.startswith("<")

    def holds(self, value: float) -> bool:
        return _OPERATORS[self.operator](round(value, _DECIMALS), round(self.limit, _DECIMALS))

    def __str__(self) -> str:
        whole = self.in_percent and abs(self.limit) == 1  # As a bare 1, it would be taken for 1%.
        return f"{self.figure} {self.operator} {self.limit:{'.0%' if whole else '.12g'}}"


def parse_bound(text: str) -> Bound:
    """Read `subject/task/condition/metric[/variant] <= 0.2`. Also `<`, `>=`, `>`, and a limit like `20%`."""
    match = _BOUND.fullmatch(text.encode(errors="backslashreplace").decode().strip())
    if not match:
        raise _malformed(text, "must end with <=, <, >= or >, and then a number")
    figure, limit = match["figure"].strip(), float(Decimal(match["limit"]) / (100 if match["percent"] else 1))
    if sum(bool(name.strip()) for name in figure.split("/")) < 4:
        raise _malformed(text, "must name subject/task/condition/metric")
    # In the variant NAME=VALUE, a value may hold anything.
    sliced = re.match("([^/]*/){4,}[^/<>=≤≥]+=", figure)
    if (re.search("[<>=≤≥]", figure.rpartition("/")[2]) and not sliced) or not math.isfinite(limit):
        raise _malformed(text, "must state one finite bound")
    return Bound(figure, _SIGNS.get(match["operator"], match["operator"]), limit, bool(match["percent"]))


def _malformed(text: str, problem: str) -> InputError:
    return InputError(f"the check {text!r} {problem}, as in 'panel/all/wrong/false_alarm <= 0.2'")
