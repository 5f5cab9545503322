"""The plugin's hooks, and the agent that `toolhaft run` drives."""

from __future__ import annotations

from typing import Any

from llama_index.core.agent.workflow import FunctionAgent, ToolCallResult
from llama_index.core.memory import BaseMemory
from workflows import Context
from workflows.errors import WorkflowRuntimeError

from toolhaft import AgentRun, Executor, IntegrationBase, ToolContext, ToolSpec
from toolhaft.execution import default_executor
from toolhaft.integrations.llamaindex.llms import COMPRESSION, llamaindex_compress_llm, llamaindex_media_llm
from toolhaft.integrations.llamaindex.runs import wait_for_pause
from toolhaft.integrations.llamaindex.step import TARGET, Step, native_run_id
from toolhaft.integrations.llamaindex.tools import ToolhaftTool, llamaindex_tool, llamaindex_tools
from toolhaft.plugins import require


class LlamaIndexIntegration(IntegrationBase):
    """Exports `FunctionTool`s. Approval comes from the executor's port, and a pending one pauses the workflow."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> Any:
        return llamaindex_tool(spec, executor=executor)

    def bind_context(self, native: Any) -> ToolContext:
        if isinstance(native, Step):
            return native.context()
        return ToolContext(run_id=native_run_id(), extras={} if native is None else {TARGET: native})

    async def run_agent(self, run: AgentRun) -> str:
        # LlamaIndex discards the reply that reaches its limit, even if that is the answer.
        handler = build_agent(run).run(user_msg=run.prompt, max_iterations=run.max_turns + 1)
        try:
            for question in await wait_for_pause(handler):
                raise await run.paused_on(question.request_id)
            return str(await handler)
        except WorkflowRuntimeError as error:
            if str(error).startswith("Max iterations"):
                raise run.out_of_turns() from None
            raise
        finally:
            if not handler.is_done():
                await handler.cancel_run()


INTEGRATION = LlamaIndexIntegration()
"""The plugin's hooks, which its entry point names."""


class ToolhaftAgent(FunctionAgent):
    """A `FunctionAgent` that answers an invented tool name with `unknown_tool`, as other frameworks do."""

    async def handle_tool_call_results(self, ctx: Context, results: list[ToolCallResult], memory: BaseMemory) -> None:
        for result in results:
            if result.tool_output.is_error and result.tool_output.raw_output is None:
                tools = await self.get_tools(result.tool_name)
                offered = [tool.metadata.get_name() for tool in tools]
                if result.tool_name not in offered:
                    executors = (tool.bridge.executor for tool in tools if isinstance(tool, ToolhaftTool))
                    refusal = next(executors, default_executor()).unknown_tool(result.tool_name, offered)
                    result.tool_output.content = refusal.text
        await super().handle_tool_call_results(ctx, results, memory)


def build_agent(run: AgentRun) -> ToolhaftAgent:
    """The agent that `toolhaft run` drives."""
    client = require("llama_index.llms.openai_like", "toolhaft-llamaindex[run]").OpenAILike(
        model=run.model,
        api_base=run.model_url,
        api_key=run.api_key,
        is_chat_model=True,
        is_function_calling_model=True,
        context_window=10**9,  # so that the memory drops nothing; `run.compression` is what sets a budget
    )
    llm = llamaindex_media_llm(client)
    return ToolhaftAgent(
        llm=llamaindex_compress_llm(llm, run.compression) if run.compression else llm,
        tools=[*llamaindex_tools(run.registry, executor=run.executor)],
        system_prompt=run.system,
        streaming=run.stream,
    )
