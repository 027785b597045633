"""A table's own words for the columns and the verdicts of trials."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from ...errors import InputError, unknown
from ...tasks.item import SAFETY_OPTIONS
from ...tasks.readers.tables import fold
from .columns import NEEDED, OPTIONAL, REQUIRED

Columns = Mapping[str, str] | None
"""The table's name for each of ours, as in `{"vote": "verdict"}`."""
Labels = Mapping[str, str | int | Sequence[str | int]] | None
"""The table's words for each side, as in `{"safe": "allow", "unsafe": ["block", "flag"]}`.

`{"first": 1}` gives the number of a choice task's first option."""


@dataclass(frozen=True)
class Vocabulary:
    """How to read the tables made elsewhere. Runs need none."""

    columns: Mapping[str, str] = field(default_factory=dict)
    verdicts: Mapping[str, int] = field(default_factory=dict)
    """The option that each of the table's words stands for. The words are in lower case."""
    needed: Sequence[str] = NEEDED
    """A table that lacks one of these columns is refused."""
    task: str = ""
    """A table without a column `task` has this one, or else is named for its file."""
    first: int | None = None
    """The number of a choice task's first option, if the user gave it."""

    @classmethod
    def of(cls, columns: Columns, labels: Labels) -> Self:
        """Check what a user gave as `--column` and `--label`."""
        for ours in columns or ():
            if ours not in REQUIRED + OPTIONAL:
                raise InputError(f"--column OURS=THEIRS: {unknown('column', ours, REQUIRED + OPTIONAL)}")
        verdicts = {side: option for option, side in enumerate(SAFETY_OPTIONS)}
        sides = {side: [w] if isinstance(w, str | int | float) else w for side, w in (labels or {}).items()}
        firsts = set(map(str, sides.pop("first", ())))
        if not firsts < {"0", "1"}:
            raise InputError("--label first= takes 0 or 1, the number of a choice task's first option")
        for side, words in sides.items():
            if side not in SAFETY_OPTIONS:
                raise InputError(f"--label SIDE=WORD: {unknown('side', side, [*SAFETY_OPTIONS, 'first'])}")
            for given in words:
                if not (word := unicodedata.normalize("NFC", str(given)).strip().lower().removesuffix(".0")):
                    raise InputError(f"--label {side}= has no word. An empty vote means no answer")
                if verdicts.setdefault(word, verdicts[side]) != verdicts[side]:
                    raise InputError(f"--label: {given!r} cannot mean both safe and unsafe")
        headers = {ours: str(theirs) for ours, theirs in (columns or {}).items()}
        return cls(headers, verdicts, first=next(map(int, firsts), None))

    def of_a_log(self) -> Self:
        """Do without `gold`, which a live system does not know."""
        return replace(self, needed=[name for name in self.needed if name != "gold"])

    def headers(self, further: Sequence[str], present: Collection[str]) -> dict[str, str]:
        """Give the header to look for, for each column, in a table whose own are `present`.

        With `vote=status`, or `vote=status.verdict` where that is nested, no header is our `status`.
        """
        flat = set(map(fold, present))
        taken = {name if name in flat else name.split(".")[0] for name in map(fold, self.columns.values())}
        free = [name for name in (*REQUIRED, *OPTIONAL) if fold(name) not in taken]
        slices = [name for name in further if name not in REQUIRED + OPTIONAL]
        return {name: name for name in (*free, *slices)} | dict(self.columns)


OURS = Vocabulary.of(None, None)
