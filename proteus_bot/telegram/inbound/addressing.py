"""Whether a message is meant for this bot."""

import re
from dataclasses import dataclass

from proteus_bot.telegram import rich
from proteus_bot.telegram.types import Me, Message

_MENTION = re.compile(r"(?<!\w)@(\w+)")


@dataclass(frozen=True, slots=True)
class Command:
    name: str
    argument: str
    names_me: bool
    names_another: bool


def command_in(message: Message, me: Me) -> Command | None:
    if message.is_forward:  # someone else's words are no order
        return None
    for entity, text in message.spans("bot_command"):
        if entity.offset == 0:
            name, _, bot = text[1:].partition("@")
            names_me = me.is_called(bot)
            argument = message.words[len(text) :].strip()
            return Command(name.lower(), argument, names_me, bool(bot) and not names_me)
    return None


def is_channels_business(message: Message) -> bool:
    """In a channel's direct messages: what its admins write, and posts suggested to them."""
    if (topic := message.direct_messages_topic) is None:
        return message.chat.is_direct_messages
    if message.sender_chat or "suggested_post_info" in message.extra:
        return True
    return bool(topic.user and message.sender and topic.user.id != message.sender.id)


def is_addressed(message: Message, me: Me, command: Command | None, is_known: bool) -> bool:
    if command and command.names_another:
        return False
    if not message.place.is_group or (command and (is_known or command.names_me)):
        return True
    if (target := message.replied_to) and target.sender and target.sender.id == me.id:
        return True
    if blocks := message.extra.get("rich_message"):
        users = (o["user"]["id"] for o in rich.objects(blocks) if o.get("type") == "text_mention")
        return me.id in users or any(map(me.is_called, _MENTION.findall(rich.flatten(blocks))))
    return any(
        entity.user.id == me.id if entity.user else me.is_called(text[1:])
        for entity, text in message.spans("mention", "text_mention")
    )
