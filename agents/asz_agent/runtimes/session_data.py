"""Any runtime with an adapter, which writes Records as JSON lines. docs/adapters.md describes them."""

import re
from pathlib import Path
from typing import Any

from asz_agent.privacy.fields import ANY_KEY, COUNTS, NAME, TEXT, Field, fields
from asz_agent.runtimes.base import FileSource, Runtime, Skipped, first_objects

_SUFFIX = ".jsonl"


def _message(structure: str, /, **others: Field) -> Field:
    """Declares a message's fields under both spellings of each name that protobuf's JSON accepts."""
    message = fields(structure, **others)
    message.keys |= {_camel_case(name): field for name, field in message.keys.items()}
    return message


def _camel_case(name: str) -> str:
    return re.sub("_(.)", lambda match: match[1].upper(), name)


_USAGE = fields("speed tier region", **{ANY_KEY: COUNTS})
_CONTENT = fields(text=TEXT, arguments=TEXT, command=TEXT)
_RECORD = _message(
    "session runtime kind id parent stream time call model tool outcome child group shared_key copied replayed leading "
    "opens_run rewound qualification usage_qualification duration_ms fetches continues",
    usage=_USAGE,
    branch=NAME,
    node=NAME,
    name=TEXT,
    alias=TEXT,
    content=_CONTENT,
    visit=COUNTS,
    refusal=fields("by inferred"),
    scores=fields("value", name=NAME),
    parts=fields("kind", content=_CONTENT, request=_message("id name category", prompt_digest=TEXT)),
    session_facts=_message(
        "version started ended end_reason handed_over channel archived conversation lineage_unsupported",
        cwd=NAME,
        repository=NAME,
        branch=NAME,
        origin=_message("relation parent names_chain needs_handover"),
    ),
    stream_facts=_message(
        "kind tool group", role=NAME, alias=TEXT, prompt_digest=TEXT, usage=fields("model time calls", usage=_USAGE)
    ),
)


class SessionData(Runtime):
    name = "session-data"
    home_variable = "ASZ_SESSION_DATA"
    default_home = "~/.asz/sessions"
    folders = ("",)
    fields = _RECORD

    def identify(self, parts: tuple[str, ...]) -> FileSource | Skipped:
        name, suffix = parts[-1][: -len(_SUFFIX)], parts[-1][-len(_SUFFIX) :]
        return FileSource("records", name) if name and suffix.lower() == _SUFFIX else Skipped("not a .jsonl file")

    def project(self, path: Path) -> str | None:
        return next((cwd for cwd in map(self.working_folder, first_objects(path)) if isinstance(cwd, str)), None)

    def working_folder(self, record: dict[str, Any]) -> object:
        facts = record.get("sessionFacts", record.get("session_facts"))
        return facts.get("cwd") if isinstance(facts, dict) else None


RUNTIME = SessionData()
