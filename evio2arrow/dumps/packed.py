"""kotekan's element types that hold several values in one stored byte."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evio2arrow.errors import UsageError

Array = NDArray[Any]


class Packing(NamedTuple):
    meaning: Callable[[Array], Array]  # of an array of bytes
    new_dims: tuple[str, ...]  # what unpacking appends to the dimensions


def _bits(byte: Array) -> Array:
    return np.unpackbits(byte[..., None], axis=-1, bitorder="little")


def _nibbles(byte: Array) -> Array:
    return np.stack([byte & 15, byte >> 4], axis=-1)


def _complex(pairs: Array) -> Array:
    return np.ascontiguousarray(pairs, np.float32).view(np.complex64)[..., 0]


def _twos_complement(byte: Array) -> Array:
    return _complex((_nibbles(byte).view(np.int8) ^ 8) - 8)


def _swapped_with_offset(byte: Array) -> Array:
    return _complex(_nibbles(byte).view(np.int8)[..., ::-1] - 8)


PACKINGS = {
    "uint1x8": Packing(_bits, ("bit",)),
    "uint4x2": Packing(_nibbles, ("nibble",)),
    "int4x2": Packing(_twos_complement, ()),
    "int4x2_swapped_withoffset": Packing(_swapped_with_offset, ()),
    # What older kotekan calls the last two.
    "int4p4": Packing(_twos_complement, ()),
    "int4x2chime": Packing(_swapped_with_offset, ()),
    "int4p4chime": Packing(_swapped_with_offset, ()),
}


def unpack(stored: Array, type: str) -> Array:
    """The values in an array of a packed `type`.

    Signed nibble pairs become complex64 of the same shape. `uint1x8` and `uint4x2` become uint8 with
    a new last axis, lowest bits first: a dump does not say along which dimension they were packed.
    """
    if type not in PACKINGS:
        raise UsageError(f"{type!r} is not a packed type. Those are: {', '.join(PACKINGS)}.")
    if stored.dtype != np.uint8:
        raise UsageError(f"{type} is stored as uint8, but this array is {stored.dtype}.")
    return PACKINGS[type].meaning(stored)
