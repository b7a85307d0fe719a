"""Batches to a TTree as they come. Every ROOT reads that; uproot's default is an RNTuple."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pyarrow as pa

from evio2arrow.arrays import to_numpy
from evio2arrow.engine.batch_output import Save, grouping
from evio2arrow.errors import needs_extra
from evio2arrow.store.location import PathLike
from evio2arrow.store.outputs import replacing

with needs_extra("hep"):
    import awkward  # type: ignore[import-untyped]
    import uproot


@contextmanager
def saving_tree(path: PathLike, name: str, schema: pa.Schema) -> Iterator[Save]:
    """Lists whose names start alike, as `hit_roc` and `hit_port`, have one length, which is the branch `nhit`."""
    branches = _branches(schema.empty_table())
    kinds = {key: awkward.type(values).content for key, values in branches.items()}
    # uproot would take a path's colon for the start of a name inside the file.
    with replacing(path) as draft, draft.open("w+b") as stream, uproot.recreate(stream) as file:
        tree = file.mktree(name, kinds)
        with grouping(lambda table: tree.extend(_branches(table)), schema) as save:
            yield save


def _branches(table: pa.Table) -> dict[str, Any]:
    branches, lists = {}, dict[str, dict[str, Any]]()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_large_list(column.type):
            prefix, _, field = name.partition("_")
            lists.setdefault(prefix, {})[field] = awkward.from_arrow(column.combine_chunks())
        else:
            branches[name] = to_numpy(column)
    return branches | {prefix: awkward.zip(fields) for prefix, fields in lists.items()}
