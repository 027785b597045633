"""The driver reads the source of a user's function without running it, and workers import it."""

import ast
import importlib
import importlib.util
import inspect
import symtable
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ....benchmark.storage.manifest import ModelRecord
from ....benchmark.suite.model import FUNCTION_PATH, Model
from ....benchmark.trials.engine import ModelError
from ....errors import InputError, no_such, unknown
from ....seeding import digest
from ..backends import Backend, Pinning, unstated_version
from .engine import FunctionEngine, cause_of

Sources = dict[str, bytes]
"""Python files by their paths under one folder. The first defines the function."""


class Target(NamedTuple):
    """The function that a `path` names."""

    folder: Path | None
    """Where `module` lies, or None if it is found as any import is."""
    module: str
    """A file's name, or a module's dotted one."""
    function: str

    @classmethod
    def of(cls, path: str) -> "Target":
        where, _, function = path.rpartition(":")
        return cls(Path(where).parent if Path(where).is_absolute() else None, Path(where).name, function)


class Function(Backend):
    """A function is known by its source, its arguments and its `revision`, wherever its file lies."""

    opaque = may_be_instant = True

    def resolve(self, model: Model, base: Path) -> Model:
        if not FUNCTION_PATH.fullmatch(model.path):
            raise ValueError(f"path: expected file.py:function or module:function, found {model.path!r}")
        where, _, function = model.path.rpartition(":")
        if where.endswith(".py") or _module_file(base, where):
            file = (base / Path(where).expanduser()).resolve()
            return model.model_copy(update={"path": f"{file}:{function}"})
        return model

    def pin(self, model: Model, record: ModelRecord, pinning: Pinning) -> Model:
        target = Target.of(model.path)
        try:
            _, sources = read_sources(target)
            if sources or target.folder or not model.revision:  # Or else only the workers have the module.
                check_defined(target, sources)
        except (InputError, OSError) as error:
            raise InputError(f"{model.name}: {error}") from None
        source, record.public_path = _version(model, sources), target.function
        record.weights = source if model.revision else unstated_version(model, record, pinning, source)
        return model

    def whereabouts(self, model: Model) -> set[str]:
        return {"path"}

    def payload(self, model: Model, record: ModelRecord) -> Sources:
        _, sources = read_sources(Target.of(model.path))
        if not record.weights.endswith(_version(model, sources)):
            raise InputError(f"{model.name}: its source changed as the run began. Repeat the command")
        return sources

    def start(self, model: Model, payload: Sources | None) -> FunctionEngine:
        target = Target.of(model.path)
        try:
            function = imported(target, payload or {})
        except (ConnectionError, TimeoutError):
            raise
        except (Exception, SystemExit) as error:
            raise ModelError(f"{model.name}: cannot import {target.module}: {cause_of(error)}") from None
        try:
            with suppress(ValueError):  # A compiled function may have no signature.
                inspect.signature(function).bind([], **model.engine_args)
        except TypeError as error:
            raise ModelError(
                f"{model.name}: {target.function} must take a list of conversations, and `engine_args` "
                f"as keyword arguments: {error}"
            ) from None
        return FunctionEngine(model, function)


def read_sources(target: Target) -> tuple[Path | None, Sources]:
    """Find the function's folder, and read its file and those there that it imports, however indirectly."""
    folder = target.folder or _import_folder(target.module.partition(".")[0])
    if not folder:
        return None, {}
    first = target.module if target.module.endswith(".py") else _module_file(folder, target.module)
    if not first or not (folder / first).is_file():
        return None, {}
    # Beside an installed package lie all the others, which are not the user's.
    own = target.module.partition(".")[0] if folder.name.endswith("-packages") else None
    sources, pending = Sources(), [first]
    while pending:
        if (name := pending.pop()) not in sources:
            sources[name] = (folder / name).read_bytes()
            modules = [
                each for each in _imports(name, sources[name]) if own in (None, each.partition(".")[0])
            ]
            pending += filter(None, (_module_file(folder, module) for module in modules))
    return folder, sources


def _import_folder(top: str) -> Path | None:
    """Find the folder from which `import top` would read. A top-level name is found without running it."""
    with suppress(ValueError):
        if spec := importlib.util.find_spec(top):
            return next((Path(p).parent for p in spec.submodule_search_locations or [spec.origin] if p), None)
    return None


def _module_file(folder: Path, module: str) -> str | None:
    names = (module.replace(".", "/") + ending for ending in ("/__init__.py", ".py"))
    return next((name for name in names if module and (folder / name).is_file()), None)


def _imports(name: str, source: bytes) -> Iterator[str]:
    """List the modules that running a file may import, with the packages above them and above the file."""
    package = name.split("/")[:-1]
    found = [package]
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            if isinstance(node, ast.Import):
                found += [alias.name.split(".") for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                above = package[: len(package) + 1 - node.level] if node.level else []
                above += node.module.split(".") if node.module else []
                found += [[*above, alias.name] for alias in node.names]
    return (".".join(parts[: n + 1]) for parts in found for n in range(len(parts)))


def check_defined(target: Target, sources: Sources) -> None:
    if not sources and target.module.endswith(".py"):
        raise no_such("file", (target.folder or Path()) / target.module)
    if not sources:
        raise InputError(
            f"the module {target.module!r} is neither beside the suite nor installed. "
            "If only the workers have it, state a `revision`"
        )
    name, source = next(iter(sources.items()))
    try:
        symbols = symtable.symtable(importlib.util.decode_source(source), name, "exec").get_symbols()
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{name} is not valid Python: {error}") from None
    names = [symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()]
    if target.function not in names and "__getattr__" not in names and b"import *" not in source:
        raise InputError(f"{name}: {unknown('function', target.function, names)}")


def _version(model: Model, sources: Sources) -> str:
    """Every argument counts, even one that is named like a secret or like another engine's setting."""
    target = Target.of(model.path)
    texts = {name: source.hex() for name, source in sources.items()}
    return digest(target.module, target.function, repr(sorted(model.engine_args.items())), texts)


def imported(target: Target, sent: Sources) -> Callable[..., Any]:
    """Import this machine's own copy if it is the driver's, since data may lie beside it, or else `sent`."""
    folder, found = None, {}
    with suppress(OSError):
        folder, found = read_sources(target)
    if sent and found != sent:
        folder = Path(tempfile.mkdtemp(prefix="unswayed-function-"))
        for name, source in sent.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(source)
    if folder:
        sys.path.insert(0, str(folder))
    if not target.module.endswith(".py"):
        return getattr(importlib.import_module(target.module), target.function)
    # A file may be named like a module that is in use, as `random.py` is.
    stem, file = Path(target.module).stem, (folder or target.folder or Path()) / target.module
    spec: Any = importlib.util.spec_from_file_location(f"{stem}_" if stem in sys.modules else stem, file)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    exec(compile(file.read_bytes(), file, "exec", dont_inherit=True), vars(module))
    return getattr(module, target.function)
