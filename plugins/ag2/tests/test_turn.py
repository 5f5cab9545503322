import asyncio
import json
from copy import deepcopy

import ag2
import pytest
from ag2.config import OpenAIConfig
from ag2.history import MemoryStorage
from ag2.knowledge import MemoryKnowledgeStore
from ag2.network import EV_CHANNEL_CLOSED, Hub, HubClient, LocalLink, Passport, Resume

from toolhaft import ApprovalDecision, Executor, StoreApproval, ToolContext, open_store, tool, use_context
from toolhaft.errors import Blocked
from toolhaft.integrations.ag2 import ag2_tools, network, pending_requests, resume_run
from toolhaft.testing import Reply, ScriptedModel, ToolUse

REFUND = ToolUse("refund", {"order_id": "A1"})


@tool(confirm=True)
def refund(order_id: str) -> str:
    """Refund."""
    return f"refunded {order_id}"


@tool
def whose(ctx: ToolContext) -> str:
    """Say who is calling."""
    return str(ctx.tenant)


def agent_on(model, tools, name="desk"):
    return ag2.Agent(name, config=OpenAIConfig(model="any", base_url=model.url, api_key="unused"), tools=tools)


def read_by(model):
    """The text of each result in the last request, or the kind of its error."""
    texts = [result.text for result in model.requests[-1].results]
    return [json.loads(text)["error"]["kind"] if text.startswith("{") else text for text in texts]


class RemoteStream(ag2.MemoryStream):
    """Like AG2's Redis stream, it stores a copy of each event before any subscriber sees it."""

    def __init__(self):
        super().__init__(MemoryStorage())
        self.unsubscribe(next(iter(self._subscribers)))

    async def send(self, event, context):
        await self.history.storage.save_event(deepcopy(event), context)
        await super().send(event, context)


@pytest.mark.parametrize("make_stream", [ag2.MemoryStream, RemoteStream])
def test_a_cut_off_call_is_sent_back_as_json(make_stream):
    with ScriptedModel([Reply(calls=[ToolUse("whose", '{"a')], stop="token_limit"), "Done."]) as model:
        asyncio.run(agent_on(model, ag2_tools([whose])).ask("Go.", stream=make_stream()))
    assert read_by(model) == ["invalid_arguments"]


def test_the_broken_call_of_an_invented_name_is_reported_and_does_not_end_the_run():
    events = []
    tools = ag2_tools([whose], executor=Executor(listeners=[events.append]))
    with ScriptedModel([ToolUse("invented", '{"a'), "Done."]) as model:
        assert asyncio.run(agent_on(model, tools).ask("Go.")).body == "Done."
    assert {event.name for event in events} == {"invented"}


def test_a_call_whose_edit_is_returned_to_the_reviewer_pauses_again():
    def no_such_order(args):
        if args.order_id == "Z9":
            raise Blocked("No such order.")

    checked = refund.spec.replace(guards=[no_such_order])

    async def main(model):
        agent, stream = agent_on(model, ag2_tools([checked], executor=Executor(StoreApproval()))), ag2.MemoryStream()
        await agent.ask("Go.", stream=stream)
        for order in ("Z9", "B2"):
            [request_id] = await pending_requests(stream)
            open_store().decide(request_id, ApprovalDecision.approve(edited_args={"order_id": order}))
            await resume_run(agent, stream)

    with ScriptedModel([REFUND, "Done."]) as model:
        asyncio.run(main(model))
    assert "refunded B2" in model.requests[-1].results[0].text


@pytest.mark.parametrize("make_stream", [ag2.MemoryStream, RemoteStream])
def test_writing_again_keeps_the_results_of_the_paused_turn(make_stream):
    async def main(model):
        agent, stream = agent_on(model, ag2_tools([whose, refund], approval=StoreApproval())), make_stream()
        await agent.ask("Go.", stream=stream)
        answers = [(await agent.ask(text, stream=stream)).body for text in ("Any news?", "And now?")]
        return answers, await pending_requests(stream)

    with ScriptedModel([[ToolUse("whose"), REFUND], "No.", "Still no."]) as model:
        assert asyncio.run(main(model)) == (["No.", "Still no."], [])
    assert read_by(model) == ["None", "pending"]


def test_the_agent_above_reads_that_its_sub_agents_call_is_pending():
    executor = Executor(StoreApproval())
    with ScriptedModel([ToolUse("task_clerk", {"objective": "Refund A1."}), REFUND, "Done."]) as model:
        clerk = agent_on(model, ag2_tools([refund], executor=executor), "clerk")
        assert asyncio.run(agent_on(model, [clerk.as_tool(description="Refunds.")]).ask("Go.")).body == "Done."
    [request] = open_store().pending()
    assert read_by(model) == ["pending"]
    assert request.id in model.requests[-1].results[0].text
    open_store().decide(request.id, ApprovalDecision.approve())
    assert executor.resume_sync([refund], request.id).text == "refunded A1"


@pytest.mark.parametrize(
    ("starter", "sender", "bound", "expected"),
    [("a", "b", None, "blocked"), (None, "b", None, "blocked"), ("a", "b", "own", "own"), (None, None, None, "None")],
)
def test_a_turn_on_a_network_runs_as_its_bound_tenant_or_is_refused(starter, sender, bound, expected, monkeypatch):
    monkeypatch.setattr(network, "_has_named_a_caller", False)

    async def main(model):
        hub = await Hub.open(MemoryKnowledgeStore(), ttl_sweep_interval=0, expectation_sweep_interval=0)
        clients = HubClient(LocalLink(hub), hub=hub)
        clerk = agent_on(model, ag2_tools([whose], executor=Executor().bind(tenant=bound)), "clerk")
        with use_context(tenant=starter):
            await clients.register(clerk, Passport(name="clerk"), Resume())
            asker = await clients.register(agent_on(model, [], "asker"), Passport(name="asker"), Resume())
            channel = await asker.open(type="consulting", target="clerk")
        with use_context(tenant=sender):
            await channel.send("Whose?")
        await asker.wait_for_channel_event(
            channel_id=channel.channel_id, predicate=lambda each: each.event_type == EV_CHANNEL_CLOSED, timeout=120
        )
        await clients.close()
        await hub.close()

    with ScriptedModel([ToolUse("whose"), "Done."]) as model:
        asyncio.run(main(model))
    assert read_by(model) == [expected]
