"""LangChain, LangGraph and Deep Agents agents that are described, routed and checked."""

from toolhaft.plugins import require

require("langchain.agents", "toolhaft-guardian[langchain]")

from toolhaft.guardian.langchain.agents import agent_of, create_agent  # noqa: E402
from toolhaft.guardian.langchain.deep import create_deep_agent  # noqa: E402
from toolhaft.guardian.langchain.graphs import describe_graph  # noqa: E402

__all__ = ["agent_of", "create_agent", "create_deep_agent", "describe_graph"]
