"""Checks that the evidence is whole, and that what is stored equals a fresh assembly of it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from sqlalchemy import Connection, Table, exists, select

from asz_agent.terminal import printable
from asz_collector.core.errors import AszError, StoreError
from asz_collector.core.keys import SessionKey
from asz_collector.core.sources import SessionName
from asz_collector.evidence import reading
from asz_collector.pipeline.live import LiveSession, Rules
from asz_collector.pipeline.rounds import STRUCTURE_TABLES, Row
from asz_collector.projections.texts import Texts
from asz_collector.store.base import Store
from asz_collector.store.schema.base import meta, of_session, same_session
from asz_collector.store.schema.evidence import sources
from asz_collector.store.schema.structure import pending, routes, sessions
from asz_collector.store.sql import AnyRow

_OF_THE_ROUND = ("revision", "changed_at")


@dataclass
class Verdict:
    sources: int = 0
    sessions: int = 0
    gaps: int = 0  # Recorded ones, which are no fault.
    pending: int = 0  # Sessions that wait for assembly, and so were not compared.
    problems: list[str] = field(default_factory=list)


def verify(store: Store, rules: Rules, progress: Callable[[int, int], None] = lambda *_: None) -> Verdict:
    verdict = Verdict()
    with store.read() as connection:
        if connection.scalar(select(meta.c.value).where(meta.c.name == "rules")) not in (None, rules.fingerprint):
            raise AszError("the store was assembled with other settings or prices; use those, or run `asz rebuild`")
        held = connection.execute(select(sources).where(~sources.c.forgotten)).all()
        waiting = {SessionKey(*row) for row in connection.execute(select(pending.c.owner, pending.c.session))}
        filed = connection.execute(select(*routes.c["owner", "session", "runtime", "native_id"]).distinct()).all()
        verdict.sources, verdict.pending = len(held), len(waiting)
        for done, source in enumerate(held):
            verdict.problems += _source_problems(connection, source, verdict)
            progress(done, len(held) + len(filed))
        for done, (owner, session, *name) in enumerate(filed, len(held)):
            if (key := SessionKey(owner, session)) not in waiting:
                verdict.sessions += 1
                found = _session_problems(connection, key, SessionName(*name), rules)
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


def _session_problems(connection: Connection, key: SessionKey, name: SessionName, rules: Rules) -> Iterator[str]:
    if error := connection.scalar(select(sessions.c.error).where(of_session(sessions, key))):
        yield f"its assembly failed: {error}"
        return
    try:
        fresh = LiveSession(connection, key, name, rules, stored=True)
        fresh.assemble()
        expected = fresh.rows(Texts(connection, key.owner, name.runtime)).written
    except AszError as raised:
        yield str(raised)
        return
    for table in (sessions, *STRUCTURE_TABLES):
        stored = connection.execute(select(table).where(of_session(table, key)))
        if {_comparable(table, tuple(row)) for row in stored} != {_comparable(table, row) for row in expected[table]}:
            yield f"its {table.name} differ from a fresh assembly; `asz rebuild` derives them again"


def _comparable(table: Table, row: Row) -> Row:
    if table is not sessions:
        return row
    return tuple(value for column, value in zip(table.columns, row, strict=True) if column.name not in _OF_THE_ROUND)
