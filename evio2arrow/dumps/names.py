"""Dump names: `<prefix>.<counter>.<format>`.

The prefix is `[<hostname>_]<file_name>`. Both halves may hold dots and underscores, so it stays whole.
"""

import re
from pathlib import Path
from typing import Literal, NamedTuple

from evio2arrow.errors import InputError

Format = Literal["asdf", "zarr"]

MAX_COUNTER = 10**18 - 1  # all that fits 18 digits also fits int64
_STEM = r"(?!\._)(.+)\.([0-9]{8}|[1-9][0-9]{8,17})"  # a Mac keeps a file's attributes beside it, as ._<name>
_NAME, _HDF5_NAME = re.compile(rf"{_STEM}\.(asdf|zarr)"), re.compile(rf"{_STEM}\.h5")


class DumpName(NamedTuple):
    """The parts of a dump's name; `str()` joins them again."""

    prefix: str
    counter: int
    format: Format

    def __str__(self) -> str:
        return f"{self.prefix}.{self.counter:08d}.{self.format}"


def parse_name(name: str) -> DumpName | None:
    """The parts of a file name without its folder, or None if dumps are not named like that."""
    match = _NAME.fullmatch(name)
    if match is None:
        return None
    return DumpName(match[1], int(match[2]), "asdf" if match[3] == "asdf" else "zarr")


def is_hdf5_dump(name: str) -> bool:
    """kotekan's third format, which we do not read."""
    return _HDF5_NAME.fullmatch(name) is not None


def find_series(folder: str | Path) -> dict[tuple[str, Format], list[DumpName]]:
    """The dumps directly in a folder by prefix and format, in counter order. Opens none of them."""
    try:
        names = [parse_name(path.name) for path in Path(folder).iterdir()]
    except OSError as error:
        raise InputError(f"{folder}: cannot list the folder: {error.strerror}") from error
    series: dict[tuple[str, Format], list[DumpName]] = {}
    for name in sorted(filter(None, names)):
        series.setdefault((name.prefix, name.format), []).append(name)
    return series
