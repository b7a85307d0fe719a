"""The frames that can be dumped. Each checks itself when it is made, so that no write fails halfway.

Fields are named as the entries in the file. Arrays are not copied: leave them alone until written.
"""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from evio2arrow.dumps.checked import MAX_DEPTH, REALS
from evio2arrow.dumps.packed import PACKINGS, Array
from evio2arrow.errors import UsageError

Scalar = bool | int | float | str
Value = Scalar | Sequence[Scalar]

TELESCOPE_ENTRIES = {"telescope_name": str, "seq_length_nsec": int, "gps_time_enabled": bool}
PER_FREQUENCY = ("coarse_freq", "freq_upchan_factor", "freq_upchan_index")
CHORD_INTEGERS = ("fpga_seq_num", "fpga_seq_time_nsec", "time_downsampling_fpga")
N2_INTEGERS = ("emethod", "n_valid_fpga_ticks", "freq_id")

_DIMENSION_ENTRIES = ("dim_names", "dim_scalings")
_CHORD_ENTRIES = ("chord_metadata_version", "name", "type", *_DIMENSION_ENTRIES, *PER_FREQUENCY, *CHORD_INTEGERS)
_KEY = re.compile(r"\w[\w.+ -]{0,99}")  # YAML allows 1,024 characters, and an escape takes ten
_SURROGATE = re.compile("[\ud800-\udfff]")


@dataclass(frozen=True, kw_only=True, eq=False)
class _Common:
    telescope_name: str
    seq_length_nsec: int  # of one FPGA tick
    gps_time_enabled: bool
    extra: Mapping[str, Value] = field(default_factory=dict)  # the user's own entries

    def _common_entries(self, taken: Sequence[str]) -> dict[str, Value]:
        entries = {key: _scalar(key, getattr(self, key), kind) for key, kind in TELESCOPE_ENTRIES.items()}
        for key in self.extra:
            _check_key(key, [*entries, *taken], "extra entry")
        return {**entries, **{key: _value(key, value) for key, value in self.extra.items()}}


@dataclass(frozen=True, kw_only=True, eq=False)
class ChordFrame(_Common):
    """One n-dimensional array with CHORD metadata."""

    data: Array
    name: str  # of the array; its key in Zarr
    dim_names: Sequence[str]
    dim_scalings: Sequence[int] | Array | None = None  # the step of each dimension's index; by default 1
    buffer_name: str | None = None  # gives the key in ASDF; by default `name`
    type: str | None = None  # by default the dtype's name; needed for packed types
    coarse_freq: Sequence[int] | Array | None = None
    freq_upchan_factor: Sequence[int] | Array | None = None
    freq_upchan_index: Sequence[int] | Array | None = None
    fpga_seq_num: int | None = None
    fpga_seq_time_nsec: int | None = None
    time_downsampling_fpga: int | None = None

    def __post_init__(self) -> None:
        self._check_data()
        self._check_dims()
        self.entries()
        _check_key(self.asdf_key, [*TELESCOPE_ENTRIES, *_CHORD_ENTRIES], "array key")

    @property
    def asdf_key(self) -> str:
        return (self.buffer_name or self.name).removeprefix("host_").removesuffix("_buffer")

    def entries(self) -> dict[str, Value]:
        """The metadata that both formats hold, as plain Python values."""
        return {
            "chord_metadata_version": [1, 0],
            "name": _scalar("name", self.name, str),
            "type": self.type or self.data.dtype.name,
            **{key: _list(key, value, int) for key, value in self._given(["dim_scalings"]).items()},
            **self._per_frequency(),
            **{key: _scalar(key, value, int) for key, value in self._given(CHORD_INTEGERS).items()},
            **self._common_entries(taken=[*_CHORD_ENTRIES, self.asdf_key]),
        }

    def labels(self) -> dict[str, list[str]]:
        """Per dimension, the entry `<dimension>_names`, where that has a string for each index."""
        entries = self.entries()
        return {
            dim: names
            for dim, length in zip(self.dim_names, self.data.shape, strict=True)
            if isinstance(names := entries.get(f"{dim}_names"), list)
            and len(names) == length
            and set(map(type, names)) == {str}
        }

    def _given(self, keys: Sequence[str]) -> dict[str, object]:
        return {key: getattr(self, key) for key in keys if getattr(self, key) is not None}

    def _per_frequency(self) -> dict[str, list[Scalar]]:
        lists = {key: _list(key, value, int) for key, value in self._given(PER_FREQUENCY).items()}
        lengths = {key: len(items) for key, items in lists.items()}
        if len(set(lengths.values())) > 1:
            raise UsageError(f"These need one entry per frequency, but their lengths differ: {lengths}.")
        return lists

    def _check_data(self) -> None:
        if not isinstance(self.data, np.ndarray) or not 1 <= self.data.ndim <= MAX_DEPTH:
            raise UsageError(f"data must be a numpy array of 1 to {MAX_DEPTH} dimensions.")
        stored = self.data.dtype.name
        if stored not in REALS:
            raise UsageError(f"A CHORD frame cannot hold {stored}. Use one of: {', '.join(REALS)}.")
        allowed = [stored, *PACKINGS] if stored == "uint8" else [stored]
        if self.type is not None and self.type not in allowed:
            raise UsageError(f"type is {self.type!r}, but {stored} data can only be: {', '.join(allowed)}.")

    def _check_dims(self) -> None:
        names = _list("dim_names", self.dim_names, str)
        if len(names) != self.data.ndim or len(set(names) - {""}) != len(names):
            raise UsageError(f"Shape {self.data.shape} needs {self.data.ndim} different dim_names, not {names}.")
        if self.dim_scalings is not None and len(_list("dim_scalings", self.dim_scalings, int)) != len(names):
            raise UsageError(f"Shape {self.data.shape} needs {len(names)} dim_scalings, not {self.dim_scalings}.")


