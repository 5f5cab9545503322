"""The plugin's hooks."""

from __future__ import annotations

from typing import Any

from agno.agent import Agent
from agno.exceptions import ModelProviderError
from agno.run.agent import RunOutput
from agno.run.base import RunStatus
from agno.tools.function import Function, FunctionCall
from toolhaft import AgentRun, Executor, IntegrationBase, ToolContext, ToolSpec
from toolhaft.errors import IntegrationError
from toolhaft.execution import in_thread, with_methods
from toolhaft.integrations.agno.calls import Located, context_of
from toolhaft.integrations.agno.functions import agno_function, agno_functions, original_of
from toolhaft.integrations.agno.models import COMPRESSION, agno_compressed_model, agno_model
from toolhaft.plugins import require

_RUN = "toolhaft-agno[run]"


class AgnoIntegration(IntegrationBase):
    """Exports `Function`s. An agent pauses before a tool with a confirm rule, until `resolve_requirements`."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> Function:
        return agno_function(spec, executor=executor)

    def bind_context(self, native: Any) -> ToolContext:
        if isinstance(native, Located):
            return context_of(*native)
        return ToolContext() if native is None else context_of(native, original_of(native).place)

    async def run_agent(self, run: AgentRun) -> str:
        pending: list[str] = []

        def note_pending(fc: FunctionCall) -> None:
            if request_id := getattr(fc.result, "metadata", {}).get("pending"):
                pending.append(request_id)

        functions = agno_functions(run.registry, executor=run.executor, pause=False)
        for function in functions:
            function.post_hook = note_pending
        agent = build_agent(run, functions)
        output = await (in_thread(_run_blocking, agent, run) if run.sync else _run(agent, run))
        if pending:
            raise await run.paused_on(pending[0])
        if getattr(output, "status", None) != RunStatus.completed:
            raise IntegrationError(str(output.content))
        last = (output.messages or [])[-1]
        return str(last.content or "")


INTEGRATION = AgnoIntegration()
"""The plugin's hooks, which its entry point names."""


def build_agent(run: AgentRun, functions: list[Function]) -> Agent:
    """The agent that `toolhaft run` drives, for one run."""
    require("openai", _RUN)
    client = require("agno.models.openai", _RUN).OpenAIChat(id=run.model, base_url=run.model_url, api_key=run.api_key)
    # Agno sends "developer", which many compatible servers do not know.
    client.role_map = {**client.default_role_map, "system": "system"}
    base, turns = type(client), iter(range(run.max_turns))

    def get_request_params(self: Any, *args: Any, **options: Any) -> Any:
        # Agno's own limit refuses further calls, and goes on asking the model.
        if next(turns, None) is None:
            raise ModelProviderError(str(run.out_of_turns()), status_code=400)
        return base.get_request_params(self, *args, **options)

    model = agno_model(with_methods(client, get_request_params))
    return Agent(
        model=agno_compressed_model(model, run.compression) if run.compression else model,
        tools=list(functions),
        system_message=run.system,
        resolve_in_context=False,
        telemetry=False,
    )


async def _run(agent: Agent, run: AgentRun) -> Any:
    if not run.stream:
        return await agent.arun(run.prompt)
    return _outcome([event async for event in agent.arun(run.prompt, stream=True, yield_run_output=True)])


def _run_blocking(agent: Agent, run: AgentRun) -> Any:
    if not run.stream:
        return agent.run(run.prompt)
    return _outcome(list(agent.run(run.prompt, stream=True, yield_run_output=True)))


def _outcome(events: list[Any]) -> Any:
    """A stream that fails ends with an error event, and has no output."""
    return next((event for event in events if isinstance(event, RunOutput)), events[-1])
