"""Records the settings at the time of installation, because a service inherits no variables and no working folder."""

import os
import sys
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from asz_agent.config import SettingsError
from asz_agent.settings import AgentSettings
from asz_agent.startup import agent_settings

LOG = "asz-agent.log"


class Record(msgspec.Struct):
    config: str | None  # The file that --config or ASZ_CONFIG named.
    settings: dict[str, Any]  # The settings that came from options and variables.
    homes: dict[str, list[str]]
    environment: dict[str, str]
    has_stored_token: bool = False


def read_record(path: Path) -> Record:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Record)
    except (OSError, msgspec.DecodeError):
        raise SettingsError(f"{path} cannot be read; run `asz-agent install` again") from None


def resume(path: Path) -> Record:
    """Gives this process the log, the variables and the working folder of the service."""
    if sys.stderr is None:  # As under pythonw.exe, which opens no window.
        sys.stderr = sys.stdout = (path.parent / LOG).open("a", buffering=1, encoding="utf-8")
    record = read_record(path)
    os.environ.update(record.environment)
    # An asz.yaml in the folder that a service happens to start in must not stop it.
    os.chdir(path.parent)
    return record


def settings_of(record: Record) -> AgentSettings:
    settings = agent_settings(record.settings | {"config": record.config})
    homes = {name: tuple(map(Path, paths)) for name, paths in record.homes.items()}
    named = {name: roots for name, roots in settings.roots.items() if all(root.is_absolute() for root in roots)}
    return replace(settings, roots=homes | named)
