"""Write a CHORD frame as a Zarr v3 store: its array, as a rule in one chunk, and any labels of a dimension.

zarr-python would write the same, but through one event loop that all threads share, and it warns
about the consolidated metadata that xarray warns without.
"""

import json
import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from evio2arrow.dumps import blosc
from evio2arrow.dumps.checked import WRITER
from evio2arrow.dumps.frames import ChordFrame
from evio2arrow.dumps.packed import Array
from evio2arrow.errors import UsageError, needs_extra

with needs_extra("dumps"):
    from numcodecs import VLenUTF8

SPLIT_BYTES = 2**30
_NODE_NAME = re.compile(r"(?!__|zarr\.json$)\w[\w.+ -]{0,99}")  # one folder name, and not one of Zarr's own


def write_zarr(path: Path, frame: ChordFrame, level: int) -> None:
    if not _NODE_NAME.fullmatch(frame.name):
        raise UsageError(f"{frame.name!r} cannot name a Zarr array. Use letters, digits, spaces and '_.+-'.")
    data = np.ascontiguousarray(frame.data, frame.data.dtype.newbyteorder("<"))
    if data.dtype.name == "float16":
        data = data.view("<u2")  # as kotekan, whose GDAL has no half floats
    chunks = chunk_shape(data.shape, data.itemsize)
    labels = {dim: names for dim, names in frame.labels().items() if dim != frame.name and _NODE_NAME.fullmatch(dim)}
    arrays = {frame.name: _data_document(data, chunks, list(frame.dim_names), level)}
    arrays |= {dim: _labels_document(dim, len(names)) for dim, names in labels.items()}
    _write_node(path, _group_document(frame, arrays))
    for name, document in arrays.items():
        _write_node(path / name, document)
    _write_chunks(path / frame.name, data, chunks[0], level)
    for dim, names in labels.items():
        (path / dim / "c.0").write_bytes(VLenUTF8().encode(np.array(names, object)))


def chunk_shape(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    """The frame's extent, with the first dimension split as kotekan splits it. Zarr forbids a zero."""
    n_pieces = max(1, -(-math.prod(shape) * itemsize // SPLIT_BYTES))
    chunks = tuple(max(1, n) for n in (shape[0] // n_pieces, *shape[1:]))
    if math.prod(chunks) * itemsize > blosc.MAX_BYTES:
        raise UsageError(f"One row of shape {shape} is over Blosc's 2 GiB. Put a longer dimension first.")
    return chunks


def _group_document(frame: ChordFrame, arrays: dict[str, Any]) -> dict[str, Any]:
    return {
        "node_type": "group",
        "zarr_format": 3,
        "attributes": frame.entries() | {"gps_time_enabled": int(frame.gps_time_enabled)},
        "consolidated_metadata": {
            "kind": "inline",
            "must_understand": False,
            "metadata": arrays,
        },
    }


def _array_document(shape: tuple[int, ...], chunks: tuple[int, ...], dims: list[str], separator: str) -> dict[str, Any]:
    return {
        "node_type": "array",
        "zarr_format": 3,
        "shape": shape,
        "dimension_names": dims,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunks}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": separator}},
    }


def _labels_document(dim: str, length: int) -> dict[str, Any]:
    """xarray takes an array that is named after its dimension for the coordinates."""
    text = {"data_type": "string", "fill_value": "", "codecs": [{"name": "vlen-utf8", "configuration": {}}]}
    return _array_document((length,), (length,), [dim], ".") | text


def _data_document(data: Array, chunks: tuple[int, ...], dim_names: list[str], level: int) -> dict[str, Any]:
    codec = {"cname": "zstd", "clevel": level, "shuffle": "bitshuffle", "typesize": data.itemsize}
    return _array_document(data.shape, chunks, dim_names, "/") | {
        "data_type": data.dtype.name,
        "fill_value": "NaN" if data.dtype.kind == "f" else 0,
        "codecs": [
            {"name": "bytes", "configuration": {"endian": "little"}},
            {"name": "blosc", "configuration": codec | {"blocksize": 0}},
        ],
        "attributes": {"writer": WRITER},  # tells our reader that a missing chunk is lost, not zeros
    }


def _write_node(folder: Path, document: dict[str, Any]) -> None:
    folder.mkdir()
    (folder / "zarr.json").write_bytes(json.dumps(document).encode())


def _write_chunks(folder: Path, data: Array, n_rows: int, level: int) -> None:
    for index, start in enumerate(range(0, len(data) if data.size else 0, n_rows)):
        chunk = data[start : start + n_rows]
        if len(chunk) < n_rows:  # Zarr stores the last chunk at full size
            chunk = np.pad(chunk, [(0, n_rows - len(chunk))] + [(0, 0)] * (data.ndim - 1))
        path = folder.joinpath("c", str(index), *["0"] * (data.ndim - 1))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(blosc.compress(chunk, level))
