"""kotekan's frame dumps: one ASDF file or Zarr store per frame. See docs/dumps.md.

    names         file names, and the series in a folder
    frames        what is written: ChordFrame, N2Frame
    writer        DumpTarget writes one frame; DumpWriter counts them, as kotekan's stages do
    reader        read(), which gives a Dump
    packed        the types that hold several values in a byte
    asdf_write    asdf_read, asdf_tree, asdf_blocks: the ASDF container
    zarr_write    zarr_read, zarr_store, zarr_layout, zarr_library: the Zarr container
    compression   the codecs of both, within limits; blosc
    checked       size limits, and checks on what a file declares

The packages of the `dumps` extra are imported when first needed. The asdf and zarr libraries refuse or
misread most of kotekan's files, and spend milliseconds on each dump with the GIL held. So zarr decodes
only what kotekan never writes, such as shards. The tests use both as independent readers and writers.
"""

from evio2arrow.dumps.frames import ChordFrame, Frame, N2Frame
from evio2arrow.dumps.names import DumpName, Format, find_series, parse_name
from evio2arrow.dumps.packed import unpack
from evio2arrow.dumps.reader import Dump, read
from evio2arrow.dumps.writer import DumpTarget, DumpWriter

__all__ = [
    "ChordFrame",
    "Dump",
    "DumpName",
    "DumpTarget",
    "DumpWriter",
    "Format",
    "Frame",
    "N2Frame",
    "find_series",
    "parse_name",
    "read",
    "unpack",
]
