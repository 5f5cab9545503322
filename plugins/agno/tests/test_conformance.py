import json
from contextlib import suppress

from agno.run.agent import RunOutput
from user_agent import Agent

from toolhaft import ApprovalPending
from toolhaft.integrations.agno import agno_functions, resolve_requirements
from toolhaft.integrations.agno.integration import build_agent
from toolhaft.testing.conformance import Conformance, UserBuiltConformance


def agent_for(run):
    return build_agent(run, agno_functions(run.registry, executor=run.executor))


class TestAgno(Conformance):
    target = "agno"

    async def start(self, run):
        agent = agent_for(run)
        paused = await agent.arun(run.prompt)
        with suppress(ApprovalPending):
            while paused.is_paused:
                await resolve_requirements(paused, run.executor.approval, run.registry, executor=run.executor)
                paused = await agent.acontinue_run(run_response=paused)
        return json.loads(paused.to_json())

    async def resume(self, run, state):
        agent, output = agent_for(run), RunOutput.from_dict(state)
        while output.is_paused:
            await resolve_requirements(output, run.executor.approval, run.registry, executor=run.executor)
            output = await agent.acontinue_run(run_response=output)
        return output.content


class TestUserBuilt(UserBuiltConformance):
    agent = Agent
