"""The commands that every bot has."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from proteus_bot.agent import Context
from proteus_bot.agent.calling import Failed
from proteus_bot.features.builtin import BuiltIn, Core, Service, own_command
from proteus_bot.languages import Languages
from proteus_bot.messaging.access import Access
from proteus_bot.runs.budgets import Budgets, Spending
from proteus_bot.runs.profiles import Profiles
from proteus_bot.telegram.setup import start_link
from proteus_bot.texts import Texts


@dataclass(frozen=True)
class Commands(Service):
    """What those commands read and change."""

    languages: Languages
    profiles: Profiles
    access: Access
    budgets: Budgets
    menu: Callable[[str | None], dict[str, str]]
    is_built_in: Callable[[str], bool]
    username: str


def _start(core: Core) -> Commands:
    menu, profiles = partial(core.definition.menu, core.languages), core.executor.profiles
    return Commands(
        core.languages,
        profiles,
        core.access,
        core.budgets,
        menu,
        core.definition.is_built_in,
        core.username,
    )


feature = BuiltIn("commands", _start)


@own_command(feature, "start")
async def start(ctx: Context, payload: str) -> str:
    return _texts(ctx).start


@own_command(feature, "help", lambda texts: texts.about_help)
async def show_help(ctx: Context, argument: str) -> str:
    commands = feature.service(ctx)
    texts, listed = _texts(ctx), commands.menu(ctx.user.language)
    if ctx.user.is_owner:
        own = {
            "allow": texts.about_allow,
            "remove": texts.about_remove,
            "invite": texts.about_invite,
        }
        listed |= {name: about for name, about in own.items() if commands.is_built_in(name)}
    return "\n".join([texts.help, *(f"/{name} - {about}" for name, about in listed.items())])


@own_command(feature, "forget", lambda texts: texts.about_forget, control="forget")
@own_command(feature, "stop", lambda texts: texts.about_stop, control="stop")
@own_command(feature, "new", lambda texts: texts.about_new, control="new")
async def refuse_control(ctx: Context, argument: str) -> str:
    return _texts(ctx).private_only


@own_command(feature, "usage", lambda texts: texts.about_usage)
async def usage(ctx: Context, argument: str) -> str:
    commands = feature.service(ctx)
    is_for_owner = ctx.user.is_owner and not ctx.chat.is_group
    if isinstance(profile := await commands.profiles.of(ctx.user), Failed):
        return _texts(ctx).failed
    lines = _spending(await commands.budgets.today(ctx.user, profile), _texts(ctx), is_for_owner)
    if is_for_owner:
        lines += ["", _texts(ctx).usage_overall]
        lines += _spending(await commands.budgets.today(None), _texts(ctx), is_for_owner)
    return "\n".join(lines)


@own_command(feature, "allow")
async def allow(ctx: Context, argument: str) -> str:
    commands = feature.service(ctx)
    if not ctx.user.is_owner:
        return _texts(ctx).owners_only
    if (subject := _subject(ctx, argument)) is None:
        return _texts(ctx).which_id
    await commands.access.allow(subject)
    return _texts(ctx).allowed.format(id=subject)


@own_command(feature, "remove")
async def remove(ctx: Context, argument: str) -> str:
    commands = feature.service(ctx)
    texts, access = _texts(ctx), commands.access
    if not ctx.user.is_owner:
        return texts.owners_only
    if (subject := _subject(ctx, argument)) is None:
        return texts.which_id
    if await access.owners() == {subject} and not access.is_in_settings(subject):
        return texts.last_owner.format(id=subject)
    await access.remove(subject)
    if access.is_in_settings(subject):
        return texts.allowed_by_settings.format(id=subject)
    return texts.removed.format(id=subject)


@own_command(feature, "invite")
async def invite(ctx: Context, argument: str) -> str:
    commands = feature.service(ctx)
    if not ctx.user.is_owner:
        return _texts(ctx).owners_only
    if ctx.chat.is_group:
        return _texts(ctx).private_only
    link = start_link(commands.username, await commands.access.invite())
    return _texts(ctx).invite.format(link=link)


def _texts(ctx: Context) -> Texts:
    return feature.service(ctx).languages.of(ctx.user)


def _spending(spending: Spending, texts: Texts, shows_money: bool) -> list[str]:
    usage = spending.usage
    cached = round(100 * usage.cache_read_tokens / max(usage.input_tokens, 1))
    lines = [
        texts.usage.format(input=usage.input_tokens, cached=cached, output=usage.output_tokens)
    ]
    if shows_money and spending.cost is not None:
        lines.append(texts.usage_cost.format(cost=f"{spending.cost:.4f}"))
    if spending.caps.tokens is not None:
        lines.append(texts.usage_limit.format(limit=spending.caps.tokens))
    return lines


def _subject(ctx: Context, argument: str) -> int | None:
    if not argument:
        return int(ctx.chat.id) if ctx.chat.is_group else None
    try:
        return int(argument) or None
    except ValueError:
        return None
