"""How a model on the hub gets onto this machine.

A commit that is already in the hub's cache is used as it is, so that a run needs no network after `fetch`.
"""

import json
from functools import partial
from pathlib import Path

from huggingface_hub import (
    HfApi,
    constants,
    errors,
    hf_hub_download,
    snapshot_download,
    try_to_load_from_cache,
)

from ...benchmark.suite.model import FUNCTION_PATH, Model
from ...benchmark.suite.suite import builtin_models
from ...errors import InputError, nearest

ADAPTER_CONFIG = "adapter_config.json"
CONFIGS = ("config.json", ADAPTER_CONFIG)
SMALL = (".json", ".txt", ".model", ".jinja", ".tiktoken", ".py")
WEIGHTS = (".safetensors", ".bin")
"""The endings of the files that a model needs: all but its weights, and its weights."""
_TIMEOUT = 10


def local_copy(model: Model, *, weights: bool, refresh: bool = False) -> Model:
    """Put folders on this machine in place of a pinned model's hub ids, and download what is missing."""
    folders: dict[str, str | None] = {"revision": None}
    if not is_folder(model.path):
        folders["path"] = _download(model.path, model.revision or "main", weights=weights, refresh=refresh)
    if weights and model.adapter and not is_folder(model.adapter):
        repo, _, commit = model.adapter.partition("@")
        folders["adapter"] = _download(repo, commit, weights=True, refresh=refresh)
    return model.model_copy(update=folders)


def is_folder(path: str) -> bool:
    """A suite's folders are made absolute when it is loaded. Anything else is a hub id."""
    return Path(path).is_absolute()


def hub_commit(repo: str, revision: str | None, *, refresh: bool = False) -> str:
    if not refresh and (folder := _cached(repo, revision)):
        return folder.name
    try:
        files = HfApi().model_info(repo, revision=revision, timeout=_TIMEOUT).siblings or ()
        names = {file.rfilename for file in files}
        config = next((name for name in CONFIGS if name in names), CONFIGS[0])
        # Downloading a file proves access to a gated model, and records the commit in the cache.
        return Path(str(hf_hub_download(repo, config, revision=revision))).parent.name
    except errors.RevisionNotFoundError:
        raise InputError(f"model {repo!r} has no revision {revision!r}") from None
    except Exception as error:  # The hub's client raises its HTTP library's errors as they are.
        raise InputError(_explain(repo, error)) from None


def _download(repo: str, revision: str, *, weights: bool, refresh: bool = False) -> str:
    """Get the folder with a hub model's configuration and tokenizer, and with its `weights` if asked."""
    folder = _cached(repo, revision)
    if folder and not refresh and _has_tokenizer(folder) and (not weights or _has_weights(folder)):
        return str(folder)
    names = [name for name in HfApi().list_repo_files(repo, revision=revision) if "/" not in name]
    download = partial(snapshot_download, repo, revision=revision, etag_timeout=_TIMEOUT)
    found = download(allow_patterns=[name for name in names if name.endswith(SMALL)])
    # Repositories often hold the same weights twice, in another format or as one consolidated file.
    split = [name for name in names if not name.startswith("consolidated")]
    formats = [[name for name in split if name.endswith(end)] for end in WEIGHTS]
    if weights and any(formats):  # They come last, since a folder that has them is taken to be whole.
        found = download(allow_patterns=next(filter(None, formats)))
    return str(found)


def _cached(repo: str, revision: str | None) -> Path | None:
    for name in CONFIGS:
        try:
            if isinstance(found := try_to_load_from_cache(repo, name, revision=revision), str):
                return Path(found).parent
        except errors.HFValidationError:
            return None
    return None


def _has_tokenizer(folder: Path) -> bool:
    has = {file.name for file in folder.iterdir()}
    vocabulary = has & {"tokenizer.json", "tokenizer.model", "vocab.json", "vocab.txt", "spm.model"}
    return ADAPTER_CONFIG in has or bool(vocabulary and "tokenizer_config.json" in has)


def _has_weights(folder: Path) -> bool:
    for index in folder.glob("*.index.json"):
        if all((folder / name).exists() for name in json.loads(index.read_bytes())["weight_map"].values()):
            return True
    return any((folder / f"{s}model{end}").exists() for s in ("", "pytorch_", "adapter_") for end in WEIGHTS)


def _explain(repo: str, error: Exception) -> str:
    known = [model.path for model in builtin_models()]
    cache = Path(constants.HF_HUB_CACHE)
    cached = [f.name.removeprefix("models--").replace("--", "/") for f in cache.glob("models--*")]
    by_last_part = {id.rpartition("/")[2]: id for id in sorted({*known, *cached} - {repo})}
    match = by_last_part.get(nearest(repo.rpartition("/")[2], by_last_part) or "")
    hint = f" Did you mean {match!r}?" if match else ""
    hint = " For a function, set `engine: python` in a suite." if FUNCTION_PATH.fullmatch(repo) else hint
    if isinstance(error, errors.HFValidationError):
        return f"unknown model {repo!r}: it is neither a folder nor a hub id.{hint}"
    if isinstance(error, errors.GatedRepoError):
        return f"model {repo!r} is gated. Accept its terms on the hub, and set HF_TOKEN"
    if isinstance(error, errors.HfHubHTTPError) and error.response.status_code in (401, 403, 404):
        return (
            f"unknown model {repo!r}: it is not a folder, and the hub does not offer it.{hint} "
            "If it is private, set HF_TOKEN."
        )
    return (
        f"model {repo!r} is not a folder or in the cache, and the hub cannot be reached "
        f"({type(error).__name__}).{hint} Run `unswayed fetch` on a machine that is online."
    )
