"""What the bot says unprompted, such as a reminder or a goal's report."""

from dataclasses import dataclass

from proteus_bot.agent.history import Turn
from proteus_bot.chat import Chat, User
from proteus_bot.conversation.state import Conversation
from proteus_bot.llm import Message
from proteus_bot.messaging.channel import Reply
from proteus_bot.messaging.entries import AddTurns, post_to
from proteus_bot.messaging.outbox import Outbox
from proteus_bot.messaging.topics import Topics
from proteus_bot.sessions.held import HeldSession
from proteus_bot.store import SessionStore

_UNPROMPTED = "[Nobody wrote, and you spoke on your own. {occasion}]"
_UNANSWERED_KEPT = 20


@dataclass(frozen=True)
class Announcer:
    """Lets another session speak in a conversation."""

    store: SessionStore
    outbox: Outbox

    def announce(
        self, session: HeldSession, chat: Chat, reply: Reply, occasion: str, asker: User
    ) -> None:
        """Stages a message, and its place in the history, for a reply to build on."""
        entry = unprompted(reply.text, occasion)
        session.stage(post_to(chat, entry), Topics(self.store, chat).listing())
        self.outbox.say(session, chat, reply, "notice", asker)


def unprompted(text: str, occasion: str) -> AddTurns:
    cause = Message("user", _UNPROMPTED.format(occasion=occasion), tag="unprompted")
    return AddTurns([[cause, Message.assistant(text)]])


def add_turns(conversation: Conversation, entry: AddTurns) -> None:
    if entry.come_first:
        conversation.replace([*entry.turns, *conversation.turns])
        return
    turns = [*conversation.turns, *entry.turns]
    # Only an answered message makes room in the history, and a daily reminder may never get one.
    latest = turns[-_UNANSWERED_KEPT - 1 :]
    if sum(map(is_unprompted, latest)) > _UNANSWERED_KEPT:
        del turns[-_UNANSWERED_KEPT - 1]
        conversation.replace(turns)
    else:
        for turn in entry.turns:
            conversation.append(turn)


def is_unprompted(turn: Turn) -> bool:
    return turn[0].tag == "unprompted"
