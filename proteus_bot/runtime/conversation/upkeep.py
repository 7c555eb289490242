"""What happens to a conversation as a whole: it is begun afresh, erased, or moved."""

from dataclasses import replace

from proteus_bot.agent import Chat
from proteus_bot.runtime.access import Access
from proteus_bot.runtime.channel import Reply
from proteus_bot.runtime.conversation.state import Conversation, State
from proteus_bot.runtime.facts import FACTS
from proteus_bot.runtime.inbox import Control, Moved, Recollection, post_to
from proteus_bot.runtime.records import chat_scope, erase_chat, scan_all
from proteus_bot.runtime.services import Runtime
from proteus_bot.store import Put

_TOPICS = "topic/"
_MOVED_WITH_A_CHAT = (FACTS,)


def note_topic(conversation: Conversation, chat: Chat) -> None:
    """Lists a private chat's conversations, so that `/forget` finds them all."""
    if chat.topic is not None and not chat.is_group and not conversation.hold.lease.history:
        conversation.hold.staged.puts.append(Put(chat_scope(chat), f"{_TOPICS}{chat.topic}", b"1"))


def clear(conversation: Conversation) -> None:
    conversation.replace([])
    conversation.state = State(suspended=conversation.state.suspended)


async def control(runtime: Runtime, conversation: Conversation, entry: Control) -> None:
    texts, origin = runtime.texts, entry.origin
    match entry.action:
        case "stop":
            answer = "" if conversation.state.was_stopped else texts.nothing_to_stop
        case "new":
            answer = texts.new_conversation
        case "forget":
            await _forget(runtime, conversation, entry)
            answer = texts.forgotten
        case "erase":
            await _erase_records(runtime, conversation, origin.chat)
            answer = ""
    if entry.action != "stop":
        clear(conversation)
    conversation.state.was_stopped = False
    if answer or origin.receipt:
        runtime.say(conversation.hold, origin.chat, Reply(answer, to=origin))


async def _forget(runtime: Runtime, conversation: Conversation, entry: Control) -> None:
    chat = entry.origin.chat
    listed = [key async for key, _ in scan_all(runtime.store, chat_scope(chat), _TOPICS)]
    others = {None, *(int(key.removeprefix(_TOPICS)) for key in listed)} - {chat.topic}
    await _erase_records(runtime, conversation, chat)
    for topic in others:
        there = replace(chat, topic=topic)
        erase = Control(replace(entry.origin, chat=there, receipt=None), "erase")
        conversation.hold.staged.posts.append(post_to(there, erase))


async def _erase_records(runtime: Runtime, conversation: Conversation, chat: Chat) -> None:
    writes = await erase_chat(runtime.store, chat)
    conversation.hold.staged.erase_scopes += writes.erase_scopes
    conversation.hold.staged.puts += writes.puts


async def move(runtime: Runtime, conversation: Conversation, moved: Moved) -> None:
    old, new = chat_scope(moved.old), chat_scope(moved.new)
    records = [r for p in _MOVED_WITH_A_CHAT async for r in scan_all(runtime.store, old, p)]
    staged = conversation.hold.staged
    staged.puts.append(Access.moved(moved.old, moved.new))
    for key, value in records:
        staged.puts += [Put(new, key, value), Put(old, key, None)]
    if conversation.turns:
        staged.posts.append(post_to(moved.new, Recollection(conversation.turns, come_first=True)))
    clear(conversation)


def recollect(conversation: Conversation, entry: Recollection) -> None:
    if entry.come_first:
        conversation.replace([*entry.turns, *conversation.turns])
    else:
        conversation.replace([*conversation.turns, *entry.turns])
