"""What the store needs of a Redis server and its user, and the check of it on a new connection.

The check runs each command once, on scratch keys. It does not ask INFO or ACL, which hosts often
forbid, and only an outright refusal counts against a server.
"""

import hashlib
import re

from redis import exceptions
from redis.asyncio import Connection

from proteus_bot.store.base import StoreError

LEAST_VERSION = (6, 2)

# A harmless use of every command that the store runs. `$` stands for the stem of the scratch keys.
# A deletion goes first, so that a full Redis runs the rest, and another last, to leave nothing.
_TRIALS = (
    "DEL $hash $list $set",
    "EXISTS $hash",
    "HDEL $hash a",
    "HEXISTS $hash a",
    "HGET $hash a",
    "HGETALL $hash",
    "HINCRBY $hash a 1",
    "HMGET $hash a",
    "HSET $hash a 1",
    "HSTRLEN $hash a",
    "LRANGE $list 0 0",
    "PUBLISH $channel a",
    "RPUSH $list a",
    "SADD $set a",
    "SISMEMBER $set a",
    "SMEMBERS $set",
    "SREM $set a",
    "ZADD $zset XX LT 0 a",  # LT is what needs 6.2
    "ZCARD $zset",
    "ZRANGE $zset 0 0",
    "ZRANGEBYLEX $zset - +",
    "ZRANGEBYSCORE $zset 0 0",
    "ZREM $zset a",
    "ZREMRANGEBYSCORE $zset 0 0",
    "ZREVRANGEBYLEX $zset + -",
    "ZSCAN $zset 0",
    "ZSCORE $zset a",
    "TIME",
    "UNLINK $hash $list $set",
)
_TRIED = [trial.split()[0].lower() for trial in _TRIALS]
COMMANDS = sorted(["evalsha", "script|load", "subscribe", *_TRIED])

# Not a `Script`: those stop at their first refusal, and this one is to find them all.
_TRY_EACH = """
local errors = {}
for i, trial in ipairs(ARGV) do
  local words = {}
  for word in string.gmatch(trial, '%S+') do words[#words + 1] = word end
  local reply = redis.pcall(unpack(words))
  errors[i] = type(reply) == 'table' and reply.err or ''
end
return errors
"""
_SHA = hashlib.sha1(_TRY_EACH.encode(), usedforsecurity=False).hexdigest()

# Inside a script a refusal has no code, and its words differ between versions.
_DENIED = re.compile(r"no permissions|user executing the script|ACL failure", re.IGNORECASE)
_UNKNOWN = re.compile(r"unknown (\w+ )?(sub)?command", re.IGNORECASE)
_ABOUT_A_NAME = re.compile(r"(?:access|publish to) .*\b(key|channel)")


class Unfit(StoreError):
    """The server or its user lacks something that the store needs."""


async def subscribe_and_check(
    commands: Connection, messages: Connection, prefix: str, channel: str, place: str
) -> None:
    """Subscribes `messages`, and raises `Unfit` with all that is lacking. Two round trips."""
    await messages.send_command("SUBSCRIBE", channel)
    replies = {"subscribe": await _reply(messages)}
    trials = [trial.replace("$", f"{prefix}check:") for trial in _TRIALS]
    batch = [("SCRIPT", "LOAD", _TRY_EACH), ("EVALSHA", _SHA, "1", prefix, *trials)]
    await commands.send_packed_command(commands.pack_commands(batch))
    replies |= {name: await _reply(commands) for name in ("script|load", "evalsha")}

    failed = {name: reply for name, reply in replies.items() if isinstance(reply, Exception)}
    errors = {name: str(error) for name, error in failed.items()}
    if isinstance(tried := replies["evalsha"], list):
        errors |= {name: text.decode() for name, text in zip(_TRIED, tried, strict=True)}
    lack = _lack(errors, prefix, is_whole="evalsha" not in failed)
    is_old = "syntax error" in errors.get("zadd", "")
    if lack or is_old:
        version = await _old_version(commands)
        raise Unfit(f"{place} {_too_old(version) if version or is_old else lack}")
    for error in failed.values():
        raise error


def denial_in(error: BaseException | None) -> str | None:
    """The words of an ACL's refusal, which redis-py's discovery wraps in errors of its own."""
    while error is not None:
        if _DENIED.search(str(error)):
            return str(error)
        error = error.__cause__ or error.__context__
    return None


async def _reply(connection: Connection) -> object:
    try:
        return await connection.read_response()
    except exceptions.ResponseError as error:
        return error


def _lack(errors: dict[str, str], prefix: str, *, is_whole: bool) -> str | None:
    """What the errors show to be missing, and the remedy. `is_whole` if the trials have run."""
    if unknown := sorted(name for name, text in errors.items() if _UNKNOWN.search(text)):
        return (
            f"lacks commands that the bot needs: {', '.join(unknown)}. "
            "Remove their `rename-command` lines, or use a server that has them."
        )
    patterns = {"key": f"~{prefix}*", "channel": f"&{prefix}*"}
    rules = set()
    for name, text in errors.items():
        if _DENIED.search(text):
            about = _ABOUT_A_NAME.search(text)
            rules.add(patterns[about[1]] if about else f"+{name}")
    if not rules:
        return None
    lack = f"denies this user what the bot needs: {' '.join(sorted(rules))}."
    if is_whole:
        return f"{lack} Add that to the user's ACL."
    every = " ".join([*patterns.values(), *(f"+{name}" for name in COMMANDS)])
    return f"{lack} That may hide more, so see that the user's ACL has all of: {every}"


async def _old_version(commands: Connection) -> str | None:
    """The server's version, if it tells it and it is too old."""
    await commands.send_command("INFO", "server")
    found = re.search(r"redis_version:((\d+)\.(\d+)[\d.]*)", str(await _reply(commands)))
    return found[1] if found and (int(found[2]), int(found[3])) < LEAST_VERSION else None


def _too_old(version: str | None) -> str:
    found = f"is version {version}" if version else "is too old (it has no `ZADD LT`)"
    least = ".".join(map(str, LEAST_VERSION))
    return f"{found}, and the bot needs {least} or later. Upgrade it."
