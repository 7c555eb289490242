"""The providers that the bot's agents use: the default one, and any of their own."""

from proteus_bot.llm import Fallback, Provider, Retry
from proteus_bot.llm.recovery import close


class Models:
    def __init__(self, default: Provider, override: Provider | None) -> None:
        self._default, self._override = default, override
        self._used: dict[int, tuple[Provider, Provider]] = {}

    def get(self, own: Provider | None) -> Provider:
        """With retries, unless the author has arranged recovery."""
        provider = self._override or own or self._default
        if id(provider) not in self._used:
            recovers = isinstance(provider, Retry | Fallback)
            self._used[id(provider)] = provider, provider if recovers else Retry(provider)
        return self._used[id(provider)][1]

    async def close(self) -> None:
        for provider, _ in self._used.values():
            await close(provider)
