"""Reads one chat. The client replays its log to drop messages; here they stay, since those calls were made."""

from pathlib import PurePosixPath

from asz_assembler.records import (
    MAIN,
    Kind,
    Kinship,
    Origin,
    Outcome,
    Part,
    PartKind,
    Section,
    SessionFacts,
    StreamFacts,
    Usage,
)
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.gemini import messages
from asz_collector.dialects.gemini.messages import WORDING
from asz_collector.dialects.kit.decoding import count, label, shared_key, time_ms
from asz_collector.dialects.kit.lines import Line, lines_of, unread
from asz_collector.dialects.kit.loose import Object, as_object, as_objects, as_text, at
from asz_collector.dialects.kit.sections import GrowingSection
from asz_collector.dialects.kit.tools import prompt_digest
from asz_collector.dialects.kit.usage import usage_of
from asz_collector.dialects.kit.writer import Writer
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT

_IMPORTED = "Imported session from "
# A `$patch` ends the copies of a compaction. Where it is missing, as in an imported chat, their times tell.
_COPYING_MS = 5000
_ENDED = ("success", "error", "cancelled")


def parent_of(source: Source) -> str | None:
    """Returns a sub-agent's parent. Its chat is in a folder that is named by the parent's id."""
    return source.name.rpartition("/")[0] or None


