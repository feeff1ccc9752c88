import pytest

from samples.claude import Session


@pytest.fixture
def session():
    return Session()
