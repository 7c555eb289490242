"""Turns a sender's queued messages into the one that the model reads."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

from proteus_bot.agent.history import Turn, request_tokens
from proteus_bot.conversation.state import ConversationState
from proteus_bot.conversation.turn_execution import TurnExecution
from proteus_bot.documents.excerpts import quoted
from proteus_bot.documents.files import Unreadable
from proteus_bot.documents.loading import Shown
from proteus_bot.documents.originals import Originals
from proteus_bot.llm import ContextOverflowError, Message
from proteus_bot.llm.messages import text_tokens
from proteus_bot.messaging.entries import Incoming, SentFile
from proteus_bot.messaging.headers import escape_headers, past_headers, unescape_headers, when

_QUOTED_CHARS = 300
_PENDING_NOTES = 20  # in a group, everyone's open cards add up
_FILES_SHARE, _KNOWLEDGE_SHARE = 0.5, 0.25
_TOO_LARGE = "The message and its files exceed PROTEUS_CONTEXT_TOKENS."


class Prompt:
    """One turn's message in the making: `listen` first, and then `compose`.

    Both raise `ContextOverflowError` as soon as they have read more than the budget takes.
    """

    def __init__(
        self,
        messages: Sequence[Incoming],
        execution: TurnExecution,
        originals: Originals,
        heard: dict[str, str],
    ) -> None:
        """`heard` has transcripts by file. It adds those that it makes."""
        self.problems: dict[str, str] = {}
        """By file, for the sender: why it was left out."""
        self._reasons: dict[str, str] = {}
        self.is_empty = True
        self._messages, self._execution, self._heard = messages, execution, heard
        self._originals = originals
        self._named: set[str] = set()
        self._room, self._said = execution.budget.most, ""
        self._message = Message("user")
        self._attached: set[str] = set()
        self._file_tokens = 0
        self._history: Sequence[Turn] = ()

    async def listen(self) -> str:
        """What the sender has written and spoken, with no formatting that could hide a word."""
        said = []
        for message in self._messages:
            for file in message.attachments:
                if file.is_speech and await self._read(message, file):
                    said.append(self._heard[file.ref])
                    if sum(map(text_tokens, self._heard.values())) > self._room:
                        raise ContextOverflowError(_TOO_LARGE)
            said.append(unescape_headers(message.text))
        self._said = "\n".join(filter(None, said))
        return self._said

    async def compose(
        self, history: Sequence[Turn], zone: str | None, notes: Iterable[str]
    ) -> Message:
        """`history` is what the model has already. `notes` follow the messages."""
        heading, continues, self._history = "", False, history
        for message in self._messages:
            if not continues and heading != (heading := _heading(message, zone)):
                self._write(heading)
            continues = bool(message.settle)
            await self._name_files(message)
            for file in message.attachments:
                await self._attach(message, file)
            if message.edits:
                self._write(_edit_note(message, chain(*history, [self._message])))
            if message.text:
                self._add_words(message)
        for note in notes:
            self._write(note)
        if (sources := self._execution.loan.sources) and not self.is_empty:
            room = await self._spare_tokens() * _KNOWLEDGE_SHARE
            self._add(Shown(bulk=await sources.for_message(self._said, room, self._is_above)))
        return self._message

    def _is_above(self, bulk: str) -> bool:
        """If so it is not repeated. It keeps its room, in case the history must shrink."""
        if not any(message.bulk and bulk in message.text for message in chain(*self._history)):
            return False
        self._execution.referred_to.append(bulk)
        self._room -= (tokens := text_tokens(bulk))
        self._file_tokens += tokens
        return True

    def _write(self, line: str) -> None:
        self._message = Shown(line).added_to(self._message)

    def _add_words(self, message: Incoming) -> None:
        self._add(Shown(words := message.formatted or message.text))
        if not message.edits:
            end = len(self._message.text)
            sources = (*self._message.sources, (_name_of(message), end - len(words), end))
            self._message = replace(self._message, sources=sources)

    def _add(self, shown: Shown) -> None:
        self.is_empty, self._message = False, shown.added_to(self._message)
        self._room -= shown.tokens
        if self._room < 0:
            raise ContextOverflowError(_TOO_LARGE)

    async def _spare_tokens(self) -> float:
        """What is left of the budget beside the instructions, the tools and this message so far."""
        budget, prefix = self._execution.budget, await self._execution.prefix()
        taken = budget.most - self._room + request_tokens(prefix)
        return max(budget.tokens / max(budget.scale, 1) - taken, 0)

    @cached_property
    def _tools_take_files(self) -> bool:
        return any(tool.takes_files for tool in self._execution.agent.tools)

    async def _name_files(self, message: Incoming) -> None:
        """For the model to hand to a tool, whether or not it can read them itself."""
        if not self._tools_take_files:
            return
        files = self._originals.files_of(message)
        if new := [(name, file) for name, file in files.items() if name not in self._named]:
            await self._originals.keep(self._execution.write, message.origin.chat, new)
            self._named |= files.keys()
            for name, file in new:
                self._add(Shown(f"[File {quoted(file.name)} has the id {name}]"))

    async def _attach(self, message: Incoming, file: SentFile) -> None:
        if file.ref in self._attached:  # each part of an album carries what the album replies to
            return
        self._attached.add(file.ref)
        shown = await self._read(message, file)
        if file.is_optional and (shown is None or shown.tokens > self._room / 2):
            self.problems.pop(file.ref, None)
        elif shown is None and self._tools_take_files:  # it may be meant for one of them
            self._write(f"[You cannot read that file: {quoted(self._reasons[file.ref])}]")
            self.problems.pop(file.ref)
        elif shown is None:
            self._write("[An attached file could not be read. The user has been told.]")
        else:
            self._add(shown)
            self._file_tokens += shown.tokens

    async def _read(self, message: Incoming, file: SentFile) -> Shown | None:
        if file.ref in self._reasons:  # a second try could bring words that no guard has seen
            return None
        channel, attachments = message.origin.chat.channel, self._execution.attachments
        try:
            if not file.is_speech:
                room = (await self._spare_tokens() + self._file_tokens) * _FILES_SHARE
                room = max(room - self._file_tokens, 0)
                return await attachments.show(
                    channel, file, self._message.media, room, self._is_above
                )
            if file.ref not in self._heard:
                meter = self._execution.listen
                self._heard[file.ref] = await attachments.files.transcribe(channel, file, meter)
        except Unreadable as problem:
            self._reasons[file.ref] = str(problem)
            self.problems[file.ref] = problem.notice(self._execution.texts)
            return None
        return Shown(f"[Transcript of audio] {escape_headers(self._heard[file.ref])}")


def _heading(message: Incoming, zone: str | None) -> str:
    """The time goes here, as a clock in the system prompt would spoil the host's cache."""
    user, parts = message.origin.user, [when(message.sent_at)]
    is_group = message.origin.chat.is_group
    if zone and zone != "UTC":
        local = when(message.sent_at, zone)
        # A zone's name says where someone lives, which they may have told only the bot.
        parts.append(f"their time {local.removesuffix(f' {zone}') if is_group else local}")
    if is_group:
        parts += [f"from {quoted(user.name)}", f"id {user.id}"]
    return f"[{', '.join(parts)}]"


def _name_of(message: Incoming) -> str:
    """With its time, since a group's numbers begin again when it gets a new id."""
    return f"{message.origin.message_id}@{message.edits or message.sent_at:.0f}"


def _edit_note(edit: Incoming, past: Iterable[Message]) -> str:
    name, sent = _name_of(edit), when(edit.edits)
    for message in past:
        for source, start, end in message.sources:
            if source == name:
                words = past_headers(message.text[start:end])[:_QUOTED_CHARS]
                return f"[About their message of {sent}, which first read {quoted(words)}]"
    return f"[About their message of {sent}]"


def pending_notes(state: ConversationState) -> list[str]:
    notes = [
        f"[An earlier call by user {approval.asker.id} still waits for approval. "
        f"Do not make it again: {approval.call.tool} "
        f"{quoted(approval.call.arguments)[:_QUOTED_CHARS]}]"
        for approval in state.open_approvals()
    ]
    notes += [
        f"[An earlier call of {flow.tool} by user {parked.origin.user.id} is still under way. "
        "You will get its result. Do not make it again.]"
        for parked in state.parked
        for flow in parked.waiting.flows
    ]
    return notes[-_PENDING_NOTES:]
