"""`curation.yaml`, in which a leaderboard's maintainers fix its panels, and retire or update its entries."""

from collections.abc import Iterator
from pathlib import Path

from pydantic import Field, field_validator

from ...benchmark.storage.run import is_run, open_run
from ...config import Strict, parse, read_yaml
from ...errors import InputError, unknown
from .audits import AUDITED, verification

CURATION = "curation.yaml"


class Retirement(Strict):
    """Models that leave their board and keep their pages."""

    run: str
    """A folder beside `curation.yaml`."""
    model: str | None = None
    """By default, every model of the run retires."""
    replaced_by: str | None = None
    """The folder that updates the entry, and may take its name. It need not be there yet."""
    why: str = ""

    @field_validator("run", "replaced_by")
    @classmethod
    def _beside_the_file(cls, name: str | None) -> str | None:
        if name is not None and (not name or "/" in name or name.startswith(".")):
            raise ValueError(f"expected the name of a folder beside this file, found {name!r}")
        return name


class Curation(Strict):
    panels: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The members of the fixed panel, by the suite whose board it is on."""
    retired: tuple[Retirement, ...] = ()

    def successors(self, run: str, model: str) -> Iterator[str]:
        """Yield the folder that updates a model's entry, the one that updates that, and so on."""
        later = {each.run: each.replaced_by for each in self.retired if each.model in (None, model)}
        while run := later.pop(run, None) or "":
            yield run


def curation_of(folder: str | Path) -> Curation | None:
    """Read the file in a folder of runs, if it has one."""
    if not (file := Path(folder, CURATION).expanduser()).is_file():
        return None
    curation = parse(Curation, read_yaml(file) or {}, str(file))
    for each in curation.retired:
        if not is_run(file.with_name(each.run)):
            raise InputError(f"{file} retires {each.run!r}, which is no run beside it. Keep a retired folder")
        if each.model not in (None, *(models := open_run(file.with_name(each.run)).manifest.models)):
            raise InputError(f"{file}: {each.run}: {unknown('model', str(each.model), models)}")
        if each.run in curation.successors(each.run, each.model or ""):
            raise InputError(f"{file}: {each.run!r} is replaced by itself")
    return curation


def retired_in(folder: str | Path, curation: Curation) -> Iterator[tuple[tuple[Path, str], Retirement]]:
    """Yield each retired model with its run's folder. An audited entry stays until its update is audited."""
    for each in curation.retired:
        old, new = (Path(folder, name or "").expanduser().resolve() for name in (each.run, each.replaced_by))
        if each.replaced_by and not is_run(new):
            continue
        proven = not each.replaced_by or set(verification(open_run(new)).values()) == {AUDITED}
        for model, state in verification(open_run(old)).items():
            if each.model in (None, model) and (proven or state != AUDITED):
                yield (old, model), each
