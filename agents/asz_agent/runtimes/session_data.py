"""Any runtime with an adapter, which writes Records as JSON lines. docs/adapters.md describes them."""

from pathlib import Path
from typing import Any

from asz_agent.runtimes.base import FileSource, Runtime, Skipped, first_objects

_SUFFIX = ".jsonl"


class SessionData(Runtime):
    name = "session-data"
    home_variable = "ASZ_SESSION_DATA"
    default_home = "~/.asz/sessions"
    folders = ("",)

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        name, suffix = parts[-1][: -len(_SUFFIX)], parts[-1][-len(_SUFFIX) :]
        return FileSource("records", name) if name and suffix.lower() == _SUFFIX else Skipped("not a .jsonl file")

    def project(self, path: Path) -> str | None:
        return next((cwd for cwd in map(self.working_folder, first_objects(path)) if isinstance(cwd, str)), None)

    def working_folder(self, record: dict[str, Any]) -> object:
        facts = record.get("sessionFacts", record.get("session_facts"))
        return facts.get("cwd") if isinstance(facts, dict) else None


RUNTIME = SessionData()
