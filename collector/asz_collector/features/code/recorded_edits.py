"""What a step did to files, as exactly as its evidence tells."""

from collections.abc import Callable
from typing import Protocol, runtime_checkable

from msgspec.structs import replace

from asz_assembler.model import Step
from asz_assembler.records import Category
from asz_collector.core.sources import Unit
from asz_collector.dialects import dialect_for
from asz_collector.dialects.base import Edit
from asz_collector.features.code import paths
from asz_collector.queries.lookup import Session
from asz_proto.session_data_pb2 import SHAPE_TELEMETRY


@runtime_checkable
class RecordsFiles(Protocol):
    """A dialect whose results hold whole files, which would be too slow to give with all their other content."""

    recorded_edits: Callable[[Unit, str, tuple[Edit, ...]], tuple[Edit, ...]]


def edits_of(session: Session, step: Step) -> list[Edit]:
    """With resolved paths. Where only a path is recorded, its Edit holds nothing else."""
    evidence, dialect = session.evidence, dialect_for(session.row.runtime)
    is_read = step.request is not None and step.request.category is Category.READ
    found = evidence.content(step.content).edits if step.content and not is_read else ()
    if step.result is not None:
        at = step.result.location
        if isinstance(dialect, RecordsFiles) and evidence.source(at.source).shape != SHAPE_TELEMETRY:
            found = dialect.recorded_edits(evidence.unit(at), step.result.part, found)
        elif not is_read:
            found = evidence.content(step.result).edits or found
    named = step.request.paths if step.request else ()
    found = tuple(replace(it, path=_as_named(it.path, named)) for it in found)
    if not found and not is_read:
        found = tuple(map(Edit, named))
    return [replace(it, path=paths.resolved(it.path, session.facts.cwd)) for it in found]


def _as_named(path: str, named: tuple[str, ...]) -> str:
    """A patch's paths start from the folder that it ran in, and a result can spell one in its own way."""
    if len(named) == 1:
        return named[0]
    ending = paths.plain(path).rpartition("../")[2]
    return min((it for it in named if paths.ends_with(it, ending)), key=len, default=path)
