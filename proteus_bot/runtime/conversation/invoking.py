"""Calls the author's handler for a command, a button or another update.

Like a tool, a handler is marked as started, and is not run twice unless it is idempotent.
"""

import logging

from proteus_bot.runtime.channel import Reply
from proteus_bot.runtime.conversation.state import Conversation
from proteus_bot.runtime.hooks import call_in_time, notify
from proteus_bot.runtime.inbox import Invocation
from proteus_bot.runtime.services import Runtime
from proteus_bot.store import Item, LeaseLost, StoreUnavailable

log = logging.getLogger(__name__)


async def invoke(
    runtime: Runtime, conversation: Conversation, item: Item, invocation: Invocation
) -> None:
    origin = invocation.origin
    if conversation.state.invoking == item.id:
        reply = Reply(runtime.texts.interrupted, to=origin)
    else:
        reply = await _call(runtime, conversation, item, invocation)
    conversation.state.invoking = None
    if origin.chat.id:  # some updates come from no chat
        runtime.say(conversation.hold, origin.chat, reply)


async def _call(
    runtime: Runtime, conversation: Conversation, item: Item, invocation: Invocation
) -> Reply:
    hold, origin = conversation.hold, invocation.origin
    callback = runtime.hooks.callbacks[invocation.handler]
    key = f"{hold.session}:{item.id}:{item.at:.3f}"
    context = runtime.context(hold, origin.user, origin.chat, key)
    if not callback.idempotent:
        conversation.state.invoking = item.id
        conversation.stage()
        await hold.commit()
    try:
        text = await call_in_time(callback.function, context, invocation.argument)
    except (LeaseLost, StoreUnavailable):
        raise
    except Exception as error:
        log.exception("The handler %s raised", invocation.handler)
        await notify(runtime.hooks.on_error, context, error)
        return Reply(runtime.texts.failed, to=origin, failure="internal")
    return Reply(text if isinstance(text, str) else "", callback.is_markdown, origin)
