"""The parts of one session's stored structure that its spans are made from, and the ids of those spans."""

from bisect import bisect
from collections.abc import Iterable, Sequence
from functools import cached_property
from hashlib import blake2b
from typing import NamedTuple

from sqlalchemy import Connection, Table, bindparam, select

from asz_assembler.model import Relation, RelationKind, Step, Stream, Talk, TalkKind
from asz_assembler.records import MAIN, SessionFacts
from asz_collector.core.keys import SessionKey, digest
from asz_collector.dialects.runtimes import OVER_OTLP
from asz_collector.store import bodies
from asz_collector.store.schema.base import of_bound_session
from asz_collector.store.schema.structure import relations, steps, streams, talks
from asz_collector.store.sql import AnyRow, AnySelect


def of_one_session(table: Table, *columns: str) -> AnySelect:
    """Builds a query for one session's rows. Callers build it once, since that costs more than running it."""
    wanted = select(*(table.c[name] for name in columns)) if columns else select(table)
    return wanted.where(of_bound_session(table))


_STREAMS, _TALKS, _RELATIONS = of_one_session(streams, "body"), of_one_session(talks), of_one_session(relations, "body")
_STEPS = of_one_session(steps, "stream", "body", "cost", "failed", "failure")
_STEPS_BETWEEN = _STEPS.where(
    steps.c.stream == bindparam("stream"), steps.c.number.between(bindparam("first"), bindparam("last"))
).order_by(steps.c.number)
_STEP_BY_ID = _STEPS.where(steps.c.id == bindparam("id"))


class StoredStep(NamedTuple):
    stream: str
    step: Step
    cost: int | None
    failed: bool  # It is a failure, or it passed on the error of one.
    failure: str | None


class StoredTalk(NamedTuple):
    stream: Stream
    talk: Talk
    failed: bool
    state: bytes  # Changes whenever something in the Talk does.


class Place(NamedTuple):
    """Where a Talk's span lies."""

    main: StoredTalk  # The Talk that its trace is made from.
    trace: bytes
    span: int
    parent: int | None = None
    started_by_tool: bool = False
    is_linked: bool = True  # False for a stream whose parent is only the Talk that was going on, or is unknown.


