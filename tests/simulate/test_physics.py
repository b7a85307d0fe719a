from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import evio2arrow
from evio2arrow.simulate import Fault, Scenario, true_calibration, true_hits, true_showers, true_slices, write_run
from tests.build import rows_of

CHANNEL = ["roc", "port", "channel"]
QUIET = Scenario(n_frames=200, hits_per_frame=200, dcrb_words_per_frame=0)


def hits_of(scenario):
    return pl.DataFrame(true_hits(scenario, epochs=True))


@pytest.fixture(scope="module")
def real():
    return hits_of(Scenario(n_frames=200, real_rates=True, dcrb_words_per_frame=0))


@pytest.mark.parametrize(
    ("roc", "n_cabled", "n_listed", "total", "quantiles"),
    [
        (7, 216, 163, 216, [0.6, 1.1, 2.3, 3.7]),
        (9, 192, 155, 178, [0.6, 1, 1.8, 4.7]),
        (29, 192, 177, 4111, [8.8, 18, 37, 122]),
    ],
)
def test_real_rates_are_those_of_the_published_list(real, roc, n_cabled, n_listed, total, quantiles):
    rates = real.filter(roc=roc).group_by(CHANNEL).len()["len"].to_numpy() / 200
    listed = rates[rates > 0.5]
    assert len(rates) == n_cabled
    assert (len(listed), listed.sum()) == pytest.approx((n_listed, total), rel=0.04)
    assert np.quantile(listed, [0.1, 0.5, 0.9, 1]) == pytest.approx(quantiles, rel=0.15)


def test_real_charges_hold_5_8_bits_and_no_channel_fires_twice(real):
    assert real["charge"].value_counts()["count"].entropy(base=2) == pytest.approx(5.8, abs=0.1)
    assert real["charge"].mode()[0] < real["charge"].min() + 10
    assert not real.select("frame", *CHANNEL, "t_ns").is_duplicated().any()


def test_real_drift_chambers_have_the_published_rates(tmp_path):
    scenario = Scenario(n_frames=4, real_rates=True, n_stripes=1, cut_tails=False)
    data = evio2arrow.convert(write_run(tmp_path, scenario), tmp_path / "out", dcrb=True)
    hits = data.dcrb_hits.collect()
    rates = {roc: n_hits / 4 for roc, n_hits in hits.group_by("roc").len().rows()}
    assert rates == pytest.approx({44: 9500, 53: 9500} | dict.fromkeys((45, 46, 54, 55), 2100), rel=0.05)
    assert not hits.is_duplicated().any()
    assert rows_of(data.hits) == rows_of(true_hits(scenario))


def test_the_true_calibration_lines_up_each_shower_across_frames_and_stripes():
    scenario = replace(QUIET, showers_per_frame=3, shower_rocs=(7, 25), max_delay_ns=5000, gain_spread=0.3)
    hits = pl.DataFrame(true_showers(scenario)).join(pl.DataFrame(true_calibration(scenario)), on=CHANNEL)
    late_ns = hits["timestamp"] + hits["t_ns"] + 2 - hits["t_offset_ns"] - hits["shower_ns"]
    assert (late_ns.abs().max() < 10, abs(late_ns.mean()) < 0.1, set(hits["roc"])) == (True, True, {7, 25})
    showers = (
        hits.filter(pl.col("shower_ns") < 199 * 65536)
        .group_by("shower")
        .agg(
            n_channels=pl.struct(CHANNEL).n_unique(),
            n_frames=pl.col("frame").n_unique(),
            excess=(pl.col("charge") * pl.col("gain")).sum() - pl.col("shower_energy").first(),
        )
    )
    assert set(showers["n_channels"]) == {12}
    assert (500 < showers.height < 700, (showers["n_frames"] == 2).sum() > 10) == (True, True)
    assert showers["excess"].abs().quantile(0.99) < 5
    assert set(rows_of(hits)) < set(rows_of(true_hits(scenario)))


@pytest.mark.parametrize(
    ("fault", "where", "factor"),
    [
        (Fault("silent", 50, 150, roc=7), {"roc": 7}, 0),
        (Fault("silent", 50, 150, roc=7, port=3), {"roc": 7, "port": 3}, 0),
        (Fault("hot", 50, 150, roc=7, port=3, channel=2), {"roc": 7, "port": 3, "channel": 2}, 100),
        (Fault("hot", 50, 150, roc=9), {"roc": 9}, 10),
        (Fault("stop", 50, 150, roc=9, stream=2), {"roc": 9, "stream": 2}, 0),
        (Fault("trip", 50, 150), {"epoch": 0}, 0.02),
    ],
    ids=str,
)
def test_a_fault_changes_the_rate_there_and_then_only(fault, where, factor):
    def counts(scenario):
        hits = hits_of(replace(scenario, hits_per_frame=6000))
        is_struck = pl.all_horizontal(pl.col(name) == value for name, value in where.items())
        n_struck = hits.filter(is_struck, pl.col("frame").is_between(50, 149)).height
        return np.array([n_struck, hits.height - n_struck])

    struck, others = counts(replace(QUIET, faults=(fault,))) / counts(QUIET)
    assert (struck, others) == (pytest.approx(factor, rel=0.25), pytest.approx(1, rel=0.01))


@pytest.mark.parametrize(
    ("fault", "frames", "clocks", "epochs"),
    [
        (Fault("restart", 2), [5, 6, 0, 1], [5, 6, 0, 1], [0, 0, 1, 1]),
        (Fault("clock_restart", 2), [5, 6, 7, 8], [5, 6, 0, 1], [0, 0, 1, 1]),
        (Fault("stuck_clock", 1, 3), [5, 6, 7, 8], [5, 6, 6, 8], [0] * 4),
        (Fault("odd_frame", 1), [5, 1_900_000_000, 7, 8], [5, 6, 7, 8], [0] * 4),
        (Fault("odd_timestamp", 1), [5, 6, 7, 8], [5, 2**34, 7, 8], [0] * 4),
        (Fault("missing", 1, 3), [5, 8], [5, 8], [0, 0]),
    ],
    ids=str,
)
def test_a_fault_sets_counters_clocks_and_epochs(fault, frames, clocks, epochs):
    slices = pl.DataFrame(true_slices(replace(QUIET, n_frames=4, first_frame=5, faults=(fault,))))
    stream = slices.filter(roc=7, stream=1).sort("elapsed_frames")
    assert stream.select("frame", pl.col("timestamp") // 65536, "epoch").rows() == [
        *zip(frames, clocks, epochs, strict=True)
    ]
