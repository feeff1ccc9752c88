"""The store on a Citus cluster. With one, every test that takes `any_store` runs on it too."""

import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from sqlalchemy import Column, Engine, Table, event

from asz_collector.core.errors import StoreError
from asz_collector.core.settings import Settings
from asz_collector.pipeline.working import Worker
from asz_collector.projections.rules import Rules
from asz_collector.store import distribution, migrations, open_store, queue, schema, sharding
from asz_collector.store.schema.base import Name, key
from samples import citus
from samples.citus import sql
from samples.claude import Session
from samples.processes import eventually
from samples.spans import Thread, post
from tests.promises import released
from tests.promises.test_stored import assert_whole, put_old_store
from tests.support.histories import busy_session
from tests.support.landing import land, settle
from tests.support.listing import steps_by_session

OWNERS = ["ada", "bob", "cy", "dee", "eve", "fay", "gus", "hal"]


@pytest.fixture(scope="module")
def coordinator():
    return citus.URL or pytest.skip(citus.MISSING)


@pytest.fixture(scope="module")
def nodes(coordinator):
    """A cluster of the tests' own, whose nodes they may kill."""
    programs = citus.programs_of(coordinator) or pytest.skip(f"{citus.MISSING}, on this machine")
    with citus.Citus(programs, fsync="off") as running:
        yield running


def port_of(url, owner):
    placed = (
        "SELECT nodeport FROM citus_shards WHERE shardid = get_shard_id_for_distribution_column('blocks', %s::text)"
    )
    return sql(url, placed, owner)[0][0]


def test_shard_says_what_is_missing_without_citus(laptop, cluster, new_machine):
    assert "is a folder" in laptop.asz("shard", status=1).stderr
    assert "CREATE EXTENSION citus" in new_machine("plain", cluster.new_database()).asz("shard", status=1).stderr


def test_a_store_with_data_is_sharded_in_two_runs_and_comes_back_from_a_dump(
    coordinator, cluster, new_machine, monkeypatch
):
    with citus.new_database(coordinator, workers=0) as url:
        desk = new_machine("desk", url)
        with open_store(url) as store:
            settle(store, {owner: busy_session() for owner in OWNERS[:4]})
        before = desk.json("stats", "--by", "owner"), desk.json("list")
        assert "has no workers" in desk.asz("shard", status=1).stderr
        for node in citus.nodes_of(coordinator)[1:]:
            citus.join(url, node)

        def move(connection, table, real=sharding.move):
            real(connection, table)
            if table == "routes":
                raise KeyboardInterrupt

        with monkeypatch.context() as patched:
            patched.setattr(sharding, "move", move)
            desk.asz("shard", "--shards", 4, status=1)
        assert re.search(r"interrupted.*\n1/\d+ routes", desk.asz("shard").stderr)

        assert (desk.json("stats", "--by", "owner"), desk.json("list")) == before
        spread = sql(url, "SELECT DISTINCT distribution_column, colocation_id FROM citus_tables WHERE shard_count > 1")
        assert [column for column, _ in spread] == ["owner"]
        assert sql(url, "SELECT pg_relation_size('blocks')") == [(0,)]
        with pytest.raises(StoreError, match="only through the coordinator"):
            open_store(citus.at(url, citus.nodes_of(url)[1]))

        restored = new_machine("restored", cluster.new_database())
        programs = citus.programs_of(url) or cluster.programs
        dump = f"{programs}/pg_dump --extension=plpgsql {url} | psql -q -v ON_ERROR_STOP=1 {restored.store}"
        subprocess.run(["bash", "-o", "pipefail", "-c", dump], check=True, stdout=subprocess.DEVNULL)
    assert (restored.json("stats", "--by", "owner"), restored.json("list")) == before
    restored.collect(Session().talk("And on."))
    assert restored.json("verify")["problems"] == []


def test_a_store_of_the_first_release_is_sharded_adopted_and_rebuilt(coordinator, cluster, new_machine):
    with citus.new_database(coordinator) as url:
        central, answers = new_machine("central", url), released.answers("0.1.0")["postgresql"]
        put_old_store("0.1.0", central, cluster)
        central.asz("shard", "--shards", 4)
        server = central.serve(token=answers["token"])
        assert_whole(server, answers)
        server.stop()
        central.asz("adopt", "ada")
        central.asz("rebuild")
        assert (central.json("stats", "--owner", "ada")["talks"], central.json("verify")["problems"]) == (
            answers["stats"]["talks"],
            [],
        )


