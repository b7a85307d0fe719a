"""What we write is what the specification says, as stock asdf, zarr and xarray see it."""

import json
import tempfile

import asdf
import numpy as np
import pytest
import xarray
import zarr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from evio2arrow import dumps
from evio2arrow.dumps import zarr_write
from evio2arrow.errors import UsageError

pytestmark = pytest.mark.filterwarnings("error")

ALWAYS = {"telescope_name": "CHORDTelescope", "seq_length_nsec": 5120, "gps_time_enabled": True}
CHORD = ALWAYS | {"chord_metadata_version": [1, 0], "name": "counts", "type": "int32"}
OPTIONAL = {
    "dim_scalings": [16, 1],
    "coarse_freq": [1536, 1537],
    "freq_upchan_factor": [2, 2],
    "freq_upchan_index": [0, 1],
    "fpga_seq_num": 0,
    "fpga_seq_time_nsec": 1767251200000000123,
    "time_downsampling_fpga": 2,
}
EXTRA = {
    "timestamp": 2**63 - 1,
    "fields": ["N", "y", "010", "null", ""],
    "no": 'é"\\\n😀',
    "x": 1e20,
    "e": [],
}
RAMP = np.arange(120).reshape(20, 6)
ARRAYS = {
    **{name: RAMP.astype(name) for name in ["int8", "uint16", "int32", "uint64", "float32", "float64"]},
    "no rows": np.zeros((0, 6), "int32"),
    "no columns": np.zeros((6, 0), "int32"),
    "zeros": np.zeros((4, 8), "float32"),
    "not finite": np.array([np.nan, np.inf, -0.0], "float32"),
    "big-endian": RAMP.astype(">i4"),
    "strided": RAMP.astype("int16").reshape(4, 5, 6).T[::2],
}


def stock_asdf(path, **options):
    with asdf.open(path, lazy_load=False, validate_checksums=True, **options) as file:
        return dict(file["00000010"])


def assert_same(actual, expected):
    assert_array_equal(np.asarray(actual), expected.astype(expected.dtype.newbyteorder("=")), strict=True)


@pytest.mark.parametrize("data", ARRAYS.values(), ids=ARRAYS)
def test_all_readers_get_the_same_array(chord, write, data):
    frame = chord(data)
    file, store = write(frame, "asdf"), write(frame, "zarr")
    assert_same(stock_asdf(file)["counts"], data)
    assert_same(zarr.open_group(store, mode="r", use_consolidated=False)["counts"][...], data)
    labelled = xarray.open_zarr(store, chunks=None)["counts"]
    assert_same(labelled.values, data)
    for path in (file, store):
        dump = dumps.read(path)
        assert_same(dump.arrays["counts"], data)
        assert (dump.frame, dump.notes) == (10, ())
        assert dump.dim_names["counts"] == labelled.dims == tuple(frame.dim_names)


@pytest.mark.parametrize(("optional", "extra"), [({}, {}), (OPTIONAL, EXTRA)])
def test_entries_and_attributes_are_those_of_the_specification(chord, write, optional, extra):
    frame = chord(buffer_name="host_upchan_buffer", extra=extra, **optional)
    group = stock_asdf(write(frame, "asdf"))
    assert group.pop("upchan").shape == (40, 6)
    assert group == CHORD | {"dim_names": ["T", "N"], "dim_scalings": [1, 1]} | optional | extra
    attributes = dict(zarr.open_group(write(frame, "zarr"), mode="r").attrs)
    assert attributes == CHORD | optional | extra
    assert (repr(group["gps_time_enabled"]), repr(attributes["gps_time_enabled"])) == ("True", "1")


@pytest.mark.parametrize("consolidated", [True, False])
def test_names_of_a_dimension_are_its_coordinates_in_xarray(chord, write, consolidated):
    names = ["roc", "é", "", "t_ns", "10", "charge"]
    store = write(chord(dim_names=["hit", "field"], extra={"field_names": names, "hit_names": ["too few"]}), "zarr")
    labelled = xarray.open_zarr(store, chunks=None, consolidated=consolidated)
    assert (list(labelled.coords), labelled["field"].values.tolist()) == (["field"], names)
    assert_same(labelled["counts"].sel(field="charge").values, chord().data[:, 5])
    dump = dumps.read(store)
    assert (list(dump.arrays), dump.metadata["field_names"], dump.notes) == (["counts"], names, ())


SCALARS = st.integers(-(2**63), 2**63 - 1) | st.text() | st.booleans() | st.floats(-1e308, 1e308)
KEYS = st.text("abNy_01é", min_size=1, max_size=5)


@settings(derandomize=True, max_examples=60, deadline=None, suppress_health_check=list(HealthCheck))
@given(extra=st.dictionaries(KEYS, SCALARS | st.lists(SCALARS, max_size=4), max_size=4))
def test_extra_metadata_reads_back_exactly(chord, extra):
    with tempfile.TemporaryDirectory() as folder:
        for format in ("asdf", "zarr"):
            path = dumps.DumpTarget(folder, "f", format, level=1).write(chord(extra=extra), 0)
            metadata = dumps.read(path).metadata
            assert repr({key: metadata[key] for key in extra}) == repr(extra)


