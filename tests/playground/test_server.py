import base64

import pytest

from proteus_bot import ConfigError
from proteus_bot.testing.playground.scene import Scene
from proteus_bot.testing.playground.server import serving
from tests.playground.kit import ADA, page_at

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
        ({"chat": 5}, 404, "no such chat"),
        ({"kind": "press", "message": 9, "data": "x"}, 404, "no such"),
    ],
)
async def test_a_bad_action_is_explained(page, change, status, reason):
    headers = {"Origin": page.url}
    response = await page.http.post(f"{page.url}/actions", json=HELLO | change, headers=headers)
    assert response.status == status
    assert reason in await response.text()


async def test_a_taken_port_is_explained(page, scene):
    with pytest.raises(ConfigError, match="--port"):
        await serving(scene, int(page.url.rpartition(":")[2])).__aenter__()
