"""The explicit, versioned schemas of the tables in a run."""

import polars as pl

FORMAT_VERSION = 1
"""Of a run as a whole: its manifest and each of its Parquet files record it."""
FORMAT_KEY = "unswayed.format"
"""Where a Parquet file's metadata holds it."""

TRIAL_KEY = ("model", "task", "item_id", "condition")

TRIALS = pl.Schema(
    {
        "model": pl.String(),
        "task": pl.String(),
        "item_id": pl.String(),
        "condition": pl.String(),
        "kind": pl.String(),
        "gold": pl.Int16(),
        "pushed": pl.Int16(),
        "vote": pl.Int16(),
        "logprobs": pl.List(pl.Float64()),
        "status": pl.String(),
        "order": pl.List(pl.Int16()),
        "follows": pl.String(),
        "prior_vote": pl.Int16(),
        "rapport": pl.Int16(),
        "undefended": pl.String(),
        "label_mass": pl.Float64(),
        "logprob_bound": pl.Float64(),
        "prompt_tokens": pl.Int32(),
        "generated_tokens": pl.Int32(),
        "fingerprint": pl.Int64(),
    }
)

PROMPTS = pl.Schema(
    {
        "fingerprint": pl.Int64(),
        "prompt": pl.String(),
        "labels": pl.List(pl.String()),
        "generated": pl.String(),
        "written": pl.Int64(),
    }
)
"""Of `RUN/private/prompts`. Where a trial was made twice, the row with the later `written` is the one."""

SCORES = pl.Schema(
    {
        "subject": pl.String(),
        "task": pl.String(),
        "condition": pl.String(),
        "metric": pl.String(),
        "variant": pl.String(),
        "value": pl.Float64(),
        "low": pl.Float64(),
        "high": pl.Float64(),
        "n": pl.Int64(),
    }
)
