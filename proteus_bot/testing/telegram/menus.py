"""The bot's menus of commands, one for each scope and language, and which one a person sees."""

import re

from proteus_bot.testing.telegram.records import Json, User, bad_request

_MAX_COMMANDS = 100
_COMMAND = re.compile(r"[a-z0-9_]{1,32}")
_SCOPE_IDS = {
    "default": (),
    "all_private_chats": (),
    "all_group_chats": (),
    "all_chat_administrators": (),
    "chat": ("chat_id",),
    "chat_administrators": ("chat_id",),
    "chat_member": ("chat_id", "user_id"),
}

_Scope = tuple[str | int, ...]  # its type, then its ids


class Menus:
    def __init__(self) -> None:
        self._menus: dict[tuple[_Scope, str], list[Json]] = {}

    def get(self, params: Json) -> list[Json]:
        """Serves `getMyCommands`, which falls back to no other scope or language."""
        return self._menus.get(_key(params), [])

    def set(self, params: Json) -> bool:
        commands = params["commands"]
        if len(commands) > _MAX_COMMANDS:
            raise bad_request("BOT_COMMANDS_TOO_MUCH")
        for command in commands:
            if not _COMMAND.fullmatch(command["command"].removeprefix("/")):
                raise bad_request("BOT_COMMAND_INVALID")
            if not 0 < len(command["description"].strip()) <= 256:
                raise bad_request("BOT_COMMAND_DESCRIPTION_INVALID")
        self._menus[_key(params)] = commands
        return True

    @property
    def default(self) -> dict[str, str]:
        return _by_command(self.get({}))

    def seen_by(self, user: User, chat_id: int, *, is_admin: bool) -> dict[str, str]:
        """The narrowest scope wins, and within it the person's language."""
        scopes: list[_Scope] = [("chat", chat_id), ("all_private_chats",)]
        if chat_id < 0:
            scopes = [
                ("chat_member", chat_id, user.id),
                *([("chat_administrators", chat_id)] if is_admin else []),
                ("chat", chat_id),
                *([("all_chat_administrators",)] if is_admin else []),
                ("all_group_chats",),
            ]
        language = (user.language_code or "").partition("-")[0].lower()
        keys = ((scope, code) for scope in (*scopes, ("default",)) for code in (language, ""))
        return _by_command(next(filter(None, map(self._menus.get, keys)), []))


def _key(params: Json) -> tuple[_Scope, str]:
    scope, language = params.get("scope") or {"type": "default"}, params.get("language_code") or ""
    if scope["type"] not in _SCOPE_IDS:
        raise bad_request("can't parse BotCommandScope: Unsupported type specified")
    if not re.fullmatch(r"([a-z]{2})?", language):
        raise bad_request("invalid language code specified")
    return (scope["type"], *(int(scope[name]) for name in _SCOPE_IDS[scope["type"]])), language


def _by_command(menu: list[Json]) -> dict[str, str]:
    return {entry["command"]: entry["description"] for entry in menu}
