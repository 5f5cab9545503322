"""All that this plugin takes from below DSPy's documented names."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from toolhaft import Executor, ToolContext, ToolResult, current_context
from toolhaft.errors import IntegrationError
from toolhaft.execution import mint_id, refuse_unless_bound
from toolhaft.tools import register_carrier

SUPPORTED = "dspy>=3.5.1,<3.6"

try:
    from dspy.adapters.base import response_text  # type: ignore[import-untyped]
    from dspy.adapters.types.base_type import CUSTOM_TYPE_END_IDENTIFIER as PARTS_END  # type: ignore[import-untyped]
    from dspy.adapters.types.base_type import CUSTOM_TYPE_START_IDENTIFIER as PARTS_START
    from dspy.clients import lm15_boundary  # type: ignore[import-untyped]
    from dspy.dsp.utils.settings import thread_local_overrides  # type: ignore[import-untyped]
    from dspy.streaming.messages import sync_send_to_stream  # type: ignore[import-untyped]
except ImportError as error:
    raise IntegrationError(f"toolhaft-dspy supports {SUPPORTED}: {error}") from error

__all__ = [
    "PARTS_END",
    "PARTS_START",
    "SUPPORTED",
    "host_context",
    "lm15_boundary",
    "lost_context_refusal",
    "response_text",
    "run_id",
    "sync_send_to_stream",
]


@contextmanager
def _carry(ctx: ToolContext) -> Iterator[None]:
    # `dspy.context` would also freeze the global settings, and so hide a `dspy.configure` inside the block.
    outer = thread_local_overrides.get().get("toolhaft_context")
    _set_carried(ctx.over(outer) if outer else ctx)
    try:
        yield
    finally:
        # A reset would bring back the settings of the import, where that came after the block began.
        _set_carried(outer)


def _set_carried(ctx: ToolContext | None) -> None:
    thread_local_overrides.set({**thread_local_overrides.get(), "toolhaft_context": ctx})


_may_have_missed_a_block = register_carrier(_carry)


def lost_context_refusal(executor: Executor) -> ToolResult | None:
    """The answer to a call that may come from a `use_context` block that DSPy's threads know nothing of."""
    if thread_local_overrides.get().get("toolhaft_context") or not _may_have_missed_a_block():
        return None
    return refuse_unless_bound(
        executor,
        "Its tenant and user cannot be told in this thread. "
        "Import toolhaft.integrations.dspy before any use_context block begins.",
    )


def host_context() -> ToolContext:
    """What `use_context` has set, also in the threads of `Parallel` and `Evaluate`, which inherit only settings."""
    carried = thread_local_overrides.get().get("toolhaft_context")
    return current_context().over(carried) if carried else current_context()


def run_id() -> str | None:
    """DSPy has none, so one is kept with the settings that last for one call of a module."""
    settings = thread_local_overrides.get()
    return str(settings.setdefault("toolhaft_run_id", mint_id())) if settings.get("caller_modules") else None
