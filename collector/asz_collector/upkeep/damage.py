"""Records the damage that reading has found, so that it shows as a gap and senders are asked for those bytes again."""

from asz_collector.evidence import damage, heads, reading
from asz_collector.ingest import filing
from asz_collector.store.base import Store


def look_for_damage(store: Store) -> None:
    """Reads each source up to its first damaged block. Reading that block adds the source to `noticed_damage`."""
    with store.read() as connection:
        for head in heads.held(connection):
            next(damage.damaged_blocks(connection, head), None)


def note_damage(store: Store) -> int:
    """Returns how many of the sources in which this process found damage are still damaged."""
    count = 0
    for key in list(reading.noticed_damage):
        owner, _ = key
        with store.write([owner]) as connection:
            head = heads.load(store, connection, [key]).get(key)
            if head and any(damage.damaged_blocks(connection, head)):
                count += 1
                if not head.damaged:
                    head.damaged = True
                    heads.put(store, connection, [head])
                    filing.derive_again(store, connection, head)
        reading.noticed_damage.discard(key)
    return count
