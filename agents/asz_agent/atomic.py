"""Writes output files atomically and privately. Everything that asz saves outside its databases goes through here."""

import errno
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

PRIVATE = 0o600
_MAX_LINKS = 40


@contextmanager
def atomic_write(path: Path, *, mode: int = PRIVATE, overwrite: bool = True) -> Iterator[IO[bytes]]:
    """Yields a temporary file that becomes `path` when the block ends. After a failure, `path` is as it was.

    A symbolic link stays, and the file that it points to is replaced. A pipe, a device or an open descriptor such as
    /dev/stdout cannot be replaced, so it is written directly. Without `overwrite`, anything that already has the name
    raises FileExistsError, and the yielded file's `name` is always a path that another library may write to.
    """
    if not overwrite and os.path.lexists(path):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST), str(path))
    descriptor = _descriptor_named_by(path)
    if descriptor is not None or (path.exists() and not path.is_file()):
        with path.open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb") as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
    try:
        draft = tempfile.NamedTemporaryFile(dir=target.parent, prefix=".asz-", suffix=".tmp", delete=False)  # noqa: SIM115
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    try:
        with draft:
            yield draft
            draft.flush()
            os.fsync(draft.fileno())  # Otherwise a power cut could leave the name on an empty file.
        if mode != PRIVATE:
            Path(draft.name).chmod(mode)
        if not overwrite:
            target.touch(mode, exist_ok=False)  # Another process may have taken the name meanwhile.
        Path(draft.name).replace(target)
    finally:
        Path(draft.name).unlink(missing_ok=True)


def _descriptor_named_by(path: Path) -> int | None:
    """Returns N if the path is /dev/fd/N or a link that leads there, as /dev/stdout does."""
    descriptors = os.path.realpath("/dev/fd")
    for _ in range(_MAX_LINKS):
        if path.name.isdecimal() and os.path.realpath(path.parent) == descriptors:
            return int(path.name)
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    raise OSError(errno.ELOOP, os.strerror(errno.ELOOP), str(path))
