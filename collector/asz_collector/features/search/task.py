"""Keeps the vectors of search by meaning filled, in a running collector."""

import threading
from collections.abc import Iterator

from asz_collector.core.settings import Settings
from asz_collector.core.supervisor import Task
from asz_collector.projections import embeddings
from asz_collector.store.base import Store

TURN_SECONDS = 1
REST_SECONDS = 3
RETRY_SECONDS = 15


def tasks(store: Store, settings: Settings) -> Iterator[Task]:
    def fill(_: threading.Event) -> float:
        has_more = embeddings.is_wanted(store) and embeddings.fill(store, settings.meaning_model, TURN_SECONDS)
        return 0 if has_more else REST_SECONDS

    yield Task("indexing for search by meaning", fill, retry_seconds=RETRY_SECONDS)
