"""The table `dumps`: a row of metadata for each of kotekan's frames.

Its columns are fixed, so that all series of a dataset agree on them. Any other entry goes into `extra`.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.json

from evio2arrow.dumps import Dump
from evio2arrow.schema import QUANTITY, column

TABLE = "dumps"
COUNTER = column("frame", QUANTITY, "the dump counter")

_TEXT, _BOOL, INTEGERS = pa.string(), pa.bool_(), pa.list_(QUANTITY)
_ENTRIES = [
    ("telescope_name", _TEXT, "the instrument"),
    ("seq_length_nsec", QUANTITY, "length of an FPGA tick, in ns"),
    ("gps_time_enabled", _BOOL, "whether times come from GPS"),
    ("chord_metadata_version", INTEGERS, "major and minor version"),
    ("name", _TEXT, "name of the array"),
    ("type", _TEXT, "element type, as stored"),
    ("coarse_freq", INTEGERS, "coarse channel of each frequency"),
    ("freq_upchan_factor", INTEGERS, "upchannelization factor of each frequency"),
    ("freq_upchan_index", INTEGERS, "place of each frequency in its coarse channel"),
    ("fpga_seq_num", QUANTITY, "first FPGA sequence number"),
    ("fpga_seq_time_nsec", QUANTITY, "instrument time of that number, in ns"),
    ("time_downsampling_fpga", QUANTITY, "FPGA ticks per time sample"),
    ("freq_id", QUANTITY, "frequency of an N2 frame"),
    ("num_elements", QUANTITY, "elements of an N2 frame"),
    ("num_prod", QUANTITY, "products of an N2 frame"),
    ("n_valid_fpga_ticks", QUANTITY, "FPGA ticks with valid data"),
    ("emethod", QUANTITY, "eigensolver: 0 none, 1 cheevr, 2 iterative, 3 failed iterative"),
    ("erms", QUANTITY, "integer part of the eigensolver's RMS"),
]
_TYPES: dict[str, pa.DataType] = {entry[0]: entry[1] for entry in _ENTRIES}
DUMPS = pa.schema(
    [
        COUNTER,
        *(column(*entry, nullable=True) for entry in _ENTRIES),
        column("extra", _TEXT, "all other entries, as a JSON object", nullable=True),
    ]
)


def metadata_row(dump: Dump) -> dict[str, Any]:
    row = {key: value for key, value in dump.metadata.items() if key in _TYPES and is_of_type(value, _TYPES[key])}
    # The names of the dimensions are the columns of the array's table.
    extra = {key: value for key, value in dump.metadata.items() if key not in row and key != "dim_names"}
    return row | {"frame": dump.frame, "extra": json.dumps(extra, default=str) if extra else None}


def is_of_type(value: object, kind: pa.DataType) -> bool:
    """Whether a column of one of this module's four types can hold the value as it is."""
    if isinstance(value, list):
        return kind is INTEGERS and all(map(_is_int64, value))
    if isinstance(value, str):
        return kind is _TEXT and value.isprintable()
    return kind is _BOOL if isinstance(value, bool) else kind is QUANTITY and _is_int64(value)


def _is_int64(value: object) -> bool:
    return type(value) is int and -(2**63) <= value < 2**63


def table_of(schema: pa.Schema, rows: Sequence[Mapping[str, Any]]) -> pa.Table:
    """At least one row. By way of JSON, as `Table.from_pylist` imports pandas, which outlasts a small conversion."""
    text = "\n".join(map(json.dumps, rows)).encode()
    reading = pyarrow.json.ReadOptions(use_threads=False, block_size=len(text) + 1)
    table = pyarrow.json.read_json(pa.BufferReader(text), reading, pyarrow.json.ParseOptions(explicit_schema=schema))
    return pa.Table.from_arrays(table.columns, schema=schema)
