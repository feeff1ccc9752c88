"""The result of assembly for one session, and what a round of it changed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from asz_assembler.model import Epoch, OfferedTitle, OpenReference, Relation, Run, Segment, Step, Stream, Talk, Unplaced
from asz_assembler.records import SessionFacts

K = TypeVar("K")
V = TypeVar("V")

Numbered = tuple[str, int]
"""A stream, and a number within it."""


class Collection(dict[K, V], Generic[K, V]):
    """Objects by key. `before` has the earlier value, or None, of each key that changed since it was cleared."""

    def __init__(self) -> None:
        self.before: dict[K, V | None] = {}

    def set(self, key: K, value: V | None) -> None:
        old = self.get(key)
        if old == value:
            return
        self.before.setdefault(key, old)
        if value is None:
            del self[key]
        else:
            self[key] = value

    def set_all(self, values: Mapping[K, V]) -> None:
        for key in self.keys() - values.keys():
            self.set(key, None)
        for key, value in values.items():
            self.set(key, value)


@dataclass
class Structure:
    facts: SessionFacts = field(default_factory=SessionFacts)
    streams: Collection[str, Stream] = field(default_factory=Collection)
    epochs: Collection[Numbered, Epoch] = field(default_factory=Collection)
    talks: Collection[Numbered, Talk] = field(default_factory=Collection)
    runs: Collection[Numbered, Run] = field(default_factory=Collection)
    steps: Collection[Numbered, Step] = field(default_factory=Collection)
    unplaced: Collection[Numbered, Unplaced] = field(default_factory=Collection)
    segments: Collection[Numbered, Segment] = field(default_factory=Collection)
    relations: Collection[str, Relation] = field(default_factory=Collection)
    open_references: Collection[str, OpenReference] = field(default_factory=Collection)
    offered_titles: Collection[str, OfferedTitle] = field(default_factory=Collection)  # By the record that they name.

    def collections(self) -> dict[str, Collection[Any, Any]]:
        return {name: value for name, value in vars(self).items() if isinstance(value, Collection)}

    def forget_changes(self) -> None:
        for collection in self.collections().values():
            collection.before.clear()
