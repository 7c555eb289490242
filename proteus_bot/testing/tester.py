"""Runs a real bot against the simulator and a scripted model, over real sockets."""

import json
from collections.abc import Iterable
from contextlib import AsyncExitStack, suppress
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any, Literal, Self

from proteus_bot.bot import Bot
from proteus_bot.llm import Provider
from proteus_bot.settings import Settings
from proteus_bot.store import SessionStore
from proteus_bot.store.sqlite import SQLiteStore
from proteus_bot.telegram.buttons import is_ours
from proteus_bot.testing.lending import lend
from proteus_bot.testing.model import FakeModel
from proteus_bot.testing.probe import Probe
from proteus_bot.testing.telegram import Chat, ChatMessage, TelegramSimulator, User
from proteus_bot.testing.telegram.keyboards import read_keys

Kept = Literal["providers", "pacing", "caps"]

_PRICES = {name for name in Settings.model_fields if name.startswith("llm_price_")}
_LIFTED_CAPS = ("user_daily_tokens", "daily_tokens", "user_turns_per_minute")
_KEPT_SETTINGS: dict[Kept, set[str]] = {
    "providers": {"context_tokens", *(n for n in Settings.model_fields if n.startswith("llm_"))},
    "pacing": {"send_rate"},
    "caps": {
        *_LIFTED_CAPS,
        *_PRICES,
        *("user_daily_cost", "daily_cost", "user_mailbox", "user_reminders", "max_concurrency"),
    },
}


