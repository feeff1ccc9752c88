"""Follows a rollout's tool calls from request to result, and the commands and agents that they start."""

from dataclasses import dataclass
from typing import NamedTuple

from asz_assembler.records import Category, Kind, Outcome, Part, PartKind, Qualification, ToolRequest
from asz_collector.dialects.codex import scripts, tools
from asz_collector.dialects.codex.calls import Calls
from asz_collector.dialects.codex.lines import REQUEST, Line
from asz_collector.dialects.codex.tools import Result
from asz_collector.dialects.codex.writer import Writer
from asz_collector.dialects.kit.decoding import label, signature

_INNER_ID = "exec-"
_KILLED = -1  # The exit code of a command that was stopped with its turn.
_SCRIPT_INFERRED = "Codex does not name the script that ran this. It is shown under the script that fits best."
_CALL_INFERRED = "Codex did not record this command itself. It is read from the script and from what that printed."


class _Execution(NamedTuple):
    """An event that tells how a call ended, without its text."""

    line: Line
    failed: bool
    duration_ms: int | None


@dataclass
class _Script:
    id: str
    line: Line
    commands: list[ToolRequest]  # One for each place in the script that runs a command.
    all_commands: ToolRequest | None  # For when the output cannot be divided among them.
    signatures: list[int | None]  # Of the text of each command; None where the script builds it at run time.
    has_events: bool = False


