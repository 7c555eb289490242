"""What a poll's or a webhook post's updates lead to, gathered so that it is stored in one step."""

from proteus_bot.runtime.channel import Reply
from proteus_bot.runtime.inbox import Control, Incoming, Invocation, Origin, post_to
from proteus_bot.runtime.services import Runtime
from proteus_bot.store import Posted, Writes


class Batch:
    def __init__(self, runtime: Runtime) -> None:
        self.writes = Writes()
        self.press_answers: dict[str, str | None] = {}
        """The presses that no session will answer, with the text for each."""
        self._runtime = runtime
        self._askers: dict[int, Origin] = {}  # by the position of their post

    def post(
        self, entry: Incoming | Invocation | Control, dedupe: str, *, is_addressed: bool = True
    ) -> None:
        """Queues it in its chat. Whoever addressed the bot is told if there is no room."""
        cap, posts = self._runtime.limits.mailbox_items, self.writes.posts
        if isinstance(entry, Control):
            cap *= 2  # a full mailbox can still be stopped
        posts.append(post_to(entry.origin.chat, entry, dedupe, cap))
        if is_addressed:
            self._askers[len(posts) - 1] = entry.origin

    async def recall(self, scope: str, key: str) -> bytes | None:
        """A record as it will be once the batch is stored."""
        for put in reversed(self.writes.puts):
            if (put.scope, put.key) == (scope, key):
                return put.value
        [value] = await self._runtime.store.get(scope, key)
        return value

    async def store(self) -> None:
        writes = self.writes
        if writes.posts or writes.puts or writes.signals:
            results = await self._runtime.store.write(writes)
            if refused := [o for n, o in self._askers.items() if results[n] is Posted.FULL]:
                await self._tell_of_full(refused)

    async def _tell_of_full(self, origins: list[Origin]) -> None:
        runtime, notices = self._runtime, Writes()
        minute = int(runtime.store.clock.now() // 60)
        for origin in origins:
            dedupe = f"full:{origin.chat.id}:{origin.user.id}:{minute}"
            notice = Reply(runtime.texts.mailbox_full, to=origin)
            notices.posts += runtime.outbox.posts(origin.chat, notice, dedupe)
        await runtime.store.write(notices)
