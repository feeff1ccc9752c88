import pytest

from samples.backend import Backend


@pytest.fixture
def backend():
    with Backend().start() as started:
        yield started
