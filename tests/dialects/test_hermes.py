import contextlib
from operator import itemgetter

import pytest

from samples.hermes import StateDb, assistant, exchange, result, summary, user
from samples.processes import eventually
from tests.support.histories import dialogue, steps


@pytest.fixture
def hermes(laptop):
    with contextlib.closing(StateDb(laptop.hermes)) as database:
        database.start("chat")
        yield database


def test_it_follows_a_database_that_is_being_written(central, laptop, hermes):
    server = central.serve()
    laptop.follow(server)
    hermes.append("chat", user("List them."), assistant(None, ("c1", "terminal", {"command": "ls"})))
    server.await_totals(tool_calls=1)
    hermes.append("chat", result("c1", '{"output": "cart.py", "exit_code": 0}'), assistant("One file."))
    hermes.use("chat", 100, 10, 0, 0)
    hermes.use("chat", 150, 5, 0, 0)
    hermes.update("chat", title="Listing")

    server.await_totals(input_tokens=250, output_tokens=15, llm_calls=2)
    assert eventually(lambda: server.get("/api/sessions/chat")["title"] == "Listing")
    assert [it["kind"] for it in steps(server, "chat")] == ["input", "model_call", "tool", "model_call", "text"]
    assert [it["usage"] for it in steps(server, "chat", kind="model_call")] == [None, None]


def test_cost_is_unavailable_until_the_session_reports_usage(laptop, hermes):
    hermes.append("chat", *exchange("One?", "1"))
    laptop.collect()
    assert itemgetter("cost_usd", "calls_without_usage")(laptop.json("stats")) == (None, 1)

    hermes.use("chat", 100, 10, 0, 0)
    laptop.collect()
    assert itemgetter("input_tokens", "calls_without_usage")(laptop.json("stats")) == (100, 0)


def test_rewritten_rows_are_neither_lost_nor_doubled(laptop, hermes):
    hermes.append("chat", *exchange("One?", "1"), *exchange("Two?", "2"))
    laptop.collect()
    hermes.replace("chat", *exchange("One?", "1"), *exchange("Three?", "3"))
    laptop.collect()

    talks = laptop.serve().get("/api/sessions/chat/talks")["talks"]
    assert [(it["input"], it["rewound"]) for it in talks] == [("One?", False), ("Two?", True), ("Three?", False)]
    assert laptop.json("verify")["problems"] == []


def test_a_compaction_in_place_keeps_the_history_once(laptop, hermes):
    hermes.append("chat", *exchange("One?", "1"), *exchange("Two?", "2"))
    laptop.collect()
    hermes.compact("chat", summary("We counted."), *exchange("Two?", "2"))
    hermes.append("chat", *exchange("Three?", "3"))
    laptop.collect()

    assert dialogue(laptop.serve(), "chat") == [("One?", "1"), ("Two?", "2"), ("Three?", "3")]
    assert laptop.json("stats")["compactions"] == 1


def test_refusals_denials_and_the_agents_own_prompts_are_not_a_persons_words(laptop, hermes):
    errors = [
        'BLOCKED: Command denied by user. Reason given by the user: "keep it". The user has NOT consented.',
        "BLOCKED (hardline): it wipes the disk.",
        "No such folder.",
    ]
    calls = [(f"c{number}", "terminal", {"command": "rm -r a"}) for number in range(3)]
    results = [result(call[0], {"exit_code": -1, "error": error}) for call, error in zip(calls, errors, strict=True)]
    hermes.append("chat", user("Tidy up."), assistant(None, *calls), *results)
    hermes.append("chat", *exchange("[Continuing toward your standing goal]\nGoal: tidy up", "Done."))
    laptop.collect()

    assert itemgetter("talks", "tool_errors", "tool_rejections", "tool_denials")(laptop.json("stats")) == (1, 3, 1, 1)
