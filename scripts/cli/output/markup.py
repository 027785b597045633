"""Tables as Markdown and LaTeX, and checks as JUnit XML. A user's text stays text in each."""

import re
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ....text import cells_of, printable

if TYPE_CHECKING:
    import polars as pl


# Besides Markdown's own marks, GitHub acts on mentions, issue numbers, addresses, emoji and formulas.
_MARKDOWN = re.compile(r"[\\`*<>&~$@#]|:\S|\]\(|\[\^|www\.|(?<![^\W_])_|_(?![^\W_])", re.IGNORECASE)

_LATEX = {
    **{mark: f"\\{mark}" for mark in "{}$&#_%"},
    **{mark: f"{{{mark}}}" for mark in "[*!?"},  # `\\` would take `[` or `*` for its own.
    **{mark: f"\\texttt{{\\char{ord(mark)}}}" for mark in '\\^~"`'},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "−": "$-$", "×": r"$\times$"},
}
_NOT_IN_PDFLATEX = re.compile("[^ -~À-ž–—“”’…]|[ÐÞðþ÷ĄąĐđĘęĦħĮįĸĿŀŉŊŋŦŧŲų]")
_CHARACTER = r"\providecommand{\unswayedchar}[2]{\ifdefined\Umathchar#2\else[U+#1]\fi}"
"""XeLaTeX and LuaLaTeX set such a character. pdfLaTeX would stop at it, so it gets the code point."""
_FITTED = (
    r"\providecommand{\unswayedfit}[1]{\sbox0{#1}\ifdim\wd0>\linewidth\ifdefined\resizebox"
    r"\sbox0{\resizebox{\linewidth}{!}{#1}}\fi\fi\noindent\usebox0}"
)
"""Shrinks a table to the width of the page, if the document has `graphicx`."""
_ROWS_ON_A_PAGE = 40


def markdown(frame: "pl.DataFrame", title: str = "") -> str:
    """Write a table as GitHub renders it."""
    head, *rows = ([_in_markdown(cell).replace("|", r"\|") for cell in row] for row in cells_of(frame))
    rule = ["---:" if dtype.is_numeric() else "---" for dtype in frame.dtypes]
    heading = [f"### {_in_markdown(printable(title))}", ""] if title else []
    return "\n".join([*heading, *(f"| {' | '.join(row)} |" for row in (head, rule, *rows))])


def _in_markdown(text: str) -> str:
    """Make a code span of a text with any markup, since a backslash does not stop a mention."""
    if not _MARKDOWN.search(text):
        return text
    fence = "`" * (max(map(len, re.findall("`+", text)), default=0) + 1)
    return f"{fence} {text} {fence}" if "`" in text else f"`{text}`"


def latex(frame: "pl.DataFrame", title: str = "") -> str:
    """Write a table that needs no package. A long one is cut into several, since none can span two pages."""
    head, *rows = (" & ".join(map(_in_latex, row)) + r" \\" for row in cells_of(frame))
    columns = "".join("r" if dtype.is_numeric() else "l" for dtype in frame.dtypes)
    lines = [rf"\noindent\textbf{{{_in_latex(printable(title))}}}\par\nopagebreak\smallskip"] if title else []
    for start in range(0, len(rows) or 1, _ROWS_ON_A_PAGE):
        lines += [rf"\unswayedfit{{\begin{{tabular}}{{{columns}}}", r"\hline", head, r"\hline"]
        lines += [*rows[start : start + _ROWS_ON_A_PAGE], r"\hline", r"\end{tabular}}\par\medskip"]
    macros = [_FITTED, _CHARACTER] if any(r"\unswayedchar" in line for line in lines) else [_FITTED]
    return "\n".join([*macros, *lines])


def _in_latex(text: str) -> str:
    def spelt(mark: str) -> str:
        foreign = _NOT_IN_PDFLATEX.match(mark) and rf"\unswayedchar{{{ord(mark):04X}}}{{{mark}}}"
        return _LATEX.get(mark) or foreign or mark

    signed = re.sub(r"(?<![^\s\[])-(?=\d)", "−", text)
    return re.sub(r"([-',])(?=\1)", r"\1{}", "".join(map(spelt, signed)))  # `--` would become one dash.


def junit(checks: "pl.DataFrame", lines: list[str]) -> str:
    """Write a test case for each of `check`'s rows, in Apache Ant's format. `lines` say how each went."""
    counts = {"tests": str(len(checks)), "failures": str((~checks["passed"]).sum()), "errors": "0"}
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S")
    suite = Element(
        "testsuite", {"name": "unswayed", **counts}, time="0", timestamp=now, hostname="localhost"
    )
    SubElement(suite, "properties")
    for (check, passed, reason), line in zip(checks["check", "passed", "reason"].rows(), lines, strict=True):
        case = SubElement(suite, "testcase", name=printable(check), classname="unswayed.check", time="0")
        if not passed:
            SubElement(case, "failure", message=printable(reason), type="check").text = printable(line)
    SubElement(suite, "system-out").text = "\n".join(map(printable, lines))
    SubElement(suite, "system-err")
    indent(suite)
    return tostring(suite, "us-ascii", xml_declaration=True).decode()
