"""The settings that `asz-agent` starts with: those given, completed by what its state folder remembers."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from asz_agent import logs
from asz_agent.config import load
from asz_agent.credentials import read_credentials
from asz_agent.settings import COLLECTOR_KEYS, AgentSettings, Unset
from asz_agent.status import first_host


def settings_in_force(config: Path | None, options: Mapping[str, Any]) -> AgentSettings:
    settings = load(AgentSettings, config, options, COLLECTOR_KEYS)
    logs.configure(settings.log_level)
    return completed(settings)


def completed(settings: AgentSettings) -> AgentSettings:
    settings = replace(settings, host=first_host(settings))
    stored = read_credentials(settings.state_dir)
    # A stored token goes to no other collector than its own.
    is_for_it = stored and (isinstance(settings.collector, Unset) or settings.collector == stored.collector)
    if not stored or settings.token or not is_for_it:
        return settings
    return replace(
        settings,
        collector=stored.collector,
        token=stored.token,
        tls=settings.tls or stored.tls,
        tls_ca=settings.tls_ca or (Path(stored.tls_ca) if stored.tls_ca else None),
        allow_cleartext_token=settings.allow_cleartext_token or stored.allow_cleartext_token,
    )
