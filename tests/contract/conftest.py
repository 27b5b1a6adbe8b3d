import pytest

pytest.register_assert_rewrite("tests.contract.support")

from tests.contract.support import SEARCHES, WAYS  # noqa: E402


@pytest.fixture(params=WAYS)
def way(request):
    return WAYS[request.param]


@pytest.fixture(params=SEARCHES)
def search(request):
    return SEARCHES[request.param]
