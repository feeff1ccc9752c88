"""Updates the spool and the cursors to match what the collector says it has stored."""

import contextlib
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from asz_agent.atomic import atomic_write
from asz_agent.problems import Problems
from asz_agent.reading.cursor import Cursor, Name
from asz_agent.reading.ledger import Ledger
from asz_agent.shipping.spool import Key, Spool, Spooled
from asz_proto.ingest_pb2 import Receipt
from asz_proto.session_data_pb2 import GAP_LOST, GAP_REFUSED, SessionData, SourceState

_REFUSED_KEPT = 16


class Reconciler:
    def __init__(
        self,
        ledger: Ledger,
        spool: Spool,
        problems: Problems,
        *,
        refused_dir: Path | None,
        can_read_again: Callable[[Cursor], bool],
        read_again: Callable[[Name], None],
    ) -> None:
        self._ledger, self._spool, self._problems = ledger, spool, problems
        self._refused_dir = refused_dir
        self._can_read_again, self._read_again = can_read_again, read_again
        self.acknowledged_bytes = 0

    def apply_states(self, states: Iterable[SourceState]) -> None:
        """Adopts the collector's position for each source. One with spooled batches gets it from their receipts."""
        self._ledger.begin()
        listed = set()
        for held in map(Cursor.from_state, states):
            key = (held.name, held.copy)
            listed.add(hash(key))  # A hash takes less memory than the name.
            if key not in self._spool.waiting:
                self._adopt(key, held)
        keys = ((cursor.name, cursor.copy) for cursor in self._ledger.all_cursors())
        for key in [key for key in keys if hash(key) not in listed and key not in self._spool.waiting]:
            self._adopt(key, None)

    def apply_receipts(self, sent: Sequence[Spooled], receipts: Sequence[Receipt]) -> None:
        # After one batch of a source has failed, those behind it could only be out of step.
        failed: set[Key] = set()
        for spooled, receipt in zip(sent, receipts, strict=True):
            if spooled.key in failed:
                continue
            held = Cursor.from_state(receipt.state) if receipt.HasField("state") else None
            if receipt.outcome == Receipt.STORED:
                self._stored(spooled, held)
                continue
            failed.add(spooled.key)
            if receipt.outcome == Receipt.FORGOTTEN:
                self._give_up(spooled.key)
            elif receipt.outcome == Receipt.REFUSED:
                self._refused(spooled, receipt.reason)
            else:
                self._out_of_step(spooled, held)

    def _stored(self, spooled: Spooled, held: Cursor | None) -> None:
        self._spool.remove(spooled.key, spooled.id)
        self.acknowledged_bytes += spooled.batch.length
        if held and spooled.key not in self._spool.waiting:
            self._adopt(spooled.key, held)

    def _adopt(self, key: Key, held: Cursor | None) -> None:
        name, copy = key
        cursor = self._ledger.cursor(name, copy)
        if cursor and held and cursor.agrees_with(held):
            return
        if held:
            self._ledger.put_cursor(held)
        else:
            self._ledger.drop_cursor(name, copy)
        self._read_again(name)

    def _give_up(self, key: Key) -> None:
        name, copy = key
        cursor = self._ledger.cursor(name, copy)
        self._spool.discard(key)
        self._ledger.put_cursor(Cursor(name, copy, forgotten=True, path=cursor.path if cursor else ""))
        self._read_again(name)

    def _refused(self, spooled: Spooled, reason: str) -> None:
        batch = spooled.batch
        if batch.gap:
            # The collector refuses even a gap, so the source's key must be at fault. The next sync tries it again.
            self._problems.report(batch.path, f"the collector refuses this source: {reason}")
            self._give_up(spooled.key)
            return
        self._problems.report(batch.path, f"{batch.length} bytes at {batch.offset} were refused: {reason}")
        self._set_aside(batch)
        self._spool.remove(spooled.key, spooled.id)
        batch.gap = GAP_REFUSED
        batch.ClearField("data")
        batch.ClearField("masked")
        self._spool.insert(batch)

    def _set_aside(self, batch: SessionData) -> None:
        if self._refused_dir:
            with contextlib.suppress(OSError):
                self._refused_dir.mkdir(exist_ok=True)
                kept = sorted(self._refused_dir.iterdir(), key=lambda path: -path.stat().st_mtime)
                for path in kept[_REFUSED_KEPT - 1 :]:
                    path.unlink()
                with atomic_write(self._refused_dir / f"{batch.digest.hex()[:16]}.pb") as file:
                    file.write(batch.SerializeToString())

    def _out_of_step(self, spooled: Spooled, held: Cursor | None) -> None:
        cursor = self._ledger.cursor(*spooled.key)
        if cursor and cursor.generation == spooled.batch.generation and self._can_read_again(cursor):
            self._spool.discard(spooled.key)
            self._adopt(spooled.key, held)
        else:
            self._resend_from_spool(spooled, held)

    def _resend_from_spool(self, spooled: Spooled, held: Cursor | None) -> None:
        """Sends the spool's copy, which is the only one, after what the collector has.

        Bytes that are in neither place are recorded as a gap.
        """
        batch, (name, copy) = spooled.batch, spooled.key
        if not held or held.generation != batch.generation or held.size >= batch.offset:
            held = held.next_generation() if held else Cursor(name, copy)
            self._spool.shift_generations(spooled.key, held.generation - batch.generation)
            self._read_again(name)
        if missing := batch.offset - held.size:
            self._problems.report(batch.path, f"{missing} bytes are neither on the collector nor on this machine")
            gap = SessionData(source=held.key(), shape=batch.shape, path=batch.path, gap=GAP_LOST)
            gap.generation, gap.offset, gap.length = held.generation, held.size, missing
            gap.previous_digest, gap.digest = held.digest, batch.previous_digest
            self._spool.insert(gap)
