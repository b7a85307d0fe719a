import shutil
import socket
from pathlib import Path

import asdf
import polars as pl
import pytest
import zarr

import evio2arrow
from evio2arrow import dumps
from evio2arrow.export import dump_series
from evio2arrow.pipeline import evio_input
from tests.build import DATA, Stream, frame, hit, rows_of, sro_bytes, true_rows, write

TRUTH = pl.scan_parquet(DATA / "run791_truth.parquet")
FIELDS = ["roc", "stream", "port", "channel", "t_ns", "charge"]
PLAIN = ["--base-dir", "out", "--no-prefix-hostname", "--level", 1]


def streams(charge, n_hits=2):
    return [Stream(roc, {3: [hit(c, 8, charge) for c in range(n_hits)]}) for roc in (7, 9)]


def dumped():
    """The frame number and sorted hits of each dump, in the order of the counter."""
    read = map(dumps.read, sorted(Path("out").iterdir()))
    return [
        (m["frame"], sorted((m["frame"], m["timestamp"], *row) for row in dump.arrays["hits"].tolist()))
        for dump in read
        for m in [dump.metadata]
    ]


@pytest.fixture(params=["raw", "dataset"])
def source(request, cli):
    """Writes files of these events, and gives them as a folder or as a dataset."""

    def make(*files):
        for index, events in enumerate(files):
            write(Path(f"run5/sro_5.evio.{index}"), sro_bytes(events))
        return "run5" if request.param == "raw" else evio2arrow.convert("run5").path

    return make


@pytest.mark.parametrize(("format", "is_raw"), [("asdf", False), ("zarr", True)])
def test_evio_to_dumps_to_dataset_gives_the_same_hits_and_frames(cli, run791, format, is_raw):
    result = cli("dump", DATA / "run791" if is_raw else run791.path, "--format", format, *PLAIN)
    assert (result.exit_code, "Writing 97 " in result.stderr) == (0, True)
    assert [path.name for path in Path().iterdir()] == ["out"]
    assert cli("convert", "out").exit_code == 0
    again = evio2arrow.open("out.parquet")
    assert (again.runs, rows_of(again.hits)) == ([791], rows_of(TRUTH))
    same = "SELECT frame, timestamp, n_hits, live_streams FROM frames ORDER BY {}"
    assert again.sql(same.format("event_index")).equals(run791.sql(same.format("frame")))
    for query in (
        "SELECT roc, port, n_hits FROM per_port() WHERE n_hits > 0",
        "SELECT roc, n_live_frames, round(rate_hz) FROM per_roc() WHERE n_hits > 0",
    ):
        assert again.sql(query).equals(run791.sql(query))


def test_stock_readers_find_the_hits_and_what_they_mean(cli, run791):
    for format in ("asdf", "zarr"):
        cli("dump", run791.path, "--format", format, "--base-dir", "out", "--first-frame", 20, "--max-frames", 11)
    name = f"out/{socket.gethostname()}_run791.00000010"
    truth = TRUTH.filter(frame=30).collect()
    store = zarr.open_group(f"{name}.zarr", mode="r")
    with asdf.open(f"{name}.asdf") as file:
        for metadata, hits in ((file["00000010"], file["00000010"]["hits"][:]), (store.attrs, store["hits"][:])):
            assert (metadata["frame"], metadata["timestamp"]) == (30, truth["timestamp"][0])
            assert (metadata["field_names"], hits.dtype) == (FIELDS, "int32")
            assert sorted(map(tuple, hits.tolist())) == sorted(truth.select(FIELDS).rows())
    assert len(list(Path("out").iterdir())) == 22


def test_frames_come_in_order_across_stripes_parts_and_windows(cli, source, monkeypatch):
    monkeypatch.setattr(evio_input, "MIN_PART_BYTES", 512)
    monkeypatch.setattr(dump_series, "WINDOW_HITS", 9)
    stripes = [[*range(0, 40, 2)], [39, *range(1, 39, 2)]]
    given = source(*([frame(n, streams(n + 1, n % 3)) for n in stripe] for stripe in stripes))
    assert cli("dump", given, "--format", "asdf", *PLAIN).exit_code == 0
    assert dumped() == [(n, sorted(true_rows(n, streams(n + 1, n % 3)))) for n in range(40)]


