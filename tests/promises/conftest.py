import pytest

from tests.promises import released


@pytest.fixture(scope="session")
def released_tree(tmp_path_factory):
    return released.unpack(tmp_path_factory.mktemp("released"))
