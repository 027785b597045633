"""The `unswayed` command. Each verb imports what it needs when it is called, so that help is instant."""

import gc
import io
import logging
import os
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from ...errors import InputError
from .output.console import note
from .verbs import cascade, deciding, publishing, running, starting

VERBS = {
    "The main path": {
        "init": starting.init_command,
        "run": running.run_command,
        "show": running.show_command,
        "train": running.train_command,
        "check": deciding.check_command,
    },
    "Look closer": {
        "report": publishing.report_command,
        "score": deciding.score_command,
        "compare": deciding.compare_command,
        "choose-panel": deciding.choose_panel_command,
        "thresholds": deciding.thresholds_command,
        "warn": deciding.warn_command,
        "cascade": cascade.cascade_command,
    },
    "Set up and watch": {
        "doctor": starting.doctor_command,
        "list": running.list_command,
        "fetch": running.fetch_command,
        "status": running.status_command,
    },
    "Publish": {
        "leaderboard": publishing.leaderboard_command,
        "pack": publishing.pack_command,
        "validate": publishing.validate_command,
        "audit": publishing.audit_command,
    },
}
"""Each is listed under what a person is doing when they need it."""


class _Grouped(TyperGroup):
    """Its help lists each verb's first sentence under its heading."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, self.commands))
        for heading, verbs in VERBS.items():
            with formatter.section(heading):
                formatter.write_dl(
                    [(v.ljust(width), self.commands[v].get_short_help_str(200)) for v in verbs]
                )


app = typer.Typer(
    cls=_Grouped,
    help="""Find out whether a language model gives up right answers when others disagree, and stop it.

    \b
    Measure  unswayed init tickets.csv, and then unswayed run suite.yaml
    Attack   the same run attacks; unswayed show RUN --flipped shows what worked
    Fix      give the model a max_sway in the suite, or unswayed train harden
    Gate     unswayed check RUN
    """,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("unswayed"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


for group in VERBS.values():
    for verb, command in group.items():
        app.command(verb)(command)


class _Notes(logging.Handler):
    """Prints the package's log on standard error: each warning once, but every cluster fault."""

    def __init__(self) -> None:
        super().__init__()
        self._warned: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno < logging.WARNING or record.name.endswith("cluster.scheduler"):
            note(message)
        elif message not in self._warned:
            self._warned.add(message)
            note(f"warning: {message}")


def main() -> None:
    """Run the command. It exits with 0 when done, 1 when a check or some jobs failed, and 2 on bad input."""
    gc.set_threshold(50_000)  # At Python's 700, collecting garbage takes a fifth of the time of imports.
    log = logging.getLogger("unswayed")
    log.addHandler(_Notes())
    log.setLevel(logging.INFO)
    log.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For a terminal that is not UTF-8.
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Unwinds as Ctrl-C does, and exits with 130.
    try:
        app()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        note(f"error: {error}")
        sys.exit(2)
