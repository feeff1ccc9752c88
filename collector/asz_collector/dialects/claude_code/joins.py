"""Builds the Records that need two sources. Each is a section of its own, returned once both sides are known."""

from collections import defaultdict

from asz_assembler.records import Kind, Location, Record, Ref, Section, StreamFacts, StreamKind
from asz_collector.core.sources import Source
from asz_collector.dialects.claude_code import sources
from asz_collector.dialects.claude_code.draft import RAW
from asz_collector.dialects.kit.decoding import looks_unique

FileName = tuple[str, str]
"""The kind of a source, and its name within the session."""

_LIKELY_WARM_UP = StreamFacts(StreamKind.AUXILIARY, "Likely a warm-up")


class Joins:
    def __init__(self) -> None:
        self.has_conversation = False  # At least one file holds a line of the conversation.
        self._sections: dict[str, Section] = {}
        self._files: dict[FileName, dict[tuple[str, int], Location]] = defaultdict(dict)  # By host and copy.
        self._wanted: dict[FileName, dict[str, int]] = defaultdict(dict)  # When each tool call first named the file.
        self._calls: dict[str, str] = {}  # Each model call, by every id that telemetry may know it by.
        self._unmatched: dict[str, list[Record]] = defaultdict(list)  # Measurements of calls that are not yet read.
        self._early: list[Record] = []  # Measurements that came before any line of the conversation.
        self._children: set[str] = set()
        self._suspects: dict[str, Location] = {}  # The streams that are likely warm-ups.

    def take_sections(self) -> list[Section]:
        sections, self._sections = self._sections, {}
        return list(sections.values())

    def note_conversation(self) -> None:
        if not self.has_conversation:
            self.has_conversation = True
            for measurement in self._early:
                self.measure(measurement)
            self._early.clear()

    def want(self, kind: str, name: str, result: Record) -> None:
        """Notes that the call which `result` answers has more content in that file."""
        tool, time, wanted = result.tool or "", result.time or 0, self._wanted[kind, name]
        wanted[tool] = min(time, wanted.get(tool, time))
        self._attach((kind, name), tool)

    def offer(self, source: Source, location: Location) -> None:
        file = (source.kind, sources.last_name(source))
        self._files[file][source.host, source.copy] = location
        for tool in self._wanted.get(file, ()):
            self._attach(file, tool)

    def measure(self, measurement: Record) -> None:
        """Adds a measurement.

        Telemetry knows a model call by any of its ids, and also sees calls that are in no file.
        """
        if not self.has_conversation:
            self._early.append(measurement)
        elif measurement.call is None or measurement.call in self._calls:
            measurement.call = measurement.call and self._calls[measurement.call]
            at = measurement.location
            # In order of time, so that the newest comes last and nothing before it is read again.
            self._put(f"measurement/{at.source}/{at.generation}/{at.offset}", measurement.time or 0, [measurement])
        else:
            self._unmatched[measurement.call].append(measurement)

    def name_call(self, call: str | None, *ids: str | None) -> None:
        for name in ids:
            if call and name and name not in self._calls and looks_unique(name):
                self._calls[name] = call
                for measurement in self._unmatched.pop(name, ()):
                    self.measure(measurement)

    def suspect_warm_up(self, stream: str, location: Location) -> None:
        """Notes a likely warm-up. Some 2.0 clients leave out a child's first input, which is all that marks one."""
        if stream not in self._children:
            location = self._suspects[stream] = min(location, self._suspects.get(stream, location))
            facts = Record(Kind.FACTS, location, stream=stream, stream_facts=_LIKELY_WARM_UP)
            self._put(f"warm-up/{stream}", 0, [facts])

    def name_child(self, stream: str) -> None:
        """Marks a stream as delegated work, because a call names it or it uses a tool."""
        self._children.add(stream)
        if self._suspects.pop(stream, None):
            self._put(f"warm-up/{stream}", 0, [])

    def _attach(self, file: FileName, tool: str) -> None:
        if copies := self._files.get(file):
            kind, name = file
            location = copies[max(copies)]
            record = Record(Kind.ATTACHMENT, location, content=Ref(location, RAW), name=kind, tool=tool)
            self._put(f"attachment/{tool}/{kind}/{name}", self._wanted[file][tool], [record])

    def _put(self, key: str, time: int, records: list[Record]) -> None:
        self._sections[key] = Section(key, (time,), records, replaces=True)
