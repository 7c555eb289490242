import pytest

from proteus_bot.testing import FakeModel, ModelServer
from tests.docs.example import Example
from tests.docs.manual import BLOCKS


@pytest.fixture
def example(request, tmp_path, monkeypatch):
    assert request.param in BLOCKS, "The manual has no such example. Was its heading changed?"
    return Example(BLOCKS[request.param], tmp_path, monkeypatch)


@pytest.fixture
async def host(monkeypatch):
    """A model host on loopback, which the environment names. Its script is `host.model`."""
    async with ModelServer(FakeModel()) as server:
        for name, value in server.env().items():
            monkeypatch.setenv(name, value)
        yield server
