import agents
import pytest
from desk import REFUND, Desk, approve_all, resolve, run

from toolhaft import ApprovalDecision, Blocked, CallbackApproval, Executor, StoreApproval, open_store, use_context
from toolhaft.integrations.openai_agents import function_tools
from toolhaft.testing import Reply, ScriptedModel, ToolUse


@agents.function_tool
def lookup() -> str:
    return "shipped"


def test_a_call_in_a_run_that_a_tool_started_reads_pending_and_can_be_run_later():
    desk = Desk()
    with ScriptedModel([ToolUse("delegate", {}), REFUND, "{results}", "{results}"]) as model:

        @agents.function_tool
        async def delegate() -> str:
            return (await agents.Runner.run(desk.agent(model), "Refund.")).final_output

        answer = run(desk.agent(model, delegate, tools=[])).final_output
    [request] = open_store().pending()
    assert '"pending"' in answer and request.id in answer and desk.refunds == []
    approve_all()
    assert Executor().resume_sync([desk.refund], request.id).text == "refunded A1"


def test_a_sub_agents_open_call_reads_pending_in_the_input_list():
    desk = Desk()
    with ScriptedModel([ToolUse("clerk", {"input": "Refund."}), REFUND, "{results}"]) as model:
        agent = desk.agent(model, desk.agent(model, name="clerk").as_tool("clerk", "Ask the clerk."), tools=[])
        run(agent, [*run(agent).to_input_list(), {"role": "user", "content": "Any news?"}])
    assert open_store().pending()[0].id in model.requests[-1].results[0].text


@pytest.mark.parametrize("tenant", ["acme", "globex", None])
def test_a_session_names_an_open_request_on_every_later_turn_and_only_to_its_tenant(tenant):
    session = agents.SQLiteSession("chat")
    with ScriptedModel([[REFUND, ToolUse("lookup", {})], "One.", "Two."]) as model:
        agent = Desk().agent(model, lookup)
        with use_context(tenant="acme"):
            run(agent, session=session)
        with use_context(tenant=tenant):
            assert [run(agent, "Any news?", session=session).final_output for _ in range(2)] == ["One.", "Two."]
    session.close()
    [request] = open_store().pending()
    for asked in model.requests[1:]:
        read = " ".join(result.text for result in asked.results)
        assert "shipped" in read and (request.id in read) == (tenant == "acme")


def test_a_cut_off_reply_that_holds_another_tools_call_still_ends_the_run():
    calls = [ToolUse("lookup", {}), ToolUse("refund", '{"order_id": "A')]
    with ScriptedModel([Reply(calls=calls, stop="token_limit")]) as model, pytest.raises(agents.ModelBehaviorError):
        run(Desk().agent(model, lookup))


def test_a_session_names_the_open_request_of_a_bound_executor():
    desk, session = Desk(), agents.SQLiteSession("chat")
    with ScriptedModel([REFUND, "One."]) as model:
        tools = function_tools([desk.refund], executor=Executor(StoreApproval()).bind(tenant="acme", user="u1"))
        agent = desk.agent(model, *tools, tools=[])
        run(agent, session=session)
        run(agent, "Any news?", session=session)
    assert open_store().pending()[0].id in model.requests[-1].results[0].text


@pytest.mark.parametrize("delegates", [False, True])
def test_a_returned_edit_is_put_to_the_reviewer_again_before_the_run_goes_on(delegates):
    def frozen(args):
        if args.order_id == "X9":
            raise Blocked("frozen")

    def review(request):
        return ApprovalDecision.approve({**REFUND.arguments, "order_id": "B2" if request.returned else "X9"})

    desk = Desk()
    turns = [ToolUse("clerk", {"input": "Refund."}), REFUND, "{results}"] if delegates else [REFUND]
    with ScriptedModel([*turns, "{results}"]) as model:
        agent = desk.agent(model, name="clerk", tools=[desk.refund.spec.replace(guards=[frozen])])
        if delegates:
            agent = desk.agent(model, agent.as_tool("clerk", "Ask the clerk."), tools=[])
        result = run(agent, resolve(run(agent), CallbackApproval(review)))
    assert "refunded B2" in result.final_output
