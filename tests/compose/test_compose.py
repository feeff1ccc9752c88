"""The commands of docs/team.md on a Docker engine."""

import ssl
import time
import urllib.request

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub
from playwright.sync_api import expect

from samples.claude import Session
from samples.processes import eventually
from samples.spans import Thread, export_request
from tests.compose.shipping import shipping
from tests.compose.stack import documented
from tests.promises import released

pytestmark = [pytest.mark.compose, pytest.mark.timeout(1800)]


def test_there_is_no_default_password(stack):
    refused = stack.sh("docker compose config", check=False)

    assert (refused.returncode != 0, "set DATABASE_PASSWORD" in refused.stderr) == (True, True)


def test_the_start_shows_both_conversations_in_a_browser(stack, laptop, browser):
    Session().talk("Hello, team.", "Hello, Ada.").write(laptop.projects)
    stack.token = stack.sh(documented("Start")).stdout.split()[-1]
    stack.await_totals(sessions=2, talks=3)

    page = browser.new_page()
    page.goto(stack.url)
    page.get_by_label("Token").fill(stack.token)
    page.get_by_label("Token").press("Enter")
    for title, text in (("Hello, team.", "Hello, Ada."), ("Plan a day in Lisbon.", "And one in Porto?")):
        page.get_by_role("link", name=title).first.click()
        expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()
        page.goto(stack.url)
    stack.sh("docker compose exec -T collector python -c 'import authlib, httpx2'")
    assert stack.sh("docker compose exec -T collector id -u").stdout.strip() == "10001"
    assert stack.sh("docker compose exec -T database df -m --output=size /dev/shm").stdout.split()[-1] == "1024"


def test_nothing_acknowledged_is_lost(running, laptop):
    with shipping(running, laptop) as await_progress:
        for service in ("collector", "database"):
            running.sh(f"docker compose kill {service} && docker start $(docker compose ps --all --quiet {service})")
            await_progress()
            joint = f"{running.env['COMPOSE_PROJECT_NAME']}_default {running.container(service)}"
            running.sh(f"docker network disconnect {joint}")
            time.sleep(3)
            running.sh(f"docker network connect --alias {service} {joint}")
            await_progress()
        running.sh("docker compose down && docker compose up -d --wait")
    running.asz("verify")


def test_tls_with_a_private_key_file_and_then_two_collectors_behind_the_proxy(running, laptop):
    running.sh(
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout tls/key.pem -out tls/cert.pem"
        " -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    )
    certificate = running.clone / "tls/cert.pem"
    assert certificate.with_name("key.pem").stat().st_mode & 0o777 == 0o600
    running.sh(documented("TLS"))
    running.tls = ssl.create_default_context(cafile=certificate)

    with shipping(running, laptop, "--tls", "--tls-ca", certificate):
        running.sh(documented("Several collectors"))


def test_the_proxy_passes_events_and_large_bodies_and_outlives_a_collector(stack, laptop):
    stack.configure()
    stack.sh(documented("Several collectors"))
    stack.issue_tokens()
    bearer = {"Authorization": f"Bearer {stack.token}"}
    with urllib.request.urlopen(
        urllib.request.Request(f"{stack.url}/api/events", headers=bearer), timeout=60
    ) as events:
        eventually(lambda: stack.send(Thread("large").turn("Weather?", "Sunny. " * 100_000)), seconds=30)
        assert any(b"large" in line for line in events)
    with grpc.insecure_channel(stack.grpc) as channel:
        large = export_request(Thread("larger").turn("Weather?", "Sunny. " * 300_000))
        assert large.ByteSize() > 4 << 20
        TraceServiceStub(channel).Export(large, metadata=[("authorization", f"Bearer {stack.ingest}")])

    first, second = stack.sh("docker compose ps --quiet collector").stdout.split()
    with shipping(stack, laptop) as await_progress:
        stack.sh(f"docker kill {first}")
        await_progress()
        stack.sh(f"docker start {first}")
        eventually(lambda: not stack.sh(f"docker exec {first} python /healthcheck.py", check=False).returncode, 120)
        stack.sh(f"docker kill {second}")


def test_a_volume_of_the_first_release_is_upgraded_backed_up_and_restored(stack, laptop, tmp_path):
    old, session = released.unpack("0.1.0", tmp_path / "old"), Session().talk("Before the upgrade.")
    session.write(laptop.projects)
    # That release's code and compose file, on today's libraries.
    (old / "libraries.yml").write_text(f"""
        services:
          collector:
            environment: {{PYTHONPATH: "/old/proto:/old/agents:/old/assembler:/old/collector"}}
            volumes: ["{old}:/old:ro"]
          database: {{image: "${{POSTGRES_IMAGE:-postgres:15}}"}}
    """)
    stack.configure()
    stack.sh("docker compose build collector")
    stack.sh(f"docker compose --env-file .env -f {old}/docker-compose.yml -f {old}/libraries.yml up -d --wait")
    stack.issue_tokens()
    laptop.ship(stack, ASZ_TOKEN=stack.ingest)
    stack.await_totals(talks=1)
    version = "docker compose exec -T database psql -U asz -Atc 'TABLE alembic_version'"
    assert stack.sh(version).stdout.strip() == "0001"

    stack.sh(documented("Upgrade"))
    session.talk("After it.").write(laptop.projects)
    laptop.ship(stack, ASZ_TOKEN=stack.ingest)
    totals = stack.await_totals(talks=2)
    assert stack.sh(version).stdout.strip() != "0001"

    stack.sh(documented("Back up") + "docker compose down --volumes\n" + documented("Restore"))
    assert stack.settle() == totals
    eventually(lambda: stack.get("/api/search", q="upgrade")["hits"])


def test_the_citus_override_is_valid(stack):
    stack.configure()
    services = stack.sh("docker compose -f docker-compose.yml -f deploy/compose.citus.yml config --services")

    assert set(services.stdout.split()) == {"collector", "database", "tls", "worker-1", "worker-2"}
