"""PostgreSQL as operators run it: their URLs, poolers and encodings, and collectors that freeze."""

import concurrent.futures
import signal
import subprocess
import sys
import time

import psycopg
import pytest

from asz_collector.core.errors import StoreError, StoreUnavailable
from asz_collector.store import open_store, postgres_connections, postgres_erasing
from asz_collector.store.postgres import PostgresStore
from samples import postgres
from samples.claude import Session
from samples.processes import free_port, request
from samples.spans import Thread, export_request

IN_SCHEMA = "?options=-c%20search_path%3Dteam"


def sql(url, statement):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement)
        return [row[0] for row in cursor] if cursor.description else None


def schemas(url):
    return sql(url, "SELECT schemaname FROM pg_tables WHERE tablename = 'blocks' ORDER BY 1")


def test_a_url_keeps_its_search_path_beside_another_store(cluster):
    url = cluster.new_database()
    sql(url, "CREATE SCHEMA team")
    for location in (url, url + IN_SCHEMA):
        open_store(location).close()

    assert schemas(url) == ["public", "team"]


def test_a_store_that_the_first_release_put_into_public_is_found(cluster, new_machine):
    url = cluster.new_database()
    new_machine("before", url).collect(Session().talk("Hello."))
    sql(url, "CREATE SCHEMA team; COMMENT ON TABLE telemetry_ids IS NULL")
    after = new_machine("after", url + IN_SCHEMA)
    after.collect(Session().talk("Again."))

    assert (after.json("stats")["sessions"], schemas(url)) == (2, ["public"])


def test_a_url_may_list_hosts_and_no_secret_of_it_is_printed(cluster, new_machine):
    url = cluster.new_database().replace("asz@", f"asz:hunter2@127.0.0.1:{free_port()},") + "?sslpassword=hunter2"
    output = new_machine("good", url).collect().stderr
    for bad in (
        url.replace("?", "x?"),
        url + "&hunter2",
        url.replace("hunter2", "a@hunter2"),
        url.replace(":h", ":/h"),
    ):
        output += new_machine("bad", bad).asz("list", status=1).stderr

    assert f",127.0.0.1:{cluster.port}/" in output
    assert "hunter2" not in output


def test_a_store_is_not_created_in_latin1_but_an_existing_one_opens(cluster, new_machine, monkeypatch):
    url = cluster.new_database("--encoding=LATIN1", "--template=template0")
    with pytest.raises(StoreError, match="encoding is LATIN1"):
        open_store(url)
    assert schemas(url) == []

    monkeypatch.setattr(PostgresStore, "finish_creating", lambda *_: None)
    open_store(url).close()
    warning = new_machine("desk", url).asz("list").stderr
    assert ("LATIN1" in warning, "pg_dump" in warning) == (True, True)


@pytest.mark.skipif(not postgres.find_pgbouncer(), reason="PgBouncer is not installed")
def test_it_works_behind_pgbouncer_in_transaction_mode(cluster, new_machine):
    with postgres.pooled(cluster, cluster.new_database()) as url:
        desk = new_machine("desk", url)
        sessions = [Session().talk("Hello.") for _ in range(3)]
        desk.collect(*sessions)
        with open_store(url) as one, open_store(url) as other:
            for store in (one, other) * 10:
                with store.write(["ada"]) as connection:
                    assert connection.exec_driver_sql("SHOW jit").scalar() == "off"
        desk.asz("forget", sessions[0].id)

        assert (len(desk.json("search", "hello")["hits"]), desk.json("verify")["problems"]) == (2, [])
        assert sql(url, "SHOW lock_timeout") == ["0"]


FREEZES = """
import os, signal, sys
from asz_collector.store import open_store, postgres_connections
postgres_connections.SILENCE_MS = 1000
with open_store(sys.argv[1]).write(["ada"]):
    print(flush=True)
    os.kill(os.getpid(), signal.SIGSTOP)
"""


def test_a_frozen_writer_loses_its_locks_and_a_slow_one_keeps_them(cluster, monkeypatch):
    monkeypatch.setattr(postgres_connections, "SILENCE_MS", 1000)
    url = cluster.new_database()
    with subprocess.Popen([sys.executable, "-c", FREEZES, url], stdout=subprocess.PIPE) as frozen:
        try:
            assert frozen.stdout.readline()
            with open_store(url) as store, store.write(["ada"]) as connection:
                time.sleep(1.5)
                assert connection.exec_driver_sql("SELECT 1").scalar() == 1
        finally:
            frozen.send_signal(signal.SIGKILL)


def test_one_owners_lock_holds_up_no_other(cluster, new_machine):
    central = new_machine("central", cluster.new_database())
    ada, bob, reader = central.token("ada", "ingest"), central.token("bob", "ingest"), central.token("eve", "read")
    server = central.serve(token=reader)

    def send(token, thread):
        body = export_request(Thread(thread).turn("Weather?", "Sunny.")).SerializeToString()
        headers = {"Content-Type": "application/x-protobuf", "Authorization": f"Bearer {token}"}
        return request(server.otlp_http, "POST", "/v1/traces", body, headers).status

    with concurrent.futures.ThreadPoolExecutor() as senders, open_store(central.store) as store, store.write(["ada"]):
        waiting = senders.submit(send, ada, "held")
        assert [send(bob, f"free-{number}") for number in range(3)] == [200] * 3
        server.await_totals(sessions=3)
        assert waiting.result() == 503
    assert send(ada, "held") == 200


def test_erasing_leaves_no_forgotten_text_in_the_files(cluster, new_machine, monkeypatch):
    desk, secret = new_machine("desk", cluster.new_database()), Session().talk("The zanzibarquokka plan.")
    desk.collect(secret, Session().talk("Another."))
    sql(desk.store, "ANALYZE")

    def files_with_it():
        sql(desk.store, "CHECKPOINT")
        return [file.name for file in cluster.files_of(desk.store) if b"zanzibarquokka" in file.read_bytes()]

    with open_store(desk.store) as store:
        with store.read() as older:
            older.exec_driver_sql("SELECT 1")
            desk.asz("forget", secret.id)
            with monkeypatch.context() as patched, pytest.raises(StoreUnavailable, match="older transaction"):
                patched.setattr(postgres_erasing, "PATIENCE_SECONDS", 0)
                store.erase()
        assert files_with_it()
        store.erase()

    assert files_with_it() == []
    assert desk.json("verify")["problems"] == []
