"""Keeps the vectors of search by meaning filled, in a running collector."""

import asyncio

from asz_agent.logs import log
from asz_collector.core.errors import AszError
from asz_collector.projections import embeddings
from asz_collector.store.base import Store

TURN_SECONDS = 1
REST_SECONDS = 3
RETRY_SECONDS = 60


async def keep_filled(store: Store, model: str) -> None:
    while True:
        rest = await asyncio.to_thread(_turn, store, model)
        await asyncio.sleep(rest)


def _turn(store: Store, model: str) -> float:
    """Returns how long to rest."""
    try:
        return 0 if embeddings.is_wanted(store) and embeddings.fill(store, model, TURN_SECONDS) else REST_SECONDS
    except Exception as error:
        # Another's message could quote a transcript.
        log.warning(
            "search by meaning is not being filled",
            reason=str(error) if isinstance(error, AszError) else type(error).__name__,
        )
        return RETRY_SECONDS
