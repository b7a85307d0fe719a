import numpy as np
import polars as pl
import pytest
import uproot

import evio2arrow
from tests.build import COLUMNS, DATA, rows_of

TRUTH = pl.read_parquet(DATA / "run791_truth.parquet").select(pl.col(COLUMNS).cast(pl.Int64))


@pytest.mark.parametrize("place", [{}, {"roc": 7}, {"roc": 9, "port": 5}, {"roc": 7, "port": 1, "channel": 0}], ids=str)
def test_histograms_count_the_true_hits(run791, place):
    hits = TRUTH.filter(True, **place)
    for name, column in (("charge", "charge"), ("time", "t_ns")):
        found = run791.hist(name, **place)
        assert found.values().tolist() == np.histogram(hits[column], found.axes[column].edges)[0].tolist()
    assert run791.hist("occupancy", **place).sum() == hits.height > 0
    rate, live_s = run791.hist("rate", **place, rate_bins=1), run791.stats().checks.n_frames * 65536e-9
    assert (rate.values()[0], rate.variances()[0]) == pytest.approx((hits.height / live_s, hits.height / live_s**2))


def test_axes_are_labelled_and_addressed_by_value(run791):
    occupancy = run791.hist("occupancy")
    assert occupancy.axes.label == ("ROC", "Port", "Channel")
    assert occupancy[25j, 3j, 2j] == TRUTH.filter(roc=25, port=3, channel=2).height > 0
    assert run791.hist("hits_per_frame").sum() == run791.frames.collect().height


@pytest.mark.parametrize(
    ("words", "cause"),
    [(["mass"], "no histogram"), (["charge", 8], "no ROC 8"), (["hits_per_frame", 7], "whole run")],
)
def test_what_does_not_exist_is_refused(run791, words, cause):
    with pytest.raises(evio2arrow.Evio2ArrowError, match=cause):
        run791.hist(*words)


def test_a_root_file_has_the_histograms_and_the_chosen_hits(cli, run791, tmp_path):
    assert cli("export", run791.path, "-o", "a: b.root", "--per", "port", "--frames", "3,5-7,6").exit_code == 0
    with (tmp_path / "a: b.root").open("rb") as stream, uproot.open(stream) as file:
        assert file["roc9/port5/charge"].values().tolist() == run791.hist("charge", 9, 5).values().tolist()
        assert file["roc7/time"].axis().member("fTitle") == "Time in the frame [ns]"
        assert file["occupancy"].values().sum() == TRUTH.height
        assert file["hits"].classname == "TTree"
        hits = pl.DataFrame(file["hits"].arrays(library="np"))
    assert rows_of(hits) == rows_of(TRUTH.filter(pl.col("frame").is_in([3, 5, 6, 7])))
    assert (hits["time_ns"] == hits["timestamp"] + hits["t_ns"]).all()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-o", "a.txt"], "end in .root"),
        (["-o", "a.root", "--frames", "5000"], "no frame 5000"),
        (["-o", "a.root", "--frames", "1;DROP"], "such as"),
        (["-o", "a.root", "--per", "wire"], "not per"),
        (["-o", "absent/a.root"], "cannot be written"),
    ],
)
def test_a_refused_export_leaves_nothing(cli, run791, tmp_path, words, cause):
    result = cli("export", run791.path, *words)
    assert (result.exit_code, cause in result.stderr, list(tmp_path.iterdir())) == (2, True, [])
