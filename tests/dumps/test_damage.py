"""A damaged dump raises InputError with file, place and cause; nothing else, and nothing costly."""

import contextlib
import json
import os
import random
import shutil
import tracemalloc

import pytest
import zarr

from evio2arrow import dumps
from evio2arrow.errors import InputError

FILE = "asdf_int32_minimal/counts.00000000.asdf"  # its one block starts at byte 643
N2 = "asdf_n2/cx1_n2.00000000.asdf"
STORE = "zarr_int32_minimal/counts.00000000.zarr"
PYTHON_DUMPS = ["asdf_python_5_2_zlib/counts.00000000.asdf", "zarr_python_zstd/counts.00000000.zarr"]


def assert_refused(path, message, **options):
    with pytest.raises(InputError) as caught:
        dumps.read(path, **options)
    assert str(caught.value).startswith(f"{path}: ")
    assert message in str(caught.value)


def edit_array(store, **changes):
    path = store / "counts/zarr.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def grid(*chunks):
    return {"name": "regular", "configuration": {"chunk_shape": chunks}}


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (FILE, b"#ASDF 1", b"#HDF5 1", "byte 0: not an ASDF file"),
        (FILE, b"#ASDF 1.", b"\x89HDF\r\n\x1a\n", "an HDF5 file"),
        (FILE, b"00000000:", b"frame:", "not a frame dump"),
        (FILE, b'"int32"', b'"int4x2"', "array 'counts': int4x2 should be stored as uint8"),
        (FILE, b"[16, 8]", b"[16, 8", "invalid YAML"),
        (FILE, b"[16, 8]", b"[16000000000, 8]", "does not fill its 512 bytes"),
        (FILE, b"[16, 8]", b"[-16, -8]", "'shape' should list integers"),
        (FILE, b"[32, 4]", b"[4, 64]", "only row-major"),
        (FILE, b'    - "D"\n', b"", "has 2 dimensions, but their names are ['T']"),
        (FILE, b"datatype: int32", b"datatype: object", "'datatype' is 'object'"),
        (FILE, b"source: 0", b"source: other.asdf", "data outside the file is never read"),
        (FILE, b"source: 0", b"source: 1", "block 1 is missing"),
        (FILE, b"5120", b"[&a [1, 1], *a]", "line 29: YAML aliases"),
        (FILE, b"5120", b"[" * 40 + b"]" * 40, "line 29: nested deeper"),
        (FILE, b"seq_length_nsec", b"name", "the key 'name' appears twice"),
        (FILE, b"zlib", b"bzp2", "block 0 at byte 643: compression is"),
        (FILE, b"\x78\xda", b"\x78\xdb", "block 0 at byte 643: the data does not match its checksum"),
        (FILE, (512).to_bytes(8), (2**62).to_bytes(8), "over the limit"),
        (FILE, (512).to_bytes(8), (8).to_bytes(8), "does not decode to the 8 bytes"),
        (N2, b"shape: [2]", b"shape: [3]", "array 'eval': its data does not have the declared shape"),
        (N2, b"12.5", b"twelve", "array 'eval': its data holds items that are not float32"),
        (N2, b"12.5", b"1e+99", "too large for float32"),
        (N2, b"-0.32153818+0i", b"i+i", "is not a complex number"),
        (N2, b"num_prod: 10", b"num_prod: 11", "array 'vis'"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_damaged_file_is_refused(sample, name, old, new, message):
    path = sample(name)
    path.write_bytes(path.read_bytes().replace(old, new))
    assert_refused(path, message)


def test_a_file_cut_anywhere_before_the_end_of_its_block_is_refused(sample):
    path = sample(FILE)
    for length in reversed(range(path.read_bytes().index(b"#ASDF BLOCK INDEX"))):
        os.truncate(path, length)
        assert_refused(path, "cut short" if length >= 6 else "not an ASDF file")


def test_tags_and_references_stay_plain_data(sample):
    path = sample(FILE)
    entry = b'[!!python/object/apply:builtins.len [[1]], {$ref: "other.asdf#/x"}]'
    path.write_bytes(path.read_bytes().replace(b'"CHORDTelescope"', entry))
    assert dumps.read(path).metadata["telescope_name"] == [[[1]], {"$ref": "other.asdf#/x"}]


def test_a_renamed_file_keeps_its_frame_but_a_store_needs_its_name(sample, tmp_path):
    dump = dumps.read(sample(FILE).rename(tmp_path / "x.00000005.asdf"))
    assert (dump.frame, dump.notes) == (0, ("The file is named for frame 5, but holds frame 0.",))
    assert_refused(sample(STORE).rename(tmp_path / "x.zarr"), "only its name gives a store's frame")


def test_a_foreign_gain_that_differs_from_evec_is_kept(sample):
    path = sample(N2)
    path.write_bytes(path.read_bytes().replace(b"0.616612494+0.563550234i", b"0+1i", 1))
    assert "gain" in dumps.read(path).arrays


def test_what_is_no_dump_is_refused(tmp_path):
    assert_refused(tmp_path / "missing.asdf", "No such file")
    assert_refused(tmp_path, "not a Zarr store")
    os.mkfifo(tmp_path / "pipe.asdf")
    assert_refused(tmp_path / "pipe.asdf", "not a regular file")


@pytest.mark.parametrize("name", [FILE, STORE])
def test_max_bytes_bounds_the_arrays(sample, name):
    path = sample(name)
    assert dumps.read(path, max_bytes=512).arrays["counts"].nbytes == 512
    assert_refused(path, "over the limit of 511", max_bytes=511)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"shape": "big"}, "counts/zarr.json: 'shape' should be of type list"),
        ({"shape": [16]}, "need the same rank"),
        ({"shape": [2**30, 8]}, "chunks, over the limit"),
        ({"chunk_grid": grid(0, 8)}, "integers of at least 1"),
        ({"chunk_grid": grid(2**40, 8)}, "over the limit"),
        ({"data_type": "int64"}, "counts/c/0/0: the Blosc header declares 512 decoded bytes"),
        ({"codecs": [{"name": "numcodecs.pickle"}]}, "supported are bytes and blosc"),
        ({"data_type": "string"}, "'data_type' is 'string'"),
        ({"codecs": []}, "where 512 are expected"),
        ({"fill_value": "none"}, "fill value"),
        ({"chunk_key_encoding": {"name": "default", "configuration": {"separator": "/../"}}}, "'separator'"),
    ],
)
def test_a_store_with_wrong_metadata_is_refused(sample, changes, message):
    store = sample(STORE)
    edit_array(store, **changes)
    assert_refused(store, message)


