"""The server and the permissions that the store needs, as the manual lists them."""

import asyncio
import re
from contextlib import asynccontextmanager

import pytest

from proteus_bot.store import Charge, Put, Signal, StoreError, StoreUnavailable, Throttle, Writes
from proteus_bot.store.redis import RedisStore, requirements
from tests.kit import ROOT, eventually
from tests.redis_groups import Cluster
from tests.store.kit import contents, finish, hold, next_event, post, signal_events, through_outage

MANUAL = (ROOT / "docs/deploy.md").read_text()
RULES = re.search(r"ACL SETUSER proteus ([^`]*)", MANUAL)[1].replace("NAMESPACE", "bot").split()
LISTED = {rule[1:] for rule in RULES if rule.startswith("+")}
KEYS, CHANNELS = "~{proteus:bot}:*", "&{proteus:bot}:*"


def rules_for(set_up):
    return re.search(rf"\| {set_up}.*?`(\+.*)`", MANUAL)[1].replace("\\", "").split()


def add_user(server, *more, without=()):
    """Sets up the manual's user, and gives its URL."""
    rules = [rule for rule in RULES if rule not in without]
    server.admin.execute_command("ACL", "SETUSER", "proteus", "reset", *rules, *more)
    return as_user(server.url)


def as_user(url):
    return url.replace("//", "//proteus:PASSWORD@")


async def refusal(url):
    with pytest.raises(StoreError) as raised:
        await RedisStore(url, "bot").open()
    assert not isinstance(raised.value, StoreUnavailable)
    assert "PASSWORD" not in str(raised.value)
    return str(raised.value)


def test_the_manual_and_the_check_list_every_command_in_the_source(start_redis):
    known = set(start_redis().admin.command())
    folder, used = ROOT / "proteus_bot/store/redis", set()
    for path in [*folder.glob("*.py"), *folder.glob("lua/*.lua")]:
        if path.name != "requirements.py":
            # Any quoted name in capitals too, since a script may be handed its command.
            words = re.findall(r"""call\(\s*['"](\w+)|['"]([A-Z]+)['"]""", path.read_text())
            used |= {"".join(word).lower() for word in words} & known
    assert used | {"subscribe"} == {name.partition("|")[0] for name in LISTED}
    assert {*requirements.COMMANDS, "info"} == LISTED


async def test_the_manuals_user_can_do_everything(start_redis, opened):
    server = start_redis()
    url = add_user(server)
    store, replica = [await opened(RedisStore(url, "bot")) for _ in range(2)]
    signals = signal_events(replica)
    await post(store, dedupe="once", sender="ann", cap=5)
    lease = await hold(store)
    assert await store.renew([lease], 15) == []
    changes = {"puts": [Put("s", "k", b"v"), Put("t", "k", b"", 5)], "append_history": [b"turn"]}
    changes |= {"charges": [Charge("n", 1, 60)], "signals": [Signal("t", b"")]}
    await store.commit(lease, 1, finish(lease, **changes))
    assert await next_event(signals) == Signal("t", b"")
    assert (await store.peek("chat:1")).history == [b"turn"]
    assert await store.sessions("chat:") == ["chat:1"]
    assert await store.get("s", "k") == [b"v"]
    assert await store.scan("s") == await store.scan("s", reverse=True) == [("k", b"v")]
    assert await store.counters("n") == [1]
    assert (await store.reserve(Throttle("chat", 1, 1))).granted
    store.clock.offset += 6
    await store.sweep()
    assert await store.warnings() == []

    saved = await contents(store)
    server.admin.flushall()
    await store.import_all(saved)
    await store.write(Writes(erase_scopes=["s"]))
    assert len(await contents(store)) == len(saved) - 1
    # redis-py introduces itself with CLIENT SETINFO, and does not mind a refusal.
    assert {entry["object"] for entry in server.admin.acl_log()} <= {"client", "client|setinfo"}


async def test_each_missing_permission_is_named(start_redis):
    server = start_redis()
    for rule in [KEYS, CHANNELS, *(f"+{name}" for name in requirements.COMMANDS)]:
        assert f"needs: {rule}. " in await refusal(add_user(server, without=[rule]))
    lacking = ["+hset", "+subscribe", "+zscan", CHANNELS]
    message = await refusal(add_user(server, without=lacking))
    assert message.endswith(f"{CHANNELS} +hset +subscribe +zscan. Add that to the user's ACL.")
    assert server.admin.keys() == []


