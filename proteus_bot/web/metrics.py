"""Prometheus metrics. It needs the `metrics` extra, and is imported only when they are on."""

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest

from proteus_bot.llm import Usage
from proteus_bot.messaging.observer import Observer

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300)


class Metrics(Observer):
    """The observer that counts."""

    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self._waited = self._histogram("queue_age", "From arrival to claim", "lane")
        self._first_text = self._histogram("first_text", "From arrival to the model's first text")
        self._turn = self._histogram("turn", "From claim to reply", "stop_reason")
        self._tokens = self._counter(
            "tokens", "Input includes the cache's reads and writes", "kind"
        )
        self._tools = self._counter("tool_calls", "Calls by how they ended", "tool", "outcome")
        self._failed = self._counter("failed_deliveries", "Sends that failed", "final")
        self._set_aside = self._counter("set_aside", "Items that kept failing", "lane")

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def waited(self, lane: str, seconds: float) -> None:
        self._waited.labels(lane).observe(seconds)

    def first_text(self, seconds: float) -> None:
        self._first_text.observe(seconds)

    def turn(self, stop_reason: str, seconds: float) -> None:
        self._turn.labels(stop_reason).observe(seconds)

    def tokens(self, usage: Usage) -> None:
        for kind in ("input", "output", "cache_read", "cache_write"):
            self._tokens.labels(kind).inc(getattr(usage, f"{kind}_tokens"))

    def tool(self, name: str, outcome: str) -> None:
        self._tools.labels(name, outcome).inc()

    def delivery_failed(self, is_final: bool) -> None:
        self._failed.labels(str(is_final).lower()).inc()

    def set_aside(self, lane: str) -> None:
        self._set_aside.labels(lane).inc()

    def _histogram(self, name: str, about: str, *labels: str) -> Histogram:
        name = f"proteus_{name}_seconds"
        return Histogram(name, about, labels, registry=self._registry, buckets=_SECONDS)

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"proteus_{name}", about, labels, registry=self._registry)
