"""One session's context, call by call."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from asz_collector.projections.context_split import Context
from samples.claude import Session


def usage(read, written):
    return {
        "input_tokens": 0,
        "output_tokens": 0,
        "cache_read_input_tokens": read,
        "cache_creation_input_tokens": written,
    }


def test_the_bill_carries_a_result_through_its_epoch_and_prices_a_miss(laptop):
    session = Session()
    session.prompt("Read it")  # Two tokens.
    session.tool("Read", {}, "x" * 35_000, usage=usage(0, 20_002))
    session.tool("Bash", {}, usage=usage(20_002, 10_000))
    session.wait(minutes=9)
    session.tool("Bash", {}, usage=usage(0, 30_502))
    session.compact("y" * 350)
    with session.agent("Look it") as child:
        child.tool("Bash", {}, usage=usage(0, 5002))
    session.lines[-2]["message"]["usage"] = usage(20_000, 100)
    laptop.collect(session)

    bill, totals = laptop.json("context", session.id), laptop.json("stats")

    assert {it["key"]: it["tokens"] for it in bill["parts"]} == {
        "system": 4 * 20_000 + 5000,
        "tool:Read": 2 * 10_000,
        "unexplained": 500,
        "summaries": 100,
        "prompts": 3 * 2 + 2,
    }
    assert bill["tokens"] == totals["cache_read_tokens"] + totals["cache_write_tokens"]
    assert sum(it["cost_usd"] for it in bill["parts"]) == pytest.approx(totals["cost_usd"])
    assert [bill["costliest_steps"][0][it] for it in ("key", "size", "calls", "cost_usd")] == [
        "tool:Read",
        10_000,
        2,
        0.075,
    ]
    [miss] = bill["cache_misses"]
    assert (miss["tokens"], miss["likely_cause"]) == (30_002, "a pause of 9 min")
    assert miss["cost_usd"] == pytest.approx(30_002 * (3.75 - 0.3) / 1e6, abs=1e-6)
    assert [it["compacted"] for it in bill["growth"][0]["calls"]] == [False, False, False, True]


counts = st.integers(0, 500)


@settings(max_examples=150)
@given(
    st.lists(
        st.tuples(
            st.lists(st.tuples(st.sampled_from(["thinking", "prompts"]), counts), max_size=3),
            counts,
            counts,
            counts,
            st.booleans(),
        )
    )
)
def test_the_parts_add_up_however_the_context_grows_and_shrinks(calls):
    context, tokens, cost = Context(has_system_prompt=True), 0, 0
    for added, read, written, fresh, resets in calls:
        if resets and fresh % 3 == 0:
            context.reset()
        for key, estimate in added:
            context.add(key, None, estimate)
        context.fit(read + written + fresh)
        context.bill([(read, 1), (written, 12), (fresh, 10)])
        tokens, cost = tokens + read + written + fresh, cost + read + 12 * written + 10 * fresh
    context.settle()

    assert (sum(it.tokens for it in context.everything), sum(it.cost for it in context.everything)) == (tokens, cost)
    assert all(it.tokens >= 0 and it.cost >= 0 for it in context.everything)
