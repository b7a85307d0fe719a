import json
import shutil

import pytest

from tests import build
from tests.build import DATA, Stream

COLUMNS = {"name", "severity", "byte_offset", "n_bytes", "frame", "roc", "stream", "port", "count", "message"}
STREAMS = [Stream(7, {1: [5]}), Stream(7, {2: [5]}, 2)]
FRAME_BYTES = 4 * len(build.frame(0, STREAMS))


@pytest.fixture(params=["raw", "converted"])
def check(request, cli):
    def run(folder):
        if request.param == "converted":
            cli("convert", folder, "-o", folder := "out")
        result = cli("check", folder, "--json")
        report = json.loads(result.stdout)
        assert result.exit_code == (0 if report["ok"] else 1)
        assert all(set(finding) >= COLUMNS for finding in report["findings"])
        return report["ok"], [finding for finding in report["findings"] if finding["severity"] != "info"]

    return run


def write_stripes(folder, *files):
    for index, numbers in enumerate(files):
        build.write(folder / f"a_1.evio.{index}", build.block([build.frame(number, STREAMS) for number in numbers]))
    return folder


def test_the_sample_run_has_only_routine_findings(check):
    assert check(DATA / "run791") == (True, [])


def test_one_frame_missing_from_the_middle_fails_the_run(check, tmp_path):
    ok, (finding,) = check(write_stripes(tmp_path / "raw", range(0, 20, 2), [1, 3, 5, 7, 11, 13, 15, 17, 19]))
    assert not ok
    assert [finding[name] for name in ("name", "file", "frame", "count")] == ["missing_frames", "a_1.evio.1", 9, 1]
    assert finding["byte_offset"] == 32 + 4 * FRAME_BYTES


def test_absent_stripes_are_not_lost_frames(check, tmp_path):
    (tmp_path / "raw").mkdir()
    for stripe in (0, 2):
        shutil.copy(DATA / "run791" / f"sro_000791.evio.0000{stripe}", tmp_path / "raw")
    ok, (finding,) = check(tmp_path / "raw")
    assert (ok, finding["name"]) == (True, "absent_stripes")
    assert "2 of 4 stripes" in finding["message"]


def test_duplicates_and_disorder_are_listed_worst_first(check, tmp_path):
    ok, findings = check(write_stripes(tmp_path / "raw", [0, 1, 2, 4, 3, 5, 5, 6], [6, 7, 8]))
    assert not ok
    assert [(row["name"], row["file"], row["frame"]) for row in findings] == [
        ("duplicate_frames", "a_1.evio.0", 5),
        ("duplicate_frames", "a_1.evio.1", 6),
        ("out_of_order", "a_1.evio.0", 3),
    ]


def test_a_stream_that_drops_out_is_named(check, tmp_path):
    events = [build.frame(number, STREAMS[:1] if number in (3, 4) else STREAMS) for number in range(9)]
    ok, (finding,) = check(build.write(tmp_path / "a.evio", build.block(events)))
    assert ok
    assert [finding[name] for name in ("name", "roc", "stream", "frame", "last_frame")] == ["stream_absent", 7, 2, 3, 4]


def test_many_gaps_give_a_bounded_list_whose_counts_add_up(check, cli, tmp_path):
    _, findings = check(write_stripes(tmp_path / "raw", [number for number in range(3999) if number % 4 != 3]))
    assert (len(findings), sum(row["count"] for row in findings)) == (201, 999)
    assert len(cli("check", "raw").stdout.splitlines()) < 25


def test_the_verdict_is_the_first_line(cli, tmp_path):
    assert cli("check", DATA / "run791").stdout.startswith("OK ")
    assert cli("check", write_stripes(tmp_path / "raw", [1, 2, 4, 5])).stdout.startswith("FAILED: 1 error")
