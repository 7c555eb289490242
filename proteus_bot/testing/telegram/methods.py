"""The bot's side: the methods of the Bot API, each a function of the call's parameters."""

import re
from functools import partial

from proteus_bot.testing.telegram.content import read_caption, read_keyboard, read_text
from proteus_bot.testing.telegram.extras import ExtraMethods
from proteus_bot.testing.telegram.faults import FloodControl
from proteus_bot.testing.telegram.forums import ForumMethods
from proteus_bot.testing.telegram.keyboards import check_keys, has_reply_markup
from proteus_bot.testing.telegram.members import MemberMethods
from proteus_bot.testing.telegram.payments.checkout import Ledger
from proteus_bot.testing.telegram.payments.methods import PaymentMethods
from proteus_bot.testing.telegram.placing import check_open, reply_target, topic_of
from proteus_bot.testing.telegram.records import (
    QUERY_IS_TOO_OLD,
    ChatMessage,
    Draft,
    Json,
    Method,
    Refusal,
    bad_request,
)
from proteus_bot.testing.telegram.webhook import Webhook
from proteus_bot.testing.telegram.world import Room, World

_PRESS_LIFETIME = 15
_MAX_ANSWER_LENGTH = 200
_ACTION = re.compile(
    r"typing|choose_sticker|find_location|upload_(photo|document)"
    r"|(record|upload)_(video|voice|video_note)"
)
_NOT_MODIFIED = (
    "message is not modified: specified new message content and reply markup are exactly the same"
    " as a current content and reply markup of the message"
)
_WEBHOOK_IS_ACTIVE = (
    "Conflict: can't use getUpdates method while webhook is active;"
    " use deleteWebhook to delete the webhook first"
)


