import subprocess
import sys

import pytest

from evio2arrow import dumps
from evio2arrow.errors import InputError


@pytest.mark.parametrize(
    ("name", "parts"),
    [
        ("cx1_voltage.00000010.asdf", ("cx1_voltage", 10, "asdf")),
        ("a.jlab.org_x.00000001.asdf.123456789.zarr", ("a.jlab.org_x.00000001.asdf", 123456789, "zarr")),
        ("x.0000001.asdf", None),
        ("x.000000001.asdf", None),
        (".00000001.asdf", None),
        ("x.00000001.asdf.tmp", None),
        ("._x.00000001.asdf", None),
        ("truth.json", None),
    ],
)
def test_names_parse_from_the_right(name, parts):
    assert dumps.parse_name(name) == parts
    assert parts is None or str(dumps.DumpName(*parts)) == name


def test_a_folder_is_split_into_series_in_counter_order(tmp_path):
    for name in ["a.100000000.asdf", "a.99999999.asdf", "a.00000003.zarr", "b.00000000.asdf", "notes.txt"]:
        (tmp_path / name).touch()
    counters = {key: [name.counter for name in names] for key, names in dumps.find_series(tmp_path).items()}
    assert counters == {("a", "asdf"): [99999999, 100000000], ("a", "zarr"): [3], ("b", "asdf"): [0]}
    with pytest.raises(InputError, match="nowhere"):
        dumps.find_series(tmp_path / "nowhere")


def test_without_the_extra_the_package_imports_and_reading_says_what_to_install():
    program = """
import sys
sys.modules.update(dict.fromkeys(["asdf", "zarr", "numcodecs", "yaml"]))
from evio2arrow import dumps
print(dumps.parse_name("a.00000007.zarr").counter)
dumps.read("a.00000007.asdf")
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "7\n"
    assert "pip install '.[dumps]'" in result.stderr


@pytest.mark.parametrize("source", ["series", "series/cx1_voltage.00000000.h5"])
def test_kotekans_hdf5_dumps_are_refused_by_name(cli, tmp_path, source):
    (tmp_path / "series").mkdir()
    (tmp_path / "series/cx1_voltage.00000000.h5").write_bytes(b"\x89HDF\r\n\x1a\n" + bytes(200))
    result = cli("convert", source, "-o", "out")
    assert (result.exit_code, len(result.stderr.splitlines()), "HDF5" in result.stderr) == (2, 1, True)
