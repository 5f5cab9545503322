"""The agent that a user builds from exported tools alone."""

import asyncio
import json

from anthropic import AsyncAnthropic
from google import genai
from google.adk.agents import LlmAgent
from google.adk.agents.run_config import RunConfig, StreamingMode
from google.adk.events import Event
from google.adk.integrations.openai import OpenAILlm, OpenAIResponsesLlm
from google.adk.models import Gemini
from google.adk.models.anthropic_llm import AnthropicLlm
from google.adk.runners import InMemoryRunner
from google.adk.tools import FunctionTool
from google.genai import types

from toolhaft.testing import UserAgent


class Agent(UserAgent):
    target = "adk"

    def native(self, functions):
        return list(map(FunctionTool, functions))

    def build(self, tools):
        agent = LlmAgent(name="desk", model=self.model(), instruction=lambda _: self.run.system or "", tools=tools)
        self.runner = InMemoryRunner(agent)

    def model(self):
        run = self.run
        if self.wire == "anthropic":
            return AnthropicLlm(model=run.model, client=AsyncAnthropic(base_url=self.root_url, api_key=run.api_key))
        if self.wire == "gemini":
            return Gemini(
                model=run.model, client=genai.Client(api_key=run.api_key, http_options={"base_url": self.root_url})
            )
        kind = OpenAILlm if self.wire == "openai_chat" else OpenAIResponsesLlm
        return kind(model=run.model, base_url=run.model_url, api_key=run.api_key)

    async def session(self, history=(), name=None):
        session = await self.runner.session_service.create_session(
            app_name=self.runner.app_name, user_id="user", session_id=name
        )
        for event in history:
            await self.runner.session_service.append_event(session, Event.model_validate_json(json.dumps(event)))
        return session

    def turn(self, session, message):
        config = RunConfig(streaming_mode=StreamingMode.SSE if self.run.stream else StreamingMode.NONE)
        return {"user_id": "user", "session_id": session.id, "new_message": message, "run_config": config}

    async def say(self, session, content):
        events = self.runner.run_async(**self.turn(session, types.UserContent(content)))
        return answer([event async for event in events])

    async def ask(self, prompt):
        return await self.say(await self.session(), prompt)

    def ask_sync(self, prompt):
        session = asyncio.run(self.session())
        return answer(list(self.runner.run(**self.turn(session, types.UserContent(prompt)))))

    async def start(self, prompt):
        session = await self.session(name="chat")
        await self.say(session, prompt)
        return await self.saved(session)

    async def saved(self, session):
        session = await self.runner.session_service.get_session(
            app_name=self.runner.app_name, user_id="user", session_id=session.id
        )
        return [event.model_dump(mode="json") for event in session.events]

    async def resume(self, state):
        session = await self.session(state, "chat")
        answered = {response.id for event in session.events for response in event.get_function_responses()}
        answers = [
            types.Part(function_response={"id": call.id, "name": call.name, "response": {"confirmed": True}})
            for event in session.events
            for call in event.get_function_calls()
            if call.name == "adk_request_confirmation" and call.id not in answered
        ]
        return await self.say(session, answers) or await self.saved(session)

    async def write_again(self, state, prompt):
        return await self.say(await self.session(state, "chat"), prompt)


def answer(events):
    last = events[-1]
    if last.error_code:
        raise RuntimeError(f"the run ended on {last.error_code}: {last.error_message}")
    if responses := last.get_function_responses():  # a result that skips summarization
        return next((each.response["result"] for each in responses if "result" in each.response), "")
    return "".join(part.text or "" for part in last.content.parts if not part.thought)
