import json

import pytest
from google.adk.events import Event
from google.adk.sessions import InMemorySessionService
from google.genai import types
from user_agent import Agent

from toolhaft import ApprovalPending, Executor, StoreApproval, tool
from toolhaft.integrations.adk.agent import final_answer, open_runner
from toolhaft.integrations.adk.confirmations import waiting_request_ids
from toolhaft.testing import ToolUse
from toolhaft.testing.conformance import Conformance, GovernedConformance, UserBuiltConformance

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


class TestAdk(Conformance):
    target = "adk"
    frameworks_own_user = SESSION["user_id"]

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
        answered = {response.id for event in history for response in event.get_function_responses()}
        # The answers say yes whatever the reviewer said, and must not count.
        answers = [
            types.Part(function_response={"id": call.id, "name": call.name, "response": {"confirmed": True}})
            for event in history
            for call in event.get_function_calls()
            if call.name == "adk_request_confirmation" and call.id not in answered
        ]
        events = await turn(run, history, answers)
        if waiting_request_ids(events):
            return [event.model_dump(mode="json") for event in events]
        return final_answer(run, events)

    async def write_again(self, run, state):
        history = [Event.model_validate_json(json.dumps(event)) for event in state]
        return final_answer(run, await turn(run, history, [types.Part(text=run.prompt)]))


class OnAdk:
    agent = Agent
    frameworks_own_user = "user"

    def read_results(self, request):
        """Without the object that ADK sends text in."""
        return [
            json.loads(text)["result"] if text.startswith('{"result"') else text
            for text in super().read_results(request)
        ]


class TestUserBuilt(OnAdk, UserBuiltConformance):
    pauses_without_a_port = True


class TestGoverned(OnAdk, GovernedConformance):
    pass
