"""Read one dump, ours or kotekan's, and give both formats the same meaning."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from evio2arrow.dumps.checked import MAX_BYTES, Budget, Contents, place, shown
from evio2arrow.dumps.frames import CHORD_INTEGERS
from evio2arrow.dumps.names import Format, parse_name
from evio2arrow.dumps.packed import PACKINGS, Array, unpack
from evio2arrow.errors import InputError, NotInDataError

_FLAT_EVEC = ("ev_element",)
_N2_DIMS = {
    "vis": ("prod",),
    "weights": ("prod",),
    "flags": ("element",),
    "eval": ("ev",),
    "evec": _FLAT_EVEC,
    "gain": ("element",),
}


@dataclass(frozen=True, eq=False)
class Dump:
    """One frame as its file holds it. The arrays are read-only."""

    path: Path
    format: Format
    frame: int  # the dump counter
    metadata: dict[str, Any]
    arrays: dict[str, Array]
    dim_names: dict[str, tuple[str, ...]]  # per array
    types: dict[str, str]  # per array: the packed type, or else the dtype's name
    notes: tuple[str, ...]  # what the file has lost, or holds wrongly

    def unpack(self, key: str) -> tuple[Array, tuple[str, ...]]:
        """An array's values and their dimension names: packed types unpacked, `evec` in two dimensions."""
        if key not in self.arrays:
            raise NotInDataError(f"{self.path} has no array {key!r}. It has: {', '.join(self.arrays)}.")
        array, dims, kind = self.arrays[key], self.dim_names[key], self.types[key]
        if kind in PACKINGS:
            return unpack(array, kind), dims + PACKINGS[kind].new_dims
        if key == "evec" and _is_n2(self.metadata):
            return array.reshape(self.arrays["eval"].size, self.metadata["num_elements"]), ("ev", "element")
        return array, dims


def read(path: str | Path, *, max_bytes: int = MAX_BYTES) -> Dump:
    """Read an ASDF file or a Zarr store whose arrays take at most `max_bytes`.

    Raises `InputError`, naming file, place and cause, for all that is wrong with the dump.
    """
    path = Path(path)
    with place(path):
        format: Format = "zarr" if path.is_dir() else "asdf"
        contents = _read_container(path, format, Budget(max_bytes))
        _check_arrays(contents)
        _mend_float16(contents)
        frame, notes = _frame(path, contents)
        notes += [*contents.notes, *_mend_metadata(contents.metadata), *_drop_false_gain(contents)]
        return Dump(
            path=path,
            format=format,
            frame=frame,
            metadata=contents.metadata,
            arrays={key: _native(array) for key, array in contents.arrays.items()},
            dim_names={key: _dim_names(contents, key) for key in contents.arrays},
            types={key: _type(contents, key) for key in contents.arrays},
            notes=tuple(notes),
        )


def _read_container(path: Path, format: Format, budget: Budget) -> Contents:
    # Each format imports its own half of the extra.
    if format == "zarr":
        from evio2arrow.dumps.zarr_read import read_zarr

        return read_zarr(path, budget)
    from evio2arrow.dumps.asdf_read import read_asdf

    return read_asdf(path, budget)


def _is_n2(metadata: dict[str, Any]) -> bool:
    return "num_prod" in metadata and "chord_metadata_version" not in metadata


def _check_arrays(contents: Contents) -> None:
    if not contents.arrays:
        raise InputError("the dump holds no array")
    if not _is_n2(contents.metadata):
        return
    n_prod, n_elements = contents.metadata["num_prod"], contents.metadata.get("num_elements")
    if type(n_elements) is not int:
        raise InputError(f"'num_elements' should be an integer, but is {shown(n_elements)}")
    n_ev = np.size(contents.arrays.get("eval", ()))
    lengths = {"vis": n_prod, "weights": n_prod, "flags": n_elements, "eval": n_ev, "evec": n_ev * n_elements}
    for key, length in lengths.items():
        if key not in contents.arrays or contents.arrays[key].shape != (length,):
            raise InputError(f"array {key!r}: this N2 frame should have one of length {shown(length)}")


def _frame(path: Path, contents: Contents) -> tuple[int, list[str]]:
    name = parse_name(path.absolute().name)
    if contents.frame is None:
        if name is None:
            raise InputError("only its name gives a store's frame. Name it <prefix>.<8 digits>.zarr")
        return name.counter, []
    if name is not None and name.counter != contents.frame:
        return contents.frame, [f"The file is named for frame {name.counter}, but holds frame {contents.frame}."]
    return contents.frame, []


def _mend_metadata(metadata: dict[str, Any]) -> list[str]:
    """Undo what GDAL does to attributes: it has no booleans, and up to 3.9 no 64-bit integers."""
    if metadata.get("gps_time_enabled") in (0, 1):
        metadata["gps_time_enabled"] = bool(metadata["gps_time_enabled"])
    notes = []
    for key in ("seq_length_nsec", *CHORD_INTEGERS):
        if isinstance(value := metadata.get(key), float) and value.is_integer():
            metadata[key] = int(value)
            if abs(value) >= 2**53:
                notes.append(f"{key} was stored as a float, so its last digits are lost.")
    return notes


def _mend_float16(contents: Contents) -> None:
    """GDAL has no half floats, so it stores their bits."""
    for key, array in contents.arrays.items():
        if _declared_type(contents, key) == "float16":
            contents.arrays[key] = array.view(array.dtype.str.replace("u2", "f2"))


def _drop_false_gain(contents: Contents) -> list[str]:
    """kotekan writes `evec` again as `gain`. Our own `gain` is true even where the two agree."""
    arrays = contents.arrays
    if contents.is_ours or not _is_n2(contents.metadata) or "gain" not in arrays:
        return []
    if not np.array_equal(arrays["gain"], arrays["evec"], equal_nan=True):
        return []
    del arrays["gain"]
    return ["gain is absent: the file's entry is only a copy of evec."]


def _native(array: Array) -> Array:
    native = array.astype(array.dtype.newbyteorder("="), copy=False)
    native.flags.writeable = False
    return native


def _dim_names(contents: Contents, key: str) -> tuple[str, ...]:
    n_dims, names = contents.arrays[key].ndim, contents.dim_names.get(key)
    if names is None and key in _N2_DIMS and n_dims == 1 and _is_n2(contents.metadata):
        return _N2_DIMS[key]
    if names is None:
        names = [None] * n_dims
    if not isinstance(names, list) or len(names) != n_dims or not all(isinstance(n, str | None) for n in names):
        raise InputError(f"array {shown(key)}: has {n_dims} dimensions, but their names are {shown(names)}")
    return tuple(name or f"dim_{axis}" for axis, name in enumerate(names))


def _declared_type(contents: Contents, key: str) -> object:
    """`type` describes the frame's data, not the inline arrays or xarray's coordinates beside it."""
    is_coordinate = contents.dim_names.get(key) == [key] and len(contents.dim_names) > 1
    return contents.metadata.get("type") if key in contents.dim_names and not is_coordinate else None


def _type(contents: Contents, key: str) -> str:
    stored, declared = contents.arrays[key].dtype.name, _declared_type(contents, key)
    if not isinstance(declared, str) or declared not in PACKINGS:
        return str(stored)
    if stored != "uint8":
        raise InputError(f"array {shown(key)}: {declared} should be stored as uint8, not {stored}")
    return declared
