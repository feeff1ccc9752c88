"""Follows the walk-through for a LangGraph app under Traceloop. test_walkthroughs.py does so under OpenInference."""

import re
import shlex
from pathlib import Path

import yaml

from samples.processes import eventually

ROOT = Path(__file__).parents[3]
EXAMPLE = ROOT / "examples" / "langgraph"


def test_the_way_from_an_alert_to_a_gate(central):
    commands = re.findall(r"(?m)^\$ (.*)", (ROOT / "docs/start/app.md").read_text())
    _, release, _, errors, alerts, export, replay, gate = (shlex.split(it)[1:] for it in commands)
    central.configure(**yaml.safe_load((EXAMPLE / "alerts.yaml").read_text()))
    server = central.serve()

    def run_app(_, *arguments):
        options = "--instrumentation", "traceloop"
        endpoint = f"http://{server.grpc}"
        return central.run("python", EXAMPLE / "support.py", *arguments, *options, OTEL_EXPORTER_OTLP_ENDPOINT=endpoint)

    assert run_app(*release).stdout == "18 runs, of which 6 crashed\n"
    server.await_totals(talks=18, failed_talks=6)

    nodes = central.json("stats", "--by", "node")["groups"]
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
