"""A throwaway PostgreSQL cluster on loopback."""

import contextlib
import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from samples.processes import free_port


def find_programs():
    """The folder that holds initdb, or None."""
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    return found and Path(found).resolve().parent


class Cluster(contextlib.AbstractContextManager):
    def __init__(self, programs):
        self.programs, self.port = programs, free_port()
        self._folder, self._numbers = Path(tempfile.mkdtemp(prefix="asz-postgres-")), itertools.count()
        # PostgreSQL refuses to run as root.
        self._user = "nobody" if os.geteuid() == 0 else None
        shutil.chown(self._folder, self._user or os.geteuid())
        self._run("initdb", "--username=asz", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync", "data")
        self.start()

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories="
        self._run("pg_ctl", "start", "--wait", "--pgdata=data", "--log=log", f"--options={options}")

    def crash(self):
        self._run("pg_ctl", "stop", "--wait", "--pgdata=data", "--mode=immediate")

    def new_database(self):
        name = f"store{next(self._numbers)}"
        self._run("createdb", "--host=127.0.0.1", f"--port={self.port}", "--username=asz", name)
        return f"postgresql://asz@127.0.0.1:{self.port}/{name}"

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self._folder)

    def _run(self, program, *arguments):
        command = [self.programs / program, *arguments]
        subprocess.run(command, cwd=self._folder, user=self._user, check=True, stdout=subprocess.DEVNULL)
