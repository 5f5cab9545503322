"""LangChain: Toolhaft tools as `StructuredTool`s, LangChain tools as `ToolSpec`s, and `create_agent` middleware."""

from toolhaft.integrations.langchain.adopted import adopt
from toolhaft.integrations.langchain.agent import chat_model, final_answer
from toolhaft.integrations.langchain.calls import TracedBridge
from toolhaft.integrations.langchain.context import TARGET, NativeCall, Scope, context_of
from toolhaft.integrations.langchain.imported import from_langchain
from toolhaft.integrations.langchain.integration import (
    INTEGRATION,
    LangChainIntegration,
    langchain_compress_middleware,
    langchain_middleware,
)
from toolhaft.integrations.langchain.interrupts import signed_answer
from toolhaft.integrations.langchain.results import direct_answer, for_chat_completions
from toolhaft.integrations.langchain.task import GraphTask
from toolhaft.integrations.langchain.tools import ToolhaftTool, langchain_tool, langchain_tools

__all__ = [
    "INTEGRATION",
    "TARGET",
    "GraphTask",
    "LangChainIntegration",
    "NativeCall",
    "Scope",
    "ToolhaftTool",
    "TracedBridge",
    "adopt",
    "chat_model",
    "context_of",
    "direct_answer",
    "final_answer",
    "for_chat_completions",
    "from_langchain",
    "langchain_compress_middleware",
    "langchain_middleware",
    "langchain_tool",
    "langchain_tools",
    "signed_answer",
]
