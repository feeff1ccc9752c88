"""How far a source has been read."""

from collections.abc import Generator, Iterable
from typing import NewType

from msgspec import Struct

from asz_proto.session_data_pb2 import SessionData, SourceKey, SourceState

# "runtime/kind/name": a source's key without its host and copy.
Name = NewType("Name", str)

# Work that pauses often, so that other work can go first. It yields the number of bytes that it has just handled.
Job = Generator[int, None, None]


def name_of(runtime: str, kind: str, name: str) -> Name:
    return Name(f"{runtime}/{kind}/{name}")


class Cursor(Struct, frozen=True):
    """What the collector will hold of a source once the spool is delivered."""

    name: Name
    copy: int
    generation: int = 0
    size: int = 0
    digest: bytes = b""
    partial: bool = False
    forgotten: bool = False
    path: str = ""

    @classmethod
    def from_state(cls, state: SourceState) -> "Cursor":
        key = state.source
        name = name_of(key.runtime, key.kind, key.name)
        return cls(
            name, key.copy, state.generation, state.size, state.digest, state.partial, state.forgotten, state.path
        )

    @classmethod
    def after(cls, batch: SessionData) -> "Cursor":
        key = batch.source
        name = name_of(key.runtime, key.kind, key.name)
        size = batch.offset + batch.length
        return cls(name, key.copy, batch.generation, size, batch.digest, batch.partial, path=batch.path)

    @classmethod
    def next_copy(cls, name: Name, taken: Iterable["Cursor"]) -> "Cursor":
        return cls(name, max((cursor.copy for cursor in taken), default=-1) + 1)

    def next_generation(self) -> "Cursor":
        return Cursor(self.name, self.copy, self.generation + 1)

    def agrees_with(self, other: "Cursor") -> bool:
        """Compares two cursors without their paths, because the collector learns of a move only with the next batch."""
        mine = (self.generation, self.size, self.digest, self.forgotten)
        return mine == (other.generation, other.size, other.digest, other.forgotten)

    def key(self) -> SourceKey:
        """Returns the source's key. The host is added on delivery."""
        runtime, kind, name = self.name.split("/", 2)
        return SourceKey(runtime=runtime, kind=kind, name=name, copy=self.copy)
