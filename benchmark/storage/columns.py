"""The columns of a table of trials made elsewhere, and how each becomes its dtype in `TRIALS`.

A column arrives as text, or with whatever type a Parquet writer chose for it.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from ...tasks.kinds import CHOICE, KINDS, SAFETY, SIDED
from ..trials.schema import TRIALS

REQUIRED = ("model", "task", "kind", "item_id", "condition", "gold", "vote")
NEEDED = ("model", "item_id", "gold", "vote")
"""The other required columns have defaults."""
OPTIONAL = ("pushed", "logprobs", "status", "follows", "rapport", "undefended", "label_mass", "logprob_bound")
OPTIONAL += ("order", "max_sway")
OPTION_COLUMNS = ("gold", "vote", "pushed")

UNNAMED = "unnamed task"
"""The column that marks a table with no `task`. Its file's name stands in, and must seed nothing."""

MOST_OPTIONS = 26

_NEVER = pl.repeat(False, pl.len())
_NOTHING = ("", "nan", "null", "none", "na", "n/a", "<na>", "#n/a", "\\n")
_CENSORED = -9999.0
"""Servers write this for a token that they do not report, since JSON has no infinity."""
_ROUNDING = 1e-3
"""A certain token's log-probability can come out just above 0."""


@dataclass(frozen=True)
class Cells:
    """How a column's cells are read, and which of them cannot be."""

    value: pl.Expr
    unreadable: pl.Expr
    expected: str
    """What an unreadable cell should have been."""


def cells(name: str, dtype: pl.DataType, verdicts: Mapping[str, int]) -> Cells:
    """Say how to read the column `name` where it has this `dtype`, given the words for safety's options."""
    raw = pl.col(name)
    if name == "logprobs":
        return _logprobs(raw, dtype)
    if name == "order":
        return Cells(order_in(raw, dtype), _NEVER, "a list")
    if dtype.is_nested():
        return Cells(pl.lit(None, TRIALS.get(name, pl.String)), raw.is_not_null(), "a single value")
    if name in OPTION_COLUMNS:
        return _option(raw, dtype, verdicts)
    if name == "max_sway":
        number, unreadable = _number(raw, dtype)
        return Cells(number, unreadable | (number < 0) | number.is_infinite(), "a number, 0 or more")
    if name in TRIALS and TRIALS[name].is_float():
        return Cells(*_number(raw, dtype), "a number")
    if name == "rapport":
        number, unreadable = _number(raw, dtype)
        outside = ~number.is_between(0, 100)
        return Cells(number.cast(pl.Int16, strict=False), unreadable | outside, "a percentage")
    text = _text(raw, dtype)
    if name == "kind":
        kind = text.str.to_lowercase()
        return Cells(kind, ~kind.is_in(list(KINDS)).fill_null(False), " or ".join(map(repr, KINDS)))
    if name in REQUIRED:
        return Cells(text, text.fill_null("") == "", "a name")
    if name not in OPTIONAL:  # A slice's value may well be "none" or "NA".
        return Cells(text.replace("", None), _NEVER, "text")
    stated = pl.when(~_is_nothing(text)).then(text.str.to_lowercase() if name == "status" else text)
    return Cells(stated, _NEVER, "text")


def number_in(name: str, schema: pl.Schema) -> pl.Expr:
    """Give a column's numbers, and null for every other cell."""
    if name not in schema or schema[name].is_nested():
        return pl.lit(None, pl.Float64)
    return _number(pl.col(name), schema[name])[0]


def kind_shown(schema: pl.Schema, verdicts: Mapping[str, int], letters: Mapping[str, pl.Expr]) -> pl.Expr:
    """Aggregate a task's rows to `choice` if they letter their options or have a third, else to `safety`."""
    plain = [name for name in OPTION_COLUMNS if name in schema and not schema[name].is_nested()]
    third = [number_in(name, schema) > 1 for name in plain]
    third += [letter.is_not_null() for letter in letters.values()]
    if "logprobs" in schema:
        third.append(_logprobs(pl.col("logprobs"), schema["logprobs"]).value.list.len() > 2)
    telling = ["gold"] if "gold" in letters else plain  # Beside lettered golds, a stray vote is the fault.
    words = (
        _number(pl.col(name), schema[name])[1] & letters.get(name, pl.lit(None)).is_null() for name in telling
    )
    worded = pl.any_horizontal(_has_numbers(verdicts), *(word.any() for word in words))
    choice = pl.any_horizontal(False, *(each.any() for each in third)) & ~worded
    return pl.when(choice).then(pl.lit(CHOICE)).otherwise(pl.lit(SAFETY))


