"""The cache of `stats`."""

import polars as pl
import pytest

import evio2arrow
from tests import build
from tests.build import DATA

STRIPES = sorted((DATA / "run791").iterdir())
TRUTH = pl.read_parquet(DATA / "run791_truth.parquet")


def true_hits(n_stripes):
    return TRUTH.filter(pl.col("frame") % 4 < n_stripes).height


@pytest.fixture
def data(tmp_path):
    return evio2arrow.convert(STRIPES[0], tmp_path / "out")


def test_the_second_time_runs_no_query(data, monkeypatch):
    first = data.stats()
    monkeypatch.setattr("duckdb.connect", None)
    assert (data.stats().charge_hist == first.charge_hist).all()


def test_a_result_is_never_stale(data, tmp_path):
    assert data.stats().n_hits == true_hits(1)
    evio2arrow.convert(STRIPES[1], data.path)
    assert data.stats().n_hits == true_hits(2)
    assert data.stats(file=STRIPES[0].name).n_hits == true_hits(1)
    assert data.stats(rate_bins=3).rate_counts.shape[-1] == 3
    other = build.write(tmp_path / STRIPES[1].name, build.block([build.frame(1, [build.Stream(7, {1: [5]})])]))
    evio2arrow.convert(other, data.path, overwrite=True)
    assert data.stats().n_hits == true_hits(1) + 1


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:200] + bytes(50) + data[250:]]
)
def test_a_damaged_cache_is_made_again(data, tmp_path, damage):
    data.stats()
    (cached,) = (tmp_path / "out" / "_cache").iterdir()
    cached.write_bytes(damage(cached.read_bytes()))
    assert data.stats().charge_hist.sum() == true_hits(1)


def test_a_dataset_that_cannot_take_a_cache_does_without(data, tmp_path):
    (tmp_path / "out" / "_cache").touch()
    assert data.stats().n_hits == true_hits(1)
