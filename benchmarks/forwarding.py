"""Forwarding to a backend that only counts, and the cost of a graph's run that goes on for long."""

import time
from datetime import UTC, datetime, timedelta
from itertools import islice

from asz_agent.privacy.redaction import Masker
from asz_collector.core.keys import NO_OWNER
from asz_collector.core.settings import Settings
from asz_collector.ingest import otlp_messages
from asz_collector.ingest.landing import Landing
from asz_collector.pipeline.worker import Pipeline
from asz_collector.store import open_store
from benchmarks.figures import Figure
from samples.backend import Backend
from samples.claude import Session
from samples.processes import eventually
from samples.spans import Loop, export_request

LIVE_TALKS = 10
TIMED_NODES = 200


def forward(bench):
    with bench.machine(bench.history) as machine:
        machine.run("asz", "collect", "--once")
        for name, options, at_least in (("history", (), 3000), ("history, with content", ("--content",), None)):
            with Backend().start() as backend:
                began = time.perf_counter()
                machine.run("asz", "forward", backend.url, *options)
                seconds = time.perf_counter() - began
            yield Figure(name, len(backend.spans) / seconds, "spans/s", at_least=at_least)
    with bench.machine() as machine, Backend().start() as backend:
        machine.configure(forward=[{"url": backend.url}])
        machine.view()
        session, delays = Session(start=datetime.now(UTC) - timedelta(seconds=2 * LIVE_TALKS)), []
        for number in range(1, LIVE_TALKS + 1):
            session.talk("Is it there yet?").write(machine.projects)
            began = time.perf_counter()
            eventually(lambda wanted=2 * number: len(backend.spans) == wanted)
            delays.append(time.perf_counter() - began)
    yield Figure(f"a live Talk arrives, slowest of {LIVE_TALKS}", max(delays), "s", at_most=10)


def long_run(bench):
    """Processor time to land and assemble a node, where each is a request and a round of its own."""
    with bench.machine() as machine, open_store(machine.store) as store:
        pipeline, nodes, masker = Pipeline(store, Settings()), Loop("long").nodes(5000), Masker()

        def take(spans):
            messages = otlp_messages.spans(export_request(spans), masker, 1 << 30).messages
            with store.write([NO_OWNER]) as connection:
                Landing(store, connection).telemetry(NO_OWNER, messages)
            pipeline.drain()

        def milliseconds_a_node(skipped):
            take([span for spans in islice(nodes, skipped) for span in spans])
            began = time.process_time()
            for spans in islice(nodes, TIMED_NODES):
                take(spans)
            return 1000 * (time.process_time() - began) / TIMED_NODES

        early, late = milliseconds_a_node(100), milliseconds_a_node(3700)
    yield Figure("a node of a live run, from node 100", early, "ms")
    yield Figure("the same from node 4,000", late, "ms", at_most=round(1.3 * early, 1))
