import asyncio
import logging
import os
import shutil
import sqlite3
import sys
import threading
from contextlib import closing

import pytest

from proteus_bot import ConfigError, Knowledge, Passage
from proteus_bot.documents.knowledge import index
from proteus_bot.documents.reading import Reader
from tests.documents import samples
from tests.documents.test_search import LANGUAGES
from tests.kit import eventually, until

RETURNS = "# Returns\n\n## Damaged goods\n\nWe refund a broken teapot."


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr("proteus_bot.documents.knowledge.knowledge._WATCH_SECONDS", 0.02)
    return tmp_path / "cache"


@pytest.fixture
def faq(tmp_path):
    folder = tmp_path / "faq"
    (folder / "shop").mkdir(parents=True)
    (folder / "shop/returns.md").write_text(RETURNS)
    (folder / "delivery.txt").write_text("Parcels arrive on Tuesdays.")
    return folder


@pytest.fixture
def read(monkeypatch):
    """The names of the files that have been converted."""
    names, real = [], Reader.read

    async def noting(self, data, name):
        names.append(name)
        return await real(self, data, name)

    monkeypatch.setattr(Reader, "read", noting)
    return names


async def sources(knowledge, query):
    return [passage.source for passage in await knowledge.search(query)]


async def sources_after_a_start(folder, query, **options):
    async with Knowledge(folder, **options) as knowledge:
        return await sources(knowledge, query)


async def test_a_passage_says_where_it_is_from(faq):
    (faq / "manual.pdf").write_bytes(samples.pdf(["How to begin.", "Descale the kettle monthly."]))
    (faq / "staff.docx").write_bytes(samples.docx(["# Holidays", "Everyone has thirty days."]))
    async with Knowledge(faq) as knowledge:
        assert await knowledge.search("broken teapots") == [
            Passage(RETURNS, "shop/returns.md", None, "Returns > Damaged goods")
        ]
        assert await knowledge.search("descaling") == [
            Passage("Descale the kettle monthly.", "manual.pdf", 2)
        ]
        [passage] = await knowledge.search("holiday")
        assert (passage.source, passage.heading) == ("staff.docx", "Holidays")
        assert await sources(knowledge, "delivery") == ["delivery.txt"]


async def test_any_language(faq):
    for number, (_, *texts) in enumerate(LANGUAGES.values()):
        for kind, text in enumerate(texts):
            (faq / f"{number}-{kind}.txt").write_text(text, encoding="utf-8")
    async with Knowledge(faq) as knowledge:
        for query, right, _ in LANGUAGES.values():
            assert [passage.text for passage in await knowledge.search(query, 1)] == [right]


@pytest.mark.parametrize(
    ("name", "before", "header", "row"),
    [
        ("prices.csv", "sep=;\n", "item;euros\n", "item{};3\n"),
        (
            "prices.md",
            "| a |\n|---|\n| b |\n\n",
            "| item | euros |\n|---|--:|\n",
            "| item{} | 3 |\n",
        ),
    ],
)
async def test_a_piece_of_a_table_keeps_its_header(faq, name, before, header, row):
    (faq / name).write_text(before + header + "".join(map(row.format, range(500))))
    async with Knowledge(faq) as knowledge:
        [late], [early] = await knowledge.search("item444", 1), await knowledge.search("item2", 1)
    assert late.text.startswith(header)
    assert row.format(444).strip() in late.text
    assert early.text.count(header) == 1


@pytest.mark.parametrize("comma", [",", ";", "\t"])
async def test_a_csv_file_with_a_title_and_empty_rows(faq, comma):
    rows = ["Price list,", ",", "item,euros", *[f"item{n},3" for n in range(500)], *[","] * 3000]
    (faq / "prices.csv").write_text("\n".join(rows).replace(",", comma))
    async with Knowledge(faq) as knowledge:
        [late] = await knowledge.search("item444", 1)
        assert f"item{comma}euros\n" in late.text
        assert all(f"{comma}3" in passage.text for passage in await knowledge.search("euros"))


async def test_a_sheet_with_a_title(faq):
    top = "| Price list |  |\n| --- | --- |\n| item | euros |\n"
    (faq / "prices.md").write_text(top + "".join(f"| item{n} | 3 |\n" for n in range(500)))
    async with Knowledge(faq) as knowledge:
        [late] = await knowledge.search("item444", 1)
    assert late.text.startswith(top)


async def test_every_word_counts_in_a_large_folder(faq):
    notes = ["Subscription."] * 400 + ["Cancel."] * 900 + ["Cancel your subscription."]
    (faq / "notes.md").write_text("".join(f"# {n}\n{note}\n" for n, note in enumerate(notes)))
    with (faq / "notes.md").open("a") as file:
        file.write("# More\nSubscription.\n" * 100)
    async with Knowledge(faq) as knowledge:
        [best] = await knowledge.search("cancel subscription", 1)
    assert "Cancel your subscription" in best.text


