"""A throwaway PostgreSQL cluster on loopback."""

import contextlib
import itertools
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psutil
import psycopg

from samples.processes import eventually, free_port

# Neither PostgreSQL nor PgBouncer runs as root.
_USER = "nobody" if os.geteuid() == 0 else None


def find_programs():
    """The folder that holds initdb, or None."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Cluster(contextlib.AbstractContextManager):
    def __init__(self, programs, **settings):
        self.programs, self.port = programs, free_port()
        self.address = ("127.0.0.1", self.port)
        self._settings = {"listen_addresses": "127.0.0.1", "unix_socket_directories": "", "port": self.port, **settings}
        self._folder, self._numbers = Path(tempfile.mkdtemp(prefix="asz-postgres-")), itertools.count()
        shutil.chown(self._folder, _USER or os.geteuid())
        self._run("initdb", "--username=asz", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync", "data")
        self.start()

    def start(self):
        options = " ".join(f"-c {name}={value}" for name, value in self._settings.items())
        self._run("pg_ctl", "start", "--wait", "--pgdata=data", "--log=log", f"--options={options}")

    def processor_seconds(self):
        server = psutil.Process(int((self._folder / "data/postmaster.pid").read_text().split()[0]))
        seconds = 0
        for process in (server, *server.children()):
            with contextlib.suppress(psutil.NoSuchProcess):
                seconds += sum(process.cpu_times()[:4])  # Its own, and those of its children that have ended.
        return seconds

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--pgdata=data", "--mode=immediate")

    def new_database(self, *options):
        name = f"store{next(self._numbers)}"
        self._run("createdb", "--host=127.0.0.1", f"--port={self.port}", "--username=asz", *options, name)
        return self.url_of(name)

    def url_of(self, database):
        return f"postgresql://asz@127.0.0.1:{self.port}/{database}"

    def files_of(self, url):
        """Those of one database's tables and indexes."""
        with psycopg.connect(url) as connection:
            (number,) = connection.execute("SELECT oid FROM pg_database WHERE datname = current_database()").fetchone()
        return list((self._folder / f"data/base/{number}").iterdir())

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [self.programs / program, *arguments]
        environment = os.environ | {"HOME": str(self._folder)}
        subprocess.run(command, cwd=self._folder, env=environment, user=_USER, check=True, stdout=subprocess.DEVNULL)


def find_pgbouncer():
    return shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")


@contextlib.contextmanager
def pooled(cluster, url):
    """The same database behind a PgBouncer that hands out its servers in turn, one transaction at a time."""
    port = free_port()

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.NamedTemporaryFile("w", suffix=".ini") as settings:
        settings.write(
            f"[databases]\n* = host=127.0.0.1 port={cluster.port} user=asz\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\nserver_round_robin = 1\n"
        )
        settings.flush()
        Path(settings.name).chmod(0o644)
        with subprocess.Popen([find_pgbouncer(), "--quiet", settings.name], user=_USER) as process:
            try:
                eventually(is_listening)
                yield url.replace(f":{cluster.port}/", f":{port}/")
            finally:
                process.kill()
