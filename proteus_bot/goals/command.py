"""`/goals`: lists a chat's unfinished goals, and cancels one."""

from proteus_bot.agent import Context
from proteus_bot.goals.goal import LANE, Goal, cancel_goal, find_goal
from proteus_bot.runtime.followers import followers
from proteus_bot.runtime.hooks import Callback
from proteus_bot.runtime.services import Runtime

_LISTED = 50


def goals_command(runtime: Runtime) -> Callback:
    store, texts = runtime.store, runtime.texts

    async def goals(ctx: Context, argument: str) -> str:
        match argument.lower().split():
            case ["cancel", goal_id]:
                return await cancel(ctx, goal_id)
        sessions = (await followers(store, ctx.chat, f"{LANE}:"))[-_LISTED:]
        found = [await find_goal(store, session.removeprefix(f"{LANE}:")) for session in sessions]
        lines = [line(goal) for goal in found if goal]
        return "\n".join([texts.goals, *lines]) if lines else texts.no_goals

    def line(goal: Goal) -> str:
        template = texts.goal_waiting if goal.waiting else texts.goal_working
        return template.format(id=goal.id, title=goal.title)

    async def cancel(ctx: Context, goal_id: str) -> str:
        goal = await find_goal(store, goal_id)
        is_here = goal is not None and goal.chat is not None and goal.chat.key == ctx.chat.key
        if goal is None or not (is_here or ctx.user.is_owner):
            return texts.no_such_goal
        if not await may_cancel(ctx, goal):
            return texts.not_your_decision
        if not await cancel_goal(store, goal_id, ctx.user.name or str(ctx.user.id)):
            return texts.no_such_goal
        return "" if is_here else texts.goal_cancelled.format(title=goal.title)  # here it reports

    async def may_cancel(ctx: Context, goal: Goal) -> bool:
        user, chat = ctx.user, ctx.chat
        if user.is_owner or not chat.is_group or (goal.creator and goal.creator.user.id == user.id):
            return True
        if goal.approvers and user.id in goal.approvers.users:
            return True
        return await runtime.channels[chat.channel].is_admin(chat, user)

    return Callback(goals, texts.about_goals, idempotent=True, is_markdown=False)
