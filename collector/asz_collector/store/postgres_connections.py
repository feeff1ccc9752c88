"""Connects to PostgreSQL, directly or through a pooler. The URL is interpreted as libpq does."""

import math
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy import Connection, Engine, create_engine, event, exc
from sqlalchemy.pool import ConnectionPoolEntry

from asz_collector.core.errors import StoreError

# The server ends a writing transaction whose client is silent for this long, and so frees its locks.
SILENCE_MS = 10_000
_IDLE_SECONDS = 0.2
_IN_TRANSACTION = psycopg.pq.TransactionStatus.INTRANS
# Without these, a connection whose network was cut waits for a quarter of an hour or more.
_DEFAULTS = {"keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}

Parameters = dict[str, Any]


def parse(url: str) -> Parameters:
    try:
        given = conninfo_to_dict(url)
    except (psycopg.ProgrammingError, UnicodeError):
        # libpq's own message can quote the password.
        raise StoreError(
            "the store's URL must look like postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with only libpq's"
            " parameters and with special characters percent-encoded"
        ) from None
    # After an unescaped @ or / in a password, the rest of it is parsed as one of these fields, which messages show.
    shown = f"{str(given.get('host', '')).removeprefix('@')} {given.get('port')} {given.get('dbname')}"
    if shown.count("@") > url.partition("@")[2].count("%40") and "@" in url:
        raise StoreError("the store's URL has a stray @; in a password, write @ as %40 and / as %2F")
    timeout = {} if "PGCONNECT_TIMEOUT" in os.environ else {"connect_timeout": 5}
    return {**_DEFAULTS, **timeout, "fallback_application_name": "asz", **given, "client_encoding": "utf8"}


def describe(parameters: Parameters) -> str:
    """Returns the URL for messages, with only the parts that cannot be secret."""
    hosts, ports = (str(parameters.get(name, "")).split(",") for name in ("host", "port"))
    places = (
        (f"[{host}]" if ":" in host else host) + (f":{port}" if port else "")
        for host, port in zip(hosts, ports * len(hosts), strict=False)
    )
    user = f"{parameters['user']}@" if "user" in parameters else ""
    return f"postgresql://{user}{','.join(places)}/{parameters.get('dbname', '')}"


def engine(parameters: Parameters) -> Engine:
    made = create_engine(
        "postgresql+psycopg://",
        creator=lambda: _connect(parameters),
        pool_size=8,
        max_overflow=16,
        hide_parameters=True,
    )
    event.listen(made, "checkin", _note_use)
    event.listen(made, "checkout", _ping_if_idle)
    return made


def _connect(parameters: Parameters) -> psycopg.Connection[Any]:
    connection = psycopg.connect(**parameters)
    # A pooler invents the process id. Behind one, each transaction may get another server, which lacks the prepared
    # statements.
    if connection.execute("SELECT pg_backend_pid()").fetchone() != (connection.info.backend_pid,):
        connection.prepare_threshold = None
    connection.rollback()
    return connection


def _note_use(_: object, entry: ConnectionPoolEntry) -> None:
    entry.info["used"] = time.monotonic()


def _ping_if_idle(connection: Any, entry: ConnectionPoolEntry, _: object) -> None:
    """Checks a connection that was idle, as the database may have restarted.

    Checking always would add a third more queries.
    """
    was_idle = time.monotonic() - entry.info.get("used", math.inf) > _IDLE_SECONDS
    if was_idle and connection.pgconn.exec_(b"").status != psycopg.pq.ExecStatus.EMPTY_QUERY:
        raise exc.InvalidatePoolError


class Heartbeat:
    """Sends keep-alives, so that the open transactions of a busy process do not hit the idle timeout."""

    def __init__(self) -> None:
        self._open: set[psycopg.Connection[Any]] = set()
        self._stopping = threading.Event()
        threading.Thread(target=self._run, name="heartbeat", daemon=True).start()

    @contextmanager
    def during(self, connection: Connection) -> Iterator[None]:
        driver: Any = connection.connection.driver_connection
        self._open.add(driver)
        try:
            yield
        finally:
            with driver.lock:
                self._open.discard(driver)

    def stop(self) -> None:
        self._stopping.set()

    def _run(self) -> None:
        while not self._stopping.wait(SILENCE_MS / 5000):
            for driver in self._open.copy():
                # Whoever holds the lock is running a statement.
                if driver.lock.acquire(blocking=False):
                    with suppress(psycopg.Error):
                        if driver in self._open and driver.pgconn.transaction_status == _IN_TRANSACTION:
                            driver.pgconn.exec_(b"")
                    driver.lock.release()
