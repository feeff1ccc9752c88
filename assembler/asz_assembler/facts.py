"""Merges what records say about the session and its streams."""

from typing import NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import asdict, replace

from asz_assembler.lanes import LaneSection
from asz_assembler.model import OfferedTitle
from asz_assembler.records import MAIN, Location, Record, SessionFacts, StreamFacts
from asz_assembler.tables import Journal, Table

FactsT = TypeVar("FactsT", bound=Struct)
Attributes = tuple[tuple[str, str], ...]

MAX_EVIDENCE = 4
MAX_ATTRIBUTES = 64
MAX_VALUES_OF_A_KEY = 8


class Described(NamedTuple):
    """The facts about one stream, and the records that state them."""

    facts: StreamFacts = StreamFacts()
    evidence: tuple[Location, ...] = ()


class Facts:
    def __init__(self) -> None:
        self.journal = Journal()
        self.streams: Table[str, Described] = Table(self.journal)
        self.offered: Table[str, OfferedTitle] = Table(self.journal)
        self._session: Table[str, SessionFacts] = Table(self.journal)

    @property
    def session(self) -> SessionFacts:
        return self._session.get(MAIN) or SessionFacts()

    def feed(self, section: LaneSection, record: Record) -> None:
        if (stated := record.session_facts) is not None:
            if record.about is None:
                self._session.put(MAIN, _merge_session(self.session, stated))
            elif stated.title:
                self.offered.put(record.about, OfferedTitle(stated.title, stated.title_rank, record.location))
        if record.stream_facts is not None:
            facts, evidence = self.streams.get(record.stream) or Described()
            # The record that names the call comes first, since it is the evidence for that join.
            evidence = (record.location, *evidence) if record.stream_facts.tool else (*evidence, record.location)
            described = Described(_overlay(facts, record.stream_facts), tuple(dict.fromkeys(evidence))[:MAX_EVIDENCE])
            self.streams.put(record.stream, described)


def _merge_session(known: SessionFacts, new: SessionFacts) -> SessionFacts:
    titled = new if new.title is not None and new.title_rank >= known.title_rank else known
    return replace(
        _overlay(known, new),
        title=titled.title,
        title_rank=titled.title_rank,
        cwd=known.cwd or new.cwd,
        attributes=_merge_attributes(known.attributes, new.attributes),
        started=new.started if known.started is None else known.started,
    )


def _merge_attributes(known: Attributes, new: Attributes) -> Attributes:
    """Adds attributes within the limits, keeping the first ones.

    A key whose value always changes cannot crowd out the others.
    """
    for key, value in new:
        has_room = len(known) < MAX_ATTRIBUTES and (key, value) not in known
        if has_room and sum(other == key for other, _ in known) < MAX_VALUES_OF_A_KEY:
            known = (*known, (key, value))
    return known


def _overlay(known: FactsT, new: FactsT) -> FactsT:
    return replace(known, **{name: value for name, value in asdict(new).items() if value is not None})
