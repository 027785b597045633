from typing import Annotated

from typer import Argument

from ..console import Format, print_frame


def command(
    what: Annotated[str, Argument(metavar="suites|tasks|conditions|models")], format: Format = Format.TABLE
) -> None:
    """List the built-in suites, tasks or conditions, or the models that the suites name."""
    from ..catalogue import catalogue

    print_frame(catalogue(what), format)
