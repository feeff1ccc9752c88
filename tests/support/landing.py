"""Lands sessions for any owner, with no agent and no server."""

from asz_collector.core.settings import Settings
from asz_collector.evidence.reading import compress
from asz_collector.ingest import landing
from asz_collector.pipeline.worker import Pipeline
from asz_proto.session_data_pb2 import SHAPE_LINES, SessionData, SourceKey
from samples.claude import encode


def batch(session, offset=0, modified_ms=0):
    data = encode(session.lines)[offset:]
    source = SourceKey(host="desk", runtime="claude-code", kind="transcript", name=session.id)
    sizes = {"offset": offset, "length": len(data), "modified_ms": modified_ms}
    return SessionData(source=source, shape=SHAPE_LINES, data=compress(data), **sizes)


def land(store, owner, session):
    """What is new of its main transcript."""
    with store.read() as connection:
        sizes = {it.source.name: it.size for it in landing.source_states(connection, owner, "desk")}
    landing.land(store, owner, [batch(session, sizes.get(session.id, 0))])


def settle(store, sessions):
    for owner, session in sessions.items():
        land(store, owner, session)
    Pipeline(store, Settings()).drain()
