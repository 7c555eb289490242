"""Several processes' worth of bot on one real Redis, and Redis itself failing."""

import asyncio

from proteus_bot import Approvers, Texts
from proteus_bot.llm import ServerError
from proteus_bot.store import Commit, Release
from proteus_bot.store.redis import RedisStore
from proteus_bot.testing import Hold, TelegramSimulator
from tests.conversation.kit import Shop, ask, card_for, prompt_of, settled
from tests.kit import eventually
from tests.redis_groups import Cluster, Watched

TEXTS = Texts()


async def test_presses_at_once_on_two_replicas_run_the_call_once(fleet):
    shops = [Shop(approvers=Approvers(users=[2, 3])) for _ in range(2)]
    await fleet.behind_a_webhook(*(shop.bot for shop in shops))
    fleet.telegram.webhook.duplicates = 0.5
    group = fleet.telegram.group()
    for order in range(5):
        await card_for(group, order, user=1)
        presses = [group.press("Approve", user=user) for user in (2, 3)]
        await group.wait_for(f"Results: refunded {order}")
        assert all([await press.answer() in ("", TEXTS.approval_closed) for press in presses])
    await settled(shops[0].bot.running.store)
    assert sorted(shops[0].refunded + shops[1].refunded) == list(range(5))
    assert len(group.messages) == 10


async def test_a_rolling_restart_on_long_poll_answers_everything_once(fleet):
    bots = [await fleet.start(Shop().bot, shutdown_seconds=30) for _ in range(2)]
    chats = [fleet.telegram.private(user) for user in range(1, 11)]
    for bot in bots:
        asking = asyncio.gather(*(ask(chat, "find 7") for chat in chats))
        await bot.stop()
        await bot.start()
        await asking
    await settled(bots[0].running.store)
    assert all(chat.texts == ["Results: found 7"] * 2 for chat in chats)


async def test_a_stop_ends_though_other_replicas_keep_making_replies(fleet):
    leaving, staying = [await fleet.start(Shop().bot, shutdown_seconds=600) for _ in range(2)]

    async def chatter(chat):
        while True:
            await staying.send(chat.id, "News.")
            await chat.reply()

    chats = [fleet.telegram.private(user) for user in range(1, 21)]
    tasks = [asyncio.create_task(chatter(chat)) for chat in chats]
    await chats[-1].wait_for("News.")
    await asyncio.wait_for(leaving.stop(), 30)
    assert all(task.cancel() for task in tasks)


async def test_a_runner_that_loses_its_lease_drops_the_turn_and_sends_nothing(fleet):
    dropped = asyncio.Event()

    async def hang(request):
        try:
            await asyncio.Future()
        finally:
            dropped.set()

    fleet.model.queue(hang)
    bot = await fleet.start(Shop().bot, lease_seconds=0.5)
    chat = fleet.telegram.private()
    chat.send("hello")
    await fleet.telegram.until(lambda: fleet.model.requests)

    rival = RedisStore(fleet.redis_url, bot.settings.namespace)
    await rival.open()
    rival.clock.offset = 60
    [lease] = (await rival.claim({"chat": 1}, 60)).leases
    await asyncio.wait_for(dropped.wait(), 10)
    assert not chat.messages
    rival.clock.offset = 0
    await rival.commit(lease, 1, Commit(release=Release()))
    await rival.close()
    assert (await chat.reply()).text == "You said: hello"


async def test_a_replica_frozen_in_mid_claim_does_not_send_what_another_has_sent(
    fleet, monkeypatch, caplog
):
    frozen, thawed = asyncio.Event(), asyncio.Event()
    bot = await fleet.start(Shop().bot, lease_seconds=0.5)
    store, chat = bot.running.store, fleet.telegram.private()
    claim = store.claim

    async def freeze(*arguments):
        claimed = await claim(*arguments)
        if any(lease.session.startswith("outbox") for lease in claimed.leases):
            frozen.set()
            await thawed.wait()
        return claimed

    monkeypatch.setattr(store, "claim", freeze)
    await bot.send(chat.id, "News.")
    await frozen.wait()
    await fleet.start(Shop().bot)
    await chat.reply()
    caplog.clear()
    thawed.set()
    await fleet.telegram.until(lambda: "Lost the lease" in caplog.text)
    await bot.stop()
    assert chat.texts == ["News."]