async def test_a_user_who_cannot_run_scripts_is_given_every_rule(start_redis, opened):
    server = start_redis()
    message = await refusal(add_user(server, "-@all", "resetkeys", "resetchannels"))
    await opened(
        RedisStore(add_user(server, "-@all", *message.split("all of: ")[1].split()), "bot")
    )


async def test_a_host_may_hide_its_administration_but_not_what_is_used(start_redis, opened):
    server = start_redis(*(f'rename-command {name} ""' for name in ("INFO", "CONFIG", "ACL")))
    assert (await hold(await opened(RedisStore(server.url, "bot")))).items
    for name in ("UNLINK", "EVALSHA"):
        message = await refusal(start_redis(f'rename-command {name} ""').url)
        assert f"lacks commands that the bot needs: {name.lower()}." in message


async def test_another_database(start_redis, opened):
    server = start_redis()
    assert re.search("'select'.*ACL", await refusal(f"{add_user(server)}/1"))
    await opened(RedisStore(f"{add_user(server, *rules_for('A database'))}/1", "bot"))


async def test_a_cluster(start_redis, opened):
    cluster = await Cluster.start(start_redis)

    def url_with(*rules):
        for node in (cluster.old, cluster.new):
            add_user(node, *rules)
        return as_user(cluster.url)

    slots, command = rules_for("Cluster")
    assert re.search("'cluster.*ACL", await refusal(url_with(command)))
    assert re.search("'command.*ACL", await refusal(url_with(slots)))
    assert (await hold(await opened(RedisStore(url_with(slots, command), "bot")))).items


async def test_sentinels(start_redis, opened):
    primary = start_redis()
    add_user(primary)

    def url_with(*rules):
        users = ["user default off", " ".join(["user proteus on >PASSWORD", *rules])]
        watch = f"sentinel monitor main 127.0.0.1 {primary.port} 1"
        port = start_redis(watch, *users, sentinel=True).port
        return as_user(f"redis+sentinel://127.0.0.1:{port}/main")

    assert re.search("'sentinel.*ACL", await refusal(url_with()))
    assert (await hold(await opened(RedisStore(url_with(*rules_for("Sentinels")), "bot")))).items


async def test_a_permission_lost_later_is_an_outage_that_names_it(start_redis, opened):
    server = start_redis()
    store = await opened(RedisStore(add_user(server), "bot"))
    add_user(server, "-hincrby")
    server.admin.client_kill_filter(user="proteus")

    async def is_named():
        with pytest.raises(StoreUnavailable) as raised:
            await post(store)
        return "+hincrby" in str(raised.value)

    await eventually(is_named)
    add_user(server)
    assert (await through_outage(lambda: hold(store))).items


@asynccontextmanager
async def aged(server):
    """The URL of a relay through which the server is version 6.0, and does not know `LT`."""

    def older(version):
        return b"redis_version:6.0.9".ljust(len(version[0]))

    async def pump(reader, writer):
        while data := await reader.read(65536):
            writer.write(re.sub(rb"redis_version:[\d.]+", older, data.replace(b" LT ", b" ?? ")))
        writer.close()

    async def relay(reader, writer):
        replies, commands = await asyncio.open_connection("127.0.0.1", server.port)
        await asyncio.gather(pump(reader, commands), pump(replies, writer))

    async with await asyncio.start_server(relay, "127.0.0.1", 0) as proxy:
        yield f"redis://127.0.0.1:{proxy.sockets[0].getsockname()[1]}"


@pytest.mark.parametrize(
    ("setting", "found"),
    [
        ("", "is version 6.0.9"),
        ("maxmemory 1", "is version 6.0.9"),
        ('rename-command INFO ""', "is too old"),
    ],
)
async def test_an_old_server_is_named(start_redis, setting, found):
    server = start_redis(setting)
    async with aged(server) as url:
        assert re.search(rf"{found}.* needs 6\.2 or later\. Upgrade", await refusal(url))
    assert server.admin.keys() == []
