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


@pytest.mark.parametrize(
    ("name", "column", "width"), [("charge", "charge", 1), ("charge", "charge", 192), ("time", "t_ns", 100)]
)
def test_a_histogram_takes_a_slot_and_a_bin_width(run791, name, column, width):
    found = run791.hist(name, 9, slot=8, bin_width=width)
    assert set(found.axes[0].widths.round(6)) == {width}
    true = np.bincount(TRUTH.filter(roc=9, port=5)[column] // width, minlength=found.axes[0].size)
    assert found.values().tolist() == true.tolist()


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


def test_exported_histograms_have_their_binning_a_title_and_units(cli, run791, tmp_path):
    assert cli("export", run791.path, "-o", "a.root", "--charge-bin-width", 16, "--time-bin-width", 2048).exit_code == 0
    with uproot.open(tmp_path / "a.root") as file:
        for name, column, width, n_bins in (("charge", "charge", 16, 512), ("time", "t_ns", 2048, 32)):
            true = np.bincount(TRUTH.filter(roc=7)[column] // width, minlength=n_bins)
            assert file[f"roc7/{name}"].values().tolist() == true.tolist()
        names = ("roc7/charge", "roc7/time", "rate", "hits_per_frame")
        assert [(file[name].title, file[name].member("fYaxis").member("fTitle")) for name in names] == [
            ("Charge: Run 791, ROC 7", "Hits per 16 ADC counts"),
            ("Time in frame: Run 791, ROC 7", "Hits per 2,048 ns"),
            ("Hit rate: Run 791", "Hit rate [Hz]"),
            ("Hits per frame: Run 791", "Frames"),
        ]
        assert [file["roc7/occupancy"].member(f"f{axis}axis").member("fTitle") for axis in "XYZ"] == [
            "Port",
            "Channel",
            "Hits",
        ]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-o", "a.root", "--time-bin-width", "6"], "in steps of 4"),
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
