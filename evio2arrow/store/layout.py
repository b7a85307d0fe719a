"""Where each file of a dataset stands.

TABLE/run=791/file=NAME/part-00000-DIGEST.parquet    in format 1, a folder's files have no digest in their names
_manifests/run=791/NAME.json     written last: an input is in the dataset once this is
_manifests/heads                 how each input starts; safe to delete
_work/791.NAME/                  parts that wait for the rest of their input
_work/change-ID                  inputs that do not count, as they are being merged or removed
_kept/run=791/file=NAME/         second names for the files of an input that grows
_locks/                          empty files; they stay, as NFS cannot delete a file that is open
_trash/                          what could not be deleted yet, for the same reason
"""

import json
import re
from contextlib import suppress
from urllib.parse import unquote

from evio2arrow import schema
from evio2arrow.store.interface import Location

MANIFESTS, WORK, LOCKS, TRASH, KEPT = "_manifests", "_work", "_locks", "_trash", "_kept"
CHANGE = "change-"
# Given the whole dataset, pandas and pyarrow would mix its tables. They try this file first, and fail with its name.
HINT = "0_read_one_table_folder_such_as_hits.txt"

PART_TABLES = {"hits": schema.HITS, **schema.COUNT_TABLES, **schema.DCRB_TABLES}
TABLES = frozenset([*PART_TABLES, *schema.SMALL_TABLES])  # frame dumps bring more
PART_NAME = re.compile(r"part-\d{5,}(-[0-9a-f]{16})?\.parquet")
OBJECT_NAME = re.compile(r"part-\d{5,}-[0-9a-f]{16}\.parquet")  # named after its content

InputKey = tuple[int, str]  # run and name


def encode(name: str) -> str:
    """Percent-encodes ASCII punctuation. Other scripts stay readable, and their names short."""
    return re.sub(r"^\.(?=_)|[^\w.\-\x80-\U0010ffff]", lambda match: f"%{ord(match[0]):02X}", name)


def is_litter(name: str) -> bool:
    """What a Mac leaves in every folder."""
    return name.startswith("._") or name == ".DS_Store"


def names_in(folder: Location) -> list[str]:
    return [name for name in folder.names() if not is_litter(name)]


def part_name(stem: str, digest: str) -> str:
    return f"{stem}-{digest}.parquet"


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


def list_names(root: Location, run: int) -> list[str]:
    """Those of the run's inputs that have a manifest."""
    files = sorted(name for name in names_in(manifest_folder(root, run)) if name.endswith(".json"))
    return [unquote(name.removesuffix(".json")) for name in files]


def list_changes(root: Location) -> dict[str, set[InputKey]]:
    """The inputs of each merge or removal that has begun and not ended, by the name of its file."""
    changes: dict[str, set[InputKey]] = {}
    for file in (root / WORK).names():
        if file.startswith(CHANGE):
            changes[file] = set()
            with suppress(FileNotFoundError, ValueError):  # it has just ended, or a power cut came before it began
                changes[file] = {(run, name) for run, name in json.loads(bytes((root / WORK / file).read()))}
    return changes


def list_hidden(root: Location) -> set[InputKey]:
    return set().union(*list_changes(root).values())


def list_unfinished(root: Location) -> list[InputKey]:
    """Each input whose conversion, merge or removal has begun and not ended."""
    pairs = (name.partition(".") for name in (root / WORK).names())
    return sorted({(int(run), unquote(name)) for run, _, name in pairs if run.isdecimal()} | list_hidden(root))
