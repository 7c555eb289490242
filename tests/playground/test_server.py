import base64

import pytest

from proteus_bot import ConfigError
from proteus_bot.testing.playground.scene import Scene
from proteus_bot.testing.playground.server import serving
from tests.playground.kit import ADA, BOB, page_at

HELLO = {"kind": "send", "chat": ADA, "user": ADA, "text": "Hello"}


@pytest.fixture
def scene():
    return Scene("app.py")


@pytest.fixture
async def page(scene):
    async with serving(scene, 0) as url, page_at(url) as page:
        yield page


@pytest.mark.parametrize(
    "headers",
    [
        {},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1"},
        {"Origin": "http://other.test"},
        {"Origin": "http://other.test", "Host": "other.test"},
        {"Origin": "http://localhost.other.test", "Host": "localhost.other.test"},
    ],
)
async def test_only_its_own_page_can_act(page, scene, headers):
    response = await page.http.post(f"{page.url}/actions", json=HELLO, headers=headers)
    assert response.status == 403
    assert not scene.telegram.chat(ADA).transcript


@pytest.mark.parametrize("headers", [{"Host": "other.test:8765"}, {"Origin": "http://other.test"}])
async def test_other_sites_cannot_read_the_chats(page, headers):
    assert (await page.http.get(f"{page.url}/events", headers=headers)).status == 403


async def test_a_forwarded_port_works(page):
    headers = {"Origin": "http://localhost:9000", "Host": "localhost:9000"}
    await page.http.post(f"{page.url}/actions", json=HELLO, headers=headers)
    [message] = await page.until(lambda view: view["chats"][0]["messages"])
    assert message["text"] == "Hello"


async def test_the_page_cannot_be_framed_and_loads_nothing_from_elsewhere(page):
    policy = (await page.http.get(page.url)).headers["Content-Security-Policy"]
    assert {"default-src 'none'", "frame-ancestors 'none'"} <= set(policy.split("; "))


async def test_a_file_is_a_download_and_never_a_page(page):
    upload = {"name": 'a"\r\n.html', "data": base64.b64encode(b"<script>").decode()}
    await page.act("send", file=upload)
    response = await page.http.get(f"{page.url}/files/{ADA}/1")
    assert await response.read() == b"<script>"
    assert response.content_type == "application/octet-stream"
    assert response.content_disposition.type == "attachment"


@pytest.mark.parametrize(
    ("change", "status", "reason"),
    [
        ({"kind": "dance"}, 400, "kind"),
        ({"kind": "edit"}, 400, "message: Field required"),
        ({"kind": "pay", "invoice": "https://t.me/$x"}, 400, "no such invoice"),
        ({"kind": "start", "url": "https://t.me/other_bot"}, 400, "cannot open"),
        ({"kind": "language", "language": "<b>"}, 400, "language"),
        ({"kind": "person", "id": ADA}, 400, "Ada has that id"),
        ({"topic": 5}, 404, "no such chat"),
        ({"reply_to": 5}, 404, "no such"),
        ({"chat": 5}, 404, "no such chat"),
        ({"kind": "press", "message": 9, "data": "x"}, 404, "no such"),
    ],
)
async def test_a_bad_action_is_explained(page, change, status, reason):
    headers = {"Origin": page.url}
    response = await page.http.post(f"{page.url}/actions", json=HELLO | change, headers=headers)
    assert response.status == status
    assert reason in await response.text()


@pytest.mark.parametrize(
    ("text", "lengths"),
    [
        ("x" * 4096, [4096]),
        ("😀" * 6199, [4096, 2103]),
        ("x" * 4096 + " y", [4096, 1]),
        ("x" * 4096 + ". y", [4096, 3]),
        ("x" * 3500 + "\n\n" + "y " * 1000, [3500, 1999]),
        ("x\n" + "word " * 1000, [4096, 904]),
        (" \n ", []),
    ],
    ids=lambda value: str(len(value)),
)
async def test_a_long_paste_is_split_at_a_break_and_nothing_is_lost(page, scene, text, lengths):
    await page.act("send", text=text)
    pieces = [message.text for message in scene.telegram.chat(ADA).transcript]
    assert [*map(len, pieces)] == lengths
    assert "".join("".join(pieces).split()) == "".join(text.split())


async def test_a_text_too_long_for_a_caption_follows_its_file(page, scene):
    await page.act("send", text="x" * 1025, file={"name": "a.txt", "data": "YQ=="})
    file, text = scene.telegram.chat(ADA).transcript
    assert (file.file.data, file.text, text.text) == (b"a", "", "x" * 1025)


@pytest.mark.parametrize(
    ("user", "text", "reason"),
    [(BOB, "Mine", "Only Ada"), (ADA, " ", "empty"), (ADA, "x" * 4097, "this has 4,097")],
    ids=["another's", "empty", "long"],
)
async def test_an_edit_that_telegram_would_refuse_is_explained(page, scene, user, text, reason):
    team = scene.telegram.team
    message = team.send("Hello", user=ADA)
    edit = {"kind": "edit", "chat": team.id, "user": user, "message": message.id, "text": text}
    response = await page.http.post(f"{page.url}/actions", json=edit, headers={"Origin": page.url})
    assert reason in await response.text()
    assert message.text == "Hello"


async def test_a_taken_port_is_explained(page, scene):
    with pytest.raises(ConfigError, match="--port"):
        await serving(scene, int(page.url.rpartition(":")[2])).__aenter__()
