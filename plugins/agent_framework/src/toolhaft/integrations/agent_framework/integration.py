"""The plugin's hooks."""

from __future__ import annotations

from typing import Any

from agent_framework import Agent, ChatContext, ChatMiddleware, FunctionTool
from toolhaft import AgentRun, ApprovalPending, Executor, IntegrationBase, ToolContext, ToolResult, ToolSpec
from toolhaft.integrations.agent_framework.context import context_of
from toolhaft.integrations.agent_framework.middleware import (
    COMPRESSION,
    Next,
    agent_framework_compression,
    agent_framework_middleware,
)
from toolhaft.integrations.agent_framework.tools import agent_framework_tool, agent_framework_tools
from toolhaft.plugins import require

_RUN = "toolhaft-agent-framework[run]"


class AgentFrameworkIntegration(IntegrationBase):
    """Exports `FunctionTool`s. An agent pauses before a tool with a confirm rule, until `resolve_approvals`."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> FunctionTool:
        return agent_framework_tool(spec, executor=executor)

    def bind_context(self, native: Any) -> ToolContext:
        return ToolContext() if native is None else context_of(native)

    async def run_agent(self, run: AgentRun) -> str:
        agent = build_agent(run, agent_framework_tools(run.registry, executor=run.executor, pause=False))
        session = agent.create_session()
        if run.stream:
            response = await agent.run(run.prompt, session=session, stream=True).get_final_response()
        else:
            response = await agent.run(run.prompt, session=session)
        if not response.messages:
            return ""
        last = response.messages[-1]
        items = (item for content in last.contents for item in content.items or ())
        results = [item.raw_representation for item in items if isinstance(item.raw_representation, ToolResult)]
        for result in results:
            if result.pause and result.request:
                raise ApprovalPending(result.request)
        return next((result.text for result in results if result.return_direct), last.text)


INTEGRATION = AgentFrameworkIntegration()
"""The plugin's hooks, which its entry point names."""


def build_agent(run: AgentRun, tools: list[FunctionTool]) -> Agent[Any]:
    """The agent that `toolhaft run` drives, for one run."""
    client = require("agent_framework_openai", _RUN).OpenAIChatCompletionClient(
        model=run.model,
        async_client=require("openai", _RUN).AsyncOpenAI(base_url=run.model_url, api_key=run.api_key),
        # An invented name counts as an error.
        function_invocation_configuration={
            "max_iterations": run.max_turns,
            "max_consecutive_errors_per_request": run.max_turns + 1,
        },
    )
    middleware = [_CountsTurns(run), *agent_framework_middleware()]
    if run.compression:
        middleware.append(agent_framework_compression(run.compression))
    return Agent(client, instructions=run.system, name="toolhaft", tools=tools, middleware=middleware)


class _CountsTurns(ChatMiddleware):
    """At its own limit the framework would ask once more, with no tools, and pass that off as the answer."""

    def __init__(self, run: AgentRun) -> None:
        self._run, self._turns = run, iter(range(run.max_turns))

    async def process(self, context: ChatContext, call_next: Next) -> None:
        if next(self._turns, None) is None:
            raise self._run.out_of_turns()
        await call_next()
