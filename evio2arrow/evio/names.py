"""What a file's name says. Counters, ports, addresses and times are no run numbers: a wrong one is worse than none."""

import re
from typing import NamedTuple

_EVIO_NAME = re.compile(r".*\.(evio|ev)(\.(\d+|v\d|lz4|gz|gzip))*", re.IGNORECASE | re.DOTALL)
_WINDOW = re.compile(r"(.*)_(\d{10})_\d{10}(_late\d+)?\.(dat|evio)", re.DOTALL)
_SIDE_FILE = re.compile(r"\._.*|.*_\d{10}(_late\d+)?(\.idx|_manifest\.txt|_missing\.txt)", re.DOTALL)
_UNFINISHED = (".tmp", ".part", ".partial", ".filepart", ".crdownload")
_COPY = re.compile(r"copy|backup|\bbak|\bold|\borig|\(\d+\)", re.IGNORECASE)

_STREAM = re.compile(r"(?<![a-z])(port|stream)_?\d+|\d+(\.\d+){3}(?=\.bin)", re.IGNORECASE)
_COUNTER = re.compile(r"[._-]?(?<![a-z])(thread|file|part|split|port|stream|roc|crate)_?\d+", re.IGNORECASE)
_SUFFIX = re.compile(r"(\.\d+)+$")
_NAMED_RUN = re.compile(r"(?<![a-z])run[_-]?(\d{1,18})(?!\d)", re.IGNORECASE)
_RUN_AND_SPLIT = re.compile(r"_(\d{6})_\d{3}$")
_SEVERAL_NUMBERS = re.compile(r"(?<![a-z\d])\d+[._:-]\d+$", re.IGNORECASE)  # a date, a time or an address
_LAST_NUMBER = re.compile(r"(?<!\d)\d{1,18}$")
_VERSION = re.compile(r"[a-z]\d\d?$", re.IGNORECASE)  # v6, clas12


class Session(NamedTuple):
    """The LABEL_START that the windows of a live writer share."""

    start: int
    label: str

    def __str__(self) -> str:
        return f"{self.label}_{self.start}"


def session_of(name: str) -> Session | None:
    match = _WINDOW.fullmatch(name)
    return Session(int(match[2]), match[1]) if match else None


def is_evio_name(name: str) -> bool:
    return bool(_EVIO_NAME.fullmatch(name) or _WINDOW.fullmatch(name))


def is_side_file(name: str) -> bool:
    """What macOS or a live writer puts beside the data."""
    return _SIDE_FILE.fullmatch(name) is not None


def is_unfinished(name: str) -> bool:
    return name.endswith(_UNFINISHED)


def suggests_copy(name: str) -> bool:
    return _COPY.search(name) is not None


def run_in_name(name: str) -> int | None:
    """791 for `sro_000791.evio.00003`, and for `hd_rawdata_000791_003.evio`."""
    stem, is_evio, _ = name.lower().partition(".evio")
    if not is_evio or session_of(name):
        return None
    stem = _COUNTER.sub("", stem)
    if match := _NAMED_RUN.search(stem) or _RUN_AND_SPLIT.search(stem):
        return int(match[1])
    return None if _VERSION.search(stem) else run_in_folder_name(stem)


def run_in_folder_name(name: str) -> int | None:
    stem = _COUNTER.sub("", name)
    match = None if _SEVERAL_NUMBERS.search(stem) else _LAST_NUMBER.search(stem)
    return int(match[0]) if match else None


def family(name: str) -> str:
    """What the splits, stripes, streams or windows of one run have in common."""
    return str(session_of(name) or _SUFFIX.sub("", _COUNTER.sub("", _STREAM.sub("*", name))))


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `.2` before `.10`."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", name))]
