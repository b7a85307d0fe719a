import pytest

import evio2arrow
from evio2arrow import dumps
from evio2arrow.errors import NotInDataError
from tests.build import DATA


def test_a_dataset_dumps_its_frames_and_returns_their_paths(run791, tmp_path):
    paths = run791.dump(tmp_path, "zarr", file_name="x", prefix_hostname=False, last_frame=1)
    assert paths == [tmp_path / "x.00000000.zarr", tmp_path / "x.00000001.zarr"]
    assert [dumps.read(path).metadata["frame"] for path in paths] == [0, 1]


def test_a_dataset_of_kotekans_frames_has_none_to_dump(tmp_path):
    data = evio2arrow.convert(DATA / "dumps/asdf_n2", tmp_path / "n2.parquet")
    with pytest.raises(NotInDataError, match="has no EVIO frames"):
        data.dump(tmp_path / "out", "asdf")
