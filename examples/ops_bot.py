"""An ops bot for a forum group, where only an admin other than the asker may approve a restart.

    proteus-bot run examples/ops_bot.py

Open the link that it prints, add the bot to the group, and send /allow there. Each topic is a
conversation of its own. `proteus-bot audit` lists who asked for what, and who decided.
"""

from typing import Literal

from proteus_bot import Action, Approvers, Bot, Context, Deny, provider_from_env
from proteus_bot.testing import FakeModel, calls

Service = Literal["api", "worker"]

# Stands in until .env names a real model. It answers with the tool's result.
demo = FakeModel(
    calls("status"),
    calls("restart", service="worker"),
    lambda request: request.messages[-1].results[0].text,
    default="That was my whole script. Name a real model in .env to go on.",
)

bot = Bot(
    "You are the team's ops assistant. Check the status before you restart anything.",
    provider=provider_from_env(default=demo),
)
services: dict[Service, str] = {"api": "running", "worker": "stuck"}  # in place of your cluster


@bot.tool(idempotent=True)
async def status() -> dict[Service, str]:
    """Show the state of every service."""
    return services


@bot.tool(effects=("changes_production",), approvers=Approvers(admins=True, exclude_asker=True))
async def restart(ctx: Context, service: Service) -> str:
    """Restart a service."""
    await ctx.send(f"Restarting {service}…")
    services[service] = "running"
    return f"{service} is running again."


@bot.rule
def where_the_team_sees_it(action: Action) -> Deny | None:
    if "changes_production" in action.effects and not action.chat.is_group:
        return Deny("Ask for that in the ops group.")
    return None
