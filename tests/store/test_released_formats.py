"""Datasets as released versions wrote them. Every later release passes this file unchanged.

`format_1` is the first two stripes of the simulated sample run, converted with `--dcrb`.
"""

import shutil

import polars as pl

import evio2arrow
from tests.build import DATA, rows_of


def test_a_dataset_of_format_1_opens_whole(tmp_path):
    data = evio2arrow.open(shutil.copytree(DATA / "format_1", tmp_path / "old"))
    truth = pl.read_parquet(DATA / "run791_truth.parquet").filter(pl.col("frame") % 4 < 2)
    assert data.runs == [791]
    assert rows_of(data.hits) == rows_of(data.sql("FROM hits")) == rows_of(truth)
    assert data.frames.collect()["frame"].sort().to_list() == [n for n in range(96) if n % 4 < 2]
    assert data.ports.filter(module_id=0).collect()["n_words"].sum() == truth.height
    assert data.checks.filter(name="truncated_tail").collect().height == 2
    assert data.dcrb_hits.collect()["roc"].unique().sort().to_list() == [44, 45, 46, 53, 54, 55]
    assert data.stats().occupancy.sum() == truth.height
    assert data.check().ok


def test_a_dataset_of_format_1_takes_further_files(tmp_path):
    data = evio2arrow.convert(DATA / "run791", shutil.copytree(DATA / "format_1", tmp_path / "old"))
    assert rows_of(data.hits) == rows_of(pl.read_parquet(DATA / "run791_truth.parquet"))
