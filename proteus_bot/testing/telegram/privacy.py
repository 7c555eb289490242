"""Privacy mode: which of a group's messages Telegram keeps from a bot that is no admin there."""

import warnings

from proteus_bot.testing.telegram.records import ChatMessage
from proteus_bot.testing.telegram.world import Room, World

_CONTENT = {
    *("animation", "audio", "checklist", "contact", "dice", "document", "game", "location"),
    *("paid_media", "photo", "poll", "rich_message", "sticker", "story", "venue", "video"),
    *("video_note", "voice"),
}


class PrivacyModeWarning(UserWarning):
    """A test has given the bot a message that a new bot would not get."""


def reaches_bot(world: World, room: Room, message: ChatMessage) -> bool:
    if world.privacy_mode is False or not _is_private_to_the_group(world, room, message):
        return True
    if world.privacy_mode is None and not world.has_warned:
        world.has_warned = True
        _warn(message)
    return world.privacy_mode is None


def _is_private_to_the_group(world: World, room: Room, message: ChatMessage) -> bool:
    bot = world.bot
    if room.id > 0 or room.is_direct_messages or bot.id in room.admins:
        return False
    if message.reply_to and message.reply_to.sender is bot:
        return False
    if message.text.startswith("/"):
        if addressee := message.text.split()[0].partition("@")[2]:
            return addressee.lower() != str(bot.username).lower()
        return room.last_bot is not bot
    return bool(message.text or _CONTENT & message.fields.keys())  # or it is a service message


def _warn(message: ChatMessage) -> None:
    warning = PrivacyModeWarning(
        f"In privacy mode, which is on for a new bot, {message.text[:40]!r} may never reach it. "
        "Pass privacy_mode=True to test that. If you have turned the mode off at @BotFather, pass "
        "privacy_mode=False. If the bot is an admin, pass group(admins=[telegram.bot])."
    )
    try:
        warnings.warn(warning, stacklevel=1)
    except PrivacyModeWarning:  # even with -W error, only privacy_mode=True fails a test
        warnings.showwarning(warning, PrivacyModeWarning, __file__, 0)
