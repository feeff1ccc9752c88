"""Finds the files and databases of every runtime."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from asz_agent.config import SettingsError
from asz_agent.reading.files import COMPRESSED, explain
from asz_agent.runtimes import all_runtimes
from asz_agent.runtimes.base import FileSource, Runtime, Skipped
from asz_agent.settings import AgentSettings


class Folder(NamedTuple):
    """A folder that is searched to any depth."""

    runtime: Runtime
    path: str

    def holds(self, path: str) -> bool:
        return path.startswith(self.path + os.sep)

    def identify(self, path: str) -> FileSource | Skipped:
        try:
            path.encode()
        except UnicodeEncodeError:
            return Skipped("its path is not valid UTF-8")
        return self.runtime.identify(self._parts(path.removesuffix(COMPRESSED)))

    def _parts(self, path: str) -> tuple[str, ...]:
        return tuple(path[len(self.path) + 1 :].split(os.sep))  # noqa: PTH206 - Path objects would slow a scan

    def walk(self, start: str | None = None) -> Iterator[tuple[str, FileSource | Skipped]]:
        """Yields every file below `start`. Symbolic links are followed, each target once."""
        pending, linked = [start or self.path], {os.path.realpath(self.path)}
        while pending:
            folder = pending.pop()
            if folder != self.path and not self.runtime.enters(self._parts(folder)):
                continue
            try:
                with os.scandir(folder) as entries:
                    for entry in entries:
                        if not _is_folder(entry):
                            yield entry.path, self.identify(entry.path)
                        elif not entry.is_symlink():
                            pending.append(entry.path)
                        elif (target := os.path.realpath(entry.path)) not in linked:
                            linked.add(target)
                            pending.append(entry.path)
            except (FileNotFoundError, NotADirectoryError):
                continue
            except OSError as error:
                yield folder, Unlisted(explain(error))


class Unlisted(Skipped):
    """A folder that could not be searched."""


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:
        return False


def homes(settings: AgentSettings) -> list[tuple[Runtime, Path]]:
    runtimes = all_runtimes()
    for key, names in ((key, getattr(settings, key)) for key in ("roots", "skip_runtimes", "enable_runtimes")):
        if unknown := set(names) - runtimes.keys():
            raise SettingsError(f"{key}: unknown runtime {min(unknown)!r}; the runtimes are {', '.join(runtimes)}")
    for name, roots in settings.roots.items():
        for root in roots:
            if root.name and root.name in runtimes[name].folders and not (root / root.name).is_dir():
                raise SettingsError(f"roots: {name} needs the folder that contains `{root.name}`; write {root.parent}")
    return [
        (runtime, home)
        for name, runtime in runtimes.items()
        if name not in settings.skip_runtimes
        for home in dict.fromkeys(home.absolute() for home in settings.roots.get(name, runtime.homes()))
    ]


def folders(settings: AgentSettings) -> list[Folder]:
    return [Folder(runtime, str(home / name)) for runtime, home in homes(settings) for name in runtime.folders]


def databases(settings: AgentSettings) -> list[tuple[Runtime, str]]:
    return [(runtime, str(path)) for runtime, home in homes(settings) for path in runtime.databases(home)]
