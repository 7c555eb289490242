"""A shop's bot, and a model that does as it is told."""

import asyncio
import math
import re

from proteus_bot import Bot, Context, Settings, Texts
from proteus_bot.runs.audit import read_audit
from proteus_bot.store.base import SavedRecord, SavedSession
from proteus_bot.testing import FakeModel, calls
from tests.kit import eventually

STANDING = "poller:telegram", "retention:all"
REFUND_IS_DONE = Texts().calls_done.format(tools="refund")


class Shop:
    """`refund` is gated as `options` say. While `working` is clear, tools stop in mid-call."""

    def __init__(self, **options):
        self.bot = Bot("You are a shop's support agent.", memory=True)
        self.refunded, self.looked_up, self.keys = [], [], []
        self.working = asyncio.Event()
        self.working.set()

        @self.bot.tool(**{"confirm": True, "effects": ("moves_money",)} | options)
        async def refund(ctx: Context, order: int) -> str:
            """Refund an order."""
            self.refunded.append(order)
            self.keys.append(ctx.idempotency_key)
            await self.working.wait()
            return f"refunded {order}"

        @self.bot.tool(idempotent=True)
        async def find(ctx: Context, order: int) -> str:
            """Look up an order."""
            self.looked_up.append(order)
            self.keys.append(ctx.idempotency_key)
            await self.working.wait()
            return f"found {order}"


def obey(request):
    """Makes the calls that a message names, as in "refund 7", and reports their results."""
    last = request.messages[-1]
    if last.results:
        return "Results: " + " | ".join(result.text for result in last.results)
    said = " ".join(line for line in last.text.splitlines() if not line.startswith("["))
    named = re.findall(r"(refund|find) (\d+)", said)
    return [calls(tool, order=int(order)) for tool, order in named] or f"You said: {said}"


def obedient():
    return FakeModel(default=obey)


async def ask(chat, text, **options):
    """Sends a message, and gives the text of the bot's next one."""
    chat.send(text, **options)
    return (await chat.reply()).text


async def card_for(chat, order, **options):
    chat.send(f"@proteus_test_bot refund {order}", **options)
    return await card_in(chat, order)


async def card_in(chat, order):
    return await chat.wait_for(lambda m: m.buttons and f"Order: {order}" in m.text.splitlines())


def prompt_of(model):
    return repr(model.requests[-1].messages)


async def audited(store):
    return [entry async for entry in read_audit(store)][::-1]


async def kept(store):
    """The sessions and records in the store, but for the standing ones."""
    entries = [entry async for entry in store.export_all()]
    sessions = [e for e in entries if isinstance(e, SavedSession) and e.id not in STANDING]
    records = [e for e in entries if isinstance(e, SavedRecord)]
    return sessions + [e for e in records if (e.scope, e.key) != ("health", "identity")]


async def settled(store):
    """Waits until no session is held or has mail."""

    async def is_idle():
        sessions = [entry for entry in await kept(store) if isinstance(entry, SavedSession)]
        return not any(session.held or session.items for session in sessions)

    await eventually(is_idle)


async def quiet(tester):
    """Waits until the bot has taken every update, and has settled."""
    await tester.telegram.until(lambda: not tester.telegram.pending_updates)
    await settled(tester.store)


async def put_off(store, lane, seconds):
    """Waits until a session of that lane rests for longer than that."""

    async def is_put_off():
        sessions = [entry for entry in await kept(store) if isinstance(entry, SavedSession)]
        times = [session.due or 0 for session in sessions if session.id.startswith(lane)]
        return max(times, default=0) > store.clock.now() + seconds

    await eventually(is_put_off)


async def unsent(store):
    sessions = [entry for entry in await kept(store) if isinstance(entry, SavedSession)]
    return sum(len(one.items) for one in sessions if one.id.startswith("outbox:"))


async def has_unsent(store, count):
    return await unsent(store) == count


async def say_meanwhile(tester, text, **options):
    """While sends are put off. They go out once the bot has something more to send."""
    waiting = await unsent(tester.store)

    async def has_more():
        return await unsent(tester.store) > waiting

    tester.chat.send(text, **options)
    await eventually(has_more)
    await tester.advance(600)
    await settled(tester.store)


async def hold_sends(tester, chat):
    """For 600 seconds, with the message "First" unsent."""
    tester.telegram.fail("sendMessage", 429, retry_after=600)
    await tester.bot.send(chat.id, "First")
    await put_off(tester.store, "outbox:", 500)


class Fleet:
    """Replicas of one bot, on one simulator."""

    def __init__(self, stack, telegram, redis_url):
        self.telegram, self.model, self.redis_url = telegram, obedient(), redis_url
        self._stack = stack

    async def start(self, bot, **settings):
        defaults = {
            "telegram_bot_token": self.telegram.token,
            "telegram_api_url": self.telegram.url,
            "redis_url": self.redis_url,
            "name": f"fleet-{self.telegram.url.rpartition(':')[2]}-{id(self)}",
            "allowed_users": "*",
            "send_rate": 0,
            "streaming": "off",
            "shutdown_seconds": 0.2,
        }
        bot.settings, bot.provider_override = Settings(**defaults | settings), self.model
        return await self._stack.enter_async_context(bot)

    async def behind_a_webhook(self, *bots, **settings):
        """Updates go to the replicas in turn."""
        for bot in bots:
            await self.start(bot, webhook_url="http://127.0.0.1/hook", port=0, **settings)
            self.telegram.webhook.replicas.append(f"http://127.0.0.1:{bot.port}/hook")


class Tripwire:
    """Hangs a lane's nth commit from now, just before or just after it lands."""

    def __init__(self, store, lane, lands):
        self._commit, self._lane, self._lands = store.commit, lane, lands
        self.set(math.inf)
        store.commit = self.commit

    def set(self, n):
        self._left, self.is_tripped = n, False

    async def commit(self, lease, *arguments):
        if lease.session.startswith(self._lane):
            self._left -= 1
            if not self._left:
                if self._lands:
                    await self._commit(lease, *arguments)
                self.is_tripped = True
                await asyncio.Future()
        await self._commit(lease, *arguments)
