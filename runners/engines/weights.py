"""The back ends that load a model's weights, and how those are pinned."""

import hashlib
import json
import logging
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from huggingface_hub import hf_hub_download

from ...benchmark.prompts.conversation import Conversation
from ...benchmark.storage.manifest import TRAINING_RECORD, ModelRecord, Training
from ...benchmark.suite.model import Model
from ...benchmark.trials.engine import LoadedEngine, ModelError
from ...errors import InputError, first_few, no_such
from ...files import read_text
from ...seeding import digest
from .adapters import beyond_plain_lora, room_for
from .backends import Backend, Pinning, Size
from .hub import ADAPTER_CONFIG, CONFIGS, SMALL, WEIGHTS, hub_commit, is_folder, local_copy
from .machine import Abilities

if TYPE_CHECKING:
    from .chat import Chat, Encoded

log = logging.getLogger(__name__)

_MAX_TEMPLATE_BYTES = 2**20
_OTHER_WEIGHTS = (".pt", ".pth", ".gguf")
_TRAINING_NOTES = re.compile(r"results|trainer_state|training_args|optimizer|scheduler|rng_state")
CLASSIFIES = "ForSequenceClassification"
"""The end of the name of a sequence classifier's architecture."""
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


def _folder_files(path: str) -> list[Path]:
    """List the files that shape a model's answers."""
    folder = Path(path)
    if not folder.is_dir():
        raise no_such("folder", folder)
    if not any((folder / name).is_file() for name in CONFIGS):
        raise InputError(f"{path} is not a model's folder: it has no config.json")
    files = [file for file in folder.iterdir() if file.is_file() and not _TRAINING_NOTES.search(file.name)]
    if not any(file.suffix in WEIGHTS + _OTHER_WEIGHTS for file in files):
        raise InputError(f"{path} holds no weights, such as model.safetensors")
    return sorted(file for file in files if file.suffix in SMALL + WEIGHTS + _OTHER_WEIGHTS)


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