def test_float16_is_written_in_kotekans_form(chord, write):
    data = np.array([1, -2, 0.5], "float16")
    file, store = write(chord(data), "asdf"), write(chord(data), "zarr")
    with asdf.config_context() as config:
        config.validate_on_read = False
        assert_same(stock_asdf(file)["counts"], data)
    assert zarr.open_group(store, mode="r")["counts"][...].tolist() == [0x3C00, 0xC000, 0x3800]
    for path in (file, store):
        assert_same(dumps.read(path).arrays["counts"], data)


@pytest.mark.parametrize("format", ["asdf", "zarr"])
def test_a_packed_type_comes_back_as_stored_and_unpacks(chord, write, format):
    dump = dumps.read(write(chord(np.array([0x21], "uint8"), type="uint4x2"), format))
    values, dims = dump.unpack("counts")
    assert (dump.arrays["counts"].tolist(), values.tolist(), dims) == ([0x21], [[1, 2]], ("T", "nibble"))


@pytest.mark.parametrize(("options", "zlib_header"), [({}, b"\x78\xda"), ({"level": 1}, b"\x78\x01")])
def test_codecs_are_zlib_and_blosc_zstd_at_level_nine_unless_told(chord, write, options, zlib_header):
    block = write(chord(), "asdf", **options).read_bytes().split(b"\xd3BLK")[1]
    assert (block[6:10], block[50:52]) == (b"zlib", zlib_header)
    store = write(chord(), "zarr", **options)
    array = json.loads((store / "counts/zarr.json").read_text())
    expected = {"cname": "zstd", "clevel": options.get("level", 9), "shuffle": "bitshuffle", "typesize": 4}
    assert array["codecs"][1] == {"name": "blosc", "configuration": expected | {"blocksize": 0}}
    assert array["chunk_grid"]["configuration"]["chunk_shape"] == [40, 6]
    assert (store / "counts/c/0/0").read_bytes()[2:4] == b"\x94\x04"  # flags and item size, as in GDAL's


def test_a_block_that_zlib_would_not_shrink_is_raw(chord, write):
    noise = np.random.default_rng(1).integers(0, 256, 200, "uint8")
    assert noise.tobytes() in write(chord(noise), "asdf").read_bytes().split(b"\xd3BLK\x00\x30" + bytes(8))[1]


@pytest.mark.parametrize(
    ("shape", "chunks"),
    [
        pytest.param((1024, 2**20), (1024, 2**20), id="exactly 1 GiB"),
        pytest.param((1025, 2**20), (512, 2**20), id="just over"),
        pytest.param((3500, 2**20), (875, 2**20), id="four pieces"),
        pytest.param((1, 2**30 + 1), (1, 2**30 + 1), id="one row cannot be split"),
    ],
)
def test_the_first_dimension_is_split_above_a_gigabyte(shape, chunks):
    assert zarr_write.chunk_shape(shape, itemsize=1) == chunks


def test_a_row_too_long_for_blosc_is_refused():
    with pytest.raises(UsageError, match="2 GiB"):
        zarr_write.chunk_shape((2, 2**31), itemsize=1)


def test_a_split_store_holds_the_whole_frame(chord, write, monkeypatch):
    monkeypatch.setattr(zarr_write, "SPLIT_BYTES", 400)
    store = write(chord(), "zarr")
    array = zarr.open_group(store, mode="r")["counts"]
    assert array.chunks == (13, 6)
    assert_same(array[...], chord().data)
    assert_same(dumps.read(store).arrays["counts"], chord().data)


NOT_FINITE = np.array([np.nan, np.inf, -np.inf], "float32")


@pytest.mark.parametrize(
    "fields",
    [
        pytest.param({}, id="plain"),
        pytest.param({"eval": np.zeros(0, "float32"), "evec": np.zeros((0, 2), "complex64")}, id="no evec"),
        pytest.param({"weights": NOT_FINITE, "vis": NOT_FINITE.repeat(2).view("complex64")}, id="not finite"),
        pytest.param({"gain": np.array([1j, -2], "complex64")}, id="a true gain that equals evec"),
    ],
)
def test_n2_is_inline_with_the_true_gain(n2, write, fields):
    frame = n2(**fields)
    path = write(frame, "asdf")
    group, dump = stock_asdf(path), dumps.read(path)
    for key in ["vis", "weights", "flags", "eval", "evec", "gain"]:
        for array in (group.pop(key), dump.arrays[key]):
            assert_same(np.asarray(array).view("float32"), getattr(frame, key).ravel().view("float32"))
    scalars = {"emethod": 1, "erms": 2, "n_valid_fpga_ticks": 390625, "freq_id": 4096}
    assert group == dump.metadata == ALWAYS | scalars | {"num_elements": 2, "num_prod": 3}
    assert b"BLK" not in path.read_bytes()


@pytest.mark.parametrize(("erms", "stored"), [(-1.9, -1), (-3.4e38, -(2**31)), (np.nan, -(2**31))])
def test_erms_is_stored_as_an_integer(n2, write, erms, stored):
    assert stock_asdf(write(n2(erms=erms), "asdf"))["erms"] == stored
