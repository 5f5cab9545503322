"""A flow as an ADK `Workflow`."""

from __future__ import annotations

from typing import Any

from google.adk.workflow import START, Workflow

from toolhaft import Executor
from toolhaft.flow import Flow, FlowCompileError, LLMPort, Runtime
from toolhaft.integrations.adk.answers import compiled_stores
from toolhaft.integrations.adk.driver import FlowDriver, identifier
from toolhaft.integrations.adk.supported import require_supported_adk

__all__ = ["compile_flow"]


def compile_flow(
    flow: Flow[Any],
    *,
    executor: Executor | None = None,
    name: str | None = None,
    max_steps: int = 100,
    model: LLMPort | None = None,
) -> Workflow:
    """`flow` as a `Workflow` of one node, `aa_driver`, which starts a child node for each visit.

    Args:
        executor: None for the default executor as it is now.
        name: The workflow's name, an identifier. By default it is made from the flow's.
        max_steps: Supersteps in one run, over all its resumes. ADK has no limit of its own.
        model: What `node_model(ctx)` gives.

    Raises:
        FlowDefinitionError: The flow is invalid.
        FlowCompileError: `executor` is not an `Executor`, or `name` not an identifier.
        ToolUsageError: `max_steps` is not a whole number, 1 or more.
    """
    require_supported_adk()
    if not isinstance(executor, Executor | None):
        raise FlowCompileError(f"executor must be an Executor, not a {type(executor).__name__}")
    if name is not None and not (isinstance(name, str) and name.isidentifier()):
        raise FlowCompileError(f"a workflow's name must be an identifier, and {name!r} is not")
    runtime = Runtime(flow, executor, max_steps=max_steps, model=model)
    compiled_stores.add(runtime.store)
    driver = FlowDriver(name="aa_driver", runtime=runtime)
    return Workflow(name=name or identifier(runtime.plan.name), edges=[(START, driver)])
