"""Sets aside the step that keeps failing, so that the conversation can go on."""

from dataclasses import replace

from proteus_bot.runtime.channel import Reply
from proteus_bot.runtime.conversation import agenda
from proteus_bot.runtime.conversation.live import preview_key
from proteus_bot.runtime.conversation.state import Conversation
from proteus_bot.runtime.conversation.suspension import Suspensions
from proteus_bot.runtime.execution import Execution
from proteus_bot.runtime.inbox import Origin, Verdict
from proteus_bot.runtime.services import Runtime
from proteus_bot.runtime.set_aside import set_aside
from proteus_bot.store import Item


def give_up(runtime: Runtime, conversation: Conversation, step: agenda.Step, reason: str) -> None:
    hold = conversation.hold
    items, origin = _abandon(runtime, conversation, step)
    set_aside(hold, items, reason, origin.chat if origin else None)
    conversation.state.active = conversation.state.invoking = None
    conversation.stage()
    if origin and origin.chat.id:
        key = preview_key(items[0])
        reply = Reply(runtime.texts.set_aside, to=origin, preview=key, failure="internal")
        runtime.say(hold, origin.chat, reply)


def _abandon(
    runtime: Runtime, conversation: Conversation, step: agenda.Step
) -> tuple[list[Item], Origin | None]:
    """Closes what the step had open. Returns its items, and whom to tell."""
    hold, suspensions = conversation.hold, Suspensions(runtime, conversation)
    match step:
        case agenda.Recover(active):
            context = runtime.context(hold, active.origin.user, active.origin.chat)
            execution = Execution(runtime, hold, context, conversation.stage)
            execution.finish(active.run, "failed", runtime.texts.set_aside)
            conversation.append(active.run.messages)  # later turns should know what has run
            suspensions.end(active.run.id)
            return [item for item in hold.items if item.id in active.items], active.origin
        case agenda.Answer(items, messages):
            return items, messages[-1].origin
        case agenda.Handle(item, Verdict() as verdict):
            if found := suspensions.of_approval(verdict.approval):
                suspensions.end(found[0].run_id)
            return [item], replace(found[0].origin, receipt=verdict.receipt) if found else None
        case agenda.Handle(item, entry):
            return [item], getattr(entry, "origin", None)
    return hold.items[:1], None
