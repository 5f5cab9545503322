"""The plugin's hooks, and the middleware whose packages are optional."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from toolhaft.approval import ApprovalPort
from toolhaft.execution import Executor
from toolhaft.integrations.langchain.adopted import adopt
from toolhaft.integrations.langchain.agent import chat_model, final_answer
from toolhaft.integrations.langchain.context import TARGET, context_of
from toolhaft.integrations.langchain.tools import ToolhaftTool, langchain_tool
from toolhaft.plugins import AgentRun, IntegrationBase, OptionalCompression, require
from toolhaft.tools import ToolContext, ToolLike, ToolSpec

if TYPE_CHECKING:
    from toolhaft.compression import CompressionPolicy

_RUN = "toolhaft-langchain[run]"
COMPRESSION = OptionalCompression(
    "toolhaft.integrations.langchain.format:LangChainFormat", "toolhaft-langchain[compression]"
)


def _middleware() -> Any:
    return require("toolhaft.integrations.langchain.middleware", _RUN)


def langchain_middleware(registry: Iterable[ToolLike], *, executor: Executor | None = None) -> Any:
    """Middleware that gives a `create_agent` agent these tools, so that no failed call ends its run."""
    return _middleware().ToolMiddleware(registry, executor=executor)


def langchain_compress_middleware(
    policy: CompressionPolicy, *, pinned: Callable[[Any], bool] | None = None, model_max_tokens: int | None = None
) -> Any:
    """Middleware that compresses what `create_agent` sends to its model. The state keeps the whole history."""
    return _middleware().CompressionMiddleware(COMPRESSION.compressor(policy, pinned, model_max_tokens))


def build_agent(run: AgentRun, checkpointer: Any = None) -> Any:
    """The `create_agent` graph for `run`."""
    agents = require("langchain.agents", _RUN)
    middleware = [langchain_middleware(run.registry, executor=run.executor)]
    if run.compression is not None:
        middleware.append(langchain_compress_middleware(run.compression))
    middleware.append(agents.middleware.ModelCallLimitMiddleware(run_limit=run.max_turns, exit_behavior="error"))
    return agents.create_agent(
        chat_model(run, _RUN), system_prompt=run.system, middleware=middleware, checkpointer=checkpointer
    )


class LangChainIntegration(IntegrationBase):
    """Exports `StructuredTool`s, and runs them in `create_agent`."""

    optional_compression: OptionalCompression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> ToolhaftTool:
        return langchain_tool(spec, executor=executor)

    def adopt_tool(self, tool: Any) -> Any:
        return adopt(tool)

    def bind_context(self, native: Any) -> ToolContext:
        """The context for a `RunnableConfig` or a `ToolRuntime`."""
        return context_of(TARGET, native)

    def bind_approval(self, port: ApprovalPort) -> Any:
        """Middleware that asks `port` about the agent's Toolhaft tools."""
        return _middleware().ApprovalMiddleware(port)

    async def run_agent(self, run: AgentRun) -> str:
        agent = build_agent(run)
        try:
            return await final_answer(agent, run)
        except require("langchain.agents.middleware.model_call_limit", _RUN).ModelCallLimitExceededError:
            raise run.out_of_turns() from None


INTEGRATION = LangChainIntegration()
"""The plugin's hooks, which its entry point names."""
