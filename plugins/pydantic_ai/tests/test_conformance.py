from pydantic_ai import DeferredToolResults, ModelMessagesTypeAdapter

from toolhaft.integrations.pydantic_ai.integration import build_agent
from toolhaft.testing.conformance import Conformance


class TestPydanticAI(Conformance):
    target = "pydantic_ai"

    async def start(self, run):
        paused = await build_agent(run).run(run.prompt)
        waiting = [call.tool_call_id for call in paused.output.approvals]
        return {"history": paused.all_messages_json().decode(), "waiting": waiting}

    async def resume(self, run, state):
        history = ModelMessagesTypeAdapter.validate_json(state["history"])
        # Pydantic AI is told yes whatever the reviewer said, and that must not count.
        answers = DeferredToolResults(approvals=dict.fromkeys(state["waiting"], True))
        return (await build_agent(run).run(message_history=history, deferred_tool_results=answers)).output
