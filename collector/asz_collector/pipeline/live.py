"""A session held in memory between rounds, so that a round costs only what is new.

It is a cache and nothing more: replaying the evidence up to the stored positions gives the same state again.
"""

import time
from collections import Counter
from collections.abc import Sequence

from sqlalchemy import Connection, bindparam, literal_column, select

from asz_assembler.assembly import Assembly
from asz_assembler.records import Location, Ref
from asz_assembler.stages.segments import Pacing
from asz_collector.core.clock import now_ms
from asz_collector.core.counters import COUNTERS, NANO
from asz_collector.core.keys import SessionKey
from asz_collector.core.settings import Settings
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.evidence.appended import Appended
from asz_collector.evidence.reading import SOURCE_COLUMNS
from asz_collector.lineage.linking import lineage_facts
from asz_collector.lineage.shared_history import inherited_keys
from asz_collector.pipeline import rounds, summary
from asz_collector.pipeline.reading import START, Reading
from asz_collector.pipeline.rounds import Progress, Round
from asz_collector.projections import checks, texts
from asz_collector.projections.pricing import Pricer
from asz_collector.projections.stretches import FindingTracker
from asz_collector.projections.tallies import Tallies
from asz_collector.projections.texts import Texts
from asz_collector.store import queue
from asz_collector.store.bodies import encode
from asz_collector.store.index.base import Document
from asz_collector.store.queue import Job
from asz_collector.store.schema.evidence import sources
from asz_collector.store.schema.findings import findings
from asz_collector.store.schema.structure import routes, sessions
from asz_collector.store.sql import AnyRow

# A longer backlog takes several rounds, which bounds memory and lets other sessions in between.
ROUND_BYTES = 4 << 20
# Checking a long session costs several times as much as adding a line to it, so a busy collector does it this often.
HURRIED_CHECK_SECONDS = 15

_FINDINGS = select(findings.c.id, findings.c.body).where(
    findings.c.owner == bindparam("owner"), findings.c.session == bindparam("session")
)
_ROUTES = select(*routes.c["owner", "session", "read_generation", "read_offset", "behind"], *SOURCE_COLUMNS).join(
    sources, (sources.c.owner == routes.c.owner) & (sources.c.id == routes.c.source)
)
_OWN_ROUTES = _ROUTES.where(routes.c.owner == bindparam("owner"), routes.c.session == bindparam("session"))
# A literal, so that the partial index can serve it.
ROUTES_BEHIND = _ROUTES.where(routes.c.behind > literal_column("0"))


class Rules:
    """The settings that the derived data depends on."""

    def __init__(self, settings: Settings) -> None:
        self.pacing = Pacing(round(settings.idle_gap * 1000), round(settings.fetch_period * 1000))
        self.pricer = Pricer(settings.prices)
        self.thresholds = checks.thresholds(settings.checks)

    @property
    def fingerprint(self) -> str:
        return f"{tuple(self.pacing)} {self.pricer.fingerprint} {self.thresholds}"


