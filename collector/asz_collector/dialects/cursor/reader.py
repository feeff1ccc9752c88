"""Makes one session of a chat's rows and its transcript. The transcript only fills the gaps in the rows."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from asz_assembler.records import MAIN, Kind, Record, Section, SessionFacts, StreamFacts
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.cursor.database import KIND, Chat
from asz_collector.dialects.cursor.transcript import Transcript
from asz_collector.dialects.cursor.turns import Turn
from asz_collector.dialects.kit.decoding import epoch_ms, label
from asz_collector.dialects.kit.notes import NoteReader, noted_session
from asz_collector.dialects.kit.readers import BySource
from asz_collector.dialects.kit.revisions import Revisions


class _ChatCopy(NamedTuple):
    """A chat as one source holds it."""

    chat: Chat
    live: list[Turn]
    rewound: list[tuple[int, Turn]]


class CursorReader:
    def __init__(self, session: str) -> None:
        self._session = session
        # By stream and source. A chat can be in several, as after its folder was renamed.
        self._chats: defaultdict[str, defaultdict[int, Chat]] = defaultdict(lambda: defaultdict(Chat))
        self._transcripts: defaultdict[str, defaultdict[int, Transcript]] = defaultdict(lambda: defaultdict(Transcript))
        self._notes, self._revisions = BySource(NoteReader), Revisions()

    def read(self, source: Source, units: Sequence[Unit]) -> None:
        if noted_session(source):
            self._notes.read(source, units)
            return
        chat = source.name.rpartition("/")[2]
        stream = MAIN if chat == self._session else chat
        reader = self._chats[stream][source.id] if source.kind == KIND else self._transcripts[stream][source.id]
        for unit in units:
            reader.read(unit)

    def sections(self) -> Iterable[Section]:
        streams = sorted(self._chats.keys() | self._transcripts.keys())
        return [
            *self._revisions.changes(it for name in streams for it in self._sections_of(name)),
            *self._notes.sections(),
        ]

    def _sections_of(self, stream: str) -> Iterator[Section]:
        copies = [_ChatCopy(it, *it.turns()) for _, it in sorted(self._chats[stream].items())]
        chat, live, rewound = max(copies, key=lambda it: len(it.live), default=_ChatCopy(Chat(), [], []))
        transcripts = (it for _, it in sorted(self._transcripts[stream].items()))
        transcript = max(transcripts, key=lambda it: len(it.turns), default=Transcript())
        turns = _filled(live, [turn for _, turn in rewound], transcript.turns)
        if not live:
            rewound = [(int(it.name.partition("-")[0]), it) for it in transcript.rewound if it.prompt]
        described = [*_facts(stream, chat, turns), *chat.unread, *transcript.unread]
        yield Section(stream, (0, 0, 0), [replace(it, stream=stream) for it in described])
        for is_live, numbered in ((False, rewound), (True, enumerate(turns))):
            for number, turn in numbered:
                records = [replace(it, stream=stream, rewound=not is_live) for it in turn.records]
                yield Section(f"{stream}/{turn.name}", (1, number, is_live), records)


def _filled(live: list[Turn], rewound: list[Turn], transcribed: list[Turn]) -> list[Turn]:
    """Fills the gaps in the turns, matching prompts by position.

    The transcript can be ahead, or still hold undone turns.
    """
    turns = list(live)
    for number, (turn, other) in enumerate(zip(live, transcribed, strict=False)):
        if turn.has_gaps and turn.prompt in (None, other.prompt):
            turns[number] = other
    known = {turn.prompt for turn in (*live, *rewound)}
    return turns + [turn for turn in transcribed[len(live) :] if turn.prompt not in known]


def _facts(stream: str, chat: Chat, turns: list[Turn]) -> Iterator[Record]:
    columns = chat.row.columns if chat.row else {}
    title = label(columns.get("name"))
    if stream == MAIN and chat.row:
        started, archived = epoch_ms(columns.get("createdAt")), columns.get("isArchived") is True
        facts = SessionFacts(title=title, title_rank=1, cwd=chat.cwd, started=started, archived=archived)
        yield Record(Kind.FACTS, chat.row.location, session_facts=facts)
    elif stream != MAIN and turns and turns[0].records:
        described = StreamFacts(label=title, prompt_digest=turns[0].prompt)
        yield Record(Kind.FACTS, turns[0].records[0].location, stream_facts=described)
