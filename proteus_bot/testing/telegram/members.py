"""Who is in a chat: how that changes, and the methods that ask or change it."""

from proteus_bot.testing.telegram.records import Json, Method, User, bad_request
from proteus_bot.testing.telegram.world import Room, World


def status_of(world: World, room: Room, user_id: int) -> str:
    if user_id in room.admins:
        return "creator" if user_id == room.creator else "administrator"
    is_there = user_id in (world.bot.id, room.id)
    return room.statuses.get(user_id, "member" if is_there else "left")


def change_status(world: World, room: Room, user: User, status: str, by: User) -> None:
    """Only a bot that is an admin gets a `chat_member` update."""
    old = status_of(world, room, user.id)
    room.admins.discard(user.id)
    room.statuses[user.id] = status
    if old != status and world.bot.id in room.admins:
        world.announce_member("chat_member", room, user, (old, status), by)


class MemberMethods:
    def __init__(self, world: World) -> None:
        self._world = world
        self.by_name: dict[str, Method] = {
            "getChatMember": self.get_member,
            "getChatAdministrators": self.get_admins,
            "banChatMember": self.ban,
            "unbanChatMember": self.unban,
            "leaveChat": self.leave,
        }

    def get_member(self, params: Json) -> Json:
        world, room = self._world, self._world.room_of(params)
        user = self._user(params)
        if room.hides_members and user is not world.bot and world.bot.id not in room.admins:
            raise bad_request("CHAT_ADMIN_REQUIRED")
        if room.id > 0 and user.id not in (room.id, world.bot.id):
            raise bad_request("member not found")
        return self._member(room, user)

    def get_admins(self, params: Json) -> list[Json]:
        world, room = self._world, self._world.room_of(params)
        if room.id > 0:
            raise bad_request("there are no administrators in the private chat")
        admins = map(world.user, sorted(room.admins))
        return [self._member(room, u) for u in admins if u is world.bot or not u.is_bot]

    def ban(self, params: Json) -> bool:
        room, user = self._to_restrict(params)
        change_status(self._world, room, user, "kicked", self._world.bot)
        return True

    def unban(self, params: Json) -> bool:
        """As in Telegram, this removes a member too, unless `only_if_banned` is set."""
        room, user = self._to_restrict(params)
        if room.statuses.get(user.id) == "kicked" or not params.get("only_if_banned"):
            change_status(self._world, room, user, "left", self._world.bot)
        return True

    def leave(self, params: Json) -> bool:
        room = self._group(params)
        self._world.remove_bot(room, "left", f"bot is not a member of the {room.info['type']} chat")
        return True

    def _to_restrict(self, params: Json) -> tuple[Room, User]:
        room, user = self._group(params), self._user(params)
        if self._world.bot.id not in room.admins:
            raise bad_request("not enough rights to restrict/unrestrict chat member")
        if user.id in room.admins:
            is_creator = user.id == room.creator
            raise bad_request(
                "can't remove chat owner" if is_creator else "user is an administrator of the chat"
            )
        return room, user

    def _group(self, params: Json) -> Room:
        if (room := self._world.room_of(params)).id > 0:
            raise bad_request("chat member status can't be changed in private chats")
        return room

    def _user(self, params: Json) -> User:
        world = self._world
        if (user_id := int(params.get("user_id") or 0)) <= 0:
            raise bad_request("invalid user_id specified")
        is_admin_somewhere = (user_id in room.admins for room in world.rooms.values())
        if user_id not in (world.bot.id, *world.users) and not any(is_admin_somewhere):
            raise bad_request("user not found")
        return world.user(user_id)

    def _member(self, room: Room, user: User) -> Json:
        return {"user": user.to_json(), "status": status_of(self._world, room, user.id)}