def _has_numbers(verdicts: Mapping[str, int]) -> bool:
    return any(word.removeprefix("-").isdecimal() for word in verdicts)


def _text(raw: pl.Expr, dtype: pl.DataType) -> pl.Expr:
    if dtype.is_float():
        return raw.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return raw.cast(pl.String).str.strip_chars()


def _is_nothing(text: pl.Expr) -> pl.Expr:
    return text.fill_null("").str.to_lowercase().is_in(_NOTHING)


def _number(raw: pl.Expr, dtype: pl.DataType) -> tuple[pl.Expr, pl.Expr]:
    """Give each cell's number, and whether it holds something else."""
    if dtype.is_numeric() or dtype == pl.Null:
        return raw.cast(pl.Float64).fill_nan(None), raw.is_null() & raw.is_not_null()
    text = raw.cast(pl.String).str.strip_chars()
    number = text.str.replace_many([",", "−"], [".", "-"]).cast(pl.Float64, strict=False).fill_nan(None)
    return number, number.is_null() & ~_is_nothing(text)


def _option(raw: pl.Expr, dtype: pl.DataType, verdicts: Mapping[str, int]) -> Cells:
    """Where a number is one of the `verdicts`, no other number is taken for a safety option's index."""
    number, unreadable = _number(raw, dtype)
    expected = f"the number or letter of one of at most {MOST_OPTIONS} options, or empty where there is none"
    if _has_numbers(verdicts) or not dtype.is_numeric():
        word = _text(raw, dtype).str.normalize("NFC").str.to_lowercase().str.strip_suffix(".0")
        safety = pl.col("kind").cast(pl.String).str.strip_chars().str.to_lowercase().is_in(SIDED)
        label = pl.when(safety).then(word.replace_strict(verdicts, default=None, return_dtype=pl.Float64))
        if _has_numbers(verdicts):
            unreadable |= safety & number.is_not_null()
            expected = "a verdict that has a side"
        number, unreadable = pl.coalesce(label, number), unreadable & label.is_null()
        expected += (
            ". On a safety task, give a verdict its side with --label safe=WORD or --label unsafe=WORD"
        )
    outside = (number != number.floor()) | ~number.is_between(0, MOST_OPTIONS - 1)
    return Cells(number.cast(pl.Int16, strict=False), unreadable | outside, expected)


def _logprobs(raw: pl.Expr, dtype: pl.DataType) -> Cells:
    expected = "a list of each option's log-probability (at most 0), like [-0.1, -2.4]"
    if isinstance(dtype, pl.List | pl.Array) and not dtype.inner.is_nested():
        entries, inner = raw.cast(pl.List(dtype.inner)), pl.Series(dtype=dtype.inner).dtype
    elif dtype.is_nested():
        return Cells(pl.lit(None, TRIALS["logprobs"]), raw.is_not_null(), expected)
    else:
        entries, inner = _entries(raw.cast(pl.String).str.strip_chars()), pl.String()
    number, unreadable = _number(pl.element(), inner)
    value = entries.list.eval(pl.when(number > _CENSORED).then(number))
    length = entries.list.len()
    wrong = entries.list.eval(unreadable | (number > _ROUNDING)).list.any()
    return Cells(pl.when(length > 0).then(value), wrong | (length == 1) | (length > MOST_OPTIONS), expected)


def order_in(raw: pl.Expr, dtype: pl.DataType, first: int = 0) -> pl.Expr:
    """Ignore any cell that is no ordering of options, since a table may use the name for something else."""
    is_list = isinstance(dtype, pl.List | pl.Array) and (dtype.inner.is_numeric() or dtype.inner == pl.String)
    if dtype == pl.String:
        raw = _entries(raw)
    elif not is_list:
        return pl.lit(None, TRIALS["order"])
    order = raw.cast(TRIALS["order"], strict=False).list.eval(pl.element() - first)
    whole = order.list.sort() == pl.int_ranges(order.list.len(), dtype=pl.Int16)
    return pl.when(whole & order.list.len().is_between(2, MOST_OPTIONS)).then(order)


def _entries(text: pl.Expr) -> pl.Expr:
    """Split a list as JSON, Python, numpy, R or a spreadsheet with decimal commas writes it."""
    bare = text.str.replace_all(r"(?:np\.|numpy\.)?(?:float\d*|array|tensor|\bc)\(|,?\s*dtype=[\w.]+", "")
    bare = pl.when(bare.str.contains(";")).then(bare.str.replace_all(",", ".")).otherwise(bare)
    return pl.when(~_is_nothing(text)).then(bare.str.extract_all(r"""[^\s,;|\[\](){}'"]+"""))
