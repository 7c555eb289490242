"""The commands that every bot has. An author's own command of the same name takes its place."""

from collections.abc import Awaitable, Callable
from typing import Literal

from proteus_bot.agent import Context
from proteus_bot.runtime.budgets import Spending
from proteus_bot.runtime.hooks import Callback
from proteus_bot.runtime.services import Runtime

Function = Callable[[Context, str], Awaitable[str]]


class Commands:
    def __init__(self, runtime: Runtime, username: str) -> None:
        self._runtime, self._texts, self._username = runtime, runtime.texts, username

    def callbacks(self, with_memory: bool) -> dict[str, Callback]:
        texts = self._texts
        commands = {
            "start": _plain(self.start),
            "help": _plain(self.help, texts.about_help),
            "new": _plain(self.private_only, texts.about_new, "new"),
            "stop": _plain(self.private_only, texts.about_stop, "stop"),
            "usage": _plain(self.usage, texts.about_usage),
            **({"memory": _plain(self.memory, texts.about_memory)} if with_memory else {}),
            "forget": _plain(self.private_only, texts.about_forget, "forget"),
            "allow": _plain(self._for_owners(self.allow)),
            "remove": _plain(self._for_owners(self.remove)),
            "invite": _plain(self._for_owners(self.invite)),
        }
        return {f"command:{name}": callback for name, callback in commands.items()}

    async def start(self, ctx: Context, payload: str) -> str:
        return self._texts.start

    async def help(self, ctx: Context, argument: str) -> str:
        texts, listed = self._texts, menu(self._runtime)
        if ctx.user.is_owner:
            listed |= {
                "allow": texts.about_allow,
                "remove": texts.about_remove,
                "invite": texts.about_invite,
            }
        return "\n".join([texts.help, *(f"/{name} - {about}" for name, about in listed.items())])

    async def private_only(self, ctx: Context, argument: str) -> str:
        return self._texts.private_only

    async def usage(self, ctx: Context, argument: str) -> str:
        lines = self._spending(await self._runtime.budgets.today(ctx.user))
        if ctx.user.is_owner and not ctx.chat.is_group:
            lines += ["", self._texts.usage_overall]
            lines += self._spending(await self._runtime.budgets.today(None))
        return "\n".join(lines)

    def _spending(self, spending: Spending) -> list[str]:
        texts, usage = self._texts, spending.usage
        cached = round(100 * usage.cache_read_tokens / max(usage.input_tokens, 1))
        lines = [
            texts.usage.format(input=usage.input_tokens, cached=cached, output=usage.output_tokens)
        ]
        if spending.cost is not None:
            lines.append(texts.usage_cost.format(cost=f"{spending.cost:.4f}"))
        if spending.caps.tokens is not None:
            lines.append(texts.usage_limit.format(limit=spending.caps.tokens))
        return lines

    async def memory(self, ctx: Context, argument: str) -> str:
        texts, memory = self._texts, self._runtime.memory
        match argument.lower().split():
            case ["delete", name]:
                was_there = await memory.forget(ctx.chat, None if name == "all" else name)
                return texts.memory_deleted if was_there else texts.no_such_memory
        lines = [f"{fact.name}: {fact.value}" for fact in await memory.all(ctx.chat)]
        return "\n".join([texts.memories, *lines]) if lines else texts.no_memories

    async def allow(self, ctx: Context, argument: str) -> str:
        if (subject := _subject(ctx, argument)) is None:
            return self._texts.which_id
        await self._runtime.access.allow(subject)
        return self._texts.allowed.format(id=subject)

    async def remove(self, ctx: Context, argument: str) -> str:
        if (subject := _subject(ctx, argument)) is None:
            return self._texts.which_id
        access = self._runtime.access
        await access.remove(subject)
        if access.is_in_settings(subject) or subject in await access.owners():
            return self._texts.allowed_by_settings.format(id=subject)
        return self._texts.removed.format(id=subject)

    async def invite(self, ctx: Context, argument: str) -> str:
        if ctx.chat.is_group:
            return self._texts.private_only
        code = await self._runtime.access.invite()
        return self._texts.invite.format(link=start_link(self._username, code))

    def _for_owners(self, function: Function) -> Function:
        async def guarded(ctx: Context, argument: str) -> str:
            return await function(ctx, argument) if ctx.user.is_owner else self._texts.owners_only

        return guarded


def menu(runtime: Runtime) -> dict[str, str]:
    commands = runtime.hooks.named("command")
    return {name: command.description for name, command in commands.items() if command.description}


def start_link(username: str, code: str) -> str:
    return f"https://t.me/{username}?start={code}"


def _plain(
    function: Function,
    description: str = "",
    control: Literal["new", "stop", "forget"] | None = None,
) -> Callback:
    return Callback(function, description, idempotent=True, is_markdown=False, control=control)


def _subject(ctx: Context, argument: str) -> int | None:
    if not argument:
        return int(ctx.chat.id) if ctx.chat.is_group else None
    try:
        return int(argument) or None
    except ValueError:
        return None
