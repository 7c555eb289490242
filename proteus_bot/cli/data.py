"""The commands that read and mend what a bot has stored."""

import json
import time
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from proteus_bot.cli.display import when
from proteus_bot.errors import ConfigError
from proteus_bot.visible import visible

if TYPE_CHECKING:
    from proteus_bot.store import SessionStore

T = TypeVar("T")


def with_store(
    work: "Callable[[SessionStore], Awaitable[T]]",
    *,
    exclusive: bool = False,
    may_create: bool = False,
    **overrides: object,
) -> T:
    """Opens the store that the settings name. Unless `exclusive`, the bot may be running."""
    from proteus_bot.bot.factories import database_of, store_from
    from proteus_bot.bot.process import run_loop
    from proteus_bot.settings import Settings

    settings = Settings.load().model_copy(update=overrides)
    if not (may_create or settings.redis_url or database_of(settings).exists()):
        raise ConfigError(
            f"There is no {database_of(settings)}. Run this where the bot runs, with its .env."
        )

    async def opened() -> T:
        store = store_from(settings, exclusive=exclusive)
        try:
            await store.open()
            return await work(store)
        finally:
            await store.close()

    return run_loop(opened())


@click.command()
@click.option("--limit", default=50, show_default=True, type=click.IntRange(1))
@click.option("--user", help="Only this user's calls.")
@click.option("--tool", help="Only this tool's calls.")
@click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")
def audit(limit: int, user: str | None, tool: str | None, as_json: bool) -> None:
    """Show tool calls: who asked, the policy, who decided, the outcome. The newest come first."""
    from proteus_bot.runs.audit import read_audit

    async def show(store: "SessionStore") -> None:
        left = limit
        async for e in read_audit(store):
            if user in (None, str(e.user)) and tool in (None, e.tool):
                decided = f" decided_by={e.decided_by}" if e.decided_by else ""
                for edit in e.edits:
                    decided += f" edit={edit.argument}:{edit.before!r}->{edit.after!r}"
                    decided += f" edited_by={edit.by}"
                decided += f" reason={e.reason!r}" if e.reason else ""
                arguments = json.dumps(e.arguments, ensure_ascii=False)
                line = f"{when(e.at)} {e.outcome:<9} {e.tool} {arguments}"
                line += f" user={e.user} chat={e.chat} policy={e.policy or '-'}{decided}"
                click.echo(json.dumps(asdict(e)) if as_json else visible(line))
                if not (left := left - 1):
                    return

    with_store(show)


@click.group("set-aside")
def set_aside() -> None:
    """List and replay the items that could not be handled."""


@set_aside.command("list")
@click.option("--full", is_flag=True, help="Show each item and its reason whole.")
def list_items(full: bool) -> None:
    """Show them."""
    from proteus_bot.sessions.set_aside import list_set_aside

    async def show(store: "SessionStore") -> None:
        async for key, item in list_set_aside(store):
            reason, *details = item.reason.split("\n")
            click.echo(visible(f"{key} {when(item.at)} {item.session} {reason}"))
            for line in [*details, item.body] if full else ():
                click.echo(f"  {visible(line)}")

    with_store(show)


@set_aside.command()
@click.argument("ids", nargs=-1, required=True)
def replay(ids: tuple[str, ...]) -> None:
    """Put items back in their mailboxes. A replayed message is a new turn: see the audit first."""
    from proteus_bot.sessions.set_aside import replay as replay_item

    async def put_back(store: "SessionStore") -> None:
        for key in ids:
            if not await replay_item(store, key):
                raise ConfigError(f"No item {key} is set aside. See `proteus-bot set-aside list`.")
            click.echo(f"Replayed {key}")

    with_store(put_back)


@click.command("export")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
def export_data(file: Path) -> None:
    """Write everything that the bot has stored to a new file, as a backup."""
    from proteus_bot.store.backup import export_to

    click.echo(f"Wrote {with_store(lambda store: export_to(store, file))} entries to {file}")


@click.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def import_data(file: Path) -> None:
    """Fill an empty store from an export."""
    from proteus_bot.store.backup import import_from

    count = with_store(lambda store: import_from(store, file), exclusive=True, may_create=True)
    click.echo(f"Read {count} entries from {file}")


@click.command("move-to-redis")
@click.argument("url")
def move_to_redis(url: str) -> None:
    """Copy a stopped bot's SQLite data to Redis, and keep a backup."""
    from proteus_bot.settings import Settings
    from proteus_bot.store.backup import export_to, import_from

    backup = Settings.load().data_dir / f"backup-{time.time_ns() // 1000}.jsonl"
    with_store(lambda store: export_to(store, backup), exclusive=True, redis_url=None)
    count = with_store(lambda store: import_from(store, backup), redis_url=url)
    click.echo(f"Copied {count} entries, by way of {backup}. Now set REDIS_URL and start the bot.")


COMMANDS = (audit, set_aside, export_data, import_data, move_to_redis)
