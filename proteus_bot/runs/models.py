"""The providers that the bot's agents use: the default one, and any of their own."""

from proteus_bot.documents.files import Files
from proteus_bot.documents.loading import StandIns, WithFiles
from proteus_bot.llm import Fallback, Provider, Retry
from proteus_bot.llm.recovery import close


class Models:
    """Hands out providers that retry and fill in files. `override` replaces all."""

    def __init__(self, default: Provider, override: Provider | None, files: Files) -> None:
        self._default, self._override, self._files = default, override, files
        self._used: dict[int, tuple[Provider, Provider]] = {}

    def provider(self, own: Provider | None, stand_ins: StandIns) -> Provider:
        return WithFiles(self._with_retries(own), self._files, stand_ins)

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