class Methods:
    def __init__(
        self, world: World, ledger: Ledger, webhook: Webhook, flood: FloodControl, *, keep: bool
    ) -> None:
        self._world = world
        self._webhook = webhook
        self._flood = flood
        self._keep_frames = keep
        methods: dict[str, Method] = {
            "getMe": self.get_me,
            "getUpdates": self.get_updates,
            "setWebhook": webhook.set,
            "deleteWebhook": lambda params: webhook.set({**params, "url": ""}),
            "getWebhookInfo": lambda params: webhook.info(),
            "sendMessage": self.send_message,
            "sendPhoto": partial(self.send_message, kind="photo"),
            "sendDocument": partial(self.send_message, kind="document"),
            "sendVoice": partial(self.send_message, kind="voice"),
            "sendAudio": partial(self.send_message, kind="audio"),
            "sendVideo": partial(self.send_message, kind="video"),
            "sendMessageDraft": self.send_draft,
            "sendChatAction": self.send_action,
            "editMessageText": self.edit_text,
            "editMessageCaption": self.edit_caption,
            "editMessageReplyMarkup": self.edit_keyboard,
            "deleteMessage": self.delete_message,
            "answerCallbackQuery": self.answer_press,
            "getFile": lambda params: world.files.locate(params.get("file_id", "")),
            "getChat": lambda params: self._world.room_of(params).info,
            "setMyCommands": world.menus.set,
            "getMyCommands": world.menus.get,
            "deleteMyCommands": lambda params: world.menus.set({**params, "commands": []}),
            **ExtraMethods(world, self._send).by_name,
            **ForumMethods(world, flood).by_name,
            **MemberMethods(world).by_name,
            **PaymentMethods(ledger, self._send).by_name,
        }
        self.by_name = {name.lower(): method for name, method in methods.items()}

    def get_me(self, params: Json) -> Json:
        return self._world.bot.to_json() | {
            "can_join_groups": True,
            "can_read_all_group_messages": not self._world.privacy_mode,
            "supports_inline_queries": False,
        }

    async def get_updates(self, params: Json) -> list[Json]:
        if self._webhook.url:
            raise Refusal(409, _WEBHOOK_IS_ACTIVE)
        updates = self._world.updates
        updates.allow(params.get("allowed_updates"))
        updates.confirm(int(params.get("offset") or 0))
        return await updates.poll(int(params.get("limit") or 100), int(params.get("timeout") or 0))

    def send_message(self, params: Json, kind: str | None = None) -> Json:
        room = self._world.room_of(params)
        text, entities = read_caption(params) if kind else read_text(params)
        message = ChatMessage(
            id=0,
            sender=self._world.bot,
            text=text,
            entities=entities,
            keyboard=read_keyboard(params),
            file=self._world.files.accept(kind, params) if kind else None,
            params=params,
        )
        return self._send(room, message)

    def send_draft(self, params: Json) -> bool:
        room = self._world.room_of(params)
        if room.info["type"] != "private":
            raise bad_request("TEXTDRAFT_PEER_INVALID")
        if not (draft_id := int(params.get("draft_id") or 0)):
            raise bad_request("RANDOM_ID_INVALID")
        text, entities = read_text(params, may_be_empty=True)
        draft = Draft(draft_id, text, entities, bool(params.get("can_stop")), self._world.now())
        thread_id = topic_of(room, params)
        self._flood.admit(room.id, is_message=False)
        for feed in room.feeds(thread_id):
            feed.draft = draft
            if self._keep_frames:
                feed.drafts.append(draft)
        self._world.touch(room, thread_id)
        return True

    def send_action(self, params: Json) -> bool:
        room = self._world.room_of(params)
        if room.is_direct_messages:
            raise bad_request("chat actions can't be sent to channel direct messages chats")
        if not _ACTION.fullmatch(params.get("action", "")):
            raise bad_request("wrong parameter action in request")
        thread_id = topic_of(room, params)
        self._flood.admit(room.id, is_message=False)
        if self._keep_frames:
            for feed in room.feeds(thread_id):
                feed.actions.append(params["action"])
        self._world.touch(room, thread_id)
        return True

    def edit_text(self, params: Json) -> Json:
        room, message = self._own_message(params)
        if message.file or not message.text:
            raise bad_request("there is no text in the message to edit")
        return self._edit(room, message, params, *read_text(params))

    def edit_caption(self, params: Json) -> Json:
        room, message = self._own_message(params)
        if not message.file:
            raise bad_request("there is no caption in the message to edit")
        return self._edit(room, message, params, *read_caption(params))

    def edit_keyboard(self, params: Json) -> Json:
        room, message = self._own_message(params)
        return self._edit(room, message, params, message.text, message.entities)

    def delete_message(self, params: Json) -> bool:
        room = self._world.room_of(params)
        message = room.find(int(params.get("message_id") or 0))
        if message is None:
            raise bad_request("message to delete not found")
        bot = self._world.bot
        if room.id < 0 and message.sender is not bot and bot.id not in room.admins:
            raise bad_request("message can't be deleted")
        self._world.delete(room, message)
        return True

    def answer_press(self, params: Json) -> bool:
        text = params.get("text") or ""
        if len(text) > _MAX_ANSWER_LENGTH:
            raise bad_request("MESSAGE_TOO_LONG")
        press = self._world.presses.pop(str(params.get("callback_query_id")), None)
        if press is None or self._world.now() > press.at + _PRESS_LIFETIME:
            raise bad_request(QUERY_IS_TOO_OLD)
        press.is_answered, press.text, press.is_alert = True, text, bool(params.get("show_alert"))
        self._world.touch(press.room)
        return True

    def _send(self, room: Room, message: ChatMessage) -> Json:
        check_keys(message.params, is_private=room.id > 0)
        message.reply_to = reply_to = reply_target(room, message.params)
        message.thread_id = topic_of(room, message.params)
        if reply_to and not message.thread_id:
            message.thread_id = reply_to.thread_id
        check_open(self._world, room, message)
        if not _continues_album(room, message):
            self._flood.admit(room.id, is_message=True)
        return self._world.post(room, message).to_json()

    def _own_message(self, params: Json) -> tuple[Room, ChatMessage]:
        room = self._world.room_of(params)
        message = room.find(int(params.get("message_id") or 0))
        if message is None:
            raise bad_request("message to edit not found")
        if has_reply_markup(params):
            raise bad_request("inline keyboard expected")
        if message.sender is not self._world.bot or has_reply_markup(message.params):
            raise bad_request("message can't be edited")
        return room, message

    def _edit(
        self, room: Room, message: ChatMessage, params: Json, text: str, entities: list[Json]
    ) -> Json:
        keyboard = read_keyboard(params)  # an edit that names no keyboard removes it
        self._flood.admit(room.id, is_message=True)
        if (text, entities, keyboard) == (message.text, message.entities, message.keyboard):
            raise bad_request(_NOT_MODIFIED)
        message.text, message.entities, message.keyboard = text, entities, keyboard
        message.params = params
        self._world.mark_edited(room, message)
        return message.to_json()


def _continues_album(room: Room, message: ChatMessage) -> bool:
    """An album meets the flood limits once, so that it is never refused halfway."""
    album, last = message.fields.get("media_group_id"), room.find(room.last_message_id)
    return bool(album and last and last.fields.get("media_group_id") == album)
