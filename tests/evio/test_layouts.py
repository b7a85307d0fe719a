"""What the lab's other streaming tools write. The samples are simulated, and come with their true hits."""

import tempfile
from pathlib import Path
from unittest import mock

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import evio2arrow
from evio2arrow.pipeline.inputs import find_inputs
from evio2arrow.simulate import Crate, Scenario, true_hits, true_slices, write_run
from evio2arrow.store.location import Local
from tests.build import DATA, rows_of
from tests.reading import read

STREAMS = DATA / "streams"
ROUTINE = ("no_trailer", "no_fadc_ports")


def findings_of(data):
    rows = data.checks.select("name", "severity", "roc").collect().rows()
    return sorted(row for row in rows if not (row[0] in ROUTINE and row[1] == "info"))


@pytest.mark.parametrize(
    ("name", "run", "n_files", "findings"),
    [
        ("capture", 501, 24, []),
        ("bare_banks", 0, 1, []),
        ("split_frames", 0, 1, []),
        ("builder_counter", 0, 1, [("roc_counter_offset", "info", roc) for roc in (7, 9, 25)]),
        ("offset_counters", 0, 1, [("roc_clock_offset", "warning", roc) for roc in (7, 9, 25)]),
        ("live_files", 0, 4, []),
    ],
)
def test_each_sample_gives_its_truth_and_no_false_finding(tmp_path, name, run, n_files, findings):
    data = evio2arrow.convert(STREAMS / name, tmp_path / "out")
    assert rows_of(data.hits) == rows_of(pl.read_parquet(STREAMS / f"{name}_truth.parquet"))
    assert (data.runs, data.frames.collect()["file"].n_unique(), findings_of(data)) == ([run], n_files, findings)


def test_petiroc_words_are_no_hits_and_the_user_is_told_why(cli):
    result = cli("convert", STREAMS / "petiroc", "-o", "out")
    assert (result.exit_code, "--long-frames" in result.stderr) == (1, True)
    assert not list(Path("out/hits").rglob("*.parquet")) or pl.read_parquet("out/hits/").is_empty()
    rows = pl.read_parquet("out/checks/").filter(pl.col("severity") != "info")
    assert rows["name"].to_list() == ["long_frames"] * 2
    assert all("1,000,000 ticks" in message for message in rows["message"])


CRATES = (Crate(7, ((1, 3), (2,))), Crate(9, ((5,),)), Crate(44, ((3, 4),), 1))
FLAWS = {"mid_block": "truncated_head", "slip": "capture_slip", "cut": "truncated_tail", "uneven": None}
OFFSETS = {"builder_counter": {"roc_counter_offset"}, "offset_counters": {"roc_clock_offset", "roc_counter_offset"}}
LAYOUTS = st.fixed_dictionaries(
    {"layout": st.sampled_from(["bare_banks", "split_frames", "live_files", *OFFSETS])}
) | st.fixed_dictionaries({"layout": st.just("capture"), "flaws": st.sets(st.sampled_from([*FLAWS])).map(tuple)})


@settings(max_examples=40)
@given(LAYOUTS, st.integers(12, 40), st.sampled_from("<>"), st.sampled_from([900, 2048, 1 << 20]))
def test_simulated_layouts_give_their_hits_and_slices_in_parts_of_any_size(layout, n_frames, order, part_bytes):
    shape = {"n_frames": n_frames, "seed": n_frames, "byte_order": order, "frames_per_window": 15}
    scenario = Scenario(crates=CRATES, hits_per_frame=30, dcrb_words_per_frame=12, **shape, **layout)
    with tempfile.TemporaryDirectory() as folder:
        write_run(Path(folder), scenario)
        files = [source.location.path.read_bytes() for source in find_inputs([Local(folder)]).usable]
    with (
        mock.patch("evio2arrow.pipeline.evio_input.MIN_PART_BYTES", part_bytes),
        mock.patch("evio2arrow.evio.reader.WINDOW_BYTES", 3000),
    ):
        results = [read(file) for file in files]
    assert sorted(hit for result in results for hit in result.hits) == rows_of(true_hits(scenario))
    frames = [row for result in results for row in result.frames]
    slices = sorted((row["frame"], *divmod(code, 16)) for row in frames for code in row["live_streams"])
    assert slices == sorted(pl.DataFrame(true_slices(scenario)).select("frame", "roc", "stream").rows())
    allowed = {*ROUTINE, *OFFSETS.get(scenario.layout, ()), *map(FLAWS.get, scenario.flaws)}
    assert {name for result in results for name, _ in result.kinds} <= allowed
