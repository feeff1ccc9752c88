"""Lets a gate in CI wait until what was sent to the collector has been assembled."""

import time
from typing import Annotated

from msgspec import Struct

from asz_collector.core.errors import StoreUnavailable
from asz_collector.core.figures import counted
from asz_collector.features.status.questions import get_status
from asz_collector.queries.arguments import about
from asz_collector.queries.client import Client

POLL_SECONDS = 0.25
# A collector with live traffic never has an empty queue. After this long, anything that was sent before the gate began
# is either assembled and checked, or overdue, which makes the collector call its answers incomplete.
BUSY_SECONDS = 65


class Waiting(Struct, frozen=True, kw_only=True):
    wait: Annotated[int, about("How long to wait for sessions to be assembled.", metavar="SECONDS", ge=0)] = 120


def wait_until_assembled(client: Client, waiting: Waiting) -> None:
    began = time.monotonic()
    while True:
        client.incomplete = None
        pending, waited = client.ask(get_status)["pending"], time.monotonic() - began
        if not pending or (waited >= BUSY_SECONDS and not client.incomplete):
            return
        if waited >= waiting.wait:
            raise StoreUnavailable(f"{counted(pending, 'session')} still to be assembled after {waiting.wait} s")
        time.sleep(POLL_SECONDS)
