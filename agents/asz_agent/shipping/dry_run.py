"""`asz-agent --dry-run`: the real reading and masking, into a sink that only counts."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

import zstandard
from msgspec import Struct
from msgspec.structs import replace

from asz_agent import local
from asz_agent.reading.survey import survey
from asz_agent.settings import AgentSettings
from asz_agent.sink import Sink, Unavailable, refuses_text
from asz_agent.terminal import printable, size
from asz_proto.ingest_pb2 import AgentStatus, Receipt
from asz_proto.session_data_pb2 import SessionData, SourceState


class _Tally(Struct):
    length: int = 0
    masked: int = 0


class _CountingSink:
    def __init__(self, held: list[SourceState], show: Callable[[str], None] | None) -> None:
        self._held, self._show = held, show
        self.tallies: dict[str, _Tally] = {}

    def sync(self, host: str) -> Iterable[SourceState]:
        return self._held

    def ship(self, batches: Sequence[SessionData], status: AgentStatus | None = None) -> Sequence[Receipt]:
        for batch in batches:
            if batch.gap:
                continue
            tally = self.tallies.setdefault(batch.path, _Tally())
            tally.length += batch.length
            tally.masked += len(batch.masked)
            if self._show:
                self._show(printable(f"==> {batch.path}, from byte {batch.offset}"))
                for line in zstandard.decompress(batch.data).removesuffix(b"\n").split(b"\n"):
                    self._show(printable(line.decode(errors="replace")))
        return [Receipt(outcome=Receipt.STORED) for _ in batches]


def dry_run(
    settings: AgentSettings, collector: Sink, *, content: bool, out: Callable[[str], None], note: Callable[[str], None]
) -> None:
    """Prints what would be sent and skipped. The collector is only asked what it already has."""
    try:
        held = list(collector.sync(settings.host))
    except Unavailable:
        held = []
        note(f"The collector at {settings.collector} gave no answer, so this assumes that it is empty.")
    if refuses_text(collector):
        settings = replace(settings, content="none")
    sink = _CountingSink(held, out if content else None)
    local.collect(settings, sink, follow=False, stop=threading.Event())
    for line in _report(settings, sink.tallies):
        out(printable(line))


def _report(settings: AgentSettings, tallies: dict[str, _Tally]) -> Iterator[str]:
    for path, tally in sorted(tallies.items()):
        yield f"send  {size(tally.length):>9}  {tally.masked:>4} masked  {path}"
    for path, reason in sorted({(it.path, why) for it in survey(settings) if (why := it.skipped or it.note)}):
        yield f"skip  {path}: {reason}"
    length = sum(tally.length for tally in tallies.values())
    masked = sum(tally.masked for tally in tallies.values())
    yield f"Files: {len(tallies)}. To send: {size(length)}. Secrets masked: {masked}. Nothing was sent."
