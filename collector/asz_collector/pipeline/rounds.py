"""What one round of assembly changes in the store."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from asz_assembler.lineage import Holding
from asz_assembler.model import Step, StepKind
from asz_assembler.records import SessionFacts
from asz_assembler.structure import Structure
from asz_collector.core.keys import digest
from asz_collector.evidence.reading import Position
from asz_collector.lineage.shared_history import KeyChanges
from asz_collector.projections.base import Projection, Row, Rows
from asz_collector.projections.tallies import Tallies
from asz_collector.store.bodies import encode, encode_step
from asz_collector.store.queue import Job
from asz_collector.store.schema import structure as tables

_PLAIN_TABLES = (tables.epochs, tables.runs, tables.segments, tables.relations, tables.open_references)
STRUCTURE_TABLES = (tables.streams, tables.talks, tables.steps, tables.unplaced, *_PLAIN_TABLES)


class Progress(NamedTuple):
    source: int
    position: Position
    landings: int  # How many of those that the route was `behind` are now read.


@dataclass(eq=False)
class Round:
    job: Job
    caught_up: bool = True
    reset: bool = False  # The rows are the whole structure, and replace what is stored.
    redone: list[type[Projection]] = field(default_factory=list)  # Their stored rows are replaced too.
    emptied: bool = False  # No source belongs to the session any more.
    error: str | None = None
    size: int = 0  # Bytes of evidence read.
    seconds: float = 0
    rows: Rows = field(default_factory=lambda: defaultdict(dict))
    items: dict[type[Projection], list[Any]] = field(default_factory=lambda: defaultdict(list))
    progress: list[Progress] = field(default_factory=list)
    keys: KeyChanges = field(default_factory=dict)
    new_lineage: SessionFacts | None = None  # The session's facts, if its links may have changed by them.
    unchecked: bool = False  # A projection was put off, so the session stays in the queue.

    def brief(self) -> "Round":
        """Returns a copy with only what a listener needs."""
        return Round(self.job, emptied=self.emptied, error=self.error, size=self.size, seconds=self.seconds)


def add_structure(rows: Rows, structure: Structure, tallies: Tallies) -> None:
    """Adds the rows of what has changed."""
    steps = rows[tables.steps]
    for key in tallies.changed_steps:
        step = structure.steps.get(key)
        steps[key] = _step_values(step, tallies.step_columns(key, step)) if step else None
    for key in tallies.changed_talks.keys() | tallies.talks.changed:
        talk = structure.talks.get(key)
        rows[tables.talks][key] = (talk.id, *tallies.talk_columns(key), encode(talk)) if talk else None
    for name in structure.streams.before.keys() | tallies.streams.changed:
        stream = structure.streams.get(name)
        rows[tables.streams][name,] = (*tallies.stream_columns(name), encode(stream)) if stream else None
    for key in structure.unplaced.before:
        unplaced = structure.unplaced.get(key)
        rows[tables.unplaced][key] = (unplaced.kind.value, encode(unplaced)) if unplaced else None
    collections = structure.collections()
    for table in _PLAIN_TABLES:
        collection = collections[table.name]
        for name in collection.before:
            value = collection.get(name)
            rows[table][name if isinstance(name, tuple) else (name,)] = value and (encode(value),)


def key_changes(structure: Structure, held: Counter[str]) -> KeyChanges:
    """Returns the changes to the shared keys, and updates `held`, which counts the steps with each key."""
    gained, lost = {}, set()
    for place, old in structure.steps.before.items():
        new = structure.steps.get(place)
        if old and new and old.shared_key == new.shared_key and old.copied == new.copied:
            continue
        if old and old.shared_key:
            held[old.shared_key] -= 1
            lost.add(old.shared_key)
        if new and new.shared_key:
            held[new.shared_key] += 1
            gained[digest(new.shared_key)] = Holding(new.kind is StepKind.MODEL_CALL, new.copied)
    return {**gained, **{digest(key): None for key in lost if not held[key]}}


def _step_values(step: Step, derived: Row) -> Row:
    return step.id, step.talk, step.kind.value, step.time, step.inherited, *derived, encode_step(step)