class LiveSession:
    def __init__(self, connection: Connection, key: SessionKey, name: SessionName, rules: Rules, stored: bool) -> None:
        """Replays what the store says is already read. The structure's changes are then the whole of it."""
        self.key, self.name = key, name
        self.revision: int | None = None
        self.is_being_written = False
        self._judged_at = 0.0
        self.assembly = Assembly(rules.pacing, inherited_keys(connection, key) if stored else frozenset())
        self.structure = self.assembly.structure
        self.tallies = Tallies(rules.pricer)
        self._judge = FindingTracker(rules.thresholds)
        self._reading = Reading(key.owner, name)
        self._indexed = texts.indexed(connection, key) if stored else set()
        self._prompt_title: tuple[Ref | None, str | None] = (None, None)
        self._lineage: tuple[object, ...] | None = None
        self._shared_keys: Counter[str] = Counter()
        for route in connection.execute(_OWN_ROUTES, key._asdict()).all() if stored else ():
            for _ in self._reading.read(connection, Source(*route[5:]), (route.read_generation, route.read_offset)):
                pass

    def skip_stored(self) -> None:
        """Takes the replayed structure as stored already, so that the next round writes only what follows it."""
        self.assemble()
        rounds.key_changes(self.structure, self._shared_keys)
        self._forget_changes()

    def recall_findings(self, connection: Connection) -> None:
        """The stored ones can be behind the stored structure, so the next round writes those that differ."""
        stored = {row.id: row.body for row in connection.execute(_FINDINGS, self.key._asdict())}
        current = {name: encode(it) for name, it in self._judge.findings.items()}
        self._judge.findings.before |= dict.fromkeys(name for name, _ in stored.items() ^ current.items())

    def assemble(self, *, put_off_checks: bool = False) -> None:
        self.assembly.update(self._reading.sections())
        self.tallies.absorb(self.structure)
        self._judge.absorb(self.structure, self.tallies.session[COUNTERS.index("cost")] / NANO, put_off=put_off_checks)
        self._judged_at = self._judged_at if put_off_checks else time.monotonic()

    def advance(
        self,
        connection: Connection,
        job: Job,
        behind: Sequence[AnyRow],
        at_hand: Appended | None = None,
        *,
        hurry: bool = False,
    ) -> Round:
        result = Round(job, reset=job.stale > 0)
        fresh = self._read(connection, behind, at_hand, result)
        if not self._reading.sources:
            return Round(job, emptied=True)
        is_judged_lately = time.monotonic() - self._judged_at < HURRIED_CHECK_SECONDS
        result.unchecked = hurry and self.is_being_written and job.wanted > 0 and is_judged_lately
        self.assemble(put_off_checks=result.unchecked)
        extractor = Texts(connection, self.key.owner, self.name.runtime, fresh)
        self.revision = queue.new_token()
        result.rows = self.rows(extractor)
        result.documents = self._documents(extractor)
        result.keys = rounds.key_changes(self.structure, self._shared_keys)
        result.new_lineage = None if lineage_facts(self.structure.facts) == self._lineage else self.structure.facts
        self._forget_changes()
        return result

    def rows(self, extractor: Texts) -> rounds.Rows:
        """The rows of what has changed, and the session's own."""
        rows = rounds.changed_rows(self.key, self.structure, self.tallies)
        for name in self._judge.findings.before:
            it = self._judge.findings.get(name)
            rows.set(findings, (*self.key, name), (it.provisional, it.time or 0, encode(it)) if it else None)
        rows.set(sessions, self.key, self._session_values(extractor))
        return rows

    def _forget_changes(self) -> None:
        self._lineage = lineage_facts(self.structure.facts)
        self.structure.forget_changes()
        self.tallies.forget_changes()
        self._judge.findings.before.clear()

    def _read(
        self, connection: Connection, behind: Sequence[AnyRow], at_hand: Appended | None, result: Round
    ) -> dict[Location, tuple[Source, Unit]]:
        fresh = {}
        for route in behind:
            source = Source(*route[5:])
            for found in self._reading.read(connection, source, at_hand=at_hand):
                fresh.update({unit.location: (source, unit) for unit in found})
                result.size += sum(unit.location.length for unit in found)
                if result.size >= ROUND_BYTES:
                    result.caught_up = False
                    break
            position = self._reading.positions.get(source.id, START)
            result.progress.append(Progress(source.id, position, route.behind if result.caught_up else 0))
            if not result.caught_up:
                break
        return fresh

    def _documents(self, extractor: Texts) -> list[Document]:
        new = []
        for key in self.structure.steps.before:
            if step := self.structure.steps.get(key):
                new += [(step, ref) for ref in texts.searchable_refs(step) if (step.id, ref) not in self._indexed]
        self._indexed.update((step.id, ref) for step, ref in new)
        return [
            Document(*self.key, step.id, step.time or 0, encode(ref), text)
            for step, ref in new
            if (text := extractor.of(ref))
        ]

    def _title(self, extractor: Texts) -> str | None:
        if self.structure.facts.title:
            return summary.shorten(self.structure.facts.title)
        prompt = summary.first_prompt(self.structure)
        if prompt != self._prompt_title[0]:
            self._prompt_title = (prompt, summary.shorten(extractor.of(prompt)) if prompt else None)
        return self._prompt_title[1]

    def _session_values(self, extractor: Texts) -> rounds.Row:
        structure, facts = self.structure, self.structure.facts
        streams = structure.streams.values()
        started = min((stream.started for stream in streams if stream.started is not None), default=None)
        started = started if facts.started is None else facts.started
        return (
            *self.name,
            self._title(extractor),
            summary.project_of(facts),
            summary.host_of(self._reading.sources.values()),
            started,
            max(started or 0, *(stream.ended or 0 for stream in streams)),
            summary.has_prompt_or_child(structure),
            len(streams),
            len(structure.segments),
            len(structure.open_references),
            self.tallies.unknown_records,
            len(self._judge.findings),
            *self.tallies.session,
            self.revision,
            now_ms(),
            None,
            encode(facts),
        )
