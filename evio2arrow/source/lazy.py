"""A source's table as a Polars LazyFrame."""

from typing import TYPE_CHECKING

import pyarrow as pa

from evio2arrow.engine.text import identifier
from evio2arrow.errors import NotInDataError
from evio2arrow.source.source import Source
from evio2arrow.source.views import SCHEMAS

if TYPE_CHECKING:
    import polars as pl

PARTITIONS = pa.schema([("run", pa.int64()), ("file", pa.string())])
AS_STORED = ("hits", "dcrb_hits", "frames", "checks")


def scan_table(source: Source, name: str) -> "pl.LazyFrame":
    """Polars reads the files itself where they are the table. DuckDB serves the rest."""
    import polars as pl

    if name not in source.tables:
        hint = " Add it with `evio2arrow convert --dcrb`." if name in SCHEMAS else ""
        raise NotInDataError(f"{source.name} has no table {name}. It has: {', '.join(source.tables)}.{hint}")
    # Polars would find credentials in its own way, and take partitions from the folders above the dataset.
    is_plain = all(held.root.filesystem() is None and "=" not in held.root.address for held in source.inputs)
    if is_plain and name in AS_STORED and not source.selection and (addresses := source.views.addresses(name)):
        return pl.scan_parquet(addresses, glob=False, hive_partitioning=True, hive_schema=pl.Schema(PARTITIONS))
    rows: pl.LazyFrame = source.new_engine().sql(f"FROM {identifier(name)}").pl(lazy=True)
    return rows
