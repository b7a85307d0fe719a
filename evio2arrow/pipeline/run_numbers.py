"""The run of an EVIO file, from its name, a prestart event or its folder. A folder is listed once."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from evio2arrow.errors import InputError
from evio2arrow.evio import names
from evio2arrow.pipeline.evio_input import EvioInput
from evio2arrow.store.location import Location

MAX_FILES_ASKED = 32  # a prestart is in the first file of each stream, and a capture has 24


class RunNumbers:
    def __init__(self, remarks: list[str]) -> None:
        self._remarks = remarks
        self._folders: dict[str, _Folder] = {}
        self._sessions: dict[names.Session, int] = {}

    def run_of(self, source: EvioInput) -> int:
        return next(run for run in self._candidates(source) if run is not None)

    def _candidates(self, source: EvioInput) -> Iterator[int | None]:
        name, parent = source.location.name, source.location.parent
        yield names.run_in_name(name)
        folder = self._folders.setdefault(parent.address, _Folder(parent))
        session = names.session_of(name)
        yield None if session else source.prestart_run()
        yield folder.prestart_run(names.family(name))
        yield self._session_run(session, folder) if session else folder.run

    def _session_run(self, session: names.Session, folder: "_Folder") -> int:
        """The first keeps the folder's number when others follow, so a growing folder changes no file's run."""
        if session not in self._sessions:
            run = folder.run
            if folder.sessions[:1] not in ([], [session]) or run in self._sessions.values():
                run = session.start + sum(other.start == session.start for other in folder.sessions if other < session)
                self._remarks.append(f"{session} has no run number and follows another run, so it is run {run}.")
            self._sessions[session] = run
        return self._sessions[session]


class _Folder:
    def __init__(self, place: Location) -> None:
        self._place = place
        self._prestart_runs: dict[str, int | None] = {}
        self.run = names.run_in_folder_name(place.name) or 0

    @cached_property
    def _families(self) -> dict[str, list[str]]:
        families = defaultdict(list)
        with suppress(OSError):
            for name in self._place.names():
                if not name.startswith("."):
                    families[names.family(name)].append(name)
        return families

    @cached_property
    def sessions(self) -> list[names.Session]:
        return sorted(filter(None, (names.session_of(members[0]) for members in self._families.values())))

    def prestart_run(self, family: str) -> int | None:
        """Only some files of a run hold the prestart, and they may not be among those that were named."""
        if family not in self._prestart_runs:
            firsts = sorted(self._families.get(family, ()), key=names.natural_order)[:MAX_FILES_ASKED]
            runs = (_prestart_run(self._place / name) for name in firsts)
            self._prestart_runs[family] = next((run for run in runs if run is not None), None)
        return self._prestart_runs[family]


def _prestart_run(file: Location) -> int | None:
    with suppress(OSError, InputError):  # whoever converts that file is told
        if (entry := file.entry()) and not entry.is_folder:
            return EvioInput(file, file.name, entry.size, entry.stamp).prestart_run()
    return None