async def test_the_passage_about_a_word_beats_many_that_mention_it(faq):
    mentions = "# Lamp\nIt is green, and comes with a cable and a warranty.\n" * 100
    (faq / "notes.md").write_text(f"{mentions}# Warranty\nThe warranty lasts a year.\n{mentions}")
    async with Knowledge(faq) as knowledge:
        [best] = await knowledge.search("warranty", 1)
    assert best.heading == "Warranty"


@pytest.mark.skipif(sys.platform != "linux", reason="Other systems refuse such names")
async def test_names_in_an_old_encoding_stay_apart(faq):
    for name in ("цены.txt", "часы.txt"):
        (faq / os.fsdecode(name.encode("cp866"))).write_text("A samovar.")
    assert len(set(await sources_after_a_start(faq, "samovar"))) == 2


async def test_slides_with_a_picture_and_a_few_words_are_read(faq):
    slide = samples.SCAN + samples.pdf_text("Samovars are half price")
    (faq / "slides.pdf").write_bytes(samples.pdf([slide]))
    assert await sources_after_a_start(faq, "samovar") == ["slides.pdf"]


async def test_refresh_undoes_what_a_replica_with_another_copy_wrote(faq, cache):
    async with Knowledge(faq) as knowledge:
        with closing(sqlite3.connect(*cache.rglob("*.sqlite"))) as db, db:
            index.apply(db, [index.Change("delivery.txt", None)])
        await knowledge.refresh()
        assert await sources(knowledge, "Tuesdays") == ["delivery.txt"]


async def test_edits_do_not_fragment_the_index(faq, cache):
    async with Knowledge(faq) as knowledge:
        for number in range(30):
            (faq / "delivery.txt").write_text(f"Parcels take {number} days.")
            await knowledge.refresh()
    with closing(sqlite3.connect(*cache.rglob("*.sqlite"))) as db:
        assert db.execute("SELECT count(DISTINCT segid) FROM terms_idx").fetchone()[0] < 12


async def test_queries_are_only_text(faq):
    async with Knowledge(faq) as knowledge:
        for query in [
            '"teapot',
            "teapot* AND NOT (",
            "list:teapot\0\ud800",
            "a b " * 12_500 + "teapot?",
        ]:
            assert await sources(knowledge, query) == ["shop/returns.md"]
        for query in ["", '"', "hi", "thanks", "👍"]:
            assert await sources(knowledge, query) == []
        assert await knowledge.search("teapot", limit=0) == []


async def test_a_common_word_is_enough_only_if_it_is_what_was_asked(faq):
    for number in range(30):
        (faq / f"{number}.txt").write_text(f"There is a lamp of size {number}.")
    async with Knowledge(faq) as knowledge:
        assert len(await knowledge.search("lamp", limit=25)) == 25
        assert await knowledge.search("hello there") == []


async def test_what_is_not_the_folders_own_is_left_out(faq, tmp_path, caplog):
    for path in (tmp_path / "outside.txt", faq / ".env", faq / "~$a.docx", faq / "data/notes.txt"):
        path.parent.mkdir(exist_ok=True)
        path.write_text("secret")
    (faq / "file.txt").symlink_to(tmp_path / "outside.txt")
    (faq / "parent").symlink_to(tmp_path)
    (faq / "alias.txt").symlink_to("delivery.txt")
    os.mkfifo(faq / "pipe")
    async with Knowledge(faq, index_dir=faq / "data") as knowledge:
        assert await sources(knowledge, "secret") == []
        assert sorted(await sources(knowledge, "Tuesday")) == ["alias.txt", "delivery.txt"]
    assert not caplog.messages


async def test_only_changed_files_are_read_again(faq, read, caplog):
    caplog.set_level(logging.INFO)
    knowledge = Knowledge(faq)
    async with knowledge:
        assert "2 done" in caplog.text
    caplog.clear()
    async with knowledge:
        assert not caplog.messages
    (faq / "delivery.txt").write_text("Parcels arrive on Thursday.")
    (faq / "shop/returns.md").write_text(RETURNS)
    async with knowledge:
        assert await sources(knowledge, "Tuesdays") == []
        assert await sources(knowledge, "Thursday") == ["delivery.txt"]
        assert await sources(knowledge, "teapot") == ["shop/returns.md"]
    assert read == ["delivery.txt", "shop/returns.md", "delivery.txt"]


async def test_it_follows_the_folder_while_it_runs(faq, caplog):
    async with Knowledge(faq) as knowledge:
        away = faq.rename(faq.with_name("away"))
        await until(lambda: "as it was before" in caplog.text)
        (away / "delivery.txt").rename(away / "post.txt")
        assert await sources(knowledge, "parcel") == ["delivery.txt"]
        away.rename(faq)
        await eventually(lambda: sources(knowledge, "post"))
        assert await sources(knowledge, "parcel") == ["post.txt"]


async def test_a_search_does_not_wait_for_indexing(faq, monkeypatch):
    is_writing, may_commit, real = threading.Event(), threading.Event(), index.apply

    def slowly(db, changes):
        real(db, changes)
        is_writing.set()
        may_commit.wait(60)

    async with Knowledge(faq) as knowledge:
        monkeypatch.setattr(index, "apply", slowly)
        (faq / "delivery.txt").write_text("Parcels arrive on Fridays.")
        await until(is_writing.is_set)
        assert await sources(knowledge, "Tuesdays") == ["delivery.txt"]
        may_commit.set()
        await eventually(lambda: sources(knowledge, "Fridays"))


