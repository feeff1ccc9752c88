"""The kinds of source that the agent ships, and what their names say."""

import re
from collections.abc import Iterable

from asz_assembler.records import MAIN
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.dialects.base import Filing
from asz_collector.dialects.claude_code import lines
from asz_collector.dialects.kit.decoding import label

RUNTIME = "claude-code"

TRANSCRIPT = "transcript"  # <session>
FLAT_AGENT = "flat-agent"  # <agent>
SUBAGENT = "subagent"  # <session>/<agent> or <session>/<run>/<agent>
SIDECAR = "sidecar"  # As its subagent.
MODEL_CALLS = "model-calls"  # <session>
JOURNAL = "journal"  # <session>/<run>
MANIFEST = "manifest"  # <session>/<run>
SCRIPT = "script"  # <session>/<file name>
TOOL_RESULT = "tool-result"  # <session>/<file name>
TITLE = "title"  # <session>
NOTE = "note"  # <session>/title or /summary, from the index of a project, or /repository, of a worktree

TRANSCRIPTS = (TRANSCRIPT, FLAT_AGENT, SUBAGENT, MODEL_CALLS)
ATTACHMENTS = (MANIFEST, SCRIPT, TOOL_RESULT)
# Within a stream, and among facts, later kinds follow and override earlier ones.
_ORDER = (*TRANSCRIPTS, JOURNAL, SIDECAR, TITLE)
# What the client adds to the name of a transcript that it sets aside.
_SET_ASIDE = re.compile(r"\.(?:orphaned|superseded)-[^/]*$")


def route(source: Source, current: frozenset[SessionName], units: Iterable[Unit]) -> Filing:
    if source.kind != FLAT_AGENT:
        return Filing(_session(plain_name(source).partition("/")[0]))
    unknown = _session(f"agent-{source.name}")
    if current - unknown:
        return Filing(current - unknown)
    for unit in units:
        for line in lines.decode(unit).lines:
            if session := label(line.session_id):
                return Filing(_session(session), current - _session(session))
    return Filing(unknown)


def order_of(source: Source) -> tuple[int | str, ...]:
    rank = _ORDER.index(source.kind) if source.kind in _ORDER else len(_ORDER)
    name = plain_name(source)
    return rank, name, name == source.name, source.name, source.host, source.copy


def plain_name(source: Source) -> str:
    """Returns the name without its set-aside suffix. Such a transcript is an earlier copy of the one with this name."""
    return _SET_ASIDE.sub("", source.name) if source.kind == TRANSCRIPT else source.name


def stream_of(source: Source) -> str:
    if source.kind in (FLAT_AGENT, SUBAGENT, SIDECAR):
        agent = last_name(source)
        return f"agent-{agent}" if agent == MAIN else agent
    return MODEL_CALLS if source.kind == MODEL_CALLS else MAIN


def run_of(source: Source) -> str | None:
    """Returns the workflow run that a child belongs to."""
    names = source.name.split("/")
    return label(names[1]) if len(names) > 2 else None


def last_name(source: Source) -> str:
    return source.name.rpartition("/")[2]


def _session(name: str) -> frozenset[SessionName]:
    return frozenset({SessionName(RUNTIME, name)})
