"""Finds what a step did to files, as exactly as its evidence tells."""

import posixpath
from collections.abc import Callable
from typing import Protocol, runtime_checkable

from msgspec.structs import replace

from asz_assembler.model import Step
from asz_assembler.records import Category, Location
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects import dialect_for
from asz_collector.dialects.base import Edit
from asz_collector.dialects.commands import ContentReader
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY


@runtime_checkable
class RecordsFiles(Protocol):
    """A dialect whose results hold whole files, which would be too slow to give with all their other content."""

    recorded_edits: Callable[[Unit, str, tuple[Edit, ...]], tuple[Edit, ...]]


def edits_of(
    step: Step, runtime: str, read: ContentReader, record: Callable[[Location], tuple[Source, Unit]]
) -> list[Edit]:
    """Returns a step's edits, with paths as the request names them. An Edit may hold nothing but its path."""
    dialect = dialect_for(runtime)
    is_read = step.request is not None and step.request.category is Category.READ
    request = read(step.content) if step.content and not is_read else None
    found = request.edits if request else ()
    # A damaged result has no content, and then the request has to do.
    if step.result is not None and (result := read(step.result)):
        source, unit = record(step.result.location)
        if isinstance(dialect, RecordsFiles) and source.shape != SHAPE_TELEMETRY:
            found = dialect.recorded_edits(unit, step.result.part, found)
        elif not is_read:
            found = result.edits or found
    named = step.request.paths if step.request else ()
    if not found and not is_read:
        return [*map(Edit, named)]
    return [replace(it, path=_as_named(it.path, named)) for it in found]


def _as_named(path: str, named: tuple[str, ...]) -> str:
    """Returns the path as the request names it.

    A patch's paths are relative, and a result may spell one differently.
    """
    if len(named) == 1:
        return named[0]
    ending = _comparable(path).rpartition("../")[2].lstrip("/")
    return min((it for it in named if f"/{_comparable(it)}".endswith(f"/{ending}")), key=len, default=path)


def _comparable(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))
