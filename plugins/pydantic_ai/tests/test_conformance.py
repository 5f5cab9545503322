from pydantic_ai import DeferredToolResults, ModelMessagesTypeAdapter
from user_agent import Agent

from toolhaft import open_store
from toolhaft.integrations.pydantic_ai.integration import build_agent
from toolhaft.testing import ToolUse
from toolhaft.testing.conformance import Conformance, UserBuiltConformance


class TestPydanticAI(Conformance):
    target = "pydantic_ai"
    lifts_media = True

    async def start(self, run):
        paused = await build_agent(run).run(run.prompt)
        waiting = [call.tool_call_id for call in paused.output.approvals]
        return {"history": paused.all_messages_json().decode(), "waiting": waiting}

    async def resume(self, run, state):
        history = ModelMessagesTypeAdapter.validate_json(state["history"])
        # Pydantic AI is told yes whatever the reviewer said, and that must not count.
        answers = DeferredToolResults(approvals=dict.fromkeys(state["waiting"], True))
        return (await build_agent(run).run(message_history=history, deferred_tool_results=answers)).output

    async def write_again(self, run, state):
        history = ModelMessagesTypeAdapter.validate_json(state["history"])
        return (await build_agent(run).run(run.prompt, message_history=history)).output


class TestUserBuilt(UserBuiltConformance):
    agent = Agent

    def test_with_no_port_a_confirm_tool_does_not_run(self):
        """An exported tool leaves the request open, for `resolve_deferred` to put to its own port."""
        self.play([ToolUse("refund", {"order_id": "A1", "amount": 250})], to_the_end=False)
        assert self.desk.refunds == []
        assert [request.status for request in open_store().requests()] == ["pending"]
