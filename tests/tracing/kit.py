"""A program's OpenTelemetry set-up, for the length of one test."""

from opentelemetry import trace
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from opentelemetry.util._once import Once

from tests.conversation.kit import settled


def forget_provider(monkeypatch):
    """OpenTelemetry lets a process set its provider only once."""
    monkeypatch.setattr(trace, "_TRACER_PROVIDER", None)
    monkeypatch.setattr(trace, "_TRACER_PROVIDER_SET_ONCE", Once())


class Collector:
    def __init__(self, monkeypatch):
        self._monkeypatch, self._exporter = monkeypatch, InMemorySpanExporter()

    def switch_on(self, **options):
        """As a new process would, with a provider of its own."""
        provider = TracerProvider(shutdown_on_exit=False, **options)
        provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        forget_provider(self._monkeypatch)
        trace.set_tracer_provider(provider)

    @property
    def all(self):
        return sorted(self._exporter.get_finished_spans(), key=lambda span: span.start_time)

    def named(self, prefix):
        return [span for span in self.all if span.name.startswith(prefix)]

    async def paths(self, store):
        """Each span's name after its ancestors', once the bot is idle."""
        await settled(store)
        by_id = {span.context.span_id: span for span in self.all}

        def path(span):
            return f"{path(by_id[span.parent.span_id])} > {span.name}" if span.parent else span.name

        return sorted(path(span) for span in self.all)

    @property
    def traces(self):
        return len({span.context.trace_id for span in self.all})

    @property
    def text(self):
        return "".join(span.to_json() for span in self.all)
