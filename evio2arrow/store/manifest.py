"""What is known of each input: where it came from, what each part found, and which files hold it."""

import json
from collections import Counter
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import xxhash

from evio2arrow.errors import DatasetError
from evio2arrow.schema import FORMAT_VERSION
from evio2arrow.store.location import Location

new_digest = xxhash.xxh3_64


def digest_of_file(file: Location) -> str:
    digest = new_digest()
    for chunk in file.chunks():
        digest.update(chunk)
    return digest.hexdigest()


class StoredFile(NamedTuple):
    table: str
    name: str
    n_bytes: int
    n_rows: int
    digest: str


@dataclass
class Receipt:
    """What one part read and wrote. Positions count bytes in an EVIO file, and dumps in a series."""

    index: int
    begin: int
    end: int
    start: int = 0  # where its first record really stood
    stop: int = 0  # and where the next part's does
    digest: str = ""  # of the input from `begin` to `end`
    stamp: str = ""  # of the input at the time; while it holds, the digest need not be checked
    options: str = ""  # all else that the rows depend on
    saw_end: bool = False  # so it must be read again if the input grows
    records_end: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    n_rows: dict[str, int] = field(default_factory=dict)  # in each small table
    files: list[StoredFile] = field(default_factory=list)

    @classmethod
    def from_dict(cls, fields: dict[str, Any]) -> "Receipt":
        receipt = cls(**fields)
        receipt.files = [StoredFile(*file) for file in receipt.files]
        return receipt


@dataclass
class Manifest:
    kind: str  # "evio" or "dumps"
    run: int
    name: str
    source: str
    source_bytes: int
    extent: int  # how far the input was converted
    parts: list[Receipt]
    own_files: list[StoredFile] = field(default_factory=list)  # those of no one part
    format_version: int = FORMAT_VERSION
    notes: dict[str, Any] = field(default_factory=dict)  # how the input was made, such as a skim's selection
    head: str = ""  # the digest of an EVIO file's first bytes

    @property
    def key(self) -> tuple[int, str]:
        return self.run, self.name

    @property
    def skim(self) -> dict[str, Any]:
        """How it was chosen from a whole input. Empty, if it is one."""
        return dict(self.notes.get("skim", {}))

    @property
    def files(self) -> list[StoredFile]:
        return [*(file for part in self.parts for file in part.files), *self.own_files]

    @property
    def tables(self) -> set[str]:
        return {file.table for file in self.files}

    @property
    def counts(self) -> Counter[str]:
        return total_counts(self.parts)

    def to_json(self) -> bytes:
        fields = vars(self) | {"parts": [vars(part) for part in self.parts]}
        if self.format_version == 1:
            return json.dumps({name: value for name, value in fields.items() if name not in ("notes", "head")}).encode()
        return json.dumps(fields | {"checksum": _checksum(fields)}).encode()


def _checksum(fields: dict[str, Any]) -> str:
    return new_digest(json.dumps(fields).encode()).hexdigest()


def total_counts(receipts: list[Receipt]) -> Counter[str]:
    total: Counter[str] = Counter()
    for receipt in receipts:
        total.update(receipt.counts)
    return total


def read_manifest(file: Location) -> Manifest | None:
    try:
        fields = json.loads(bytes(file.read()))
        if (version := fields["format_version"]) > FORMAT_VERSION:
            raise DatasetError(
                f"{file} has format version {version}, and this evio2arrow reads up to version "
                f"{FORMAT_VERSION}. Upgrade evio2arrow."
            )
        checksum = fields.pop("checksum", None)
        if checksum != (None if version == 1 else _checksum(fields)):
            raise ValueError("its checksum is wrong")
        fields["parts"] = [Receipt.from_dict(part) for part in fields["parts"]]
        fields["own_files"] = [StoredFile(*stored) for stored in fields["own_files"]]
        return Manifest(**fields)
    except FileNotFoundError:
        return None
    except (ValueError, KeyError, TypeError) as error:
        raise DatasetError(f"{file} is damaged ({error}). Delete it and convert that input again.") from None
