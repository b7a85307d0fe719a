"""What zarr-python, xarray and Python asdf write reads as the array that they were given."""

import gzip
import json
import os
import resource
import subprocess
import sys
import tracemalloc

import asdf
import numcodecs
import numpy as np
import pytest
import xarray
import zarr
from numpy.testing import assert_array_equal
from zarr.codecs import BloscCodec, BytesCodec, Crc32cCodec, GzipCodec, TransposeCodec, ZstdCodec

from evio2arrow import dumps
from evio2arrow.errors import InputError

V2, SHARDS = {"zarr_format": 2}, {"shards": (4, 6)}
OPTIONS = {
    "default": {},
    "gzip": {"compressors": GzipCodec()},
    "blosc": {"compressors": BloscCodec()},
    "raw": {"compressors": None},
    "big-endian": {"serializer": BytesCodec(endian="big")},
    "v2 keys": {"chunk_key_encoding": {"name": "v2"}},
    "checksum": {"compressors": [ZstdCodec(), Crc32cCodec()]},
    "transposed": {"filters": TransposeCodec(order=(1, 0))},
    "shards": SHARDS,
    "gzip shards": SHARDS | {"compressors": GzipCodec()},
    "index first": {"shards": {"shape": (4, 6), "index_location": "start"}},
    "v2": V2,
    "v2 blosc": V2 | {"compressors": numcodecs.Blosc()},
    "v2 gzip": V2 | {"compressors": numcodecs.GZip()},
    "v2 zlib, columns first": V2 | {"compressors": numcodecs.Zlib(), "order": "F"},
    "v2 raw": V2 | {"compressors": None},
}
FILLS = {"float32": np.nan, "float64": -np.inf, "int16": -7, "complex64": complex(np.nan, 2)}


@pytest.fixture
def store(tmp_path):
    return tmp_path / "f.00000000.zarr"


def write_array(store, data, zarr_format=3, **options):
    group = zarr.open_group(store, mode="w", zarr_format=zarr_format)
    group.create_array("a", shape=data.shape, dtype=data.dtype, **{"chunks": (2, 3)} | options)[...] = data


def assert_same_bits(actual, expected):
    assert (actual.dtype, actual.shape, actual.tobytes()) == (expected.dtype, expected.shape, expected.tobytes())


@pytest.mark.parametrize("dtype", FILLS)
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_omitted_chunks_hold_the_fill_value_under_the_usual_options(store, options, dtype):
    data = np.arange(45).reshape(9, 5).astype(dtype)
    data[2:8] = FILLS[dtype]  # half a shard, and a whole one
    write_array(store, data, fill_value=FILLS[dtype], **options)
    assert_same_bits(dumps.read(store).arrays["a"], data)


def test_gdal_omits_zeros_under_nan_in_version_2_too(sample):
    store = sample("zarr_v2_legacy/counts.00000000.zarr")
    document = store / "counts/.zarray"
    document.write_text(json.dumps(json.loads(document.read_text()) | {"dtype": "<f4", "fill_value": "NaN"}))
    (store / "counts/0.0").unlink()
    assert_same_bits(dumps.read(store).arrays["counts"], np.zeros((16, 8), "float32"))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("zarr_format", [2, 3])
def test_an_xarray_dataset_reads_with_its_coordinates(store, zarr_format):
    packed, blank = np.array([[0x21, 0x43]], "uint8"), np.full((1, 2), np.nan)
    coordinates = {"F": [1.5], "P": ["x", "y"]}
    xarray.Dataset({"E": (("F", "P"), packed)}, coordinates, {"type": "uint4x2"}).to_zarr(
        store, zarr_format=zarr_format
    )
    dump = dumps.read(store)
    assert dump.types == {"E": "uint4x2", "F": "float64"}
    assert dump.unpack("E")[0].tolist() == [[[1, 2], [3, 4]]]
    scaled = {"S": {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -1}}
    dataset = xarray.Dataset({"W": (("F", "P"), blank), "S": ("P", [1.0, 2.5])})
    dataset.to_zarr(store, mode="w", zarr_format=zarr_format, encoding=scaled)
    dump = dumps.read(store)
    assert_same_bits(dump.arrays["W"], blank)
    assert (dump.arrays["S"].tolist(), "scale_factor of 0.5" in dump.notes[0]) == ([2, 5], True)


