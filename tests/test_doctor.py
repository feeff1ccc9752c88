import json
import os
import re
import socket
import ssl
import time
from types import SimpleNamespace

import pytest
import trustme

from asz_agent.doctor import collector, system
from asz_agent.settings import AgentSettings
from samples.codex import Rollout
from samples.processes import free_port

PROMPT = "Plant the zucchini."


@pytest.fixture
def desk(laptop):
    laptop.env |= {f"ASZ_{name}": f"127.0.0.1:{free_port()}" for name in ("HTTP", "GRPC", "OTLP_HTTP")}
    return laptop


def old_thread(machine, **header):
    path = (rollout := Rollout(**header).talk(PROMPT, "Done.")).write(machine.codex)
    os.utime(path, (time.time() - 3600,) * 2)
    return rollout


def found(report, state):
    assert all(it["advice"] for it in report["checks"] if it["state"] == "problem")
    return [f"{it['check']}: {it['text']}" for it in report["checks"] if it["state"] == state]


def reached(address, **settings):
    return {it.check: it for it in collector.reach(AgentSettings(collector=address, **settings))}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and "asz.db-" not in path.name}


def test_it_follows_a_missing_session_to_its_cause_and_changes_nothing(desk):
    def verdict(rollout, status=0):
        return [
            it["text"] for it in desk.json("doctor", rollout.id, status=status)["checks"] if it["check"] == "session"
        ]

    shown, excluded = old_thread(desk), old_thread(desk, cwd="/home/ada/private")
    desk.configure(exclude=["/home/ada/private"])
    assert found(desk.json("doctor", status=1), "problem") == ["store: nothing has been collected yet"]
    assert not (desk.home / "store").exists()

    desk.collect()
    before = contents(desk.home)
    assert "is in the store" in verdict(shown)[1]
    assert verdict(excluded)[0].endswith("its project is excluded")
    assert contents(desk.home) == before

    assert verdict(old_thread(desk), status=1)[0].endswith(": not stored")
    desk.asz("forget", shown.id)
    assert "removed by `asz forget`" in verdict(shown, status=1)[0]


def test_it_names_origins_unknown_types_and_unpriced_models_but_no_secret_or_text(desk):
    rollout = Rollout().talk(PROMPT, "Done.").line("weather_report", {}).line(f"A sentence: {PROMPT}", {})
    rollout.line("token_usage_record", {"model": "house-model", "usage": {"input_tokens": 5, "output_tokens": 1}})
    rollout.write(desk.codex)
    desk.configure(token="open-sesame", mask_patterns=["hunter2"], idle_gap="5m")
    desk.collect()
    report = desk.asz("doctor", ASZ_SPOOL_MIB="7").stdout

    for line in (
        "idle_gap is 5m, from ~/.config/asz/asz.yaml",
        "spool_mib is 7, from ASZ_SPOOL_MIB",
        "(from CODEX_HOME)",
    ):
        assert line in report
    assert "codex weather_report (1)" in report
    assert "house-model (1)" in report
    assert not any(text in report for text in ("open-sesame", "hunter2", "zucchini", str(desk.home)))


def test_it_adds_up_the_unpriced_calls_of_models_whose_names_it_does_not_print(desk):
    for model in ("first house model", "second house model"):
        rollout = Rollout().talk(PROMPT, "Done.")
        rollout.line("token_usage_record", {"model": model, "usage": {"input_tokens": 5, "output_tokens": 1}})
        rollout.write(desk.codex)
    desk.collect()

    assert "prices: calls with no price: (unnamed) (2)" in found(desk.json("doctor"), "note")


def test_each_fault_of_the_machine_is_a_problem(desk, monkeypatch):
    old_thread(desk)
    os.utime(Rollout().write(desk.codex), (time.time() + 7200,) * 2)
    Rollout().write(desk.codex).write_bytes('{"type": "session_meta"}\n'.encode("utf-16"))
    (desk.home / "limit").write_text("1")
    monkeypatch.setattr(system, "WATCH_LIMIT", desk.home / "limit")
    desk.configure(roots={"hermes": [desk.home / "typo"]})
    with socket.create_server(("127.0.0.1", 0)) as other:
        monkeypatch.setattr("asz_collector.server.doctor._TIMEOUT_SECONDS", 0.05)
        address, store = f"127.0.0.1:{other.getsockname()[1]}", f"postgresql://ada:hunter2@127.0.0.1:{free_port()}/asz"
        report = desk.json("doctor", status=1, ASZ_HTTP=address, ASZ_STORE=store)

    checks = [line.partition(":")[0] for line in found(report, "problem")]
    assert checks == ["folders", "skipped", "watcher", "clock", "ports", "store"]
    assert "hunter2" not in json.dumps(report)


@pytest.mark.parametrize("password", ["wom bat", "wom/bat", "wom@bat"])
def test_a_password_that_breaks_its_url_is_not_printed(desk, password):
    report = desk.asz("doctor", status=1, ASZ_STORE=f"postgresql://ada:{password}@127.0.0.1:{free_port()}/asz").stdout

    assert "store is postgresql://127.0.0.1" in report
    assert not re.search(r"wom|bat\b", report)


def test_settings_that_are_refused_are_the_one_problem(desk):
    desk.settings_file.write_text("exlude: []\n")

    [problem] = found(desk.json("doctor", status=1), "problem")
    assert "did you mean exclude?" in problem


def test_the_agents_doctor_tries_the_way_to_the_collector(laptop, central):
    def examine(*arguments, status=1, **env):
        command = ("doctor", "--json", "--collector", *arguments)
        return json.loads(laptop.run("asz-agent", *command, status=status, **env).stdout)

    old_thread(laptop)
    token, server = central.token("ada", "ingest"), central.serve()

    assert "cannot connect" in reached(f"127.0.0.1:{free_port()}")["collector"].text
    assert "does not speak TLS" in reached(server.grpc, tls=True)["tls"].text
    assert reached(server.grpc)["token"].state == "problem"
    assert found(examine(server.grpc, ASZ_TOKEN=token), "problem") == ["arrived: 1 source: not stored"]
    assert not laptop.state.exists()
    laptop.ship(server, ASZ_TOKEN=token)
    report = examine(server.grpc, status=0, ASZ_TOKEN=token)
    assert {"token: accepted", "clock: this machine's clock agrees with the collector's"} <= set(found(report, "ok"))
    assert token not in json.dumps(report)


def test_it_tells_what_is_wrong_with_tls_and_with_the_clock(central, monkeypatch):
    authority, trusted, chain = trustme.CA(), central.home / "ca.pem", central.home / "chain.pem"
    authority.cert_pem.write_to_path(trusted)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(chain)
    server = central.serve("--tls-cert", chain, "--tls-key", chain, tls=ssl.create_default_context(cafile=trusted))

    assert "the agent does not" in reached(server.grpc)["tls"].text
    assert "is not trusted" in reached(server.grpc, tls=True)["tls"].text
    assert "more days" in reached(server.grpc, tls_ca=trusted)["tls"].text
    monkeypatch.setattr(collector, "time", SimpleNamespace(time=lambda: time.time() - 600))
    assert "s behind the collector" in reached(server.grpc, tls_ca=trusted)["clock"].text
    ports = ("--http", server.http, "--grpc", server.grpc, "--otlp-http", server.otlp_http)
    assert "by a running asz" in central.asz("doctor", *ports, ASZ_TLS_CERT=str(chain), ASZ_TLS_KEY=str(chain)).stdout
