"""Parameters that a framework's own decorator would fill. Under `@tool` they would be the model's to set."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, get_origin

# The classes, by package, that mark such a parameter as its type, in `Annotated`, or as its default.
_INJECTED_CLASSES = {
    "ag2": "ConversationContext Inject Variable",
    "agent_framework": "FunctionInvocationContext",
    "agents": "RunContextWrapper",
    "agno": "Agent FunctionCall RunContext Team",
    "autogen_core": "CancellationToken",
    "fast_depends": "CustomField Dependant",
    "fastmcp": "Context",
    "google": "LiveRequestQueue ReadonlyContext",
    "haystack": "State",
    "langchain_core": "BaseCallbackManager BaseRunManager InjectedToolArg RunnableConfig _DirectlyInjectedToolArg",
    "langgraph": "Runtime",
    "mcp": "Context",
    "pydantic_ai": "RunContext",
    "semantic_kernel": "Kernel KernelArguments PromptExecutionSettings",
    "strands": "Agent ToolContext",
    "workflows": "Context",
}
INJECTED_NAMES = frozenset(["cancellation_token", "run_context", "run_manager", "streaming_callback", "tool_context"])
"""Names that are filled whatever their annotation, and are refused where it says nothing."""


def framework_marker(members: Iterable[Any]) -> str | None:
    """The name of the first of these types and markers that a framework injects by."""
    for member in members:
        origin = get_origin(member) or member
        kind = origin if isinstance(origin, type) else type(origin)
        for base in kind.__mro__:
            if base.__name__ in _INJECTED_CLASSES.get(str(base.__module__).partition(".")[0], "").split():
                return kind.__name__
    return None
