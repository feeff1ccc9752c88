"""Ships files under any owner without a server, and looks at or damages what a store holds."""

import threading

from sqlalchemy import select

from asz_agent import local
from asz_agent.settings import AgentSettings
from asz_collector.core.settings import Settings
from asz_collector.evidence import heads, reading
from asz_collector.ingest import landing
from asz_collector.pipeline.worker import Pipeline
from asz_collector.store import open_store
from asz_collector.store.schema.evidence import blocks
from asz_collector.upkeep.adoption import adopt_resent


class Receiver:
    """Does with a call what the gRPC service does. `each` gives every batch a call of its own."""

    def __init__(self, store, owner, each=False):
        self.store, self.owner, self.each = store, owner, each

    def sync(self, host):
        with self.store.read() as connection:
            return list(landing.source_states(connection, self.owner, host))

    def ship(self, batches, status=None):
        receipts = []
        for some in [[it] for it in batches] if self.each else [batches]:
            adopt_resent(self.store, self.owner, [landing.check(it) for it in some])
            receipts += landing.land(self.store, self.owner, some)
        return receipts


def send(store, machine, owner="", host=None, each=False, **settings):
    roots = {"claude-code": (machine.projects.parent,), "codex": (machine.codex,), "hermes": (machine.hermes,)}
    agent = AgentSettings(host=host or machine.home.name, roots=roots, **settings)
    local.collect(agent, Receiver(store, owner, each), follow=False, stop=threading.Event())


def ship(machine, owner="", to=None, **options):
    with open_store((to or machine).store) as store:
        send(store, machine, owner, **options)
        Pipeline(store, Settings()).drain()


def owned(machine):
    """Each session's owner and id."""
    return sorted((it["owner"] or "", it["id"]) for it in machine.json("list", "--all")["sessions"])


def held_bytes(store):
    """All the evidence of each owner."""
    found = {}
    with store.read() as connection:
        for head in heads.held(connection):
            data = b"".join(chunk.data for chunk in reading.chunks(connection, *head.key))
            found[head.owner] = found.get(head.owner, b"") + data
    return found


def holds(machine, word):
    with open_store(machine.store) as store:
        return any(word.encode() in data for data in held_bytes(store).values())


def hits(machine, word):
    return len(machine.json("search", word)["hits"])


def damage(machine, *words):
    """Flips a byte in each block that holds one of the words."""
    with open_store(machine.store) as store, store.write() as connection:
        stored = [reading.Block(*row) for row in connection.execute(select(blocks))]
        found = [it for it in stored if any(word.encode() in reading.block_bytes(it) for word in words)]
        assert len(found) >= len(words)
        for block in found:
            data = bytearray(block.data)
            data[len(data) // 2] ^= 0x55
            store.put(connection, blocks, [block._replace(data=bytes(data))])
