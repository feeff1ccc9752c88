"""Keeps the newest version of each object of a session and its sub-agents. Each message is a Section of its own."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from asz_assembler.records import MAIN, Kind, Kinship, Location, Origin, Record, Section, SessionFacts, StreamFacts
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.kit.decoding import count, epoch_ms, label, path_of
from asz_collector.dialects.kit.lines import unread
from asz_collector.dialects.kit.loose import as_text, at
from asz_collector.dialects.opencode import version2
from asz_collector.dialects.opencode.messages import Message, message_of, records_of
from asz_collector.dialects.opencode.objects import Stored, object_in
from asz_collector.dialects.opencode.parts import Piece, piece_of

_UNTITLED = ("New session - ", "Child session - ")
_COPIED = Origin(Kinship.FORKED_FROM, "it holds messages that are older than itself")


class _KnownMessage(NamedTuple):
    message: Message
    session: str
    removed: bool
    listed_at: Location  # The last row that showed it to be there.
    records: list[Record] | None = None  # Of version 2, whose messages have no parts.
    sequence: int = 0


class _Session(NamedTuple):
    created: int = 0
    undone_from: str | None = None  # The first message of an undo that the next prompt will make final.
    cwd: str | None = None
    forked_from: str | None = None


class OpenCodeReader:
    def __init__(self, session: str) -> None:
        self._root = session
        self._sessions: dict[str, _Session] = {}
        self._messages: dict[str, _KnownMessage] = {}
        self._pieces: defaultdict[str, dict[str, Piece]] = defaultdict(dict)
        self._ranks: dict[str, tuple[bool, int]] = {}
        self._generations: dict[int, int] = {}  # Of the sources that are rows.
        self._upgraded_at: dict[str, int] = {}  # By session, the time of its last message from before version 2.
        self._changed: set[str] = set()
        self._ready: dict[str, Section] = {}

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        for unit in units:
            stored, generation = object_in(source, unit), unit.location.generation
            if source.kind == "rows" and self._generations.setdefault(source.id, generation) != generation:
                self._generations[source.id] = generation
                self._changed.update(self._messages)
            # An installation that was upgraded holds an object twice, and only the row goes on changing.
            rank = (source.kind == "rows", source.id)
            if rank >= self._ranks.setdefault(stored.id, rank):
                self._ranks[stored.id] = rank
                self._take(stored, unit)

    def sections(self) -> Iterator[Section]:
        ready, self._ready, changed, self._changed = self._ready, {}, self._changed, set()
        yield from ready.values()
        for known in (self._messages[name] for name in sorted(changed) if name in self._messages):
            message = known.message
            yield Section(message.id, (1, message.created or 0, known.sequence), self._records(known), replaces=True)

    def _take(self, stored: Stored, unit: Unit) -> None:
        session, unreadable = stored.session or self._root, []
        if stored.table == "session":
            self._describe(stored, unit)
        elif stored.table == "message":
            message = message_of(stored.id, stored.fields, unit.location)
            self._messages[stored.id] = _KnownMessage(message, session, stored.removed, unit.location)
            self._upgraded_at[session] = max(self._upgraded_at.get(session, 0), message.created or 0)
            self._changed.add(stored.id)
        elif stored.table == version2.TABLE:
            self._take_version2(stored, session, unit)
        elif stored.table == "part":
            message_id = as_text(stored.fields.get("messageID"))
            self._pieces[message_id][stored.id] = piece_of(stored.id, stored.fields, unit.location)
            self._changed.add(message_id)
        else:
            unreadable.append(unread(unit, stored.table and f"{stored.table}/{as_text(stored.fields.get('type'))}"))
        # A file that was caught while it was rewritten is unreadable only until its next version.
        key = f"{stored.id}/odd"
        if unreadable or key in self._ranks:
            self._ranks[key] = self._ranks[stored.id]
            self._ready[key] = Section(key, (2,), unreadable, replaces=True)

    def _take_version2(self, stored: Stored, session: str, unit: Unit) -> None:
        """Reads a message of version 2.

        The upgrade copies older messages with their ids, and the fuller originals win.
        """
        cwd = self._sessions.get(session, _Session()).cwd
        message, records = version2.read_message(stored.id, stored.fields, unit.location, cwd)
        if (known := self._messages.get(stored.id)) and known.records is None:
            self._messages[stored.id] = known._replace(listed_at=unit.location)
        elif message.created is None or message.created > self._upgraded_at.get(session, 0):
            sequence = count(stored.fields.get("seq")) or 0
            self._messages[stored.id] = _KnownMessage(message, session, False, unit.location, records, sequence)
        self._changed.add(stored.id)

    def _describe(self, stored: Stored, unit: Unit) -> None:
        fields, created = stored.fields, epoch_ms(at(stored.fields, "time", "created"))
        state = _Session(
            created or 0,
            label(at(fields, "revert", "messageID")),
            path_of(fields.get("directory")),
            label(fields.get("fork_session_id")),
        )
        if state != self._sessions.get(stored.id):
            self._sessions[stored.id] = state
            self._changed.update(name for name, known in self._messages.items() if known.session == stored.id)
        title = None if as_text(fields.get("title")).startswith(_UNTITLED) else label(fields.get("title"))
        record = Record(Kind.FACTS, unit.location, stream=self._stream(stored.id))
        if stored.id == self._root:
            worktree = path_of(fields.get("worktree"))
            origin = Origin(Kinship.FORKED_FROM, "it names a fork_session_id", state.forked_from)
            record.session_facts = SessionFacts(
                title=title,
                title_rank=1,
                cwd=path_of(fields.get("directory")),
                repository=None if worktree == "/" else worktree,  # Outside git.
                version=label(fields.get("version")),
                started=created,
                origin=origin if state.forked_from else None,
                archived=bool(at(fields, "time", "archived")),
            )
        else:
            record.stream_facts = StreamFacts(label=title, role=label(fields.get("agent")))
        self._ready[stored.id] = Section(stored.id, (0,), [record], replaces=True)

    def _records(self, known: _KnownMessage) -> list[Record]:
        message, session = known.message, self._sessions.get(known.session, _Session())
        source, generation = known.listed_at.source, known.listed_at.generation
        deleted = known.removed or generation < self._generations.get(source, generation)
        rewound = deleted or (session.undone_from is not None and message.id >= session.undone_from)
        copied = message.created is not None and message.created < session.created
        pieces = [piece for _, piece in sorted(self._pieces[message.id].items())]
        records = list(records_of(message, pieces) if known.records is None else known.records)
        if copied and known.session == self._root and message.role == "user" and not session.forked_from:
            records.append(Record(Kind.FACTS, message.location, session_facts=SessionFacts(origin=_COPIED)))
        return [replace(it, stream=self._stream(known.session), copied=copied, rewound=rewound) for it in records]

    def _stream(self, session: str) -> str:
        return MAIN if session == self._root else session
