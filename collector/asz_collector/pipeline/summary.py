"""A session's row in the index."""

import re
from collections.abc import Iterable

from asz_assembler.model import TalkKind
from asz_assembler.records import MAIN, Ref, SessionFacts, StreamKind
from asz_assembler.structure import Structure
from asz_collector.core.sources import Source

TITLE_LENGTH = 160

# Where runtimes and their users keep the worktrees of a repository.
_WORKTREE = re.compile(r"[/\\](?:\.claude[/\\]worktrees|\.claude-worktrees|\.worktrees)[/\\].*")


def project_of(facts: SessionFacts) -> str | None:
    path = facts.repository or facts.cwd
    return path and (_WORKTREE.sub("", path).rstrip("/\\") or path)


def host_of(sources: Iterable[Source]) -> str | None:
    return min((source.host for source in sources if source.host), default=None)


def first_prompt(structure: Structure) -> Ref | None:
    """The session's first prompt of its own, so that a fork is not named after its parent."""
    inherited = None
    for number in range(structure.streams[MAIN].talks):
        talk = structure.talks[MAIN, number]
        if talk.kind is TalkKind.PROMPT and talk.input is not None:
            if not talk.inherited:
                return talk.input
            inherited = inherited or talk.input
    children = sorted(name for name, stream in structure.streams.items() if stream.kind is StreamKind.CHILD)
    return inherited or (structure.talks[children[0], 0].input if children else None)


def has_prompt_or_child(structure: Structure) -> bool:
    talks = (structure.talks[MAIN, number] for number in range(structure.streams[MAIN].talks))
    return any(talk.kind is TalkKind.PROMPT for talk in talks) or any(
        stream.kind is StreamKind.CHILD for stream in structure.streams.values()
    )


def shorten(text: str | None) -> str | None:
    line = " ".join((text or "")[: 4 * TITLE_LENGTH].replace("\x00", " ").split())
    return (line if len(line) <= TITLE_LENGTH else line[: TITLE_LENGTH - 1] + "…") or None
