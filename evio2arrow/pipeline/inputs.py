"""From the paths that a user gives to inputs, each with its name and run."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from evio2arrow.dumps.names import DumpName, Format, parse_name
from evio2arrow.errors import Evio2ArrowError, InputError, UsageError
from evio2arrow.evio import names
from evio2arrow.evio.identify import HEAD_BYTES, has_magic, why_refused
from evio2arrow.pipeline.evio_input import EvioInput
from evio2arrow.pipeline.part import Input
from evio2arrow.store.catalog import is_dataset
from evio2arrow.store.location import Entry, Local, Location, describe, printable

MAX_RUN = 2**63 - 1


@dataclass
class Inputs:
    """One bad input does not stop the others, so problems are collected and not raised."""

    usable: list[Input] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    empty_files: list[str] = field(default_factory=list)


def find_inputs(places: Iterable[Location], run: int | None = None, n_records: int | None = None) -> Inputs:
    if run is not None and not 0 <= run <= MAX_RUN:
        raise UsageError(f"A run number is a whole number from 0, not {run}.")
    if n_records is not None and n_records < 1:
        raise UsageError(f"The number of records must be at least 1, not {n_records}.")
    finder = _Finder(run, n_records)
    for place in places:
        finder.add(place, is_named=True)
    finder.add_series()
    return finder.inputs


class _Finder:
    def __init__(self, run: int | None, n_records: int | None) -> None:
        self.inputs = Inputs()
        self._run, self._n_records = run, n_records
        self._seen: set[str] = set()
        self._prestart_runs: dict[tuple[str, str], int | None] = {}
        self._series: dict[tuple[str, str, Format], tuple[Local, set[int]]] = {}  # by folder, prefix and format

    def add(self, place: Location, is_named: bool) -> bool:
        """Says whether the place held anything for us. Logs and the like in a folder are passed over."""
        is_expected = is_named or names.is_evio_name(place.name)
        if place.address in self._seen:
            return True
        try:
            if (entry := place.entry()) is None:
                raise InputError(f"{place} does not exist.")
            if dump := parse_name(place.name):
                self._add_dump(place.parent, dump)
                return True
            if is_named and place.name.endswith((".asdf", ".zarr")) and not _holds_dumps(place):
                raise InputError(f"{place} is not named as a frame dump is: <name>.<8 digits>.{place.name[-4:]}.")
            if not entry.is_folder:
                return self._add_file(place, entry, is_expected)
            if is_named:
                self._add_folder(place)
            return is_named
        except OSError as error:
            problem = f"{place} cannot be read: {describe(error)}."
        except InputError as error:
            problem = str(error)
        if is_expected:
            self.inputs.problems.append(problem)
        return is_expected

    def _add_folder(self, folder: Location) -> None:
        if is_dataset(folder):
            raise InputError(f"{folder} is a dataset, not raw data.")
        listed = {name: parse_name(name) for name in folder.names() if not name.startswith(".")}
        for dump in filter(None, listed.values()):
            self._add_dump(folder, dump)
        others = sorted((name for name, dump in listed.items() if not dump), key=names.natural_order)
        if not sum(self.add(folder / name, is_named=False) for name in others) and not any(listed.values()):
            raise InputError(f"{folder} holds no EVIO files or frame dumps." if listed else f"{folder} is empty.")

    def _add_dump(self, folder: Location, dump: DumpName) -> None:
        if not isinstance(folder, Local):
            raise InputError(f"{folder} holds frame dumps, which are read from local folders only. Copy them first.")
        self._series.setdefault((folder.address, dump.prefix, dump.format), (folder, set()))[1].add(dump.counter)

    def add_series(self) -> None:
        """Dumps of one folder and prefix are one input, however they were named."""
        for (_, prefix, format), (folder, counters) in sorted(self._series.items()):
            from evio2arrow.pipeline.dump_input import DumpInput  # only those who have dumps pay for the import

            try:
                found = DumpInput(folder, prefix, format, counters)
            except Evio2ArrowError as error:
                self.inputs.problems.append(str(error))
                continue
            runs = (self._run, found.traits.run, names.run_in_folder_name(folder.name), 0)
            found.run = next(run for run in runs if run is not None)
            if self._n_records:
                found.stop_after(self._n_records)
            self.inputs.usable.append(found)

    def _add_file(self, file: Location, entry: Entry, is_expected: bool) -> bool:
        head = bytes(file.read(0, min(HEAD_BYTES, entry.size)))
        if not (is_expected or has_magic(head)):
            return False
        self._seen.add(file.address)
        if not head:
            self.inputs.empty_files.append(str(file))
        elif why := why_refused(head):
            raise InputError(f"{file} {why}.")
        else:
            found = EvioInput(file, printable(file.name), entry.size, entry.stamp)
            found.run = next(run for run in self._run_candidates(file) if run is not None)
            if self._n_records:
                found.stop_after(self._n_records)
            self.inputs.usable.append(found)
        return True

    def _run_candidates(self, file: Location) -> Iterator[int | None]:
        yield self._run
        yield names.run_in_name(file.name)
        yield _prestart_run(file)
        # Only the first split holds the prestart, and it may not be among the files that were named.
        base = names.base_name(file.name)
        key = file.parent.address, base
        if key not in self._prestart_runs:
            self._prestart_runs[key] = _first_prestart_run(file.parent, base)
        yield self._prestart_runs[key]
        yield names.run_in_folder_name(file.parent.name)
        yield 0


def _holds_dumps(place: Location) -> bool:
    return any(map(parse_name, place.names()))


def _first_prestart_run(folder: Location, base: str) -> int | None:
    with suppress(OSError):
        for name in sorted(folder.names(), key=names.natural_order):
            if names.base_name(name) == base and (run := _prestart_run(folder / name)) is not None:
                return run
    return None


def _prestart_run(file: Location) -> int | None:
    entry = file.entry()
    if entry is None or entry.is_folder:
        return None
    return EvioInput(file, file.name, entry.size, entry.stamp).prestart_run()
