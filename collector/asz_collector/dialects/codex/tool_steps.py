"""Follows a rollout's tool calls from request to result, and the commands and agents that they start."""

from asz_assembler.records import Category, Kind, Outcome, Part, PartKind, Qualification
from asz_collector.dialects.codex import tools
from asz_collector.dialects.codex.calls import Calls
from asz_collector.dialects.codex.lines import REQUEST, Line
from asz_collector.dialects.codex.writer import Writer
from asz_collector.dialects.kit.decoding import label

_INNER_ID = "exec-"
_INFERRED = "Codex does not name the script that ran this. It is shown under the latest one."


class ToolSteps:
    def __init__(self, writer: Writer, calls: Calls) -> None:
        self.cwd: str | None = None
        self.children: dict[str | None, str] = {}  # Thread ids by agent path.
        self._writer = writer
        self._calls = calls
        self._waiting: dict[str | None, Category] = {}
        self._executed: dict[str | None, tuple[bool, int | None]] = {}  # Whether it failed, and its duration.
        self._script: str | None = None

    def request(self, line: Line) -> None:
        stated = None if line.subtype in tools.HOSTED else label(line.payload.get("call_id") or line.payload.get("id"))
        request = tools.request_in(line).summary(stated or self._writer.next_id("tool"), self.cwd)
        self._calls.add_item(line, Part(PartKind.TOOL_REQUEST, line.ref(), request))
        if line.subtype in tools.HOSTED:
            outcome = Outcome.ERROR if line.payload.get("status") == "failed" else Outcome.OK
            self._writer.add(Kind.TOOL_RESULT, line, tool=request.id, outcome=outcome)
            if outcome is Outcome.OK and tools.is_search(line):
                self._calls.note_search()
            return
        self._waiting[request.id] = request.category
        if request.category is Category.SCRIPT:
            self._script = request.id

    def output(self, line: Line) -> None:
        self._calls.tool_returned()
        tool, result = label(line.payload.get("call_id")), tools.result_in(line)
        failed, duration = self._executed.pop(tool, (False, result.duration_ms))
        spawns = self._waiting.pop(tool, None) is Category.AGENT
        child = tools.spawned_child(result) if spawns else None
        # A spawn that works answers in JSON, and one that is refused in words.
        failed = failed or result.failed or (spawns and not result.text.startswith("{"))
        outcome = Outcome.ERROR if failed else Outcome.LAUNCHED if spawns else Outcome.OK
        self._writer.add(
            Kind.TOOL_RESULT,
            line,
            tool=tool,
            outcome=outcome,
            child=child,
            content=line.ref(),
            duration_ms=duration,
            refusal=result.refusal,
        )

    def execution(self, line: Line) -> None:
        """An execution that completes after its output, as a killed or long-running command does, adds no step."""
        tool, result = label(line.payload.get("id")), tools.result_in(line)
        if tool in self._waiting:
            self._executed[tool] = result.failed, result.duration_ms
        elif tool and tool.startswith(_INNER_ID) and self._script:
            self._writer.add(
                Kind.INNER_TOOL,
                line,
                tool=self._script,
                parts=(Part(PartKind.TOOL_REQUEST, line.ref(REQUEST), tools.request_in(line).summary(tool, self.cwd)),),
                content=line.ref(),
                outcome=Outcome.ERROR if result.failed else Outcome.OK,
                duration_ms=result.duration_ms,
                refusal=result.refusal,
                qualification=Qualification.PROPOSED,
                note=_INFERRED,
            )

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
