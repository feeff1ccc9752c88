"""What a dialect is given and what it provides."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, NamedTuple, Protocol

from msgspec import Struct

from asz_assembler.records import Section
from asz_collector.core.sources import SessionName as SessionName
from asz_collector.core.sources import Source as Source
from asz_collector.core.sources import Unit as Unit


class Filing(NamedTuple):
    """The sessions that a source is filed under."""

    sessions: frozenset[SessionName]
    # Names that turn out to mean the first of `sessions`. Whatever is filed under them moves there.
    aliases: frozenset[SessionName] = frozenset()


class Image(Struct, frozen=True):
    media_type: str
    base64: str


class Edit(Struct, frozen=True):
    """A change to one file: the text before and after, or a unified diff."""

    path: str
    before: str | None = None
    after: str | None = None
    diff: str | None = None
    everywhere: bool = False  # Each occurrence of `before` is replaced.
    whole: bool = False  # `before` and `after` are all of the file. With no `before`, there was no such file.


class Todo(Struct, frozen=True):
    text: str
    status: str  # "pending", "in_progress" or "completed".


class Message(Struct, frozen=True):
    role: str
    text: str


class SetupItem(Struct, frozen=True):
    """A part of the agent's configuration, as one record shows it."""

    kind: Literal["skill", "mcp_server", "instructions", "hook"]
    name: str
    # Whether the record offers it to the model, calls it, or holds text that it added to the context.
    role: Literal["listed", "call", "text"]
    characters: int = 0  # How much of the record's text is this item's.


class Content(Struct, omit_defaults=True):
    """The content that a Ref points at, in the same form for every runtime. Its strings hold no lone surrogate."""

    text: str | None = None  # What search finds. For a tool request, the values of its arguments.
    arguments: Any = None  # A tool request's arguments as JSON values.
    description: str | None = None  # The model's own line on what a request is for.
    command: str | None = None  # A shell command or a script.
    language: str | None = None  # Of `command`, where it is no shell command.
    edits: tuple[Edit, ...] = ()
    todos: tuple[Todo, ...] = ()
    images: tuple[Image, ...] = ()
    messages: tuple[Message, ...] = ()  # What a model call was sent.
    exit_code: int | None = None  # On the result of a command, where the runtime recorded it.
    running: bool = False  # On the result of a command: it had not ended when this was written.
    traceback: str | None = None  # Of the exception that `text` names.
    setup: tuple[SetupItem, ...] = ()
    is_sent: bool = True  # False for a record that the client keeps for itself and never sends to the model.


class SessionReader(Protocol):
    """Turns the evidence of one session into Records.

    The sections that result must not depend on how units were batched, or on the order of different sources.
    It keeps identifiers between calls, never text or units, and no unit makes it raise.
    """

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        """Takes the next units of one generation. A source's generations come oldest first."""

    def sections(self) -> Iterable[Section]:
        """Returns what is new or has changed since the last call."""


class Dialect(Protocol):
    def route(self, source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
        """Returns the sessions, at least one, that a source belongs to now that `units` have landed.

        `current` is empty at first. Units are made on demand, so a dialect that already knows need not read them.
        """

    def reader(self, session: SessionName) -> SessionReader: ...

    def content(self, source: Source, unit: Unit, part: str) -> Content:
        """Extracts content.

        It must depend on this unit alone, since the search index is cleared by extracting it again.
        """
