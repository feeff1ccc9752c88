"""Loads and checks the settings that a command of `asz` or `asz-agent` starts with."""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, TypeVar

from msgspec.structs import replace

from asz_agent import attributes, config, logs
from asz_agent.privacy.projects import ProjectFilter
from asz_agent.settings import COLLECTOR_KEYS, AgentSettings, Unset

SettingsT = TypeVar("SettingsT", bound=AgentSettings)
Note = Callable[[str], None]


def load_settings(
    cls: type[SettingsT], options: Mapping[str, Any], *, note: Note | None = None, ignored: Collection[str] = ()
) -> SettingsT:
    """Loads the settings and configures the log. The option `config` names a settings file.

    A ./asz.yaml that is not read is an error. A command that only reads passes `note`, which gets the warning instead.
    """
    if warning := config.unread_file_warning(options.get("config")):
        if note is None:
            raise config.SettingsError(warning)
        note(warning)
    settings = config.load(cls, options.get("config"), options, ignored, check_settings)
    logs.configure(settings.log_level)
    return settings


def check_settings(settings: AgentSettings) -> None:
    """Raises SettingsError for a value that would otherwise fail only after reading has begun."""
    ProjectFilter(settings.include, settings.exclude)
    ProjectFilter((), settings.no_content, setting="no_content")
    attributes.check(settings.attr)
    if settings.mask_patterns:
        from asz_agent.privacy.redaction import Masker

        Masker(settings.mask_patterns)
    if settings.roots or settings.skip_runtimes or settings.enable_runtimes:
        from asz_agent.reading.discovery import homes

        homes(settings)


def agent_settings(options: Mapping[str, Any], *, note: Note | None = None) -> AgentSettings:
    """Returns the settings of `asz-agent`, completed from its state folder and from the CI job that it runs in."""
    from asz_agent import consent  # It loads every runtime, which a command that only reads does not need.

    settings = with_remembered(load_settings(AgentSettings, options, note=note, ignored=COLLECTOR_KEYS))
    if settings.ephemeral is None and attributes.ci_provider():
        settings = replace(settings, ephemeral=True)
    if note is None:
        consent.record_first_start(settings.state_dir)
    return consent.without_waiting(replace(settings, attr=attributes.with_ci_job(settings.attr)))


def with_remembered(settings: AgentSettings) -> AgentSettings:
    """Adds what the state folder remembers: the machine's name, and the token that `login` or `install` stored."""
    from asz_agent.credentials import read_credentials
    from asz_agent.status import last_host

    stored = read_credentials(settings.state_dir)
    if isinstance(settings.host, Unset):
        # Under a new name, all the history would be stored again.
        settings = replace(
            settings, host=(stored and stored.host) or last_host(settings.state_dir) or str(settings.host)
        )
    # A stored token goes only to the collector that it was made for.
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
