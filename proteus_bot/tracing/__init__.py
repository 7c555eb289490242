"""Spans for turns, model calls, tools and sends, once the program has set up OpenTelemetry."""

import sys
from functools import lru_cache
from typing import Any

from proteus_bot.tracing.tracer import NO_TRACER, Traceparent, Tracer

__all__ = ["NO_TRACER", "Traceparent", "Tracer", "find_tracer"]


def find_tracer(with_content: bool = False) -> Tracer:
    """As of now, since a program may set its provider after the bot has started."""
    api: Any = sys.modules.get("opentelemetry.trace")  # whoever sets a provider has imported it
    if not hasattr(api, "get_tracer_provider"):  # or a thread is still importing it
        return NO_TRACER
    provider = api.get_tracer_provider()
    if isinstance(provider, (api.ProxyTracerProvider, api.NoOpTracerProvider)):
        return NO_TRACER
    return _tracer_for(provider, with_content)


@lru_cache(maxsize=2)
def _tracer_for(provider: Any, with_content: bool) -> Tracer:
    from proteus_bot.tracing.spans import SpanTracer  # it needs an extra

    return SpanTracer(provider, with_content)
