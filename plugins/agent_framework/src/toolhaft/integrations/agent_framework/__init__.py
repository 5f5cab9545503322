"""Toolhaft in Microsoft Agent Framework."""

from toolhaft.plugins import require

require("agent_framework", "toolhaft-agent-framework")

from toolhaft.integrations.agent_framework.approvals import resolve_approvals  # noqa: E402
from toolhaft.integrations.agent_framework.integration import INTEGRATION, AgentFrameworkIntegration  # noqa: E402
from toolhaft.integrations.agent_framework.middleware import (  # noqa: E402
    agent_framework_compression,
    agent_framework_middleware,
)
from toolhaft.integrations.agent_framework.tools import agent_framework_tool, agent_framework_tools  # noqa: E402

__all__ = [
    "INTEGRATION",
    "AgentFrameworkIntegration",
    "agent_framework_compression",
    "agent_framework_middleware",
    "agent_framework_tool",
    "agent_framework_tools",
    "resolve_approvals",
]
