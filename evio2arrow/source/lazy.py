"""A dataset's table as a Polars LazyFrame."""

from typing import TYPE_CHECKING

import pyarrow as pa

from evio2arrow import schema
from evio2arrow.errors import NotInDataError
from evio2arrow.source.tables import StoredSource

if TYPE_CHECKING:
    import polars as pl

PARTITIONS = pa.schema([("run", pa.int64()), ("file", pa.string())])


def scan_table(source: StoredSource, name: str) -> "pl.LazyFrame":
    import polars as pl

    if name not in source.tables:
        hint = " Add it with `evio2arrow convert --dcrb`." if name == "dcrb_hits" else ""
        raise NotInDataError(f"{source.name} has no table {name}. It has: {', '.join(source.tables)}.{hint}")
    if not (addresses := source.addresses(name)):
        return pl.DataFrame(pa.Table.from_batches([], pa.schema([*schema.TABLES[name], *PARTITIONS]))).lazy()
    root = source.catalog.root
    if root.filesystem() is None and "=" not in root.address and name in (*schema.TABLES, "dcrb_hits"):
        return pl.scan_parquet(addresses, glob=False, hive_partitioning=True, hive_schema=pl.Schema(PARTITIONS))

    # Polars' own scan would find credentials in its own way, take partitions from the folders above the
    # dataset, and refuse series of dumps whose columns differ.
    import pyarrow.dataset as ds

    files, base = root.filesystem(), f"{root.address}/{name}".removeprefix("s3://")
    paths = [address.removeprefix("s3://") for address in addresses]
    options = {
        "filesystem": files,
        "partitioning": ds.partitioning(PARTITIONS, flavor="hive"),
        "partition_base_dir": base,
    }
    firsts = {path.rpartition("/")[0]: path for path in paths}.values()
    schemas = [ds.dataset([path], **options).schema for path in (paths[:1] if name in schema.TABLES else firsts)]
    return pl.scan_pyarrow_dataset(
        ds.dataset(paths, pa.unify_schemas(schemas, promote_options="permissive"), **options)
    )
