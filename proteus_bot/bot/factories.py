"""Makes what the settings name: the store, the model hosts, knowledge, access and budgets."""

import os
from pathlib import Path
from typing import Any

from proteus_bot import providers
from proteus_bot.documents import knowledge
from proteus_bot.errors import ConfigError
from proteus_bot.llm import Embedder, Fallback, Provider, Retry, Transcriber
from proteus_bot.messaging.access import Access
from proteus_bot.messaging.channel import Channels
from proteus_bot.runs.budgets import Budgets, Caps
from proteus_bot.runs.prices import Prices
from proteus_bot.settings import Settings
from proteus_bot.store import SessionStore

_ADAPTERS: dict[str, str] = {
    "compat": "OpenAICompat",
    "anthropic": "Anthropic",
    "responses": "OpenAIResponses",
    "ollama": "Ollama",
}


def store_from(settings: Settings, *, exclusive: bool = True) -> SessionStore:
    """`exclusive=False` is for reading and mending the data of a bot that may be running."""
    if settings.redis_url:
        from proteus_bot.store.redis import RedisStore

        return RedisStore(settings.redis_url, settings.namespace)
    from proteus_bot.store.sqlite import SQLiteStore

    return SQLiteStore(database_of(settings), exclusive=exclusive)


def database_of(settings: Settings) -> Path:
    return settings.data_dir / f"{settings.namespace}.db"


def provider_from(settings: Settings) -> Provider:
    primary = _adapter(
        settings, "llm", headers=settings.llm_extra_headers, extra_body=settings.llm_extra_body
    )
    if not (settings.llm_fallback_model or settings.llm_fallback_base_url):
        return primary
    return Fallback(Retry(primary, attempts=2), Retry(_adapter(settings, "llm_fallback")))


def provider_from_env(default: Provider | None = None) -> Retry | Fallback:
    """The model that the environment and `./.env` name, or else `default`. With retries."""
    settings = Settings.load()
    is_named = settings.llm_model or settings.llm_base_url or settings.llm_api_key
    provider = provider_from(settings) if is_named or default is None else default
    return provider if isinstance(provider, Retry | Fallback) else Retry(provider)


def _adapter(settings: Settings, prefix: str, **options: Any) -> Provider:
    values = {
        name: getattr(settings, f"{prefix}_{name}") for name in ("base_url", "model", "api_key")
    }
    if missing := [
        f"{prefix}_{name}".upper() for name in ("base_url", "model") if not values[name]
    ]:
        raise ConfigError(
            f"No model is set. Add {' and '.join(missing)} to .env, or run `proteus-bot init`."
        )
    wire = getattr(settings, f"{prefix}_provider")
    if wire == "ollama":
        options["context_tokens"] = settings.context_tokens
    make = getattr(providers, _ADAPTERS[wire])
    try:
        adapter: Provider = make(**values, **options, max_tokens=settings.llm_max_tokens)
    except ValueError as error:
        raise ConfigError(str(error)) from None
    return adapter


def transcriber_from(settings: Settings) -> Transcriber | None:
    if not settings.llm_transcribe_model:
        return None
    base_url, key = settings.llm_transcribe_base_url, settings.llm_transcribe_api_key
    if base_url is None:  # the model's key goes only to the model's own host
        if settings.llm_provider not in ("compat", "responses") or not settings.llm_base_url:
            raise ConfigError(
                "LLM_TRANSCRIBE_MODEL needs LLM_TRANSCRIBE_BASE_URL with this provider."
            )
        base_url, key = settings.llm_base_url, key or settings.llm_api_key
    return providers.OpenAITranscriber(
        base_url=base_url, api_key=key, model=settings.llm_transcribe_model
    )


def embedder_from(settings: Settings) -> Embedder | None:
    if not settings.llm_embed_model:
        return None
    base_url, key = settings.llm_embed_base_url, settings.llm_embed_api_key
    if base_url is None:  # the model's key goes only to the model's own host
        if settings.llm_provider == "anthropic" or not settings.llm_base_url:
            raise ConfigError("LLM_EMBED_MODEL needs LLM_EMBED_BASE_URL with this provider.")
        base_url, key = settings.llm_base_url, key or settings.llm_api_key
        if settings.llm_provider == "ollama":
            base_url = f"{base_url.rstrip('/')}/v1"
    try:
        return providers.OpenAIEmbedder(
            base_url=base_url, api_key=key, model=settings.llm_embed_model
        )
    except ValueError as error:
        raise ConfigError(str(error)) from None


def knowledge_from(
    source: "str | os.PathLike[str] | knowledge.Knowledge", settings: Settings
) -> "knowledge.Knowledge":
    """A `Knowledge` that the author made keeps its own embedder and index."""
    if isinstance(source, knowledge.Knowledge):
        return source
    return knowledge.Knowledge(source, embedder_from(settings), index_dir=settings.data_dir)


def access_from(settings: Settings, store: SessionStore, channels: Channels) -> Access:
    allowed = settings.allowed_users
    listed = frozenset[int]() if allowed == "*" else allowed
    return Access(store, channels, is_open=allowed == "*", allowed=listed, owners=settings.owners)


def budgets_from(settings: Settings, store: SessionStore) -> Budgets:
    prices = None
    if settings.llm_price_input is not None and settings.llm_price_output is not None:
        prices = Prices(
            settings.llm_price_input,
            settings.llm_price_output,
            settings.llm_price_cache_read,
            settings.llm_price_cache_write,
        )
    user = Caps(settings.user_daily_tokens, settings.user_daily_cost)
    overall = Caps(settings.daily_tokens, settings.daily_cost)
    return Budgets(store, user, overall, settings.user_turns_per_minute, prices)