class ToolSteps:
    def __init__(self, writer: Writer, calls: Calls) -> None:
        self.cwd: str | None = None
        self.children: dict[str | None, str] = {}  # Thread ids by agent path.
        self._writer = writer
        self._calls = calls
        self._waiting: dict[str | None, Category] = {}
        self._executed: dict[str | None, _Execution] = {}
        self._started_by: dict[str, str] = {}  # The call that started each process or script that outlasted it.
        self._running: set[str | None] = set()  # Those of these calls whose end has not been read.
        self._polls: dict[str | None, str] = {}  # The call whose further output each waiting call asks for.
        self._scripts: dict[str | None, _Script] = {}  # Those that have not ended.
        self._latest_script: str | None = None
        # The script and the record of each inferred command, by the signature of its text.
        self._inferred: dict[int | None, tuple[str, str | None]] = {}

    def begin_turn(self) -> None:
        """Forgets the scripts that an earlier turn left without an output, since they are no longer running."""
        self._scripts.clear()

    def request(self, line: Line) -> None:
        stated = None if line.subtype in tools.HOSTED else label(line.payload.get("call_id") or line.payload.get("id"))
        asked = tools.request_in(line)
        request = asked.summary(stated or self._writer.next_id("tool"), self.cwd)
        self._calls.add_item(line, Part(PartKind.TOOL_REQUEST, line.ref(), request))
        if line.subtype in tools.HOSTED:
            outcome = Outcome.ERROR if line.payload.get("status") == "failed" else Outcome.OK
            self._writer.add(Kind.TOOL_RESULT, line, tool=request.id, outcome=outcome)
            if outcome is Outcome.OK and tools.is_search(line):
                self._calls.note_search()
            return
        self._waiting[request.id] = request.category
        if request.category is Category.SCRIPT:
            self._begin_script(line, request.id, asked.command or "")
        elif started := self._started_by.get(tools.awaited_by(asked) or ""):
            self._polls[request.id] = started

    def output(self, line: Line) -> None:
        self._calls.tool_returned()
        tool, result = label(line.payload.get("call_id")), tools.result_in(line)
        execution, polled = self._executed.pop(tool, None), self._polls.pop(tool, None)
        spawns = self._waiting.pop(tool, None) is Category.AGENT
        # A spawn that works answers in JSON, and one that is refused in words.
        failed = result.failed or (spawns and not result.text.startswith("{"))
        if polled and (result.exit_code is not None or polled in self._scripts) and not result.refusal:
            failed = False  # The failure counts once, for the call that started the work.
        elif execution and not result.running:
            failed = failed or execution.failed
        self._writer.add(
            Kind.TOOL_RESULT,
            line,
            tool=tool,
            outcome=Outcome.ERROR if failed else Outcome.LAUNCHED if spawns else Outcome.OK,
            child=tools.spawned_child(result) if spawns else None,
            content=line.ref(),
            duration_ms=execution.duration_ms if execution else result.duration_ms,
            refusal=result.refusal,
        )
        if polled:
            if polled in self._running and not failed and (result.text or not result.running):
                self._add_later_output(polled, _Execution(line, result.failed, None), ends=not result.running)
        elif result.running and tool:
            self._started_by[result.running] = tool
            self._running.add(tool)
            if execution:
                self._add_later_output(tool, execution, ends=True)
        if not result.running and (script := self._scripts.pop(polled or tool, None)) and not script.has_events:
            self._infer_commands(script, line, result)

    def execution(self, line: Line) -> None:
        """Reads an event that tells how a command, a patch or an MCP call ended."""
        tool, result = label(line.payload.get("id")), tools.result_in(line)
        execution = _Execution(line.without_payload(), result.failed, result.duration_ms)
        if tool in self._waiting:
            self._executed[tool] = execution
            if line.subtype == "FileChange" and self._waiting[tool] is Category.SHELL and tool:
                self._add_inner(tool, line, tools.request_in(line).summary(tool, self.cwd), result, note=None)
        elif tool in self._running and tool and result.exit_code != _KILLED:
            self._add_later_output(tool, execution, ends=True)
        elif tool and tool.startswith(_INNER_ID) and self._latest_script:
            self._executed_in_script(line, tool, result, self._latest_script)

    def _add_later_output(self, tool: str, execution: _Execution, ends: bool) -> None:
        if ends:
            self._running.discard(tool)
        record = self._writer.add(
            Kind.TOOL_RESULT,
            execution.line,
            "later_output",
            tool=tool,
            outcome=Outcome.ERROR if execution.failed else Outcome.OK,
            content=execution.line.ref(),
            duration_ms=execution.duration_ms,
            continues=True,
        )
        record.time = None  # A server can end long after its Talk, which it does not prolong.

    def _begin_script(self, line: Line, tool: str, source: str) -> None:
        found = scripts.commands_in(source)
        commands = [it.summary(f"{tool}/{number}", self.cwd) for number, it in enumerate(found)]
        together = scripts.as_one(found, source).summary(f"{tool}/all", self.cwd) if found else None
        signatures = [signature(it.command) if it.command else None for it in found]
        self._scripts[tool] = _Script(tool, line.without_payload(), commands, together, signatures)
        self._latest_script = tool

    def _executed_in_script(self, line: Line, tool: str, result: Result, latest: str) -> None:
        """Assigns a command to its script by its text, since a command can outlast its script and end in another."""
        asked = tools.request_in(line)
        command = signature(asked.command) if asked.command else None
        # Scripts that one model call asks for run one after another, so the oldest with no output is at work.
        active = [self._scripts[it] for it in self._waiting if it in self._scripts] or [*self._scripts.values()][-1:]
        holder = next((it for it in self._scripts.values() if command is not None and command in it.signatures), None)
        running = holder or next(iter(active), None)
        script = running.id if running else latest
        if running and command is not None:
            running.has_events = True
        if holder is None and command in self._inferred:
            script, inferred = self._inferred.pop(command)
            self._writer.section.remove(lambda record: record.id == inferred)
        self._add_inner(script, line, asked.summary(tool, self.cwd), result, _SCRIPT_INFERRED)

    def _add_inner(self, outer: str, line: Line, request: ToolRequest, result: Result, note: str | None) -> None:
        # A command that is still running when its turn ends is killed, which is no failure of its script.
        was_killed = result.exit_code == _KILLED and outer not in self._scripts
        self._writer.add(
            Kind.INNER_TOOL,
            line,
            tool=outer,
            parts=(Part(PartKind.TOOL_REQUEST, line.ref(REQUEST), request),),
            content=line.ref(),
            outcome=None if was_killed else Outcome.ERROR if result.failed else Outcome.OK,
            duration_ms=result.duration_ms,
            refusal=result.refusal,
            qualification=Qualification.PROPOSED if note else Qualification.OBSERVED_REPLAYABLE,
            note=note,
        )

    def _infer_commands(self, script: _Script, line: Line, whole: Result) -> None:
        """Infers commands from the script's source and output, for versions that write no event for a command."""
        printed = scripts.results_in(line)
        if script.all_commands is None or (whole.failed and not printed):
            return
        if len(printed) == len(script.commands):
            pairs = zip(script.commands, printed, strict=True)
            inferred = [(scripts.part_for(number), *pair) for number, pair in enumerate(pairs)]
        else:
            inferred = [(scripts.part_for(None), script.all_commands, scripts.combined(line))]
        for number, (part, request, result) in enumerate(inferred):
            record = self._writer.add(
                Kind.INNER_TOOL,
                line,
                "inferred_command",
                tool=script.id,
                parts=(Part(PartKind.TOOL_REQUEST, script.line.ref(part), request),),
                content=line.ref(part),
                outcome=Outcome.ERROR if result.failed else Outcome.OK,
                qualification=Qualification.PROPOSED,
                note=_CALL_INFERRED,
            )
            # Its event can still come, and then takes the place of this record.
            covered = script.signatures if request is script.all_commands else [script.signatures[number]]
            self._inferred.update((it, (script.id, record.id)) for it in covered if it is not None)

    def agent_activity(self, line: Line) -> None:
        if line.payload.get("kind") == "started":
            self._started(line, line.payload.get("agent_thread_id"))

    def agent_call(self, line: Line) -> None:
        receivers = line.payload.get("receiver_thread_ids")
        if line.payload.get("tool") == tools.SPAWN and isinstance(receivers, list) and receivers:
            self._started(line, receivers[0])

    def _started(self, line: Line, thread_id: object) -> None:
        tool, child = label(line.payload.get("id")), label(thread_id)
        if not (tool and child):
            return
        self.children[label(line.payload.get("agent_path")) or child] = child
        if tool.startswith(_INNER_ID):
            self._writer.add(Kind.DELEGATION, line, child=child, name=tools.SPAWN)
        else:
            self._writer.add(Kind.BOOKKEEPING, line, tool=tool, child=child)
