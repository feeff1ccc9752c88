"""Checks that the evidence is whole, and that what is stored equals a fresh assembly of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from sqlalchemy import Connection, exists, select

from asz_agent.terminal import printable
from asz_collector.core.errors import StoreError
from asz_collector.core.keys import SessionKey
from asz_collector.core.sources import SessionName
from asz_collector.evidence import reading
from asz_collector.pipeline import comparing
from asz_collector.projections.rules import Rules, stored_rules
from asz_collector.store.base import Store
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.evidence import sources
from asz_collector.store.schema.structure import pending, routes, sessions
from asz_collector.store.sql import AnyRow


@dataclass
class Verdict:
    sources: int = 0
    sessions: int = 0
    gaps: int = 0  # Recorded ones, which are no fault.
    pending: int = 0  # Sessions that wait for assembly, and so were not compared.
    problems: list[str] = field(default_factory=list)


def verify(store: Store, rules: Rules, progress: Callable[[int, int], None] = lambda *_: None) -> Verdict:
    """By the store's own rules. `rules` serve only a store that has none."""
    verdict = Verdict()
    with store.read() as connection:
        rules = stored_rules(connection, rules)
        held = connection.execute(select(sources).where(~sources.c.forgotten)).all()
        waiting = {SessionKey(*row) for row in connection.execute(select(pending.c.owner, pending.c.session))}
        waiting |= comparing.behind(connection, rules)
        filed = connection.execute(select(*routes.c["owner", "session", "runtime", "native_id"]).distinct()).all()
        verdict.sources, verdict.pending = len(held), len(waiting)
        for done, source in enumerate(held):
            verdict.problems += _source_problems(connection, source, verdict)
            progress(done, len(held) + len(filed))
        for done, (owner, session, *name) in enumerate(filed, len(held)):
            if (key := SessionKey(owner, session)) not in waiting:
                verdict.sessions += 1
                found = comparing.problems(connection, key, SessionName(*name), rules)
                verdict.problems += [f"session {printable(name[1])}: {problem}" for problem in found]
            progress(done, len(held) + len(filed))
        unfounded = select(sessions).where(
            ~exists().where(same_session(routes, sessions)), ~exists().where(same_session(pending, sessions))
        )
        verdict.problems += [f"session {printable(it.native_id)}: no evidence" for it in connection.execute(unfounded)]
    return verdict


def _source_problems(connection: Connection, source: AnyRow, verdict: Verdict) -> Iterator[str]:
    name = f"source {source.id:x} ({printable(source.name)})"
    generation, end = -1, 0
    for block in reading.blocks_from(connection, source.owner, source.id):
        expected = end if block.generation == generation else 0
        if block.start != expected:
            yield f"{name}: generation {block.generation} has a hole or an overlap at byte {expected}"
        generation, end = block.generation, block.start + block.length
        if block.gap:
            verdict.gaps += 1
            continue
        try:
            reading.block_bytes(block)
        except StoreError:
            yield f"{name}: the block at byte {block.start} of generation {generation} is damaged"
    if (max(generation, 0), end) != (source.generation, source.size):
        yield f"{name}: {source.size} bytes were acknowledged, and {end} are stored"
    filed = select(routes.c.session).where(routes.c.owner == source.owner, routes.c.source == source.id)
    if source.readable and connection.scalar(filed.limit(1)) is None:
        yield f"{name}: it is filed under no session"
