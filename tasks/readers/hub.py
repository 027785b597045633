"""A dataset's rows from the Hugging Face hub. Importing this module imports `datasets`."""

import json
import logging
import re
import uuid
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import datasets
import datasets.config
from huggingface_hub import HfApi, errors

from ...errors import InputError, unknown
from ...seeding import digest
from ..spec import TaskSpec
from .records import Record

log = logging.getLogger(__name__)

PATIENCE_SECONDS = 10

# Left to itself, pandas reads an option such as `None` or `N/A` as an empty cell.
_CSV_AS_WRITTEN: dict[str, Any] = {"keep_default_na": False, "na_values": [""]}
_COMMIT = re.compile(r"[0-9a-f]{40}")
_BUILDERS = {".csv": "csv", ".json": "json", ".jsonl": "json", ".parquet": "parquet"}


def hub_records(spec: TaskSpec, hub: str, configs: Sequence[str | None]) -> tuple[list[Record], str | None]:
    """Load the task's split in each config, and return the rows with their commit, if it is known.

    The rows are also kept, so a pinned commit needs no request and a branch needs one. `datasets` would ask
    for each config, and offline it finds neither a CSV file nor the commit that a branch stood for.
    """
    datasets.config.HF_UPDATE_DOWNLOAD_COUNTS = False  # otherwise reading a file pings a usage counter
    if Path(hub).is_dir():
        return _records(spec, hub, configs, None), None
    asked = digest(hub, spec.revision, spec.hub_file, spec.split, list(configs))
    copy = Path(datasets.config.HF_DATASETS_CACHE, "unswayed", f"{asked}.json")
    records, kept = _kept(copy)
    commit = kept if kept and kept == spec.revision else _commit(spec, hub, kept)
    if not commit:  # The first release kept no copy, and some of its downloads still serve.
        return _records(spec, hub, configs, spec.revision, offline=True), None
    if commit != kept:
        records = _records(spec, hub, configs, commit)
        _keep(copy, records, commit)
    return records, commit


def _records(
    spec: TaskSpec, hub: str, configs: Sequence[str | None], revision: str | None, *, offline: bool = False
) -> list[Record]:
    try:
        loaded = [_load(_arguments(spec, hub, config, revision)) for config in configs]
    except Exception as error:  # `datasets` passes on the many types of its HTTP client and its parsers
        advice = ". Run `unswayed fetch` on a machine that is online" if offline else ""
        raise _failure(spec, f"cannot load {hub}: {_reason(error.__cause__ or error)}{advice}") from None
    return [record for splits in loaded for record in splits[_split(spec, list(splits))].to_list()]


def _kept(copy: Path) -> tuple[list[Record], str | None]:
    try:
        kept = json.loads(copy.read_bytes())
        return kept["records"], kept["commit"]
    except (OSError, ValueError, LookupError, TypeError):
        return [], None


def _keep(copy: Path, records: list[Record], commit: str) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    draft = copy.with_suffix(f".{uuid.uuid4().hex}")
    draft.write_text(json.dumps({"commit": commit, "records": records}, default=str), "ascii")
    draft.replace(copy)


def _commit(spec: TaskSpec, hub: str, kept: str | None) -> str | None:
    """Ask the hub once, briefly, since `datasets` takes minutes to give up. With no answer, `kept` stands."""
    api = HfApi()
    try:
        found = api.dataset_info(hub, revision=spec.revision, timeout=PATIENCE_SECONDS)
        if found.gated:
            api.auth_check(hub, repo_type="dataset")
    except errors.OfflineModeIsEnabled:
        return kept
    except errors.GatedRepoError:
        problem = f"{hub} is gated. Accept its terms on its page on the hub, then run `hf auth login`"
    except errors.RevisionNotFoundError:
        problem = f"{hub} has no revision {spec.revision!r}"
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        problem = f"the hub has no dataset {hub!r}. Check the id, or run `hf auth login` if it is private"
    except Exception as error:  # the HTTP client, and so its errors, differ between huggingface_hub versions
        problem = f"cannot reach the hub for {hub} ({_reason(error)})"
        if kept:
            log.warning("task %r: %s, so it is read as it was at commit %s", spec.name, problem, kept[:12])
            return kept
        problem += ". Check the network and try again, or set HF_HUB_OFFLINE=1 to use an earlier download"
    else:
        return found.sha
    raise _failure(spec, problem)


def _arguments(spec: TaskSpec, hub: str, config: str | None, revision: str | None) -> dict[str, Any]:
    if not spec.hub_file:
        return {"path": hub, "name": config, "revision": revision}
    # Naming one file gets around a loading script, which `datasets` no longer runs.
    builder = _BUILDERS.get(PurePosixPath(spec.hub_file.removesuffix(".gz")).suffix)
    if builder is None:
        raise ValueError(f"`hub_file` must end in {', '.join(_BUILDERS)}")
    if Path(hub).is_dir():
        file = str(Path(hub, spec.hub_file))
    else:
        file = HfApi().hf_hub_download(hub, spec.hub_file, repo_type="dataset", revision=revision)
    return {"path": builder, "data_files": {spec.split or "train": file}}


def _load(arguments: dict[str, Any]) -> Any:
    builder, revision = datasets.load_dataset_builder(**arguments), arguments.get("revision") or ""
    if _COMMIT.fullmatch(revision) and _COMMIT.fullmatch(builder.hash or "") and builder.hash != revision:
        raise ValueError(f"the cache has the revision {builder.hash}, and not {revision}")
    return datasets.load_dataset(**arguments, **(_CSV_AS_WRITTEN if builder.name == "csv" else {}))


def _split(spec: TaskSpec, splits: list[str]) -> str:
    if spec.split is None and len(splits) > 1:
        raise InputError(f"task {spec.name!r}: add `split`, one of {', '.join(splits)}")
    if spec.split is not None and spec.split not in splits:
        raise InputError(f"task {spec.name!r}: {unknown('split', spec.split, splits)}")
    return spec.split or splits[0]


def _failure(spec: TaskSpec, problem: str) -> InputError:
    otherwise = (
        f"save the publisher's file as DIR/{spec.builtin.file} and pass --data-dir DIR"
        if spec.builtin
        else "save the rows in a file and name it with `path`"
    )
    return InputError(f"task {spec.name!r}: {problem.rstrip('.')}. To do without the hub, {otherwise}")


def _reason(error: BaseException) -> str:
    return " ".join(str(error).split())[:300] or type(error).__name__