class SessionStructure:
    def __init__(self, connection: Connection, row: AnyRow) -> None:
        self.connection, self.row, self.key = connection, row, SessionKey.in_row(row)
        self._parameters = self.key._asdict()
        # The ids of steps that came over OTLP derive from a trace id, and stay when the trace moves to another session.
        self._scope = () if row.runtime in OVER_OTLP else (row.runtime, row.native_id)
        described = (bodies.decode(Stream, body) for body in connection.scalars(_STREAMS, self._parameters))
        self.streams = {stream.id: stream for stream in described}
        self.talks = {
            (found.stream, found.number): StoredTalk(
                self.streams[found.stream], bodies.decode(Talk, found.body), bool(found.failed_talks), _state(found)
            )
            for found in connection.execute(_TALKS, self._parameters)
        }
        self._steps: dict[tuple[str, int], StoredStep] = {}
        self._by_id: dict[str, StoredStep] = {}
        self._places: dict[tuple[str, int], Place] = {}

    @cached_property
    def attributes(self) -> tuple[tuple[str, str], ...]:
        return bodies.decode(SessionFacts, self.row.body).attributes

    def load(self, stream: str, first: int, last: int) -> list[StoredStep]:
        """Reads these steps, and keeps them at hand in place of those read before."""
        found = self.steps_between(stream, first, last)
        self._steps = {(stream, it.step.seq): it for it in found}
        self._by_id = {it.step.id: it for it in found}
        return found

    def steps_between(self, stream: str, first: int, last: int) -> list[StoredStep]:
        bounds = {"stream": stream, "first": first, "last": last}
        return list(_stored(self.connection.execute(_STEPS_BETWEEN, self._parameters | bounds)))

    def step_at(self, stream: str, seq: int) -> StoredStep:
        return self._steps.get((stream, seq)) or self.steps_between(stream, seq, seq)[0]

    def step_named(self, step_id: str) -> StoredStep | None:
        if step_id in self._by_id:
            return self._by_id[step_id]
        return next(iter(_stored(self.connection.execute(_STEP_BY_ID, self._parameters | {"id": step_id}))), None)

    def span_id(self, stream: str, step: Step) -> int:
        """Returns a step's span id.

        History that a fork copied has the same ids in both sessions, so it is sent only once.
        """
        if step.shared_key:
            return digest(step.kind, step.shared_key)
        if step.key and step.call is not None and (call := self.step_at(stream, step.call).step.shared_key):
            return digest(call, step.key)
        return digest(*self._scope, step.id)

    def own_id(self, *names: str) -> int:
        """Returns an id for something of this session that is not a step."""
        return digest(self.row.runtime, self.row.native_id, *names)

    def place(self, talk: StoredTalk) -> Place:
        """Returns where a Talk's span lies. It loops instead of recursing, since sub-agents can nest deeply."""
        chain = [talk]
        while _key(chain[-1]) not in self._places and (parent := self._parent(chain[-1])[0]):
            chain.append(parent)
        for member in reversed(chain):
            if _key(member) not in self._places:
                self._places[_key(member)] = self._placed(member)
        return self._places[_key(talk)]

    def _placed(self, talk: StoredTalk) -> Place:
        opening = self.step_named(talk.talk.id[1:])
        shared = opening.step.shared_key if opening else None
        span = digest("talk", shared) if shared else digest("talk", *self._scope, talk.talk.id)
        parent, call = self._parent(talk)
        if parent is None:
            trace = blake2b(span.to_bytes(8), digest_size=16).digest()
            return Place(talk, trace, span, is_linked=talk.stream.id == MAIN)
        above = self._places[_key(parent)]
        by_tool = call is not None and call.step.request is not None
        parent_span = self.span_id(call.stream, call.step) if call and by_tool else above.span
        return Place(above.main, above.trace, span, parent_span, by_tool, above.is_linked and call is not None)

    def _parent(self, talk: StoredTalk) -> tuple[StoredTalk | None, StoredStep | None]:
        """Returns the Talk above a child or auxiliary stream, and the call that started it."""
        stream = talk.stream
        if stream.id == MAIN:
            return None, None
        calls = filter(None, map(self.step_named, self._starting_calls.get(stream.id, ())))
        if call := min((it for it in calls if it.stream == stream.parent), key=lambda it: it.step.seq, default=None):
            return self.talks[call.stream, call.step.talk], call
        before = bisect(self._prompts, stream.started or 0, key=lambda it: it.talk.started or 0)
        going_on = self._prompts[before - 1] if before else None
        if going_on and (going_on.talk.ended or 0) >= (stream.started or 0):
            return going_on, None
        return None, None

    @cached_property
    def _prompts(self) -> Sequence[StoredTalk]:
        own = (it for it in self.talks.values() if it.stream.id == MAIN and not it.talk.inherited)
        return sorted((it for it in own if it.talk.kind is TalkKind.PROMPT), key=lambda it: it.talk.started or 0)

    @cached_property
    def _starting_calls(self) -> dict[str, list[str]]:
        calls: dict[str, list[str]] = {}
        for body in self.connection.scalars(_RELATIONS, self._parameters):
            relation = bodies.decode(Relation, body)
            if relation.kind is RelationKind.STARTS and relation.source and relation.target:
                calls.setdefault(relation.target.stream, []).append(relation.source.id)
        return calls


def _key(talk: StoredTalk) -> tuple[str, int]:
    return talk.stream.id, talk.talk.ordinal


def _state(row: AnyRow) -> bytes:
    return blake2b(bodies.encode((row.steps, row.body)), digest_size=8).digest()


def _stored(rows: Iterable[AnyRow]) -> Iterable[StoredStep]:
    return (StoredStep(row.stream, bodies.decode(Step, row.body), row.cost, row.failed, row.failure) for row in rows)
