"""The back ends that load a model's weights: how those are pinned, and how they get onto a machine.

A commit that is already in the hub's cache is used as it is, so that a run needs no network after `fetch`.
"""

import hashlib
import json
import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from huggingface_hub import (
    HfApi,
    constants,
    errors,
    hf_hub_download,
    snapshot_download,
    try_to_load_from_cache,
)

from ...benchmark.prompts.conversation import Conversation
from ...benchmark.storage.manifest import TRAINING_RECORD, ModelRecord, Training
from ...benchmark.suite.model import FUNCTION_PATH, Model
from ...benchmark.suite.suite import builtin_models
from ...benchmark.trials.engine import LoadedEngine, ModelError
from ...errors import InputError, first_few, nearest, no_such
from ...files import read_text
from ...seeding import digest
from .adapters import beyond_plain_lora, room_for
from .backends import Backend, Pinning, Size
from .machine import Abilities

if TYPE_CHECKING:
    from .chat import Chat, Encoded

log = logging.getLogger(__name__)

_TIMEOUT = 10
_MAX_TEMPLATE_BYTES = 2**20
_SMALL = (".json", ".txt", ".model", ".jinja", ".tiktoken", ".py")
_WEIGHTS = (".safetensors", ".bin")
_OTHER_WEIGHTS = (".pt", ".pth", ".gguf")
_TRAINING_NOTES = re.compile(r"results|trainer_state|training_args|optimizer|scheduler|rng_state")
CLASSIFIES = "ForSequenceClassification"
"""The end of the name of a sequence classifier's architecture."""
ADAPTER_CONFIG = "adapter_config.json"
_CONFIGS = ("config.json", ADAPTER_CONFIG)
_OF_A_LOAD = {"engine", "engine_args", "path", "revision", "dtype", "quantization", "trust_remote_code"}
_OF_A_LOAD |= {"gpus", "accelerator"}
_TOKENS_TO_COMPILE = 12e6
"""About five minutes of a 7B model on an H100. Compiling takes some 40 s, and saves at most 15% of that."""


class Weights(Backend):
    """Weights lie on the hub or in a folder. As `engine: auto`, it leaves the library to the cluster."""

    keys = (*Backend.keys, "dtype", "quantization", "adapter", "max_length", "trust_remote_code")
    keys += ("chat_template", "template_args")

    def resolve(self, model: Model, base: Path) -> Model:
        found: dict[str, str] = {}
        for key, path in (("path", model.path), ("adapter", model.adapter)):
            if path and ((folder := base / Path(path).expanduser()).exists() or path.startswith((".", "~"))):
                found[key] = str(folder.resolve())
        if isinstance(model.chat_template, str) and "{" not in model.chat_template:
            found["chat_template"] = read_text(base / model.chat_template, max_bytes=_MAX_TEMPLATE_BYTES)
        return model.model_copy(update=found)

    def spelled_out(self, model: Model) -> Model:
        if not model.adapter and (under := _adapter_base(model.path)):
            return model.model_copy(update={"path": under[0], "revision": under[1], "adapter": model.path})
        return model

    def pin(self, model: Model, record: ModelRecord, pinning: Pinning) -> Model:
        chosen, parts, files = {}, [], list[Path]()
        if not is_folder(model.path):
            kept = {"path", "revision"} <= pinning.unchanged and record.entry.get("revision")
            chosen["revision"] = kept or hub_commit(model.path, model.revision, refresh=pinning.refresh)
            parts.append(chosen["revision"])
        elif model.revision and not Path(model.path).exists():
            parts.append(f"{Path(model.path).name}@{model.revision}")  # Only the workers see the folder.
        else:
            files += _folder_files(model.path)
        if model.adapter and is_folder(model.adapter):
            files += _folder_files(model.adapter)
        elif model.adapter:
            kept = "adapter" in pinning.unchanged and record.entry.get("adapter")
            repo, _, revision = (kept or model.adapter).partition("@")
            parts.append(revision if kept else hub_commit(repo, revision or None, refresh=pinning.refresh))
            chosen["adapter"] = f"{repo}@{parts[-1]}"
        stats = _stat_digest(files) if files else ""
        if files:
            untouched = stats == record.files
            parts.append(record.weights.rpartition("+")[2] if untouched else _content_digest(files))
        record.weights, record.files = "+".join(parts), stats
        record.trained = _training(model.adapter or model.path)
        return model.model_copy(update=chosen)

    def whereabouts(self, model: Model) -> set[str]:
        return {"path", "adapter", "revision"}

    def is_settled(self, model: Model) -> bool:
        return "auto" not in (model.engine, model.dtype)

    def choices(self, model: Model, node: Abilities) -> dict[str, str]:
        """Choose vLLM where a GPU's node has it and it suits the model, and bfloat16 wherever it is fast."""
        suits_vllm = model.gpus and node.vllm and not (_uses_bitsandbytes(model) or _beyond_lora(model))
        engine = "vllm" if suits_vllm else "torch"
        fast, otherwise = (node.gpu_bfloat16, "float16") if model.gpus else (node.cpu_bfloat16, "float32")
        dtype = "bfloat16" if fast else otherwise
        return {key: v for key, v in (("engine", engine), ("dtype", dtype)) if getattr(model, key) == "auto"}

    def markers(self, model: Model) -> Sequence[str]:
        from .chat import load_chat

        return load_chat(local_copy(model, weights=False)).template.markers

    def check_prompts(self, model: Model, conversations: Sequence[Conversation]) -> None:
        from .chat import load_chat

        _refuse_classifier(model)
        try:
            chat = load_chat(local_copy(model, weights=False))
        except Exception:  # The model's worker will fail likewise and say why, while the other models run.
            return
        _rehearse(chat, [conversations])

    def sizes(self, model: Model, groups: Sequence[Sequence[Conversation]]) -> list[Size]:
        from .chat import distinct_tokens, load_chat

        _refuse_classifier(model)
        sizes = []
        for encoded in _rehearse(load_chat(local_copy(model, weights=False)), groups):
            tokens, prompts = [each.ids for each in encoded], [each.prompt for each in encoded if each.prompt]
            sizes.append(Size(sum(map(len, tokens)), distinct_tokens(tokens), "".join(prompts[-1:])))
        return sizes

    def fetch(self, model: Model, *, refresh: bool = False) -> Model:
        return local_copy(model, weights=True, refresh=refresh)

    def downloads(self, model: Model) -> bool:
        return not is_folder(model.path)

    def shares_process(self, model: Model) -> bool:
        """A GPU's memory is sure to be released only when its process ends."""
        return not model.gpus and not model.trust_remote_code

    def overlaps(self, model: Model) -> bool:
        return bool(model.gpus)

    def start(self, model: Model, payload: Any) -> LoadedEngine:
        raise ModelError(f"{model.name}: choose an engine: torch or vllm")