def test_a_later_migration_works_and_its_table_is_spread(sharded, monkeypatch):
    later = Table("later", schema.metadata, key("owner", Name), key("number"), Column("note", Name))

    def upgrade(connection):
        connection.exec_driver_sql("ALTER TABLE pending ADD COLUMN extra BIGINT")
        connection.exec_driver_sql("ALTER TABLE sessions ADD COLUMN extra BIGINT")
        connection.exec_driver_sql("UPDATE sessions SET extra = streams")
        connection.exec_driver_sql("CREATE INDEX sessions_by_extra ON sessions (extra)")
        later.create(connection)
        connection.exec_driver_sql("INSERT INTO later SELECT owner, session FROM sessions")

    try:
        with open_store(sharded) as store:
            schema.metadata.remove(later)
            settle(store, {"ada": Session().talk("Hello.")})
        later = later.to_metadata(schema.metadata)
        monkeypatch.setattr(schema, "REVISION", "9999")
        monkeypatch.setattr(migrations, "upgrade", upgrade)
        open_store(sharded).close()
    finally:
        schema.metadata.remove(later)

    assert sql(sharded, "SELECT shard_count FROM citus_tables WHERE table_name::text = 'later'") == [(4,)]
    assert sql(sharded, "SELECT owner FROM later") == [("ada",)]


class Plans:
    """Asks Citus how it would run each statement on a large table that this process sends."""

    def __init__(self, url):
        self._url, self._sent = url, {}

    def __enter__(self):
        event.listen(Engine, "before_cursor_execute", self._note)
        return self

    def _note(self, _connection, _cursor, statement, values, _context, many):
        self._sent[statement] = values[0] if many else values

    def __exit__(self, *_):
        event.remove(Engine, "before_cursor_execute", self._note)
        large = "|".join({*schema.metadata.tables, "search"} - distribution.SMALL_TABLES)
        with psycopg.connect(self._url, cursor_factory=psycopg.ClientCursor) as connection:
            self.all = {
                statement: "\n".join(row[0] for row in connection.execute(f"EXPLAIN {statement}", values or None))
                for statement, values in self._sent.items()
                if re.search(rf"(FROM|INTO|UPDATE|JOIN) ({large})\b", statement)
            }
        assert len(self.all) > 3

    def matching(self, pattern):
        return [statement for statement, plan in self.all.items() if re.search(pattern, plan)]


def test_one_owners_work_touches_one_shard_and_the_rest_is_pushed_down(sharded, new_machine):
    desk, session = new_machine("desk", sharded), busy_session()
    with open_store(sharded) as store:
        settle(store, {owner: busy_session() for owner in OWNERS[1:4]})
        with Plans(sharded) as plans:
            settle(store, {"ada": session})
            settle(store, {"ada": session.talk("And more.")})
            desk.asz("show", f"ada:claude-code:{session.id}")
    # Only these concern every owner: whose session an id names, what needs an upgrade, and what failed to assemble.
    of_all = r"WHERE \(?sessions\.(native_id|derived_by|error)"
    assert [it for it in plans.matching(r"Task Count: (?!1\b)|INSERT \.\.\. SELECT") if not re.search(of_all, it)] == []

    with Plans(sharded) as plans:
        for command in (["list"], ["stats"], ["stats", "--by", "model"], ["search", "more"], ["check"]):
            desk.asz(*command)
    assert plans.matching("Task Count: 4")
    assert plans.matching("Distributed Subplan|MapMergeJob") == []


def test_a_job_is_not_taken_before_a_worker_has_committed_its_evidence(sharded):
    """The worker's half of a commit is imitated by a prepared transaction that holds what a landing holds."""
    with open_store(sharded) as store:
        two_phased = "SELECT count(*) FROM pg_dist_transaction"
        before = sql(sharded, two_phased)
        land(store, "ada", Session().talk("Hello."))
        assert sql(sharded, two_phased) != before
        (shard,) = sql(sharded, "SELECT get_shard_id_for_distribution_column('owner_locks', 'ada'::text)")[0]
        worker = citus.at(sharded, next(it for it in citus.nodes_of(sharded) if it[1] == port_of(sharded, "ada")))
        sql(worker, f"BEGIN; SELECT FROM owner_locks_{shard} FOR UPDATE; PREPARE TRANSACTION 'landing'")
        try:
            assert queue.take(store, 10) == []
        finally:
            sql(worker, "COMMIT PREPARED 'landing'")
        sql(sharded, "UPDATE pending SET leased_until = 0")
        assert [job.key.owner for job in queue.take(store, 10)] == ["ada"]


