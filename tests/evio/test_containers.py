"""The same frames, however they are wrapped. The samples are simulated frames written by the official libraries."""

import random
import re
import struct

import polars as pl
import pytest

import evio2arrow
from tests import build
from tests.build import DATA, SHARED, rows_of
from tests.reading import read

TRUTH = rows_of(pl.read_parquet(DATA / "evio" / "truth.parquet"))
NOT_THE_24_FRAMES = "empty|control_only|module1|zeroed"
SAMPLES = sorted({re.sub(r"(\.\d+)+$", "", path.name) for path in (SHARED / "evio").glob("v*")})


@pytest.mark.parametrize("path", sorted((DATA / "evio").glob("*.evio")), ids=lambda path: path.name)
def test_our_own_samples_hold_the_true_hits(path):
    result = read(path.read_bytes())
    assert (result.hits, result.kinds) == (
        TRUTH,
        {("swapped_hit_words", "info")} if "bepayload" in path.name else set(),
    )


@pytest.mark.parametrize("name", [name for name in SAMPLES if not re.search(NOT_THE_24_FRAMES, name)])
def test_each_way_of_writing_gives_the_true_hits(shared, tmp_path, name):
    data = evio2arrow.convert(sorted((shared / "evio").glob(f"{name}*")), tmp_path / "out")
    assert rows_of(data.hits) == TRUTH
    assert "error" not in data.checks.collect()["severity"]


def test_all_samples_end_to_end_are_one_good_file(shared):
    paths = [path for path in sorted((shared / "evio").glob("*.evio")) if not re.search("module1|zeroed", path.name)]
    result = read(b"".join(path.read_bytes() for path in paths))
    n_copies = sum(not re.search(NOT_THE_24_FRAMES, path.name) for path in paths)
    assert result.hits == sorted(TRUTH * n_copies)
    assert {name for name, _ in result.kinds} == {"frame_error_flag", "frame_marked_missing", "swapped_hit_words"}


def test_error_tags_are_named_and_missing_frames_are_rows(shared):
    result = read((shared / "evio" / "v6_le_errtags.evio").read_bytes())
    assert [row["frame"] for row in result.frames if not row["n_hits"]] == [96, 100]
    assert [(row["name"], row["frame"]) for row in result.findings] == [
        *[("frame_error_flag", 20), ("frame_error_flag", 36)],
        *[("frame_marked_missing", 96), ("frame_marked_missing", 100)],
    ]


def test_a_zeroed_file_header_costs_its_56_bytes(shared, cli):
    assert cli("convert", shared / "evio" / "v6_zeroed_file_header.evio", "-o", "out").exit_code == 1
    data = evio2arrow.open("out")
    assert rows_of(data.hits) == [row for row in TRUTH if row[0] in (60, 64)]
    assert data.sql("SELECT byte_offset, n_bytes FROM checks WHERE severity = 'error'").rows() == [(0, 56)]


def test_the_user_is_told_why_there_are_no_hits(shared, cli):
    result = cli("convert", shared / "evio" / "v6_be_module1.evio")
    assert result.exit_code == 0
    assert "mapped to other modules" in result.stderr


@pytest.mark.parametrize(("name", "status"), [("v4_empty", 0), ("v6_empty", 0), ("v6_control_only", 2)])
def test_files_without_frames_say_so(shared, cli, name, status):
    result = cli("convert", shared / "evio" / f"{name}.evio", "-o", "out")
    assert (result.exit_code, "no frames" in result.stdout) == (status, True)
    assert cli("convert", shared / "evio" / f"{name}.evio", DATA / "run791", "-o", "with stripes").exit_code == 0
    assert cli("stats", "out", "--out", "none.npz").exit_code == 0


def test_real_vtp_frames_have_their_two_hits(shared):
    result = read((shared / "public" / "testsro_vtp_45_rebuilt.evio").read_bytes())
    assert [row["frame"] for row in result.frames] == [0, 3, 214160, 214161]
    place = 214160, 14035189760, 2, 1, 15
    assert result.hits == [(*place, 0, 39484, 2897), (*place, 9, 39512, 3252)]


@pytest.mark.parametrize(
    ("name", "n_events"),
    [
        *[("rawdata_001068_10evt.evio", 10), ("testEventsV6_javaAPI.evio", 100_000), ("compactEvioBuild.ev", 3)],
        *[("compactEvioBuild.ev.lz4", 3), ("compactEvioBuild.V4.ev", 3), ("fileTest.ev", 200)],
        *[("fileTestND.ev", 200), ("BigOut2.ev", 1)],
    ],
)
def test_triggered_data_is_refused_with_its_event_count(shared, cli, tmp_path, name, n_events):
    result = cli("convert", shared / "public" / name)
    assert result.exit_code == 2
    assert f"{n_events:,} events and no streaming frames" in result.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (struct.pack(">8I", 8192, 0, 8, 8, 205, 2, 1, 0xC0DA0100), "EVIO version 2"),
        (struct.pack("<8I", 0x4F504948, 0, 14, 0, 0, 6, 0, 0xC0DA0100), "HIPO"),
        (struct.pack("<8I", 0x43455248, 0, 14, 0, 0, 6, 0, 0xC0DA0100), "HIPO"),
        (b"bitfileIndex=1\nsize=15549203112\nvolser=801234\n", "tape stub"),
        (b"Shift summary\n" * 100, "not an EVIO file"),
        (b"abc", "not an EVIO file"),
    ],
)
@pytest.mark.parametrize("command", ["convert", "info", "stats", "check"])
def test_other_formats_are_named(cli, tmp_path, content, said, command):
    result = cli(command, build.write(tmp_path / "a_5.evio", content))
    assert result.exit_code == 2
    assert re.fullmatch(f"error: .*a_5.evio .*{said}.*\n", result.stderr)


def test_other_events_are_counted_and_numbered():
    streams = build.random_streams(random.Random(0))
    prestart, user = build.bank(0xFFD1, 1, 0, [0, 42, 1]), build.bank(77, 3, 0, [0x41414141] * 5)
    result = read(build.block([prestart, build.frame(1, streams), user, user, build.frame(2, streams), user]))
    assert [row["event_index"] for row in result.frames] == [1, 4]
    assert (result.counts["events"], result.counts["tag 0x004D"], result.findings) == (6, 3, [])


def test_a_block_larger_than_a_part_is_shared_between_parts(monkeypatch):
    monkeypatch.setattr("evio2arrow.pipeline.evio_input.MIN_PART_BYTES", 4096)
    monkeypatch.setattr("evio2arrow.evio.scan.OVERRUN_BYTES", 1024)
    streams = [build.Stream(3, {1: [77]})]
    result = read(build.block([build.frame(number, streams) for number in range(1000)]))
    assert [(row["frame"], row["event_index"]) for row in result.frames] == [(n, n) for n in range(1000)]
    assert len({row["part"] for row in result.ports}) > 3
    assert result.findings == []


def test_info_describes_a_file(cli):
    text = " ".join(cli("info", DATA / "evio" / "v6_le_gzip_control.evio").stdout.split())
    for fact in ("Version 6", "little-endian", "Compression gzip", "Events 29", "0xFF60 24", "0xFFD1 1 prestart"):
        assert fact in text
    assert "24, from 0 to 92, stride 4" in text
