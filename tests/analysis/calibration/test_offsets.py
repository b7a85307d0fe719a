import random
import shutil
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import evio2arrow
from evio2arrow.analysis.calibration import offsets, sample
from evio2arrow.errors import Evio2ArrowError
from evio2arrow.simulate import Crate, Fault, Scenario, true_calibration, true_showers, write_run
from evio2arrow.simulate.scenario import RUN_791_CRATES, RUN_791_HITS
from tests import build

ADDRESS = ["roc", "port", "channel"]
ECAL = tuple(crate for crate in RUN_791_CRATES if crate.roc == 7)
SMALL = (Crate(7, ((1, 2), (3,))), Crate(9, ((1,), (2,))))
QUIET = Scenario(crates=SMALL, n_frames=400, hits_per_frame=10, showers_per_frame=1, max_delay_ns=80)
WIDE = replace(QUIET, crates=ECAL, n_frames=467, showers_per_frame=4)  # 100 showers for each of 224 channels


def converted(folder, scenario):
    write_run(folder / "raw", scenario)
    return evio2arrow.convert(folder / "raw", folder / "data")


def errors(found, scenario):
    """Of the channels that have an offset. A group's common constant is free."""
    truth = pl.DataFrame(true_calibration(scenario)).select(*ADDRESS, true="t_offset_ns")
    error = pl.col("t_offset_ns") - pl.col("true")
    known = found.drop_nulls("t_offset_ns").join(truth, ADDRESS)
    return known.with_columns(error=error - error.mean().over("group_id"))


def rms(values):
    return (values**2).mean() ** 0.5


@pytest.fixture(scope="module")
def quiet(tmp_path_factory):
    return converted(tmp_path_factory.mktemp("quiet"), QUIET)


def test_offsets_are_right_and_the_search_then_finds_the_showers(cli, tmp_path):
    data = converted(tmp_path, WIDE)
    assert "224 of 256 channels" in cli("calibrate", "data", "-o", "offsets.csv").stdout
    assert rms(errors(pl.read_csv("offsets.csv"), WIDE)["error"]) < 0.3
    showers = pl.DataFrame(true_showers(WIDE))

    def share_found(**options):
        keys = ["frame", *ADDRESS, "t_ns"]
        n_hits = showers.join(data.coincidences(hits=True, **options), keys, "semi").group_by("shower").len()
        return (n_hits["len"] == 12).sum() / showers["shower"].n_unique()

    assert share_found(calibration="offsets.csv") > 0.99
    assert share_found() < 0.5


@pytest.mark.parametrize(("roc", "n_channels"), [(7, 216), (29, 192)])
def test_at_real_rates_the_errors_are_as_stated(tmp_path, roc, n_channels):
    crates = tuple(crate for crate in RUN_791_CRATES if crate.roc == roc)
    scenario = replace(WIDE, crates=crates, real_rates=True, hits_per_frame=RUN_791_HITS, n_frames=300)
    found = errors(converted(tmp_path, scenario).calibrate(), scenario)
    assert len(found) == n_channels
    assert 0.85 < rms(found["error"] / found["uncertainty_ns"]) < 1.2


@pytest.mark.parametrize(
    "scenario",
    [
        pytest.param(Scenario(n_frames=40, dcrb_words_per_frame=0), id="uniform"),
        pytest.param(Scenario(n_frames=40, dcrb_words_per_frame=0, real_rates=True), id="real rates"),
        pytest.param(Scenario(crates=SMALL, hits_per_frame=1000, faults=(Fault("trip", 50, 300),)), id="a beam trip"),
    ],
)
def test_noise_gives_no_offsets(tmp_path, scenario):
    found = converted(tmp_path, scenario).calibrate()
    assert len(found) >= 80
    assert found["t_offset_ns"].null_count() == found["uncertainty_ns"].null_count() == len(found)


def test_channels_outside_the_showers_get_no_offset(quiet):
    found = quiet.calibrate()
    assert found.select("roc", pl.col("t_offset_ns").is_null()).unique().sort("roc").rows() == [(7, False), (9, True)]
    n_hits = pl.DataFrame(true_showers(QUIET)).group_by(ADDRESS).len().join(found, ADDRESS)
    np.testing.assert_allclose(n_hits["n_pairs"], 11 * n_hits["len"], rtol=0.03)
    assert found.filter(port=2)["slot"].unique().to_list() == [13]


def test_showers_too_small_for_any_two_channels_are_found(tmp_path):
    scenario = replace(WIDE, shower_channels=3, showers_per_frame=10, n_frames=500)
    found = errors(converted(tmp_path, scenario).calibrate(), scenario)
    assert len(found) == 224
    assert rms(found["error"]) < 0.5


@pytest.mark.parametrize(("delay_ns", "options"), [(300, {}), (1500, {"window_ns": 2000})])
def test_long_delays_and_showers_across_crates(tmp_path, delay_ns, options):
    scenario = replace(QUIET, max_delay_ns=delay_ns, shower_rocs=(7, 9), showers_per_frame=2)
    found = errors(converted(tmp_path, scenario).calibrate(**options), scenario)
    assert found["group_id"].to_list() == [1] * 80
    assert rms(found["error"]) < 0.3


