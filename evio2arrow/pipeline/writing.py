"""The tasks that turn an input into files: one for each part, and the small tables of the whole."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain

import pyarrow as pa

from evio2arrow.errors import DatasetError
from evio2arrow.findings import Finding
from evio2arrow.pipeline.part import Part, join_parts, new_receipt, read_part
from evio2arrow.store.layout import PART_TABLES
from evio2arrow.store.manifest import Receipt, StoredFile
from evio2arrow.store.staging import SmallTables, Staging

GROUP_ROWS = 1 << 17  # of a small table


def write_part(staging: Staging, coordinator: str, is_only: bool, part: Part) -> tuple[Receipt, list[StoredFile]]:
    """An input's only part needs no notes: it writes the input's own files at once, and returns them.

    Waiting for the disk is left to the coordinator, which is idle, unless the data is on another machine.
    """
    if not staging.work.names():
        raise DatasetError(f"A worker cannot see {staging.root}. All workers need the dataset under the same path.")
    receipt, small, own_files = new_receipt(part), SmallTables(), []
    receipt.files = staging.store(f"part-{part.index:05d}", read_part(part, receipt, small))
    if is_only:
        unwritten = part.tables - {file.table for file in receipt.files}
        own_files = write_own_files(staging, [(receipt, small)], part.input.conclude([receipt]), unwritten)
    else:
        staging.save_notes(receipt, small)
    if os.uname().nodename != coordinator:
        staging.secure(receipt.files + own_files)
    return receipt, own_files


def write_own_files(
    staging: Staging, parts: Iterable[tuple[Receipt, SmallTables]], conclusion: list[Finding], unwritten: frozenset[str]
) -> list[StoredFile]:
    """The small tables. And as a glob that matches nothing raises, a file with no rows for each table that has none."""
    empty = ((name, pa.Table.from_batches([], PART_TABLES[name])) for name in sorted(unwritten))
    return staging.store("part-00000", chain(_regrouped(join_parts(parts, conclusion)), empty))


def _regrouped(pieces: Iterator[tuple[str, pa.Table]]) -> Iterator[tuple[str, pa.Table]]:
    """Joins the few rows of each part into row groups of a useful size."""
    waiting: dict[str, pa.Table] = {}
    for name, table in pieces:
        waiting[name] = pa.concat_tables([waiting[name], table]) if name in waiting else table
        if waiting[name].num_rows >= GROUP_ROWS:
            yield name, waiting.pop(name)
    yield from waiting.items()
