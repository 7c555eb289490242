"""An approver's edit to a parked turn's call. It is no turn: its asker has no part in it."""

from dataclasses import replace
from functools import partial
from itertools import chain

from proteus_bot.agent.edits import Objection
from proteus_bot.conversation.parking import Parking, messages_in
from proteus_bot.conversation.state import Conversation, ParkedTurn
from proteus_bot.conversation.turn_parts import TurnParts
from proteus_bot.conversation.work import Mail, Resume
from proteus_bot.messaging.cards import Approval, judgement_post
from proteus_bot.messaging.entries import Wake
from proteus_bot.runs.execution import Execution


async def judge(parts: TurnParts, conversation: Conversation, work: Resume, mail: Mail) -> bool:
    """Answers the edit and parks the run again, in one commit.

    False for any other wake, and for a turn that must end as its run or its asker's access is gone.
    """
    if (found := _edited_by(conversation, work.wake)) is None:
        return False
    (parked, approval), session = found, conversation.session
    wakes = (entry for _, entry in mail if isinstance(entry, Wake) and entry.wait == approval.id)
    if any(map(parked.waiting.is_ended_by, wakes)):  # its card has closed meanwhile
        session.consume([work.item])
        return True
    parking, chat = Parking(parts.store, conversation), parked.origin.chat
    saved, user = await parking.load(parked), await parts.access.admit(parked.origin.user, chat)
    if not (saved and user):
        return False
    user = replace(user, language=approval.asker.language)  # as their profile had it
    context = parts.contexts.make(session, user, chat, causes=partial(messages_in, saved.asked))
    execution = Execution(
        parts.executor, session, context, parked.waiting, conversation.stage_state
    )
    with execution.tracer.under(saved.run.traceparent):
        execution.wake(saved.run, work.wake)
        await execution.judge_edits(saved.run, list(chain.from_iterable(saved.turns)))
    if any(one.follows == approval.id for one in parked.waiting.approvals):
        parked.since = session.now()
    if parts.hooks.after_turn:
        parked.unreported += execution.audited
    parking.save(parked, saved)
    session.consume([work.item])
    return True


def give_up(conversation: Conversation, work: Resume) -> bool:
    """An edit whose judging keeps failing is refused, and its card stays. False for other wakes."""
    if found := _edited_by(conversation, work.wake):
        conversation.session.stage(judgement_post(found[1], Objection("fixed")))
        conversation.session.consume([work.item])
    return found is not None


def _edited_by(conversation: Conversation, wake: Wake) -> tuple[ParkedTurn, Approval] | None:
    parked = conversation.state.parked_for(wake)
    if parked is None or parked.waiting.is_ended_by(wake):
        return None
    return parked, next(one for one in parked.waiting.approvals if one.id == wake.wait)
