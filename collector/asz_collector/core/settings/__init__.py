"""Every setting of `asz`. asz.yaml explains them."""

import ipaddress
from pathlib import Path
from typing import Annotated, Literal

import platformdirs
from msgspec import Meta, Struct, field

from asz_agent.config import Duration
from asz_agent.settings import AgentSettings
from asz_collector.core.settings.alerts import AlertRule, Webhook
from asz_collector.core.settings.checks import thresholds
from asz_collector.core.settings.forward import Destination
from asz_collector.core.settings.judge import JudgeSettings
from asz_collector.core.settings.retention import Age, RetentionRule

Positive = Annotated[int, Meta(gt=0)]
Url = Annotated[str, Meta(pattern=r"^https?://[^\s?#]+$")]
Dollars = Annotated[float, Meta(ge=0, le=1_000_000)]


class Address:
    """Where a listener binds."""

    def __init__(self, host: str, port: int) -> None:
        self.host, self.port = host, port

    @classmethod
    def parse(cls, text: object) -> "Address":
        host, colon, port = str(text).strip().rpartition(":")
        if not colon or not port.isdecimal() or int(port) > 65535:
            raise ValueError(f"expected HOST:PORT such as 127.0.0.1:8787, got {text!r}")
        return cls(host.strip("[]") or "0.0.0.0", int(port))

    @property
    def is_loopback(self) -> bool:
        return is_loopback(self.host)

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Price(Struct, frozen=True, forbid_unknown_fields=True):
    """US dollars for a million tokens."""

    input: Dollars
    output: Dollars
    cache_read: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None
    web_search: Dollars | None = None  # For a thousand searches that the provider runs.


class Team(Struct, frozen=True, forbid_unknown_fields=True):
    """Groups of the identity provider."""

    members: tuple[str, ...] = ()
    leads: tuple[str, ...] = ()


def _default_store() -> str:
    return str(platformdirs.user_data_path("asz", appauthor=False) / "store")


class Settings(AgentSettings, frozen=True, kw_only=True):
    store: str = field(default_factory=_default_store)
    url: str | None = None
    http: Address = Address("127.0.0.1", 8787)
    grpc: Address = Address("127.0.0.1", 4317)
    otlp_http: Address = Address("127.0.0.1", 4318)
    allowed_hosts: tuple[str, ...] = ()
    tls_cert: Path | None = None
    tls_key: Path | None = None
    max_request_mib: Positive = 64
    max_queue_mib: Positive = 128
    rate_limit: Positive = 500
    meaning_model: str = "Xenova/all-MiniLM-L6-v2"
    public_url: Url | None = None
    signin_lifetime: Duration = Duration(86_400)
    audit_retention: Duration = Duration(365 * 86_400)
    sso_issuer: Url | None = None
    sso_client_id: str | None = None
    sso_client_secret: str | None = None
    sso_scopes: str = "openid email profile"
    sso_owner_claim: str = "email"
    sso_groups_claim: str = "groups"
    sso_roles: dict[Literal["admin", "reader", "member"], tuple[str, ...]] = field(default_factory=dict)
    sso_teams: dict[str, Team] = field(default_factory=dict)
    workers: Annotated[int, Meta(ge=0, le=64)] | None = None
    retention: Age | None = None
    retention_rules: tuple[RetentionRule, ...] = ()
    idle_gap: Duration = Duration(600)
    fetch_period: Duration = Duration(86_400)
    separate_services: bool = False
    session_attributes: tuple[str, ...] = ()
    prices: dict[str, Price] = field(default_factory=dict)
    checks: dict[str, float | bool] = field(default_factory=dict)
    alerts: tuple[AlertRule, ...] = ()
    alert_webhook: Webhook | None = None
    alert_interval: Duration = Duration(30)
    forward: tuple[Destination, ...] = ()
    judge: JudgeSettings = field(default_factory=JudgeSettings)

    @property
    def site(self) -> str:
        """The address at which people open the pages."""
        return (self.public_url or f"http{'s' * bool(self.tls_cert)}://{self.http}").rstrip("/")

    def __post_init__(self) -> None:
        if (self.tls_cert is None) != (self.tls_key is None):
            raise ValueError("tls_cert and tls_key go together: set both or neither")
        if self.sso_issuer and not (self.sso_client_id and self.public_url):
            raise ValueError("sso_issuer needs sso_client_id, and public_url for the provider to return to")
        for team in (it.team for it in self.retention_rules if it.team and self.sso_teams):
            if team not in self.sso_teams:
                raise ValueError(f"retention_rules: sso_teams has no team {team}")
        thresholds(self.checks)
