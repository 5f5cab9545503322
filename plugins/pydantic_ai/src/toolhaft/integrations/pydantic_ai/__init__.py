"""Toolhaft in Pydantic AI."""

from toolhaft.plugins import require

require("pydantic_ai", "toolhaft-pydantic-ai")

from toolhaft.integrations.pydantic_ai.capabilities import ToolhaftResults  # noqa: E402
from toolhaft.integrations.pydantic_ai.deferred import pydantic_ai_approval, resolve_deferred  # noqa: E402
from toolhaft.integrations.pydantic_ai.history import pydantic_ai_compression, pydantic_ai_history_processor  # noqa: E402
from toolhaft.integrations.pydantic_ai.integration import INTEGRATION, PydanticAIIntegration  # noqa: E402
from toolhaft.integrations.pydantic_ai.tools import ToolProgressEvent, pydantic_ai_tool, pydantic_ai_tools  # noqa: E402

__all__ = [
    "INTEGRATION",
    "PydanticAIIntegration",
    "ToolProgressEvent",
    "ToolhaftResults",
    "pydantic_ai_approval",
    "pydantic_ai_compression",
    "pydantic_ai_history_processor",
    "pydantic_ai_tool",
    "pydantic_ai_tools",
    "resolve_deferred",
]
