"""Where each file of a dataset stands.

TABLE/run=791/file=NAME/part-00000.parquet
_manifests/run=791/NAME.json     written last: an input is in the dataset once this is
_work/791.NAME/                  parts that wait for the rest of their input
_cache/                          results of `stats`; safe to delete
"""

import re
from urllib.parse import unquote

from evio2arrow import schema
from evio2arrow.store.interface import Location

MANIFESTS, WORK, CACHE = "_manifests", "_work", "_cache"
PART_TABLES = {"hits": schema.HITS, **schema.COUNT_TABLES, **schema.DCRB_TABLES}
TABLES = frozenset([*PART_TABLES, *schema.SMALL_TABLES])  # frame dumps bring more
PART_NAME = re.compile(r"part-\d{5,}\.parquet")
OBJECT_NAME = re.compile(r"part-\d{5,}-[0-9a-f]{16}\.parquet")  # in an object store, with the digest


def encode(name: str) -> str:
    """Percent-encodes ASCII punctuation. Other scripts stay readable, and their names short."""
    return re.sub(r"[^\w.\-\x80-\U0010ffff]", lambda match: f"%{ord(match[0]):02X}", name)


def partition(table: str, run: int, name: str) -> str:
    return f"{table}/run={run}/file={encode(name)}"


def manifest_folder(root: Location, run: int) -> Location:
    return root / f"{MANIFESTS}/run={run}"


def manifest_file(root: Location, run: int, name: str) -> Location:
    return manifest_folder(root, run) / f"{encode(name)}.json"


def work_folder(root: Location, run: int, name: str) -> Location:
    return root / f"{WORK}/{run}.{encode(name)}"


def list_runs(root: Location, folder: str = MANIFESTS) -> list[int]:
    return sorted(int(name[4:]) for name in (root / folder).names() if re.fullmatch(r"run=\d+", name))


def list_unfinished(root: Location) -> list[tuple[int, str]]:
    """The run and name of each input whose conversion has begun and not ended."""
    pairs = (name.partition(".") for name in (root / WORK).names())
    return sorted((int(run), unquote(name)) for run, _, name in pairs if run.isdecimal())
