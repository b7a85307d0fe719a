"""A few small tables and a note in one file. It is a zip archive, so a torn one does not read."""

import io
import json
import zipfile
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

NOTE = "note.json"
UNREADABLE = (zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError)


def pack(note: object, tables: Mapping[str, pa.Table]) -> memoryview:
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as bundle:
        bundle.writestr(NOTE, json.dumps(note))
        for name, table in tables.items():
            sink, options = (
                pa.BufferOutputStream(),
                pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False),
            )
            with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
                writer.write(table)
            bundle.writestr(name, memoryview(sink.getvalue()).cast("B"))
    return data.getbuffer()


def unpack(data: memoryview) -> tuple[Any, dict[str, pa.Table]]:
    with zipfile.ZipFile(io.BytesIO(data)) as bundle:
        names = [name for name in bundle.namelist() if name != NOTE]
        options = pa.ipc.IpcReadOptions(use_threads=False)
        tables = {name: pa.ipc.open_stream(bundle.read(name), options=options).read_all() for name in names}
        return json.loads(bundle.read(NOTE)), tables
