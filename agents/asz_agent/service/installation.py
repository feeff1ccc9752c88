"""Implements `asz-agent install` and `uninstall`."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from asz_agent import config
from asz_agent.credentials import read_credentials, remove_credentials, store_credentials, write_file
from asz_agent.reading import discovery
from asz_agent.service import managers
from asz_agent.service.record import Record, read_record
from asz_agent.settings import AgentSettings
from asz_agent.shipping.client import Client

# These variables say where the settings and OpenCode's database are, how to reach the collector, and whom to trust.
_VARIABLES = re.compile(
    r"XDG_(CONFIG_HOME|CONFIG_DIRS|DATA_HOME)|OPENCODE_DB"
    r"|SSL_CERT_(FILE|DIR)|GRPC_DEFAULT_SSL_ROOTS_FILE_PATH|(?i:(https?|grpc|no|no_grpc)_proxy)"
)


def install(settings: AgentSettings, options: Mapping[str, Any]) -> Iterator[str]:
    """Installs the service, and yields what to tell the user."""
    Client(settings).close()  # This reports bad settings now. Inside the service, nobody would see the error.
    manager, path = managers.of_this_system(), _record_path()
    named = config.named_file(options.get("config"))
    # The service reads the files itself, so only what options and variables gave is kept.
    given = config.merged(AgentSettings, config.given_values(AgentSettings, (), options))
    paths = {"state_dir": settings.state_dir, "tls_ca": settings.tls_ca}
    kept = {key: _plain(value) for key, value in (given | paths).items() if key != "token"}
    homes: dict[str, list[str]] = {}
    for runtime, home in discovery.homes(settings):
        homes.setdefault(runtime.name, []).append(str(home))
    environment = {name: value for name, value in os.environ.items() if _VARIABLES.fullmatch(name)}
    record = Record(str(named.absolute()) if named else None, kept, homes, environment)
    if settings.token and "token" in given:
        record.has_stored_token = True
        yield f"The token is in {store_credentials(settings, settings.token)}, which only you can read."
    elif path.exists() and read_credentials(settings.state_dir):
        record.has_stored_token = read_record(path).has_stored_token
    write_file(path, msgspec.json.format(msgspec.json.encode(record)))
    manager.install(path)
    yield f"Installed {manager.description}. It sends to {settings.collector} as {settings.host}."
    files = ", ".join(map(str, config.files(named) or [config.config_folder() / "asz.yaml"]))
    yield f"It reads {files}, and again after each change."
    if fixed := [key for key in given if key != "token"]:
        yield f"It keeps these settings from the options and variables: {', '.join(fixed)}."
    found = [home for folders in homes.values() for home in folders if Path(home).is_dir()]
    yield f"It follows {', '.join(found)}." if found else "It has no folder to read yet; `roots` names others."
    yield f"Its log: {manager.log(path)}"


def uninstall() -> str:
    manager, path = managers.of_this_system(), _record_path()
    was_installed = manager.uninstall()
    if path.exists():
        if (record := read_record(path)).has_stored_token:
            remove_credentials(Path(record.settings["state_dir"]))
        path.unlink()
    return f"Removed {manager.description}." if was_installed else "No service is installed."


def _record_path() -> Path:
    return config.config_folder() / "service.json"


def _plain(value: object) -> object:
    """Returns a setting as it would be written in a file, with absolute paths."""
    match value:
        case Path():
            return str(value.absolute())
        case float():
            return f"{value:f}s"
        case tuple():
            return list(map(_plain, value))
        case dict():
            return {key: _plain(item) for key, item in value.items()}
    return value
