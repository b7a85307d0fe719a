"""Simulated frames, written by the libraries under kotekan's stages, read as their truth.json says."""

import json
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from evio2arrow import dumps
from evio2arrow.errors import NotInDataError, UsageError

SAMPLES = Path(__file__).parents[1] / "data" / "dumps"
REAL = Path(__file__).parents[3] / "shared" / "samples" / "dumps" / "real_kotekan_2023"
TIMES_AS_FLOATS = ("zarr_gdal39", "zarr_v2")


def cases(having):
    return [
        pytest.param(file.parent / name, truth, id=f"{file.parent.name}/{name}")
        for file in sorted(SAMPLES.glob("*/truth.json"))
        for name, truth in json.loads(file.read_text()).items()
        if having in truth
    ]


@pytest.mark.parametrize(("path", "truth"), cases(having="metadata"))
def test_frame_and_metadata(path, truth):
    dump, expected = dumps.read(path), dict(truth["metadata"])
    if path.parent.name.startswith(TIMES_AS_FLOATS):
        time_ns = pytest.approx(expected["fpga_seq_time_nsec"], abs=256)  # the spacing of floats there
        expected["fpga_seq_time_nsec"] = time_ns
        assert "fpga_seq_time_nsec" in dump.notes[0]
    assert (dump.frame, dump.metadata) == (truth["frame"], expected)
    assert dump.metadata["gps_time_enabled"] is True
    assert not any(isinstance(value, float) for value in dump.metadata.values())


@pytest.mark.parametrize(("path", "truth"), cases(having="values"))
def test_chord_array(path, truth):
    dump, key = dumps.read(path), truth["array_key"]
    assert dump.dim_names == {key: tuple(truth["dim_names"])}
    assert dump.types == {key: truth["metadata"]["type"]}
    assert_array_equal(dump.arrays[key], np.array(truth["values"], truth["dtype"]), strict=True)


@pytest.mark.parametrize(("path", "truth"), cases(having="unpacked"))
def test_nibbles_unpack_to_complex(path, truth):
    values, dims = dumps.read(path).unpack(truth["array_key"])
    parts = truth["unpacked"]
    assert values.real.tolist() == (parts.get("low_nibble") or parts["real_high_nibble"])
    assert values.imag.tolist() == (parts.get("high_nibble") or parts["imag_low_nibble"])
    assert list(dims) == truth["dim_names"]


@pytest.mark.parametrize(("path", "truth"), cases(having="arrays"))
def test_n2_arrays_come_without_the_false_gain(path, truth):
    dump = dumps.read(path)
    assert set(dump.arrays) == {"vis", "weights", "flags", "eval", "evec"}
    assert "gain is absent" in dump.notes[0]
    for key, array in dump.arrays.items():
        assert array.dtype == ("complex64" if key in ("vis", "evec") else "float32")
        assert_array_equal(array.view("float32"), np.array(truth["arrays"][key], "float32").ravel())
    evec, dims = dump.unpack("evec")
    assert (evec.shape, dims) == ((truth["not_in_file"]["num_ev"], 4), ("ev", "element"))
    with pytest.raises(NotInDataError, match="no array 'gain'"):
        dump.unpack("gain")


@pytest.mark.skipif(not REAL.exists(), reason="the real file is not ours to ship")
def test_a_real_file_with_a_blosc_block():
    [(name, truth)] = json.loads((REAL / "truth.json").read_text()).items()
    dump = dumps.read(REAL / name)
    assert_array_equal(dump.arrays["buffer"], np.array(truth["values"], "float16"), strict=True)
    assert dump.arrays["dish_index"].tolist() == truth["dish_index"]
    assert dump.dim_names == {"buffer": ("Fbar",), "dish_index": ("dim_0", "dim_1")}


@pytest.mark.parametrize(
    ("types", "expected"),
    [
        (["uint1x8"], [1, 0, 0, 0, 1, 1, 1, 1]),
        (["uint4x2"], [1, 15]),
        (["int4x2", "int4p4"], 1 - 1j),
        (["int4x2_swapped_withoffset", "int4x2chime", "int4p4chime"], 7 - 7j),
    ],
)
def test_the_byte_f1_under_each_packed_type(types, expected):
    for name in types:
        assert dumps.unpack(np.array([0xF1], "uint8"), name).tolist() == [expected]


@pytest.mark.parametrize(("dtype", "name"), [("uint8", "uint8"), ("int32", "int4x2")])
def test_only_packed_bytes_unpack(dtype, name):
    with pytest.raises(UsageError):
        dumps.unpack(np.zeros(2, dtype), name)
