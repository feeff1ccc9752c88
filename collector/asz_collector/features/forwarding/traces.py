"""Delivers spans to a destination as OTLP traces."""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from asz_agent.logs import log
from asz_agent.privacy.redaction import Masker
from asz_collector.core.errors import AszError
from asz_collector.core.settings import Settings
from asz_collector.core.settings.forward import Destination
from asz_collector.features.forwarding import clients
from asz_collector.features.forwarding.content import SpanContent
from asz_collector.features.forwarding.encoding import SpanEncoder
from asz_collector.features.forwarding.forwarder import SETTLE_MS, Delivered, Forwarder
from asz_collector.features.forwarding.progress import Ledger
from asz_collector.features.forwarding.spans import WorkSpan
from asz_collector.features.forwarding.structure import SessionStructure
from asz_collector.ingest import loops
from asz_collector.projections.texts import Texts
from asz_collector.queries.arguments import parse
from asz_collector.queries.parameters import Filters
from asz_collector.store.base import Store

MAX_SPANS = 1000
# With its last span, a request then stays below gRPC's usual limit of 4 MiB.
MAX_BYTES = 1 << 20


def filters_of(destination: Destination) -> Filters:
    """Parses a destination's filters. A mistyped one is an error, since ignoring it would send more than was meant."""
    if unknown := destination.filters.keys() - set(Filters.__struct_fields__):
        known = ", ".join(Filters.__struct_fields__)
        raise AszError(
            f"forward: {destination.label} has the unknown filter {min(unknown)!r}; expected some of {known}"
        )
    if empty := [name for name, value in destination.filters.items() if value in (None, "", [])]:
        raise AszError(f"forward: the filter {empty[0]!r} of {destination.label} has no value")
    # YAML turns 2026-01-31 into a date object, but a filter takes text.
    given = {name: it if isinstance(it, list | bool) else str(it) for name, it in destination.filters.items()}
    try:
        filters = parse(Filters, given)
        _ = filters.since_ms, filters.until_ms  # These raise if a time is unreadable.
    except AszError as error:
        raise AszError(f"forward: the filters of {destination.label}: {error}") from None
    return filters


def trace_forwarder(
    store: Store, settings: Settings, destination: Destination, filters: Filters, settle_ms: int = SETTLE_MS
) -> Forwarder:
    ledger = Ledger(store, destination.label, repr(filters))
    ledger.register()
    masker = Masker(settings.mask_patterns) if destination.content else None
    sink = TraceSink(destination, loops.store_id(store), settings.site, masker)
    return Forwarder(settings, ledger, filters, sink, settle_ms)


class TraceSink:
    def __init__(self, destination: Destination, origin: str, pages_url: str, masker: Masker | None) -> None:
        """Without a masker, no content is sent."""
        self.destination, self.masker, self.max_spans = destination, masker, MAX_SPANS
        self._origin, self._pages_url = origin, pages_url

    @contextmanager
    def opened(self) -> Iterator[None]:
        with clients.connect(self.destination) as self._client:
            yield

    def batch(self) -> "_TraceBatch":
        return _TraceBatch(self, self._client, SpanEncoder(self._origin, self._pages_url))


class _TraceBatch:
    def __init__(self, sink: TraceSink, client: clients.Client, encoder: SpanEncoder) -> None:
        self._sink, self._client, self._encoder = sink, client, encoder
        self._spans = self._bytes = 0
        self._content: tuple[SessionStructure, SpanContent] | None = None

    def add(self, session: SessionStructure, span: WorkSpan) -> bool:
        if self._sink.masker and not (self._content and self._content[0] is session):
            texts = Texts(session.connection, session.row.owner, session.row.runtime)
            self._content = session, SpanContent(texts, self._sink.masker)
        self._bytes += self._encoder.add(session, span, self._content[1] if self._content else None)
        self._spans += 1
        return self._spans < self._sink.max_spans and self._bytes < MAX_BYTES

    def deliver(self) -> Delivered | None:
        sink, spans = self._sink, self._spans
        if not spans:
            return Delivered(0)
        try:
            refused = min(self._client.send(clients.TRACES, self._encoder.request), spans)
            refusal = f"it rejected {refused:,} of {spans:,} spans" if refused else None
        except clients.Refused as error:
            if isinstance(error, clients.Oversized) and spans > 1:
                sink.max_spans = spans // 2
                return None
            refused, refusal = spans, f"{error}, so {spans:,} spans were skipped"
        if refusal:
            log.warning("a destination refused spans", destination=sink.destination.label, reason=refusal)
        sink.max_spans = min(sink.max_spans + sink.max_spans // 8 + 1, MAX_SPANS)
        return Delivered(spans - refused, refused, refusal)

    def commit(self, connection: Connection) -> None:
        """Does nothing, because the ledger holds all that is kept of the batch."""
