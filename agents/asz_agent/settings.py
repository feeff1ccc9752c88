"""The settings of `asz-agent`, which `asz` shares when it reads local files. asz.yaml explains them."""

import socket

from msgspec import Struct, field

# In the same file, and read by `asz` alone.
COLLECTOR_KEYS = (
    "store",
    "http",
    "grpc",
    "otlp_http",
    "allowed_hosts",
    "tls_cert",
    "tls_key",
    "max_request_mib",
    "max_queue_mib",
    "rate_limit",
    "idle_gap",
    "fetch_period",
    "prices",
    "checks",
)


class AgentSettings(Struct, frozen=True, kw_only=True):
    collector: str = "127.0.0.1:4317"
    token: str | None = None
    host: str = field(default_factory=socket.gethostname)
    mask: bool = True
    mask_patterns: tuple[str, ...] = ()
    log_level: str = "info"
