"""Every answer says what its source lacks, in one line, and a clean source says nothing."""

import warnings

import pytest

import evio2arrow
from tests.build import sro_bytes, write
from tests.runs import convert_files, frames

COMMANDS = [
    ["sql", "SELECT 1"],
    ["stats"],
    ["channels"],
    ["coincidences", "-o", "e.csv"],
    ["export", "-o", "h.root"],
    ["dump", "--format", "asdf", "--base-dir", "dumps", "--max-frames", 1],
]


def damaged(folder):
    write(folder / "a_5.evio.0", sro_bytes(frames(range(9))) + b"\xff" * 40_000 + sro_bytes(frames(range(9, 20))))
    evio2arrow.convert(folder / "a_5.evio.0", folder / "out")


def unfinished(folder):
    convert_files(folder, frames(range(20)))
    write(folder / "out/_work/5.more.evio/0.notes", b"")


def limited(folder):
    evio2arrow.convert(write(folder / "a_5.evio.0", sro_bytes(frames(range(20)))), folder / "out", records=2)


def uneven(folder):
    convert_files(folder, frames(range(0, 20, 2)), frames(range(1, 20, 2)))
    evio2arrow.convert(min((folder / "raw").iterdir()), folder / "out", dcrb=True)


def orphaned(folder):
    convert_files(folder, frames(range(10)), frames(range(10, 20)))
    max(folder.glob("out/_manifests/*/*.json")).unlink()


LACKS = {damaged: "40,000 bytes", unfinished: "more.evio", limited: "--records", uneven: "--dcrb", orphaned: "manifest"}


@pytest.mark.parametrize("make", LACKS)
def test_each_command_and_python_say_once_what_is_lacking(cli, tmp_path, make):
    with warnings.catch_warnings(action="ignore"):
        make(tmp_path)
    for command, *options in COMMANDS:
        (line,) = (line for line in cli(command, "out", *options).stderr.splitlines() if "evio2arrow check" in line)
        assert LACKS[make] in line
    with pytest.warns(evio2arrow.DataWarning, match=LACKS[make]) as caught:
        evio2arrow.open("out").select(frames="1-3").stats()
    assert [warning.filename for warning in caught] == [__file__]


def test_an_answer_for_one_run_also_tells_of_lost_frames(cli, tmp_path):
    convert_files(tmp_path, frames([*range(9), *range(12, 20)]))
    assert "3 frame(s) are missing" in cli("channels", "out").stderr


@pytest.mark.filterwarnings("error")
def test_a_clean_source_says_nothing(cli, run791):
    assert cli("sql", run791.path, "SELECT 1").stderr == cli("stats", run791.path).stderr == ""
    evio2arrow.open(run791.path).channels()
