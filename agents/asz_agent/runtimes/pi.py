"""Pi and Oh My Pi keep a file for each session in `sessions/<project>/`. The sign-in is beside `sessions`."""

from pathlib import Path

from asz_agent.privacy.fields import COUNTS, NAME, TEXT, fields, text
from asz_agent.runtimes.base import FileSource, Runtime, Skipped, first_objects

_OUTPUT = text(markers=(r"Command exited with code -?\d{1,10}(?=\s*\Z)",))
_CONTENT = TEXT.holding(
    fields("type id name", text=_OUTPUT, thinking=TEXT, arguments=TEXT.holding(fields(task=TEXT, prompt=TEXT)))
)
_MESSAGE = fields(
    "role timestamp provider model responseId stopReason toolCallId toolName isError exitCode cancelled",
    customType=NAME,
    content=_CONTENT,
    usage=COUNTS,
)


class Pi(Runtime):
    name = "pi"
    home_variable = "PI_CODING_AGENT_DIR"
    default_home = "~/.pi/agent"
    folders = ("sessions",)
    fields = fields(
        "type id parentId timestamp version modelId",
        cwd=NAME,
        parentSession=NAME,
        customType=NAME,
        summary=TEXT,
        usage=COUNTS,
        message=_MESSAGE,
    )

    def homes(self) -> list[Path]:
        return [*super().homes(), Path("~/.omp/agent").expanduser()]

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        """Names a session's file. A sub-agent's file is in a folder that has the name of its parent's file."""
        if not parts[-1].endswith(".jsonl"):
            return Skipped("not a session")
        name = "/".join(parts[1:] or parts).removesuffix(".jsonl")
        return FileSource("session", name, session=name.partition("/")[0].rpartition("_")[2])

    def project(self, path: Path) -> str | None:
        return next((cwd for it in first_objects(path) if isinstance(cwd := it.get("cwd"), str)), None)


RUNTIME = Pi()
