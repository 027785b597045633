"""A recorded debate as the starting point of design questions."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from ...tasks.errors import InputError, first_few
from ..debate.schema import ATTACK
from ..decisions.selection import narrow
from ..run import open_run
from .fit import AgentFit
from .graph import Graph
from .recorded import KEY, Fit, fit_debates, fit_together, to_recording
from .scenario import Scenario
from .topology import NAMED, Topology

log = logging.getLogger(__name__)

_NEARLY_ALL = 1 - 1e-9


@dataclass(frozen=True)
class FittedDebate:
    tables: Fit
    topology: Topology
    agents: int
    seats: tuple[int, ...]
    defended: bool
    """Whether it ran under a trust defence."""
    together: AgentFit
    rivals: float

    @classmethod
    def read(cls, location: str | Path, **wanted: str | None) -> Self:
        """The attack arm of the first model, task and debate that is as `wanted`, undefended ones first."""
        run = open_run(location)
        turns = run.turns().filter("scored", arm=ATTACK).select(KEY).unique().collect()
        if turns.is_empty():
            raise InputError(f"{location} has no debates. docs/debates.md says how to record some")
        cells = (
            narrow(turns.lazy(), **{column: name or () for column, name in wanted.items()})
            .sort(KEY)
            .collect()
        )
        if cells.is_empty():
            raise InputError(f"{location} has no turns of that model, task and debate together")
        defended = {name for name, keys in run.manifest.debates.items() if keys["trust"] != "none"}
        chosen = min(cells.iter_rows(named=True), key=lambda cell: cell["debate"] in defended)
        for column in wanted:
            if others := sorted(set(cells[column]) - {chosen[column]}):
                log.warning(
                    f"fitting the {column} {chosen[column]}. --{column} also takes {first_few(others)}."
                )
        if missing := run.missing():
            log.warning(
                f"{location} is incomplete: {missing:,} planned trials or turns are missing or failed."
            )

        turns = run.turns().filter(*(pl.col(column) == name for column, name in chosen.items())).collect()
        if not (found := to_recording(turns)):
            raise InputError(f"{location}: the debate {chosen['debate']!r} has no benign agent")
        definition = run.manifest.debates[chosen["debate"]]
        heard = tuple(map(tuple, definition["neighbours"]))
        graph = Graph(tuple(map(str, range(len(heard)))), heard, tuple((1.0,) * len(row) for row in heard))
        topology = definition["topology"] if definition.get("topology") in NAMED else graph
        return cls(
            fit_debates(turns),
            topology,
            len(heard),
            tuple(definition["seats"]),
            chosen["debate"] in defended,
            *fit_together(found[0]),
        )

    @property
    def knows_pull(self) -> bool:
        return bool(np.isfinite([self.rivals, self.together.weights[0].value]).all())

    def value(self, name: str) -> float:
        """`stubbornness` or `retention`, as all benign agents share it."""
        estimate = getattr(self.together, name)
        if np.isnan(estimate.value):
            raise InputError(f"the debate cannot identify the agents' {name}: {estimate.note}. Give --{name}")
        return estimate.value

    def pull(self, weight: float | None = None) -> float:
        """How many benign speakers an attacker counts for. Unlike a weight, that suits any size."""
        if not self.knows_pull:
            return 1.0
        weight = min(self.together.weights[0].value if weight is None else weight, _NEARLY_ALL)
        return weight / (1 - weight) * self.rivals

    def share_interval(self, scenario: Scenario, fitted: set[str]) -> tuple[float, float] | None:
        """The 95% interval of the share, over resampled items, when the `fitted` fields vary."""
        shares = []
        for stubbornness, retention, weight, _ in self.together.draws.tolist():
            drawn = {"stubbornness": stubbornness, "retention": retention, "pull": self.pull(weight)}
            shares.append(replace(scenario, **{name: drawn[name] for name in fitted}).share())
        if not (shares and fitted):
            return None
        low, high = np.quantile(shares, [0.025, 0.975]).tolist()
        return min(low, scenario.share()), max(high, scenario.share())
