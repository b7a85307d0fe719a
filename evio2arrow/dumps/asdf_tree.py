"""The YAML tree of an ASDF file, as plain Python values.

It is built from libyaml's events, not by a PyYAML loader. So a key keeps its text (`00000010` is not
octal), numbers read as C++ prints them (`1e+10`, `.nan+.nani`), no tag constructs anything, and
aliases and deep nesting are refused before they cost memory or stack.
"""

import re
from typing import Any

from evio2arrow.dumps.checked import MAX_DEPTH, MAX_TREE_BYTES, shown
from evio2arrow.errors import InputError, needs_extra

with needs_extra("dumps"):
    import yaml
    from yaml.cyaml import CBaseLoader

_CORE = "tag:stsci.edu:asdf/core/"
_END = b"\n...\n"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,19}")  # not "-0", which is a float
_FLOAT = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]+)?")
_WORDS: dict[str, Any] = {"true": True, "false": False, "null": None, "~": None, "": None} | {
    word: float(word.replace(".", "")) for word in (".nan", "-.nan", ".inf", "-.inf")
}
# asdf-cxx writes no value for an empty array's data, which shifts keys and values into invalid YAML.
_SHIFTED = re.compile(rb"data: datatype\n( +)(\w+): shape\n +\[0\]\n")
_MENDED = rb"data: []\n\1datatype: \2\n\1shape: [0]\n"


class ArrayNode(dict[str, Any]):
    """A mapping that is tagged as an ndarray."""


def read_tree(file: bytes) -> tuple[Any, int]:
    """The tree, and the offset at which it ends."""
    if file.startswith(b"\x89HDF"):
        raise InputError("an HDF5 file; of kotekan's dumps, only ASDF and Zarr can be read")
    if not file.startswith(b"#ASDF "):
        raise InputError("byte 0: not an ASDF file, as it does not begin with '#ASDF'")
    end = file.find(_END, 0, MAX_TREE_BYTES)
    if end < 0 and len(file) > MAX_TREE_BYTES:
        raise InputError(f"the YAML tree does not end within the limit of {MAX_TREE_BYTES:,} bytes")
    if end < 0:
        raise InputError(f"byte {len(file)}: the file is cut short, as its YAML tree has no end")
    return _parse(_SHIFTED.sub(_MENDED, file[: end + 1])), end + len(_END)


def _parse(text: bytes) -> Any:
    events = CBaseLoader(text)
    try:
        events.get_event()  # the stream starts
        if not isinstance(events.get_event(), yaml.DocumentStartEvent):
            raise InputError("line 1: the file has no YAML tree")
        return _node(events, events.get_event(), depth=0)
    except yaml.MarkedYAMLError as error:
        raise _at(error.problem_mark, f"invalid YAML: {error.problem}") from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise InputError(f"invalid text in the YAML tree: {' '.join(str(error).split())}") from error


def _node(events: Any, event: Any, depth: int) -> Any:
    if isinstance(event, yaml.ScalarEvent):
        return _scalar(event)
    if isinstance(event, yaml.AliasEvent):
        raise _at(event.start_mark, "YAML aliases are not supported")
    if depth > MAX_DEPTH:
        raise _at(event.start_mark, f"nested deeper than the limit of {MAX_DEPTH}")
    if isinstance(event, yaml.MappingStartEvent):
        return _mapping(events, event.tag or "", depth + 1)
    items = []
    while not isinstance(item := events.get_event(), yaml.SequenceEndEvent):
        items.append(_node(events, item, depth + 1))
    return items


def _mapping(events: Any, tag: str, depth: int) -> dict[str, Any]:
    mapping: dict[str, Any] = ArrayNode() if tag.startswith(f"{_CORE}ndarray-") else {}
    while not isinstance(key := events.get_event(), yaml.MappingEndEvent):
        if not isinstance(key, yaml.ScalarEvent):
            raise _at(key.start_mark, "a key must be plain text")
        if key.value in mapping:
            raise _at(key.start_mark, f"the key {shown(key.value)} appears twice")
        mapping[key.value] = _node(events, events.get_event(), depth)
    return mapping


def _scalar(event: yaml.ScalarEvent) -> Any:
    text: str = event.value
    if event.tag and event.tag.startswith(f"{_CORE}complex-"):
        return _complex(event)
    if event.style or event.tag == "tag:yaml.org,2002:str":
        return text
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _FLOAT.fullmatch(text) else _WORDS.get(text, text)


def _complex(event: yaml.ScalarEvent) -> complex:
    text = event.value.replace(".nan", "nan").replace(".inf", "inf")
    try:
        return complex(text[:-1] + "j" if text.endswith("i") else text)
    except ValueError:
        raise _at(event.start_mark, f"{shown(event.value)} is not a complex number") from None


def _at(mark: Any, cause: str) -> InputError:
    return InputError(f"line {mark.line + 1}: {cause}")
