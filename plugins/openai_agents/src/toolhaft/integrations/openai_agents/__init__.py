"""Toolhaft in the OpenAI Agents SDK."""

from toolhaft.plugins import require

require("agents", "toolhaft-openai-agents")

from toolhaft.integrations.openai_agents.integration import (  # noqa: E402
    INTEGRATION,
    OpenAIAgentsIntegration,
    openai_agents_input_filter,
)
from toolhaft.integrations.openai_agents.interruptions import resolve_interruptions  # noqa: E402
from toolhaft.integrations.openai_agents.tools import (  # noqa: E402
    function_tool,
    function_tools,
    stop_on_return_direct,
    unknown_tool_formatter,
)

__all__ = [
    "INTEGRATION",
    "OpenAIAgentsIntegration",
    "function_tool",
    "function_tools",
    "openai_agents_input_filter",
    "resolve_interruptions",
    "stop_on_return_direct",
    "unknown_tool_formatter",
]
