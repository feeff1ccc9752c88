"""A session held in memory between rounds, so that a round costs only what is new.

It is a cache and nothing more: replaying the evidence up to the stored positions gives the same state again.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy import Connection

from asz_assembler.assembly import Assembly
from asz_assembler.records import Location
from asz_collector.core.clock import now_ms
from asz_collector.core.keys import SessionKey
from asz_collector.core.sources import SessionName, Source, Unit
from asz_collector.evidence import filed
from asz_collector.evidence.appended import Appended
from asz_collector.lineage.linking import lineage_facts
from asz_collector.lineage.shared_history import inherited_keys
from asz_collector.pipeline import rounds
from asz_collector.pipeline.reading import START, Reading
from asz_collector.pipeline.rounds import Progress, Round
from asz_collector.pipeline.summary import Summary
from asz_collector.pipeline.versions import STRUCTURE, Derivation
from asz_collector.projections.base import Change, Projection, Subject
from asz_collector.projections.registry import PROJECTIONS
from asz_collector.projections.rules import Rules
from asz_collector.projections.tallies import Tallies
from asz_collector.projections.texts import Texts
from asz_collector.store import queue
from asz_collector.store.schema.structure import sessions

# A longer backlog takes several rounds, which bounds memory and lets other sessions in between.
ROUND_BYTES = 4 << 20
# Checking a long session costs several times as much as adding a line to it, so a busy collector does it this often.
DEFERRED_CHECK_SECONDS = 15
# A new line often makes a projection read the lines just before it, as a result does with its call.
RECENT_BYTES = 32 << 10

_SESSION_COLUMNS = sessions.columns.keys()[2:]


class LiveSession:
    def __init__(self, key: SessionKey, name: SessionName, rules: Rules, derivation: Derivation) -> None:
        self.key, self.name, self._rules, self._derivation = key, name, rules, derivation
        self.revision: int | None = None
        self.is_being_written = False
        self._checked_at = 0.0
        self._reading = Reading(key.owner, name, rules.otlp)
        self._recent: dict[Location, tuple[Source, Unit]] = {}
        self._lineage: tuple[object, ...] | None = None
        self._shared_keys: Counter[str] = Counter()

    def begin(self, connection: Connection) -> None:
        """Starts a session that has no stored rows yet."""
        self._start(connection, Assembly(self._rules.pacing), ())

    def replay(self, connection: Connection, result: Round, behind: Collection[str]) -> None:
        """Reads again the evidence that earlier rounds read. The round gets the rows that are stale or `behind`."""
        stale = result.job.stale > 0
        result.redone = [it for it in PROJECTIONS if it.name in behind or (stale and not it.only_adds)]
        result.reset = stale or STRUCTURE in behind or any(it.fills_structure for it in result.redone)
        assembly = Assembly(self._rules.pacing, inherited_keys(connection, self.key))
        self._start(connection, assembly, set(PROJECTIONS) - set(result.redone))
        for it in filed.under(connection, self.key):
            for found in self._reading.read(connection, it.source, it.position):
                result.size += sum(unit.location.length for unit in found) if result.redone else 0
        self._assembly.update(self._reading.sections())
        texts = Texts(connection, self.key.owner, self.name.runtime)
        for projection in self._projections:
            if stale or type(projection) in result.redone:
                projection.project(Change(connection, texts, result.rows, result.items[type(projection)]))
            else:
                projection.project(Change(connection, texts, defaultdict(dict), is_stored=True))
        keys = rounds.key_changes(self.structure, self._shared_keys)
        if result.reset:
            rounds.add_structure(result.rows, self.structure, self._subject.tallies)
            result.keys = keys
        else:
            self._lineage = lineage_facts(self.structure.facts)
        self.structure.forget_changes()

    def _start(self, connection: Connection, assembly: Assembly, with_rows: Collection[type[Projection]]) -> None:
        self._assembly, self.structure = assembly, assembly.structure
        self._subject = Subject(self.key, self.name, self._rules, self.structure, Tallies(self._rules.pricer))
        self._projections = [it(self._subject, connection, it in with_rows) for it in PROJECTIONS]
        self._summary = Summary(self._subject)

    def advance(
        self,
        connection: Connection,
        result: Round,
        unread: Sequence[filed.Filed] = (),
        prefetched: Appended | None = None,
        *,
        defer_checks: bool = False,
        now: int | None = None,
    ) -> Round:
        fresh = self._read(connection, unread, prefetched, result)
        if not self._reading.sources:
            return Round(result.job, emptied=True)
        was_checked_recently = time.monotonic() - self._checked_at < DEFERRED_CHECK_SECONDS
        result.unchecked = defer_checks and self.is_being_written and result.job.wanted > 0 and was_checked_recently
        self._checked_at = self._checked_at if result.unchecked else time.monotonic()
        self._assembly.update(self._reading.sections())
        texts = Texts(connection, self.key.owner, self.name.runtime, fresh)
        for it in self._projections:
            items, put_off = result.items[type(it)], result.unchecked and it.may_wait
            it.project(Change(connection, texts, result.rows, items, is_append=self.is_being_written, put_off=put_off))
        rounds.add_structure(result.rows, self.structure, self._subject.tallies)
        self.revision = queue.new_token()
        columns = self._summary.columns(connection, texts, self._reading.sources.values(), now or now_ms())
        columns |= {
            "revision": self.revision,
            "version": self._derivation.version,
            "derived_by": self._derivation.parts,
        }
        result.rows[sessions][()] = tuple(map(columns.get, _SESSION_COLUMNS))
        result.keys = {**result.keys, **rounds.key_changes(self.structure, self._shared_keys)}
        lineage, self._lineage = self._lineage, lineage_facts(self.structure.facts)
        result.new_lineage = None if lineage == self._lineage else self.structure.facts
        self.structure.forget_changes()
        self._recent = _latest(fresh)
        return result

    def _read(
        self, connection: Connection, unread: Sequence[filed.Filed], prefetched: Appended | None, result: Round
    ) -> dict[Location, tuple[Source, Unit]]:
        fresh, limit = self._recent, result.size + ROUND_BYTES
        for source, _, _, landings in unread:
            for found in self._reading.read(connection, source, prefetched=prefetched):
                fresh.update({unit.location: (source, unit) for unit in found})
                result.size += sum(unit.location.length for unit in found)
                if result.size >= limit:
                    result.caught_up = False
                    break
            position = self._reading.positions.get(source.id, START)
            result.progress.append(Progress(source.id, position, landings if result.caught_up else 0))
            if not result.caught_up:
                break
        return fresh


def _latest(units: dict[Location, tuple[Source, Unit]]) -> dict[Location, tuple[Source, Unit]]:
    kept, room = [], RECENT_BYTES
    for location in reversed(units):
        if (room := room - location.length) < 0:
            break
        kept.append(location)
    return {location: units[location] for location in reversed(kept)}
