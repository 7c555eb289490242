import pytest

from tests.documents import samples
from tests.documents.embedding_host import EmbeddingHost
from tests.kit import COMMAND, ended


@pytest.fixture
def search(spawn, tmp_path):
    (tmp_path / "faq").mkdir()
    (tmp_path / "faq/returns.md").write_text("# Returns\nA refund takes a week.\u202e")
    (tmp_path / "faq/terms.pdf").write_bytes(samples.pdf(["Welcome.", "Sale items: no refund."]))

    async def run(*arguments, env=None):
        return await ended(await spawn(*COMMAND, "search", *arguments, env=env))

    return run


async def test_it_shows_the_bots_passages_with_file_and_page(search, tmp_path):
    (tmp_path / "bot.py").write_text("from proteus_bot import Bot\nbot = Bot(knowledge='faq')")
    code, out, err = await search("refund on sale items?", "bot.py")
    assert code == 0, err
    assert out.splitlines() == [
        "[1] terms.pdf, page 2",
        "    Sale items: no refund.",
        "",
        "[2] returns.md: Returns",
        "    # Returns",
        "    A refund takes a week.\\u202e",
        "",
    ]
    assert "2 done" in err


async def test_a_folder_and_the_embedder_of_the_settings(search, aiohttp_server):
    host = await EmbeddingHost().start(aiohttp_server)
    assert (await search("money", "--folder", "faq"))[1] == "No passage matches.\n"
    assert "returns.md" in (await search("money", "--folder", "faq", env=host.env))[1]


@pytest.mark.parametrize(("options", "remedy"), [([], "--folder"), (["--folder", "fqa"], "fqa")])
async def test_nothing_to_search(search, options, remedy):
    code, _, err = await search("refund", *options)
    assert (code, "Traceback" in err) == (1, False)
    assert remedy in err
