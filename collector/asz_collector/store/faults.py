"""Shares the faults of background work through the store, so that commands and other collectors can show them."""

import contextlib
import threading

import msgspec
from sqlalchemy import Connection, select

from asz_collector.core.clock import now_ms
from asz_collector.core.errors import StoreError
from asz_collector.core.supervisor import Fault, Task
from asz_collector.store.base import Store
from asz_collector.store.schema.base import meta

STORING = "storing new data"

_PREFIX = "faults "
_PUBLISHED = select(meta).where(meta.c.name.startswith(_PREFIX))
_PUBLISH_SECONDS = 1


def current(store: Store, connection: Connection) -> list[Fault]:
    """Returns one fault for each task that is failing, in this process or in another that uses the store."""
    found = [it for name, faults in _published(connection).items() if name != _row_name(store) for it in faults]
    if store.is_disk_full:  # A collector cannot record this on a full disk, so each reader checks for itself.
        found.append(Fault(STORING, f"the disk of the store {store.name} is full", True, now_ms()))
    return list({fault.task: fault for fault in (*store.faults.current(), *found)}.values())


def publishing_task(store: Store) -> Task:
    published: list[Fault] = []

    def publish(_: threading.Event) -> float:
        if (faults := store.faults.current()) != published:
            # If the store takes no writes, the task that needs them has reported it already.
            with contextlib.suppress(StoreError):
                _publish(store, faults)
                published[:] = faults
        return _PUBLISH_SECONDS

    return Task("reporting faults", publish)


def _publish(store: Store, faults: list[Fault]) -> None:
    with store.write(durable=False) as connection:
        expired = [name for name, left in _published(connection).items() if not left]
        connection.execute(meta.delete().where(meta.c.name.in_([*expired, _row_name(store)])))
        if faults:
            store.put(connection, meta, [(_row_name(store), msgspec.json.encode(faults).decode())])


def _published(connection: Connection) -> dict[str, list[Fault]]:
    return {
        name: [fault for fault in msgspec.json.decode(value, type=list[Fault]) if fault.expires_ms >= now_ms()]
        for name, value in connection.execute(_PUBLISHED)
    }


def _row_name(store: Store) -> str:
    return _PREFIX + store.faults.process_id
