"""Reply keyboards: the keys that a person is shown in place of the letters."""

import re

from proteus_bot.testing.telegram.records import ChatMessage, Json, User, bad_request

_ONLY_IN_PRIVATE = {
    "request_contact": "phone number",
    "request_location": "location",
    "request_users": "users",
    "request_chat": "chats",
}


def read_keys(params: Json) -> list[list[Json]]:
    """The rows of a call's reply keyboard. A key may be given as its bare label."""
    rows = (params.get("reply_markup") or {}).get("keyboard") or []
    if not all(isinstance(row, list) for row in rows):
        raise bad_request('field "keyboard" of the ReplyKeyboardMarkup must be an Array of Arrays')
    return [[{"text": k} if isinstance(k, str) else k for k in row] for row in rows if row]


def check_keys(params: Json, *, is_private: bool) -> None:
    for key in (key for row in read_keys(params) for key in row):
        if "text" not in key:
            raise bad_request("can't parse keyboard button: Can't find field \"text\"")
        for request, what in _ONLY_IN_PRIVATE.items():
            if key.get(request) and not is_private:
                raise bad_request(f"{what} can be requested in private chats only")


def has_reply_markup(params: Json) -> bool:
    """Whether the call shows or removes a reply keyboard, or forces a reply."""
    return _changes_keys(params) or bool((params.get("reply_markup") or {}).get("force_reply"))


def keyboard_message(transcript: list[ChatMessage], user: User) -> ChatMessage | None:
    """The message that last gave this person keys or took them away. Deleted, it leaves none."""
    for message in reversed(transcript):
        if _changes_keys(message.params) and _is_for(message, user):
            return None if message.deleted else message
    return None


def forced_reply(transcript: list[ChatMessage], user: User) -> ChatMessage | None:
    """The message that this person's app would reply to, as they have not written since."""
    for message in reversed(transcript):
        if message.sender.id == user.id:
            break
        is_forced = (message.params.get("reply_markup") or {}).get("force_reply")
        if is_forced and not message.deleted and _is_for(message, user):
            return message
    return None


def _changes_keys(params: Json) -> bool:
    return bool(read_keys(params) or (params.get("reply_markup") or {}).get("remove_keyboard"))


def _is_for(message: ChatMessage, user: User) -> bool:
    if message.fields["chat"]["id"] > 0 or not message.params["reply_markup"].get("selective"):
        return True
    mentioned = {entity["user"]["id"] for entity in message.entities if "user" in entity}
    if message.reply_to:
        mentioned.add(message.reply_to.sender.id)
    usernames = re.findall(r"@(\w+)", message.text.lower())
    return user.id in mentioned or (user.username or "").lower() in usernames
