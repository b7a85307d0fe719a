"""Python values as SQL. They go into the text, as bound parameters make DuckDB import pandas and cannot be in views."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa

TYPES = {pa.int64(): "BIGINT", pa.int32(): "INTEGER", pa.string(): "VARCHAR"}


def literal(value: str | float | bool | Iterable[Any] | None) -> str:
    if isinstance(value, str):
        return "'" + value.replace("'", "''") + "'"
    if isinstance(value, Iterable):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, float):
        return f"'{value}'::DOUBLE"
    return "NULL" if value is None else f"({value})"


def numbers(values: Iterable[float | None], kind: str = "BIGINT") -> str:
    """A list. As one string it is parsed twenty times as fast."""
    return f"('[{', '.join('NULL' if value is None else str(value) for value in values)}]'::{kind}[])"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def file_pattern(path: str) -> str:
    """DuckDB takes every path for a glob."""
    return "".join(f"[{letter}]" if letter in "[*?" else letter for letter in path)


def constant_rows(columns: Mapping[str, str], rows: Sequence[Sequence[Any]]) -> str:
    """A query that gives these rows. `columns` has each one's SQL type."""
    lists = []
    for place, (name, kind) in enumerate(columns.items()):
        values = [row[place] for row in rows]
        if kind == "VARCHAR":
            texts = {text: index for index, text in enumerate(dict.fromkeys(values), 1)}
            lists.append(f"({literal(texts)}::VARCHAR[])[unnest({numbers(map(texts.get, values))})] AS {name}")
        else:
            lists.append(f"unnest({numbers(values, kind)}) AS {name}")
    return "SELECT " + ",\n    ".join(lists)


def no_rows(schema: pa.Schema, more: Mapping[str, str]) -> str:
    """A query with the schema's columns and more, and no rows."""
    kinds = sql_types(schema) | dict(more)
    return f"SELECT {', '.join(f'NULL::{kind} AS {name}' for name, kind in kinds.items())} WHERE false"


def sql_types(schema: pa.Schema) -> dict[str, str]:
    return {field.name: TYPES.get(field.type) or f"{TYPES[field.type.value_type]}[]" for field in schema}
