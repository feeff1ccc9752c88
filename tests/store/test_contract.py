"""What SQLite and PostgreSQL must both do."""

import json

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import create_engine, inspect

from asz_collector.store import migrations, open_store, schema
from samples.claude import Session
from samples.spans import Thread, post
from tests.support.histories import busy_session, codex_thread, dialogue


def found(server, text, **query):
    return [(hit["kind"], hit["stream"] == "main") for hit in server.get("/api/search", q=text, **query)["hits"]]


def test_a_session_reads_back_with_its_children_and_verifies(any_store):
    session = busy_session()
    any_store.collect(session)
    server = any_store.serve()

    streams = server.get(f"/api/sessions/{session.id}")["streams"]
    assert dialogue(server, session.id)[0] == ("Fix the cart.", "Fixed.")
    assert dialogue(server, session.id, stream=streams[1]["id"]) == [("Check the tax.", "The tax is right.")]
    wanted = {"sessions": 1, "talks": 2, "child_streams": 2, "tool_calls": 5, "tool_errors": 1, "compactions": 1}
    assert wanted.items() <= server.settle().items()
    assert any_store.json("verify")["problems"] == []


def test_search_covers_every_kind_of_text_and_takes_it_literally(any_store):
    session = busy_session()
    session.talk("请修复购物车的错误 in src/shop/cart_total.py", "Café NEAR(x) is OR fine.")
    any_store.collect(session)
    server = any_store.serve()

    assert found(server, "rounding") == [("thinking", True)]
    assert found(server, "quokka_total") == [("tool", True)]
    assert found(server, "wombat") == [("tool", False)]
    assert found(server, "numbat") == [("tool", True)]
    assert found(server, "购物") == found(server, "shop/cart_total.py") == [("input", True)]
    assert found(server, "CAFE") == found(server, "NEAR(x) OR") == [("text", True)]
    assert found(server, '"fix the cart"') == [("input", True)]
    assert found(server, '"cart the fix"') == found(server, "wombat", failed="true") == []
    for hostile in ("'; DROP TABLE search; --", '"', "a:* & !b", "\\", "%", "\0"):
        assert server.request("/api/search", q=hostile).status in (200, 400)


def test_pages_of_sessions_neither_skip_nor_repeat(any_store):
    sessions = [Session().talk(f"Question {number}") for number in range(7)]
    any_store.collect(*sessions)
    server = any_store.serve()

    for sort in ("activity", "title", "cost"):
        seen, cursor = [], {}
        while cursor.get("cursor", "") is not None:
            page = server.get("/api/sessions", limit=3, sort=sort, **cursor)
            seen += [row["id"] for row in page["sessions"]]
            cursor = {"cursor": page["next"]}
        assert sorted(seen) == sorted(session.id for session in sessions)


def test_totals_equal_a_recount_after_late_evidence_forget_and_rebuild(any_store, laptop):
    original = busy_session()
    fork, doomed = original.fork().talk("Another way."), busy_session(cwd="/home/dev/blog")
    any_store.collect(fork, doomed)
    any_store.collect(original)
    any_store.asz("forget", doomed.id)
    laptop.collect(original, fork)

    recount = laptop.json("stats", "--by", "project")
    assert any_store.json("stats", "--by", "project") == recount
    any_store.asz("rebuild")
    assert any_store.json("stats", "--by", "project") == recount
    assert any_store.json("verify")["problems"] == []


def test_forgetting_the_original_gives_its_history_to_the_fork(any_store):
    original = Session().talk("First.")
    any_store.collect(original, original.fork().talk("Second."))
    any_store.asz("forget", original.id)

    assert any_store.json("stats")["llm_calls"] == 2
    assert any_store.json("verify")["problems"] == []


def test_a_bundle_becomes_the_same_sessions_and_the_agent_doubles_nothing(any_store, laptop):
    session = busy_session()
    codex_thread().write(laptop.codex)
    laptop.collect(session)
    laptop.asz("export", "--all", "--format", "bundle", "-o", "all.asz")
    for _ in range(2):
        any_store.asz("import", laptop.home / "all.asz", "--owner", "ada")
    assert any_store.json("stats") == laptop.json("stats")

    laptop.collect(session.talk("One more."))
    server = any_store.serve(token=any_store.token("lead", "read"))
    laptop.ship(server, ASZ_TOKEN=any_store.token("ada", "ingest"))
    assert server.settle() == laptop.json("stats")


def test_the_first_token_doubles_nothing(any_store, laptop):
    busy_session().write(laptop.projects)
    server = any_store.serve()
    laptop.ship(server)
    before = server.settle()

    server.token = any_store.token("lead", "read")
    laptop.ship(server, ASZ_TOKEN=any_store.token("ada", "ingest"))

    assert server.settle() == before
    assert [row["owner"] for row in server.get("/api/sessions")["sessions"]] == ["ada"]


def test_both_stores_give_the_same_numbers(new_machine, cluster):
    session, thread, spans = busy_session(), codex_thread(), Thread("trip").turn("Weather?", "Sunny.")
    family = session, session.fork().talk("Again.")
    answers = []
    for machine in (new_machine("one"), new_machine("other", cluster.new_database())):
        thread.write(machine.codex)
        machine.collect(*family)
        server = machine.serve()
        post(server, spans)
        server.settle()
        groupings = ("day", "project", "branch", "model", "tool", "runtime")
        answers.append([server.get("/api/stats", by=by, tz="Asia/Kathmandu") for by in groupings])

    assert answers[0][0]["sessions"] == 4
    assert answers[0] == answers[1]


@pytest.mark.parametrize("kind", ["sqlite", "postgresql"])
def test_the_migrations_make_the_schema_that_a_new_store_has(kind, request, tmp_path):
    url = request.getfixturevalue("cluster").new_database() if kind == "postgresql" else f"sqlite:///{tmp_path}/db"
    engine = create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        migrations.upgrade(connection)
        context = MigrationContext.configure(connection, opts={"include_name": _is_not_the_search_index})
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []
        assert inspect(connection).has_table("search")
    engine.dispose()


def _is_not_the_search_index(name, kind, _):
    return not (kind in ("table", "index") and name.startswith("search"))


def test_a_store_from_a_newer_version_is_refused_in_one_line(any_store):
    store = open_store(any_store.store)
    with store.write([""]) as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    store.close()

    for command in (["list"], ["collect", "--once"]):
        (line,) = any_store.asz(*command, status=1).stderr.splitlines()
        assert "newer version" in line


def test_text_that_a_database_dislikes_is_kept(any_store):
    session = Session(cwd="/home/dev/nul\0dir", git_branch="half\ud800")
    session.prompt("a NUL \0 and half a pair \ud83d, then pangolin")
    session.tool("Odd\0Tool", {"x": "y" * 5000}, "z" * 5000, model="model\0")
    any_store.collect(session)

    assert any_store.json("verify")["problems"] == []
    assert any_store.json("stats")["tool_calls"] == 1
    assert "pangolin" in json.dumps(any_store.json("search", "pangolin")["hits"])
