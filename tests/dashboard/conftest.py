import pytest

from tests.cluster.conftest import proxy, world  # noqa: F401
from tests.dashboard.browser import Tab, running_browser


# No wider: while playwright runs, its event loop bars asyncio.run in other tests.
@pytest.fixture(scope="module")
def browser():
    with running_browser() as running:
        yield running


@pytest.fixture
def tab(browser):
    tab = Tab(browser)
    yield tab
    tab.page.close()
    assert tab.faults == []
