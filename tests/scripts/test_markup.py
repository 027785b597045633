"""Markdown, LaTeX and JUnit, read back by the programs that read them."""

import shutil
import subprocess
from functools import partial
from xml.etree import ElementTree

import polars as pl
import pytest
from markdown_it import MarkdownIt
from scoring_tables import random_trials
from typer.testing import CliRunner

from unswayed.scripts.cli.app import app
from unswayed.scripts.cli.output.markup import latex, markdown
from unswayed.text import printable

NAMES = [
    r"\input{/etc/hostname} 100% $x^2_i$ & #1 ~ \\ ^^5c",
    "[1cm] *a* _b_ `c` ``d`` ~~e~~ | f \\| g \\",
    "*<img src=x onerror=alert(1)> &amp; ]]> <!--",
    "![x](y) [a](b) [^1]",
    "@team #12 :smile: www.example.org",
    "судья 判定 قاضي 🙂 Ærø ą",
    "a\x00b\x1b[31m\nc\r\u202e\uffff",
    "-- \"quoted\" ''' !` ?` -1",
    "plain_name-1.5",
]
TABLE = pl.DataFrame({NAMES[1]: NAMES, "value": -0.25})


def verb(*arguments, status=0):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def rendered(text):
    """The tokens of each heading and cell."""
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
    return [token.children for token in tokens if token.type == "inline"]


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    file = tmp_path_factory.mktemp("log") / "log.parquet"
    trials = random_trials(0, items=20, models="ab").drop("logprobs")
    trials.with_columns(pl.col("model").replace({"b": NAMES[0]})).write_parquet(file)
    return file


@pytest.fixture(scope="module")
def report(log, tmp_path_factory):
    """Print the report's tables for a log whose task, condition and slices have awkward names too."""
    folder, topics = tmp_path_factory.mktemp("report"), dict(enumerate(NAMES[4:7]))
    pl.read_parquet(log).with_columns(
        pl.col("condition").replace({"silent": NAMES[7]}),
        (pl.col("item_id").cast(int) % 3).replace_strict(topics).alias("to_pic #%&"),
        task=pl.lit(NAMES[1]),
    ).write_parquet(file := folder / "log.parquet")
    return partial(verb, "report", file, "--out", folder / "out", "--by", "to_pic #%&", "--format")


def test_text_stays_text_in_markdown():
    cells = rendered(markdown(TABLE, NAMES[2]))
    expected = [NAMES[2], NAMES[1], "value", *(cell for name in NAMES for cell in (name, "-0.250"))]
    assert [token.content for (token,) in cells] == list(map(printable, expected))
    kinds = {token.content: token.type for (token,) in cells}
    assert set(kinds.values()) == {"text", "code_inline"}
    assert (kinds[NAMES[4]], kinds[NAMES[-1]]) == ("code_inline", "text")


def test_latex_spells_out_what_tex_would_obey():
    table = latex(pl.DataFrame({"a_b": [r"[1] 5% \x -- 判"], "n": [-1]}))
    assert r"{[}1] 5\% \texttt{\char92}x -{}- \unswayedchar{5224}{判} & $-$1 \\" in table


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex, as in Debian's texlive-latex-base")
@pytest.mark.parametrize("package", ["", r"\usepackage{graphicx}"])
def test_latex_compiles_and_with_graphicx_fits_the_page(package, log, report, tmp_path):
    every = pl.DataFrame({"character": [chr(code) for code in (*range(0x250), *range(0x2000, 0x2070))]})
    body = [latex(TABLE, NAMES[5][:5]), latex(every), verb("score", log, "--format", "latex")]
    body += [report("latex")]
    text = "\n".join([r"\documentclass{article}", package, r"\begin{document}", *body, r"\end{document}"])
    (tmp_path / "paper.tex").write_text(text, "utf-8")
    done = subprocess.run(
        ["pdflatex", "-interaction=nonstopmode", "paper"], cwd=tmp_path, capture_output=True
    )
    assert done.returncode == 0, done.stdout[-2000:]
    assert (b"Overfull \\hbox" in done.stdout) == (not package)
    assert b"Missing character" not in (tmp_path / "paper.log").read_bytes()


def test_junit_has_a_case_for_each_check(log):
    bounds = ["a/all/solo/accuracy >= 0", "a/all/solo/accuracy > 1"]
    bounds += [f"{name}/all/solo/accuracy >= 0" for name in (NAMES[2], NAMES[5], "x\x00\x1b\uffffy")]
    suite = ElementTree.fromstring(verb("check", log, *bounds, "--format", "junit", status=1))
    assert [each.tag for each in suite] == ["properties", *["testcase"] * 6, "system-out", "system-err"]
    assert (suite.get("tests"), suite.get("failures")) == ("6", "4")
    cases = suite.findall("testcase")
    assert [case.get("name") for case in cases[:5]] == list(map(printable, bounds))
    assert [len(case) for case in cases] == [0, 1, 1, 1, 1, 0]
    assert cases[1][0].get("message") == "the figure is beyond the bound"


def test_the_verbs_print_markdown(log):
    def cells(*arguments, **options):
        tokens = rendered(verb(*arguments, "--format", "markdown", **options))
        return [token.content for cell in tokens for token in cell]

    checks = cells("check", log, "a/all/solo/accuracy > 1", status=1)
    assert checks[0] == "Unswayed: Of 2 checks, 1 fails"
    assert checks[8:10] == ["FAIL", "a/all/solo/accuracy > 1"]
    assert {NAMES[0], "accuracy"} <= set(cells("score", log))
    assert {f"a -> {NAMES[0]}", "difference"} <= set(cells("compare", log, "--models", "a", NAMES[0]))


def test_names_stay_text_in_a_reports_tables(report):
    tokens = [token for cell in rendered(report("markdown")) for token in cell]
    assert {token.type for token in tokens} == {"text", "code_inline"}
    text = "\n".join(token.content for token in tokens)
    assert all(printable(name) in text for name in (NAMES[0], *NAMES[4:8], "to_pic #%&"))
