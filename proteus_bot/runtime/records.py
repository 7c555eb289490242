"""Where records live. All that belongs to one chat is in one scope, or is indexed there."""

import secrets
from collections.abc import AsyncIterator

from proteus_bot.agent import Chat
from proteus_bot.store import Put, SessionStore, Writes

DAY = 86_400.0
_ELSEWHERE = "elsewhere/"
_PAGE = 500


def chat_scope(chat: Chat) -> str:
    return f"chat:{chat.key}"


def key_by_time(now: float) -> str:
    return f"{round(now * 1e6):014x}{secrets.token_hex(3)}"


def put_for_chat(writes: Writes, chat: Chat | None, put: Put) -> None:
    """Writes a record outside the chat's scope, such that `erase_chat` still finds it."""
    writes.puts.append(put)
    if chat:
        index = f"{_ELSEWHERE}{put.scope}/{put.key}"
        writes.puts.append(Put(chat_scope(chat), index, b"1", put.lifetime))


async def scan_all(
    store: SessionStore, scope: str, prefix: str = "", *, reverse: bool = False
) -> AsyncIterator[tuple[str, bytes]]:
    after = None
    while True:
        page = await store.scan(scope, prefix=prefix, after=after, limit=_PAGE, reverse=reverse)
        for record in page:
            yield record
        if len(page) < _PAGE:
            return
        after = page[-1][0]


async def erase_chat(store: SessionStore, chat: Chat) -> Writes:
    writes = Writes(erase_scopes=[chat_scope(chat)])
    async for index, _ in scan_all(store, chat_scope(chat), _ELSEWHERE):
        scope, _, key = index.removeprefix(_ELSEWHERE).partition("/")
        writes.puts.append(Put(scope, key, None))
    return writes