def test_detectors_that_meet_only_by_chance_are_groups_apart(tmp_path):
    """Both share a crate, and all of one fire at once, so each chance meeting makes 64 pairs."""
    draw = random.Random(1)

    def showers(port):
        starts = [4 * draw.randrange(16000) for _ in range(5)]
        return [build.hit(channel, start + 8 * channel * port, 100) for start in starts for channel in range(8)]

    frames = [build.frame(n, [build.Stream(3, {port: showers(port) for port in (1, 2)})]) for n in range(200)]
    data = evio2arrow.convert(build.write(tmp_path / "a.evio", build.sro_bytes(frames)), tmp_path / "data")
    with pytest.warns(UserWarning, match="2 groups of channels do not fire together"):
        found = data.calibrate().drop_nulls()
    assert found.select("port", "group_id").unique().sort("port").rows() == [(1, 1), (2, 2)]
    np.testing.assert_allclose(found["t_offset_ns"], 8 * (found["channel"] - 3.5) * found["port"], atol=0.1)


def test_showers_that_reach_only_neighbours_do_not_bend_a_long_detector(tmp_path):
    draw = random.Random(2)
    delays = [draw.uniform(0, 80) for _ in range(160)]

    def frame(number):
        ports = {port: [] for port in range(1, 11)}
        for start, first in [(draw.uniform(10, 65000), draw.randrange(155)) for _ in range(10)]:
            for strip in range(first, first + 6):
                ports[strip // 16 + 1].append(build.hit(strip % 16, int(draw.gauss(start + delays[strip], 1.5)), 99))
        return build.frame(number, [build.Stream(3, ports)])

    raw = build.write(tmp_path / "a.evio", build.sro_bytes([frame(number) for number in range(400)]))
    found = evio2arrow.convert(raw, tmp_path / "data").calibrate()
    error = found["t_offset_ns"].to_numpy() - delays + np.mean(delays)
    assert rms(error) < 1
    assert abs(error / found["uncertainty_ns"].to_numpy()).max() < 4


@pytest.mark.filterwarnings("ignore::evio2arrow.DataWarning")
@pytest.mark.parametrize(
    "changes",
    [{"layout": "capture"}, {"layout": "split_frames"}, {"faults": (Fault("restart", 200), Fault("lost", 50, 60))}],
    ids=["capture", "split frames", "restart"],
)
def test_runs_that_are_not_clean(tmp_path, changes):
    scenario = replace(QUIET, **changes)
    found = errors(converted(tmp_path, scenario).calibrate(), scenario)
    assert len(found) == 48
    assert rms(found["error"]) < 0.3


@pytest.mark.filterwarnings("ignore::evio2arrow.DataWarning")
def test_a_copy_of_a_file_adds_no_pairs(tmp_path):
    before = converted(tmp_path, replace(QUIET, n_stripes=1, container="v6")).calibrate()
    write_run(tmp_path / "again", replace(QUIET, n_stripes=1, container="lz4"))
    shutil.move(next((tmp_path / "again").iterdir()), copy := tmp_path / "sro_000791.evio.00001")
    assert evio2arrow.convert(copy, tmp_path / "data").calibrate().equals(before)


def test_a_hot_channel_is_calibrated_unless_it_is_excluded(tmp_path):
    scenario = replace(QUIET, hits_per_frame=100, planted_rates={(7, 2, 5): 100})
    data = converted(tmp_path, scenario)
    assert abs(errors(data.calibrate(), scenario).filter(port=2, channel=5)["error"].item()) < 1
    lacking = data.calibrate(rocs=7, exclude="hot").filter(pl.col("t_offset_ns").is_null())
    assert lacking.select(ADDRESS).rows() == [(7, 2, 5)]


def test_it_reads_only_what_it_needs_and_holds_a_bounded_sample(tmp_path, monkeypatch):
    scenario = replace(QUIET, crates=SMALL[:1], n_frames=1500, hits_per_frame=500)
    data = converted(tmp_path, scenario)
    rough = data.find_offsets(precision_ns=0.5)
    assert rough.n_read_frames < rough.n_frames / 2 == 750
    monkeypatch.setattr(sample, "MAX_HITS", 100_000)
    monkeypatch.setattr(offsets, "_estimate", checking_size(offsets._estimate, 100_000))
    fine = data.find_offsets(precision_ns=0.01)
    assert fine.n_read_frames == 1500
    assert rms(errors(pl.DataFrame(fine.table), scenario)["error"]) < 0.3


def checking_size(estimate, most):
    def checked(groups, hits):
        assert len(hits.channel) <= most
        return estimate(groups, hits)

    return checked


@pytest.mark.parametrize("name", ["offsets.csv", "offsets.parquet", "offsets.json"])
def test_the_saved_file_is_a_calibration(cli, quiet, name):
    assert cli("calibrate", quiet.path, "-o", name, "--frames", "0-299").stdout.count("in 300 of 300 frames") == 1
    with pytest.warns(UserWarning, match="no t_offset_ns for 32 of the 80"):
        events = quiet.coincidences(calibration=name, window_ns=16, min_hits=12)
    assert len(events) > 0.98 * len(set(true_showers(QUIET)["shower"].to_pylist()))


def test_a_pipe_gets_the_rows_and_too_few_hits_give_none(cli, quiet):
    result = cli("calibrate", quiet.path, "--min-charge", 8000, "--frames", 3)
    assert pl.read_csv(result.stdout.encode())["t_offset_ns"].null_count() == 80
    assert "0 of 80 channels" in result.stderr


@pytest.mark.parametrize("options", [{"window_ns": 0}, {"precision_ns": "a"}, {"min_charge": -1}, {"rocs": 99}])
def test_a_wrong_argument_is_refused(quiet, options):
    with pytest.raises(Evio2ArrowError):
        quiet.calibrate(**options)
