"""Keeps an upgrade from sending the sessions of a runtime that nobody on this machine agreed to share.

The state folder lists the runtimes that the agent knew at its first start. Any other waits until a setting names it.
"""

import contextlib
import os
from pathlib import Path

import msgspec
from msgspec.structs import replace

from asz_agent.atomic import atomic_write
from asz_agent.runtimes import all_runtimes
from asz_agent.settings import AgentSettings

_LIST = "runtimes.json"
# An agent that has shipped anything leaves one of these in its state folder.
_SIGNS_OF_USE = ("state.db", "status.json", "seen-files.zst")
# The runtimes that the last release without such a list knew.
_EARLIER = ("claude-code", "claude-desktop", "codex", "copilot", "gemini", "hermes", "opencode", "session-data")


class _Waiting(str):
    """Marks an entry of `skip_runtimes` that no setting gave."""

    __slots__ = ()


def record_first_start(state_dir: Path) -> None:
    """Lists the known runtimes at the first start.

    If that fails, the next start assumes an older installation, which is safe.
    """
    if not _is_in_use(state_dir):
        with contextlib.suppress(OSError):
            state_dir.mkdir(0o700, parents=True, exist_ok=True)
            with atomic_write(state_dir / _LIST) as file:
                file.write(msgspec.json.encode(list(all_runtimes())))


def without_waiting(settings: AgentSettings) -> AgentSettings:
    """Returns the settings with every runtime that still needs consent turned off."""
    return replace(settings, skip_runtimes=(*settings.skip_runtimes, *map(_Waiting, _undecided(settings))))


def waiting(settings: AgentSettings) -> dict[str, str]:
    """Returns a notice for each runtime that waits for consent and has a folder on this machine."""
    notices = {}
    for name in _undecided(settings):
        if homes := [str(home) for home in all_runtimes()[name].homes() if os.path.isdir(home)]:  # noqa: PTH112 - Path.is_dir can raise
            notices[name] = f"{name} is in {', '.join(homes)}, but asz-agent waits until you turn it on"
    return notices


def is_turned_off(settings: AgentSettings, name: str) -> bool:
    """Says whether a setting turns the runtime off. One that only waits for consent does not count."""
    return any(it == name and not isinstance(it, _Waiting) for it in settings.skip_runtimes)


def advice(name: str) -> str:
    return f"add {name} to `enable_runtimes` to send its sessions, or to `skip_runtimes` to keep them here"


def _undecided(settings: AgentSettings) -> list[str]:
    if not _is_in_use(settings.state_dir):
        return []
    decided = {*_known_at_first_start(settings.state_dir), *settings.enable_runtimes, *settings.roots}
    return [name for name in all_runtimes() if name not in decided and not is_turned_off(settings, name)]


def _is_in_use(state_dir: Path) -> bool:
    return any(os.path.exists(state_dir / name) for name in _SIGNS_OF_USE)  # noqa: PTH110 - Path.exists can raise


def _known_at_first_start(state_dir: Path) -> tuple[str, ...]:
    try:
        return msgspec.json.decode((state_dir / _LIST).read_bytes(), type=tuple[str, ...])
    except (OSError, msgspec.DecodeError):
        return _EARLIER
