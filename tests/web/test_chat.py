import asyncio
import io
import json

import pytest
from aiohttp import web

from proteus_bot import Approvers, Bot, Context, Settings, Tool
from proteus_bot.llm import AuthError
from proteus_bot.store.redis import RedisStore
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.testing import FakeModel, TelegramSimulator, calls
from proteus_bot.web.chat import ChatError
from tests.agent.kit import echo
from tests.redis_server import RedisServer
from tests.web.kit import AUTHORIZED, HELLO, TOKEN, post, refund

YES = {"approve": True}


def count(request):
    return f"{len(request.messages)} messages"


async def pending(client):
    _, body = await post(client, "/chat", HELLO)
    return [f"/approvals/{approval['id']}" for approval in body["approvals"]]


async def test_each_session_has_its_own_history_until_new(serve):
    _, client = await serve(*[count] * 4)
    assert await post(client, "/chat", HELLO) == (200, {"status": "reply", "text": "1 messages"})
    assert (await post(client, "/chat", HELLO))[1]["text"] == "3 messages"
    assert (await post(client, "/chat", HELLO | {"session_id": "é/b"}))[1]["text"] == "1 messages"
    await post(client, "/chat/s/new")
    assert (await post(client, "/chat", HELLO))[1]["text"] == "1 messages"


async def test_approvals_are_decided_one_by_one_and_once(serve, any_store):
    _, client = await serve([calls("refund", order=n) for n in (1, 2)], echo, store=any_store)
    status, body = await post(client, "/chat", HELLO)
    first, second = body["approvals"]
    assert (status, body["status"]) == (200, "pending")
    assert first == {"id": first["id"], "tool": "refund", "arguments": {"order": 1}}

    race = [post(client, f"/approvals/{first['id']}", YES) for _ in range(2)]
    won, lost = sorted(await asyncio.gather(*race), key=lambda outcome: outcome[0])
    assert (won[0], won[1]["approvals"], lost[0]) == (200, [second], 409)
    _, body = await post(client, f"/approvals/{second['id']}", {"approve": False})
    assert body["text"].startswith("Refunded 1. | The call was not run.")


async def test_a_later_message_withdraws_the_approval(serve):
    _, client = await serve(calls("refund", order=1), "Fine.")
    [path] = await pending(client)
    assert (await post(client, "/chat", HELLO))[1] == {"status": "reply", "text": "Fine."}
    status, body = await post(client, path, YES)
    assert (status, "withdrawn" in body["error"]) == (409, True)


async def test_a_caller_cannot_decide_for_staff_in_telegram(run_bot):
    bot = Bot(tools=[Tool.of(refund, approvers=Approvers(chat=-100123))])
    tester = await run_bot(bot, calls("refund", order=1), echo, api_token=TOKEN, port=0)
    staff = tester.telegram.group(-100123)
    [approval] = (await bot.chat.send("s", "Refund it"))["approvals"]
    with pytest.raises(ChatError, match="by its approvers") as raised:
        await bot.chat.decide(approval["id"], True)
    assert raised.value.status == 403

    await staff.wait_for("Approve refund?")
    with bot.chat.unasked("s") as queue:
        staff.press("Approve")
        assert (await queue.get())["text"] == "Refunded 1."
    assert (await bot.chat.messages("s"))[-1]["text"] == "Refunded 1."


async def test_bad_requests_get_their_status_and_cause_and_cost_no_model_call(serve):
    bot, client = await serve(context_tokens=1000)

    async def chunks():
        for _ in range(17):
            yield b" " * 65536

    for path, options, status, cause in [
        ("/chat", {"body": HELLO, "headers": {"Authorization": "Bearer é"}}, 401, "Bearer"),
        ("/chat", {"body": HELLO, "headers": {"Authorization": TOKEN}}, 401, "Bearer"),
        ("/approvals/a", {"body": YES, "headers": {"Authorization": ""}}, 401, "Bearer"),
        ("/chat", {"data": b"{nope"}, 400, "Invalid JSON"),
        ("/chat", {"data": b""}, 400, "Invalid JSON"),
        ("/chat", {"data": b"\xff"}, 400, "UTF-8"),
        ("/chat", {"data": b'{"a":' + b"[" * 50_000}, 400, "recursion"),
        ("/chat", {"body": []}, 400, "object"),
        ("/chat", {"body": {"message": "Hi"}}, 400, "session_id: Field required"),
        ("/chat", {"body": HELLO | {"message": 5}}, 400, "message: Input should be"),
        ("/chat", {"body": HELLO | {"message": " ", "stream": True}}, 400, "empty"),
        ("/chat", {"body": HELLO | {"session_id": "s" * 201}}, 400, "session_id"),
        ("/chat", {"body": HELLO | {"session_id": "a\nb"}}, 400, "session_id"),
        ("/chat", {"body": HELLO | {"message": "word " * 2000}}, 413, "shorter"),
        ("/chat", {"data": io.BytesIO(b" " * (2**20 + 1))}, 413, "larger than"),
        ("/chat", {"data": chunks()}, 413, "larger than"),
        ("/approvals/" + "a" * 32, {"body": YES}, 404, "no approval"),
        ("/approvals/%00%ff", {"body": YES}, 404, "no approval"),
        ("/approvals/a", {"body": {"approve": "false"}}, 400, "approve: Input should be"),
        ("/chat", {"data": b"{}", "headers": {"Content-Encoding": "gzip"}}, 400, "Encoding"),
    ]:
        got, body = await post(client, path, **options)
        assert (got, body["status"], cause in body["error"]) == (status, "error", True), body
    assert not bot.provider.requests