def test_frame_numbers_go_on_past_their_wrap(cli, source):
    numbers = [2**32 - 2, 2**32 - 1, 0, 1]
    cli("dump", source([frame(n, streams(1)) for n in numbers]), "--format", "asdf", *PLAIN)
    assert [number for number, _ in dumped()] == numbers


def test_each_copy_of_a_frame_number_gets_its_own_dump(cli, source):
    copies = [(streams(1), 100), (streams(2), 100), (streams(3, 1), 200), (streams(4, 3), 200)]
    events = [frame(5, *copy) for copy in copies]
    cli("dump", source(events[:3], events[3:]), "--format", "asdf", *PLAIN)
    assert dumped() == [(5, sorted(true_rows(5, *copy))) for copy in copies]


def test_unlike_copies_in_one_file_lose_no_hit(cli, source):
    copies = [streams(1)[1:], streams(2, 3), []]
    cli("dump", source([frame(5, copy) for copy in copies]), "--format", "asdf", *PLAIN)
    assert [len(hits) for _, hits in dumped()] == [6, 2]
    assert sorted(row for _, hits in dumped() for row in hits) == sorted(r for c in copies for r in true_rows(5, c))


@pytest.mark.parametrize("format", ["asdf", "zarr"])
def test_frames_with_no_hits_make_the_round_trip(cli, source, format):
    cli("dump", source([frame(n, streams(1, 0)) for n in range(3)]), "--format", format, *PLAIN)
    again = evio2arrow.convert("out")
    assert again.sql("SELECT frame, n_hits FROM frames").rows() == [(0, 0), (1, 0), (2, 0)]
    assert (rows_of(again.hits), [row["name"] for row in again.check().findings]) == ([], ["no_hits"])


@pytest.mark.parametrize(
    ("options", "numbers"),
    [
        (["--first-frame", 11, "--last-frame", 13], [11, 12, 13]),
        (["--first-frame", 97], [99]),
        (["--max-frames", 2], [0, 1]),
    ],
)
def test_a_range_and_a_limit_choose_the_frames(cli, run791, options, numbers):
    assert f"Writing {len(numbers)} " in cli("dump", run791.path, "--format", "asdf", *PLAIN, *options).stderr
    assert [number for number, _ in dumped()] == numbers


@pytest.mark.parametrize(
    ("options", "status", "message"),
    [
        (["--skip-writing"], 0, "28,871 hits in 97 frames"),
        (["--max-frames", 0], 0, "0 hits in 0 frames"),
        (["--first-frame", 500], 2, "Its frames are 0 to 99"),
        (["--first-frame", 5, "--last-frame", 4], 2, "is after the last"),
        (["--file-name", "../up"], 2, "Give a plain name"),
    ],
)
def test_nothing_is_created_when_there_is_nothing_to_write(cli, run791, options, status, message):
    result = cli("dump", run791.path, "--format", "zarr", *PLAIN, *options)
    assert (result.exit_code, message in result.output, list(Path().iterdir())) == (status, True, [])


def test_an_older_series_is_replaced_only_on_request(cli, run791):
    command = ["dump", run791.path, "--format", "asdf", *PLAIN]
    cli(*command, "--max-frames", 3)
    Path("out/run791.00000000.asdf").unlink()
    refused = cli(*command, "--first-frame", 50)
    assert (refused.exit_code, [number for number, _ in dumped()]) == (2, [1, 2])
    replaced = cli(*command, "--first-frame", 50, "--max-frames", 2, "--overwrite")
    assert "1 older dump(s) from run791.00000002.asdf on stay" in replaced.stderr
    assert [number for number, _ in dumped()] == [50, 51, 2]


def test_a_changed_dataset_is_not_dumped(cli, run791):
    file = next(Path(shutil.copytree(run791.path, "copy")).glob("hits/*/*/*.parquet"))
    file.write_bytes(file.read_bytes()[:-9])
    result = cli("dump", "copy", "--format", "asdf", *PLAIN)
    assert (result.exit_code, f"{file} has changed" in result.stderr) == (2, True)


def test_damaged_input_is_dumped_as_far_as_it_goes_and_exits_1(cli):
    events = [frame(n, streams(1)) for n in range(6)]
    write(Path("sro_5.evio"), sro_bytes(events[:3]) + b"\xff" * 64 + sro_bytes(events[3:]))
    result = cli("dump", "sro_5.evio", "--format", "asdf", *PLAIN)
    assert (result.exit_code, "is damaged" in result.stderr, len(dumped())) == (1, True, 6)
