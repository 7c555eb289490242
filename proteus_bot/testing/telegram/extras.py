"""The rarer methods: albums, copies, places, contacts, dice, pins, reactions."""

from collections.abc import Callable
from functools import partial

from proteus_bot.testing.telegram.content import read_caption, read_keyboard
from proteus_bot.testing.telegram.records import ChatMessage, Json, Method, bad_request, present
from proteus_bot.testing.telegram.world import Room, World

_MAX_ALBUM = 10
_COPIED = ("sticker", "video_note", "venue", "location", "contact", "poll", "dice", "rich_message")
_DICE_FACES = {"🎲": 6, "🎯": 6, "🎳": 6, "🏀": 5, "⚽": 5, "🎰": 64}


class ExtraMethods:
    """`send` puts a message of the bot's in a chat, as the call's parameters say."""

    def __init__(self, world: World, send: Callable[[Room, ChatMessage], Json]) -> None:
        self._world, self._send = world, send
        self.by_name: dict[str, Method] = {
            "sendMediaGroup": self.send_album,
            "copyMessage": self.copy_message,
            "sendLocation": self.send_location,
            "sendContact": self.send_contact,
            "sendDice": self.send_dice,
            "setMessageReaction": self.react,
            "pinChatMessage": partial(self.pin, is_pinned=True),
            "unpinChatMessage": partial(self.pin, is_pinned=False),
        }

    def send_album(self, params: Json) -> list[Json]:
        world = self._world
        room, media = world.room_of(params), params["media"]
        _check_album([item["type"] for item in media])
        fields = {"media_group_id": str(next(world.ids))} if len(media) > 1 else {}
        common = {name: value for name, value in params.items() if name != "reply_markup"}
        messages = [  # all are read before one is sent
            ChatMessage(
                0,
                world.bot,
                *read_caption(item),
                file=world.files.accept(item["type"], {**params, item["type"]: item["media"]}),
                params=common,
                fields=fields,
            )
            for item in media
        ]
        return [self._send(room, message) for message in messages]

    def copy_message(self, params: Json) -> Json:
        world = self._world
        room, source = world.room_of(params), world.rooms.get(params.get("from_chat_id", 0))
        if source is None or source.id < 0:  # a person who blocks the bot has still written to it
            source = world.room_of({"chat_id": params.get("from_chat_id")})
        if (original := source.find(int(params.get("message_id") or 0))) is None:
            raise bad_request("message to copy not found")
        fields = {kind: original.fields[kind] for kind in _COPIED if kind in original.fields}
        if not (original.text or original.file or fields) or original.invoice:
            raise bad_request("the message can't be copied")
        text, entities = original.text, original.entities
        if original.file and "caption" in params:
            text, entities = read_caption(params)
        keyboard, file = read_keyboard(params), original.file
        copy = ChatMessage(
            0, world.bot, text, entities, keyboard, file, params=params, fields=fields
        )
        return {"message_id": self._send(room, copy)["message_id"]}

    def send_location(self, params: Json) -> Json:
        latitude, longitude = float(params["latitude"]), float(params["longitude"])
        if not (abs(latitude) <= 90 and abs(longitude) <= 180):
            raise bad_request("wrong location specified")
        return self._send_fields(params, location={"latitude": latitude, "longitude": longitude})

    def send_contact(self, params: Json) -> Json:
        contact = {name: str(params[name]) for name in ("phone_number", "first_name")}
        contact |= present(last_name=params.get("last_name"))
        return self._send_fields(params, contact=contact)

    def send_dice(self, params: Json) -> Json:
        """It always shows its highest value, so that a test can be repeated."""
        emoji = params.get("emoji") or "🎲"
        if emoji not in _DICE_FACES:
            raise bad_request("EMOTICON_INVALID")
        return self._send_fields(params, dice={"emoji": emoji, "value": _DICE_FACES[emoji]})

    def react(self, params: Json) -> bool:
        room, message = self._message(params, "react")
        reactions = [r.get("emoji") or r["custom_emoji_id"] for r in params.get("reaction") or []]
        if len(reactions) > 1:
            raise bad_request("REACTIONS_TOO_MANY")
        message.reaction = reactions[0] if reactions else None
        self._world.touch(room, message.thread_id)
        return True

    def pin(self, params: Json, *, is_pinned: bool) -> bool:
        if not is_pinned and not params.get("message_id"):
            pinned = [m.id for m in self._world.room_of(params).messages.values() if m.pinned]
            params = {**params, "message_id": max(pinned, default=0)}
        room, message = self._message(params, "pin" if is_pinned else "unpin")
        if room.id < 0 and self._world.bot.id not in room.admins:
            raise bad_request("not enough rights to manage pinned messages in the chat")
        message.pinned = is_pinned
        self._world.touch(room, message.thread_id)
        return True

    def _message(self, params: Json, verb: str) -> tuple[Room, ChatMessage]:
        room = self._world.room_of(params)
        message = room.find(int(params.get("message_id") or 0))
        if message is None:
            raise bad_request(f"message to {verb} not found")
        return room, message

    def _send_fields(self, params: Json, **fields: Json) -> Json:
        room, keyboard = self._world.room_of(params), read_keyboard(params)
        return self._send(
            room,
            ChatMessage(0, self._world.bot, "", keyboard=keyboard, params=params, fields=fields),
        )


def _check_album(kinds: list[str]) -> None:
    if not kinds:
        raise bad_request("there are no messages to send")
    if len(kinds) > _MAX_ALBUM:
        raise bad_request("too many messages to send as an album")
    for kind in kinds:
        if kind not in ("photo", "video", "document", "audio"):
            raise bad_request(
                f"can't parse InputMedia: type \"{kind}\" can't be used in sendMediaGroup"
            )
        if kind in ("document", "audio") and len(set(kinds)) > 1:
            raise bad_request(f"{kind} can't be mixed with other media types")