async def test_a_byte_order_mark_and_no_content_type_are_fine(serve):
    _, client = await serve("Hi.")
    assert (await post(client, "/chat", data=json.dumps(HELLO).encode("utf-8-sig")))[0] == 200


async def test_a_failing_model_is_a_502_that_leaks_nothing(serve):
    _, client = await serve(AuthError("The key sk-123 is wrong"), "Hi.")
    status, body = await post(client, "/chat", HELLO | {"stream": True})
    assert (status, "sk-123" in body["error"]) == (502, False)
    assert (await post(client, "/chat", HELLO))[0] == 200


async def test_a_spent_budget_is_a_429(serve):
    _, client = await serve(daily_tokens=0)
    status, body = await post(client, "/chat", HELLO)
    assert (status, "today's limit" in body["error"]) == (429, True)


async def test_a_store_that_is_down_is_a_503(serve, tmp_path):
    with RedisServer(tmp_path) as redis:
        _, client = await serve(store=RedisStore(redis.url, "bot"))
    status, body = await post(client, "/chat", HELLO)
    assert (status, "store is down" in body["error"]) == (503, True)


async def test_forget_erases_the_messages(serve):
    bot, client = await serve("A secret.")
    await post(client, "/chat", HELLO)
    await post(client, "/chat/s/forget")
    assert "A secret." not in str(await bot.chat.messages("s"))


async def test_with_no_token_set_there_is_no_chat(serve):
    _, client = await serve(api_token=None)
    async with client.post("/chat", json=HELLO) as response:
        assert response.status == 404


async def test_what_a_tool_sends_is_among_the_messages(serve):
    async def export(ctx: Context) -> None:
        await ctx.send_document("a.csv", b"1,2")

    _, client = await serve(calls("export"), "Sent.", tools=[export])
    await post(client, "/chat", HELLO)
    file, answer = (await (await client.get("/chat/s/messages")).json())["messages"]
    assert file["file"] == {"name": "a.csv", "base64": "MSwy"}
    later = await client.get("/chat/s/messages", params={"after": file["id"]})
    assert await later.json() == {"messages": [answer]}


async def test_mounted_in_someones_app_with_the_webhook(aiohttp_client, unused_tcp_port):
    @web.middleware
    async def logs_bodies(request, handler):
        await request.read()
        return await handler(request)

    async def home(request):
        return web.Response(text="Mine")

    async with TelegramSimulator() as telegram:
        hook = f"http://127.0.0.1:{unused_tcp_port}/hooks/telegram"
        variables = {"WEBHOOK_URL": hook, "PROTEUS_API_TOKEN": TOKEN, "PROTEUS_ALLOWED_USERS": "*"}
        settings = Settings.load(telegram.env | variables)
        bot = Bot(provider=FakeModel(default="Hi."), settings=settings, store=SQLiteStore(None))
        app = web.Application(middlewares=[logs_bodies])
        app.router.add_get("/", home)
        bot.mount(app)
        client = await aiohttp_client(app, server_kwargs={"port": unused_tcp_port})

        assert await (await client.get("/")).text() == "Mine"
        assert (await post(client, "/chat", HELLO, headers=AUTHORIZED))[1]["text"] == "Hi."
        telegram.private().send("Hello")
        assert (await telegram.private().reply()).text == "Hi."
        assert (await client.post("/hooks/telegram", json={})).status in (401, 403)
        assert bot.port is None

        await client.close()
        with pytest.raises(RuntimeError, match="not running"):
            await bot.send(1, "Too late")
