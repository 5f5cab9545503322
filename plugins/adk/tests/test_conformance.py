import json

import pytest
from google.adk.events import Event
from google.adk.sessions import InMemorySessionService
from google.genai import types
from user_agent import Agent

from toolhaft import ApprovalPending, Executor, StoreApproval, open_store, tool
from toolhaft.integrations.adk.agent import final_answer, open_runner
from toolhaft.testing import ToolUse
from toolhaft.testing.conformance import Conformance, UserBuiltConformance

SESSION = {"user_id": "user", "session_id": "chat"}


async def turn(run, history, parts):
    sessions = InMemorySessionService()
    session = await sessions.create_session(app_name="toolhaft", **SESSION)
    for event in history:
        await sessions.append_event(session, event)
    async with open_runner(run, sessions) as runner:
        async for _ in runner.run_async(**SESSION, new_message=types.Content(role="user", parts=parts)):
            pass
    return (await sessions.get_session(app_name="toolhaft", **SESSION)).events


class AdksOwnUser:
    @pytest.mark.parametrize("order", ["successive", "concurrent", "threads"])
    def test_each_run_of_one_agent_calls_as_its_own_tenant(self, order, monkeypatch):
        """A run for which the host sets no user has ADK's `user_id`, where the check expects none."""
        seen = self.desk.seen
        monkeypatch.setattr(
            self.desk, "seen", lambda *field: [None if each == SESSION["user_id"] else each for each in seen(*field)]
        )
        super().test_each_run_of_one_agent_calls_as_its_own_tenant(order)


class TestAdk(AdksOwnUser, Conformance):
    target = "adk"

    def lacks(self, capability):
        # The declared limit is that of ADK's own models. The one in `toolhaft run` is held to exact results.
        return None if capability == "exact_results" else super().lacks(capability)

    @pytest.mark.parametrize("arguments", ['{"everything": fal', "[1]", "7"])
    def test_arguments_that_are_no_object_do_not_run_a_tool_on_its_defaults(self, arguments):
        @tool
        def purge(everything: bool = True) -> str:
            """Purge."""
            return "purged"

        assert self.play([ToolUse("purge", arguments)], [purge]).kinds == ["invalid_arguments"]

    def test_braces_in_the_system_prompt_stay_text(self):
        assert "Answer as {persona}." in self.play([], system="Answer as {persona}.").requests[0].text

    def test_a_run_that_pauses_raises_with_its_request(self):
        with pytest.raises(ApprovalPending) as pending:
            self.play([ToolUse("refund", {"order_id": "A1", "amount": 250})], executor=Executor(StoreApproval()))
        assert pending.value.request.tool == "refund"

    async def start(self, run):
        return [event.model_dump(mode="json") for event in await turn(run, [], [types.Part(text=run.prompt)])]

    async def resume(self, run, state):
        history = [Event.model_validate_json(json.dumps(event)) for event in state]
        # The answers say yes whatever the reviewer said, and must not count.
        answers = [
            types.Part(function_response={"id": call.id, "name": call.name, "response": {"confirmed": True}})
            for event in history
            for call in event.get_function_calls()
            if call.name == "adk_request_confirmation"
        ]
        return final_answer(run, await turn(run, history, answers))

    async def write_again(self, run, state):
        history = [Event.model_validate_json(json.dumps(event)) for event in state]
        return final_answer(run, await turn(run, history, [types.Part(text=run.prompt)]))


class TestUserBuilt(AdksOwnUser, UserBuiltConformance):
    agent = Agent

    def read_results(self, request):
        """Without the object that ADK sends text in."""
        return [
            json.loads(text)["result"] if text.startswith('{"result"') else text
            for text in super().read_results(request)
        ]

    def test_with_no_port_a_confirm_tool_does_not_run(self):
        """An exported tool leaves the request open, for `resolve_confirmations` to put to its own port."""
        self.play([ToolUse("refund", {"order_id": "A1", "amount": 250})], to_the_end=False)
        assert self.desk.refunds == []
        assert [request.status for request in open_store().requests()] == ["pending"]
