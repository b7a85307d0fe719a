"""An array's Zarr metadata, version 3 or 2, as one `Layout`.

GDAL bends both specifications: it writes null as an integer fill value, before 3.11 it omits the
`bytes` codec, in version 2 it names the Blosc shuffle in words, and it omits a chunk of zeros although
it declares NaN. No library signs a store, so such habits must tell GDAL's from zarr-python's.
"""

import math
import re
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from evio2arrow.dumps.checked import BYTE_ORDERS, DTYPES, WRITER, choice, entry, shape_entry, shown
from evio2arrow.errors import InputError

COMPRESSORS = ("blosc", "zstd", "gzip")
SHARDING = "sharding_indexed"

_PLAIN_CODECS = re.compile(f"(bytes )?(({'|'.join(COMPRESSORS)}) )?")
_LIBRARY_CODECS = re.compile(f"(transpose )?{_PLAIN_CODECS.pattern}(crc32c )?")
_TEXT_TYPES = re.compile(r"string|fixed_length_utf32|null_terminated_bytes|[<>|][OUS]\d*")
_SEPARATORS = {"/": "/", ".": "."}
_KEY_ENCODINGS = {"default": (("c",), "/"), "v2": ((), ".")}  # what a key starts with, and its usual separator
_V2_COMPRESSORS = {name: name for name in (*COMPRESSORS, "zlib", "bz2", "none")}
_V2_DTYPES = {order + dtype.str[1:]: np.dtype(order + dtype.str[1:]) for dtype in DTYPES.values() for order in "<>|"}


@dataclass(frozen=True, kw_only=True)
class Layout:
    shape: tuple[int, ...]
    chunks: tuple[int, ...]  # what one file holds
    inner_chunks: tuple[int, ...]  # smaller, if that is a shard
    dtype: np.dtype
    dim_names: Any
    attributes: dict[str, Any]
    fill_value: Any  # what a missing chunk holds
    key_start: tuple[str, ...] = ()
    separator: str
    compressor: str
    order: Any = "C"
    library_codecs: list[Any] = field(default_factory=list)  # if a chunk is more than compressed bytes
    is_ours: bool = False

    def __post_init__(self) -> None:
        if not self.shape or not len(self.chunks) == len(self.inner_chunks) == len(self.shape):
            raise InputError(f"shape {self.shape} and chunks {self.inner_chunks} need the same rank, at least 1")

    @property
    def grid(self) -> list[int]:
        return _grid(self.shape, self.chunks)

    @property
    def n_chunks_per_file(self) -> int:
        return math.prod(_grid(self.chunks, self.inner_chunks))

    def chunk_key(self, index: tuple[int, ...]) -> str:
        return self.separator.join([*self.key_start, *map(str, index)])


def layout_v3(array: dict[str, Any]) -> Layout:
    if array.get("node_type") != "array" or array.get("storage_transformers"):
        raise InputError("only plain arrays are supported, not groups or storage transformers")
    codecs, attributes = entry(array, "codecs", list), entry(array, "attributes", dict, {})
    grid, keys = entry(array, "chunk_grid", dict), entry(array, "chunk_key_encoding", dict)
    choice(grid.get("name"), {"regular": True}, "'chunk_grid'")
    chunks = shape_entry(_settings(grid), "chunk_shape", smallest=1)
    key_start, separator = choice(keys.get("name"), _KEY_ENCODINGS, "'chunk_key_encoding'")
    is_zarr_pythons = "storage_transformers" in array
    return Layout(
        shape=shape_entry(array, "shape"),
        chunks=chunks,
        inner_chunks=_inner_chunks(codecs) or chunks,
        dtype=choice(array.get("data_type"), DTYPES, "'data_type'").newbyteorder(_byte_order(codecs)),
        dim_names=array.get("dimension_names"),
        attributes=attributes,
        fill_value=_fill_value(array, is_gdals=not is_zarr_pythons),
        key_start=key_start,
        separator=choice(_settings(keys).get("separator", separator), _SEPARATORS, "'separator'"),
        compressor=next((codec["name"] for codec in codecs if codec["name"] in COMPRESSORS), "none"),
        library_codecs=[] if _PLAIN_CODECS.fullmatch(_names(codecs)) else codecs,
        is_ours=attributes.get("writer") == WRITER and not is_zarr_pythons,  # xarray copies attributes
    )


def layout_v2(array: dict[str, Any], attributes: dict[str, Any]) -> Layout:
    if array.get("filters"):
        raise InputError("filters are not supported")
    compressor = {"id": "none"} if array.get("compressor") is None else entry(array, "compressor", dict)
    chunks = shape_entry(array, "chunks", smallest=1)
    return Layout(
        shape=shape_entry(array, "shape"),
        chunks=chunks,
        inner_chunks=chunks,
        dtype=choice(array.get("dtype"), _V2_DTYPES, "'dtype'"),
        dim_names=attributes.get("_ARRAY_DIMENSIONS"),
        attributes=attributes,
        fill_value=_fill_value(array, is_gdals=isinstance(compressor.get("shuffle"), str)),
        separator=choice(array.get("dimension_separator", "."), _SEPARATORS, "'dimension_separator'"),
        compressor=choice(compressor.get("id"), _V2_COMPRESSORS, "the compressor"),
        order=choice(array.get("order"), {"C": "C", "F": "F"}, "'order'"),
    )


def holds_labels(name: str, array: dict[str, Any], attributes: dict[str, Any]) -> bool:
    """Text along the dimension that the array is named after."""
    kind = array.get("data_type", array.get("dtype"))
    is_text = _TEXT_TYPES.fullmatch(str(kind.get("name") if isinstance(kind, dict) else kind))
    return bool(is_text) and array.get("dimension_names", attributes.get("_ARRAY_DIMENSIONS")) == [name]


def _grid(shape: tuple[int, ...], chunks: tuple[int, ...]) -> list[int]:
    return [-(-n // chunk) for n, chunk in zip(shape, chunks, strict=True)]


def _fill_value(array: dict[str, Any], is_gdals: bool) -> Any:
    declared = array.get("fill_value")
    return 0 if declared is None or (is_gdals and declared == "NaN") else declared


def _settings(section: object) -> dict[str, Any]:
    return entry(section, "configuration", dict, {})


def _names(codecs: list[Any]) -> str:
    return "".join(f"{entry(codec, 'name', str)} " for codec in codecs)


def _inner_chunks(codecs: list[Any]) -> tuple[int, ...] | None:
    """Also refuses all codecs that we do not know, as zarr-python would load any that a store names."""
    if _names(codecs) != f"{SHARDING} ":
        _expect(codecs, _LIBRARY_CODECS)
        return None
    shard = _settings(codecs[0])
    _expect(entry(shard, "codecs", list), _LIBRARY_CODECS)
    _expect(entry(shard, "index_codecs", list), re.compile("bytes (crc32c )?"))
    return shape_entry(shard, "chunk_shape", smallest=1)


def _expect(codecs: list[Any], supported: re.Pattern[str]) -> None:
    if not supported.fullmatch(_names(codecs)):
        raise InputError(
            f"codecs are {shown(_names(codecs).split())}; supported are bytes and blosc, zstd or gzip, "
            "also after transpose, before crc32c and in shards"
        )


def _byte_order(codecs: list[Any]) -> Any:
    settings = next((_settings(codec) for codec in codecs if codec["name"] == "bytes"), {})
    return choice(settings.get("endian", "little"), BYTE_ORDERS, "'endian'")
