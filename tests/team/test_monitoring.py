import re
import subprocess
import sys
import time
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from asz_collector.access.hosts import check_host
from asz_collector.core.errors import Forbidden
from asz_collector.core.settings import Address
from samples.claude import Session
from samples.processes import eventually, request

ROOT = Path(__file__).parents[2]


def test_prometheus_gets_every_series_that_is_named_and_no_transcript(central, laptop):
    ingest, scraper = central.token("ada", "ingest"), central.token("prometheus", "metrics")
    server = central.serve(token=scraper)
    Session().talk("Hello.").write(laptop.projects)
    laptop.ship(server, ASZ_TOKEN=ingest)

    families = list(text_string_to_metric_families(server.request("/metrics").body.decode()))
    samples = {sample.name: sample for family in families for sample in family.samples}
    texts = [file.read_text() for file in (ROOT / "deploy/alerts.yml", ROOT / "README.md", *ROOT.glob("docs/*.md"))]
    packages = {"asz_agent", "asz_assembler", "asz_collector", "asz_proto"}
    named = set(re.findall(r"(?<=[`(])asz_[a-z_]+(?=[`{)\[])", "\n".join(texts))) - packages
    assert "asz_refusals_total" in named
    # Those on forwarding and on the work have no series until there is a destination, or work.
    declared = {family.name + "_total" * (family.type == "counter") for family in families}
    assert named - samples.keys() - declared == set()
    contact = samples["asz_agent_last_contact_timestamp_seconds"]
    assert (contact.labels, time.time() - contact.value < 600) == ({"owner": "ada", "host": "laptop"}, True)
    assert server.request("/api/sessions").status == 403

    server.request("/api/agents", "DELETE", token=central.token("lead", "admin"), owner="ada", host="laptop")
    assert b"laptop" not in server.request("/metrics").body


def test_the_rule_on_dropped_requests_counts_an_exporter_and_not_a_mistyped_query(central):
    (metric,) = re.findall(r"AszRequestsDropped\n.*increase\((\w+)", (ROOT / "deploy/alerts.yml").read_text())
    server = central.serve()

    assert server.request("/api/stats", by="colour").status == 400
    assert request(server.otlp_http, "POST", "/v1/traces", b"{", {"Content-Type": "application/json"}).status == 400

    assert f'{metric}{{status="400"}} 1.0' in server.request("/metrics").body.decode()


@pytest.mark.parametrize(
    ("key", "fault"),
    [
        ("ec -pkeyopt ec_paramgen_curve:P-256", None),
        ("ec -pkeyopt ec_paramgen_curve:P-521", "P-521"),
        ("ed25519", "Ed25519"),
    ],
)
def test_a_key_that_grpc_cannot_use_is_named_at_start_and_fails_the_health_check(central, key, fault):
    create = f"openssl req -x509 -newkey {key} -nodes -keyout key.pem -out cert.pem -subj /CN=asz.example"
    subprocess.run(create.split(), cwd=central.home, check=True, capture_output=True)
    central.env |= {"ASZ_TLS_CERT": str(central.home / "cert.pem"), "ASZ_TLS_KEY": str(central.home / "key.pem")}
    server = central.serve()
    environment = central.env | {"ASZ_HTTP": server.http, "ASZ_GRPC": server.grpc}
    check = subprocess.run([sys.executable, ROOT / "deploy/healthcheck.py"], env=environment, capture_output=True)

    assert re.findall(r"will fail on the (\S+) key", central.log.read_text()) == [fault] * bool(fault)
    assert (check.returncode, b"gRPC fails" in check.stderr) == (int(bool(fault)), bool(fault))


def test_a_server_stops_in_order_where_the_event_loop_takes_no_signals(central):
    """As on Windows."""
    (central.home / "sitecustomize.py").write_text(
        "import asyncio\ndel asyncio.SelectorEventLoop.add_signal_handler\n",
    )
    server = central.view(PYTHONPATH=str(central.home))
    eventually(lambda: server.request("/readyz").status == 200)

    assert server.stop() == 0


@pytest.mark.parametrize("header", ["172.18.0.3:8787", "[fd00::3]:8787"])
def test_an_address_is_a_good_host_but_not_for_a_server_on_loopback(header):
    check_host(header, Address("0.0.0.0", 8787), ["asz.example"])
    with pytest.raises(Forbidden):
        check_host(header, Address("127.0.0.1", 8787), ["asz.example"])
