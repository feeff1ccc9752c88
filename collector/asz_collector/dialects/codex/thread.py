"""What a rollout's header says about its thread."""

import re

from msgspec import Struct

from asz_agent.runtimes.codex import WORKTREE
from asz_assembler.records import Kinship, Origin, SessionFacts, StreamFacts, StreamKind
from asz_collector.core.sources import Source
from asz_collector.dialects.codex.lines import HEADER, Line
from asz_collector.dialects.kit.decoding import count, label, path_of, time_ms
from asz_collector.dialects.kit.loose import Object, as_object, as_text

_UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7[0-9a-f]{3}-[0-9a-f]{4}-[0-9a-f]{12}")


class Thread(Struct, frozen=True):
    id: str
    owner: str | None = None  # For a sub-agent: the root thread, or where that is not stated, its parent.
    parent: str | None = None  # The thread that spawned it.
    forked_from: str | None = None
    own_from: int | None = None  # The ordinal at which a sub-agent's own lines begin.
    base: tuple[str, int] | None = None  # The rollout that it goes on from, and the first ordinal that it leaves out.

    def predates(self, turn: str) -> bool | None:
        """Says whether the thread is older than a turn. Ids of UUID version 7 sort by age; others do not tell."""
        return self.id < turn if _UUID7.fullmatch(self.id) and _UUID7.fullmatch(turn) else None


def thread_of(source: Source, first: Line | None) -> Thread:
    header = first.payload if first and first.type == HEADER else {}
    own = label(header.get("id")) or source.name.partition("_")[0] or source.name
    parent = label(_spawn(header).get("parent_thread_id")) or label(header.get("parent_thread_id"))
    root = label(header.get("session_id")) if parent or _subagent(header) else None
    base = as_object(header.get("history_base"))
    base_name, base_end = label(base.get("thread_id")), count(base.get("end_ordinal_exclusive"))
    return Thread(
        id=own,
        owner=next((other for other in (root, parent) if other and other != own), None),
        parent=parent,
        forked_from=label(header.get("forked_from_id")),
        own_from=count(header.get("subagent_history_start_ordinal")),
        base=(base_name, base_end) if base_name and base_end is not None else None,
    )


def session_facts(thread: Thread, header: Object) -> SessionFacts:
    channel = label(header.get("source"))
    return SessionFacts(
        cwd=path_of(header.get("cwd")),
        repository=_remote_of_worktree(header),
        branch=branch_of(header),
        version=label(header.get("cli_version")),
        started=time_ms(header.get("timestamp")),
        channel=channel,
        scripted=(channel == "exec") if channel else None,
        origin=_origin(thread.forked_from, as_object(header.get("history_base"))) if thread.forked_from else None,
    )


def stream_facts(header: Object) -> StreamFacts:
    """Describes a sub-agent. One that no model spawned, and that is not a review, is Codex's own housekeeping."""
    spawn, subagent = _spawn(header), _subagent(header)
    purpose = label(subagent) or label(as_object(subagent).get("other"))
    return StreamFacts(
        kind=StreamKind.CHILD if purpose in (None, "review") else StreamKind.AUXILIARY,
        label=label(spawn.get("agent_path")) or label(spawn.get("agent_nickname")),
        role=label(spawn.get("agent_role")) or purpose,
    )


def branch_of(header: Object) -> str | None:
    return label(as_object(header.get("git")).get("branch"))


def _origin(parent: str, base: Object) -> Origin:
    end = count(base.get("end_byte_offset")) if base.get("thread_id") == parent else None
    return Origin(Kinship.FORKED_FROM, "forked_from_id", parent, parent_bytes=end)


def _remote_of_worktree(header: Object) -> str | None:
    """Returns a worktree's remote, which groups a repository's worktrees when the agent finds no checkout for them."""
    if not WORKTREE.match(as_text(header.get("cwd"))):
        return None
    address = as_text(as_object(header.get("git")).get("repository_url"))
    return path_of(address.rpartition("://")[2].rpartition("@")[2].removesuffix(".git").replace(":", "/"))


def _subagent(header: Object) -> object:
    return as_object(header.get("source")).get("subagent")


def _spawn(header: Object) -> Object:
    return as_object(as_object(_subagent(header)).get("thread_spawn"))
