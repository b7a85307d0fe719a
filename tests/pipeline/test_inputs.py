"""Which files are inputs, of which run, and what happens when one changes under us."""

import os

import pytest

import evio2arrow
from evio2arrow.errors import InputError
from evio2arrow.pipeline.inputs import find_inputs
from evio2arrow.pipeline.part import new_receipt, read_part
from evio2arrow.store.location import Local
from tests import build
from tests.build import Stream, write

PRESTART = build.block([build.bank(0xFFD1, 1, 0, [0, 42, 1])])


def frames(*numbers):
    return build.sro_bytes([build.frame(number, [Stream(7, {1: [5, 6]})]) for number in numbers])


def fill(folder, *names):
    for number, name in enumerate(names):
        write(folder / name, frames(number))


def runs_in(*places, **options):
    found = find_inputs(map(Local, places), **options)
    assert found.problems == []
    return {source.name: source.run for source in found.usable}


@pytest.fixture
def reads(monkeypatch):
    """The size of each read, and a None for each listing of a folder."""
    seen, read, names = [], Local.read, Local.names
    monkeypatch.setattr(Local, "read", lambda self, *span: seen.append(len(data := read(self, *span))) or data)
    monkeypatch.setattr(Local, "names", lambda self: seen.append(None) or names(self))
    return seen


@pytest.mark.parametrize(
    ("name", "run"),
    [
        *[("sro_000494.evio.00000", 494), ("hd_rawdata_071234_000.evio", 71234), ("clas12_005038.evio.7", 5038)],
        *[("run12.evio", 12), ("run_501_port7001.evio", 501), ("sro_000494.part003.evio", 494)],
        *[("port7001.evio", 0), ("events.bin", 0), ("received.evio", 0), ("evio_192.168.0.13.bin", 0)],
        *[("frames_thread0_file0020.evio", 0), ("frames_thread0_file0000.part003.evio", 0)],
        *[("e2sar_lb677_1793905825_1793908285.dat", 0), ("e2sar_lb677_1793905825_1793908285.evio", 0)],
        *[("v6.evio", 0), ("beam_2024-05-17.evio", 0), ("evio_192.168.0.13.evio", 0), ("stream_3.evio", 0)],
    ],
)
def test_a_name_gives_a_run_number_only_if_it_has_one(tmp_path, name, run):
    fill(tmp_path / "raw", name)
    assert runs_in(tmp_path / "raw") == {name: run}


@pytest.mark.parametrize(("folder", "run"), [("run7", 7), ("791", 791), ("2024-05-17", 0), ("port7001", 0)])
def test_a_folders_name_likewise(tmp_path, folder, run):
    fill(tmp_path / folder, "events.bin")
    assert runs_in(tmp_path / folder) == {"events.bin": run}


@pytest.mark.parametrize("name", ["port700{}.evio", "evio_192.168.0.1{}.bin", "a_1793905825_179390828{}.dat"])
def test_one_prestart_names_the_run_of_all_streams_or_windows(tmp_path, name):
    fill(tmp_path, name.format(1), name.format(3))
    write(tmp_path / name.format(2), PRESTART + frames(9))
    assert set(runs_in(tmp_path).values()) == {42} == set(runs_in(tmp_path / name.format(1)).values())


def test_a_second_live_session_is_another_run_and_changes_no_earlier_file(tmp_path):
    first = ["lb_1793905825_1793908285.dat", "lb_1793905825_1793908290.dat", "lb_1793905825_1793908285_late1.dat"]
    fill(tmp_path / "live", *first, later := "lb_1793990000_1793990005.dat", twin := "lc_1793990000_1793990005.dat")
    expected = dict.fromkeys(first, 0) | {later: 1793990000, twin: 1793990001}
    assert runs_in(tmp_path / "live") == expected
    assert {name: runs_in(tmp_path / "live" / name)[name] for name in expected} == expected


def test_unfinished_and_side_files_are_passed_over_also_when_a_glob_names_them():
    paths = sorted((build.DATA / "streams" / "live_files").iterdir())
    found = find_inputs(map(Local, paths))
    assert ([source.name for source in found.usable], found.problems) == (
        [p.name for p in paths if p.suffix == ".dat"],
        [],
    )
    assert ["dat.tmp is still being written" in remark for remark in found.remarks] == [True]