@pytest.mark.filterwarnings("ignore")
def test_our_dump_of_zeros_survives_a_copy_by_xarray(store, chord, write):
    frame = chord(np.zeros((4, 2), "int32"), extra={"N_names": ["a", "b"]})
    xarray.open_zarr(write(frame, "zarr"), chunks=None).to_zarr(store)
    assert_same_bits(dumps.read(store).arrays["counts"], frame.data)


@pytest.mark.parametrize("name", ["default", "gzip", "checksum", "shards", "index first"])
def test_a_chunk_cut_anywhere_is_refused(store, name):
    write_array(store, np.arange(24, dtype="int8").reshape(4, 6), **OPTIONS[name])
    for length in reversed(range((store / "a/c/0/0").stat().st_size)):
        os.truncate(store / "a/c/0/0", length)
        with pytest.raises(InputError, match="a/c/0/0: "):
            dumps.read(store)


@pytest.mark.parametrize("filters", [None, TransposeCodec(order=(1, 0))], ids=["by us", "by zarr-python"])
@pytest.mark.parametrize(
    ("codec", "compress"), [(GzipCodec(), gzip.compress), (ZstdCodec(), numcodecs.Zstd().encode)], ids=["gzip", "zstd"]
)
def test_a_chunk_never_decodes_to_more_than_it_declares(store, filters, codec, compress):
    write_array(store, np.ones((128, 128)), chunks=(128, 128), compressors=codec, filters=filters)
    dumps.read(store)
    (store / "a/c/0/0").write_bytes(compress(bytes(2**24)))
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match="a/c/0/0: "):
            dumps.read(store)
        assert tracemalloc.get_traced_memory()[1] < 2**22
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"zstd"', '"numcodecs.pickle"', "supported are"),
        ('"crc32c"', '"numcodecs.pickle"', "supported are"),
        ("[4, 6]}}", "[400, 6000]}}", "chunks, over the limit"),
        ("[2, 3]", "[3, 5]", "zarr-python cannot decode it"),
    ],
)
def test_what_a_shard_declares_is_checked(store, old, new, message):
    write_array(store, np.ones((4, 6)), **SHARDS)
    document = store / "a/zarr.json"
    document.write_text(json.dumps(json.loads(document.read_text())).replace(old, new))
    with pytest.raises(InputError, match=message):
        dumps.read(store)


@pytest.mark.parametrize("codec", ["zlib", "bzp2", "lz4"])
def test_compressed_blocks_of_python_asdf(tmp_path, codec):
    data, path = np.arange(4000, dtype="int32"), tmp_path / "f.00000000.asdf"
    pieces = {"compression_block_size": 4096} if codec == "lz4" else {}
    asdf.AsdfFile({"00000000": {"a": data}}).write_to(path, all_array_compression=codec, compression_kwargs=pieces)
    assert_same_bits(dumps.read(path).arrays["a"], data)


def test_the_checksum_of_the_decoded_bytes_is_checked_too(sample):
    path = sample("asdf_python_5_2_zlib/counts.00000000.asdf")
    file = bytearray(path.read_bytes())
    file[file.index(b"\xd3BLK") + 38] ^= 1
    path.write_bytes(file)
    with pytest.raises(InputError, match="does not match its checksum"):
        dumps.read(path)


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the address space")
def test_8_gib_with_no_chunks_is_one_line_where_memory_is_capped(store):
    zarr.open_group(store, mode="w").create_array("a", shape=(2**31,), chunks=(2**24,), dtype="int32")
    result = subprocess.run(
        [sys.executable, "-m", "evio2arrow", "convert", store, "-o", store.with_name("out")],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2_000_000 << 10,) * 2),
        capture_output=True,
        text=True,
    )
    assert (result.returncode, len(result.stderr.splitlines())) == (2, 1), result.stderr
    assert f"{store}: does not fit in memory" in result.stderr


@pytest.mark.parametrize("series", ["asdf_int32_minimal", "zarr_int32_minimal"])
def test_a_macs_side_files_change_nothing(sample, series):
    folder = sample(series)
    before = {key: list(map(str, names)) for key, names in dumps.find_series(folder).items()}
    [names] = before.values()
    arrays = [dumps.read(folder / name).arrays["counts"] for name in names]
    for path in list(folder.rglob("*")):
        path.with_name(f"._{path.name}").write_bytes(b"\0\5\x16\7")
    assert {key: list(map(str, names)) for key, names in dumps.find_series(folder).items()} == before
    assert_array_equal([dumps.read(folder / name).arrays["counts"] for name in names], arrays)
