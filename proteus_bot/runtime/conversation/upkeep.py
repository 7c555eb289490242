"""What happens to a conversation as a whole: it is begun afresh, erased, or moved."""

from dataclasses import replace

from proteus_bot.agent import Chat
from proteus_bot.llm import Message
from proteus_bot.runtime.access import Access
from proteus_bot.runtime.channel import Reply
from proteus_bot.runtime.conversation.state import Conversation, State
from proteus_bot.runtime.facts import FACTS
from proteus_bot.runtime.followers import followers
from proteus_bot.runtime.hold import Hold
from proteus_bot.runtime.inbox import ENTRY, Control, Moved, Recollection, post_to
from proteus_bot.runtime.outbox import SENT
from proteus_bot.runtime.records import chat_scope, erase_chat, scan_all
from proteus_bot.runtime.services import Runtime
from proteus_bot.store import Post, Put

_TOPICS = "topic/"
_MOVED_WITH_A_CHAT = (FACTS,)
_CLOSING_SECONDS = 300
_UNPROMPTED = "[Nobody wrote, and you spoke on your own. "
_UNANSWERED_KEPT = 20


def note_topic(conversation: Conversation, chat: Chat) -> None:
    """Lists a private chat's conversations, so that `/forget` finds them all."""
    if not conversation.hold.lease.history:
        _list_topic(conversation.hold, chat)


def _list_topic(hold: Hold, chat: Chat) -> None:
    if chat.topic is not None and not chat.is_group:
        hold.staged.puts.append(Put(chat_scope(chat), f"{_TOPICS}{chat.topic}", b"1"))


def announce(runtime: Runtime, hold: Hold, chat: Chat, reply: Reply, occasion: str) -> None:
    """From another session: sends a message, and adds it to the history for a reply to build on."""
    turn = [Message.user(f"{_UNPROMPTED}{occasion}]"), Message.assistant(reply.text)]
    hold.staged.posts.append(post_to(chat, Recollection([turn])))
    _list_topic(hold, chat)
    runtime.say(hold, chat, reply)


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
    woken = [Post(session, b"") for session in await followers(runtime.store, chat)]
    writes = await erase_chat(runtime.store, chat)
    # Goals and other topics withdraw their cards later, and need the messages' ids to edit them.
    sent = scan_all(runtime.store, chat_scope(chat), SENT)
    writes.puts += [Put(chat_scope(chat), key, id_, _CLOSING_SECONDS) async for key, id_ in sent]
    conversation.hold.staged.posts += woken
    conversation.hold.staged.erase_scopes += writes.erase_scopes
    conversation.hold.staged.puts += writes.puts


async def move(runtime: Runtime, conversation: Conversation, moved: Moved) -> None:
    old, new = chat_scope(moved.old), chat_scope(moved.new)
    records = [r for p in _MOVED_WITH_A_CHAT async for r in scan_all(runtime.store, old, p)]
    told = [Post(one, ENTRY.encode(moved)) for one in await followers(runtime.store, moved.old)]
    staged = conversation.hold.staged
    staged.posts += told
    staged.puts.append(Access.moved(moved.old, moved.new))
    for key, value in records:
        staged.puts += [Put(new, key, value), Put(old, key, None)]
    if turns := conversation.turns:
        # What a job or a goal says to the old id after the upgrade is news, and not the past.
        is_past = not all(map(_is_unprompted, turns))
        staged.posts.append(post_to(moved.new, Recollection(turns, come_first=is_past)))
    clear(conversation)


def recollect(conversation: Conversation, entry: Recollection) -> None:
    if entry.come_first:
        conversation.replace([*entry.turns, *conversation.turns])
        return
    turns = [*conversation.turns, *entry.turns]
    # Only an answered message makes room in the history, and a daily reminder may never get one.
    latest = turns[-_UNANSWERED_KEPT - 1 :]
    if sum(map(_is_unprompted, latest)) > _UNANSWERED_KEPT:
        del turns[-_UNANSWERED_KEPT - 1]
    conversation.replace(turns)


def _is_unprompted(turn: list[Message]) -> bool:
    return turn[0].text.startswith(_UNPROMPTED)
