"""Users' text stays text: a terminal, a browser or a spreadsheet is given nothing to obey."""

import re

# Control characters, what XML forbids, and the marks that reorder text on a screen.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ufffe\uffff]")
_FORMULA_STARTS = ("=", "+", "-", "@")


def printable(text: str, *, keep: str = "") -> str:
    """`text` with every such character spelt out, tabs and line feeds too unless they are in `keep`."""
    return _UNPRINTABLE.sub(lambda match: match[0] if match[0] in keep else ascii(match[0])[1:-1], text)


def csv_cell(text: str) -> str:
    """On one line, and after an apostrophe if a spreadsheet would run it as a formula."""
    return "'" * text.lstrip().startswith(_FORMULA_STARTS) + printable(text)
