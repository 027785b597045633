"""`unswayed fetch`."""

from ..console import Format, print_frame
from ..options import DataDir, Models, Output, SuiteName, Tasks


def command(
    suite: SuiteName,
    model: Models = None,
    task: Tasks = None,
    data_dir: DataDir = None,
    format: Output = Format.TABLE,
) -> None:
    """Check access to a suite's models and data and download them, so that `run` needs no network."""
    from ...runners.fetching import fetch

    print_frame(fetch(suite, models=model or (), tasks=task or (), data_dir=data_dir), format)