@dataclass(frozen=True, kw_only=True, eq=False)
class N2Frame(_Common):
    """The visibilities of one frequency. Arrays are written as complex64 and float32."""

    vis: Array  # per product
    weights: Array  # per product
    flags: Array  # per element
    eval: Array  # per eigenvector
    evec: Array  # (eigenvectors, elements), or that flattened
    gain: Array  # per element
    emethod: int  # 0 none, 1 cheevr, 2 iterative, 3 failed iterative
    erms: float  # the format keeps only its integer part
    n_valid_fpga_ticks: int
    freq_id: int

    def __post_init__(self) -> None:
        self.arrays()
        self.entries()

    def arrays(self) -> dict[str, Array]:
        """The arrays as the file holds them: one-dimensional."""
        n_prod, n_elements, n_ev = np.size(self.vis), np.size(self.flags), np.size(self.eval)
        return {
            "vis": _flat("vis", self.vis, "complex64", n_prod),
            "weights": _flat("weights", self.weights, "float32", n_prod),
            "flags": _flat("flags", self.flags, "float32", n_elements),
            "eval": _flat("eval", self.eval, "float32", n_ev),
            "evec": _flat("evec", self.evec, "complex64", n_ev, n_elements),
            "gain": _flat("gain", self.gain, "complex64", n_elements),
        }

    def entries(self) -> dict[str, Value]:
        """The metadata, as plain Python values."""
        entries: dict[str, Value] = {
            **{key: _scalar(key, getattr(self, key), int) for key in N2_INTEGERS},
            "erms": _as_c_int("erms", self.erms),
            "num_elements": np.size(self.flags),
            "num_prod": np.size(self.vis),
        }
        return entries | self._common_entries(taken=[*entries, *self.arrays()])


Frame = ChordFrame | N2Frame


def _flat(key: str, values: Array, dtype: str, *shape: int) -> Array:
    array = np.asarray(values)
    if array.shape not in (shape, (math.prod(shape),)):
        raise UsageError(f"{key} has shape {array.shape}, but the other arrays call for {shape}.")
    if not np.can_cast(array.dtype, dtype, "same_kind"):
        raise UsageError(f"{key} is written as {dtype}, which cannot hold {array.dtype}.")
    return array.astype(dtype, copy=False).ravel()


def _as_c_int(key: str, value: object) -> int:
    """Truncate as kotekan does on x86, where all that does not fit an int32 becomes the lowest one."""
    if not isinstance(value, int | float | np.integer | np.floating):
        raise UsageError(f"{key} must be a number, not {value!r}.")
    return int(value) if abs(float(value)) < 2**31 else -(2**31)


def _check_key(key: object, taken: Sequence[str], what: str) -> None:
    if not isinstance(key, str) or not _KEY.fullmatch(key):
        raise UsageError(f"The {what} {key!r} must be a name of 1 to 100 letters, digits, spaces or '_.+-'.")
    if key in taken:
        raise UsageError(f"The {what} {key!r} is already an entry of the dump. Choose another name.")


def _value(key: str, value: object) -> Value:
    return _list(key, value) if isinstance(value, list | tuple | range | np.ndarray) else _scalar(key, value)


def _list(key: str, value: object, kind: type | None = None) -> list[Scalar]:
    items = value.tolist() if isinstance(value, np.ndarray) else value
    if not isinstance(items, list | tuple | range):
        raise UsageError(f"{key} must be a list, not {value!r}.")
    return [_scalar(key, item, kind) for item in items]


def _scalar(key: str, value: object, kind: type | None = None) -> Scalar:
    plain = value.item() if isinstance(value, np.generic) else value
    if kind is not None and type(plain) is not kind:
        raise UsageError(f"{key} takes {kind.__name__}, not {value!r}.")
    if isinstance(plain, int) and -(2**63) <= plain < 2**63:
        return plain
    if isinstance(plain, float) and math.isfinite(plain):
        return plain
    if isinstance(plain, str) and not _SURROGATE.search(plain):
        return plain
    raise UsageError(f"{key} cannot hold {value!r}. Use bool, int64, a finite float, valid text, or a list.")
