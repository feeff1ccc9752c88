"""Checks what the operating system has to provide: file events and disk space."""

import contextlib
import os
import shutil
import threading
from collections.abc import Iterator
from pathlib import Path

from asz_agent.doctor.report import Result, counted, note, ok, problem
from asz_agent.reading import discovery
from asz_agent.settings import AgentSettings
from asz_agent.terminal import size
from asz_agent.watcher import Watcher

WATCH_LIMIT = Path("/proc/sys/fs/inotify/max_user_watches")
_WATCH_SECONDS = 5
_MIN_FREE_BYTES = 200 << 20


def watcher(settings: AgentSettings) -> Iterator[Result]:
    folders = [folder.path for folder in discovery.folders(settings) if Path(folder.path).is_dir()]
    if settings.watch == "poll" or not folders:
        yield ok("watcher", f"polling every {settings.poll_interval:g} s" if folders else "no folder to watch")
        return
    needed, limit = sum(1 for folder in folders for _ in os.walk(folder)), None
    with contextlib.suppress(OSError, ValueError):
        limit = int(WATCH_LIMIT.read_text())
    text = f"{counted(needed, 'folder')} to watch" + (f", and the system allows {limit:,}" if limit else "")
    advice = f"raise the limit (sysctl fs.inotify.max_user_watches={max(524_288, 4 * needed)}), or set `watch: poll`"
    if limit and needed > limit:
        yield problem("watcher", text, advice)
    elif failure := _try_watching(folders):
        yield problem("watcher", f"file events are not available: {failure}", "until then asz polls, which is slower")
    elif limit and needed > limit / 2:
        yield note("watcher", text, advice)
    else:
        yield ok("watcher", text)


def _try_watching(folders: list[str]) -> str | None:
    """Starts a watcher, and returns why it fails, or None."""
    started = threading.Event()
    with contextlib.closing(Watcher(folders, lambda _: started.set())) as trial:
        for _ in range(_WATCH_SECONDS * 20):
            if trial.failure or started.wait(0.05):
                break
    return trial.failure


def free_space(check: str, folder: Path, setting: str, needed: int = 0) -> Result:
    """Checks that there is room in `folder`, which need not exist yet."""
    nearest = next(it for it in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(it))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        advice = f"set `{setting}` to one that is"
        return problem(check, f"{nearest} is not a folder that this user can write to", advice)
    free = shutil.disk_usage(nearest).free
    if free < max(needed, _MIN_FREE_BYTES):
        advice = f"make room, or set `{setting}` to another disk"
        return problem(check, f"only {size(free)} are free in {folder}", advice)
    return ok(check, f"{size(free)} are free in {folder}")
