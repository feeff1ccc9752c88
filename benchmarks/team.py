"""A team's agents, each with its own token, writing to one collector on PostgreSQL."""

import contextlib
import queue
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil

from asz_agent.agent import Agent
from asz_agent.client import GrpcSink
from asz_agent.settings import AgentSettings
from asz_agent.state import open_state
from asz_collector.access import tokens
from asz_collector.store import open_store
from benchmarks.corpus import long_session
from benchmarks.figures import Figure, p95
from benchmarks.live import Transcript, spaced, writing
from benchmarks.resources import MB
from samples.postgres import Cluster, find_programs
from samples.processes import eventually

AGENTS = 200
# The delay is timed on agents that are processes. 200 of those would take the cores that the collector needs.
PROCESSES = 10
PROBES = 100


class ThreadedAgent(contextlib.AbstractContextManager):
    """The agent's own reader, spool and connection. It is told of each write, in place of watching for it."""

    def __init__(self, machine, server, token):
        self._transcript, self._inbox = Transcript(machine, long_session(20)), queue.SimpleQueue()
        roots = {"claude-code": (machine.projects.parent,), "codex": (), "hermes": ()}
        self._settings = AgentSettings(collector=server.grpc, token=token, roots=roots, state_dir=machine.home)
        self._thread = threading.Thread(target=self._run)
        self._thread.start()

    def append(self, speak, words):
        self._transcript.append(speak, words)
        self._inbox.put({str(self._transcript.path)})

    def __exit__(self, *_):
        self._inbox.put(None)
        self._thread.join()

    def _run(self):
        sink, state = GrpcSink(self._settings), open_state(self._settings.state_dir / "state.db")
        with contextlib.closing(state), contextlib.closing(sink), ThreadPoolExecutor(1) as executor:
            agent, paths = Agent(self._settings, state, sink, executor, wake=lambda: self._inbox.put(set())), set()
            agent.scanner.scan(thorough=True)
            while paths is not None:
                agent.scanner.notice(paths)
                while agent.step():
                    pass
                try:
                    paths = self._inbox.get(timeout=2)
                except queue.Empty:
                    paths = set()
            agent.close()


def team(bench):
    with contextlib.ExitStack() as stack:
        database = stack.enter_context(Cluster(find_programs())).new_database()
        with open_store(database) as store:
            reader = tokens.create(store, "reader", tokens.Scope.READ)
            issued = [tokens.create(store, f"person-{number}", tokens.Scope.INGEST) for number in range(AGENTS)]
        server, timed, others = stack.enter_context(bench.machine(store=database)).serve(token=reader), [], []
        for token in issued:
            machine = stack.enter_context(bench.machine())
            if len(timed) < PROCESSES:
                timed.append(Transcript(machine, long_session(20)))
                machine.follow(server, ASZ_TOKEN=token)
            else:
                others.append(stack.enter_context(ThreadedAgent(machine, server, token)))
        eventually(lambda: server.get("/api/stats")["sessions"] == AGENTS, seconds=300, pause=1)
        collector = psutil.Process(server.process.pid)
        with writing([*timed, *others], AGENTS):
            time.sleep(10)
            collector.cpu_percent()
            calls, began = server.get("/api/stats")["llm_calls"], time.monotonic()
            delays = [timed[number % PROCESSES].delay_to_api(server, pause=0.05) for number in spaced(PROBES)]
            rate = (server.get("/api/stats")["llm_calls"] - calls) / (time.monotonic() - began)
            busy, resident = collector.cpu_percent(), collector.memory_info().rss
    yield Figure(f"{AGENTS} agents, a line a second each: write to API, p95", p95(delays), "ms", at_most=1000)
    yield Figure("lines assembled", rate, "a second")
    yield Figure("collector's processor", busy, "% core")
    yield Figure("collector's memory", resident / MB, "MB")
