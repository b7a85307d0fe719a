"""A selection answers as a conversion of only those frames and crates does."""

import random

import numpy as np
import pytest

import evio2arrow
from evio2arrow.errors import NotInDataError, UsageError
from tests import runs
from tests.build import frame, random_streams, rows_of, sro_bytes, true_rows, write
from tests.datasets import small_parts as small_parts
from tests.runs import PERIOD_S, convert_files, frames

pytestmark = [pytest.mark.usefixtures("small_parts"), pytest.mark.filterwarnings("ignore::UserWarning")]

ARRAYS = [
    "occupancy",
    "charge_hist",
    "time_hist",
    "rate_counts",
    "rate_edges_ns",
    "frames_per_rate_bin",
    "module_words",
]
ARRAYS += ["hits_per_frame_hist", "empty_banks", "non_fadc_words_per_port", "rocs", "ports"]
SCALARS = [
    "n_frames",
    "n_hits",
    "n_payload_banks",
    "n_empty_payload_banks",
    "non_fadc_words",
    "live_time_s",
    "duration_s",
]


def convert(folder, contents, n_stripes):
    events = [[frame(n, streams) for n, streams in contents.items() if n % n_stripes == s] for s in range(n_stripes)]
    return convert_files(folder, *filter(None, events))


@pytest.mark.parametrize("seed", range(8))
def test_random_selections_equal_a_conversion_of_only_that(tmp_path, seed):
    dice = random.Random(seed)
    contents = {number: random_streams(dice) for number in range(1000, 1150)}
    whole = convert(tmp_path / "whole", contents, n_stripes := dice.choice([1, 3]))
    low, high = dice.randrange(60), dice.randrange(90, 150)
    choices = {
        "frames": f"{1000 + low}-{1000 + low + 30}, 1071,{1000 + high}-2000",
        "time": (low * PERIOD_S, high * PERIOD_S),
        "rocs": dice.choice([[7], [44, 300], [7, 300]]),
    }
    asked = {name: choices[name] for name in dice.sample(sorted(choices), dice.randint(1, 3))}
    takes = {"frames": lambda n: low <= n <= low + 30 or n == 71 or n >= high, "time": lambda n: low <= n < high}
    kept = {
        number: [stream for stream in streams if stream.roc in asked.get("rocs", [stream.roc])]
        for number, streams in contents.items()
        if all(takes[name](number - 1000) for name in takes if name in asked)
    }
    chosen, only = whole.select(**asked), convert(tmp_path / "only", kept, n_stripes)
    truth = sorted(row for pair in kept.items() for row in true_rows(*pair))
    assert rows_of(chosen.hits) == rows_of(chosen.read_batches(50).read_all()) == truth
    assert chosen.frames.collect()["n_hits"].sum() == len(truth)
    ours, theirs = chosen.stats(rate_bins=9), only.stats(rate_bins=9)
    for name in ARRAYS:
        np.testing.assert_array_equal(getattr(ours, name), getattr(theirs, name), err_msg=name)
    assert [getattr(ours, name) for name in SCALARS] == [getattr(theirs, name) for name in SCALARS]
    assert chosen.channels().equals(only.channels())
    assert chosen.sql("FROM per_roc()").equals(only.sql("FROM per_roc()"))
    assert (ours.checks.missing_frames, chosen.check().ok) == (0, True)


def test_raw_files_and_format_1_take_a_selection_too(tmp_path):
    expected = convert_files(tmp_path, frames(range(200))).select(frames="50-120", rocs=9).stats()
    for data in (evio2arrow.scan(tmp_path / "raw"), runs.as_format_1(tmp_path / "out")):
        found = data.select(frames="50-120", rocs=9).stats()
        assert (found.n_hits, found.charge_hist.tolist()) == (71 * 3, expected.charge_hist.tolist())


