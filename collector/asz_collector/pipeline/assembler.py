"""Makes the next round of a session, from memory where it can and from the evidence where it must."""

import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence

from sqlalchemy import Connection, select

from asz_agent.logs import log
from asz_collector.core.errors import StoreError, StoreUnavailable
from asz_collector.core.keys import SessionKey
from asz_collector.evidence import appended
from asz_collector.pipeline.cache import ACTIVE_SECONDS, SessionCache
from asz_collector.pipeline.live import ROUTES_BEHIND, LiveSession, Rules
from asz_collector.pipeline.rounds import Round
from asz_collector.store.base import Store
from asz_collector.store.queue import Job
from asz_collector.store.schema.structure import routes, sessions
from asz_collector.store.sql import AnyRow

# A round smaller than this, of a file that changed lately, is taken as a sign that more will follow.
APPEND_BYTES = 256 << 10
COMMIT_BYTES = 4 << 20

_REVISIONS = select(*sessions.c["owner", "session", "revision"])


class Assembler:
    def __init__(self, store: Store, rules: Rules) -> None:
        self._store, self._rules = store, rules
        self.cache = SessionCache()

    def rounds(self, jobs: Sequence[Job], claim: Callable[[SessionKey], bool], *, hurry: bool = False) -> list[Round]:
        """As many as fill a commit, from one snapshot. A failure may have ended that, so it is the last round."""
        keys = [job.key for job in jobs]
        made: list[Round] = []
        with self._store.read() as connection:
            found = self._store.select_owned(connection, _REVISIONS, sessions.c.session, keys)
            revisions = {(owner, session): revision for owner, session, revision in found}
            behind = defaultdict(list)
            for route in self._store.select_owned(connection, ROUTES_BEHIND, routes.c.session, keys):
                behind[route.owner, route.session].append(route)
            at_hand = appended.fetch(self._store, connection, (key for key in keys if key in revisions))
            for job in (job for job in jobs if claim(job.key)):
                try:
                    with self._store.translating_errors():
                        made.append(
                            self._round(
                                connection, job, revisions.get(job.key), behind[job.key], at_hand.get(job.key), hurry
                            )
                        )
                except StoreUnavailable:
                    raise
                except Exception as error:
                    return [*made, failed(job, error)]
                if sum(it.size for it in made) >= COMMIT_BYTES:
                    break
        return made

    def _round(
        self,
        connection: Connection,
        job: Job,
        revision: int | None,
        behind: Sequence[AnyRow],
        at_hand: appended.Appended | None,
        hurry: bool,
    ) -> Round:
        began = time.perf_counter()
        session = self.cache.pop(job.key)
        # The revisions differ after a round that was not committed, or one that another collector made.
        if session is None or session.revision != revision or job.stale:
            session = LiveSession(connection, job.key, job.name, self._rules, stored=revision is not None)
            if revision is not None and not job.stale:
                session.skip_stored()
                session.recall_findings(connection)
        result = session.advance(connection, job, behind, at_hand, hurry=hurry)
        if not result.emptied:
            recent = time.time() - job.priority / 1000 < ACTIVE_SECONDS
            is_append = revision is not None and not job.stale and recent and result.size < APPEND_BYTES
            session.is_being_written = is_append
            self.cache.keep(session, active=is_append)
        result.seconds = time.perf_counter() - began
        return result


def failed(job: Job, error: Exception) -> Round:
    """One session's fault must not hold up the others. An error's own message could quote a transcript."""
    frame = traceback.extract_tb(error.__traceback__)[-1]
    reason = (
        str(error) if isinstance(error, StoreError) else f"{type(error).__name__} in {frame.name}, line {frame.lineno}"
    )
    log.error("cannot assemble a session", runtime=job.name.runtime, session=job.name.id, reason=reason)
    return Round(job, error=reason)
