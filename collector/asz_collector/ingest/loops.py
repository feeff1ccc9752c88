"""Keeps spans that a store forwarded from coming back into it, directly or through other collectors."""

import uuid

from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.trace.v1.trace_pb2 import ResourceSpans
from sqlalchemy import Connection, select

from asz_collector.dialects.otel.forwarded import ORIGIN
from asz_collector.store.base import Store
from asz_collector.store.schema.base import meta

LOOPED = "these spans were forwarded from this same store"

_STORE_ID = "store_id"


def store_id(store: Store) -> str:
    """Returns a random name for the store, which is made when it first forwards."""
    with store.write() as connection:
        store.put(connection, meta, [(_STORE_ID, uuid.uuid4().hex)], update="value = meta.value")
        return str(_stored_id(connection))


def drop_own_spans(store: Store, request: ExportTraceServiceRequest) -> int:
    """Removes the spans that this store forwarded from the request, and returns how many there were."""
    forwarded = [(resource, origins) for resource in request.resource_spans if (origins := _origins(resource))]
    if not forwarded:
        return 0
    with store.read() as connection:
        own_id = _stored_id(connection)
    dropped = 0
    for resource, origins in forwarded:
        if own_id in origins:
            dropped += sum(len(scoped.spans) for scoped in resource.scope_spans)
            resource.ClearField("scope_spans")
    return dropped


def _origins(resource: ResourceSpans) -> list[str]:
    stated = (pair.value.array_value.values for pair in resource.resource.attributes if pair.key == ORIGIN)
    return [value.string_value for values in stated for value in values]


def _stored_id(connection: Connection) -> str | None:
    stored: str | None = connection.scalar(select(meta.c.value).where(meta.c.name == _STORE_ID))
    return stored
