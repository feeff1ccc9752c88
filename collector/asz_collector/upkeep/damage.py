"""Records the damage that reading has found, so that it shows as a gap and senders are asked for those bytes again."""

from asz_collector.evidence import damage, heads, reading
from asz_collector.ingest import filing
from asz_collector.store.base import Store


def look_for_damage(store: Store) -> None:
    with store.read() as connection:
        for head in heads.held(connection):
            any(damage.damaged_blocks(connection, head))


def note_damage(store: Store) -> int:
    """Returns how many of the sources in which this process found damage are still damaged."""
    count = 0
    for key in list(reading.noticed_damage):
        with store.write([key[0]]) as connection:
            head = heads.load(store, connection, [key]).get(key)
            if head and any(damage.damaged_blocks(connection, head)):
                count += 1
                if not head.damaged:
                    head.damaged = True
                    heads.put(store, connection, [head])
                    filing.derive_again(store, connection, head)
        reading.noticed_damage.discard(key)
    return count
