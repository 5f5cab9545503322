"""The plugin's hooks."""

from __future__ import annotations

from typing import Any

from haystack.components.agents import Agent, State
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage
from haystack.utils import Secret
from toolhaft.approval import ApprovalPort
from toolhaft.errors import ToolUsageError
from toolhaft.execution import Executor, in_thread
from toolhaft.integrations.haystack.adopt import adopt
from toolhaft.integrations.haystack.calls import AgentCall, pending_calls
from toolhaft.integrations.haystack.generator import COMPRESSION, haystack_compress_generator
from toolhaft.integrations.haystack.hooks import ApprovalHook, result_hook
from toolhaft.integrations.haystack.tools import ToolhaftTool, haystack_tool, haystack_tools
from toolhaft.plugins import AgentRun, IntegrationBase
from toolhaft.tools import ToolContext, ToolSpec


def build_agent(run: AgentRun) -> Agent:
    """The Agent for `run`."""
    key = Secret.from_token(run.api_key) if run.api_key else Secret.from_env_var("OPENAI_API_KEY")
    generator: Any = OpenAIChatGenerator(api_key=key, model=run.model, api_base_url=run.model_url)
    if run.compression is not None:
        generator = haystack_compress_generator(generator, run.compression)
    return Agent(
        chat_generator=generator,
        tools=haystack_tools(run.registry, executor=run.executor),
        max_agent_steps=run.max_turns,
        streaming_callback=(lambda chunk: None) if run.stream else None,
        hooks={"after_tool": [result_hook()]},
    )


class HaystackIntegration(IntegrationBase):
    """Exports `Tool`s, and runs them in an `Agent`."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> ToolhaftTool:
        return haystack_tool(spec, executor=executor)

    def adopt_tool(self, tool: Any) -> Any:
        return adopt(tool)

    def bind_context(self, native: Any) -> ToolContext | None:
        """The context for an Agent's `State`, or for the pending call that matches `(state, spec, arguments)`."""
        match native:
            case AgentCall():
                return native.context()
            case None | (None, _, _):
                return None
            case State():
                return AgentCall(native).context()
            case (State() as state, spec, arguments):
                wanted = (spec.portable_name, arguments)
                found = (each for each in pending_calls(state) if (each.call.tool_name, each.call.arguments) == wanted)
                return AgentCall(state, next(found, None)).context()
        raise ToolUsageError(f"expected a Haystack State or (state, spec, arguments), got a {type(native).__name__}")

    def bind_approval(self, port: ApprovalPort) -> ApprovalHook:
        """A `before_tool` hook that asks `port` about the Agent's Toolhaft tools."""
        return ApprovalHook(port)

    async def run_agent(self, run: AgentRun) -> str:
        agent = build_agent(run)
        # As a message, since the Agent would read `system_prompt` as a template.
        start = [*([ChatMessage.from_system(run.system)] if run.system else []), ChatMessage.from_user(run.prompt)]
        try:
            done = await (in_thread(agent.run, start) if run.sync else agent.run_async(start))
        finally:
            agent.close()
            await agent.close_async()
        for message in reversed(done["messages"]):
            if message.meta.get("return_direct"):
                return str(message.tool_call_result.result)
        if done["exit_reason"] == "max_agent_steps":
            raise run.out_of_turns()
        return done["last_message"].text or ""


INTEGRATION = HaystackIntegration()
"""The plugin's hooks, which its entry point names."""