class BotTester:
    """Runs a bot that is open to all, and reads no `.env`. Leaving gives the bot back as it was.

    Args:
        script: What the model will answer, as for `FakeModel`.
        model: Any provider. It stands in for every model of the bot's.
        keep: Which of the bot's "providers", "pacing" and "caps" stay as they really are. With
            its providers kept, the script or `model` answers only where the bot names none.
        language_code: That of the person in `chat`.
        privacy_mode: The simulator's.
        flood_limits: The simulator's. Under them the bot keeps a real pace.
        settings: They come before both the tester's defaults and what is kept.
    """

    def __init__(
        self,
        bot: Bot,
        *script: Any,
        model: Provider | None = None,
        keep: Kept | Iterable[Kept] = (),
        language_code: str | None = None,
        store: SessionStore | None = None,
        telegram: TelegramSimulator | None = None,
        privacy_mode: bool | None = None,
        flood_limits: bool = False,
        **settings: Any,
    ) -> None:
        if telegram and (privacy_mode is not None or flood_limits):
            raise TypeError("Give privacy_mode and flood_limits to the simulator that you pass.")
        self.bot = bot
        self._keep = {keep} if isinstance(keep, str) else set(keep)
        if wrong := self._keep - _KEPT_SETTINGS.keys():
            raise ValueError(f'keep= takes "providers", "pacing" and "caps", not {wrong.pop()!r}.')
        self._has_stand_in = bool(script) or model is not None
        self.model: Any = _stand_in(model, script)
        """The provider that was given, or else a `FakeModel`."""
        if (
            "providers" in self._keep
            and self._has_stand_in
            and (bot.provider or bot.agent.provider)
        ):
            raise TypeError(
                "The bot keeps its own provider, so the script or model= would never be asked. "
                "Leave that out, or script the bot's own FakeModel."
            )
        self.store = store or SQLiteStore(None)
        self.telegram = telegram or TelegramSimulator(
            now=self.store.clock.now, privacy_mode=privacy_mode, flood_limits=flood_limits
        )
        if unknown := settings.keys() - Settings.model_fields:
            raise TypeError(
                f"{min(unknown)!r} is no setting. Name one as its variable is named, "
                "in lower case and without PROTEUS_, such as allowed_users."
            )
        self._settings, self._language_code = settings, language_code
        self._probe = Probe()
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        async with AsyncExitStack() as stack:
            await stack.enter_async_context(self.telegram)
            self.chat = self.telegram.private(language_code=self._language_code)
            stack.callback(setattr, self.bot, "__dict__", dict(vars(self.bot)))
            defaults = self._defaults(stack.enter_context(TemporaryDirectory()))
            self.bot.settings = Settings(**defaults | self._kept_settings() | self._settings)
            self.bot.store = self.store
            self._give_model(lend(self.model, stack))
            await stack.enter_async_context(self.bot)
            self._probe.attach(self.bot.running)
            self._stack = stack.pop_all()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def say(
        self, text: str, *, chat: Chat | None = None, user: User | int | None = None
    ) -> ChatMessage:
        """Sends a message, and returns the first one that the bot sends after it.

        As in Telegram's apps, it is a reply if the bot has opened one, as a card's prompt does.
        """
        chat = chat or self.chat
        sent = chat.send(text, user=user, reply_to=chat.prompt_for(user))
        return await self._next_after(sent.id, chat)

    async def press(
        self, label: str, *, chat: Chat | None = None, user: User | int | None = None
    ) -> ChatMessage:
        """Waits for a button or a key, presses it, and returns the answer.

        That is the next message, or the pressed one if the bot edits it first. Closing a card or
        a flow's question is no answer, and nor is an edit that only takes the buttons away.
        """
        chat = chat or self.chat

        def offers_it(message: ChatMessage) -> bool:
            keys = chat.keyboard_of(user) if read_keys(message.params) else []
            labels = [button.label for button in message.buttons] + [k for r in keys for k in r]
            return any(label in one for one in labels)

        await chat.wait_for(offers_it)
        newest = chat.transcript[-1].id
        pressed = chat.press(label, user=user).message
        is_card = any(is_ours(button.data or "") for button in pressed.buttons)
        return await self._next_after(newest, chat, None if is_card else pressed)

    async def pay(
        self,
        invoice: ChatMessage | str | None = None,
        *,
        chat: Chat | None = None,
        user: User | int | None = None,
        **options: Any,
    ) -> ChatMessage:
        """Waits for an invoice, pays as `Chat.pay` does, and returns the payer's next message."""
        chat = chat or self.chat
        if invoice is None:
            await chat.wait_for(lambda message: message.invoice)
        private = self.telegram.private(user or chat.user)
        newest = max((message.id for message in private.transcript), default=0)
        payment = chat.pay(invoice, user=user, **options)
        if (outcome := await payment.outcome()) != "paid":
            raise AssertionError(
                f"The payment ended as {outcome!r}: {payment.error or 'the bot did not answer'}. "
                "To test that, use chat.pay()."
            )
        return await self._next_after(newest, private)

    async def _next_after(
        self, message_id: int, chat: Chat, pressed: ChatMessage | None = None
    ) -> ChatMessage:
        """Where an answer is streamed by edits, as in a group, this waits for its last one."""
        with suppress(RuntimeError):  # the test may have stopped the bot, or started it anew
            self._probe.attach(self.bot.running)
        before = pressed and replace(pressed)

        def is_answer(message: ChatMessage) -> bool:
            if before and message is pressed:
                return _says_more(message, before)
            return message.id > message_id and not self._probe.is_preview(message)

        return await chat.wait_for(is_answer)

    @property
    def tool_results(self) -> list[str]:
        """What the models have been told of each call, in order: a result, an error or a denial."""
        is_scripted = isinstance(self.model, FakeModel) and "providers" not in self._keep
        requests = self.model.requests if is_scripted else self._probe.requests
        messages = (message for request in requests for message in request.messages)
        return list({(r.call_id, r.name): r.text for m in messages for r in m.results}.values())

    async def restart(self, *, crash: bool = False) -> None:
        """With `crash`, work under way is dropped where it stands, as by `kill -9`."""
        if crash and (runner := self.bot.running.runner):
            await runner.abandon()
        await self.bot.stop()
        if crash:
            self.store.clock.offset += self.bot.settings.lease_seconds
        await self.bot.start()
        self._probe.attach(self.bot.running)

    async def advance(self, seconds: float) -> None:
        """Moves the bot's clock, so that expiries, reminders and waits come due."""
        if runner := self.bot.running.runner:
            await runner.skip_time(seconds)

    def _give_model(self, model: Provider) -> None:
        bot = self.bot
        bot.provider_override = None if "providers" in self._keep else model
        names_none = not (bot.provider or bot.agent.provider or bot.settings.llm_model)
        if "providers" in self._keep and (self._has_stand_in or names_none):
            bot.provider = model

    def _kept_settings(self) -> dict[str, Any]:
        own: Settings | None = vars(self.bot).get("settings")  # asking the bot would read .env
        names = (name for kept in self._keep for name in _KEPT_SETTINGS[kept])
        kept = {name: getattr(own, name) for name in names if own and name in own.model_fields_set}
        for name in kept.keys() & {"llm_extra_headers", "llm_extra_body"}:  # given as JSON text
            kept[name] = json.dumps(kept[name] or {})
        return kept

    def _defaults(self, folder: str) -> dict[str, Any]:
        is_paced = self.telegram.flood_limits or "pacing" in self._keep
        return {
            "data_dir": folder,
            "telegram_bot_token": self.telegram.token,
            "telegram_api_url": self.telegram.url,
            "allowed_users": "*",
            "shutdown_seconds": 0.2,
            **({} if "caps" in self._keep else dict.fromkeys(_LIFTED_CAPS)),
            **({} if is_paced else {"send_rate": 0}),
        }


def _stand_in(model: Provider | None, script: tuple[Any, ...]) -> Provider:
    model = FakeModel() if model is None else model
    if not hasattr(model, "stream"):
        raise TypeError(f"model= takes a provider, such as a FakeModel, and not {model!r}.")
    if isinstance(model, FakeModel):
        model.queue(*script)
    elif script:
        raise TypeError(
            f"Only a FakeModel follows a script, and model= is a {type(model).__name__}. "
            "Give the script or the model, not both."
        )
    return model


def _says_more(message: ChatMessage, before: ChatMessage) -> bool:
    has_new_buttons = bool(message.keyboard) and message.keyboard != before.keyboard
    return has_new_buttons or (message.text, message.entities) != (before.text, before.entities)
