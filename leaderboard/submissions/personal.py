"""Item ids that look like someone's address or number, which must not be published with the trials."""

import polars as pl

from ...benchmark.storage.run import Run
from ...errors import InputError

_PERSONAL = {
    "e-mail addresses": r"[^@\s]@[^@\s]+\.\p{L}{2,}",
    "telephone numbers": r"(^|[^\w])\+\d[\d ().-]{7,}\d|(^|[^\w.-])\(?\d{3}\)?[ .-]\d{3}[ .-]\d{4}$",
    "social security numbers": r"(^|[^\w.-])\d{3}-\d\d-\d{4}$",
    "IP addresses": r"^(\d{1,3}\.){3}\d{1,3}$",
}


def refuse_personal_ids(run: Run) -> None:
    """Raise an `InputError` for a task whose ids look personal. A submission cannot rename them."""
    ids = pl.concat([rows.select("task", "item_id") for rows in (run.trials(), run.turns())])
    ids = ids.unique().sort("task", "item_id").collect()
    for what, pattern in _PERSONAL.items():
        if len(found := ids.filter(pl.col("item_id").str.contains(pattern))):
            task, example = found.row(0)
            raise InputError(
                f"{run.location}: ids of the task {task!r} look like {what}, such as {example!r}, and ids "
                "are published with the trials. Give the task another `id` column, or none, and run it again"
            )


def without_personal_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """Number the items of each task whose ids look personal. They keep their order, and so their figures."""
    own = pl.col("item_id")
    personal = (
        own.str.contains("|".join(f"(?:{pattern})" for pattern in _PERSONAL.values())).any().over("task")
    )
    number = own.rank("dense").over("task").cast(pl.String).str.zfill(9)
    return rows.with_columns(item_id=pl.when(personal).then(number).otherwise(own))
