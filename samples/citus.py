"""Stores on a Citus cluster: one that a URL names, or a throwaway one on loopback."""

import contextlib
import os
import secrets
from pathlib import Path

import psycopg
from sqlalchemy import make_url

from asz_collector.store import open_store
from asz_collector.upkeep.sharding import shard
from samples.postgres import Cluster

VARIABLE = "ASZ_TEST_CITUS"
# Read at once, since tests clear the environment of asz's variables.
URL = os.environ.get(VARIABLE)
MISSING = f"needs Citus: set {VARIABLE} to a superuser's URL of a coordinator with two workers"


def sql(url, statement, *values):
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, values or None)
        return cursor.fetchall() if cursor.description else None


def _changed(url, **parts):
    return make_url(url).set(**parts).render_as_string(hide_password=False)


def at(url, node):
    return _changed(url, host=node[0], port=node[1])


def nodes_of(url):
    """The coordinator comes first."""
    return sql(url, "SELECT nodename, nodeport FROM pg_dist_node WHERE noderole = 'primary' ORDER BY groupid")


def join(url, node):
    sql(at(url, node), "CREATE EXTENSION IF NOT EXISTS citus")
    sql(url, "SELECT citus_add_node(%s, %s)", *node)


@contextlib.contextmanager
def _on_every_node(url, template):
    name, nodes = f"asz_test_{secrets.token_hex(4)}", nodes_of(url)
    try:
        for node in nodes:
            sql(at(url, node), f"CREATE DATABASE {name} TEMPLATE {template}")
        yield _changed(url, database=name)
    finally:
        for node in nodes:
            sql(at(url, node), f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")


@contextlib.contextmanager
def new_database(url, workers=None):
    """Citus knows its nodes in each database apart."""
    coordinator, *others = nodes_of(url)
    with _on_every_node(url, "template0") as made:
        _form(made, coordinator, others[:workers])
        yield made


def copy_of(url, store):
    """Far quicker than sharding a new store. Citus's daemon is connected to the original, and has to go first."""
    name = make_url(store).database
    for node in nodes_of(url):
        sql(at(url, node), f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        sql(at(url, node), "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = %s", name)
    return _on_every_node(url, name)


@contextlib.contextmanager
def new_store(url, shards=4, workers=None):
    with new_database(url, workers) as made:
        with open_store(made) as store:
            shard(store, shards, lambda *_: None)
        yield made


def _form(url, coordinator, workers):
    sql(url, "CREATE EXTENSION citus")
    sql(url, "SELECT citus_set_coordinator_host(%s, %s)", *coordinator)
    for node in workers:
        join(url, node)


def programs_of(url):
    """The folder of a cluster's programs, if that is on this machine."""
    folder = Path(sql(url, "SELECT setting FROM pg_config WHERE name = 'BINDIR'")[0][0])
    return folder if (folder / "initdb").exists() else None


class Citus(contextlib.ExitStack):
    """`programs` are those of a PostgreSQL that has Citus installed."""

    def __init__(self, programs, **settings):
        super().__init__()
        self._programs, self._settings = programs, settings
        with contextlib.ExitStack() as undo:
            undo.push(self)
            self.coordinator, *self.workers = (self.new_node() for _ in range(3))
            self.url = self.coordinator.url_of("postgres")
            _form(self.url, self.coordinator.address, [it.address for it in self.workers])
            undo.pop_all()

    def new_node(self):
        settings = {"shared_preload_libraries": "citus", "wal_level": "logical", "max_worker_processes": 32}
        return self.enter_context(Cluster(self._programs, **settings, **self._settings))
