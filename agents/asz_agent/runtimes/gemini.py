"""Gemini CLI keeps a file for each chat in `tmp/<project>/chats/`. Its sign-in and settings are beside `tmp`."""

import contextlib
import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from asz_agent.privacy.fields import COUNTS, NAME, TEXT, fields, tags, text
from asz_agent.runtimes.base import FileSource, RowSource, Skipped
from asz_agent.runtimes.notes import WithNotes, note
from asz_agent.runtimes.worktrees import checkout_of
from asz_proto.session_data_pb2 import SHAPE_DOCUMENT, SHAPE_LINES

# A sub-agent's chat lies in a folder that has its parent's id. A chat's name has only the start of its own.
_CHAT = re.compile(r"[^/]+/chats/(?P<name>(?:(?P<parent>[^/]+)/[^/]+|session-[^/]+)\.json(?P<lines>l)?)")
_SHORT_ID = re.compile(r"-([0-9a-f]{8})(?:-\d+)?\.json")
_SESSION_ID = re.compile(rb'"sessionId"\s*:\s*"([\w.-]{1,200})"')
_HEAD_BYTES = 4096

_SAID = text(
    r"Imported session from |Request cancelled|\[API Error|I ran the following shell command:",
    r"System: (?:Please continue|Potential loop)|Here is (?:the|a summary of changes in the) user's editor context",
    r"You have (?:exceeded the (?:maximum number of turns|time limit)|stopped calling tools without finishing)",
    r"\n--- Content from referenced files ---\Z",
    r"User (?:steering update|hints):|Background execution update:\n<background_output>",
    markers=(
        r"</user_input>\s*Internal instr",
        tags("session_context hook_context loaded_context state_snapshot user_input objective question request"),
    ),
)
_CONTENT = _SAID.holding(fields("thought", text=_SAID, inlineData=fields("mimeType")))
_OUTPUT = text(
    r"\[Operation Cancelled\] (?:Reason: )?(?:User |([\w ]{1,30}) cancelled by (?:the )?user)",
    r'Tool execution (?:for "([^"]*)" )?(?:denied by policy|blocked|requires user confirmation)',
    markers=(
        tags("untrusted_context"),
        r"(?:\A|\n)Exit Code: -?\d{1,10}(?:\n(?:Signal|Background PIDs|Process Group PGID): [\w, ()]{1,40})*"
        r"(?=\s*(?:</untrusted_context>\s*)?\Z)",
    ),
)
_TASKS = dict.fromkeys(("objective", "question", "request"), _SAID)
_MESSAGE = fields(
    "id type timestamp model",
    tokens=COUNTS,
    content=_CONTENT,
    displayContent=_CONTENT,
    thoughts=fields(subject=TEXT, description=TEXT),
    toolCalls=fields(
        "id name status timestamp agentId",
        args=TEXT.holding(fields(prompt=_SAID.beside("agent_name"), agent_name=NAME.beside("prompt"), **_TASKS)),
        result=fields(functionResponse=fields(response=fields(output=_OUTPUT, error=_OUTPUT))),
        resultDisplay=_OUTPUT,
    ),
)
_CHAT_FIELDS = fields("sessionId startTime lastUpdated kind", summary=TEXT, messages=_MESSAGE)
_CHANGES = {"$set": _CHAT_FIELDS, "$patch": fields("removeIds")}


class Gemini(WithNotes):
    name = "gemini"
    home_variable = "GEMINI_CLI_HOME"
    folders = ("tmp",)
    fields = fields("$rewindTo", **_CHAT_FIELDS.keys, **_MESSAGE.keys, **_CHANGES)

    def homes(self) -> list[Path]:
        """Returns the usual home and that of the macOS sandbox. The variable replaces the user's home folder."""
        user = Path(os.environ.get("GEMINI_CLI_HOME") or "~").expanduser()
        return [user / ".gemini", user / ".cache" / ".gemini"]

    def enters(self, parts: tuple[str, ...]) -> bool:
        return len(parts) < 2 or parts[1] == "chats"

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        if not (match := _CHAT.fullmatch("/".join(parts))):
            return Skipped("not a chat")
        session = ""
        if match["parent"]:
            session = match["parent"][:8]
        elif short_id := _SHORT_ID.search(match["name"]):
            session = short_id[1]
        return FileSource("chat", match["name"], SHAPE_LINES if match["lines"] else SHAPE_DOCUMENT, session)

    def project(self, path: Path) -> str | None:
        """Looks the project up in the files beside the chat, which itself holds only a hash of its folder."""
        folder = path.parents[1 if path.parent.name == "chats" else 2]
        with contextlib.suppress(OSError):
            if root := (folder / ".project_root").read_text("utf-8-sig", "replace").strip():
                return root
        with contextlib.suppress(OSError, ValueError):
            listing = (folder.parents[1] / "projects.json").read_text("utf-8-sig")
            for root, name in msgspec.json.decode(listing, type=_Listing).projects.items():
                # Early versions name the folder by the hash.
                if folder.name in (name, hashlib.sha256(root.encode()).hexdigest()):
                    return root
        return None

    def notes(self, path: Path) -> Iterator[RowSource]:
        with contextlib.suppress(OSError), path.open("rb") as file:
            session = _SESSION_ID.search(file.read(_HEAD_BYTES))
            if session and path.parent.name == "chats" and (root := self.project(path)):
                checkout = checkout_of(root)
                yield note(session[1].decode(), [path], cwd=root, **({"repository": checkout} if checkout else {}))


class _Listing(msgspec.Struct):
    projects: dict[str, str]


RUNTIME = Gemini()