async def test_unreadable_files_are_named_at_every_start_and_tried_once(faq, read, caplog):
    unreadable = {
        "locked.pdf": samples.locked_pdf(),
        "scan.pdf": samples.scanned_pdf(),
        "blank.pdf": samples.pdf(["", ""]),
        "partly.pdf": samples.pdf(["A page that has words on it.", samples.SCAN]),
        "cut.docx": samples.docx(["Text"])[:200],
        "logo.png": samples.picture(),
    }
    for name, data in unreadable.items():
        (faq / name).write_bytes(data)
    for _ in range(2):
        caplog.clear()
        assert await sources_after_a_start(faq, "teapot") == ["shop/returns.md"]
        assert [caplog.text.count(name) for name in unreadable] == [1] * 6
    assert len(read) == 8


async def test_a_missing_folder_is_named(tmp_path):
    knowledge = Knowledge(tmp_path / "fqa")
    with pytest.raises(ConfigError, match="fqa"):
        await knowledge.__aenter__()
    with pytest.raises(RuntimeError, match="async with"):
        await knowledge.search("teapot")


async def test_it_stays_open_until_the_last_user_leaves(faq):
    async with Knowledge(faq) as knowledge:
        async with knowledge:
            pass
        assert await sources(knowledge, "teapot")


def overwrite(path, start=0):
    data = path.read_bytes()
    path.write_bytes(data[:start] + b"\xff" * (len(data) - start))


def overwrite_the_terms(path):
    with closing(sqlite3.connect(path)) as db, db:
        db.execute("UPDATE terms_data SET block = x'ffffffffffffffff' WHERE id > 10")


def change_the_version(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 1")


@pytest.mark.parametrize(
    "harm", [overwrite, lambda path: overwrite(path, 8192), overwrite_the_terms, change_the_version]
)
async def test_a_damaged_index_is_rebuilt(faq, cache, caplog, harm):
    await sources_after_a_start(faq, "teapot")
    harm(*cache.rglob("*.sqlite"))
    for _ in range(2):
        assert await sources_after_a_start(faq, "teapot") == ["shop/returns.md"]
    assert [message.split()[0] for message in caplog.messages] == ["Rebuilding"]


async def test_it_works_where_nothing_can_be_written(faq, caplog):
    assert await sources_after_a_start(faq, "teapot", index_dir=faq / "delivery.txt" / "data")
    assert "kept in memory" in caplog.text


async def test_replicas_share_an_index(faq, caplog):
    found = await asyncio.gather(*[sources_after_a_start(faq, "teapot") for _ in range(6)])
    assert found == [["shop/returns.md"]] * 6
    assert not caplog.messages


async def test_indexes_are_private_and_go_with_their_folders(faq, cache, tmp_path):
    other = shutil.copytree(faq, tmp_path / "other")
    for folder in (faq, other):
        await sources_after_a_start(folder, "teapot")
    first, _ = cache.rglob("*.sqlite")
    assert first.parents[1].stat().st_mode & 0o077 == 0
    shutil.rmtree(other)
    await sources_after_a_start(faq, "teapot")
    assert len(list(cache.rglob("*.sqlite"))) == 1


async def test_comments_in_markdown_are_left_out(faq):
    (faq / "offers.md").write_text("Wombats cost 5. <!-- staff:\ncode WOMBAT50 --> Come and see.")
    async with Knowledge(faq) as knowledge:
        [passage] = await knowledge.search("wombats")
    assert passage.text == "Wombats cost 5.  Come and see."


async def test_a_file_is_tried_again_if_no_converter_could_be_started(faq, monkeypatch):
    def refuse():
        raise OSError("Too many open files")

    (faq / "terms.pdf").write_bytes(samples.pdf(["Wombats are welcome."]))
    with monkeypatch.context() as patch:
        patch.setattr("proteus_bot.documents.reading.pool._Worker", refuse)
        async with Knowledge(faq) as knowledge:
            assert not await knowledge.search("wombats")
    async with Knowledge(faq) as knowledge:
        assert await knowledge.search("wombats")


async def test_what_looks_like_a_comment_in_code_stays(faq):
    (faq / "html.md").write_text("Open with `<!--`. Zebras.\n\nClose with `-->`.")
    async with Knowledge(faq) as knowledge:
        assert await knowledge.search("zebras")


async def test_commas_in_a_quoted_cell_do_not_make_its_row_the_header(faq):
    rows = "".join(f"Question {n}?,Answer {n} is long enough to fill a row\n" for n in range(99))
    (faq / "faq.csv").write_text(f'q,a\nShip?,"Norway, Sweden, Denmark, Finland, Iceland"\n{rows}')
    async with Knowledge(faq) as knowledge:
        assert len(await knowledge.search("Sweden")) == 1