class Chat:
    """Reads a chat.

    A message is written again with each change, and a document as a whole, so only new parts are added.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._out = Writer(PurePosixPath(source.name).stem if parent_of(source) else MAIN)
        self._torn = GrowingSection()  # A document that was caught while it was rewritten, until the next one.
        self._started: int | None = None
        self._imported = False
        self._order: dict[str, None] = {}  # The ids of the messages that are not rewound.
        self._snapshot: tuple[Line, str, str] | None = None  # A summary, unless a real model call answers it.
        self._copies_until: int | None = None  # Set while the messages that a compaction kept are written again.

    def read(self, unit: Unit) -> None:
        lines = lines_of(unit, messages.MARKER)
        if self._source.shape == SHAPE_DOCUMENT:
            is_whole = "messages" in lines[0].value
            self._torn.reset([] if is_whole else [unread(unit, stream=self._out.stream)])
            lines = lines if is_whole else []
        for line in lines:
            if not self._read_record(line):
                self._out.records.append(unread(unit, next(iter(line.value), None), self._out.stream))

    def sections(self) -> list[Section]:
        # A resume copies a document into a log and leaves it, so the log comes first.
        rank = 1 if self._source.shape == SHAPE_DOCUMENT else 0
        return self._out.take_for(self._source, rank) + self._torn.take_for(self._source, 2)

    def _read_record(self, line: Line) -> bool:
        record = line.value
        if record.get("kind") == "subagent" and "sessionId" in record and self._out.stream == MAIN:
            # From 0.31 to 0.36 a sub-agent's chat lies beside its parent's, and has the parent's id.
            self._out.stream, self._out.former_stream = PurePosixPath(self._source.name).stem, MAIN
        self._describe(line, as_object(record.get("$set", record)))
        for place, message in enumerate(messages.messages_in(record)):
            self._message(line, str(place), message)
        if at(record, "$patch", "removeIds") or at(record, "$set", "messages"):
            self._copies_until = None
        if (target := label(record.get("$rewindTo"))) in self._order:
            dropped = [self._order.popitem()[0]]
            while dropped[-1] != target:
                dropped.append(self._order.popitem()[0])
            self._out.amend(set(dropped), rewound=True)
        return any(key in record for key in ("type", "sessionId", "$set", "$patch", "$rewindTo"))

    def _describe(self, line: Line, fields: Object) -> None:
        out, summary = self._out, label(fields.get("summary"))
        self._started = self._started or time_ms(fields.get("startTime"))
        if out.stream != MAIN and summary:
            out.add(Kind.AGENT_OUTPUT, line, "output", content=line.ref("/summary"))
        elif out.stream == MAIN and (summary or "startTime" in fields):
            facts = SessionFacts(title=summary, title_rank=1, started=self._started)
            out.add(Kind.FACTS, line, session_facts=facts)

    def _message(self, line: Line, place: str, message: Object) -> None:
        out, kind = self._out, label(message.get("type"))
        name = label(message.get("id")) or f"{line.location.offset}/{place}"
        is_call = kind == "gemini" and bool(message.get("model") or message.get("tokens") or message.get("toolCalls"))
        is_new = name not in self._order and name not in out
        self._order[name] = None
        out.time = time_ms(message.get("timestamp"))
        out.copying = self._imported and (out.time or 0) < (self._started or 0)
        if is_new and self._snapshot:
            self._settle_snapshot(*self._snapshot, acknowledged=kind == "gemini" and not is_call)
        if is_call:
            self._copies_until = None if is_new else self._copies_until
            self._call(line, place, name, message)
        elif is_new and (self._copies_until is None or (out.time or 0) > self._copies_until):
            self._said(line, place, name, kind, message)

    def _settle_snapshot(self, line: Line, place: str, name: str, *, acknowledged: bool) -> None:
        self._snapshot = None
        if acknowledged:
            self._copies_until = (self._out.time or 0) + _COPYING_MS
            self._out.add(Kind.BOUNDARY, line, f"{name}/reset", shared_key=shared_key(name))
        self._out.add(Kind.SUMMARY if acknowledged else Kind.INPUT, line, name, content=line.ref(place))

    def _said(self, line: Line, place: str, name: str, kind: str | None, message: Object) -> None:
        out, text, content = self._out, messages.text_of(message), line.ref(place)
        if kind not in ("user", "gemini", "info", "warning", "error"):
            out.add(Kind.UNKNOWN if kind else Kind.UNREADABLE, line, name, name=kind)
        elif not (text or messages.images_in(message.get("content"))):
            return  # Such as the results of tools, which their calls hold too.
        elif kind == "user" and "<state_snapshot>" in text:
            self._snapshot = line, place, name
        elif kind == "user":
            self._user(line, place, name, text)
        elif kind == "info" and text.startswith(_IMPORTED):
            self._imported = True
            origin = Origin(Kinship.FORKED_FROM, "it was imported with --session-file")
            out.add(Kind.FACTS, line, name, session_facts=SessionFacts(origin=origin))
        elif text.startswith("Request cancelled") and kind == "info":
            out.add(Kind.INTERRUPT, line, name)
        elif kind == "error" and text.startswith("[API Error"):
            out.add(Kind.API_ERROR, line, name, content=content)
        else:
            out.add(Kind.SYNTHETIC, line, name, content=content, name=None if kind == "gemini" else kind)

    def _user(self, line: Line, place: str, name: str, text: str) -> None:
        out = self._out
        kind, tag = messages.kind_of_user_text(text)
        # The client's own context has the same id in every session.
        shared = shared_key(name) if kind is Kind.INPUT else None
        fields = {"name": tag, "shared_key": shared, "leading": tag == "session_context"}
        former = Kind.INPUT if kind is Kind.NOTIFICATION else None
        out.add(kind, line, name, content=line.ref(place), former_kind=former, **fields)
        if kind is Kind.INPUT and out.stream != MAIN:
            facts = StreamFacts(prompt_digest=prompt_digest(messages.task_in(text)))
            out.add(Kind.FACTS, line, "task", stream_facts=facts)

    def _call(self, line: Line, place: str, name: str, message: Object) -> None:
        def add(fragment: str, *parts: Part, usage: Usage | None = None) -> None:
            fields = {"call": name, "model": label(message.get("model")), "shared_key": shared_key(name)}
            self._out.add(Kind.RESPONSE, line, f"{name}/{fragment}", parts=parts, usage=usage, **fields)

        usage = _usage(as_object(message.get("tokens")))
        add("usage" if usage else "call", usage=usage)
        if messages.thinking_of(message):
            add("thinking", Part(PartKind.THINKING, line.ref(f"{place}/thinking")))
        if messages.text_of(message).strip():
            add("text", Part(PartKind.TEXT, line.ref(place)))
        for number, call in enumerate(as_objects(message.get("toolCalls"))):
            tool = label(call.get("id")) or f"{name}/{number}"
            if f"{name}/{tool}" not in self._out:
                request = messages.request_of(tool, call)
                add(tool, Part(PartKind.TOOL_REQUEST, line.ref(f"{place}/request/{number}"), request))
            if call.get("status") in _ENDED and f"{name}/{tool}/result" not in self._out:
                self._result(line, f"{place}/result/{number}", f"{name}/{tool}/result", tool, call)

    def _result(self, line: Line, part: str, name: str, tool: str, call: Object) -> None:
        text, child = messages.result_of(call), label(call.get("agentId"))
        self._out.add(
            Kind.TOOL_RESULT,
            line,
            name,
            time=time_ms(call.get("timestamp")) or self._out.time,
            content=line.ref(part),
            tool=tool,
            child=child,
            outcome=Outcome.ERROR if messages.has_failed(call, text) else Outcome.OK,
            refusal=None if call["status"] == "success" else WORDING.refusal(text),
        )
        if child:
            role = label(as_text(at(call, "args", "agent_name")) or call.get("name"))
            self._out.add(Kind.FACTS, line, stream=child, stream_facts=StreamFacts(role=role))


def _usage(tokens: Object) -> Usage | None:
    """Converts token counts. `tool` counts what a tool on the server added to the prompt."""
    sent = count(tokens.get("input"))
    return usage_of(
        sent and sent + (count(tokens.get("tool")) or 0),
        tokens.get("output"),
        tokens.get("cached"),
        reasoning=tokens.get("thoughts"),
        input_holds_cache=True,
        output_holds_reasoning=False,
    )
