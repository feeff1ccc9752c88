"""The spans of a made-up support graph in two versions.

The first sometimes crashes. The second does not, and looks up the order and the policy in parallel.
"""

import itertools
import random
from datetime import timedelta

from opentelemetry.proto.trace.v1.trace_pb2 import Status

from samples.spans import MODEL, Thread, attributes

TICKETS = {
    "Where is my order?": "It left the warehouse yesterday, and arrives on Friday.",
    "I was charged twice.": "The second charge is refunded.",
    "Can I return a sale item?": "Yes, within 14 days.",
}
PATHS = {"1": [["triage"], ["find_order"], ["find_policy"]], "2": [["triage"], ["find_order", "find_policy"]]}
CRASH = {
    "exception.type": "KeyError",
    "exception.message": "'sale'",
    "exception.stacktrace": 'Traceback (most recent call last):\n  File "/app/graph.py", line 41, in find_policy\n'
    "    return POLICIES[item.kind]\nKeyError: 'sale'",
}


class Ticket(Thread):
    def __init__(self, id, version, start, chance):
        super().__init__(id)
        self._version, self._chance = version, chance
        self._clock = itertools.count(int(start.timestamp()) * 10**9, chance.randrange(3, 5) * 10**8)
        self._trace, self._ended = self._id(16), []
        self.spans = self._ended

    def answer(self):
        question, reply = self._chance.choice(list(TICKETS.items()))
        self._state = {"question": question}
        self._root = self._begin("support", None, "CHAIN", self._state, {})
        self._steps = itertools.count(1)
        for stage in PATHS[self._version]:
            if stage == ["find_policy"] and "sale" in question:
                return self._crash(stage[0])
            self._look_up(stage)
        self._draft(reply)
        self._end(self._root, self._state)
        return self

    def _crash(self, name):
        node, _ = self._enter(name, next(self._steps), self._id(8).hex())
        for span in (node, self._root):
            span.status.CopyFrom(Status(code=Status.STATUS_CODE_ERROR, message="KeyError: 'sale'"))
            self._end(span, {})
            span.events.add(name="exception", time_unix_nano=span.end_time_unix_nano, attributes=attributes(CRASH))
        return self

    def _enter(self, name, step, task):
        metadata = {"langgraph_node": name, "langgraph_step": step, "langgraph_checkpoint_ns": f"{name}:{task}"}
        return self._begin(name, self._root, "CHAIN", self._state, metadata), metadata

    def _look_up(self, names):
        step, task = next(self._steps), self._id(8).hex()
        if names == ["find_order"] and self._chance.random() < 0.4:
            attempt, _ = self._enter(names[0], step, task)
            attempt.status.CopyFrom(Status(code=Status.STATUS_CODE_ERROR, message="TimeoutError: orders is slow"))
            self._end(attempt, {})
        for node, _ in [self._enter(name, step, task) for name in names]:
            self._end(node, {node.name.removeprefix("find_"): "found"})

    def _draft(self, reply):
        node, metadata = self._enter("draft", next(self._steps), self._id(8).hex())
        sent = self._chance.randrange(2000, 3000) * (3 if self._version == "1" else 1)
        counts = {"llm.model_name": MODEL, "llm.token_count.prompt": sent, "llm.token_count.completion": 60}
        asked = {"type": "human", "data": {"type": "human", "content": self._state["question"]}}
        message = {"type": "ai", "data": {"type": "ai", "content": reply}}
        call = self._begin("ChatOpenAI", node, "LLM", {"messages": [[asked]]}, metadata, counts)
        self._end(call, {"generations": [[{"text": reply, "message": message}]]})
        self._end(node, {"answer": reply})
        self._state |= {"answer": reply}


def tickets(now):
    """The answered tickets of each version. The second took over four days ago."""
    chance, answered = random.Random(1), {"1": [], "2": []}
    for number in range(48):
        version, start = "1" if number < 24 else "2", now - timedelta(hours=4 * (48 - number))
        answered[version].append(Ticket(f"ticket-{101 + number}", version, start, chance).answer())
    return answered
