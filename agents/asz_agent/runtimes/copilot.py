"""Copilot CLI keeps a folder for each session in `session-state/`. Its sign-in and settings are beside that."""

import re
from pathlib import Path
from typing import Any

from asz_agent.privacy.fields import ANY_KEY, COUNT, COUNTS, NAME, TEXT, fields, one_of, tags, text
from asz_agent.runtimes.base import FileSource, Runtime, Skipped, first_objects
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT

_EVENTS = re.compile(r"([^/]+)(?:/events)?\.jsonl")
_WORKSPACE = "workspace.yaml"

_CONTEXT = fields(cwd=NAME, gitRoot=NAME, branch=NAME)
_USAGE = fields("model", **{ANY_KEY: COUNTS})
_OUTPUT = text(
    r"The user rejected this tool call|Permission (?:to run this tool was denied|denied and could not request)",
    r"Denied by (\w+) hook",
    markers=(r"<(?:exited|shellId: (\S+) completed) with exit code -?\d{1,10}>(?=\s*\Z)",),
)
_ARGUMENTS = TEXT.holding(fields(summary=TEXT))
_DATA = fields(
    "toolCallId parentToolCallId toolName model newModel selectedModel copilotVersion startTime infoType source "
    "delivery isAutopilotContinuation isUserRequested success outputTokens",
    **_CONTEXT.keys,
    context=_CONTEXT,
    agentName=NAME,
    kind=fields("type"),
    reason=text(r"user[ _][a-z]{1,20}\Z"),
    usage=_USAGE,
    compactionTokensUsed=_USAGE,
    modelMetrics=COUNTS,
    shellExecution=fields(exitCode=COUNT),
    toolRequests=fields("toolCallId name mcpServerName", arguments=text(json=_ARGUMENTS).holding(_ARGUMENTS)),
    summary=TEXT,
    reasoningText=TEXT,
    content=text(markers=(tags("system_notification system_reminder skill-context reminder"),)),
    message=text(r'Forked from (.*?) \([\w-]{8,64}\) as "'),
    result=fields("kind", content=_OUTPUT),
    error=_OUTPUT.holding(fields(code=one_of("rejected denied failure"), message=_OUTPUT)),
)


class Copilot(Runtime):
    name = "copilot"
    home_variable = "COPILOT_HOME"
    default_home = "~/.copilot"
    folders = ("session-state",)
    fields = fields("type id parentId timestamp agentId", data=_DATA)
    text_kinds = ("workspace",)

    def enters(self, parts: tuple[str, ...]) -> bool:
        return len(parts) < 2

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        if parts[1:] == (_WORKSPACE,):
            return FileSource("workspace", parts[0], SHAPE_DOCUMENT)
        match = _EVENTS.fullmatch("/".join(parts))
        return FileSource("events", match[1]) if match else Skipped("not a session's events")

    def project(self, path: Path) -> str | None:
        [events] = self.main_files(path) or [path]
        return next(filter(None, map(self.working_folder, first_objects(events))), None)

    def main_files(self, path: Path) -> list[Path]:
        return [path.with_name("events.jsonl")] if path.name == _WORKSPACE else []

    def working_folder(self, record: dict[str, Any]) -> str | None:
        match record:
            case {"type": "session.start" | "session.resume", "data": {"context": {"cwd": str(cwd)}}}:
                return cwd
            case {"type": "session.context_changed", "data": {"cwd": str(cwd)}}:
                return cwd
        return None


RUNTIME = Copilot()