def test_a_folder_with_no_inputs_gives_its_run_folders(tmp_path):
    fill(tmp_path / "all", "run7/events.bin", "b/sro_000009.evio.0", "b/._sro_000009.evio.0", ".trash/sro_1.evio")
    write(tmp_path / "all" / "logs" / "shift.txt", b"text")
    evio2arrow.convert(tmp_path / "all" / "b", tmp_path / "all" / "b.parquet")
    assert runs_in(tmp_path / "all") == {"sro_000009.evio.0": 9, "events.bin": 7}
    write(tmp_path / "all" / "own_3.evio", frames(8))
    assert runs_in(tmp_path / "all") == {"own_3.evio": 3}


@pytest.mark.parametrize("name", ["sro_000791.evio.0.bak", "sro_000791 (1).evio.0", "backup_5.evio", "a.evio", "a"])
@pytest.mark.parametrize("kind", ["copy", "hard link", "link", "cut short", "cut very short"])
def test_a_copy_is_named_and_left_out(tmp_path, name, kind):
    data = frames(*range(300))
    original, copy = write(tmp_path / "sro_000791.evio.0", data), tmp_path / name
    write(tmp_path / "sro_000791.evio.1", data[:-4] + b"last")
    if "link" in kind:
        (os.link if kind == "hard link" else os.symlink)(original, copy)
    else:
        write(copy, data[: {"copy": None, "cut short": 8192, "cut very short": 200}[kind]])
    found = find_inputs([Local(tmp_path)])
    assert [source.name for source in found.usable] == ["sro_000791.evio.0", "sro_000791.evio.1"]
    assert [remark.startswith(f"{copy} is a copy of ") for remark in found.remarks] == [True]


def test_equal_files_of_two_named_runs_are_both_kept(tmp_path):
    for name in ("a_5.evio", "a_6.evio", "a_6.evio.bak", "b_6.evio"):
        write(tmp_path / name, frames(1, 2, 3))
    assert (runs_in(tmp_path), runs_in(tmp_path, run=1)) == ({"a_5.evio": 5, "a_6.evio": 6}, {"a_5.evio": 1})


def test_the_longer_file_is_kept_whatever_its_name(tmp_path):
    write(tmp_path / "a_5.evio", frames(1, 2, 3))
    write(tmp_path / "a_5.evio.bak", frames(1, 2, 3, 4))
    assert runs_in(tmp_path) == {"a_5.evio.bak": 5}


def test_many_files_cost_a_small_read_each_and_known_ones_none(tmp_path, reads):
    names = [f"lb_1793905825_{1793908285 + 5 * n}.dat" for n in range(300)]
    for number, name in enumerate(names):
        write(tmp_path / name, frames(*range(100 * number, 100 * number + 50)))
    assert len(runs_in(tmp_path)) == 300
    assert (reads.count(None), len(reads) < 400) == (2, True)
    reads.clear()
    assert list(runs_in(tmp_path, known=[str(tmp_path / name) for name in names[:-1]])) == names[-1:]
    assert len(reads) < 100


def read_in_two_goes(path, change, tables):
    (source,) = find_inputs([Local(path)]).usable
    receipts = []
    for part in source.plan(frozenset(tables)):
        if part.index == 2:
            change()
        receipts.append(new_receipt(part))
        list(read_part(part, receipts[-1], {}))
    source.conclude(receipts)
    return sum(receipt.counts["hits"] for receipt in receipts)


@pytest.mark.parametrize("tables", [["hits"], []], ids=["converted", "counted"])
def test_a_file_may_grow_while_it_is_read_but_not_change(tmp_path, monkeypatch, tables):
    monkeypatch.setattr("evio2arrow.pipeline.evio_input.MIN_PART_BYTES", 4096)
    path, old, more = tmp_path / "a_5.evio", frames(*range(300)), frames(300)
    assert read_in_two_goes(write(path, old), lambda: write(path, old + more), tables) == 600
    for new in (frames(*range(1, 301)), frames(*range(1, 400)), frames(*range(60), *range(61, 400))):
        for change in (lambda: write(path, new), lambda: write(tmp_path / "new", new).replace(path)):  # noqa: B023
            os.utime(write(path, old), (0, 0))
            with pytest.raises(InputError, match=r"a_5\.evio was replaced, rewritten or removed"):
                read_in_two_goes(path, change, tables)


def test_a_record_that_memory_cannot_hold_is_an_error_and_not_damage(tmp_path, monkeypatch):
    def unpack(*_):
        raise MemoryError

    monkeypatch.setattr("evio2arrow.evio.compression.unpack", unpack)
    for name in ("a_5.evio", "a.evio"):
        path = write(tmp_path / name, build.record([build.frame(1, [])], compression="gzip"))
        with pytest.raises(evio2arrow.Evio2ArrowError, match="too large for the memory"):
            evio2arrow.convert(path, tmp_path / "out")
