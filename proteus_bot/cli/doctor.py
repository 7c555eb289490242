"""`proteus-bot doctor`: says what is wrong with a set-up, and how to mend it."""

from typing import TYPE_CHECKING

import click

from proteus_bot.redaction import redact
from proteus_bot.visible import visible

if TYPE_CHECKING:
    from proteus_bot.cli.doctor_checks import Finding

_COLOURS = {"ok": "green", "warn": "yellow", "FAIL": "red"}


@click.command()
@click.argument("app", required=False)
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
def doctor(app: str | None, strict: bool) -> None:
    """Check the token, the webhook, the model and the store. Safe beside a running bot.

    It makes one call to each model, with the bot's tools, and runs none.
    Exits with 1 if a check fails.
    """
    from proteus_bot.bot.process import run_loop
    from proteus_bot.cli.doctor_checks import check_everything
    from proteus_bot.cli.loading import load_bot

    bot = load_bot(app)

    async def examine() -> set[str]:
        findings = check_everything(bot)
        return {show(finding).level async for finding in findings}

    if run_loop(examine()) & ({"FAIL", "warn"} if strict else {"FAIL"}):
        raise SystemExit(1)


def show(finding: "Finding") -> "Finding":
    level = click.style(f"{finding.level:<4}", fg=_COLOURS[finding.level], bold=True)
    click.echo(f"{level}  {finding.subject:<8}  {visible(redact(finding.text))}")
    return finding
