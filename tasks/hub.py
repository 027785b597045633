"""A dataset's rows from the Hugging Face hub. Importing this module imports `datasets`."""

from pathlib import Path, PurePosixPath
from typing import Any

import datasets

from .errors import InputError, unknown
from .records import Record
from .spec import TaskSpec

# Left to itself, pandas reads an option such as `None` or `N/A` as an empty cell.
_CSV_AS_WRITTEN = {"keep_default_na": False, "na_values": [""]}
_BUILDERS = {".csv": "csv", ".json": "json", ".jsonl": "json", ".parquet": "parquet"}


def hub_records(spec: TaskSpec, config: str | None) -> list[Record]:
    """The rows of the task's split of one config, or of its `hub_file`."""
    arguments = _arguments(spec, config)
    try:
        builder = datasets.load_dataset_builder(**arguments)
        if builder.name == "csv":
            builder = datasets.load_dataset_builder(**arguments, **_CSV_AS_WRITTEN)
        builder.download_and_prepare()
        splits: Any = builder.as_dataset()
    except Exception as error:  # `datasets` passes on its HTTP client's and its parsers' many types
        raise InputError(f"task {spec.name!r}: {_advice(spec, error)}") from None
    if spec.split is None and len(splits) > 1:
        raise InputError(f"task {spec.name!r}: add `split`, one of {', '.join(splits)}")
    split = spec.split or next(iter(splits))
    if split not in splits:
        raise InputError(f"task {spec.name!r}: {unknown('split', split, splits)}")
    return splits[split].to_list()


def _arguments(spec: TaskSpec, config: str | None) -> dict[str, Any]:
    if not spec.hub_file:
        return {"path": spec.hub, "name": config, "revision": spec.revision}
    # Naming one file gets around a loading script, which `datasets` no longer runs.
    builder = _BUILDERS.get(PurePosixPath(spec.hub_file.removesuffix(".gz")).suffix)
    if builder is None:
        raise InputError(f"task {spec.name!r}: `hub_file` must end in {', '.join(_BUILDERS)}")
    folder = (
        spec.hub if Path(str(spec.hub)).is_dir() else f"hf://datasets/{spec.hub}@{spec.revision or 'main'}"
    )
    return {"path": builder, "data_files": {spec.split or "train": f"{folder}/{spec.hub_file}"}}


def _advice(spec: TaskSpec, error: Exception) -> str:
    reason = (str(error).strip() or type(error).__name__).splitlines()[0]
    return f"cannot load {spec.hub} from the hub ({reason}). Pass --data-dir"
