"""Agents that have no spans for their model calls, and only state the sum of those calls' usage."""

from msgspec.structs import replace

from asz_assembler.records import Outcome
from asz_collector.dialects.otel.conventions import Role
from asz_collector.dialects.otel.operations import Operation
from asz_collector.dialects.otel.span_tree import SpanTree

NOTE = "This instrumentation records no single model calls. This step stands for all calls of the run, with their sum."


def with_summed_calls(tree: SpanTree) -> SpanTree:
    """Adds one model call under each such agent. Where calls do have spans, an agent's usage only repeats theirs."""
    agents = [operation for operation in tree.top_down if operation.summed]
    if not agents:
        return tree
    has_calls = any(operation.role is Role.MODEL for operation in tree.top_down)
    repeating = tree.above_any(agents)
    added = [
        _summed_call(agent)
        for agent in agents
        if (agent.instrumentation and agent.instrumentation.hides_model_calls)
        or not (has_calls or agent.id in repeating)
    ]
    return SpanTree([*tree.top_down, *added]) if added else tree


def _summed_call(agent: Operation) -> Operation:
    assert agent.summed
    model, usage = agent.summed
    return Operation(
        f"{agent.id}-calls",
        agent.id,
        agent.location,
        agent.start_ns,
        agent.start_ns,
        None,
        agent.service,
        None,
        role=Role.MODEL,
        instrumentation=agent.instrumentation,
        outcome=Outcome.OK,
        name=model,
        agent=agent.agent,
        usage=usage and replace(usage, is_sum=True),
        summed=agent.summed,
    )
