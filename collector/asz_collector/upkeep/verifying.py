"""Checks that the evidence is complete, and that the derived data equals a fresh assembly of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from sqlalchemy import Connection, exists, select

from asz_agent.terminal import printable
from asz_collector.core.keys import SessionKey
from asz_collector.core.sources import SessionName
from asz_collector.evidence import damage, heads, reading
from asz_collector.evidence.heads import Head
from asz_collector.pipeline import comparing
from asz_collector.projections.rules import Rules, stored_rules
from asz_collector.store.base import Store
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.structure import pending, routes, sessions


@dataclass
class Verdict:
    sources: int = 0
    sessions: int = 0
    gaps: int = 0  # Recorded gaps, which are not problems.
    pending: int = 0  # Sessions that wait for assembly, and so were not compared.
    problems: list[str] = field(default_factory=list)


def verify(store: Store, rules: Rules, progress: Callable[[int, int], None] = lambda *_: None) -> Verdict:
    """Verifies the store by its own rules. `rules` are used only for a store that has none."""
    verdict = Verdict()
    with store.read() as connection:
        rules = stored_rules(connection, rules)
        held = heads.held(connection)
        waiting = {SessionKey(*row) for row in connection.execute(select(pending.c.owner, pending.c.session))}
        if store.is_sharded:  # On Citus, the evidence can be newer than what was just read of the queue.
            unread = select(routes.c.owner, routes.c.session).where(routes.c.behind > 0)
            waiting |= {SessionKey(*row) for row in connection.execute(unread)}
        waiting |= comparing.behind(connection, rules)
        filed = connection.execute(select(*routes.c["owner", "session", "runtime", "native_id"]).distinct()).all()
        verdict.sources, verdict.pending = len(held), len(waiting)
        for done, source in enumerate(held):
            verdict.problems += _source_problems(connection, source, verdict)
            progress(done, len(held) + len(filed))
        for done, (owner, session, runtime, native_id) in enumerate(filed, len(held)):
            if (key := SessionKey(owner, session)) not in waiting:
                verdict.sessions += 1
                name = SessionName(runtime, native_id)
                found = comparing.problems(connection, key, name, rules)
                verdict.problems += [f"session {printable(name.id)}: {problem}" for problem in found]
            progress(done, len(held) + len(filed))
        for row in connection.execute(select(sessions).where(~exists().where(same_session(routes, sessions)))):
            if SessionKey.in_row(row) not in waiting:
                verdict.problems.append(f"session {printable(row.native_id)}: no evidence")
    return verdict


def _source_problems(connection: Connection, head: Head, verdict: Verdict) -> Iterator[str]:
    name = f"source {head.id:x} ({printable(head.name)})"
    yield from (f"{name}: {fault}" for fault in damage.faults(connection, head))
    verdict.gaps += len(list(reading.recorded_gaps(connection, head.owner, [head.id])))
    filed = select(routes.c.session).where(routes.c.owner == head.owner, routes.c.source == head.id)
    if head.readable and not head.pruned and connection.scalar(filed.limit(1)) is None:
        yield f"{name}: it is filed under no session"
