"""Runs an agent for `toolhaft run`."""

from __future__ import annotations

from typing import Any

from langchain_core.messages import HumanMessage

from toolhaft.approval import request_id_in
from toolhaft.errors import IntegrationError
from toolhaft.execution import in_thread
from toolhaft.integrations.langchain.results import direct_answer
from toolhaft.plugins import AgentRun, require

# A turn takes several steps of a graph, and `max_turns` is the limit that should be met first.
_STEPS_PER_TURN = 10


def chat_model(run: AgentRun, install: str) -> Any:
    """The Chat Completions client for `run`. `install` names the extra that brings `langchain-openai`."""
    key = {"api_key": run.api_key} if run.api_key else {}
    return require("langchain_openai", install).ChatOpenAI(
        model=run.model, base_url=run.model_url, streaming=run.stream, use_responses_api=False, **key
    )


async def final_answer(graph: Any, run: AgentRun) -> str:
    """Run a graph over `messages` on the prompt, to its end."""
    start = {"messages": [HumanMessage(run.prompt)]}
    config = {"recursion_limit": (run.max_turns + 1) * _STEPS_PER_TURN}
    state = await (in_thread(graph.invoke, start, config) if run.sync else graph.ainvoke(start, config))
    for interrupt in state.get("__interrupt__", ()):
        if request_id := request_id_in(interrupt.value):
            raise await run.paused_on(request_id)
        raise IntegrationError("a tool interrupted the graph, and this run cannot be resumed")
    return str((direct_answer(state["messages"]) or state["messages"][-1]).text)
