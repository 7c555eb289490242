"""What a person is told when their turn ends, fails or must wait."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from proteus_bot.agent.history import Turn
from proteus_bot.agent.state import RunState
from proteus_bot.chat import User
from proteus_bot.conversation.lending import lookups_of
from proteus_bot.conversation.preview import preview_key
from proteus_bot.conversation.sources import Sources
from proteus_bot.conversation.state import ActiveTurn, Conversation
from proteus_bot.conversation.turn_parts import TurnParts
from proteus_bot.messaging.channel import Failure, Reply
from proteus_bot.runs.waiting import Wait, Waiting


@dataclass(frozen=True, slots=True)
class Stretch:
    """How the work of one claim ended, besides what the run itself says."""

    history: list[Turn] = field(default_factory=list)
    waits: Sequence[Wait] = ()
    failure: Failure | None = None
    joins_history: bool = True


def say_how_it_ended(
    parts: TurnParts,
    conversation: Conversation,
    turn: ActiveTurn,
    stretch: Stretch,
    earlier: Waiting,
    sources: Sources | None,
) -> str:
    """Stages the turn's notices and its reply, and returns the reply's text."""
    session, state, texts = (
        conversation.session,
        conversation.state,
        parts.languages.of(turn.origin.user),
    )
    run, origin, new = turn.run, turn.origin, Waiting(list(stretch.waits))
    has_failed = run.stop_reason == "failed"
    text = _account_of(parts, run, origin.user) if has_failed else run.text
    said, run.remarks = "\n\n".join(filter(None, [*run.remarks, text])), []
    if sources:
        said = sources.numbered(said) if has_failed else sources.cited(said)
    spoken = [said]
    if new.recoveries and not state.is_delayed:
        spoken.append(texts.delayed)
    state.is_delayed = bool(new.recoveries)
    if any(approval.places != [origin.chat] for approval in new.approvals):
        spoken.append(texts.sent_for_approval)
    for notice in turn.notices:
        parts.outbox.say(session, origin.chat, Reply(notice, to=replace(origin, receipt=None)))
    if is_left_to_flow(turn, stretch, earlier):
        origin = replace(origin, receipt=None)
    failure = stretch.failure or ("model" if has_failed else None)
    reply = Reply(
        "\n\n".join(filter(None, spoken)),
        is_markdown=failure is None,
        to=origin,
        preview=preview_key(next(item for item in session.items if item.id in turn.items)),
        pending=() if run.stop_reason else [*earlier.approvals, *new.approvals],
        failure=failure,
        stop_reason=run.stop_reason,
    )
    parts.outbox.say(session, origin.chat, reply)
    return reply.text


def is_left_to_flow(turn: ActiveTurn, stretch: Stretch, earlier: Waiting) -> bool:
    """Whether a caller is to be answered by the flow that the turn has begun."""
    new = Waiting(list(stretch.waits))
    return bool(turn.origin.receipt and new.flows and not (new.approvals or earlier.approvals))


def _account_of(parts: TurnParts, run: RunState, reader: User) -> str:
    """The failure, with the calls that may have changed something. After one, it never says to
    try again."""
    texts = parts.languages.of(reader)
    if not (calls := calls_made(parts, run, reader)):
        return run.text
    is_retry_advice = run.text in (texts.failed, texts.model_slipped)
    return "\n".join([texts.unfinished if is_retry_advice else run.text, *calls])


def calls_made(parts: TurnParts, run: RunState, reader: User) -> list[str]:
    """A line for the calls that have changed something, and one for those that may have."""
    agent, texts = parts.executor.agent, parts.languages.of(reader)
    title = partial(parts.tool_names.title, reader)
    only_read = {tool.name for tool in agent.tools if tool.effects == {"reads"}} | lookups_of(agent)
    results = [r for message in run.messages for r in message.results if r.name not in only_read]
    done = dict.fromkeys(title(result.name) for result in results if not result.is_error)
    unknown = dict.fromkeys(title(result.name) for result in results if result.is_unknown)
    lines = []
    if done:
        lines.append(texts.calls_done.format(tools=", ".join(done)))
    if unknown:
        lines.append(texts.calls_unknown.format(tools=", ".join(unknown)))
    return lines
