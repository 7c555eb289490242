"""The providers that the bot's agents use: the default one, a profile's, and any of their own."""

from weakref import WeakValueDictionary

from proteus_bot.documents.files import Files
from proteus_bot.documents.loading import StandIns, WithFiles
from proteus_bot.llm import Fallback, Provider, Retry
from proteus_bot.llm.recovery import close
from proteus_bot.messaging.observer import Observer


class Models:
    """Hands out providers that retry and fill in files. `override` replaces all."""

    def __init__(
        self, default: Provider, override: Provider | None, files: Files, observer: Observer
    ) -> None:
        self._observer = observer
        self._default, self._override, self._files = default, override, files
        # Weakly, as a profile may make a new one for every turn.
        self._used: WeakValueDictionary[int, Provider] = WeakValueDictionary()

    def choose(self, own: Provider | None) -> Provider:
        return self._override or own or self._default

    def ready(self, provider: Provider, stand_ins: StandIns) -> Provider:
        """With retries, unless the author has arranged recovery."""
        if hasattr(provider, "__weakref__"):
            self._used[id(provider)] = provider
        recovers = isinstance(provider, Retry | Fallback)
        asked = self._observer.model(provider if recovers else Retry(provider))
        return WithFiles(asked, self._files, stand_ins)

    async def close(self) -> None:
        for provider in list(self._used.values()):
            await close(provider)
