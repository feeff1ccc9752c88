"""A team's agents, each with its own token, writing to one collector on PostgreSQL."""

import asyncio
import contextlib
import hashlib
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

import grpc
import psutil
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from asz_collector.access import tokens
from asz_collector.core.portions import portions
from asz_collector.evidence.reading import compress
from asz_collector.store import open_store
from asz_proto.ingest_pb2 import AgentStatus, Receipt, ShipRequest
from asz_proto.ingest_pb2_grpc import IngestStub
from asz_proto.session_data_pb2 import SHAPE_LINES, SessionData, SourceKey
from benchmarks.corpus import long_session
from benchmarks.figures import Figure, p95
from benchmarks.live import Transcript, spaced, writing
from benchmarks.resources import MB
from benchmarks.spans import send
from samples import citus
from samples.claude import encode
from samples.postgres import Cluster, find_programs
from samples.processes import eventually

AGENTS = 200
# The delay is timed on real agents. The rest only speak the protocol: 200 processes would take both cores.
PROCESSES = 10
PROBES = 100
WARM_UP_SECONDS = 30
RECORDS = 400  # That each session begins with, since a line costs more in a longer one.
GRAPH_RUNS, _GRAPH = 500, "hand_built_agent"
_STEPS_BY_PORT = """
    SELECT nodeport, sum(result::int) FROM run_command_on_placements('steps', 'SELECT count(*) FROM %s') GROUP BY 1
"""


async def _send(address, token, start, done):
    """Ships as an agent does: on its own connection, one call at a time, with every line written since the last."""
    session, offset, digest, written = long_session(RECORDS), 0, b"", 0
    source = SourceKey(host=f"desk-{session.id}", runtime="claude-code", kind="transcript", name=session.id)
    async with grpc.aio.insecure_channel(address, (("grpc.use_local_subchannel_pool", 1),)) as channel:
        stub = IngestStub(channel)
        while not done.is_set():
            await asyncio.sleep(start + written - time.monotonic())
            while start + written <= time.monotonic():
                session.reply(f"Still working on part {written}. " * 20)
                written += 1
            data = encode(session.lines)
            session.lines.clear()
            batch = SessionData(source=source, shape=SHAPE_LINES, offset=offset, length=len(data), data=compress(data))
            batch.previous_digest, batch.modified_ms = digest, time.time_ns() // 1_000_000
            offset, batch.digest = offset + len(data), (digest := hashlib.sha256(digest + data).digest())
            request = ShipRequest(batches=[batch], status=AgentStatus(host=source.host, sources=1))
            assert (await _ship(stub, request, token)).receipts[0].outcome == Receipt.STORED


async def _ship(stub, request, token):
    while True:
        try:
            return await stub.Ship(request, metadata=(("authorization", f"Bearer {token}"),))
        except grpc.aio.AioRpcError as error:
            if error.code() is not grpc.StatusCode.UNAVAILABLE or "connect" in error.details():
                raise
        await asyncio.sleep(1)


@contextlib.contextmanager
def _sending(address, issued):
    async def send_all():
        starts = (time.monotonic() + number / len(issued) for number in range(len(issued)))
        await asyncio.gather(*(_send(address, token, start, done) for token, start in zip(issued, starts, strict=True)))

    done = threading.Event()
    with ThreadPoolExecutor(1) as executor:
        sent = executor.submit(asyncio.run, send_all())
        try:
            yield
        finally:
            done.set()
        sent.result()


def team(bench):
    with Cluster(citus.programs_of(citus.URL) if citus.URL else find_programs()) as cluster:
        yield from _measure(bench, cluster.new_database(), {"database": cluster}, target_ms=300)


def team_on_citus(bench):
    """On a cluster of its own, made of the programs of the one that ASZ_TEST_CITUS names."""
    if not citus.URL:
        raise SystemExit(citus.MISSING)
    with citus.Citus(citus.programs_of(citus.URL)) as cluster, citus.new_store(cluster.url, shards=32) as database:
        workers = {f"worker {number}": node for number, node in enumerate(cluster.workers, 1)}
        yield from _measure(bench, database, {"coordinator": cluster.coordinator, **workers}, target_ms=1000)
        rows = dict(citus.sql(database, _STEPS_BY_PORT))
        for name, node in workers.items():
            yield Figure(f"{name}'s share of the steps", 100 * rows[node.port] / sum(rows.values()), "%")


