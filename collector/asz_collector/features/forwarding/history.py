"""Sends history to a destination once, for `asz forward`."""

import time

from asz_agent.logs import log
from asz_collector.features.forwarding import clients
from asz_collector.features.forwarding.forwarder import Busy, Forwarder

MAX_TRIES = 5


def send_history(forwarder: Forwarder) -> None:
    """Sends all history. Raises `Unavailable` after several failures in a row. What was sent by then stays recorded."""
    failures, sent, has_waited = 0, 0, False
    while True:
        try:
            if not forwarder.run_pass():
                return
        except Busy as error:
            if not has_waited:
                log.info("waiting for its turn", reason=str(error))
            has_waited = True
            time.sleep(1)
        except clients.Unavailable as error:
            failures = 1 if forwarder.sent > sent else failures + 1  # Any progress starts the count again.
            sent = forwarder.sent
            if isinstance(error, clients.Misconfigured) or failures >= MAX_TRIES:
                raise
            time.sleep(clients.retry_delay(error, failures))