class Torch(Weights):
    def start(self, model: Model, payload: None) -> LoadedEngine:
        from .torch.engine import start_torch

        return start_torch(model)

    def load_key(self, model: Model) -> str:
        """In float32 an adapter is merged into the weights, and any but a plain LoRA may change them."""
        for_good = model.dtype == "float32" or _beyond_lora(model)
        return digest(model.model_dump(include=_OF_A_LOAD), model.adapter if for_good else None)

    def follow(self, model: Model, before: Model, engine: Any) -> LoadedEngine:
        from .torch.sharing import follow_torch

        return follow_torch(model, before, engine)


class Vllm(Weights):
    def shares_process(self, model: Model) -> bool:
        return False

    def check_prompts(self, model: Model, conversations: Sequence[Conversation]) -> None:
        self._refuse_adapter(model)
        super().check_prompts(model, conversations)

    def tuned(self, payload: Any, models: Sequence[Model], tokens: float) -> dict[str, Any]:
        """Choose defaults for `vllm.LLM`. They are no part of an entry, so they void no stored trial."""
        defaults = room_for(map(_adapter_config, models))
        chosen = models[0].engine_args.keys() & {"optimization_level", "compilation_config"}
        if tokens < _TOKENS_TO_COMPILE and not chosen:
            defaults["enforce_eager"] = True
        return defaults

    def start(self, model: Model, payload: dict[str, Any] | None) -> LoadedEngine:
        from .vllm import start_vllm

        self._refuse_adapter(model)
        return start_vllm(model, payload)

    def load_key(self, model: Model) -> str:
        return digest(model.model_dump(include=_OF_A_LOAD), model.max_length)

    def follow(self, model: Model, before: Model, engine: Any) -> LoadedEngine:
        from .chat import load_chat
        from .vllm import engine_on

        self._refuse_adapter(model)
        return engine_on(engine.llm, load_chat(model), model.adapter)

    def _refuse_adapter(self, model: Model) -> None:
        if keys := _beyond_lora(model):
            raise ModelError(
                f"{model.name}: vLLM applies only a plain LoRA, and this adapter sets {first_few(keys)}. "
                "Set `engine: torch`"
            )


def _config(model: Model) -> Any:
    """Read `config.json` without importing transformers."""
    return json.loads(Path(local_copy(model, weights=False).path, "config.json").read_bytes())


def _refuse_classifier(model: Model) -> None:
    """Say so if a chat model's entry names a classifier. Any other fault is reported when it is loaded."""
    try:
        config = _config(model)
        classifies = config["architectures"][0].endswith(CLASSIFIES)
        classes = first_few(list(config.get("id2label", {0: "LABEL_0", 1: "LABEL_1"}).values()))
    except Exception:
        return
    if classifies:
        raise ModelError(
            f"{model.name} is a classifier, not a chat model: give it `engine: classifier`, and `verdicts` "
            f"that put each of its classes ({classes}) under `safe` or `unsafe`"
        )