@pytest.mark.parametrize(
    ("key", "length", "message"),
    [
        ("zarr.json", 50, "zarr.json: invalid JSON"),
        ("counts/c/0/0", 0, "counts/c/0/0: cut short"),
        ("counts/c/0/0", 100, "counts/c/0/0: the Blosc header declares 204 stored bytes"),
    ],
)
def test_a_store_with_a_cut_file_is_refused(sample, key, length, message):
    store = sample(STORE)
    os.truncate(store / key, length)
    assert_refused(store, message)


@pytest.mark.parametrize("key", ["zarr.json", "counts", "counts/c", "counts/c/0/0"])
def test_no_link_leads_out_of_a_store(sample, tmp_path, key):
    store = sample(STORE)
    (store / key).symlink_to((store / key).rename(tmp_path / "outside"))
    assert_refused(store, "symbolic link")


def test_a_missing_chunk_is_zeros_from_gdal_but_an_error_in_ours(sample, chord, write):
    store = sample("zarr_int32_split/counts.00000000.zarr")
    whole = dumps.read(store).arrays["counts"].tolist()
    shutil.rmtree(store / "counts/c/1")
    assert dumps.read(store).arrays["counts"].tolist() == whole[:5] + [[0] * 8] * 5 + whole[10:]
    edit_array(store, fill_value=7)
    assert dumps.read(store).arrays["counts"].tolist() == whole[:5] + [[7] * 8] * 5 + whole[10:]
    ours = write(chord(), "zarr")
    (ours / "counts/c/0/0").unlink()
    assert_refused(ours, "counts/c/0/0: the chunk is missing")


def test_declared_lengths_alone_take_no_memory(sample):
    file, store = sample(FILE), sample(STORE)
    file.write_bytes(file.read_bytes().replace((512).to_bytes(8), (2**30).to_bytes(8)))
    edit_array(store, shape=[2**25, 8], chunk_grid=grid(2**24, 8))
    tracemalloc.start()
    try:
        assert_refused(file, "does not decode to")
        assert_refused(store, "Blosc header")
        shutil.rmtree(store / "counts/c")
        assert dumps.read(store).arrays["counts"].shape == (2**25, 8)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", [FILE, N2, STORE, "zarr_v2_legacy/counts.00000000.zarr", *PYTHON_DUMPS, "shards"])
def test_random_damage_raises_nothing_but_input_error(sample, tmp_path, name):
    path, rng = tmp_path / "f.00000000.zarr" if name == "shards" else sample(name), random.Random(5)
    if name == "shards":
        zarr.open_group(path).create_array("a", shape=(4, 6), chunks=(2, 3), shards=(4, 6), dtype="c8")[:3] = 1j
    files = [path] if path.is_file() else sorted(file for file in path.rglob("*") if file.is_file())
    for file in rng.choices(files, k=300):
        good = file.read_bytes()
        at = rng.randrange(len(good))
        file.write_bytes(good[:at] + bytes([rng.choice(b'09-.:[{"*! \n\x00\xff')]) + good[at + 1 :])
        with contextlib.suppress(InputError):
            dumps.read(path)
        file.write_bytes(good)
