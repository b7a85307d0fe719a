"""Read an ASDF dump: find the frame's group in the tree, and turn its ndarray nodes into arrays."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from evio2arrow.dumps import checked
from evio2arrow.dumps.asdf_blocks import decode_blocks
from evio2arrow.dumps.asdf_tree import ArrayNode, read_tree
from evio2arrow.dumps.checked import Budget, Contents, choice, entry, place, shape_entry, shown
from evio2arrow.dumps.packed import Array
from evio2arrow.errors import InputError

_FRAME_KEY = re.compile(r"[0-9]{1,18}")
_ITEM_TYPES: dict[str, set[type]] = {"i": {int}, "u": {int}, "f": {int, float}, "c": {int, float, complex}}


def read_asdf(path: Path, budget: Budget) -> Contents:
    file = checked.read_file(path, path.stat(), budget.max_bytes + checked.MAX_TREE_BYTES)
    tree, tree_end = read_tree(file)
    frame_key = _frame_key(tree)
    group = entry(tree, frame_key, dict)
    nodes = {key: node for key, node in group.items() if isinstance(node, ArrayNode)}
    metadata = {key: value for key, value in group.items() if key not in nodes}
    library = tree.get("asdf/library")
    return Contents(
        frame=int(frame_key),
        metadata=metadata,
        arrays=_arrays(nodes, decode_blocks(file, tree_end, budget), budget),
        dim_names={key: metadata.get("dim_names") for key, node in nodes.items() if "source" in node},
        is_ours=isinstance(library, dict) and library.get("name") == checked.WRITER,
    )


def _frame_key(tree: Any) -> str:
    keys: list[str] = list(filter(_FRAME_KEY.fullmatch, tree)) if isinstance(tree, dict) else []
    if len(keys) != 1:
        raise InputError(f"not a frame dump: its tree should have one frame number as a key, not {len(keys)}")
    return keys[0]


def _arrays(nodes: dict[str, ArrayNode], blocks: list[bytes | memoryview], budget: Budget) -> dict[str, Array]:
    unused = dict(enumerate(blocks))
    arrays = {}
    for key, node in nodes.items():
        with place(f"array {shown(key)}"):
            if "mask" in node:
                raise InputError("masks are not supported")
            dtype = choice(node.get("datatype"), checked.DTYPES, "'datatype'")
            shape = shape_entry(node, "shape")
            if "source" in node:
                arrays[key] = _from_block(node, _take_block(node["source"], unused), dtype, shape)
            else:
                budget.spend(math.prod(shape) * dtype.itemsize)
                arrays[key] = _from_list(entry(node, "data", list), dtype, shape)
    return arrays


def _take_block(source: object, unused: dict[int, bytes | memoryview]) -> bytes | memoryview:
    """A block serves one array, or a small file could stand for any amount of data."""
    if type(source) is not int:
        raise InputError(f"its source is {shown(source)}; data outside the file is never read")
    if source not in unused:
        raise InputError(f"block {source} is missing, so the file is cut short, or another array has it")
    return unused.pop(source)


def _from_block(node: ArrayNode, block: bytes | memoryview, dtype: np.dtype, shape: tuple[int, ...]) -> Array:
    order: Any = choice(node.get("byteorder"), checked.BYTE_ORDERS, "'byteorder'")
    offset, n_items = entry(node, "offset", int, 0), math.prod(shape)
    if offset < 0 or offset + n_items * dtype.itemsize != len(block):
        raise InputError(f"{dtype} of shape {shape} at offset {offset} does not fill its {len(block):,} bytes")
    row_major = checked.c_strides(shape, dtype.itemsize)
    if n_items and node.get("strides", row_major) != row_major:
        raise InputError(f"strides are {shown(node['strides'])}; only row-major {row_major} is supported")
    return np.frombuffer(block, dtype.newbyteorder(order), n_items, offset).reshape(shape)


def _from_list(data: list[Any], dtype: np.dtype, shape: tuple[int, ...]) -> Array:
    items: list[Any] = [data]
    for length in shape:
        if not all(isinstance(row, list) and len(row) == length for row in items):
            raise InputError(f"its data does not have the declared shape {shape}")
        items = [item for row in items for item in row]
    if not set(map(type, items)) <= _ITEM_TYPES[dtype.kind]:
        raise InputError(f"its data holds items that are not {dtype}")
    try:
        with np.errstate(over="raise"):
            return np.array(items, dtype).reshape(shape)
    except (OverflowError, FloatingPointError) as error:
        raise InputError(f"its data holds a number too large for {dtype}") from error
