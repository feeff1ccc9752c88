"""Writes flat rows as JSON lines or as Parquet, holding only a few at a time."""

import importlib.util
import io
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from asz_collector.core.clock import rfc3339
from asz_collector.core.errors import AszError
from asz_collector.exports.rows import Type
from asz_collector.queries.types import Json

# The limits of one Parquet row group.
GROUP_ROWS, GROUP_CHARACTERS = 20_000, 8 << 20


def check_installed(chosen: str) -> None:
    if chosen == "parquet" and not importlib.util.find_spec("pyarrow"):
        raise AszError("Parquet needs the extra `parquet`: pip install 'asz[parquet]'")


def json_lines(rows: Iterable[Json], columns: Mapping[str, Type]) -> Iterator[bytes]:
    times = [name for name, type_ in columns.items() if type_ == "time"]
    return (msgspec.json.encode(row | {name: rfc3339(row[name]) for name in times}) + b"\n" for row in rows)


def parquet(rows: Iterable[Json], columns: Mapping[str, Type]) -> Iterator[bytes]:
    import pyarrow
    import pyarrow.parquet

    types = {
        "text": pyarrow.string(),
        "integer": pyarrow.int64(),
        "number": pyarrow.float64(),
        "boolean": pyarrow.bool_(),
        "time": pyarrow.timestamp("ms", "UTC"),
    }
    schema = pyarrow.schema((name, types[type_]) for name, type_ in columns.items())
    written = io.BytesIO()
    with pyarrow.parquet.ParquetWriter(written, schema, compression="zstd") as writer:
        for group in _groups(rows):
            writer.write_table(pyarrow.Table.from_pylist(group, schema))
            # The writer tracks its own position, so the buffer can be emptied.
            yield written.getvalue()
            written.seek(0)
            written.truncate()
    yield written.getvalue()


def _groups(rows: Iterable[Json]) -> Iterator[list[Json]]:
    group, size = [], 0
    for row in rows:
        group.append(row)
        size += sum(len(it) for it in row.values() if isinstance(it, str))
        if len(group) >= GROUP_ROWS or size >= GROUP_CHARACTERS:
            yield group
            group, size = [], 0
    if group:
        yield group
