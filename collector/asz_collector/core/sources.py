"""A source of evidence, one unit of it, and the name of the session that it belongs to."""

from typing import Any, NamedTuple

from msgspec import Struct

from asz_assembler.records import Location


class Source(Struct, frozen=True):
    id: int  # A digest of the five fields of the key, so the same in every store.
    host: str
    runtime: str
    kind: str
    name: str
    copy: int
    shape: int  # A value of asz.v1.Shape.
    path: str = ""
    attributes: str = ""  # The labels from its agent, as lines of KEY=VALUE.


class Unit(Struct):
    """One line (without its newline), document, row or OTLP message (without its length)."""

    location: Location
    data: bytes
    parsed: Any = None  # The dialect's own decoding, so that `content` need not repeat it.


class SessionName(NamedTuple):
    runtime: str
    id: str
