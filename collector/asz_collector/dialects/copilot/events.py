"""Reads `events.jsonl`, in which the lines of sub-agents lie among those of the main agent."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from asz_assembler.records import (
    MAIN,
    Category,
    Kind,
    Kinship,
    Origin,
    Outcome,
    Part,
    PartKind,
    Qualification,
    Ref,
    Refusal,
    Refuser,
    ReportedUsage,
    Section,
    SessionFacts,
    StreamFacts,
    Usage,
)
from asz_collector.core.sources import Source, Unit
from asz_collector.dialects.copilot import content, metrics
from asz_collector.dialects.copilot.content import SUMMARY, THINKING, TOOLS, WORDING
from asz_collector.dialects.kit.decoding import count, label, path_of, shared_key, time_ms
from asz_collector.dialects.kit.lines import Line, lines_of
from asz_collector.dialects.kit.loose import Object, as_object, as_objects, as_text, at, embedded_json
from asz_collector.dialects.kit.markup import is_wrapped, opening_tag
from asz_collector.dialects.kit.refusals import REASON
from asz_collector.dialects.kit.writer import Writer

_FORKED = re.compile(r'Forked from .*? \(([\w-]{8,})\) as "')
# Bookkeeping, or a second copy of something that is read elsewhere.
_IGNORED = re.compile(
    r"(?:hook|model)\..*|assistant\.(?:turn_end|intent|reasoning)|tool\.execution_start|permission\.requested"
    r"|subagent\.(?:completed|failed|configured|selected|deselected)"
    r"|session\.(?:permissions_changed|mode_changed|plan_changed|compaction_start|truncation|warning)"
    r"|(?:session\.)?(?:usage_checkpoint|auto_mode_resolved|context_cleared)"
)
_CLIENT_TAGS = ("system_notification", "system_reminder", "skill-context", "reminder")
_PLAIN = {"skill.invoked": Kind.INJECTED, "tool.user_requested": Kind.COMMAND}


@dataclass
class _Agent:
    model: str | None = None
    call: str | None = None  # What the client calls a turn is one model call and its tools.
    has_usage: bool = False
    has_input: bool = False
    has_summary: bool = False  # The latest call ended the task, and its summary has been read.


class Events:
    """Reads the events.

    A rewind replaces the file by one without the undone events, but those already read are kept.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self._out = Writer()
        self._restarted = False  # The client was started again, and no Talk has begun since.
        self._cwd: str | None = None
        self._agents: defaultdict[str, _Agent] = defaultdict(_Agent)
        self._generations: dict[str, int] = {}  # The last generation of the file that held each event.
        self._shells: set[str] = set()  # The ids of the requests that run a command.
        self._summaries: dict[str | None, Ref] = {}  # By the id of each request to end the task.
        self._refusers: dict[str | None, Refuser] = {}
        self._streams: dict[str | None, str] = {}  # By the call that started each.
        self._unmetered: list[str] = []  # The messages of this process that have no usage record.
        self._copied_calls = 0  # Those that a fork's sums may include.
        self._sums: metrics.Sums = {}
        self._reported: tuple[ReportedUsage, ...] = ()
        self._handlers: dict[str | None, Callable[[Line, str, Object], None]] = {
            "session.start": self._start,
            "session.resume": self._resume,
            "session.context_changed": lambda _line, _name, data: self._enter(data),
            "session.model_change": self._change_model,
            "session.info": self._info,
            "session.error": self._error,
            "session.compaction_complete": self._compaction,
            "session.shutdown": self._shutdown,
            "session.task_complete": self._task_complete,
            "user.message": self._user_message,
            "system.message": self._system_message,
            "system.notification": self._notification,
            "assistant.turn_start": self._turn,
            "session.usage_record": self._usage_record,
            "assistant.message": self._response,
            "permission.completed": self._permission,
            "tool.execution_complete": self._result,
            "subagent.started": self._subagent,
            "abort": lambda line, name, data: self._out.add(Kind.INTERRUPT, line, name, name=label(data.get("reason"))),
        }

    def read(self, unit: Unit) -> None:
        for line in lines_of(unit, content.MARKER):
            event, where = line.value, line.location
            name = label(event.get("id")) or f"{where.offset}/{line.index}"
            is_new, self._generations[name] = name not in self._generations, where.generation
            if is_new:
                self._event(line, name, label(event.get("type")), as_object(event.get("data")))

    def sections(self) -> list[Section]:
        return self._out.take_for(self._source)

    @property
    def _agent(self) -> _Agent:
        return self._agents[self._out.stream]

    def _event(self, line: Line, name: str, kind: str | None, data: Object) -> None:
        out = self._out
        out.time = time_ms(line.value.get("timestamp"))
        # Early versions name only the call that started the sub-agent.
        out.stream = label(line.value.get("agentId")) or self._streams.get(label(data.get("parentToolCallId")), MAIN)
        if handler := self._handlers.get(kind):
            handler(line, name, data)
        elif kind in _PLAIN:
            out.add(_PLAIN[kind], line, name, content=line.ref(), name=label(data.get("name") or data.get("toolName")))
        elif not _IGNORED.fullmatch(kind or ""):
            out.add(Kind.UNKNOWN if kind else Kind.UNREADABLE, line, name, name=kind)

    def _start(self, line: Line, name: str, data: Object) -> None:
        context = as_object(data.get("context"))
        self._enter(context)
        self._unmetered, self._agent.has_input = [], False
        self._agent.model = label(data.get("selectedModel")) or self._agent.model
        facts = SessionFacts(
            cwd=self._cwd,
            repository=path_of(context.get("gitRoot")),
            branch=self._out.branch,
            version=label(data.get("copilotVersion")),
            started=time_ms(data.get("startTime")),
        )
        self._out.add(Kind.FACTS, line, name, session_facts=facts)

    def _resume(self, line: Line, name: str, data: Object) -> None:
        self._restarted = True
        self._start(line, name, data)

    def _enter(self, context: Object) -> None:
        self._cwd = path_of(context.get("cwd")) or self._cwd
        self._out.branch = label(context.get("branch")) or self._out.branch

    def _change_model(self, line: Line, name: str, data: Object) -> None:
        self._agent.model = label(data.get("newModel")) or self._agent.model

    def _error(self, line: Line, name: str, data: Object) -> None:
        self._out.add(Kind.API_ERROR, line, name, content=line.ref(), model=self._agent.model)

    def _info(self, line: Line, name: str, data: Object) -> None:
        out = self._out
        if data.get("infoType") == "fork" and (parent := _FORKED.match(as_text(data.get("message")))):
            out.amend(self._generations, copied=True)
            self._copied_calls += len(self._unmetered)
            self._unmetered, self._reported = [], ()
            origin = Origin(Kinship.FORKED_FROM, "a session.info names the parent", label(parent[1]))
            facts = SessionFacts(origin=origin)
            out.add(Kind.FACTS, line, name, session_facts=facts, stream_facts=StreamFacts(usage=()))
        elif data.get("infoType") == "rewind":
            gone = {it for it, generation in self._generations.items() if generation < line.location.generation}
            out.amend(gone, rewound=True)

    def _user_message(self, line: Line, name: str, data: Object) -> None:
        out, source = self._out, label(data.get("source"))
        if source is None and is_wrapped(text := as_text(data.get("content"))) and opening_tag(text) in _CLIENT_TAGS:
            source = opening_tag(text)  # Early versions state none.
        if out.stream != MAIN or (source in (None, "user") and not data.get("isAutopilotContinuation")):
            kind = Kind.QUEUED_INPUT if data.get("delivery") == "steering" else Kind.INPUT
            out.add(kind, line, name, content=line.ref(), shared_key=shared_key(name), resumed=self._restarted)
            self._restarted = False
        elif data.get("isAutopilotContinuation") or data.get("delivery") == "idle":
            out.add(Kind.NOTIFICATION, line, name, content=line.ref(), name=source or "autopilot", opens_run=True)
        else:
            out.add(Kind.INJECTED, line, name, content=line.ref(), name=source)
        self._agent.has_input = True

    def _system_message(self, line: Line, name: str, data: Object) -> None:
        """Adds the system prompt, which comes before the prompt in some versions and after it in others."""
        leading = not self._agent.has_input
        self._out.add(Kind.INJECTED, line, name, content=line.ref(), name="system prompt", leading=leading)

    def _notification(self, line: Line, name: str, data: Object) -> None:
        self._out.add(Kind.NOTIFICATION, line, name, content=line.ref(), name=label(at(data, "kind", "type")))

    def _turn(self, line: Line, name: str, data: Object) -> None:
        self._agent.call, self._agent.has_usage, self._agent.has_input = None, False, False

    def _usage_record(self, line: Line, name: str, data: Object) -> None:
        agent, counts = self._agent, as_object(data.get("usage"))
        if agent.has_usage or not agent.call:
            agent.call = name
        agent.has_usage = True
        agent.model = label(counts.get("model")) or agent.model
        self._unmetered = []
        self._call(line, name, agent.call, usage=metrics.usage_in(counts), duration_ms=count(counts.get("duration")))

    def _response(self, line: Line, name: str, data: Object) -> None:
        agent = self._agent
        agent.model, agent.has_summary = label(data.get("model")) or agent.model, False
        parts = [Part(PartKind.THINKING, line.ref(THINKING))] if as_text(data.get("reasoningText")).strip() else []
        parts += [Part(PartKind.TEXT, line.ref())] if as_text(data.get("content")).strip() else []
        for number, asked in enumerate(as_objects(data.get("toolRequests"))):
            tool = label(asked.get("toolCallId")) or f"{name}/{number}"
            request = TOOLS.request(tool, asked.get("name"), embedded_json(asked.get("arguments")), self._cwd)
            parts.append(Part(PartKind.TOOL_REQUEST, line.ref(str(number)), request))
            if request.category is Category.SHELL:
                self._shells.add(tool)
            elif request.name == "task_complete" and content.summary_in(asked).strip():
                self._summaries[tool] = line.ref(f"{SUMMARY}{number}")
        usage = None
        if not agent.has_usage:
            agent.call = name
            self._unmetered.append(name)
            output = count(data.get("outputTokens"))
            usage = None if output is None else Usage(output=output, incomplete=True)
        self._call(line, name, agent.call or name, parts=tuple(parts), usage=usage)

    def _call(self, line: Line, name: str, call: str, **fields: object) -> None:
        fields = {"model": self._agent.model} | fields
        self._out.add(Kind.RESPONSE, line, name, call=call, shared_key=shared_key(call), **fields)

    def _permission(self, line: Line, name: str, data: Object) -> None:
        if (verdict := as_text(at(data, "result", "kind"))).startswith("denied"):
            by = Refuser.PERSON if verdict == "denied-interactively-by-user" else Refuser.RULE
            self._refusers[label(data.get("toolCallId"))] = by

    def _result(self, line: Line, name: str, data: Object) -> None:
        tool, refusal = label(data.get("toolCallId")), None
        if data.get("success") is False:
            code = at(data, "error", "code")
            stated = self._refusers.pop(tool, None) or (Refuser.PERSON if code == "rejected" else None)
            refusal = WORDING.refusal(content.result_of(data), line.ref(REASON), stated)
            # A person's refusal has this code too if they gave a reason.
            refusal = refusal or (Refusal(Refuser.RULE) if code == "denied" else None)
        kind = Kind.COMMAND_OUTPUT if data.get("isUserRequested") else Kind.TOOL_RESULT
        outcome = Outcome.ERROR if content.has_failed(data, tool in self._shells) else Outcome.OK
        self._out.add(kind, line, name, content=line.ref(), tool=tool, outcome=outcome, refusal=refusal)
        if (summary := self._summaries.pop(tool, None)) and outcome is Outcome.OK:
            self._add_summary(line, name, summary)

    def _task_complete(self, line: Line, name: str, data: Object) -> None:
        if as_text(data.get("summary")).strip() and data.get("success") is not False:
            self._add_summary(line, name, line.ref())

    def _add_summary(self, line: Line, name: str, summary: Ref) -> None:
        """Adds the summary with which the agent ends a task. In autopilot it is the answer, and no message follows."""
        agent = self._agent
        if agent.call and not agent.has_summary:
            agent.has_summary = True
            self._call(line, f"{name}/summary", agent.call, parts=(Part(PartKind.TEXT, summary),))

    def _subagent(self, line: Line, name: str, data: Object) -> None:
        tool = label(data.get("toolCallId"))
        if stream := label(line.value.get("agentId")) or tool:
            self._streams[tool or stream], self._agents[stream].model = stream, label(data.get("model"))
            facts = StreamFacts(label=label(data.get("agentDisplayName")), role=label(data.get("agentName")), tool=tool)
            self._out.add(Kind.FACTS, line, name, stream=stream, stream_facts=facts)

    def _compaction(self, line: Line, name: str, data: Object) -> None:
        """Reads a compaction. One that was cancelled may still have made its call."""
        out, used = self._out, as_object(data.get("compactionTokensUsed"))
        if usage := metrics.usage_in(used):
            model = label(used.get("model")) or self._agent.model
            self._call(line, name, name, model=model, usage=usage, duration_ms=count(used.get("duration")))
        if data.get("success") is True:
            out.add(Kind.BOUNDARY, line, f"{name}/reset", shared_key=shared_key(f"{name}/reset"))
            out.add(Kind.SUMMARY, line, f"{name}/summary", content=line.ref())

    def _shutdown(self, line: Line, name: str, data: Object) -> None:
        sums, calls = metrics.sums_in(data, self._out.time), len(self._unmetered)
        added = metrics.added(sums, self._sums, calls + self._copied_calls)
        holds_copies = self._copied_calls and metrics.calls_in(added) > calls
        if calls and added and not holds_copies:
            self._out.amend(set(self._unmetered), usage=None, usage_qualification=Qualification.OBSERVED_REPORT_ONLY)
            self._reported += tuple(added.values())
            self._out.add(Kind.FACTS, line, name, stream_facts=StreamFacts(usage=self._reported))
        self._sums, self._unmetered, self._copied_calls = sums, [], 0
