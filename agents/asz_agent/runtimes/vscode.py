"""Copilot in VS Code saves each chat as a document, or as a log of changes to that document.

Both also hold drafts that were never sent. So the agent sends no file, but a row for each request with named fields.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from asz_agent.privacy.fields import ANY_KEY, COUNT, COUNTS, NAME, TEXT, fields, text
from asz_agent.runtimes.base import SAFE_SESSION_ID, FileSource, Row, RowSource, Skipped
from asz_agent.runtimes.editors import objects_in, parsed, user_folder, workspace_folders
from asz_agent.runtimes.rows import DamagedFile, FileRows, RowsFromFiles, named, row
from asz_agent.runtimes.vscode_log import Replay, requests_in
from asz_proto.session_data_pb2 import SHAPE_ROWS

_EDITORS = ("Code", "Code - Insiders", "VSCodium")
_CHAT = re.compile(r"(?:[^/]+/chatSessions/)?(?P<id>[^/]+)\.json(?P<lines>l)?")
_WITHOUT_WORKSPACE = "globalStorage/emptyWindowChatSessions"
_NEWEST_VERSION = 3

_SENT_OF_A_REQUEST = (
    "requestId timestamp modelId modelState isCanceled isHidden shouldBeRemovedOnSend isSystemInitiated confirmation "
    "promptTokens completionTokens modelTotals elapsedMs"
)
_SENT_OF_A_RESULT = "timings usage errorDetails"
_SENT_OF_METADATA = "responseId resolvedModel promptTokens outputTokens summary summaries"
_SENT_OF_A_ROUND = "id timestamp modelId response toolCalls"
_SENT_OF_A_PART = (
    "kind value content name inlineReference uri toolId toolCallId subAgentInvocationId invocationMessage "
    "pastTenseMessage isConfirmed isComplete resultDetails resultError"
)
_SENT_OF_TOOL_DATA = (
    "kind command commandLine terminalCommandState terminalCommandOutput agentName modelName description prompt result "
    "todoList rawInput"
)

_OUTPUT = text(
    r"The user (?:chose to skip|cancelled) the tool call|Tool execution denied",
    r"ERROR(?: while calling tool)?:|String replacement failed|Applying patch failed",
    markers=(r"Command exited with code -?\d{1,10}(?=\s*\Z)",),
)
_SUMMARY = fields("toolCallRoundId", text=TEXT)
_ROUND = fields(
    "id timestamp modelId",
    response=TEXT,
    thinking=fields(text=TEXT),
    toolCalls=fields("id name", arguments=text(json=TEXT)),
)
_PART = fields(
    "kind toolId toolCallId subAgentInvocationId isComplete",
    value=TEXT,
    content=fields(value=TEXT),
    isConfirmed=COUNT.holding(fields("type")),
    resultError=TEXT,
    resultDetails=fields("isError", input=text(json=TEXT)),
    invocationMessage=TEXT,
    toolSpecificData=fields(
        "kind modelName",
        agentName=NAME,
        prompt=TEXT,
        result=TEXT,
        command=TEXT,
        commandLine=fields(original=TEXT),
        terminalCommandState=fields("exitCode duration"),
    ),
)
_METADATA = fields(
    "responseId resolvedModel promptTokens outputTokens",
    toolCallRounds=_ROUND,
    toolCallResults=fields(**{ANY_KEY: _OUTPUT}),
    summary=_SUMMARY,
    summaries=_SUMMARY,
)
_COLUMNS = fields(
    "requestId timestamp modelId isCanceled isHidden isSystemInitiated promptTokens completionTokens elapsedMs "
    "position removed version creationDate extensionVersion line change",
    cwd=NAME,
    message=TEXT,
    confirmation=TEXT,
    modelState=COUNTS,
    modelTotals=fields("model inputTokens cachedTokens outputTokens"),
    shouldBeRemovedOnSend=fields("requestId afterUndoStop"),
    response=_PART,
    result=fields(
        timings=COUNTS,
        usage=fields("promptTokens completionTokens"),
        errorDetails=fields("code", message=TEXT),
        metadata=_METADATA,
    ),
)


class VsCode(RowsFromFiles):
    name = "vscode"
    folders = ("workspaceStorage", _WITHOUT_WORKSPACE)
    fields = fields("table key", row=_COLUMNS)

    def homes(self) -> list[Path]:
        return list(map(user_folder, _EDITORS))

    def enters(self, parts: tuple[str, ...]) -> bool:
        return parts[1:] in ((), ("chatSessions",))

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        if not (match := _CHAT.fullmatch("/".join(parts))):
            return Skipped("not a chat")
        return FileSource("log" if match["lines"] else "document", match["id"], SHAPE_ROWS)

    def transcripts_of(self, home: Path, session: str) -> list[Path]:
        if not SAFE_SESSION_ID.fullmatch(session):
            return []
        folders = [home / _WITHOUT_WORKSPACE, *home.glob("workspaceStorage/*/chatSessions")]
        names = (f"{session}.json", f"{session}.jsonl")
        return [folder / name for folder in folders for name in names if (folder / name).is_file()]

    def project(self, path: Path) -> str | None:
        return next(iter(self.other_projects(path)), None)

    def other_projects(self, path: Path) -> tuple[str, ...]:
        return workspace_folders(path.parents[1]) if path.parent.name == "chatSessions" else ()

    def source_of(self, path: Path) -> RowSource:
        kind, folders = "log" if path.suffix == ".jsonl" else "document", self.other_projects(path)
        return RowSource(kind, path.stem, None, next(iter(folders), None), other_projects=folders)

    def rows_in(self, path: Path) -> FileRows:
        with path.open("rb") as file:
            replay = Replay(file if path.suffix == ".jsonl" else ())
            if path.suffix != ".jsonl":
                replay.document = _document(file.read())
        requests, fault = list(_request_rows(replay)), _fault_of(replay)
        if fault and not requests:
            raise DamagedFile(fault)
        session = named(replay.document, "version creationDate customTitle") | {"cwd": self.project(path)}
        rows = [row("session", "session", session), *requests]
        rows += (row("line", f"line/{number}", {"line": number}) for number in replay.damaged)
        rows += (row("line", f"line/{number}", {"line": number, "change": kind}) for number, kind in replay.unknown)
        # The editor also saves each chat that was opened and never used.
        return FileRows(rows if requests else [], fault)


def _document(data: bytes) -> dict[str, Any]:
    if (document := parsed(data or b"{}")) is None:
        raise DamagedFile("it is damaged or half-written")
    return document


def _fault_of(replay: Replay) -> str | None:
    version = replay.document.get("version")
    if isinstance(version, int) and version > _NEWEST_VERSION:
        return f"its format, version {version}, is newer than this asz"
    if replay.unknown:
        number, _ = replay.unknown[0]
        return f"line {number} is a kind of change that asz does not know"
    return f"line {replay.damaged[0]} is damaged" if replay.damaged else None


def _request_rows(replay: Replay) -> Iterator[Row]:
    found = {}
    for is_removed, requests in ((True, replay.removed), (False, enumerate(requests_in(replay.document)))):
        for position, request in requests:
            key = f"request/{request.get('requestId') or position}"
            found[key] = _request(request) | {"position": position, "removed": is_removed}
    return (row("request", key, columns) for key, columns in found.items())


def _request(request: dict[str, Any]) -> dict[str, Any]:
    message, result = request.get("message"), request.get("result")
    columns = named(request, _SENT_OF_A_REQUEST) | named(request.get("agent"), "extensionVersion")
    columns["message"] = message.get("text") if isinstance(message, dict) else message
    columns["response"] = [_part(it) for it in objects_in(request.get("response"))]
    if isinstance(result, dict):
        columns["result"] = named(result, _SENT_OF_A_RESULT) | {"metadata": _metadata(result.get("metadata"))}
    return columns


def _part(part: dict[str, Any]) -> dict[str, Any]:
    data = named(part.get("toolSpecificData"), _SENT_OF_TOOL_DATA)
    return named(part, _SENT_OF_A_PART) | ({"toolSpecificData": data} if data else {})


def _metadata(metadata: object) -> dict[str, Any]:
    found = named(metadata, "toolCallRounds toolCallResults")
    rounds = [
        named(it, _SENT_OF_A_ROUND) | {"thinking": named(it.get("thinking"), "text")}
        for it in objects_in(found.get("toolCallRounds"))
    ]
    results = found["toolCallResults"] if isinstance(found.get("toolCallResults"), dict) else {}
    texts = {call: result_text(result) for call, result in results.items()}
    return named(metadata, _SENT_OF_METADATA) | {"toolCallRounds": rounds, "toolCallResults": texts}


def result_text(result: object) -> str:
    """Joins the leaves of a result's tree into one text, because masking would miss a secret that spans two of them."""
    pieces: list[str] = []
    waiting = [result]
    while waiting:
        match waiting.pop():
            case str(piece) | {"value": str(piece)} | {"text": str(piece), "lineBreakBefore": False}:
                if piece:
                    pieces.append(piece)
            case {"text": str(piece)} if piece:
                pieces.append(piece if not pieces or pieces[-1].endswith("\n") else f"\n{piece}")
            case {"content": inner} | {"value": inner} | {"node": inner} | {"children": inner}:
                waiting.append(inner)
            case list(items):
                waiting += reversed(items)
    return "".join(pieces)


RUNTIME = VsCode()
