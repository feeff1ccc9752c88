"""Follows the README of the LangGraph example, with the real framework and instrumentations."""

import re
import shlex
from pathlib import Path

import pytest
import yaml

from samples.processes import eventually

EXAMPLE = Path(__file__).parents[3] / "examples" / "langgraph"


@pytest.mark.parametrize("instrumentation", ["openinference", "traceloop"])
def test_the_way_from_an_alert_to_a_gate(central, instrumentation):
    commands = re.findall(r"^(?:asz|python) .*", (EXAMPLE / "README.md").read_text(), re.MULTILINE)
    _, release, by_node, errors, alerts, export, replay, gate = (shlex.split(it)[1:] for it in commands)
    central.configure(**yaml.safe_load((EXAMPLE / "alerts.yaml").read_text()))
    server = central.serve()

    def run_app(_, *arguments):
        options = "--instrumentation", instrumentation
        endpoint = f"http://{server.grpc}"
        return central.run("python", EXAMPLE / "support.py", *arguments, *options, OTEL_EXPORTER_OTLP_ENDPOINT=endpoint)

    assert run_app(*release).stdout == "18 runs, of which 6 crashed\n"
    server.await_totals(talks=18, failed_talks=6)

    nodes = central.json(*by_node)["groups"]
    assert max(nodes, key=lambda it: it["p50_ms"] or 0)["key"] == "retrieve"
    assert {it["key"]: it["failures"] for it in nodes if it["failures"]} == {"grade": 6}
    assert [it["count"] for it in central.json(*errors)["groups"]] == [6]
    (alert,) = eventually(lambda: central.json(*alerts)["alerts"], pause=0.5)
    assert "node grade of app support" in alert["text"]

    central.asz(*export)
    assert run_app(*replay).stdout == "6 runs, of which 0 crashed\n"

    assert "The gate passed" in central.asz(*gate, "--url", server.url).stdout
    gate[1:3] = gate[2], gate[1]
    assert "B is worse in" in central.asz(*gate, "--url", server.url, status=1).stdout
    assert len(central.json(*alerts)["alerts"]) == 1
