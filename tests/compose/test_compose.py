"""The commands of docs/team.md on a Docker engine."""

import contextlib
import shutil
import ssl
import sys
import time
import urllib.request

import grpc
import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2_grpc import TraceServiceStub
from playwright.sync_api import expect

from samples.claude import Session
from samples.processes import eventually, free_port
from samples.provider import CLIENT_ID, CLIENT_SECRET, Provider
from samples.spans import Thread, export_request
from tests.compose import images, relay
from tests.compose.shipping import shipping
from tests.compose.stack import documented, restore_on_a_new_volume
from tests.promises import released
from tests.support import proxy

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

    leaked = stack.asz("token create leaked --scope read").stdout.strip()
    stack.sh(documented("Back up"))
    stack.asz("token revoke leaked")
    stack.sh(documented("Restore"))
    assert (stack.settle(), stack.request("/api/me", token=leaked).status) == (totals, 401)

    stack.sh("docker compose down --volumes\n" + restore_on_a_new_volume())
    assert stack.settle() == totals
    eventually(lambda: stack.get("/api/search", q="upgrade")["hits"])


def test_single_sign_on_and_history_that_was_brought_along(stack, laptop, browser, tmp_path):
    (shared := tmp_path / "shared").mkdir(mode=0o755)
    shutil.copy(relay.__file__, shared)
    with contextlib.closing(Provider(f"{stack.url}/signin/callback")) as provider:
        provider.add("1", "ada@example.com", "engineering")
        port = provider.issuer.rpartition(":")[2]
        laptop.start(sys.executable, shared / "relay.py", shared / "provider", port)
        # The provider is on this machine's loopback, and the relay puts it on the collector's too.
        (shared / "relay.yml").write_text(f"""
            services:
              collector:
                command: [sh, -c, "python /shared/relay.py {port} /shared/provider & exec asz serve"]
                volumes: ["{shared}:/shared"]
        """)
        stack.configure(
            COMPOSE_FILE=f"docker-compose.yml:{shared}/relay.yml",
            ASZ_PUBLIC_URL=stack.url,
            ASZ_SSO_ISSUER=provider.issuer,
            ASZ_SSO_CLIENT_ID=CLIENT_ID,
            ASZ_SSO_CLIENT_SECRET=CLIENT_SECRET,
            ASZ_SSO_ROLES="{admin: [asz-admins], member: [engineering]}",
        )
        stack.sh("docker compose up -d --build --wait")
        page = browser.new_page()
        page.goto(f"{stack.url}/signin/provider")
        page.get_by_label("Who are you?").fill("1")
        page.get_by_role("button", name="Continue").click()
        page.wait_for_url(f"{stack.url}/**")

    laptop.collect(Session().talk("From the laptop."))
    stack.sh(documented("Bring history along").replace(" ada", " ada@example.com").replace("HOST", "laptop"))
    stack.token = stack.asz("token create lead --scope admin").stdout.strip()
    totals = stack.await_totals(sessions=1, talks=1)
    page.goto(stack.url)
    expect(page.get_by_role("link", name="From the laptop.").first).to_be_visible()
    laptop.ship(stack, ASZ_TOKEN=stack.asz("token create laptop --scope ingest --owner ada@example.com").stdout.strip())
    assert stack.settle() == totals


def test_a_job_that_is_stopped_after_its_last_line_arrives_whole_through_a_proxy(running, laptop, tmp_path):
    session = Session(cwd="/builds/7/shop").talk("Review it.").talk("The last line.", "Done.")
    session.write(tmp_path / "job" / "projects")
    job = "mkdir -p ~/.claude && cp -R /job/projects ~/.claude && echo written && exec sleep 600"
    variables = f"-e ASZ_TOKEN={running.ingest} -e GITLAB_CI=true -e CI_PROJECT_PATH=acme/shop"
    image = f"{running.env['COMPOSE_PROJECT_NAME']}-collector"
    with proxy.running() as between:
        container = running.sh(
            f"docker run -d --network host -v {tmp_path}/job:/job:ro -e HTTP_PROXY={between.url} {variables} {image}"
            f" asz-agent run --collector {running.url} --watch poll --attr try=2 -- sh -c '{job}'"
        ).stdout.strip()
        laptop.callback(running.sh, f"docker rm --force {container}")
        eventually(lambda: "written" in running.sh(f"docker logs {container}").stdout)
        assert running.sh(f"docker stop {container} > /dev/null; docker wait {container}").stdout.strip() == "143"

    assert between.requests
    running.settle()
    [arrived] = running.get("/api/sessions", attr="try=2")["sessions"]
    assert (arrived["project"], arrived["talks"], arrived["llm_calls"]) == ("acme/shop", 2, 2)


def test_extras_other_ports_and_a_database_image_whose_data_folder_has_moved(stack, laptop):
    moved = f"{stack.env['COMPOSE_PROJECT_NAME']}-postgres-18"
    recipe = "FROM $POSTGRES_IMAGE\\nENV PGDATA=/var/lib/postgresql/18/docker"
    if images.IS_OFFICIAL:
        moved = "postgres:18"
    else:
        stack.sh(f'printf "{recipe}" | docker build -t {moved} -')
        laptop.callback(stack.sh, f"docker rmi {moved}", check=False)
    ports = {name: free_port() for name in ("HTTP_PORT", "GRPC_PORT", "OTLP_HTTP_PORT")}
    stack.http, stack.grpc, stack.otlp_http = (f"localhost:{port}" for port in ports.values())
    stack.env["POSTGRES_IMAGE"] = moved
    stack.configure(EXTRAS="parquet,judge", **ports)
    assert "no extra named parket" in str(stack.sh("EXTRAS=parket docker compose build collector", check=False))

    stack.sh("docker compose up -d --build --wait")
    stack.issue_tokens()
    Session().talk("Hello.").write(laptop.projects)
    laptop.ship(stack, ASZ_TOKEN=stack.ingest)
    assert stack.send(Thread("trip").turn("Weather?", "Sunny."))
    stack.sh("docker compose down && docker compose up -d --wait")
    stack.await_totals(sessions=2)
    stack.asz("export --all --format parquet -o /tmp/rows.parquet")
    stack.sh("docker compose exec -T collector python -c 'import anthropic, openai'")


def test_the_citus_override_is_valid(stack):
    stack.configure()
    services = stack.sh("docker compose -f docker-compose.yml -f deploy/compose.citus.yml config --services")

    assert set(services.stdout.split()) == {"collector", "database", "tls", "worker-1", "worker-2"}
