import pytest
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from toolhaft import Executor
from toolhaft.otel import OpenTelemetryListener

pytest_plugins = ["toolhaft.testing.isolation"]


class Telemetry:
    """The real SDK, exporting to memory."""

    def __init__(self):
        self._exporter, self._reader = InMemorySpanExporter(), InMemoryMetricReader()
        self.provider, self._meters = TracerProvider(), MeterProvider([self._reader])
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))
        self.tracer = self.provider.get_tracer("test")

    def executor(self, approval=None, **options):
        listener = OpenTelemetryListener(tracer_provider=self.provider, meter_provider=self._meters, **options)
        return Executor(approval, listeners=[listener])

    @property
    def spans(self):
        return self._exporter.get_finished_spans()

    @property
    def parents(self):
        names = {span.context.span_id: span.name for span in self.spans}
        return sorted((span.name, names[span.parent.span_id]) for span in self.spans if span.parent)

    def points(self, name):
        scopes = self._reader.get_metrics_data().resource_metrics[0].scope_metrics
        return [
            point for scope in scopes for each in scope.metrics if each.name == name for point in each.data.data_points
        ]


@pytest.fixture
def telemetry(monkeypatch):
    monkeypatch.delenv("OTEL_SDK_DISABLED")
    return Telemetry()
