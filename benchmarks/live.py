"""From a line being written, through a real agent and gRPC, to the API."""

import contextlib
import itertools
import random
import threading
import time

from benchmarks.corpus import long_session
from benchmarks.figures import Figure, p95
from samples.claude import Session, encode
from samples.processes import eventually


class Transcript:
    """A session that is being written."""

    def __init__(self, machine, session):
        self.session, self._path, self._lock = session, session.write(machine.projects), threading.Lock()

    def append(self, speak, words):
        with self._lock, self._path.open("ab") as file:
            self.session.lines.clear()
            speak(self.session, words)
            file.write(encode(self.session.lines))

    def delay(self, is_visible, pause=0.005):
        """Writes a prompt, and returns the milliseconds until it can be seen."""
        words, began = f"prompt {time.time_ns()}", time.perf_counter()
        self.append(Session.prompt, words)
        eventually(lambda: is_visible(words), pause=pause)
        return (time.perf_counter() - began) * 1000

    def delay_to_api(self, server, pause=0.005):
        path = f"/api/sessions/{self.session.id}/talks"
        return self.delay(lambda words: words.encode() in server.request(path, order="desc", limit=1).body, pause)


@contextlib.contextmanager
def writing(transcripts, lines_a_second):
    done = threading.Event()

    def write():
        began = time.monotonic()
        for number, transcript in enumerate(itertools.cycle(transcripts)):
            if done.wait(began + number / lines_a_second - time.monotonic()):
                return
            transcript.append(Session.reply, f"Still working on part {number}. " * 20)

    thread = threading.Thread(target=write)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def spaced(count):
    """Pauses at random, so that the probes do not fall in step with a timer of the product."""
    chance = random.Random(1)
    for number in range(count):
        time.sleep(chance.uniform(0, 0.15))
        yield number


def live(bench):
    short, long = _latency(bench, 20), _latency(bench, 50_000)
    yield Figure("write to API, p95", short, "ms", at_most=124)
    yield Figure("in a session of 50,000 records, p95", long, "ms")
    yield Figure("long over short", long / short, "x", at_most=2)


def _latency(bench, records):
    with bench.machine() as machine:
        transcript, server = Transcript(machine, long_session(records)), machine.serve()
        machine.follow(server)
        transcript.delay_to_api(server, pause=0.2)
        with writing([transcript], 10):
            return p95([transcript.delay_to_api(server) for _ in spaced(100)])
