"""With `content: none` the figures stay, and no text leaves the machine."""

import contextlib
import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from opentelemetry.proto.logs.v1.logs_pb2 import ResourceLogs
from sqlalchemy import select

from asz_agent.privacy.stripping import Stripper
from asz_agent.runtimes import all_runtimes, fields_of
from asz_agent.settings import AgentSettings
from asz_agent.shipping.client import Client
from asz_agent.sink import Unavailable
from asz_collector.access import tokens
from asz_collector.core.keys import SessionKey
from asz_collector.dialects.without_text import NOTE
from asz_collector.ingest import otlp_text
from asz_collector.store import open_store
from asz_collector.store.schema.structure import sessions
from asz_collector.upkeep import text_removal
from asz_proto.session_data_pb2 import SessionData
from samples.claude import Session
from samples.every_runtime import write_all
from samples.spans import Thread, post
from tests.agent.test_privacy import everything_in, moving_session
from tests.dialects.claude_code.exporting import Export, exported_session
from tests.privacy.test_exclusion import post_export
from tests.privacy.test_structure import figures
from tests.support import frameworks
from tests.support.clients import stored_bytes
from tests.support.histories import dialogue, steps

STRIPPER = Stripper(b"key")


def but_for_tests(totals):
    """Only the text of a command tells whether it ran tests."""
    return {
        key: value for key, value in totals.items() if not any(it in str(key) for it in ("test_run", "without_text"))
    }


def test_every_runtime_gives_the_same_figures_and_none_of_its_text(laptop):
    write_all(laptop, "canary")
    laptop.collect()
    expected = figures(laptop)
    assert b"canary" in everything_in(laptop.store)

    laptop.env["ASZ_STORE"] = laptop.store = str(laptop.home / "second")
    laptop.asz("collect", "--once", ASZ_CONTENT="none")

    assert but_for_tests(figures(laptop)) == but_for_tests(expected)
    Path(laptop.store, "seen-files.zst").unlink()  # This machine's own list of its files, which is never sent.
    assert b"canary" not in everything_in(laptop.store)
    assert laptop.json("verify")["problems"] == []
    listed = laptop.json("list", "--attr", "asz.content=none")["sessions"]
    assert len(listed) == laptop.json("stats")["sessions"]
    assert {(it["title"], it["project"]) for it in listed} == {(None, "/home/dev/shop")}
    for command in ("diff", "context", "brief", "restore"):
        assert "only figures were kept" in laptop.asz(command, listed[0]["id"], status=1).stderr


def test_a_token_demands_it_of_an_agent_its_spool_and_an_exporter(central, laptop):
    with open_store(central.store) as store:
        token = tokens.create(store, "ada", tokens.Scope.INGEST, omits_text=True)
    server, session = central.serve(token=central.token("reader", "read")), Session().talk("canary", "canary")
    session.spill("ls", "canary\n" * 50)
    session.talk("canary".rjust(3 << 19)).write(laptop.projects)
    server.stop()
    laptop.ship(server, status=1, ASZ_TOKEN=token)
    server.start()
    laptop.ship(server, ASZ_TOKEN=token)
    post(server, Thread("trip").turn("canary", "canary", result="canary"), Authorization=f"Bearer {token}")

    assert {"sessions": 2, "talks": 3, "llm_calls": 5, "unreadable_records": 0}.items() <= server.settle().items()
    assert b"canary" not in everything_in(central.store)
    assert dialogue(server, session.id) == [(None, None)] * 2
    assert steps(server, session.id)[0]["note"] == NOTE
    assert b"Only the figures of this session" in server.request(f"/sessions/{session.id}").body
    client = Client(AgentSettings(collector=server.grpc, token=token))
    with contextlib.closing(client), pytest.raises(Unavailable, match="no text"):
        client.ship([SessionData(length=1)])


