"""Write a frame as ASDF, in the one dialect that both asdf-cxx and Python asdf read.

That is standard 1.2.0 with `ndarray-1.0.0` and no history. Every key and string is quoted: bare, the
frame key reads as octal and `no` as false. The text is formatted here, because Python asdf cannot
write float16 under that tag, or leave a block raw where zlib fails to shrink it.
"""

import math
import re
from importlib.metadata import version
from pathlib import Path

import numpy as np

from evio2arrow.dumps.asdf_blocks import encode_block
from evio2arrow.dumps.checked import WRITER, c_strides
from evio2arrow.dumps.frames import ChordFrame, Frame, N2Frame, Value
from evio2arrow.dumps.packed import Array

_HEAD = f"""\
#ASDF 1.0.0
#ASDF_STANDARD 1.2.0
%YAML 1.1
%TAG ! tag:stsci.edu:asdf/
--- !core/asdf-1.1.0
asdf/library: !core/software-1.0.0 {{name: "{WRITER}", version: "{version("evio2arrow")}"}}
"""
_NEEDS_ESCAPE = re.compile(r'[^ -~]|["\\]')


def write_asdf(path: Path, frame: Frame, counter: int, level: int) -> None:
    pieces = _chord(frame, counter, level) if isinstance(frame, ChordFrame) else [_n2(frame, counter)]
    with path.open("wb") as file:
        file.writelines(pieces)


def _chord(frame: ChordFrame, counter: int, level: int) -> list[bytes | memoryview]:
    data = np.ascontiguousarray(frame.data, frame.data.dtype.newbyteorder("<"))
    layout = f"source: 0, byteorder: little, offset: 0, strides: {c_strides(data.shape, data.itemsize)}"
    entries = frame.entries() | {"dim_names": list(frame.dim_names)}
    entries.setdefault("dim_scalings", [1] * data.ndim)  # kotekan's reader refuses a file without
    tree = _tree(counter, entries, {frame.asdf_key: _ndarray(data, layout)})
    index = f"#ASDF BLOCK INDEX\n%YAML 1.1\n---\n[{len(tree)}]\n...\n".encode()
    return [tree, *encode_block(data.ravel().view(np.uint8).data, level), index]


def _n2(frame: N2Frame, counter: int) -> bytes:
    return _tree(counter, frame.entries(), {key: _inline(array) for key, array in frame.arrays().items()})


def _tree(counter: int, entries: dict[str, Value], arrays: dict[str, str]) -> bytes:
    group = {key: _yaml(value) for key, value in entries.items()} | arrays
    lines = "".join(f"  {_yaml(key)}: {text}\n" for key, text in group.items())
    return f'{_HEAD}"{counter:08d}":\n{lines}...\n'.encode()


def _ndarray(array: Array, source: str) -> str:
    return f"!core/ndarray-1.0.0 {{datatype: {array.dtype.name}, shape: {list(array.shape)}, {source}}}"


def _inline(array: Array) -> str:
    # Nine digits keep every float32.
    if array.dtype.kind == "c":
        items = [f"!core/complex-1.0.0 {z.real:.8e}{z.imag:+.8e}i" for z in array.tolist()]
    else:
        items = [f"{x:.8e}" if math.isfinite(x) else _not_finite(x) for x in array.tolist()]
    return _ndarray(array, "data: [" + ",".join(f"\n    {item}" for item in items) + "]")


def _not_finite(x: float) -> str:
    return ".nan" if math.isnan(x) else ".inf" if x > 0 else "-.inf"


def _yaml(value: Value) -> str:
    if isinstance(value, str):
        return '"' + _NEEDS_ESCAPE.sub(lambda match: f"\\U{ord(match[0]):08x}", value) + '"'
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, int):
        return f"{value:d}"
    if isinstance(value, float):
        return repr(value) if "." in repr(value) else repr(value).replace("e", ".0e")  # YAML needs the dot
    return f"[{', '.join(map(_yaml, value))}]"