async def test_two_bots_share_a_redis_and_nothing_else(fleet):
    async with TelegramSimulator(token="7000000002:another-bot-token") as other:
        await fleet.start(Shop().bot, name=None)
        second = await fleet.start(
            Shop().bot, name=None, telegram_bot_token=other.token, telegram_api_url=other.url
        )
        card = await card_for(fleet.telegram.private(), 7)
        chat = other.private()
        assert await ask(chat, "hello") == "You said: hello"
        assert "refund" not in prompt_of(fleet.model)
        press = chat.press_data(card.buttons[0].data, message=chat.messages[0])
        assert await press.answer() == TEXTS.approval_closed
        await second.stop()


async def rides_out(fleet, redis_url, fault):
    """A card, a turn under way and a new message all come through the fault."""
    shop, held = Shop(), Hold("Finished.")
    bot = await fleet.start(shop.bot, redis_url=redis_url, name="bot")
    waiting, answering, writing = map(fleet.telegram.private, (1, 2, 3))
    await card_for(waiting, 7)
    await settled(bot.running.store)
    fleet.model.queue(held)
    answering.send("hello")
    await held.reached()

    async def meanwhile():
        held.release()
        writing.send("hello")
        waiting.press("Approve")

    await fault(meanwhile)
    await waiting.wait_for("Results: refunded 7", timeout=40)
    assert (await answering.reply(40)).text == "Finished."
    assert (await writing.reply(40)).text == "You said: hello"
    await settled(bot.running.store)
    assert (shop.refunded, len(answering.messages), len(writing.messages)) == ([7], 1, 1)
    await bot.stop()


async def test_a_bot_rides_out_a_redis_restart(start_redis, fleet, caplog):
    server = start_redis("requirepass s3cret-password")

    async def restart(meanwhile):
        server.kill()
        await meanwhile()
        await fleet.telegram.until(lambda: "Polling failed" in caplog.text)
        await asyncio.to_thread(server.start)

    await rides_out(fleet, f"redis://:s3cret-password@127.0.0.1:{server.port}", restart)
    assert "s3cret" not in caplog.text


async def test_an_outage_longer_than_the_leases_cuts_off_no_call(start_redis, fleet):
    server, shops = start_redis(), [Shop(confirm=False) for _ in range(2)]
    for shop in shops:
        await fleet.start(shop.bot, redis_url=server.url, lease_seconds=2, max_concurrency=2)
        shop.working.clear()
    for order in range(3):  # more than one replica has room for, so each holds a call
        fleet.telegram.private(order + 1).send(f"refund {order}")
    await fleet.telegram.until(lambda: sum(len(shop.refunded) for shop in shops) == 3)
    server.kill()
    await asyncio.sleep(2.1)  # the outage
    await asyncio.to_thread(server.start)
    assert await ask(fleet.telegram.private(4), "hello") == "You said: hello"
    for shop in shops:
        shop.working.set()
    for order in range(3):
        answer = await fleet.telegram.private(order + 1).reply()
        assert answer.text == f"Results: refunded {order}"


async def test_a_bot_rides_out_a_sentinel_failover(start_redis, fleet):
    watched = await Watched.start(start_redis)

    async def fail_over(meanwhile):
        await watched.kill_primary("chat:telegram:2")
        await meanwhile()

    await rides_out(fleet, f"redis+sentinel://127.0.0.1:{watched.sentinel.port}/main", fail_over)


async def test_a_bot_follows_its_slot_in_a_cluster(start_redis, fleet):
    cluster = await Cluster.start(start_redis)
    await rides_out(fleet, cluster.url, cluster.move_slot)


async def test_a_replica_that_has_lost_its_chat_does_not_ask_the_model_again(
    run, shop, monkeypatch, caplog
):
    def fail_and_freeze(request):
        sessions[0].renewed_at = 0
        monkeypatch.setattr(tester.store, "renew", lose)
        return ServerError()

    async def lose(leases, seconds):
        return [sessions[0].lease] if leases == [sessions[0].lease] else []

    sessions = []
    shop.bot.before_turn(lambda ctx, text: sessions.append(ctx.link.session))
    tester = await run(shop, fail_and_freeze)
    tester.chat.send("A secret")
    await eventually(lambda: asyncio.sleep(0, "Lost the lease" in caplog.text))
    assert len(tester.model.requests) == 1
