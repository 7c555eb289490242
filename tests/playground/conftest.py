import pytest

from tests.playground.browser import started


@pytest.fixture(scope="module")
def chromium():
    with started() as browser:
        yield browser
