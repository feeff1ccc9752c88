"""Reads one session file. Its entries form a tree, and the live conversation is the ancestry of the last one."""

import re
from typing import Any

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
from asz_collector.dialects.kit.decoding import count, digest, epoch_ms, label, path_of, time_ms
from asz_collector.dialects.kit.lines import Line, lines_of, unread
from asz_collector.dialects.kit.loose import Object, as_object, as_objects, as_text, texts_of
from asz_collector.dialects.kit.tools import prompt_digest
from asz_collector.dialects.kit.usage import served_by, usage_of
from asz_collector.dialects.kit.writer import Writer
from asz_collector.dialects.pi.content import ERROR, MARKER, OUTPUT, TOOLS

_NEWEST_VERSION = 3
_TEXTS = {"text": PartKind.TEXT, "thinking": PartKind.THINKING}
_INJECTED = ("custom_message", "custom", "hookMessage", "developer", "system", "fileMention")
# Nothing that the model sees. Those after the first five are Oh My Pi's.
_SILENT = (
    *("model_change", "thinking_level_change", "session_info", "label", "custom"),
    *("title_change", "mode_change", "service_tier_change", "session_init"),
)


def session_in(path: str) -> str:
    """Returns the id in the name of a session's file, which is TIME_ID.jsonl."""
    return re.split(r"[/\\_]", path.removesuffix(".jsonl"))[-1] or path


