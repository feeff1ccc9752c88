"""A run that goes on for long is read in parts, which must not show."""

import random

import pytest

from asz_collector.dialects.otel import reader, trace_parts
from samples.spans import Loop, Thread, export_request
from tests.support.tracing import everything, sessions_of, singly, totals_of


def running_loop():
    return [span for spans in Loop("sheep").nodes(120) for span in spans][:-1]


def running_chat():
    """The turns' spans, as if one run made them all. Each model's request is answered in the next node."""
    thread = Thread("chat", window=2)
    turns = [thread.turn(f"Day {day}?", f"Sunny on day {day}.") for day in range(25)]
    root = turns[0][-1]
    for *spans, own_root in turns:
        for span in spans:
            span.trace_id = root.trace_id
            span.parent_span_id = root.span_id if span.parent_span_id == own_root.span_id else span.parent_span_id
            yield span


def described(messages):
    sessions = sessions_of(messages)
    (session,) = sessions.values()
    return everything(sessions), [step.visit for step in session.steps()], totals_of(session)


@pytest.mark.parametrize("spans", [running_loop, running_chat])
def test_parts_give_what_the_whole_trace_does_in_any_order(spans, monkeypatch):
    messages = singly(export_request(list(spans())))
    monkeypatch.setattr(trace_parts, "MIN_SPANS", 10**6)
    whole = described(messages)
    monkeypatch.setattr(trace_parts, "MIN_SPANS", 7)

    assert described(messages) == whole
    assert described(random.Random(1).sample(messages, len(messages))) == whole


def test_a_new_node_has_only_the_last_part_read_again(monkeypatch):
    sizes, transcribe = [], reader.transcribe

    def counting(name, tree, *rest):
        sizes.append(len(tree.top_down))
        return transcribe(name, tree, *rest)

    monkeypatch.setattr(reader, "transcribe", counting)
    spans = [span for spans in Loop("sheep").nodes(200) for span in spans]
    (session,) = sessions_of(singly(export_request(spans))).values()

    assert max(sizes[:-1]) < trace_parts.MIN_SPANS + 4
    assert sizes[-1] == len(spans)
    assert [it.visit.stage for it in session.steps() if it.visit] == list(range(200))
