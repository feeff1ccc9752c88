"""The agent scans for changes, reads them into the spool and delivers them. A loop calls it in short steps."""

import sqlite3
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from pathlib import Path

from asz_agent import __version__
from asz_agent.logs import log
from asz_agent.privacy.admission import Admission
from asz_agent.privacy.content import ContentRule
from asz_agent.privacy.redaction import Masker
from asz_agent.problems import Problems
from asz_agent.reading import discovery
from asz_agent.reading.batches import Cutter
from asz_agent.reading.cursor import Name
from asz_agent.reading.ledger import Ledger, Scope
from asz_agent.reading.reader import Reader
from asz_agent.reading.scanner import Scanner
from asz_agent.reading.schedule import Schedule
from asz_agent.settings import AgentSettings
from asz_agent.shipping import review
from asz_agent.shipping.delivery import CALL_BYTES, Delivery
from asz_agent.shipping.receipts import Reconciler
from asz_agent.shipping.spool import Spool
from asz_agent.sink import Sink, refuses_text
from asz_proto.ingest_pb2 import AgentStatus
from asz_proto.session_data_pb2 import SessionData


class Agent:
    def __init__(
        self,
        settings: AgentSettings,
        state: sqlite3.Connection,
        sink: Sink,
        executor: Executor,
        *,
        wake: Callable[[], None] = lambda: None,
        refused_dir: Path | None = None,
        is_labelled: Callable[[SessionData], bool] = lambda _: True,
    ) -> None:
        """`is_labelled` chooses the batches that get the attributes in the setting `attr`."""
        self._host, self._state, self._is_ephemeral = settings.host, state, bool(settings.ephemeral)
        self._spool_limit = settings.spool_mib << 20
        self._ledger = ledger = Ledger(state)
        self.problems = problems = Problems()
        masker, admission = Masker(settings.mask_patterns, enabled=settings.mask), Admission(settings)
        attributes = [masker.mask(pair.encode())[0].decode(errors="replace") for pair in settings.attr]

        def label(batch: SessionData) -> None:
            if is_labelled(batch):
                batch.attributes.extend(attributes)

        self._spool = spool = Spool(state, ledger, label if attributes else None)
        homes = [(runtime.name, str(home)) for runtime, home in discovery.homes(settings)]
        scope = Scope(homes, settings.include, settings.exclude)
        review.withdraw(spool, admission, before=ledger.set_scope(scope), now=scope)
        self._sink, self._content = sink, ContentRule(settings)
        review.strip(spool, self._content)
        review.mask_again(spool, masker)
        self._reader = Reader(ledger, spool, Cutter(masker, self._content), admission, self._content, problems)
        self._schedule = Schedule(self._reader.read)
        self.scanner = Scanner(settings, ledger, self._reader, self._schedule, problems)
        self._reconciler = Reconciler(
            ledger,
            spool,
            problems,
            refused_dir=refused_dir,
            can_read_again=self._reader.can_read_again,
            read_again=self._read_again,
        )
        self.delivery = Delivery(sink, executor, spool, self._reconciler, problems, status=self.status, wake=wake)

    def step(self) -> bool:
        """Does a slice of work. Returns False if there is none until a file changes or the collector answers."""
        self.delivery.receive()
        if refuses_text(self._sink) and not self._content.omits_all:
            log.info("the collector accepts no text with this token, so only figures are sent")
            self._content.omits_all = True
            review.strip(self._spool, self._content)
        live = self._schedule.run(live=True) if self._may_read(self._spool_limit) else []
        self.delivery.prioritize(live)
        backlog = [] if live and self.delivery.is_free else self._read_backlog()
        # A batch is on disk before it is sent. After a crash before this line, the same bytes are simply read again.
        self._state.commit()
        self.delivery.send(more_is_coming=bool(backlog))
        return bool(live or backlog)

    def check_recent_files(self) -> None:
        self.scanner.notice(self._reader.recent.changed())

    @property
    def is_done(self) -> bool:
        return not self._schedule and self.delivery.is_idle

    @property
    def has_unsent(self) -> bool:
        return bool(self._schedule or self._spool.waiting)

    def take_unsent(self) -> Iterator[SessionData]:
        """Yields and removes the batches in the spool, and those still to be read. The agent cannot go on after it."""
        while self.has_unsent:
            self._schedule.run(live=bool(self._schedule.live_count))
            for key in list(self._spool.waiting):
                for spooled in self._spool.batches(key):
                    spooled.batch.source.host = self._host
                    yield spooled.batch
                self._spool.discard(key)

    @property
    def progress(self) -> tuple[int, int]:
        """Returns the bytes acknowledged since the start, and that number plus the bytes still to send."""
        done = self._reconciler.acknowledged_bytes
        return done, done + self._lag_bytes

    def status(self) -> AgentStatus:
        return AgentStatus(
            host=self._host,
            version=__version__,
            ephemeral=self._is_ephemeral,
            sources=self._ledger.count_sources(),
            lag_bytes=self._lag_bytes,
            spool_bytes=self._spool.disk_bytes,
            last_error=self.problems.latest.encode(errors="replace").decode(),
        )

    def close(self) -> None:
        self._schedule.close()
        self._reader.recent.close()

    @property
    def _lag_bytes(self) -> int:
        return self._schedule.unread_bytes + self._spool.source_bytes

    def _read_backlog(self) -> list[Name]:
        """Reads older files, just ahead of what a responsive collector takes.

        While the collector is down, it fills the spool and leaves room for live lines.
        """
        if not self.delivery.failures and self._spool.source_bytes >= 2 * CALL_BYTES:
            return []
        return self._schedule.run(live=False) if self._may_read(self._spool_limit * 3 // 4) else []

    def _may_read(self, limit: int) -> bool:
        is_full = self._spool.disk_bytes >= limit
        if is_full and self._schedule and self.delivery.failures:
            self.problems.report("spool", "full, so reading waits for the collector; spool_mib sets its size")
        elif not self.delivery.failures:
            self.problems.clear("spool")
        # Until the first answer or failure, the agent does not know what the collector has, so reading could be wasted.
        return self.delivery.has_tried and not is_full

    def _read_again(self, name: Name) -> None:
        self._schedule.cancel(name)
        if self._ledger.places(name):
            self._ledger.mark_due(name)
            self.scanner.requeue(name)
