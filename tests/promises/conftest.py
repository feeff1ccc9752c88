import pytest

from tests.promises import released


@pytest.fixture(params=released.COMMITS)
def version(request):
    return request.param
