"""Flows on Temporal: nodes are activities, and a pause is a durable wait."""

from toolhaft.integrations.temporal.compiled import (
    INTEGRATION,
    TemporalFlow,
    TemporalIntegration,
    compile_flow,
    flow_worker,
)
from toolhaft.integrations.temporal.handle import FlowHandle

__all__ = ["INTEGRATION", "FlowHandle", "TemporalFlow", "TemporalIntegration", "compile_flow", "flow_worker"]
