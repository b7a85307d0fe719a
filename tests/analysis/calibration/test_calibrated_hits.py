import numpy as np
import polars as pl
import pytest

from tests.build import DATA

TRUTH = pl.read_parquet(DATA / "run791_truth.parquet")
ADDRESS = ["roc", "port", "channel"]
OFFSETS_AND_SHIFTS = [(12.5, 13), (-12.5, -12), (-0.6, -1), (None, 0)]


@pytest.fixture
def calibration():
    offsets, shifts = zip(*OFFSETS_AND_SHIFTS, strict=True)
    channels = TRUTH.select(ADDRESS).unique().sort(ADDRESS).head(4)
    return channels.hstack(pl.DataFrame({"t_offset_ns": offsets, "shift": shifts, "gain": [0.5, None, 2.25, 3]}))


@pytest.mark.parametrize("lacking", [(), ("gain", "gain"), ("t_offset_ns", "shift")])
def test_times_and_energies_are_those_of_the_true_hits(run791, calibration, lacking):
    known = calibration.with_columns(**dict.fromkeys(lacking, pl.lit(None, float)))
    true = TRUTH.join(known, ADDRESS, "left")
    time_ns = 4 * true["timestamp"].to_numpy().astype(np.int64) + true["t_ns"].to_numpy() - true["shift"].fill_null(0)
    expected = zip(time_ns, true["charge"] * true["gain"].fill_null(1), true["t_ns"], strict=True)
    query = "SELECT time_ns, energy, t_ns FROM calibrated_hits('known', tick_ns := 4)"
    assert sorted(run791.sql(query, known=calibration.drop(lacking[:1])).rows()) == sorted(expected)


@pytest.mark.filterwarnings("ignore")
def test_the_search_has_the_same_times_and_energies(run791, calibration, tmp_path):
    calibration.write_csv(path := tmp_path / "calibration.csv")
    searched = run791.coincidences(hits=True, min_hits=1, calibration=path).select("time_ns", "energy")
    asked = run791.sql("SELECT time_ns, energy FROM calibrated_hits('known')", known=calibration)
    assert sorted(searched.rows()) == sorted(asked.rows())
