"""An array's Zarr metadata, version 3 or 2, as one `Layout`.

GDAL bends both specifications: it writes null as an integer fill value, before 3.11 it omits the
`bytes` codec, and in version 2 it names the Blosc shuffle in words. Blosc's own header says how to
decode it, so no setting is read.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from evio2arrow.dumps.checked import BYTE_ORDERS, DTYPES, WRITER, choice, entry, shape_entry, shown
from evio2arrow.errors import InputError

_SEPARATORS = {"/": "/", ".": "."}
_V2_DTYPES = {order + dtype.str[1:]: np.dtype(order + dtype.str[1:]) for dtype in DTYPES.values() for order in "<>|"}


@dataclass(frozen=True)
class Layout:
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    dtype: np.dtype
    dim_names: Any
    is_blosc: bool
    fill_value: Any
    key_start: tuple[str, ...]
    separator: str
    is_ours: bool

    def __post_init__(self) -> None:
        if not self.shape or len(self.chunks) != len(self.shape):
            raise InputError(f"shape {self.shape} and chunks {self.chunks} need the same rank, at least 1")

    def chunk_key(self, index: tuple[int, ...]) -> str:
        return self.separator.join([*self.key_start, *map(str, index)])


def layout_v3(array: dict[str, Any]) -> Layout:
    if array.get("node_type") != "array" or array.get("storage_transformers"):
        raise InputError("only plain arrays are supported, not groups or storage transformers")
    byte_order, is_blosc = _codecs(entry(array, "codecs", list))
    keys = _settings(array, "chunk_key_encoding", "default")
    return Layout(
        shape=shape_entry(array, "shape"),
        chunks=shape_entry(_settings(array, "chunk_grid", "regular"), "chunk_shape", smallest=1),
        dtype=choice(array.get("data_type"), DTYPES, "'data_type'").newbyteorder(byte_order),
        dim_names=array.get("dimension_names"),
        is_blosc=is_blosc,
        fill_value=array.get("fill_value"),
        key_start=("c",),
        separator=choice(keys.get("separator", "/"), _SEPARATORS, "'separator'"),
        is_ours=entry(array, "attributes", dict, {}).get("writer") == WRITER,
    )


def layout_v2(array: dict[str, Any], attributes: dict[str, Any]) -> Layout:
    if array.get("filters") or array.get("order") != "C":
        raise InputError("only order 'C' without filters is supported")
    codec = "none" if array.get("compressor") is None else entry(array["compressor"], "id", str)
    return Layout(
        shape=shape_entry(array, "shape"),
        chunks=shape_entry(array, "chunks", smallest=1),
        dtype=choice(array.get("dtype"), _V2_DTYPES, "'dtype'"),
        dim_names=attributes.get("_ARRAY_DIMENSIONS"),
        is_blosc=choice(codec, {"blosc": True, "none": False}, "the compressor"),
        fill_value=array.get("fill_value"),
        key_start=(),
        separator=choice(array.get("dimension_separator", "."), _SEPARATORS, "'dimension_separator'"),
        is_ours=False,
    )


def _settings(array: dict[str, Any], key: str, name: str) -> dict[str, Any]:
    section = entry(array, key, dict)
    choice(section.get("name"), {name: name}, f"'{key}'")
    return entry(section, "configuration", dict, {})


def _codecs(codecs: list[Any]) -> tuple[Any, bool]:
    """The byte order, and whether Blosc follows."""
    names = [entry(codec, "name", str) for codec in codecs]
    if names not in (["bytes", "blosc"], ["blosc"], ["bytes"], []):
        raise InputError(f"codecs are {shown(names)}; supported are bytes and blosc")
    settings = entry(codecs[0], "configuration", dict, {}) if "bytes" in names else {}
    return choice(settings.get("endian", "little"), BYTE_ORDERS, "'endian'"), "blosc" in names