def test_time_runs_on_over_a_restart_and_frames_are_in_both_epochs(tmp_path):
    data = convert_files(tmp_path, frames(range(20)) + frames(range(20), "new"))
    second = [row for n in range(5, 10) for row in true_rows(n, runs.streams(f"new{n}"))]
    assert rows_of(data.select(time=(25 * PERIOD_S, 30 * PERIOD_S)).hits) == sorted(second)
    assert data.select(frames="5-9").stats().live_time_s == pytest.approx(10 * PERIOD_S)


def test_only_frames_that_are_lost_inside_the_selection_are_missing(tmp_path):
    data = convert_files(tmp_path, frames([*range(10), *range(20, 30)]))
    selections = [{"frames": "0-9,20-25"}, {"frames": "5-12"}, {"time": f"{17 * PERIOD_S}-"}]
    assert [data.select(**each).stats().checks.missing_frames for each in selections] == [0, 3, 3]


def test_selecting_again_narrows(run791):
    twice = run791.select(frames="10-30,50-60", rocs="ecal").select(frames=range(25, 56), rocs=[7, 9])
    assert rows_of(twice.hits) == rows_of(
        run791.sql("FROM hits WHERE roc = 7 AND (frame BETWEEN 25 AND 30 OR frame BETWEEN 50 AND 55)")
    )


@pytest.mark.parametrize("options", [["--frames", "500-600"], ["--time", "1-2"], ["--rocs", "8"]])
@pytest.mark.parametrize("command", ["stats", "sql", "channels", "coincidences"])
def test_an_empty_selection_says_what_the_run_holds(cli, run791, command, options):
    result = cli(command, run791.path, *options)
    assert (result.exit_code, "It has" in result.stderr) == (2, True)
    assert "--rocs" in options or "frames 0 to 99 in 0.0065536 s" in result.stderr


@pytest.mark.parametrize(
    "wrong",
    [
        *({"frames": frames} for frames in ("9-3", "a", [], 1.5)),
        *({"time": time} for time in ("3", (2, 1), 4, ("a", 1))),
        *({"rocs": "hcal"}, {"rocs": []}, {"run": "791"}, {"tick_ns": "4"}),
    ],
    ids=str,
)
def test_a_selection_that_makes_no_sense_is_refused(run791, wrong):
    with pytest.raises(UsageError):
        run791.select(**wrong)


def test_several_datasets_are_one(tmp_path, cli):
    for name, number, salt in (("a", 1, ""), ("b", 2, "b"), ("same", 1, ""), ("other", 1, "x")):
        convert_files(tmp_path / name, frames(range(10 * number), salt))
        evio2arrow.convert(tmp_path / name / "raw", f"{name}.parquet", run=number)
    data = evio2arrow.open(["a.parquet", "b.parquet", "same.parquet"])
    assert (data.runs, data.hits.collect().height, data.select(2).stats().n_frames) == ([1, 2], 180, 20)
    assert cli("sql", "a.parquet", "b.parquet", "SELECT count(*) AS n FROM frames").stdout == "n\n30\n"
    assert data.select(frames="15-19").runs == [2]
    with pytest.raises(NotInDataError, match="has no run 3"):
        data.select(3)
    with pytest.raises(evio2arrow.Evio2ArrowError, match="hold different inputs"):
        evio2arrow.open(["a.parquet", "other.parquet"])


def test_a_selection_has_only_the_damage_within_it_and_gives_that_no_false_time(tmp_path):
    events = frames(range(100))
    halves = [sro_bytes(events[:50]), sro_bytes(events[50:])]
    write(tmp_path / "sro_000005.evio.00000", (b"\x55" * 400).join(halves))
    data, query = evio2arrow.scan(tmp_path), "SELECT time_s FROM findings() WHERE name = 'skipped_bytes'"
    assert data.sql(query).item() == pytest.approx(49 * runs.PERIOD_S)
    assert [data.select(frames=chosen).sql(query).rows() for chosen in ("0-9", "40-59", "80-99")] == [[], [(None,)], []]
    assert [data.select(frames=chosen).check().ok for chosen in ("0-9", "40-59")] == [True, False]
