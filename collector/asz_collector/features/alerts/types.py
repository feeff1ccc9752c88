"""The parameters and results of the questions on alerts."""

from typing import Annotated, Literal, TypedDict

from msgspec import Struct

from asz_collector.queries.arguments import about

Details = dict[str, str | float | None]


class AlertTest(Struct, frozen=True, kw_only=True):
    test: Annotated[bool, about("Send a test message to `alert_webhook`, and list nothing.")] = False


class Described(TypedDict):
    id: str
    kind: str
    time: str | None
    text: str
    link: str
    details: Details


class Listed(Described):
    delivery: Literal["delivered", "waiting", "retrying", "failed"] | None  # None where there was no webhook.
    delivery_error: str | None
    state: Literal["open", "cleared"] | None  # None for an alert that cannot clear, such as a budget's.


class Alerts(TypedDict):
    alerts: list[Listed]
    next: str | None
