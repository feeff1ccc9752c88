"""Turns one trace into Records: its facts, a stream for each invocation, and the spans that are not LangChain's."""

import hashlib
from collections import deque
from collections.abc import Iterator

from asz_assembler.records import MAIN, Kind, Record, SessionFacts, StreamFacts, StreamKind
from asz_collector.dialects.langgraph.dialogue import Dialogue
from asz_collector.dialects.langgraph.instrumentations import Role
from asz_collector.dialects.langgraph.invocations import Invocation, Layout
from asz_collector.dialects.langgraph.operations import milliseconds, position
from asz_collector.dialects.langgraph.span_tree import SpanTree


def transcribe(trace: str, tree: SpanTree) -> Iterator[Record]:
    if not tree.top_down:
        return
    layout = Layout(tree)
    invocations = _all_of(layout)
    streams = _stream_ids(invocations)
    yield _session_facts(tree)
    for invocation in invocations:
        if invocation.kind is not StreamKind.MAIN:
            yield _stream_facts(invocation, streams[invocation])
        yield from Dialogue(trace, layout, invocation, streams).records()
    yield from (operation.listing for operation in tree.top_down if operation.listing)


def _all_of(layout: Layout) -> list[Invocation]:
    """Parents come before their children."""
    found, waiting = [], deque(layout.outermost)
    while waiting:
        found.append(waiting.popleft())
        waiting.extend(found[-1].children)
    return found


def _stream_ids(invocations: list[Invocation]) -> dict[Invocation, str]:
    """A sub-agent that was paused resumes in a later trace under the same namespace, and so in the same stream."""
    streams: dict[Invocation, str] = {}
    taken: set[str] = set()
    for invocation in invocations:
        if invocation.kind is StreamKind.MAIN:
            streams[invocation] = MAIN
            continue
        by_namespace = invocation.namespace and hashlib.sha256(invocation.namespace.encode()).hexdigest()[:16]
        choices = (by_namespace, invocation.anchor, f"{invocation.first.id}-{len(taken)}")
        streams[invocation] = next(choice for choice in choices if choice and choice not in taken)
        taken.add(streams[invocation])
    return streams


def _session_facts(tree: SpanTree) -> Record:
    operations = sorted(tree.top_down, key=position)
    known = [operation for operation in operations if operation.role is not Role.FOREIGN] or operations
    facts = SessionFacts(
        repository=next((operation.service for operation in known if operation.service), None),
        started=milliseconds(known[0].start_ns),
        conversation=next((operation.conversation for operation in operations if operation.conversation), None),
    )
    return Record(Kind.FACTS, known[0].location, session_facts=facts)


def _stream_facts(invocation: Invocation, stream: str) -> Record:
    first, host = invocation.first, invocation.host
    agent = next((operation.agent for operation in invocation.work if operation.agent), None)
    if invocation.kind is StreamKind.AUXILIARY:
        label = f"Model calls inside {host.name}" if host and host.name else first.name
    else:
        node = invocation.namespace.rpartition("|")[2].partition(":")[0]
        label = agent or (invocation.graph and invocation.graph.name) or node or None
    # Once the tool's own span is there, its result names the child.
    facts = StreamFacts(invocation.kind, label, agent, tool=None if host else invocation.call)
    return Record(Kind.FACTS, first.location, stream=stream, stream_facts=facts)
