"""OpenTelemetry spans and metrics for calls and flows, under the GenAI semantic conventions."""

from toolhaft.otel.listener import OpenTelemetryListener

__all__ = ["OpenTelemetryListener"]
