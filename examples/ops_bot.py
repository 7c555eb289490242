"""A rule keeps restarts in the group, where only an admin other than the asker may approve one.

    proteus-bot dev examples/ops_bot.py

In the Team group, ask for a restart as Ada, and approve it as Cleo, the other admin. On Telegram,
add the bot to your group and send /allow there. `proteus-bot audit` lists who decided what.
"""

from typing import Literal

from proteus_bot import Action, Approvers, Bot, Context, Deny

Service = Literal["worker", "api"]

bot = Bot("You are the team's ops assistant. Check the status before you restart anything.")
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
        return Deny("Ask for that in the team's group.")
    return None
