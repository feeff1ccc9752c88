"""The rules of the setting `alerts`. docs/alerts.md explains them."""

from typing import Annotated, Literal
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from msgspec import Meta, Struct

from asz_agent.config import Duration
from asz_collector.core.settings.checks import DEFAULTS

ANY = "any"
# An agent reports twice a minute.
_MIN_SILENCE_SECONDS = 90
_MAX_WINDOW_SECONDS = 86_400


class AlertRule(Struct, frozen=True, forbid_unknown_fields=True):
    spending: Annotated[float, Meta(gt=0, le=1e9)] | None = None  # US dollars.
    per: Literal["day", "month"] | None = None
    by: Literal["owner", "team", "project", "app", "node"] | None = None  # Not set: all spending together, or by app.
    tz: str = "UTC"  # Not the machine's, on which several collectors may disagree.
    finding: str | tuple[str, ...] | None = None
    silent: Duration | None = None
    failure_rate: Annotated[float, Meta(ge=0, lt=1)] | None = None  # A share of the runs.
    latency: Duration | None = None  # The 95th percentile.
    window: Duration | None = None
    min_runs: Annotated[int, Meta(ge=1)] | None = None
    only: tuple[str, ...] = ()  # What `by` names, or else owners for `finding`, hosts for `silent`, and apps.

    def __post_init__(self) -> None:
        if (
            sum(it is not None for it in (self.spending, self.finding, self.silent, self.failure_rate, self.latency))
            != 1
        ):
            raise ValueError("a rule has one of `spending`, `finding`, `silent`, `failure_rate` and `latency`")
        groups = ("app", "node") if self.is_on_runs else ("owner", "team", "project") if self.spending else ()
        if self.by and self.by not in groups:
            raise ValueError("`by` is owner, team or project for `spending`, and app or node for a rule on runs")
        if not self.is_on_runs and (self.window is not None or self.min_runs):
            raise ValueError("`window` and `min_runs` go with `failure_rate` and `latency`")
        if self.window is not None and not 1 <= self.window <= _MAX_WINDOW_SECONDS:
            raise ValueError("`window` is between 1s and 1d")
        if self.spending and not self.per:
            raise ValueError("`spending` needs `per: day` or `per: month`")
        if not self.spending and self.per:
            raise ValueError("`per` goes with `spending`")
        if self.spending and self.only and not self.by:
            raise ValueError("`only` needs `by: owner`, `by: team` or `by: project`")
        if self.silent and self.silent < _MIN_SILENCE_SECONDS:
            raise ValueError(f"`silent` is {_MIN_SILENCE_SECONDS}s at least, since an agent reports every 30s")
        if unknown := self.checks - DEFAULTS.keys():
            raise ValueError(
                f"finding: {min(unknown)!r} is not a check; expected {ANY} or some of {', '.join(DEFAULTS)}"
            )
        try:
            ZoneInfo(self.tz)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise ValueError(f"tz: {self.tz!r} is not a time zone; give one such as UTC or Europe/Paris") from None

    @property
    def is_on_runs(self) -> bool:
        return self.failure_rate is not None or self.latency is not None

    @property
    def checks(self) -> set[str]:
        named = {self.finding} if isinstance(self.finding, str) else set(self.finding or ())
        return named - {ANY} | (DEFAULTS.keys() if ANY in named else set())

    def covers(self, name: str) -> bool:
        return not self.only or name.casefold() in map(str.casefold, self.only)


class Webhook:
    """A webhook. Its address is a secret, so no message repeats it."""

    def __init__(self, url: str) -> None:
        self.url = url

    @classmethod
    def parse(cls, text: object) -> "Webhook":
        parts = urlsplit(url := str(text).strip())
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("expected an address that begins with https://")
        return cls(url)
