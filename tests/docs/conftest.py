import pytest

from proteus_bot.testing import FakeModel, ModelServer
from tests.docs.example import Example
from tests.docs.manual import BLOCKS


@pytest.fixture
def example(request, tmp_path, monkeypatch):
    assert request.param in BLOCKS, "The manual has no such example. Was its heading changed?"
    return Example(BLOCKS[request.param], tmp_path, monkeypatch)


@pytest.fixture
async def model_host():
    """A model host on loopback. Its script is `model_host.model`."""
    async with ModelServer(FakeModel()) as server:
        yield server


@pytest.fixture
def host(model_host, monkeypatch):
    """The same, named by the environment."""
    for name, value in model_host.env().items():
        monkeypatch.setenv(name, value)
    return model_host