def test_jobs_taken_before_their_worker_died_hold_up_no_others(nodes):
    with citus.new_store(nodes.url) as url, open_store(url) as store:
        victim = nodes.workers[0]
        others = {owner for owner in OWNERS if port_of(url, owner) != victim.port}
        for owner in OWNERS:
            land(store, owner, Session().talk("Hello."))
        worker, jobs = Worker(store, Rules(Settings())), queue.take(store, 10)
        assert set() < others < {job.key.owner for job in jobs}
        victim.crash()
        try:
            assert {it.job.key.owner for written in worker.do(jobs, 1) for it in written if not it.error} == others
        finally:
            victim.start()
        assert set(sql(url, "SELECT owner FROM pending")) == {(owner,) for owner in OWNERS if owner not in others}


def test_erasing_reaches_the_workers(nodes, new_machine):
    with citus.new_store(nodes.url) as url:
        desk, secret = new_machine("desk", url), Session().talk("The zanzibarquokka plan.")
        desk.collect(secret, Session().talk("Another."))
        sql(url, "ANALYZE")

        def files_with_it():
            sql(url, "SELECT run_command_on_all_nodes('CHECKPOINT')")
            files = [
                file for it in (nodes.coordinator, *nodes.workers) for file in it.files_of(citus.at(url, it.address))
            ]
            return [file.name for file in files if b"zanzibarquokka" in file.read_bytes()]

        desk.asz("forget", secret.id)
        assert files_with_it()
        desk.asz("erase")
        assert files_with_it() == []


class Load(ThreadPoolExecutor):
    """Each owner sends one new thread after another, and never sends one again."""

    def __init__(self, machine):
        super().__init__(len(OWNERS))
        tokens = {owner: machine.token(owner, "ingest") for owner in OWNERS}
        self.server = machine.serve(token=machine.token("lead", "admin"))
        self.statuses, self._done = {owner: [] for owner in OWNERS}, threading.Event()
        self._senders = [self.submit(self._send, owner, token) for owner, token in tokens.items()]

    def _send(self, owner, token):
        while not self._done.wait(0.2):
            spans = Thread(f"{owner}-{len(self.statuses[owner])}").turn("Weather?", "Sunny.")
            self.statuses[owner].append(post(self.server, spans, Authorization=f"Bearer {token}").status)

    def await_status(self, owners, status):
        before = {owner: len(self.statuses[owner]) + 1 for owner in owners}
        eventually(lambda: all(status in self.statuses[it][start:] for it, start in before.items()), seconds=120)

    def __exit__(self, *raised):
        self._done.set()
        super().__exit__(*raised)
        if raised[0]:
            return
        for sender in self._senders:
            sender.result()
        eventually(lambda: self.server.request("/api/status").json().get("pending") == 0, seconds=120)
        stored = steps_by_session(self.server)
        answers = {f"{owner}-{n}": status for owner in OWNERS for n, status in enumerate(self.statuses[owner])}
        assert set(answers.values()) <= {200, 503}
        assert [name for name, status in answers.items() if status == 200 and stored.get(name) != 5] == []
        assert self.server.machine.json("verify")["problems"] == []
        self.server.stop()


def test_a_worker_is_killed_under_load_and_returns(nodes, new_machine):
    with citus.new_store(nodes.url) as url, Load(new_machine("central", url)) as load:
        ownerless = port_of(url, "")
        victim = next(it for it in nodes.workers if it.port == ownerless)
        affected = {owner for owner in OWNERS if port_of(url, owner) == victim.port}
        others = sorted(set(OWNERS) - affected)
        assert affected
        laptop = new_machine("laptop")
        token = load.server.machine.token("laptop", "ingest", "--owner", others[0])
        reader = load.server.machine.token("reader", "read", "--owner", others[0])
        Session().talk("Before.").write(laptop.projects)
        laptop.ship(load.server, ASZ_TOKEN=token)
        load.await_status(OWNERS, 200)

        victim.crash()
        try:
            load.await_status(affected, 503)
            load.await_status(others, 200)
            (during := Session().talk("During.")).write(laptop.projects)
            laptop.ship(load.server, ASZ_TOKEN=token)
            eventually(lambda: load.server.request(f"/api/sessions/{during.id}/talks", token=reader).status == 200)
            assert [load.server.request(path).status for path in ("/api/stats", "/readyz")] == [503, 200]
        finally:
            victim.start()
        load.await_status(OWNERS, 200)


def test_a_worker_is_added_and_given_shards_under_load(nodes, new_machine):
    with citus.new_store(nodes.url, workers=1) as url, Load(new_machine("central", url)) as load:
        load.await_status(OWNERS, 200)
        citus.join(url, nodes.workers[1].address)
        sql(url, "SELECT rebalance_table_shards()")
        assert {port_of(url, owner) for owner in OWNERS} == {it.port for it in nodes.workers}
        load.await_status(OWNERS, 200)
