"""Reads one side of a comparison: its sessions or Talks, each with its totals and scores."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from sqlalchemy import ColumnElement, and_, select, true

from asz_assembler.model import Talk
from asz_assembler.records import MAIN
from asz_collector.core.counters import COUNTERS
from asz_collector.core.keys import SessionKey
from asz_collector.features.compare.types import Unit
from asz_collector.queries import attributes
from asz_collector.queries.lookup import OF_STEPS, activity_conditions, session_conditions
from asz_collector.queries.parameters import Filters
from asz_collector.queries.totals.grouped_sums import talk_sums
from asz_collector.queries.view import View
from asz_collector.store import bodies
from asz_collector.store.schema.annotations import annotations, evaluations
from asz_collector.store.schema.base import same_session
from asz_collector.store.schema.findings import findings
from asz_collector.store.schema.structure import sessions, steps, talks
from asz_collector.store.sql import AnyRow


@dataclass
class Sample:
    """A session, some of its Talks together, or one Talk. The work of sub-agents is included."""

    session: AnyRow
    sums: Counter[str]
    talk: str | None = None  # Its id, where the sample is one Talk.
    talk_ids: set[str] = field(default_factory=set)
    durations: list[int] = field(default_factory=list)  # Of its Talks, where the runtime measured them.
    scores: defaultdict[str, list[float]] = field(default_factory=lambda: defaultdict(list))

    @property
    def key(self) -> tuple[SessionKey, str | None]:
        return SessionKey.in_row(self.session), self.talk

    def mean_scores(self) -> dict[str, float]:
        return {key: fmean(values) for key, values in self.scores.items()}

    def include(self, other: "Sample") -> None:
        self.sums.update(other.sums)
        self.talk_ids |= other.talk_ids
        self.durations += other.durations
        for key, values in other.scores.items():
            self.scores[key] += values


class _SessionTalks:
    """A session's main Talks. A sub-agent's work goes to the Talk that was running when it began."""

    def __init__(self, session: AnyRow, rows: Sequence[AnyRow]) -> None:
        self.whole = Sample(session, Counter({name: getattr(session, name) for name in (*COUNTERS, "findings")}))
        decoded = [(row, bodies.decode(Talk, row.body)) for row in rows]
        own = [(row, talk) for row, talk in decoded if row.stream == MAIN and not talk.inherited]
        self.talks = {talk.ordinal: Sample(session, Counter(), talk.id, {talk.id}) for _, talk in own}
        self.whole.talk_ids = {talk.id for _, talk in own}
        self.started = {talk.ordinal: talk.started for _, talk in own}
        self.matching = {talk.ordinal for row, talk in own if row.matches}
        self._starts = sorted((talk.started or 0, talk.ordinal) for _, talk in own)
        self.main_talk: dict[tuple[str, int], int] = {}
        for row, talk in decoded if own else ():
            number = talk.ordinal if row.stream == MAIN else self.running_at(talk.started)
            if sample := self.talks.get(number):
                self.main_talk[row.stream, talk.ordinal] = number
                sample.sums.update({name: getattr(row, name) for name in COUNTERS})
                if row.stream == MAIN and talk.duration_ms is not None:
                    sample.durations.append(talk.duration_ms)
                    self.whole.durations.append(talk.duration_ms)
        if sum(it.sums["output_tokens"] for it in self.talks.values()) < session.output_tokens:
            # The runtime reports usage only for the whole session.
            for sample in self.talks.values():
                sample.sums["calls_without_usage"] += 1

    def running_at(self, time: int | None) -> int:
        return self._starts[max(bisect_right(self._starts, time or 0, key=lambda it: it[0]) - 1, 0)][1]

    def add_score(self, row: AnyRow) -> None:
        """Adds a score. One on the whole session counts for a Talk only if that is the session's only one."""
        key = f"score:{row.origin}:{row.name}"
        self.whole.scores[key].append(row.number)
        if row.step and (row.stream, row.talk) in self.main_talk:
            self.talks[self.main_talk[row.stream, row.talk]].scores[key].append(row.number)
        elif not row.step and len(self.talks) == 1:
            next(iter(self.talks.values())).scores[key].append(row.number)

    def matching_part(self) -> Sample:
        if len(self.matching) == len(self.talks):
            return self.whole
        part = Sample(self.whole.session, Counter())
        for number in sorted(self.matching):
            part.include(self.talks[number])
        return part


def read_samples(view: View, every: Sequence[Filters], unit: Unit) -> list[Sample]:
    """Returns the samples that pass all of `every`.

    With an attribute, a session counts only with the Talks that have it.
    """
    conditions = [it for filters in every for it in (*session_conditions(view, filters), *activity_conditions(filters))]
    if not any(filters.session for filters in every):
        conditions.append(sessions.c.listed)
    found = _read_sessions(view, conditions, every)
    if unit == "session":
        return [it.matching_part() for it in found.values() if it.matching or not it.talks]
    for filters in every:
        _narrow(view, filters, found)
    return [
        it.talks[number] for it in found.values() for number in sorted(it.matching) if it.talks[number].sums["talks"]
    ]


def _read_sessions(
    view: View, conditions: Sequence[ColumnElement[bool]], every: Sequence[Filters]
) -> dict[SessionKey, _SessionTalks]:
    matches = and_(true(), *(it for filters in every for it in attributes.conditions(filters.values("attr"), talks)))
    rows = defaultdict(list)
    query = select(talks, matches.label("matches")).where(same_session(talks, sessions), *conditions)
    for row in view.connection.execute(query):
        rows[SessionKey.in_row(row)].append(row)
    columns = sessions.c["owner", "session", "runtime", "native_id", "title", "findings", *COUNTERS]
    selected = {SessionKey.in_row(row): row for row in view.connection.execute(select(*columns).where(*conditions))}
    found = {key: _SessionTalks(row, rows[key]) for key, row in selected.items()}
    for row in _scores(view, conditions):
        found[SessionKey.in_row(row)].add_score(row)
    dated = select(*findings.c["owner", "session", "time"]).where(same_session(findings, sessions), *conditions)
    for row in view.connection.execute(dated):
        if (session := found[SessionKey.in_row(row)]).talks:
            session.talks[session.running_at(row.time)].sums["findings"] += 1
    return found


def _scores(view: View, conditions: Sequence[ColumnElement[bool]]) -> Iterator[AnyRow]:
    for table in (annotations, evaluations):
        scored = and_(same_session(steps, table), steps.c.id == table.c.step)
        query = select(*table.c["owner", "session", "origin", "name", "number", "step"], steps.c.stream, steps.c.talk)
        query = query.select_from(table.join(sessions, same_session(table, sessions)).outerjoin(steps, scored))
        query = query.where(table.c.kind == "score", table.c.number.is_not(None), *conditions)
        yield from view.connection.execute(query)


def _narrow(view: View, filters: Filters, found: dict[SessionKey, _SessionTalks]) -> None:
    """Keeps the Talks that began in the period, and that have a step of the model, tool, node or branch."""
    since, until = filters.since_ms, filters.until_ms
    if since is not None or until is not None:
        for session in found.values():
            session.matching &= {
                number
                for number, started in session.started.items()
                if started is not None and (since or 0) <= started and (until is None or started < until)
            }
    if any(filters.values(name) for name in OF_STEPS):
        with_step = defaultdict(set)
        for sums in talk_sums(view, filters):
            if session_talks := found.get(key := sums.key):
                with_step[key].add(session_talks.main_talk.get(sums.value))
        for key, session in found.items():
            session.matching &= with_step[key]
