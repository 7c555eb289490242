"""Hands a person's message to the flow that has asked them, ahead of filters and the model.

A message answers a question only if it came after that was sent. Of several flows, it answers the
one that has asked last, unless it replies to another's question. When that one has no more to ask,
the question that it has stood in front of is asked again.

While staff have the chat, a question stays open until its flow says otherwise. So the flow gets
messages in their order, and sends back for staff those that are no answer.
"""

from dataclasses import dataclass, replace

from proteus_bot.conversation.batching import first_batch, settled_at
from proteus_bot.conversation.orders import is_for_whole_chat
from proteus_bot.conversation.state import Conversation, Dialogue
from proteus_bot.conversation.work import Mail, sender_of
from proteus_bot.messaging import flows
from proteus_bot.messaging.entries import Asking, Control, Incoming, Invocation, Origin
from proteus_bot.messaging.outbox import id_of_sent
from proteus_bot.messaging.staff_talk import Listening
from proteus_bot.messaging.take_overs import TakeOvers
from proteus_bot.store import Item, SessionStore


@dataclass(frozen=True)
class Dialogues:
    store: SessionStore
    take_overs: TakeOvers

    async def route(self, conversation: Conversation, mail: Mail) -> tuple[Mail, float | None]:
        """The mail that is left, and when an album that is held back will be whole."""
        session, state = conversation.session, conversation.state
        of_flows = [(item, entry) for item, entry in mail if isinstance(entry, Asking)]
        if not (of_flows or state.dialogues):
            return mail, None
        news = [(item, asking) for item, asking in of_flows if asking.state != "closing"]
        closing = [(item, asking) for item, asking in of_flows if asking.state == "closing"]
        take_over = await self.take_overs.of(conversation.chat)
        for item, asking in news:
            if asking.state in ("refused", "resent"):
                if not _count_send(conversation, asking):
                    continue
                asking = replace(asking, state="asking")
            _take_in(conversation, item, asking, take_over)
            is_in_front = asking.state == "asking" and not asking.is_unprompted
            if is_in_front and not conversation.chat.is_group:  # of their prompts on cards, too
                session.stage(*await Listening(conversation.chat, asking.user).end_all(self.store))
        has_resumed = _pause_or_resume(conversation, take_over)
        done, held, times, unsettled = [item for item, _ in news], [], [], set()
        for user in {dialogue.user for dialogue in state.dialogues if dialogue.after is not None}:
            while found := await self._answer_of(conversation, _less(mail, done), user):
                dialogue, batch = found
                if (whole_at := settled_at(batch)) > session.now():
                    held += [item for item, _ in batch]
                    times.append(whole_at)
                    unsettled.add(user)
                    break
                messages = [message for _, message in batch]
                typed = flows.Typed(dialogue.question or 0, messages, take_over is not None)
                session.stage(flows.post(dialogue.flow, typed))
                done += [item for item, _ in batch]
                if not (dialogue.takes_many or typed.is_with_staff):
                    dialogue.after = None
                    break
        for item, asking in closing:
            if asking.user in unsettled:
                held.append(item)
            else:
                session.stage(flows.post(asking.flow, flows.Closed(asking.question)))
                done.append(item)
        if done or has_resumed:
            session.consume(done)
            conversation.stage_state()
            await session.commit()  # a turn in this claim may drop what is staged
        return _less(mail, [*done, *held]), min(times, default=None)

    async def _answer_of(
        self, conversation: Conversation, mail: Mail, user: str
    ) -> tuple[Dialogue, list[tuple[Item, Incoming]]] | None:
        begun = conversation.state.active.items if conversation.state.active else ()
        for position, (item, entry) in enumerate(mail):
            is_order = isinstance(entry, Control) or (
                isinstance(entry, Invocation) and not entry.is_update
            )
            is_own = sender_of(entry) == user
            if is_for_whole_chat(entry) or (
                is_order and is_own and item.id not in conversation.state.retries
            ):
                return None  # it may cancel the flow, or begin another
            if not (is_own and isinstance(entry, Incoming)) or item.id in begun:
                continue
            if conversation.state.routes.get(item.id):
                continue  # a filter has taken it
            batch = _one_message(first_batch(mail[position:]))
            if entry.edits or entry.answers == "" or not any(m.is_addressed for _, m in batch):
                continue
            if dialogue := await self._asker_of(conversation, item, entry):
                return dialogue, batch
        return None

    async def _asker_of(
        self, conversation: Conversation, item: Item, message: Incoming
    ) -> Dialogue | None:
        for dialogue in reversed(_asking(conversation, sender_of(message), also=message.answers)):
            if await flows.record_of(self.store, dialogue.flow).load() in (None, flows.ENDED):
                _end(conversation, dialogue)
            elif message.answers in (None, dialogue.key):
                is_open = dialogue.is_open_to(item.id, is_reply=message.answers is not None)
                return dialogue if is_open and not await self._is_older(message, dialogue) else None
        return None

    async def _is_older(self, message: Incoming, dialogue: Dialogue) -> bool:
        """After a restart, a message can be stored long after it was written. Clocks may differ,
        and a question may have been sent twice, so both its time and its number must say so."""
        if not message.raw or message.sent_at >= dialogue.at - 1:
            return False
        key = flows.question_key(dialogue.flow, dialogue.question or 0)
        sent = await id_of_sent(self.store, message.origin.chat, key)
        return sent is not None and message.origin.message_id < int(sent)


