"""What the store still needs doing: erasure, healing and masking."""

from collections.abc import Iterator

from sqlalchemy import Connection, select

from asz_collector.core.clock import rfc3339
from asz_collector.core.figures import counted
from asz_collector.evidence import heads
from asz_collector.queries.view import Json, View
from asz_collector.store import erasure
from asz_collector.store.schema.base import meta
from asz_collector.store.schema.structure import routes

REMASK_NOTE = "This version finds more secrets. `asz remask` applies its patterns to what was stored before."


def debts(view: View) -> Json:
    return {
        "erasure_owed_since": rfc3339(erasure.owed_since(view.connection)),
        "damaged_sources": heads.count_damaged(view.connection, view.visible(routes)),
        "remask_due": is_remask_due(view.connection),
    }


def is_remask_due(connection: Connection) -> bool:
    """A migration leaves this note when the patterns have changed, and `remask` takes it away."""
    return connection.scalar(select(meta.c.name).filter_by(name="remask")) is not None


def sentences(found: Json) -> Iterator[str]:
    if since := found["erasure_owed_since"]:
        yield f"Erasure is owed since {since}: removed text is still in the store's files. `asz erase` does it."
    if count := found["damaged_sources"]:
        yield f"Damaged, and asked of its agent again: {counted(count, 'source')}. `asz verify` tells which."
    if found["remask_due"]:
        yield REMASK_NOTE
