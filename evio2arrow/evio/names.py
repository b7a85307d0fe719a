"""What a file's name says. Split, stream, thread and dump counters are never run numbers."""

import re

_RUN = re.compile(r"(?<!\d)(\d{1,18})\.evio", re.IGNORECASE)
_CODA_FB_COUNTERS = re.compile(r"_thread\d+_file\d+(?=\.evio)", re.IGNORECASE)
_EVIO_NAME = re.compile(r".*\.(evio|ev)(\.(\d+|v\d|lz4|gz|gzip))*", re.IGNORECASE | re.DOTALL)
_COUNTER_SUFFIX = re.compile(r"(\.\d+)+$")


def is_evio_name(name: str) -> bool:
    return _EVIO_NAME.fullmatch(name) is not None


def run_in_name(name: str) -> int | None:
    """791 for `sro_000791.evio.00003`."""
    match = _RUN.search(_CODA_FB_COUNTERS.sub("_", name))
    return int(match[1]) if match else None


def run_in_folder_name(name: str) -> int | None:
    match = re.search(r"(?<!\d)\d{1,18}$", name)
    return int(match[0]) if match else None


def base_name(name: str) -> str:
    """What the splits, stripes and streams of one run have in common."""
    return _COUNTER_SUFFIX.sub("", _CODA_FB_COUNTERS.sub("", name))


def natural_order(name: str) -> list[str | int]:
    """A sort key that puts `.2` before `.10`."""
    return [int(piece) if index % 2 else piece for index, piece in enumerate(re.split(r"(\d+)", name))]
