"""Read a Zarr dump: the root's attributes, and each array from its chunks."""

import itertools
import math
import mmap
from pathlib import Path
from typing import Any

import numpy as np

from evio2arrow.dumps.checked import MAX_CHUNKS, Budget, Contents, entry, place, shown
from evio2arrow.dumps.compression import decompress
from evio2arrow.dumps.packed import Array
from evio2arrow.dumps.zarr_layout import Layout, holds_labels, layout_v2, layout_v3
from evio2arrow.dumps.zarr_store import Store
from evio2arrow.errors import InputError

INDEX_BYTES = 128  # the most that a shard spends on each chunk's index entry and header


def read_zarr(path: Path, budget: Budget) -> Contents:
    store = Store(path)
    attributes, version = _root(store)
    layouts = {name: layout for name in store.folders() if (layout := _layout(store, name, version))}
    return Contents(
        frame=None,
        metadata=attributes,
        arrays={name: _array(store, name, layout, budget) for name, layout in layouts.items()},
        dim_names={name: layout.dim_names for name, layout in layouts.items()},
        is_ours=any(layout.is_ours for layout in layouts.values()),
        notes=tuple(
            f"array {name!r} is given as stored: its {key} of {shown(layout.attributes[key])} is not applied."
            for name, layout in layouts.items()
            for key in ("scale_factor", "add_offset")  # with which xarray packs floats into integers
            if key in layout.attributes
        ),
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
    """None for a folder that is no array, or only labels a dimension."""
    key = f"{name}/zarr.json" if version == 3 else f"{name}/.zarray"
    array = store.document(key)
    attributes = {} if version == 3 else store.document(f"{name}/.zattrs") or {}
    if array is None or holds_labels(name, array, attributes):
        return None
    with place(key):
        return layout_v3(array) if version == 3 else layout_v2(array, attributes)


def _array(store: Store, name: str, layout: Layout, budget: Budget) -> Array:
    grid = layout.grid
    with place(f"array {shown(name)}"):
        if (n_chunks := math.prod(grid) * layout.n_chunks_per_file) > MAX_CHUNKS:
            raise InputError(f"has {n_chunks:,} chunks, over the limit of {MAX_CHUNKS:,}")
        budget.spend(math.prod(grid) * math.prod(layout.chunks) * layout.dtype.itemsize)
        fill = _fill(layout)
    if 0 in grid:
        return np.empty(layout.shape, layout.dtype)
    array = None  # until a chunk has proved to be real, the declared shape takes no memory
    for index in itertools.product(*map(range, grid)):
        if (chunk := _chunk(store, f"{name}/{layout.chunk_key(index)}", layout, fill)) is None:
            continue
        if layout.chunks == layout.shape:
            return chunk
        if array is None:
            array = np.full(layout.shape, fill) if any(fill.tobytes()) else np.zeros(layout.shape, layout.dtype)
        _paste(array, index, chunk)
    return _filled(layout.shape, fill) if array is None else array


def _fill(layout: Layout) -> Array:
    """A complex one is a pair."""
    value, dtype = layout.fill_value, layout.dtype
    try:
        with np.errstate(over="raise"):
            is_pair = dtype.kind == "c" and isinstance(value, list)
            return np.array(complex(*map(float, value)) if is_pair else value, dtype).reshape(())
    except (TypeError, ValueError, ArithmeticError) as error:
        raise InputError(f"the fill value {shown(value)} is no {dtype}") from error


def _filled(shape: tuple[int, ...], fill: Array) -> Array:
    """Takes no memory, but its first copy will. If that cannot be had, this is the place to say so."""
    array = np.broadcast_to(fill, shape)
    try:
        mmap.mmap(-1, array.nbytes).close()
    except OSError as error:
        raise MemoryError from error
    return array


def _chunk(store: Store, key: str, layout: Layout, fill: Array) -> Array | None:
    n_bytes = math.prod(layout.chunks) * layout.dtype.itemsize
    # GDAL lets Blosc grow what it cannot shrink.
    stored = store.get(key, 2 * n_bytes + 1024 + INDEX_BYTES * layout.n_chunks_per_file)
    with place(key):
        if stored is None and layout.is_ours:
            raise InputError("the chunk is missing, and this store was written with all its chunks")
        if stored is None:
            return None
        if layout.library_codecs:
            from evio2arrow.dumps.zarr_library import decode_chunk  # only such stores pay for importing zarr

            return decode_chunk(stored, layout, fill)
        data = decompress(layout.compressor, stored, n_bytes)
    return np.frombuffer(data, layout.dtype).reshape(layout.chunks, order=layout.order)


def _paste(array: Array, index: tuple[int, ...], chunk: Array) -> None:
    region = array[tuple(slice(i * n, (i + 1) * n) for i, n in zip(index, chunk.shape, strict=True))]
    region[...] = chunk[tuple(map(slice, region.shape))]  # a chunk at the edge sticks out
