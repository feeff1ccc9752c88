"""Whatever happens to the files, the agent or the collector, every whole line that was read is stored once."""

import contextlib
import itertools
import json
import shutil
import tempfile
import threading
from pathlib import Path

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule

from asz_agent.loop import Loop
from asz_agent.sink import Unavailable
from asz_agent.state import open_state
from asz_collector.pipeline.local import LocalSink
from asz_collector.queries.lookup import find_session
from asz_collector.queries.parameters import Paging
from asz_collector.queries.session.parameters import TalkListing
from asz_collector.queries.talks import list_talks
from asz_collector.queries.view import viewing
from samples.claude import Session, encode
from tests.support.inprocess import Desk

NAMES = st.sampled_from(["aaaaaaaa-0000-4000-8000-000000000001", "bbbbbbbb-0000-4000-8000-000000000002"])


class Crash(BaseException):
    pass


class Network:
    """Between the agent and the real store."""

    def __init__(self, sink, fault):
        self._sink, self._fault = sink, fault

    def sync(self, host):
        if self._fault == "down":
            raise Unavailable("down")
        return self._sink.sync(host)

    def ship(self, batches, status=None):
        if self._fault == "down":
            raise Unavailable("down")
        receipts = self._sink.ship(batches, status)
        if batches and self._fault == "lost acknowledgement":
            self._fault = None
            raise Unavailable("lost")
        return receipts


class Following(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.home = Path(tempfile.mkdtemp())
        self.desk = Desk(self.home)
        self.numbers = itertools.count()
        self.paths, self.writers, self.rest = {}, {}, {}
        self.read = {}  # The model: each session's prompts that were whole while the agent ran.

    def new_line(self, name):
        writer = self.writers.setdefault(name, Session(id=name))
        writer.leaf = None
        return encode([writer.prompt(f"line {next(self.numbers)}")])

    def write(self, name, data, mode="ab"):
        path = self.paths.setdefault(name, self.desk.projects / "shop" / f"{name}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open(mode) as file:
            file.write(data)

    @rule(name=NAMES)
    def append(self, name):
        self.write(name, self.rest.pop(name, b"") + self.new_line(name))

    @rule(name=NAMES)
    def half_write(self, name):
        line = self.new_line(name)
        self.write(name, self.rest.pop(name, b"") + line[:40])
        self.rest[name] = line[40:]

    @precondition(lambda self: self.paths)
    @rule(data=st.data(), how=st.sampled_from(["move", "truncate", "replace", "delete"]))
    def change(self, data, how):
        name = data.draw(st.sampled_from(sorted(self.paths)))
        path = self.paths[name]
        if how == "move":
            folder = self.desk.projects / f"moved-{next(self.numbers)}"
            folder.mkdir()
            self.paths[name] = path.rename(folder / path.name)
            return
        lines = [line for line in path.read_bytes().splitlines(keepends=True) if line.endswith(b"\n")]
        self.rest.pop(name, None)
        if how == "truncate":
            self.write(name, b"".join(lines[: len(lines) // 2]), "wb")
        elif how == "replace":
            (self.home / "next").write_bytes(self.new_line(name) + b"".join(lines[1:]))
            (self.home / "next").replace(path)
        else:
            self.paths.pop(name).unlink()

    @rule(fault=st.sampled_from([None, "down", "lost acknowledgement"]))
    def run_agent(self, fault):
        self.run(fault, stops=lambda agent: fault == "down" and agent.delivery.failures and self.has_read(agent))
        for name, path in self.paths.items():
            lines = path.read_bytes().split(b"\n")[:-1]
            self.read.setdefault(name, set()).update(json.loads(line)["message"]["content"] for line in lines)

    @rule(steps=st.integers(1, 4))
    def agent_crashes_and_starts_again(self, steps):
        counter = itertools.count(1)
        self.run(None, stops=lambda _: next(counter) >= steps)
        self.run_agent(None)

    @rule()
    def collector_crashes(self):
        self.desk.restart()

    @rule()
    def collector_assembles(self):
        self.desk.pipeline.drain()

    def has_read(self, agent):
        while agent.step():
            pass
        return True

    def run(self, fault, stops):
        def observe(agent):
            if stops(agent):
                raise Crash

        with (
            contextlib.closing(open_state(self.home / "state.db")) as state,
            contextlib.closing(Loop(self.desk.settings, state, Network(LocalSink(self.desk.pipeline), fault))) as loop,
            contextlib.suppress(Crash),
        ):
            loop.run(follow=False, stop=threading.Event(), observe=observe)

    def teardown(self):
        self.run_agent(None)
        self.desk.pipeline.drain()
        with viewing(self.desk.store, self.desk.settings) as view:
            for name, prompts in self.read.items():
                talks = (
                    list_talks(find_session(view, name), TalkListing(), Paging(limit=200))["talks"] if prompts else []
                )
                assert sorted(talk["input"] for talk in talks) == sorted(prompts)
        assert self.desk.stats()["talks"] == sum(map(len, self.read.values()))
        assert self.desk.problems() == []
        self.desk.close()
        shutil.rmtree(self.home)


TestFollowing = Following.TestCase
TestFollowing.settings = settings(max_examples=25, stateful_step_count=20)
