"""A job's results as Parquet bytes, and the names under which a run keeps them."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ..tasks.seeding import digest
from .debate.schema import TURNS, Turn
from .job import Outcome
from .schema import FORMAT_KEY, FORMAT_VERSION, PROMPTS, TRIALS
from .trial import Trial


@dataclass(frozen=True)
class Table:
    """The folders of one kind of row. Within each, a model and task have a folder of their own."""

    current: str
    stale: str
    prompts: str
    schema: pl.Schema


TRIAL_TABLE = Table("trials", "stale", "private/prompts", TRIALS)
TURN_TABLE = Table("debates", "stale/debates", "private/debates", TURNS)
TABLES = (TRIAL_TABLE, TURN_TABLE)


@dataclass(frozen=True)
class Shard:
    """Workers encode their own results, so that the driver only has bytes to write."""

    table: Table
    name: str
    rows: bytes
    prompts: bytes


def to_shard(outcomes: Sequence[Outcome[Trial | Turn]]) -> Shard:
    table = TURN_TABLE if isinstance(outcomes[0].trial, Turn) else TRIAL_TABLE
    rows = pl.DataFrame(
        {name: [getattr(o.trial, name) for o in outcomes] for name in table.schema}, table.schema
    )
    now = time.time_ns()
    texts = [(o.trial.fingerprint, o.prompt, list(o.labels), o.generated, now) for o in outcomes]
    return Shard(table, shard_name(rows), encode(rows), encode(pl.DataFrame(texts, PROMPTS, orient="row")))


def shard_name(rows: pl.DataFrame) -> str:
    """The same rows get the same name, so that a job that is done twice is stored once."""
    return f"{cell_name(*rows.select('model', 'task').row(0))}/{digest(*rows['fingerprint'])}.parquet"


def cell_name(model: str, task: str) -> str:
    return f"{file_name(model)}/{file_name(task)}"


def file_name(name: str) -> str:
    """Safe on any file system, and distinct for names that differ only in case or punctuation."""
    return f"{re.sub(r'[^A-Za-z0-9-]+', '_', name)[:40]}-{digest(name)[:6]}"


def encode(frame: pl.DataFrame) -> bytes:
    table = frame.to_arrow().replace_schema_metadata({FORMAT_KEY: str(FORMAT_VERSION)})
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
    return sink.getvalue().to_pybytes()


def decode(content: bytes, schema: pl.Schema) -> pl.DataFrame | None:
    """None if the file is damaged."""
    try:
        table = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read()
        return pl.DataFrame(table).select(schema.names()).cast(schema)
    except (pa.ArrowException, pl.exceptions.PolarsError, OSError, UnicodeError):
        return None
