"""The chats and users of work that the bot does on its own."""

from proteus_bot.agent import Chat, User

NOWHERE = Chat("nowhere", channel="none")
"""For work that has no chat. No channel serves it, so nobody can be asked there."""


def as_chat(chat: Chat | int, topic: int | None = None) -> Chat:
    """A number is a Telegram chat's id."""
    return Chat(chat, topic, is_group=chat < 0) if isinstance(chat, int) else chat


def is_authors_code(user: User) -> bool:
    """A job or an attention rule: no person, so it has no access to lose and presses no button."""
    return str(user.id).startswith(("job:", "rule:"))