class Entries:
    def __init__(self, source: Source) -> None:
        self._source, self._out = source, Writer(source.name.partition("/")[2] or MAIN)
        self._cwd: str | None = None
        self._model: str | None = None
        self._forked_at: int | None = None
        # A Record's id comes from its entry's place and time, since version 1 has no ids and an upgrade invents them.
        self._names: dict[str, str] = {}
        self._parents: dict[str, str | None] = {}
        self._prompts: set[str] = set()
        self._leaf: str | None = None
        self._result_at: int | None = None  # When the last entry was written, if it is a tool's result.
        self._follows_header = False  # The last line was a header, so the next entry begins a tree.

    def read(self, unit: Unit) -> None:
        for line in lines_of(unit, MARKER):
            entry, kind = line.value, label(line.value.get("type"))
            self._out.time = time_ms(entry.get("timestamp"))
            if kind == "session":
                self._header(unit, line)
            elif kind and kind != "title":
                self._entry(line, kind)
            elif not kind:
                self._out.records.append(unread(unit, stream=self._out.stream))
            if kind in ("session", "session_info", "title", "title_change") and self._out.stream == MAIN:
                facts = SessionFacts(title=label(entry.get("name") or entry.get("title")), title_rank=1)
                self._out.add(Kind.FACTS, line, session_facts=facts)

    def sections(self) -> list[Section]:
        return self._out.take_for(self._source)

    def _header(self, unit: Unit, line: Line) -> None:
        out, parent = self._out, as_text(line.value.get("parentSession"))
        self._cwd, self._follows_header = path_of(line.value.get("cwd")), True
        self._forked_at = out.time if parent else None
        if out.stream == MAIN:
            origin = Origin(Kinship.FORKED_FROM, "its header names a parentSession", label(session_in(parent)))
            facts = SessionFacts(cwd=self._cwd, started=out.time, origin=origin if parent else None)
            out.add(Kind.FACTS, line, session_facts=facts)
        if (version := count(line.value.get("version")) or 1) > _NEWEST_VERSION:
            out.records.append(unread(unit, f"format version {version}", out.stream))

    def _entry(self, line: Line, kind: str) -> None:
        entry, out = line.value, self._out
        if (own := label(entry.get("id"))) in self._names:
            return
        name = digest(str(len(self._parents)), as_text(entry.get("timestamp")))
        parent = self._parents[name] = self._parent_of(entry)
        if own:
            self._names[own] = name
        if parent != self._leaf:
            self._branch_at(parent)
        self._leaf, self._follows_header = name, False
        out.copying = out.time is not None and out.time < (self._forked_at or 0)
        message = as_object(entry.get("message"))
        role = label(message.get("role")) if kind == "message" else None
        if role == "user":
            self._said(line, name, parent, message)
        elif role == "assistant":
            self._call(line, name, parent, message)
        elif role == "toolResult":
            outcome = Outcome.ERROR if message.get("isError") is True else Outcome.OK
            tool = label(message.get("toolCallId"))
            out.add(Kind.TOOL_RESULT, line, name, parent=parent, tool=tool, outcome=outcome, content=line.ref())
            self._side_call(line, name, message, None, "A tool made this call. Its model is not recorded.")
        elif role == "bashExecution":
            outcome = Outcome.ERROR if message.get("exitCode") else Outcome.OK
            out.add(Kind.COMMAND, line, name, name="shell", content=line.ref())
            out.add(Kind.COMMAND_OUTPUT, line, f"{name}/output", content=line.ref(OUTPUT), outcome=outcome)
        else:
            self._context(line, name, parent, kind, role)
        self._result_at = out.time if role == "toolResult" else None

    def _context(self, line: Line, name: str, parent: str | None, kind: str, role: str | None) -> None:
        entry, out = line.value, self._out
        if kind in ("compaction", "branch_summary"):
            self._side_call(line, name, entry, self._model, "This call wrote a summary.")
        if kind == "compaction":
            out.add(Kind.BOUNDARY, line, f"{name}/reset", parent=parent, shared_key=self._shared_key(entry, "reset"))
            out.add(Kind.SUMMARY, line, name, content=line.ref())
        elif kind == "branch_summary":
            out.add(Kind.INJECTED, line, name, name="branch summary", content=line.ref(), leading=True)
        elif kind in _SILENT:
            self._model = label(entry.get("modelId")) or self._model
            out.add(Kind.BOOKKEEPING, line, name, parent=parent)
        elif (role or kind) in _INJECTED:
            custom = label((as_object(entry.get("message")) or entry).get("customType"))
            out.add(Kind.INJECTED, line, name, parent=parent, name=custom or role, content=line.ref())
        else:
            out.add(Kind.UNKNOWN, line, name, parent=parent, name=f"{kind}/{role}" if role else kind)

    def _parent_of(self, entry: Object) -> str | None:
        """Returns an entry's parent.

        If the parent was in a damaged line, the previous entry stands in. Version 1 always follows the previous entry.
        """
        if "parentId" in entry and entry["parentId"] is None and not self._follows_header:
            return None
        return self._names.get(label(entry.get("parentId")) or "", self._leaf)

    def _branch_at(self, entry: str | None) -> None:
        live = set()
        while entry is not None:
            live.add(entry)
            entry = self._parents[entry]
        self._out.amend(self._prompts & live, rewound=False)
        self._out.amend(self._prompts - live, rewound=True)

    def _said(self, line: Line, name: str, parent: str | None, message: Object) -> None:
        out, typed = self._out, epoch_ms(message.get("timestamp"))
        if typed and self._result_at and typed <= self._result_at:
            out.add(Kind.QUEUED_INPUT, line, name, parent=parent, content=line.ref())
            return
        if out.stream != MAIN and not self._prompts:
            task = prompt_digest("\n".join(texts_of(message.get("content"))).removeprefix("Task: "))
            out.add(Kind.FACTS, line, stream_facts=StreamFacts(prompt_digest=task))
        self._prompts.add(name)
        out.add(Kind.INPUT, line, name, content=line.ref())

    def _call(self, line: Line, name: str, parent: str | None, message: Object) -> None:
        out, stop, usage = self._out, message.get("stopReason"), _usage(message)
        model = self._model = label(message.get("model"))
        parts = []
        for place, block in enumerate(as_objects(message.get("content"))):
            kind, ref = as_text(block.get("type")), line.ref(str(place))
            if kind == "toolCall":
                tool = label(block.get("id")) or f"{name}/{place}"
                request = TOOLS.request(tool, block.get("name"), block.get("arguments"), self._cwd)
                parts.append(Part(PartKind.TOOL_REQUEST, ref, request))
            elif kind in _TEXTS and as_text(block.get(kind)).strip():
                parts.append(Part(_TEXTS[kind], ref))
        fields: dict[str, Any] = {"parent": parent, "model": model}
        if usage or parts or stop != "error":
            shared = self._shared_key(line.value, str(message.get("timestamp")), model or "", repr(usage))
            out.add(Kind.RESPONSE, line, name, usage=usage, parts=tuple(parts), shared_key=shared, **fields)
        if stop == "error":
            out.add(Kind.API_ERROR, line, f"{name}/error" if name in out else name, content=line.ref(ERROR), **fields)
        elif stop == "aborted":
            out.add(Kind.INTERRUPT, line, f"{name}/interrupt", parent=name)

    def _side_call(self, line: Line, name: str, holder: Object, model: str | None, note: str) -> None:
        if usage := _usage(holder):
            shared = self._shared_key(line.value, repr(usage))
            self._out.add(Kind.RESPONSE, line, f"{name}/call", model=model, usage=usage, shared_key=shared, note=note)

    def _shared_key(self, entry: Object, *more: str) -> str | None:
        """Builds a shared key from an entry's time, which a fork keeps. Its id is too short to be unique."""
        return digest(as_text(entry.get("timestamp")), *more) if self._out.time else None


def _usage(holder: Object) -> Usage | None:
    """Converts token counts. Zeros are ignored, since the client writes them for a call that failed or was aborted."""
    counts = [as_object(holder.get("usage")).get(key) for key in ("input", "output", "cacheRead", "cacheWrite")]
    return served_by(usage_of(*counts), holder.get("provider")) if any(map(count, counts)) else None
