import pytest

from asz_collector.pipeline import writing
from asz_collector.store import open_store


@pytest.fixture
def store(any_store):
    with open_store(any_store.store) as store:
        yield store


@pytest.fixture
def rounds(monkeypatch):
    """Those that this process commits."""
    made, commit = [], writing.commit
    monkeypatch.setattr(writing, "commit", lambda store, some, **how: made.extend(some) or commit(store, some, **how))
    return made