def test_a_chosen_project_loses_its_text_from_the_moment_a_session_enters_it(laptop):
    session, other = moving_session(), Session(cwd="/home/dev/secret").talk("planted")
    for it in (session, other):
        it.write(laptop.projects)
    laptop.env["ASZ_NO_CONTENT"] = "[/home/dev/secret]"
    server = laptop.view("--otlp")
    export = Export(other.id)
    export.prompt("planted")
    post_export(server, export)

    server.await_totals(sessions=2, talks=4, child_streams=2)
    stored = everything_in(laptop.store)
    assert [it in stored for it in (b"early child", b"claude_code.user_prompt", b"planted")] == [True, True, False]
    listed = server.get("/api/sessions")["sessions"]
    assert {it["id"]: it["attributes"]["asz.content"] for it in listed} == {session.id: ["partial"], other.id: ["none"]}


def test_stored_sessions_lose_their_text_and_keep_their_figures(any_store):
    write_all(any_store, "canary")
    any_store.collect()
    post(server := any_store.serve(), Thread("trip").turn("canary", "canary", result="canary"))
    expected = server.settle()
    server.stop()

    def drop_all():
        with open_store(any_store.store) as store, store.write([""]) as connection:
            keys = connection.execute(
                select(sessions.c.owner, sessions.c.session).where(~text_removal.has_no_text())
            ).all()
            return [text_removal.drop_text(store, connection, SessionKey(*it), STRIPPER) for it in keys]

    assert drop_all() == [True] * expected["sessions"]
    any_store.collect()
    assert drop_all() == []
    assert but_for_tests(any_store.json("stats")) == but_for_tests(expected)
    assert any_store.json("search", "canary")["hits"] == any_store.json("verify")["problems"] == []
    assert "://" in any_store.store or b"canary" not in stored_bytes(any_store)


def test_no_framework_leaves_text_in_its_spans():
    traces = [make() for make in frameworks.WITH_A_CHILD.values()]
    traces.append(frameworks.bare_client_with_logs())
    messages = [message for trace in traces for message in trace.messages]
    messages += [ResourceLogs.FromString(data[4:]) for _, data in exported_session()[1].logs]
    words = (b"Where is", b"Ghent", b"Track 7", b"the tests", b"typo", b"pytest", b"Shell command")

    def found():
        return [word for word in words if any(word in it.SerializeToString() for it in messages)]

    assert found() == list(words)
    for message in messages:
        otlp_text.strip(message, STRIPPER)
    assert found() == []


def with_canaries(field, depth=0):
    """A record that has every listed field, a canary in each that is text, and an unknown field in each object."""
    if field.role.name in ("STRUCTURE", "NAME") and not field.keys:
        return "kept"
    forms = ["a canary", {"a canary": "a canary"}] if "*" not in field.keys and field.role.name != "STRUCTURE" else []
    if field.keys and depth < 5:
        listed = {key: with_canaries(it, depth + 1) for key, it in field.keys.items() if key != "*"}
        forms.append(listed | {"later": "a canary"})
    if field.json and depth < 5:
        forms.append(json.dumps(with_canaries(field.json, depth + 1)))
    return forms


@pytest.mark.parametrize("runtime", all_runtimes())
def test_only_listed_fields_are_kept(runtime):
    fields = fields_of(runtime, "any")
    record = json.dumps(with_canaries(fields)[-1]).encode()
    for data in (record, record[:99] + record, record[:-9], b"a canary", b'["a canary"]'):
        assert b"canary" not in STRIPPER.records(data, fields, is_document=False)
    assert b"kept" in STRIPPER.records(record, fields, is_document=False)


@given(st.lists(st.sampled_from(["<tick>", "Exit code 1", "é\ud83d", '"', "\\", "\n", " ", "x", "."])).map("".join))
def test_a_record_keeps_its_length_and_a_second_pass_changes_nothing(text):
    line = {"type": "user", "message": {"content": [{"text": text}, {"content": text}]}}
    data, fields = f"{json.dumps(line)}\r\n\n".encode(), fields_of("claude-code", "transcript")
    once = STRIPPER.records(data, fields, is_document=False)

    assert (len(once), json.loads(once)["type"]) == (len(data), "user")
    assert STRIPPER.records(once, fields, is_document=False) == once
