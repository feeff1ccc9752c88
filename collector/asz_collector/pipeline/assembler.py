"""Makes the next round of a session, from memory where it can and from the evidence where it must."""

import time
from collections.abc import Callable, Sequence

from sqlalchemy import Connection, select

from asz_agent.logs import log
from asz_collector.core.errors import StoreUnavailable
from asz_collector.core.keys import SessionKey
from asz_collector.core.supervisor import describe
from asz_collector.evidence import appended, filed
from asz_collector.pipeline import upgrading, versions
from asz_collector.pipeline.cache import ACTIVE_SECONDS, SessionCache
from asz_collector.pipeline.live import LiveSession
from asz_collector.pipeline.rounds import Round
from asz_collector.projections.rules import Rules, stored_rules
from asz_collector.store import queue
from asz_collector.store.base import Store
from asz_collector.store.queue import Job
from asz_collector.store.schema.structure import sessions
from asz_collector.store.sql import AnyRow

# A round smaller than this, of a file that changed lately, is taken as a sign that more will follow.
APPEND_BYTES = 256 << 10
# Each commit writes a segment of the search index and pages of every other, so a backfill wants few.
COMMIT_BYTES = 16 << 20

_STORED = select(*sessions.c["owner", "session", "revision", "version", "derived_by"])

Claim = Callable[[SessionKey], bool]


class Assembler:
    def __init__(self, store: Store, rules: Rules) -> None:
        self._store = store
        self._adopt(rules)

    def _adopt(self, rules: Rules) -> None:
        self._rules, self._derivation, self.cache = rules, versions.derivation(rules), SessionCache()

    def rounds(self, jobs: list[Job], claim: Claim, *, defer_checks: bool = False) -> list[Round]:
        """Removes from the front of `jobs` as many as fill a commit, and makes their rounds from one snapshot."""
        with self._store.read() as connection:
            if (rules := stored_rules(connection, self._rules)) is not self._rules:
                self._adopt(rules)
            found = self._store.select_owned(connection, _STORED, sessions.c.session, [job.key for job in jobs])
            stored = {SessionKey.in_row(row): row for row in found}
            newer = {key: row.version for key, row in stored.items() if row.version > self._derivation.version}
            unfiled = {
                key: self._derivation.filed(row.derived_by)
                for key, row in stored.items()
                if key not in newer and versions.FILING in self._derivation.redone(row.derived_by)
            }
            if not newer and not unfiled:
                return self._rounds(connection, jobs, stored, claim, defer_checks)
        if newer:
            queue.leave_to_newer(self._store, newer)
            jobs[:] = [job for job in jobs if job.key not in newer]
        if unfiled:
            upgrading.file_again(self._store, unfiled)
            # Filing queues each session again, and one round answers both requests.
            jobs[:] = queue.refreshed(self._store, jobs)
        return []

    def _rounds(
        self,
        connection: Connection,
        jobs: list[Job],
        stored: dict[SessionKey, AnyRow],
        claim: Claim,
        defer_checks: bool,
    ) -> list[Round]:
        unread = filed.unread(self._store, connection, [job.key for job in jobs])
        prefetched = appended.fetch(self._store, connection, stored)
        made: list[Round] = []
        while jobs and sum(it.size for it in made) < COMMIT_BYTES:
            if not claim(key := (job := jobs.pop(0)).key):
                continue
            try:
                with self._store.translating_errors():
                    made.append(
                        self._round(connection, job, stored.get(key), unread[key], prefetched.get(key), defer_checks)
                    )
            except StoreUnavailable:
                raise
            except Exception as error:
                # The failure may have ended the snapshot.
                return [*made, failed(job, error)]
        return made

    def _round(
        self,
        connection: Connection,
        job: Job,
        stored: AnyRow | None,
        unread: Sequence[filed.Filed],
        prefetched: appended.Appended | None,
        defer_checks: bool,
    ) -> Round:
        began, result = time.perf_counter(), Round(job)
        session = self.cache.pop(job.key)
        behind = self._derivation.redone(stored.derived_by) if stored else ()
        # The revisions differ after a round that was not committed, or one that another worker made.
        if session is None or stored is None or session.revision != stored.revision or job.stale or behind:
            session = LiveSession(job.key, job.name, self._rules, self._derivation)
            if stored:
                session.replay(connection, result, behind)
            else:
                session.begin(connection)
        result = session.advance(connection, result, unread, prefetched, defer_checks=defer_checks)
        if not result.emptied:
            recent = time.time() - job.priority / 1000 < ACTIVE_SECONDS
            is_append = stored is not None and not result.reset and recent and result.size < APPEND_BYTES
            session.is_being_written = is_append
            self.cache.keep(session, active=is_append)
        result.seconds = time.perf_counter() - began
        return result


def failed(job: Job, error: Exception) -> Round:
    """Returns a round that records the error, so that one session's fault does not hold up the others."""
    reason = describe(error)
    log.error("cannot assemble a session", runtime=job.name.runtime, session=job.name.id, reason=reason)
    return Round(job, error=reason)
