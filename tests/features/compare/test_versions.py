"""Threads that outlive a deploy: each has a good Talk on version 1, and a crash on version 2."""

import pytest

from samples.app_runs import NODES, Run, send
from samples.processes import Machine

V1, V2, V3, V4 = (f"attr=service.version={number}" for number in range(1, 5))


@pytest.fixture(scope="module", params=["sqlite", "postgresql"])
def server(request, tmp_path_factory):
    store = request.param == "postgresql" and request.getfixturevalue("cluster").new_database()
    with Machine(tmp_path_factory.mktemp("central"), store) as central:
        running = central.serve()
        send(running, [Run(f"t{n}", number, at=10 * number) for n in range(6) for number in range(2)], version="1")
        send(running, [Run(f"t{n}", 2, at=100, fails="grade") for n in range(6)], version="2")
        running.settle()
        yield running


def gate(server, a, b, measure, status):
    options = "--unit", "talk", "--fail-if-worse", measure, "--url", server.url
    return server.machine.asz("compare", a, b, *options, status=status).stdout


@pytest.mark.parametrize(("unit", "size"), [("session", 6), ("talk", 12)])
def test_each_version_is_charged_with_its_own_talks(server, unit, size):
    found = server.get("/api/compare", a=V1, b=V2, unit=unit, measure="failures")
    measures = {it["key"]: it for it in found["measures"]}

    for key in ("failed_talks", "errors", "findings"):
        assert (measures[key]["a"]["mean"], measures[key]["b"]["mean"], measures[key]["is_worse"]) == (0, 1, True)
    assert (measures["errors"]["a"]["sessions"], len(found["a"]["members"]), found["in_both"]) == (size, size, 0)
    assert "B is worse in failed Talks (from 0 to 1) and failures (from 0 to 1)" in found["summary"]
    assert server.request("/compare", a=V1, b=V2, unit=unit, measure="cost").status == 200


def test_talks_are_chosen_by_their_start_and_their_steps(server):
    found = server.get("/api/compare", a="until=2026-03-02T09:00:05Z", b=f"node=grade {V2}", unit="talk")

    assert (found["a"]["talks"], found["b"]["talks"]) == (6, 6)


def test_a_gate_waits_for_the_new_runs_and_never_passes_on_too_little(server):
    error = ("RateLimitError", "Error code: 429")
    assert "The gate failed. B is worse in failed Talks" in gate(server, V1, V2, "failed_talks", 1)
    assert "B has 0, and each needs 5" in gate(server, V1, V3, "failed_talks", 1)

    send(server, [Run(f"t{n}", 3, at=200, nodes=NODES | {"grade": 900}) for n in range(6)], version="3")
    assert "The gate passed" in gate(server, V1, V3, "failed_talks", 0)
    assert "worse in duration of a Talk" in gate(server, V1, V3, "latency", 1)

    send(server, [Run(f"t{n}", 4, at=300, fails="generate", error=error) for n in range(6)], version="4")
    assert "failures (from 0 to 1)." in gate(server, V1, V4, "failures", 1)  # One 429 counts once.
    gate(server, V1, V2, "colour", 2)
