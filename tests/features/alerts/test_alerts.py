import asyncio
import json
import threading
from collections import Counter
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from msgspec.structs import replace

from asz_agent import config
from asz_collector.access.visibility import Visibility
from asz_collector.core.clock import now_ms
from asz_collector.core.settings import Settings
from asz_collector.features.alerts.firing import fire
from asz_collector.features.alerts.history import list_alerts
from asz_collector.features.alerts.task import deliver
from asz_collector.ingest.agents import note_statuses
from asz_collector.queries.parameters import Paging, everything
from asz_collector.queries.view import viewing
from asz_collector.store import open_store
from asz_collector.store.schema.access import memberships
from asz_proto.ingest_pb2 import AgentStatus
from samples.gemini import MODEL, Chat, tool
from samples.processes import eventually

NOON = datetime(2026, 3, 20, 12, tzinfo=UTC)
HOUR = timedelta(hours=1)
# A call then costs a dollar.
PRICES = {MODEL: {"input": 10_000, "output": 0, "cache_read": 0}}


class Hook(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.taken, self.failures = f"http://127.0.0.1:{self.server_port}/secret-path", [], 0


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.failures -= 1
        self.server.taken += [body] * (self.server.failures < 0)
        self.send_response(200 if self.server.failures < 0 else 503)
        self.end_headers()


@pytest.fixture
def hook():
    with Hook() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def spend(machine, dollars, start, project="/home/dev/shop", fails=False):
    chat = Chat(project, start=start)
    chat.ask("Plant the zucchini.")
    for _ in range(dollars):
        chat.call(*[tool("run_shell_command", {"command": "dig"}, "No spade.", "error")] * fails, say="Digging.")
    chat.write(machine.home)
    machine.asz("collect", "--once", ASZ_PRICES=json.dumps(PRICES))
    return chat


def settings_with(*rules, **others):
    return config.load(Settings, None, {"alerts": list(rules), **others})


def fired(machine, settings, moment, visibility=None):
    with open_store(machine.store) as store:
        fire(store, settings.alerts, round(moment.timestamp() * 1000), for_webhook=False)
        with viewing(store, settings, visibility) as view:
            return list(everything(lambda paging: list_alerts(view, replace(paging, limit=1)), "alerts"))


def test_a_budget_fires_once_a_period_and_never_for_a_backfill(any_store):
    settings = settings_with({"spending": 2.5, "per": "month", "by": "project"}, {"spending": 2.5, "per": "day"})
    spend(any_store, 3, NOON - 48 * HOUR)
    spend(any_store, 2, NOON - 3 * HOUR, "/home/dev/blog")
    assert fired(any_store, settings, NOON) == []

    spend(any_store, 1, NOON)
    first = fired(any_store, settings, NOON + HOUR / 2)
    assert {it["text"] for it in first} == {
        "Spending of project /home/dev/shop for 2026-03 is an estimated $4.00, over the budget of $2.50 a month.",
        "Spending for 2026-03-20 is an estimated $3.00, over the budget of $2.50 a day.",
    }
    spend(any_store, 1, NOON + HOUR)
    any_store.asz("rebuild", ASZ_PRICES=json.dumps(PRICES))
    assert fired(any_store, settings, NOON + 1.5 * HOUR) == first

    spend(any_store, 3, NOON + 35.9 * HOUR)
    assert fired(any_store, settings, NOON + 36.1 * HOUR)[0]["details"]["period"] == "2026-03-21"


def test_a_forgotten_project_goes_from_its_alerts(laptop):
    settings = settings_with({"spending": 1, "per": "day", "by": "project"})
    secret, _ = (spend(laptop, 2, NOON, f"/home/dev/{name}") for name in ("merger", "blog"))
    assert len(fired(laptop, settings, NOON + HOUR / 2)) == 2

    laptop.asz("forget", secret.id)

    assert [it["details"]["name"] for it in laptop.json("alerts")["alerts"]] == ["/home/dev/blog"]
    assert b"merger" not in b"".join(it.read_bytes() for it in Path(laptop.store).iterdir() if it.is_file())


def test_only_who_sees_all_of_a_sum_sees_its_alert(laptop):
    for owner in ("ada", "bob"):
        spend(laptop, 2, NOON, f"/home/{owner}/shop")
        laptop.asz("adopt", owner)
        (laptop.home / ".gemini").rename(laptop.home / owner)
    with open_store(laptop.store) as store, store.write() as connection:
        members = [{"owner": owner, "team": "garden", "leads": False} for owner in ("ada", "bob")]
        connection.execute(memberships.insert(), members)
    rules = [{"spending": 1, "per": "day", "by": "owner"}]
    rules += [{"spending": 3, "per": "day", "by": by, "only": ["shop", "Garden"]} for by in ("project", "team")]

    def seen_by(*owners):
        return {
            it["details"]["name"]
            for it in fired(laptop, settings_with(*rules), NOON + HOUR / 2, Visibility(frozenset(owners)))
        }

    assert (seen_by("ada"), seen_by("bob"), seen_by("eve")) == ({"ada"}, {"bob"}, set())
    assert seen_by("ada", "bob") == {"ada", "bob", "shop", "garden"}


def test_a_new_finding_fires_and_goes_with_its_session(laptop):
    settings = settings_with({"finding": "repeated_failure"})
    spend(laptop, 3, NOON - 5 * HOUR, fails=True)
    chat = spend(laptop, 3, NOON, fails=True)
    [alert] = fired(laptop, settings, NOON + HOUR / 2)

    assert (chat.id in alert["link"], alert["details"]["rule"]) == (True, "repeated_failure")
    laptop.asz("forget", chat.id)
    assert fired(laptop, settings, NOON + HOUR / 2) == []


def test_a_silence_fires_once_and_two_collectors_deliver_it_once(any_store, hook):
    settings, later = settings_with({"silent": "2h"}, alert_webhook=hook.url), now_ms() + 7_300_000
    with open_store(any_store.store) as one, open_store(any_store.store) as other:
        with one.write() as connection:
            note_statuses(one, connection, [("ada", AgentStatus(host=f"<!channel> {n}")) for n in range(5)])
        fire(one, settings.alerts, now_ms(), for_webhook=True)
        assert any_store.json("alerts")["alerts"] == []

        for store in (one, other):
            fire(store, settings.alerts, later, for_webhook=True)
        with one.write() as connection:
            connection.exec_driver_sql("UPDATE alerts SET due = 0")

        async def both():
            await asyncio.gather(deliver(one, settings), deliver(other, settings))

        asyncio.run(both())
        with viewing(one, settings) as view:
            assert [it["delivery"] for it in list_alerts(view, Paging())["alerts"]] == ["delivered"] * 5

        with one.write() as connection:
            connection.exec_driver_sql(f"UPDATE agents SET last_contact = {later} WHERE host = '<!channel> 0'")
        fire(one, (), later, for_webhook=False, paused=settings.alerts)
        fire(one, settings.alerts, later + 1, for_webhook=False)

    assert Counter(it["state"] for it in any_store.json("alerts")["alerts"]) == {"open": 4, "cleared": 1, None: 1}
    assert len(hook.taken) == len({it["alert"]["id"] for it in hook.taken}) == 5
    assert all(it["text"].startswith("The agent on &lt;!channel&gt;") for it in hook.taken)


def test_a_running_collector_retries_a_delivery_and_links_to_the_step(laptop, hook):
    hook.failures = 2
    laptop.configure(alerts=[{"finding": "any"}], alert_webhook=hook.url, alert_interval="50ms")
    spend(laptop, 3, datetime.now(UTC) - HOUR / 60, fails=True)
    server = laptop.serve()
    [sent] = eventually(lambda: hook.taken)

    assert server.request(sent["alert"]["link"].removeprefix(server.url)).status == 200
    assert not any(word in json.dumps(sent) for word in ("zucchini", "dig", "spade"))
    assert eventually(lambda: server.get("/api/alerts")["alerts"][0]["delivery"] == "delivered")
    assert all(b"repeated_failure" in server.request(path).body for path in ("/alerts", "/", "/dashboard"))
    assert "answered 503" in laptop.log.read_text()
    assert "secret-path" not in laptop.log.read_text()
    laptop.asz("alerts", "--test")
    assert [it["alert"]["kind"] for it in hook.taken] == ["finding", "test"]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ({"spending": 5}, "needs `per: day`"),
        ({"spending": 5, "per": "day", "silent": "1h"}, "has one of"),
        ({"spending": 5, "per": "day", "tz": "Mars"}, "not a time zone"),
        ({"finding": ["no_replies"]}, "is not a check"),
        ({"failure_rate": 10}, "< 1"),
        ({"latency": "2s", "by": "team"}, "app or node"),
        ({"silent": "1h", "min_runs": 3}, "go with"),
        ({"silent": "5s"}, "90s at least"),
    ],
)
def test_a_rule_that_cannot_be_meant_is_refused(rule, cause):
    with pytest.raises(config.SettingsError, match=cause):
        settings_with(rule)
