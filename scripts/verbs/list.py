"""`unswayed list`."""

from typing import Annotated

from typer import Argument

from ..console import Format, print_frame
from ..options import Output


def command(
    what: Annotated[str, Argument(metavar="suites|tasks|conditions|models|recipes")],
    format: Output = Format.TABLE,
) -> None:
    """List the built-in suites, tasks, conditions or training recipes, or the models that the suites name."""
    from ..catalogue import catalogue

    print_frame(catalogue(what), format)
