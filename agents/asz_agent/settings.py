"""The settings of `asz-agent`, which `asz` shares when it reads local files. asz.yaml explains them."""

import socket
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from msgspec import Meta, Struct, field

from asz_agent.config import Duration

# These keys may be in the same files, and only `asz` reads them.
COLLECTOR_KEYS = (
    "store",
    "meaning_model",
    "http",
    "grpc",
    "otlp_http",
    "url",
    "allowed_hosts",
    "tls_cert",
    "tls_key",
    "max_request_mib",
    "max_queue_mib",
    "workers",
    "rate_limit",
    "signin_lifetime",
    "audit_retention",
    "sso_issuer",
    "sso_client_id",
    "sso_client_secret",
    "sso_scopes",
    "sso_owner_claim",
    "sso_groups_claim",
    "sso_roles",
    "sso_teams",
    "retention",
    "retention_rules",
    "idle_gap",
    "fetch_period",
    "separate_services",
    "session_attributes",
    "prices",
    "checks",
    "public_url",
    "alerts",
    "alert_webhook",
    "alert_interval",
    "forward",
    "judge",
)


def default_state_dir() -> Path:
    return platformdirs.user_state_path("asz", appauthor=False) / "agent"


class Unset(str):
    """Marks the default of a setting that nobody gave, so that a value from an earlier run can replace it."""

    __slots__ = ()


class AgentSettings(Struct, frozen=True, kw_only=True):
    collector: str = Unset("127.0.0.1:4317")
    token: str | None = None
    tls: bool = False
    tls_ca: Path | None = None
    allow_cleartext_token: bool = False
    host: str = field(default_factory=lambda: Unset(socket.gethostname()))
    roots: dict[str, tuple[Path, ...]] = field(default_factory=dict)
    skip_runtimes: tuple[str, ...] = ()
    enable_runtimes: tuple[str, ...] = ()
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    content: Literal["all", "none"] = "all"
    no_content: tuple[str, ...] = ()
    mask: bool = True
    mask_patterns: tuple[str, ...] = ()
    watch: Literal["events", "poll"] = "events"
    poll_interval: Duration = Duration(2)
    rescan_interval: Duration = Duration(900)
    state_dir: Path = field(default_factory=default_state_dir)
    spool_mib: Annotated[int, Meta(gt=0)] = 512
    attr: tuple[str, ...] = ()
    ephemeral: bool | None = None
    flush_timeout: Duration = Duration(8)
    log_level: str = "info"
