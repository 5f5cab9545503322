"""An Agno agent, built from exported tools alone."""

import asyncio
import json
from contextlib import suppress
from uuid import uuid4

from agno.agent import Agent as AgnoAgent
from agno.models.anthropic import Claude
from agno.models.openai import OpenAIChat, OpenAIResponses
from agno.run.agent import RunOutput

from toolhaft import ApprovalPending
from toolhaft.execution import default_executor
from toolhaft.integrations.agno import resolve_requirements
from toolhaft.testing import UserAgent


class Agent(UserAgent):
    target = "agno"

    def build(self, tools):
        run = self.run
        if self.wire == "anthropic":
            model = Claude(id=run.model, api_key=run.api_key, client_params={"base_url": self.root_url})
        else:
            kind = OpenAIChat if self.wire == "openai_chat" else OpenAIResponses
            model = kind(id=run.model, base_url=run.model_url, api_key=run.api_key)
        self.agent = AgnoAgent(model=model, tools=tools, system_message=run.system, telemetry=False)

    async def ask(self, prompt):
        options = {"session_id": uuid4().hex}
        if self.run.stream:
            events = [each async for each in self.agent.arun(prompt, stream=True, yield_run_output=True, **options)]
            output = events[-1]
        else:
            output = await self.agent.arun(prompt, **options)
        while output.is_paused:
            await self.resolve(output)
            output = await self.agent.acontinue_run(run_response=output)
        return answer_of(output)

    async def ask_sync(self, prompt):
        output = await asyncio.to_thread(self.run_blocking, prompt)
        while output.is_paused:
            await self.resolve(output)
            output = await asyncio.to_thread(self.agent.continue_run, run_response=output)
        return answer_of(output)

    def run_blocking(self, prompt):
        if self.run.stream:
            return list(self.agent.run(prompt, stream=True, yield_run_output=True, session_id=uuid4().hex))[-1]
        return self.agent.run(prompt, session_id=uuid4().hex)

    async def resolve(self, output):
        executor = self.run.executor or default_executor()
        if executor.approval:
            await resolve_requirements(output, executor.approval, self.run.registry, executor=executor)
        else:
            for requirement in output.active_requirements:
                requirement.confirm()

    async def start(self, prompt):
        paused = await self.agent.arun(prompt)
        with suppress(ApprovalPending):
            while paused.is_paused:
                await self.resolve(paused)
                paused = await self.agent.acontinue_run(run_response=paused)
        return json.loads(paused.to_json())

    async def resume(self, state):
        paused = RunOutput.from_dict(state)
        while paused.is_paused:
            # Agno is told yes whatever the reviewer said, and that must not count.
            for requirement in paused.active_requirements:
                requirement.confirm()
            for call in paused.tools:
                call.confirmed = True
            paused = await self.agent.acontinue_run(run_response=paused)
        return answer_of(paused)


def answer_of(output):
    if output.status != "COMPLETED":
        raise RuntimeError(output.content)
    return output.messages[-1].content or ""
