"""LangChain: Toolhaft tools as `StructuredTool`s, LangChain tools as `ToolSpec`s, and `create_agent` middleware."""

from toolhaft.integrations.langchain.imported import from_langchain
from toolhaft.integrations.langchain.integration import (
    INTEGRATION,
    LangChainIntegration,
    langchain_compress_middleware,
    langchain_middleware,
)
from toolhaft.integrations.langchain.results import direct_answer, for_chat_completions
from toolhaft.integrations.langchain.tools import TARGET, ToolhaftTool, langchain_tool, langchain_tools

__all__ = [
    "INTEGRATION",
    "TARGET",
    "LangChainIntegration",
    "ToolhaftTool",
    "direct_answer",
    "for_chat_completions",
    "from_langchain",
    "langchain_compress_middleware",
    "langchain_middleware",
    "langchain_tool",
    "langchain_tools",
]
