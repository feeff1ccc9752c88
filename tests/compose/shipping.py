"""Keeps data coming while a test breaks things."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor

from samples.claude import Session
from samples.processes import eventually
from samples.spans import Thread
from tests.support.listing import steps_by_session


@contextlib.contextmanager
def shipping(stack, laptop, *agent_options):
    """An agent and an exporter at work. Afterwards, all that was written or acknowledged must be there."""
    session, acknowledged, done = Session(), [], threading.Event()
    agent = laptop.follow(stack, *agent_options, ASZ_TOKEN=stack.ingest)

    def work():
        number = 0
        while not done.wait(0.1):
            number += 1
            session.talk("More.").write(laptop.projects)
            if stack.send(Thread(f"trip-{number}").turn("Weather?", "Sunny.")):
                acknowledged.append(f"trip-{number}")
        return number

    def await_progress():
        before = len(acknowledged)
        eventually(lambda: len(acknowledged) >= before + 3, seconds=180)

    with ThreadPoolExecutor(1) as executor:
        written = executor.submit(work)
        try:
            await_progress()
            yield await_progress
            await_progress()
        finally:
            done.set()
    stack.await_ready()
    eventually(lambda: stack.request("/api/stats", session=session.id).json().get("talks") == written.result(), 180)
    assert agent.poll() is None
    stack.settle()
    stored = steps_by_session(stack)
    assert {name: stored.get(name) for name in acknowledged} == dict.fromkeys(acknowledged, 5)
