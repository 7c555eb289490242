import pytest

from tests.models import hosts


@pytest.fixture(scope="session")
def llama_cpp_url():
    with hosts.llama_cpp() as url:
        yield url


@pytest.fixture(scope="session")
def ollama_url():
    with hosts.ollama() as url:
        yield url


@pytest.fixture(params=["compat", "anthropic", "ollama"])
def model_env(request):
    """The variables that point a bot at a real model, once for each wire."""
    url = request.getfixturevalue("ollama_url" if request.param == "ollama" else "llama_cpp_url")
    return {
        "LLM_PROVIDER": request.param,
        "LLM_BASE_URL": f"{url}/v1" if request.param == "compat" else url,
        "LLM_MODEL": hosts.MODEL,
        "LLM_MAX_TOKENS": "96",
    }


@pytest.fixture(scope="session")
def embeddings_url():
    with hosts.ollama_embeddings() as url:
        yield url
