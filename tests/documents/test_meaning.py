import pytest
from aiohttp import web

from proteus_bot import ConfigError, Knowledge, Settings
from proteus_bot.bot.factories import embedder_from, knowledge_from
from proteus_bot.documents.knowledge.vectors import SMALL_TALK
from proteus_bot.llm import LLMError
from proteus_bot.providers import OpenAIEmbedder
from tests.documents.embedding_host import EmbeddingHost
from tests.documents.test_knowledge import sources
from tests.kit import eventually

FILES = {"a.txt": "Refunds take a week.", "b.txt": "Parcel 7781 is late.", "c.txt": "Open daily."}


@pytest.fixture
async def host(aiohttp_server):
    return await EmbeddingHost().start(aiohttp_server)


@pytest.fixture
def faq(tmp_path):
    (folder := tmp_path / "faq").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def knowledge(faq, host, tmp_path):
    return knowledge_from(faq, Settings.load(host.env | {"PROTEUS_DATA_DIR": str(tmp_path)}))


async def test_it_finds_other_words_for_the_same_and_still_the_exact_ones(knowledge):
    async with knowledge:
        assert await sources(knowledge, "my money back") == ["a.txt"]
        assert await sources(knowledge, "7781") == ["b.txt"]
        assert await sources(knowledge, "thanks") == []


async def test_vectors_are_cached_by_content_and_model(knowledge, faq, host, tmp_path):
    async with knowledge:
        assert sorted(host.texts) == sorted([SMALL_TALK, *FILES.values()])
    host.requests.clear()
    (faq / "a.txt").rename(faq / "d.txt")
    async with knowledge:
        (faq / "c.txt").write_text("Open on Sundays.")
        await knowledge.refresh()
        assert host.texts == ["Open on Sundays."]
        assert await sources(knowledge, "money") == ["d.txt"]
    host.requests.clear()
    larger = OpenAIEmbedder(base_url=host.base_url, model="large")
    async with Knowledge(faq, larger, index_dir=tmp_path):
        assert len(host.texts) == 4


@pytest.mark.parametrize("status", [401, 429, 500])
async def test_a_host_that_is_down_at_the_start(knowledge, host, caplog, status):
    host.status = status
    async with knowledge:
        assert await sources(knowledge, "refund") == ["a.txt"]
        host.status = 200
        assert await eventually(lambda: sources(knowledge, "money")) == ["a.txt"]
    assert "refund" not in host.texts
    assert caplog.text.count("keywords alone") == 1


async def test_a_host_that_is_silent_at_the_start(knowledge, host, monkeypatch):
    monkeypatch.setattr("proteus_bot.documents.knowledge.knowledge._FIRST_VECTORS_SECONDS", 0)
    host.answering.clear()
    async with knowledge:
        assert await sources(knowledge, "refund") == ["a.txt"]
        host.answering.set()
        await eventually(lambda: sources(knowledge, "money"))


async def test_only_one_search_waits_for_a_silent_host(knowledge, host, monkeypatch):
    async with knowledge:
        host.answering.clear()
        with monkeypatch.context() as patch:
            patch.setattr("proteus_bot.documents.knowledge.meaning._QUERY_SECONDS", 0.01)
            assert await sources(knowledge, "refund") == ["a.txt"]
        assert await sources(knowledge, "parcel") == ["b.txt"]
        host.answering.set()
        await eventually(lambda: sources(knowledge, "money"))
    assert "parcel" not in host.texts


async def test_what_is_too_much_for_the_host_is_halved(knowledge, faq, host, caplog):
    (faq / "c.txt").write_text("We are open " + "very " * 200)
    host.refuses = lambda texts: len(texts) > 2 or any(len(t) > 300 or "7781" in t for t in texts)
    async with knowledge:
        assert await sources(knowledge, "visit") == ["c.txt"]
        assert await sources(knowledge, "7781") == ["b.txt"]
        assert await sources(knowledge, "money") == ["a.txt"]
    assert "refuses the passage 'Parcel 7781" in caplog.text


async def test_another_model_under_the_same_name(knowledge, host):
    async with knowledge:
        host.padding = 3
        assert await sources(knowledge, "refund") == ["a.txt"]
        assert await eventually(lambda: sources(knowledge, "money")) == ["a.txt"]


@pytest.mark.parametrize(
    "body", ["<html>", '{"data": []}', '{"data": [{"embedding": [null]}]}', '{"error": "No."}']
)
async def test_an_answer_with_no_vectors_is_an_error(aiohttp_server, body):
    async def answer(request):
        return web.Response(text=body)

    app = web.Application()
    app.router.add_post("/embeddings", answer)
    url = str((await aiohttp_server(app)).make_url(""))
    async with OpenAIEmbedder(base_url=url, model="small") as embedder:
        with pytest.raises(LLMError):
            await embedder.embed(["text"])


@pytest.mark.parametrize(
    ("variables", "key"),
    [
        ({"LLM_BASE_URL": "{}/v1"}, "Bearer model-key"),
        ({"LLM_BASE_URL": "{}/", "LLM_PROVIDER": "ollama"}, "Bearer model-key"),
        ({"LLM_EMBED_BASE_URL": "{}/v1"}, None),
        ({"LLM_EMBED_BASE_URL": "{}/v1", "LLM_EMBED_API_KEY": "own-key"}, "Bearer own-key"),
    ],
)
async def test_the_models_key_goes_only_to_its_own_host(host, variables, key):
    origin = host.base_url.removesuffix("/v1")
    env = {name: value.format(origin) for name, value in variables.items()}
    settings = Settings.load(env | {"LLM_API_KEY": "model-key", "LLM_EMBED_MODEL": "small"})
    async with embedder_from(settings) as embedder:
        await embedder.embed(["text"])
    assert host.keys == {key}


def test_a_provider_with_no_embeddings_needs_a_host():
    settings = Settings(llm_provider="anthropic", llm_base_url="http://a", llm_embed_model="small")
    with pytest.raises(ConfigError, match="LLM_EMBED_BASE_URL"):
        embedder_from(settings)
