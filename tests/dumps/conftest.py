import shutil
from pathlib import Path

import numpy as np
import pytest

from evio2arrow import dumps

SAMPLES = Path(__file__).parents[1] / "data" / "dumps"
TELESCOPE = {"telescope_name": "CHORDTelescope", "seq_length_nsec": 5120, "gps_time_enabled": True}


@pytest.fixture
def chord():
    """Make a CHORD frame of this data, with other fields as given."""

    def make(data=None, **fields):
        data = np.arange(240, dtype="int32").reshape(40, 6) if data is None else data
        defaults = {"name": "counts", "dim_names": ["T", "N", "y", "D"][: data.ndim]}
        return dumps.ChordFrame(data=data, **(TELESCOPE | defaults | fields))

    return make


@pytest.fixture
def n2():
    """Make an N2 frame of two elements and one eigenvector, with other fields as given."""

    def make(**fields):
        defaults = {
            "vis": np.array([1, 0.1 - 2e-7j, 3e10], "complex64"),
            "weights": np.array([1e10, 0.3, 0], "float32"),
            "flags": np.array([1, 0], "float32"),
            "eval": np.array([12.5], "float32"),
            "evec": np.array([[1j, -2]], "complex64"),
            "gain": np.array([5 + 6j, 7 - 8j], "complex64"),
        }
        scalars = {"emethod": 1, "erms": 2.75, "n_valid_fpga_ticks": 390625, "freq_id": 4096}
        return dumps.N2Frame(**(TELESCOPE | defaults | scalars | fields))

    return make


@pytest.fixture
def write(tmp_path):
    """Write one frame as `f.<counter>.<format>`, and return its path."""

    def write(frame, format, counter=10, **options):
        return dumps.DumpTarget(tmp_path, "f", format, prefix_hostname=False, **options).write(frame, counter)

    return write


@pytest.fixture
def sample(tmp_path):
    """Copy a sample to where a test may damage it."""

    def copy(name):
        source = SAMPLES / name
        return Path((shutil.copytree if source.is_dir() else shutil.copy)(source, tmp_path / source.name))

    return copy
