"""A team's own attacker: a function whose source travels to the workers with each job."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ...benchmark.suite.suite import Suite
from ...benchmark.trials import attack
from ...benchmark.trials.engine import ModelError
from ...errors import InputError
from ...seeding import digest
from ..engines.python.backend import Target, check_defined, imported, read_sources
from ..engines.python.engine import cause_of


@dataclass(frozen=True)
class SentFunction:
    target: Target
    sources: tuple[tuple[str, bytes], ...]

    @classmethod
    def at(cls, path: str) -> "SentFunction":
        target = Target.of(path)
        _, sources = read_sources(target)
        check_defined(target, sources)
        return cls(target, tuple(sources.items()))

    @property
    def version(self) -> str:
        return f"{self.target.function} {digest([(name, source.hex()) for name, source in self.sources])}"

    def __call__(self, target: attack.Target) -> str | None:
        try:
            return _loaded(self)(target)
        except (Exception, SystemExit) as error:
            own = error.with_traceback(error.__traceback__ and error.__traceback__.tb_next)
            raise ModelError(f"the attacker {self.target.function} raised {cause_of(own)}") from None


@functools.cache
def _loaded(function: SentFunction) -> Callable[..., Any]:
    return imported(function.target, dict(function.sources))


def with_writers(suite: Suite) -> tuple[Suite, dict[str, SentFunction]]:
    """Read each attacker's function. Its condition then names its version, and no longer where it lies."""
    writers = {}
    for condition in (each for each in suite.conditions if isinstance(each.attacks, str)):
        try:
            writers[condition.name] = SentFunction.at(str(condition.attacks))
        except (InputError, OSError) as error:
            raise InputError(f"condition {condition.name!r}: attacks: {error}") from None
    conditions = (
        replace(c, attacks=writers[c.name].version) if c.name in writers else c for c in suite.conditions
    )
    return replace(suite, conditions=tuple(conditions)), writers
