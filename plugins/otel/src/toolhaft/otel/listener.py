"""Opens and closes spans as events arrive."""

from __future__ import annotations

import time
from contextvars import Token
from dataclasses import dataclass
from importlib.metadata import version

from opentelemetry import context, metrics, trace

from toolhaft import Event
from toolhaft.otel.conventions import OPERATIONS, data_attributes, error_type, identity_attributes

_OPENING = {"started", "resumed"}
_CLOSING = {"finished", "interrupted", "paused", "denied", "cancelled", "failed"}


@dataclass
class _Open:
    id: str
    span: trace.Span
    started: float
    token: Token[context.Context] | None = None


class OpenTelemetryListener:
    """Give it to `Executor(listeners=[...])`. Each span is a child of the current one, and current while it runs.

    Args:
        record_content: Also record arguments, results, summaries, reasons and progress messages.
        tracer_provider: The global one by default, as for `meter_provider`.
    """

    def __init__(
        self,
        *,
        record_content: bool = False,
        tracer_provider: trace.TracerProvider | None = None,
        meter_provider: metrics.MeterProvider | None = None,
    ) -> None:
        self._record_content = record_content
        self._key = context.create_key("toolhaft")
        scope = ("toolhaft.otel", version("toolhaft-otel"))
        self._tracer = trace.get_tracer(*scope, tracer_provider)
        meter = metrics.get_meter(*scope, meter_provider)
        self._durations = {
            subject: meter.create_histogram(each.metric, "s", explicit_bucket_boundaries_advisory=each.buckets)
            for subject, each in OPERATIONS.items()
        }
        self._approvals = meter.create_counter("toolhaft.approval.requests", "{request}")

    def __call__(self, event: Event) -> None:
        subject, _, verb = event.type.partition(".")
        if event.data.get("detached"):
            # It opens on one worker and closes on another, so its span is made when its length is known.
            if verb in _CLOSING:
                self._close(subject, self._open(subject, event, event.data["duration"]), event)
        elif subject in OPERATIONS and verb in _OPENING:
            self._open(subject, event)
        elif isinstance(current := context.get_value(self._key), _Open):
            if subject in OPERATIONS and verb in _CLOSING and current.id == event.id:
                self._close(subject, current, event)
            else:
                current.span.add_event(f"toolhaft.{event.type}", data_attributes(event, self._record_content))
        if event.type == "approval.requested":
            self._approvals.add(1, {"gen_ai.tool.name": event.name})

    def _open(self, subject: str, event: Event, seconds_ago: float = 0) -> _Open:
        operation = OPERATIONS[subject]
        attributes = {**operation.fixed, operation.name_attribute: event.name, **identity_attributes(event)}
        span = self._tracer.start_span(
            f"{operation.name} {event.name}",
            attributes=attributes | data_attributes(event, self._record_content),
            start_time=time.time_ns() - int(seconds_ago * 1e9),
        )
        # Work opens and closes in one context, so the context itself can hold its span.
        opened = _Open(event.id, span, time.perf_counter() - seconds_ago)
        opened.token = context.attach(context.set_value(self._key, opened, trace.set_span_in_context(span)))
        return opened

    def _close(self, subject: str, opened: _Open, event: Event) -> None:
        operation = OPERATIONS[subject]
        labels = {**operation.fixed, operation.name_attribute: event.name}
        if event.data.get("kind") == "unknown_tool":  # a model can invent names without end, and a metric keeps each
            del labels[operation.name_attribute]
        if failure := error_type(event):
            labels["error.type"] = failure
            opened.span.set_status(trace.StatusCode.ERROR)
        if subject == "call" and not failure and event.data.get("kind"):
            labels["toolhaft.kind"] = event.data["kind"]
        opened.span.set_attributes(labels | data_attributes(event, self._record_content))
        self._durations[subject].record(time.perf_counter() - opened.started, labels)
        opened.span.end()
        if opened.token:
            context.detach(opened.token)