def begin(conversation: Conversation, flow: str, origin: Origin) -> None:
    conversation.state.dialogues.insert(0, Dialogue(flow, str(origin.user.id)))


def stop(conversation: Conversation, origin: Origin) -> bool:
    """Cancels those of that person, and says whether there were any. One that sleeps goes on."""
    state, user = conversation.state, str(origin.user.id)
    theirs = [dialogue for dialogue in state.dialogues if dialogue.user == user]
    conversation.session.stage(*(flows.cancelling(one.flow) for one in theirs))
    state.dialogues = [dialogue for dialogue in state.dialogues if dialogue.user != user]
    return bool(theirs)


def _less(mail: Mail, items: list[Item]) -> Mail:
    gone = {item.id for item in items}
    return [(item, entry) for item, entry in mail if item.id not in gone]


def _asking(
    conversation: Conversation, user: str | None, *, also: str | None = None
) -> list[Dialogue]:
    """Those in line, and `also` the one with that key. The last of them is in front."""
    theirs = [d for d in conversation.state.dialogues if d.user == user and d.question is not None]
    return [dialogue for dialogue in theirs if dialogue.is_in_line or dialogue.key == also]


def _known(conversation: Conversation, asking: Asking) -> Dialogue | None:
    return next((one for one in conversation.state.dialogues if one.flow == asking.flow), None)


def _count_send(conversation: Conversation, asking: Asking) -> bool:
    """Takes in a refusal or a resend. True if the question begins anew, as no send has arrived."""
    is_resent, dialogue = asking.state == "resent", _known(conversation, asking)
    if dialogue is None or dialogue.question != asking.question or dialogue.after is None:
        if is_resent:  # it is over, but will stand below the one that is open
            _ask_front_again(conversation, asking.user)
        return False
    if not dialogue.sends:
        return is_resent
    dialogue.sends += 1 if is_resent else -1
    return False


def _take_in(conversation: Conversation, item: Item, asking: Asking, take_over: str | None) -> None:
    state, known = conversation.state, _known(conversation, asking)
    if asking.state == "asking":
        others = [dialogue for dialogue in state.dialogues if dialogue is not known]
        new = Dialogue(asking.flow, asking.user, asking.question, item.id, item.at, take_over)
        new.takes_many = asking.takes_many
        new.cuts_in = _asking(conversation, asking.user)[-1:] not in ([], [known])
        if known and known.is_gathering and known.question == new.question:
            new.after, new.at = known.after, known.at  # it has been open all along
        state.dialogues = [new, *others] if asking.is_unprompted else [*others, new]
    elif asking.state == "overtaken":
        for dialogue in state.dialogues:
            dialogue.is_paused |= dialogue.after is not None
    elif known is None:
        state.dialogues += [Dialogue(asking.flow, asking.user)] if asking.state == "working" else []
    elif asking.state == "working":
        known.after = None
    else:
        _end(conversation, known)


def _pause_or_resume(conversation: Conversation, take_over: str | None) -> bool:
    """Whether a question is to be asked again, as staff have handed the chat back."""
    asking = [d for d in conversation.state.dialogues if d.after is not None and d.is_in_line]
    for dialogue in asking:
        dialogue.is_paused |= take_over not in (None, dialogue.take_over)
    if is_over := bool(asking and asking[-1].is_paused and take_over is None):
        _ask_again(conversation, asking[-1])
    return is_over


def _ask_again(conversation: Conversation, dialogue: Dialogue) -> None:
    dialogue.after = None
    again = flows.AskAgain(dialogue.question or 0, dialogue.is_paused)
    conversation.session.stage(flows.post(dialogue.flow, again))


def _ask_front_again(conversation: Conversation, user: str) -> None:
    match _asking(conversation, user):
        case [*_, front] if front.after is not None:
            _ask_again(conversation, front)


def _end(conversation: Conversation, dialogue: Dialogue) -> None:
    was_in_front = _asking(conversation, dialogue.user)[-1:] == [dialogue]
    conversation.state.dialogues.remove(dialogue)
    if was_in_front:
        _ask_front_again(conversation, dialogue.user)


def _one_message(batch: list[tuple[Item, Incoming]]) -> list[tuple[Item, Incoming]]:
    """With the rest of its album or its paste."""
    return batch[: next((n for n, (_, m) in enumerate(batch, 1) if not m.settle), len(batch))]
