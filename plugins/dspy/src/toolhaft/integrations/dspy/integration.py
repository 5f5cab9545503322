"""The plugin's hooks."""

from __future__ import annotations

import os
from typing import Any

import dspy  # type: ignore[import-untyped]
from toolhaft import AgentRun, Executor, IntegrationBase, ToolContext, ToolSpec
from toolhaft.errors import IntegrationError
from toolhaft.execution import in_thread
from toolhaft.integrations.dspy.compression import COMPRESSION, dspy_compressed_lm
from toolhaft.integrations.dspy.tools import context_of, dspy_tool, dspy_tools


class DSPyIntegration(IntegrationBase):
    """Exports `dspy.Tool`s. DSPy has no gate of its own, so the executor's port decides."""

    optional_compression = COMPRESSION

    def export_tool(self, spec: ToolSpec, *, executor: Executor | None = None) -> Any:
        return dspy_tool(spec, executor=executor)

    def bind_context(self, native: Any) -> ToolContext:
        return context_of(native)

    async def run_agent(self, run: AgentRun) -> str:
        # Without this, DSPy downloads a price list before its first call.
        os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "True")
        lm = _ChatLM(f"openai/{run.model}", "chat", cache=False, api_base=run.model_url, api_key=run.api_key)
        try:
            with dspy.context(lm=dspy_compressed_lm(lm, run.compression) if run.compression else lm):
                return str((await _react(run)).answer)
        except ValueError as error:  # how ReAct gives up
            if "after max_iters" in str(error):
                raise run.out_of_turns() from error
            raise IntegrationError(f"DSPy: {error}") from error
        finally:
            await lm.aclose()


INTEGRATION = DSPyIntegration()
"""The plugin's hooks, which its entry point names."""


class _ChatLM(dspy.LM):  # type: ignore[misc]
    # DSPy offers no tools to a model whose name it does not know.
    supports_function_calling = True


async def _react(run: AgentRun) -> Any:
    signature = dspy.Signature("task -> answer", run.system)
    agent = dspy.ReAct(signature, dspy_tools(run.registry, executor=run.executor), max_iters=run.max_turns)
    if run.stream:
        return [each async for each in dspy.streamify(agent, is_async_program=not run.sync)(task=run.prompt)][-1]
    return await (in_thread(agent, task=run.prompt) if run.sync else agent.acall(task=run.prompt))