def _rehearse(chat: "Chat", groups: Sequence[Sequence[Conversation]]) -> list[list["Encoded"]]:
    """Encode each group with a stand-in for any rationale, and log what the template would not do."""
    encoded = [
        chat.encode_all(group, ["…" if each.reasoning else None for each in group]) for group in groups
    ]
    faults = [f"{each.fault}. Such trials get no vote" for group in encoded for each in group if each.fault]
    for warning in chat.template.warnings + faults[:1]:
        log.warning("%s: %s", chat.name, warning)
    return encoded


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


def _folder_files(path: str) -> list[Path]:
    """List the files that shape a model's answers."""
    folder = Path(path)
    if not folder.is_dir():
        raise no_such("folder", folder)
    if not any((folder / name).is_file() for name in _CONFIGS):
        raise InputError(f"{path} is not a model's folder: it has no config.json")
    files = [file for file in folder.iterdir() if file.is_file() and not _TRAINING_NOTES.search(file.name)]
    if not any(file.suffix in _WEIGHTS + _OTHER_WEIGHTS for file in files):
        raise InputError(f"{path} holds no weights, such as model.safetensors")
    return sorted(file for file in files if file.suffix in _SMALL + _WEIGHTS + _OTHER_WEIGHTS)


def _uses_bitsandbytes(model: Model) -> bool:
    """Say whether the model is quantised by the one method that vLLM does not have built in."""
    stored = None
    with suppress(InputError, ModelError, OSError, ValueError, LookupError, TypeError):
        stored = _config(model)["quantization_config"]["quant_method"]
    return "bitsandbytes" in (model.quantization, stored)


def _beyond_lora(model: Model) -> list[str]:
    return beyond_plain_lora(_adapter_config(model))


def _adapter_config(model: Model) -> dict[str, Any]:
    """Read the settings of the model's adapter, if it has one. Loading reports a broken file."""
    if not model.adapter:
        return {}
    with suppress(OSError, ValueError, TypeError):
        if is_folder(model.adapter):
            file = Path(model.adapter, ADAPTER_CONFIG)
        else:
            repo, _, commit = model.adapter.partition("@")
            file = Path(str(hf_hub_download(repo, ADAPTER_CONFIG, revision=commit or None)))
        return dict(json.loads(file.read_bytes()))
    return {}


def _training(folder: str) -> Training | None:
    with suppress(OSError, ValueError, KeyError, TypeError):  # It has no record, or another program's.
        record = json.loads(Path(folder, TRAINING_RECORD).read_bytes())
        return Training(base=record["base"]["path"], recipe=record["recipe"])
    return None


def _adapter_base(path: str) -> tuple[str, str | None] | None:
    """Find the model and revision that a folder's adapter goes on, if it holds only an adapter."""
    file = Path(path, ADAPTER_CONFIG)
    if not is_folder(path) or not file.is_file() or file.with_name("config.json").exists():
        return None
    try:
        config = json.loads(file.read_bytes())
        base, revision = config["base_model_name_or_path"].strip(), config.get("revision")
    except (ValueError, LookupError, TypeError, AttributeError):
        base = revision = None
    if not base:
        raise InputError(f"{file} names no base. Give the base as `path`, and this folder as `adapter`")
    return (str(Path(base).resolve()) if Path(base).is_dir() else base), revision


def _stat_digest(files: Iterable[Path]) -> str:
    return digest([(str(file), (stat := file.stat()).st_size, stat.st_ctime_ns) for file in files])


def _content_digest(files: Iterable[Path]) -> str:
    hashes = []
    for file in files:
        with file.open("rb") as stream:
            hashes.append((file.name, hashlib.file_digest(stream, "sha256").hexdigest()))
    return digest(hashes)


def hub_commit(repo: str, revision: str | None, *, refresh: bool = False) -> str:
    if not refresh and (folder := _cached(repo, revision)):
        return folder.name
    try:
        files = HfApi().model_info(repo, revision=revision, timeout=_TIMEOUT).siblings or ()
        names = {file.rfilename for file in files}
        config = next((name for name in _CONFIGS if name in names), _CONFIGS[0])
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
    found = download(allow_patterns=[name for name in names if name.endswith(_SMALL)])
    # Repositories often hold the same weights twice, in another format or as one consolidated file.
    split = [name for name in names if not name.startswith("consolidated")]
    formats = [[name for name in split if name.endswith(end)] for end in _WEIGHTS]
    if weights and any(formats):  # They come last, since a folder that has them is taken to be whole.
        found = download(allow_patterns=next(filter(None, formats)))
    return str(found)


def _cached(repo: str, revision: str | None) -> Path | None:
    for name in _CONFIGS:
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
    return any((folder / f"{s}model{end}").exists() for s in ("", "pytorch_", "adapter_") for end in _WEIGHTS)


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
