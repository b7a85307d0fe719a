"""Read a Zarr dump: the root's attributes, and each array from its chunks."""

import itertools
import math
from pathlib import Path
from typing import Any

import numpy as np

from evio2arrow.dumps import blosc
from evio2arrow.dumps.checked import MAX_CHUNKS, Budget, Contents, entry, place, shown
from evio2arrow.dumps.packed import Array
from evio2arrow.dumps.zarr_layout import Layout, layout_v2, layout_v3
from evio2arrow.dumps.zarr_store import Store
from evio2arrow.errors import InputError


def read_zarr(path: Path, budget: Budget) -> Contents:
    store = Store(path)
    attributes, version = _root(store)
    layouts = {name: layout for name in store.folders() if (layout := _layout(store, name, version))}
    arrays = {name: _array(store, name, layout, budget) for name, layout in layouts.items()}
    if attributes.get("type") == "float16":
        arrays = {name: _as_float16(array) for name, array in arrays.items()}
    return Contents(
        frame=None,
        metadata=attributes,
        arrays=arrays,
        dim_names={name: layout.dim_names for name, layout in layouts.items()},
        is_ours=any(layout.is_ours for layout in layouts.values()),
    )


def _root(store: Store) -> tuple[dict[str, Any], int]:
    """The attributes and the Zarr version. Consolidated metadata is only a copy, and is not read."""
    if (group := store.document("zarr.json")) is not None:
        with place("zarr.json"):
            if (group.get("zarr_format"), group.get("node_type")) != (3, "group"):
                raise InputError("should describe a group of Zarr version 3")
            return entry(group, "attributes", dict, {}), 3
    if store.document(".zgroup") is not None:
        return store.document(".zattrs") or {}, 2
    raise InputError("not a Zarr store, as it has neither zarr.json nor .zgroup")


def _layout(store: Store, name: str, version: int) -> Layout | None:
    key = f"{name}/zarr.json" if version == 3 else f"{name}/.zarray"
    if (array := store.document(key)) is None:
        return None
    with place(key):
        return layout_v3(array) if version == 3 else layout_v2(array, store.document(f"{name}/.zattrs") or {})


def _array(store: Store, name: str, layout: Layout, budget: Budget) -> Array:
    grid = [-(-n // chunk) for n, chunk in zip(layout.shape, layout.chunks, strict=True)]
    with place(f"array {shown(name)}"):
        if math.prod(grid) > MAX_CHUNKS:
            raise InputError(f"has {math.prod(grid):,} chunks, over the limit of {MAX_CHUNKS:,}")
        budget.spend(math.prod(grid) * math.prod(layout.chunks) * layout.dtype.itemsize)
    if 0 in grid:
        return np.empty(layout.shape, layout.dtype)
    # Until a chunk has proved to be real, the declared shape takes no memory.
    fill, array = _fill(name, layout), None
    for index in itertools.product(*map(range, grid)):
        if (chunk := _chunk(store, f"{name}/{layout.chunk_key(index)}", layout)) is None:
            continue
        if layout.chunks == layout.shape:
            return chunk
        if array is None:
            array = np.full(layout.shape, fill) if fill else np.zeros(layout.shape, layout.dtype)
        _paste(array, index, chunk)
    return np.broadcast_to(fill, layout.shape) if array is None else array


def _fill(name: str, layout: Layout) -> Array:
    """What a missing chunk holds. GDAL omits chunks of zeros, although it declares null or NaN."""
    fill = 0 if layout.fill_value in (None, "NaN") else layout.fill_value
    try:
        with np.errstate(over="raise"):
            return np.array(fill, layout.dtype).reshape(())
    except (TypeError, ValueError, ArithmeticError) as error:
        raise InputError(f"array {shown(name)}: the fill value {shown(fill)} is no {layout.dtype}") from error


def _chunk(store: Store, key: str, layout: Layout) -> Array | None:
    n_bytes = math.prod(layout.chunks) * layout.dtype.itemsize
    stored = store.get(key, 2 * n_bytes + 1024)  # GDAL lets Blosc grow what it cannot shrink
    with place(key):
        if stored is None and layout.is_ours:
            raise InputError("the chunk is missing, and this store was written with all its chunks")
        if stored is None:
            return None
        data = blosc.decompress(stored, n_bytes) if layout.is_blosc else stored
        if len(data) != n_bytes:
            raise InputError(f"has {len(data):,} bytes, where {n_bytes:,} are expected")
    return np.frombuffer(data, layout.dtype).reshape(layout.chunks)


def _paste(array: Array, index: tuple[int, ...], chunk: Array) -> None:
    region = array[tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, chunk.shape, strict=True))]
    region[...] = chunk[tuple(map(slice, region.shape))]  # a chunk at the edge sticks out


def _as_float16(array: Array) -> Array:
    return array.view(array.dtype.str.replace("u2", "f2"))
