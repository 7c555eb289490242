"""Lends a test's provider to a bot, which closes its providers whenever it stops."""

from contextlib import AsyncExitStack
from copy import copy
from typing import cast

from proteus_bot.llm import Fallback, Provider, Retry
from proteus_bot.providers.endpoint import Endpoint


def lend(provider: Provider, stack: AsyncExitStack) -> Provider:
    """One that the bot cannot close. Ours reconnect when used again, so `stack` closes those."""
    if isinstance(provider, Retry | Fallback):  # the bot adds no retries to these types
        provider = copy(provider)
        provider.provider = lend(provider.provider, stack)
        if isinstance(provider, Fallback):
            provider.secondary = lend(provider.secondary, stack)
        return provider
    if isinstance(provider, Endpoint):
        stack.push_async_callback(provider.aclose)
    return cast(Provider, _Unclosable(provider)) if hasattr(provider, "aclose") else provider


class _Unclosable:
    def __init__(self, provider: Provider) -> None:
        self._provider = provider

    def __getattr__(self, name: str) -> object:
        return getattr(self._provider, name)

    async def aclose(self) -> None:
        """That is left to its owner."""
