"""From the paths that a user gives to inputs, each with its name and run."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from evio2arrow.decode.traits import FileTraits
from evio2arrow.dumps.names import DumpName, Format, is_hdf5_dump, parse_name
from evio2arrow.errors import Evio2ArrowError, InputError, UsageError
from evio2arrow.evio import names
from evio2arrow.evio.identify import HEAD_BYTES, has_magic, why_refused
from evio2arrow.pipeline.copies import find_copies
from evio2arrow.pipeline.evio_input import EvioInput
from evio2arrow.pipeline.part import Input
from evio2arrow.pipeline.run_numbers import RunNumbers
from evio2arrow.store.catalog import is_dataset
from evio2arrow.store.location import Entry, Local, Location, describe, printable

MAX_RUN = 2**63 - 1


@dataclass
class Inputs:
    """One bad input does not stop the others, so problems are collected and not raised."""

    usable: list[Input] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)  # on what was passed over, and why


def find_inputs(
    places: Iterable[Location],
    run: int | None = None,
    n_records: int | None = None,
    long_frames: bool = False,
    known: Iterable[str] = (),
) -> Inputs:
    """`long_frames` takes hits also from frames too long for an fADC250. Files at `known` addresses are not opened."""
    if run is not None and not 0 <= run <= MAX_RUN:
        raise UsageError(f"A run number is a whole number from 0, not {run}.")
    if n_records is not None and n_records < 1:
        raise UsageError(f"The number of records must be at least 1, not {n_records}.")
    finder = _Finder(run, n_records, FileTraits(allows_long_frames=long_frames), set(known))
    for place in places:
        finder.add(place, is_named=True)
    finder.take_files()
    finder.take_series()
    return finder.inputs


def find_among(listed: Iterable[Location], run: int | None) -> Inputs:
    """Of a folder's files, those that `find_inputs` would take from it."""
    finder = _Finder(run, None, FileTraits(), set())
    for place in listed:
        finder.add(place, is_named=False)
    finder.take_files()
    return finder.inputs


class _Finder:
    def __init__(self, run: int | None, n_records: int | None, traits: FileTraits, seen: set[str]) -> None:
        self.inputs = Inputs()
        self._run, self._n_records, self._traits, self._seen = run, n_records, traits, seen
        self._files: list[EvioInput] = []
        self._series: dict[tuple[str, str, Format], tuple[Local, set[int]]] = {}  # by folder, prefix and format

    def add(self, place: Location, is_named: bool) -> bool:
        """Says whether the place held anything for us. Logs and the like in a folder are passed over."""
        if place.address in self._seen:
            return True
        if names.is_side_file(place.name):
            return False
        is_expected = is_named or names.is_evio_name(place.name)
        try:
            return self._add_place(place, is_named, is_expected)
        except OSError as error:
            problem = f"{place} cannot be read: {describe(error)}."
        except InputError as error:
            problem = str(error)
        if is_expected:
            self.inputs.problems.append(problem)
        return is_expected

    def _add_place(self, place: Location, is_named: bool, is_expected: bool) -> bool:
        if (entry := place.entry()) is None:
            raise InputError(f"{place} does not exist.")
        if dump := parse_name(place.name):
            self._add_dump(place.parent, dump)
            return True
        if is_named and place.name.endswith((".asdf", ".zarr")) and not _holds_dumps(place):
            raise InputError(f"{place} is not named as a frame dump is: <name>.<8 digits>.{place.name[-4:]}.")
        if entry.is_folder:
            if is_named:
                self._add_folder(place)
            return is_named
        if not names.is_unfinished(place.name):
            return self._add_file(place, entry, is_expected)
        if is_named:
            self.inputs.remarks.append(f"{place} is still being written and was passed over. If it is not, rename it.")
        return False

    def _add_folder(self, folder: Location) -> None:
        if is_dataset(folder):
            raise InputError(f"{folder} is a dataset, not raw data.")
        listed = _visible(folder)
        if not self._add_contents(folder, listed) and not sum(self._add_run_folder(folder / name) for name in listed):
            raise InputError(f"{folder} holds no EVIO files or frame dumps." if listed else f"{folder} is empty.")

    def _add_run_folder(self, place: Location) -> bool:
        with suppress(OSError):
            if (entry := place.entry()) and entry.is_folder and not is_dataset(place):
                try:
                    return self._add_contents(place, _visible(place))
                except OSError as error:
                    self.inputs.problems.append(f"{place} cannot be read: {describe(error)}.")
        return False

    def _add_contents(self, folder: Location, listed: list[str]) -> bool:
        dumps = {name: dump for name in listed if (dump := parse_name(name))}
        for dump in dumps.values():
            self._add_dump(folder, dump)
        if hdf5 := next(filter(is_hdf5_dump, listed), None):
            self.inputs.problems.append(
                f"{folder} holds HDF5 dumps, such as {hdf5}; of kotekan's dumps, only ASDF and Zarr can be read."
            )
        n_taken = sum(self.add(folder / name, is_named=False) for name in listed if name not in dumps)
        return bool(n_taken or dumps or hdf5)

    def _add_dump(self, folder: Location, dump: DumpName) -> None:
        if not isinstance(folder, Local):
            raise InputError(f"{folder} holds frame dumps, which are read from local folders only. Copy them first.")
        self._series.setdefault((folder.address, dump.prefix, dump.format), (folder, set()))[1].add(dump.counter)

    def _add_file(self, file: Location, entry: Entry, is_expected: bool) -> bool:
        head = bytes(file.read(0, min(HEAD_BYTES, entry.size)))
        if not (is_expected or has_magic(head)):
            return False
        self._seen.add(file.address)
        if not head:
            self.inputs.remarks.append(f"{file} is empty and was passed over.")
        elif why := why_refused(head):
            raise InputError(f"{file} {why}.")
        else:
            found = EvioInput(file, printable(file.name), entry.size, entry.stamp, traits=self._traits, head=head)
            self._files.append(found)
        return True

    def take_files(self) -> None:
        originals, runs = find_copies(self._files, self._run is not None), RunNumbers(self.inputs.remarks)
        for found in self._files:
            if original := originals.get(found.location.address):
                what = "a copy of" if found.n_bytes == original.n_bytes else "a copy of the start of"
                self.inputs.remarks.append(f"{found.location} is {what} {original.location} and was left out.")
                continue
            try:
                found.run = runs.run_of(found) if self._run is None else self._run
                if self._n_records:
                    found.stop_after(self._n_records)
                self.inputs.usable.append(found)
            except InputError as error:
                self.inputs.problems.append(str(error))

    def take_series(self) -> None:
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


def _visible(folder: Location) -> list[str]:
    return sorted((name for name in folder.names() if not name.startswith(".")), key=names.natural_order)


def _holds_dumps(place: Location) -> bool:
    return any(map(parse_name, place.names()))
