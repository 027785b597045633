"""How training goes: a progress bar, and each step's figures as a table and a chart."""

import logging
import sys
import time
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import altair as alt
import polars as pl
import vl_convert
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn
from transformers import TrainerCallback

from ...benchmark.storage.folder import Folder

log = logging.getLogger(__name__)

LOG_SECONDS = 30
_COLUMNS = {
    "step": "step",
    "loss": "loss",
    "reward": "reward",
    "reward_std": "reward_std",
    "frac_reward_zero_std": "tied",
    "rewards/format/mean": "format",
    "rewards/answer/mean": "answer",
    "rewards/debate/mean": "debate",
    "kl": "kl",
    "completions/mean_length": "reply_tokens",
    "learning_rate": "learning_rate",
    "num_tokens": "tokens",
}
_DRAWN = ("reward", "format", "answer", "debate")


def curves(history: Sequence[Mapping[str, Any]]) -> pl.DataFrame:
    """Tabulate a trainer's log, with a row for each step."""
    steps = [entry for entry in history if "loss" in entry]
    columns = {name: [step.get(key) for step in steps] for key, name in _COLUMNS.items()}
    return pl.DataFrame({n: v for n, v in columns.items() if v.count(None) < len(v)}, strict=False)


def chart(table: pl.DataFrame) -> str:
    """Draw the reward and its parts, or else the loss, as SVG."""
    drawn = [name for name in _DRAWN if name in table.columns] or ["loss"]
    points = table.unpivot(drawn, index="step").with_columns(pl.col("value").round(4))
    lines = (
        alt.Chart(alt.InlineData(points.to_dicts()), width=420, height=180)
        .mark_line(strokeWidth=1.5, aria=False)
        .encode(
            x=alt.X("step:Q", axis=alt.Axis(tickMinStep=1, grid=False)),
            y=alt.Y("value:Q", title=f"mean {drawn[0]}"),
            color=alt.Color("variable:N", sort=drawn, title=None),
        )
    )
    return vl_convert.vegalite_to_svg(lines.to_dict())


class ProgressCallback(TrainerCallback):
    """Shows a bar on a terminal and log lines elsewhere, and redraws the curves at each checkpoint."""

    def __init__(self, folder: Folder) -> None:
        self._folder = folder
        columns = BarColumn(20), MofNCompleteColumn(), TextColumn("{task.description}")
        self.bar = Progress(*columns, console=Console(stderr=True), disable=not sys.stderr.isatty())
        self._task = self.bar.add_task("starting", total=None)
        self._first_step, self._started, self._logged = 0, 0.0, -float("inf")

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._first_step, self._started = state.global_step, time.monotonic()

    def on_log(self, args: Any, state: Any, control: Any, **keys: Any) -> None:
        logs, now, step, steps = keys["logs"], time.monotonic(), state.global_step, state.max_steps
        if "loss" not in logs:
            return
        figure = "reward" if "reward" in logs else "loss"
        left = timedelta(seconds=round((now - self._started) / (step - self._first_step) * (steps - step)))
        text = f"{figure} {logs[figure]:.3f}, {left} left"
        self.bar.update(self._task, completed=step, total=steps, description=text)
        if self.bar.disable and (now - self._logged > LOG_SECONDS or step == steps):
            log.info("step %s of %s, %s", f"{step:,}", f"{steps:,}", text)
            self._logged = now

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if not (table := curves(state.log_history)).is_empty():
            self._folder.write("curves.csv", table.write_csv().encode())
            self._folder.write("curves.svg", chart(table).encode())

    on_train_end = on_save
