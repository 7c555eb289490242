"""The providers that the bot's agents use: the default one, and any of their own."""

from collections.abc import Callable, Collection

from proteus_bot.agent import HistoryBudget
from proteus_bot.chat import User
from proteus_bot.documents.files import Files, WithFiles
from proteus_bot.llm import Fallback, Provider, Retry, Usage
from proteus_bot.llm.recovery import close
from proteus_bot.runs.budgets import Budgets, Metered
from proteus_bot.sessions.held import HeldSession


class Models:
    """Hands out providers that retry, fill in files and charge a user. `override` replaces all."""

    def __init__(
        self, default: Provider, override: Provider | None, files: Files, budgets: Budgets
    ) -> None:
        self._default, self._override = default, override
        self._files, self._budgets = files, budgets
        self._used: dict[int, tuple[Provider, Provider]] = {}

    def metered(
        self,
        own: Provider | None,
        session: HeldSession,
        user: User,
        withheld_files: Collection[str | None],
        prompts: HistoryBudget,
        on_usage: Callable[[int, Usage], None],
    ) -> Metered:
        loaded = WithFiles(self._with_retries(own), self._files, withheld_files)
        return Metered(loaded, self._budgets, session, user, prompts, on_usage)

    def _with_retries(self, own: Provider | None) -> Provider:
        """Unless the author has arranged recovery."""
        provider = self._override or own or self._default
        if id(provider) not in self._used:
            recovers = isinstance(provider, Retry | Fallback)
            self._used[id(provider)] = provider, provider if recovers else Retry(provider)
        return self._used[id(provider)][1]

    async def close(self) -> None:
        for provider, _ in self._used.values():
            await close(provider)