def postgres_size(bench):
    with Cluster(find_programs()) as cluster, bench.machine(bench.history, cluster.new_database()) as machine:
        ((empty,),) = citus.sql(machine.store, "SELECT pg_database_size(current_database())")
        machine.run("asz", "collect", "--once")
        ((stored, read),) = citus.sql(
            machine.store, "SELECT pg_database_size(current_database()), sum(size) FROM sources"
        )
    yield Figure("PostgreSQL's store, of the transcripts' size", 100 * (stored - empty) / int(read), "%", at_most=60)
    with Cluster(find_programs()) as cluster, bench.machine(store=cluster.new_database()) as machine:
        server, runs = machine.serve(), _graph_runs(machine)
        ((empty,),) = citus.sql(machine.store, "SELECT pg_database_size(current_database())")
        for some in portions(runs, 10):
            send(server, b"".join(some))  # Protobuf messages that follow each other merge into one.
        if (assembled := server.settle(600)["sessions"]) != GRAPH_RUNS:
            raise RuntimeError(f"{GRAPH_RUNS} runs were sent, and {assembled} assembled")
        ((stored,),) = citus.sql(machine.store, "SELECT pg_database_size(current_database())")
    yield Figure(
        "a LangGraph run with two model calls and a tool", (stored - empty) / GRAPH_RUNS / 1000, "kB", at_most=20
    )


def _graph_runs(machine):
    """Records a real agent under OpenInference, and repeats its request with new ids, each run in its own thread."""
    subprocess.run(
        [sys.executable, "-m", "samples.graphs", machine.home / "graphs"],
        env=machine.env,
        check=True,
        capture_output=True,
    )
    recorded = (machine.home / "graphs" / "openinference" / _GRAPH / "spans.pb").read_bytes()
    resources = ExportTraceServiceRequest.FromString(recorded).resource_spans
    spans = [span for resource in resources for scope in resource.scope_spans for span in scope.spans]
    runs = []
    for number in range(GRAPH_RUNS):
        run = recorded.replace(_GRAPH.encode(), str(number).zfill(len(_GRAPH)).encode())
        for old in {it for span in spans for it in (span.trace_id, span.span_id)}:
            run = run.replace(old, random.randbytes(len(old)))
        runs.append(run)
    return runs


def _measure(bench, database, nodes, target_ms):
    with contextlib.ExitStack() as stack:
        with open_store(database) as store:
            reader = tokens.create(store, "reader", tokens.Scope.READ)
            issued = [tokens.create(store, f"person-{number}", tokens.Scope.INGEST) for number in range(AGENTS)]
        server, timed = stack.enter_context(bench.machine(store=database)).serve(token=reader), []
        for token in issued[:PROCESSES]:
            machine = stack.enter_context(bench.machine())
            timed.append(Transcript(machine, long_session(RECORDS)))
            machine.follow(server, ASZ_TOKEN=token)
        with _sending(server.grpc, issued[PROCESSES:]), writing(timed, PROCESSES):
            eventually(lambda: server.get("/api/stats")["sessions"] == AGENTS, seconds=300, pause=1)
            time.sleep(WARM_UP_SECONDS)
            collector = [main := psutil.Process(server.process.pid), *main.children()]
            for process in collector:
                process.cpu_percent()
            psutil.cpu_times_percent()
            spent = {name: node.processor_seconds() for name, node in nodes.items()}
            calls, began = server.get("/api/stats")["llm_calls"], time.monotonic()
            delays = [timed[number % PROCESSES].delay_to_api(server, pause=0.05) for number in spaced(PROBES)]
            rate = (server.get("/api/stats")["llm_calls"] - calls) / (time.monotonic() - began)
            spent = {name: node.processor_seconds() - spent[name] for name, node in nodes.items()}
            seconds = time.monotonic() - began
            machine_times = psutil.cpu_times_percent()
            busy, resident = sum(it.cpu_percent() for it in collector), sum(it.memory_info().rss for it in collector)
    yield Figure(f"{AGENTS} agents, a line a second each: write to API, p95", p95(delays), "ms", at_most=target_ms)
    yield Figure("median", median(delays), "ms")
    yield Figure("lines assembled", rate, "a second")
    yield Figure("collector's processor", busy, "% core", at_most=35)
    yield Figure("collector's memory", resident / MB, "MB")
    for name, used in spent.items():
        yield Figure(f"{name}'s processor", 100 * used / seconds, "% core")
    yield Figure("machine idle", machine_times.idle, "%")
    yield Figure("machine withheld by its hypervisor", getattr(machine_times, "steal", 0), "%")
