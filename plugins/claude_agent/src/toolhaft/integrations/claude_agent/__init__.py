"""Toolhaft tools in the Claude Agent SDK."""

from toolhaft.integrations.claude_agent.bridge import ClaudeSdkBridge, claude_sdk_bridge
from toolhaft.integrations.claude_agent.integration import INTEGRATION, ClaudeAgentIntegration
from toolhaft.integrations.claude_agent.permissions import can_use_tool
from toolhaft.integrations.claude_agent.tools import claude_sdk_server, claude_sdk_tool, claude_sdk_tools

__all__ = [
    "INTEGRATION",
    "ClaudeAgentIntegration",
    "ClaudeSdkBridge",
    "can_use_tool",
    "claude_sdk_bridge",
    "claude_sdk_server",
    "claude_sdk_tool",
    "claude_sdk_tools",
]
