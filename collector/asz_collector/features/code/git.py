"""Runs git on a repository that is not trusted.

A repository's configuration, attributes and hooks can name programs for git to run: filters, diff drivers, a file
monitor, a signature checker, a command that fetches missing objects. Instead of switching each of them off, asz reads
history through an empty temporary repository that borrows the objects and has no configuration. Only names are
resolved in the repository itself, by `git rev-parse`, which reads no file of the working copy.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from threading import Timer

from asz_collector.core.errors import BadRequest

TIMEOUT_SECONDS = 120
MAX_OUTPUT_BYTES = 256 << 20

# A partial clone would fetch a missing object, with the transport command that its configuration names.
_NO_FETCH = {"GIT_NO_LAZY_FETCH": "1", "GIT_ALLOW_PROTOCOL": "", "GIT_TERMINAL_PROMPT": "0", "LC_ALL": "C"}
_NO_CONFIGURATION = {"GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1", "GIT_CONFIG_GLOBAL": os.devnull}


class GitFailed(BadRequest):
    pass


class NoRepository(BadRequest):
    pass


class UnknownRevision(BadRequest):
    pass


@dataclass(frozen=True)
class Repository:
    folder: Path  # Where the person is.
    prefix: str  # The path from the repository's root to `folder`, with a final slash.
    shallow: frozenset[str]  # The commits whose parents a shallow clone lacks.
    scratch: Path  # The temporary repository.

    def resolve(self, revisions: str) -> list[str]:
        """Returns the hashes that a revision or a range stands for. Those that a range excludes begin with `^`."""
        if not revisions or revisions.startswith("-") or "\0" in revisions:
            raise UnknownRevision(f"{revisions!r} is not a revision.")
        try:
            return _rev_parse(self.folder, revisions, "--").split()[:-1]
        except GitFailed as error:
            if "is ambiguous" in str(error):
                raise
            message = f"This repository has no revision {revisions}."
            if self.shallow:
                message += " This is a shallow clone: `git fetch --unshallow` gets its older commits."
            raise UnknownRevision(message) from None

    def commit(self, revision: str) -> str | None:
        """Returns the hash of the one commit that a revision names."""
        try:
            found = self.resolve(revision)
        except UnknownRevision:
            return None
        if len(found) != 1 or found[0].startswith("^"):
            return None
        peeled = self.read("cat-file", "--batch-check", given=f"{found[0]}^{{commit}}\n").decode().split()
        return peeled[0] if peeled[1:2] == ["commit"] else None

    def read(self, *arguments: str, given: str | bytes = b"", accepted: tuple[int, ...] = (0,)) -> bytes:
        """Runs git in the temporary repository, where commits have to be named by their hashes."""
        environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        environment |= _NO_CONFIGURATION | dict.fromkeys(("GIT_DIR", "HOME", "XDG_CONFIG_HOME"), str(self.scratch))
        return _run(("--literal-pathspecs", *arguments), self.scratch, environment, given, accepted)


@contextmanager
def open_repository(folder: Path) -> Iterator[Repository]:
    asked = ("--git-path", "objects", "--git-path", "shallow", "--show-object-format", "--show-prefix")
    try:
        objects, shallow, hash_name, prefix = _rev_parse(folder, *asked).removesuffix("\n").split("\n", 3)
    except GitFailed as error:
        if "not a git repository" in str(error):
            place = "The current folder" if folder == Path.cwd() else folder
            raise NoRepository(f"{place} is not in a git working copy.") from None
        raise NoRepository(str(error)) from None
    boundary = (folder / shallow).read_text(errors="replace").split() if (folder / shallow).is_file() else []
    with tempfile.TemporaryDirectory(prefix="asz-git-") as name:
        scratch = Path(name)
        (scratch / "objects/info").mkdir(parents=True)
        (scratch / "refs").mkdir()
        extension = "[extensions]\nobjectformat = sha256\n" if hash_name == "sha256" else ""
        files = {
            "HEAD": "ref: refs/heads/none\n",
            "config": f"[core]\nrepositoryformatversion = 1\nbare = true\nquotepath = false\n{extension}",
            "objects/info/alternates": f"{(folder / objects).resolve()}\n",
            "shallow": "".join(f"{it}\n" for it in boundary),
        }
        for file, text in files.items():
            (scratch / file).write_bytes(os.fsencode(text))
        yield Repository(folder, prefix, frozenset(boundary), scratch)


def _rev_parse(folder: Path, *arguments: str) -> str:
    # A revision such as `:path` reads the index, which would start the file monitor.
    return os.fsdecode(_run(("-c", "core.fsmonitor=", "rev-parse", *arguments), folder, dict(os.environ)))


def _run(
    arguments: tuple[str, ...],
    folder: Path,
    environment: dict[str, str],
    given: str | bytes = b"",
    accepted: tuple[int, ...] = (0,),
) -> bytes:
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as errors:
        source.write(given.encode() if isinstance(given, str) else given)
        source.seek(0)
        with subprocess.Popen(
            (_program(), "--no-pager", *arguments),
            cwd=folder,
            env=environment | _NO_FETCH,
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=errors,
        ) as process:
            deadline = Timer(TIMEOUT_SECONDS, process.kill)
            deadline.start()
            try:
                output = process.stdout.read(MAX_OUTPUT_BYTES + 1) if process.stdout else b""
                timed_out = deadline.finished.is_set()
            finally:
                deadline.cancel()
            if timed_out or len(output) > MAX_OUTPUT_BYTES:
                process.kill()
                limit = f"took over {TIMEOUT_SECONDS} s" if timed_out else f"printed over {MAX_OUTPUT_BYTES >> 20} MiB"
                raise BadRequest(f"git {limit}. Ask about fewer commits or lines.")
        if process.returncode not in accepted:
            errors.seek(0)
            said = " ".join(errors.read(2000).decode(errors="replace").split())
            message = f"git failed: {said.rstrip('.')}."
            if "unable to read" in said:
                message += " A partial clone lacks old files until a command such as `git log -p` fetches them."
            raise GitFailed(message)
    return output


def _program() -> str:
    """Finds git by an absolute path.

    Windows, or a relative entry of PATH, would find one in the working copy itself.
    """
    name = "git.exe" if sys.platform == "win32" else "git"
    found = (shutil.which(str(Path(it, name))) for it in os.get_exec_path() if Path(it).is_absolute())
    if program := next(filter(None, found), None):
        return program
    raise NoRepository("This command needs the program git, which is not on the PATH.")
