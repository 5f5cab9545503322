import asyncio
import json
import operator
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated, TypedDict

import pytest
from graphs import THREAD, Shop, asking, graph_of, results
from langchain.agents import create_agent
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode as PrebuiltToolNode
from langgraph.types import Command, RetryPolicy, interrupt

from toolhaft import (
    ApprovalDecision,
    Ask,
    Executor,
    Policy,
    StoreApproval,
    bind_approval,
    open_store,
    tool,
    use_context,
)
from toolhaft.errors import ApprovalAlreadyDecided, InvalidArguments, SelfApproval, ToolUsageError
from toolhaft.integrations.langchain import langchain_tools
from toolhaft.integrations.langgraph import LangGraphApproval, fan_out, one_use, tool_node, tool_task
from toolhaft.store import ApprovalRequest
from toolhaft.testing import ScriptedModel, ToolUse

YES, NO = ApprovalDecision.approve(), ApprovalDecision.deny("no")


@pytest.fixture
def shop():
    return Shop()


@pytest.fixture(params=["invoke", "ainvoke"])
def run(request):
    if request.param == "invoke":
        return lambda graph, given, config=THREAD: graph.invoke(given, config)
    return lambda graph, given, config=THREAD: asyncio.run(graph.ainvoke(given, config))


def question(state):
    [only] = state["__interrupt__"]
    return only


def answer(asked, decision=YES, port=None):
    value = (port or LangGraphApproval()).resume_value(asked, decision)
    return Command(resume={asked.id: json.loads(json.dumps(value))})


def test_calls_that_ask_come_last_in_order_and_nothing_is_repeated(shop, run):
    graph = graph_of(tool_node(shop.tools))
    first = question(run(graph, asking(200, "A1", 300, 5)))
    assert (first.value["tool"], first.value["arguments"]) == ("refund", {"amount": 200})
    assert sorted(shop.ran) == ["lookup A1", "refund 5"]
    second = question(run(graph, answer(first, ApprovalDecision.approve({"amount": 150}))))
    assert second.value["arguments"] == {"amount": 300}
    edited, found, denied, small = results(run(graph, answer(second, NO)))
    assert edited.startswith("refunded 150\n\n[A reviewer changed")
    assert (found, json.loads(denied)["error"]["kind"], small) == ("A1 shipped", "denied", "refunded 5")
    assert shop.ran[2:] == ["refund 150"]


@pytest.mark.parametrize("addressed", [True, False])
def test_an_answer_sent_again_does_not_answer_the_next_question(shop, run, addressed):
    graph = graph_of(tool_node(shop.tools))
    first = question(run(graph, asking(200, 200)))
    again = answer(first) if addressed else Command(resume=LangGraphApproval().resume_value(first, YES))
    second = question(run(graph, again))
    assert question(run(graph, again)).value == second.value != first.value
    assert shop.ran == ["refund 200"]
    assert results(run(graph, answer(second))) == ["refunded 200"] * 2


@pytest.mark.parametrize("value", [True, "approve", {"approved": True}, {"decisions": [{"type": "approve"}]}])
def test_an_unsigned_value_is_no_decision(shop, value):
    graph = graph_of(tool_node(shop.tools))
    first = question(graph.invoke(asking(200), THREAD))
    again = question(graph.invoke(Command(resume=value), THREAD))
    assert (again.value, shop.ran) == (first.value, [])
    assert results(graph.invoke(answer(again), THREAD)) == ["refunded 200"]


@pytest.mark.parametrize("addressed", [True, False])
@pytest.mark.parametrize("fault", ["store", "key", "altered"])
def test_a_foreign_or_altered_value_is_refused_and_the_run_can_go_on(shop, tmp_path, fault, addressed):
    graph = graph_of(tool_node(shop.tools))
    asked = question(graph.invoke(asking(200), THREAD))
    signer = {"store": LangGraphApproval(store=tmp_path / "other.db"), "key": LangGraphApproval(b"k" * 16)}
    value = signer.get(fault, LangGraphApproval()).resume_value(asked, NO if fault == "altered" else YES)
    value["body"] = value["body"].replace('"approved": false', '"approved": true')
    with pytest.raises(ToolUsageError, match="another store"):
        graph.invoke(Command(resume={asked.id: value} if addressed else value), THREAD)
    assert shop.ran == []
    assert results(graph.invoke(answer(asked), THREAD)) == ["refunded 200"]


def test_a_shared_key_does_not_make_up_for_another_store(shop, tmp_path):
    def graph_with(port):
        node = tool_node(shop.tools, executor=Executor(port))
        return StateGraph(MessagesState).add_node(node).add_edge(START, "tools").compile(saver)

    saver = InMemorySaver()
    here, there = (LangGraphApproval(b"k" * 16, store=tmp_path / name) for name in ("here.db", "there.db"))
    asked = question(graph_with(here).invoke(asking(200), THREAD))
    with pytest.raises(ToolUsageError, match="another store"):
        graph_with(there).invoke(answer(asked, port=there), THREAD)
    assert results(graph_with(here).invoke(answer(asked, port=there), THREAD)) == ["refunded 200"]


def test_an_executor_with_a_store_of_its_own(shop, tmp_path):
    graph = graph_of(tool_node(shop.tools, executor=Executor(LangGraphApproval(), store=tmp_path / "own.db")))
    asked = question(graph.invoke(asking(200), THREAD))
    assert results(graph.invoke(answer(asked), THREAD)) == ["refunded 200"]


def test_the_store_can_decide_and_its_first_decision_stands(shop):
    graph = graph_of(tool_node(shop.tools))
    first = question(graph.invoke(asking(200, 300), THREAD))
    open_store().decide(first.value["request_id"], NO)
    second = question(graph.invoke(answer(first), THREAD))
    open_store().decide(second.value["request_id"], YES)
    graph.invoke(None, THREAD)
    assert shop.ran == ["refund 300"]


def test_a_resume_value_also_answers_a_store_port(shop):
    graph = graph_of(tool_node(shop.tools, executor=Executor(StoreApproval())))
    assert results(graph.invoke(answer(question(graph.invoke(asking(200), THREAD))), THREAD)) == ["refunded 200"]


def test_nobody_approves_their_own_call(shop):
    graph = graph_of(tool_node(shop.tools))
    with use_context(user="ann"):
        asked = question(graph.invoke(asking(200), THREAD))
        with pytest.raises(SelfApproval):
            graph.invoke(answer(asked, ApprovalDecision.approve(reviewer="ann")), THREAD)
        assert shop.ran == []
        graph.invoke(answer(asked, ApprovalDecision.approve(reviewer="bo")), THREAD)
    assert shop.ran == ["refund 200"]


def test_resuming_from_the_paused_checkpoint_again_and_at_once_runs_the_call_once(shop):
    graph = graph_of(tool_node(shop.tools))
    command = answer(question(graph.invoke(asking("A1", 200), THREAD)))
    paused = graph.get_state(THREAD).config
    with ThreadPoolExecutor(2) as pool:
        states = list(pool.map(lambda _: graph.invoke(command, paused), range(2)))
    states.append(graph.invoke(command, paused))
    assert shop.ran == ["lookup A1", "refund 200"]
    assert all(results(state)[1].startswith("refunded 200") for state in states)


def test_an_executor_that_was_given_no_port_denies(shop):
    [text] = results(graph_of(tool_node(shop.tools, executor=Executor())).invoke(asking(200), THREAD))
    assert "nobody to ask" in text


def test_a_tools_own_interrupt_passes_and_repeats_no_other_call(shop, run):
    @tool(name="refund")
    def consult(amount: int) -> str:
        return interrupt("Which account?")

    graph = graph_of(tool_node([shop.lookup, consult]))
    assert question(run(graph, asking(5, "A1"))).value == "Which account?"
    assert results(run(graph, Command(resume="savings"))) == ["savings", "A1 shipped"]
    assert shop.ran == ["lookup A1"]


def test_in_the_prebuilt_tool_node_each_answer_reaches_its_own_call(shop, run):
    graph = graph_of(PrebuiltToolNode(langchain_tools(shop.tools, executor=Executor(LangGraphApproval()))))
    state = graph.invoke(asking("A1", 200, 300), THREAD)
    for _ in range(2):
        asked = question(state)
        state = run(graph, answer(asked, YES if asked.value["arguments"]["amount"] == 300 else NO))
    assert shop.ran == ["lookup A1", "refund 300"]
    assert "denied" in results(state)[1]


def test_under_create_agent_every_pause_is_surfaced(shop, run):
    calls = [ToolUse("lookup", {"order": "A1"}), *(ToolUse("refund", {"amount": n}, id="same") for n in (200, 300))]
    port = LangGraphApproval()
    with ScriptedModel([calls, "Done."]) as server:
        model = ChatOpenAI(model="any", base_url=server.url, api_key="unused")
        agent = create_agent(model, langchain_tools(shop.tools, executor=Executor(port)), checkpointer=InMemorySaver())
        asked = {each.value["arguments"]["amount"]: each for each in run(agent, {"messages": ["Go."]})["__interrupt__"]}
        answers = {asked[n].id: port.resume_value(asked[n], decision) for n, decision in ((200, NO), (300, YES))}
        assert run(agent, Command(resume=answers))["messages"][-1].text == "Done."
    assert shop.ran == ["lookup A1", "refund 300"]


def test_in_a_subgraph(shop):
    inner = StateGraph(MessagesState).add_node(tool_node(shop.tools)).add_edge(START, "tools").compile()
    graph = graph_of(inner)
    state = graph.invoke(answer(question(graph.invoke(asking("A1", 200), THREAD))), THREAD)
    assert results(state) == ["A1 shipped", "refunded 200"]
    assert shop.ran == ["lookup A1", "refund 200"]


def test_equal_tasks_of_a_fan_out_each_need_their_own_approval(shop, run):
    class Refunds(TypedDict):
        items: list
        paid: Annotated[list, lambda paid, value: [*paid, value]]

    builder = StateGraph(Refunds).add_node("pay", tool_task(shop.refund, into="paid"))
    graph = builder.add_conditional_edges(START, fan_out("pay", "items"), ["pay"]).compile(InMemorySaver())
    first, second = run(graph, {"items": [{"amount": 200}, {"amount": 200}, {"amount": 5}]})["__interrupt__"]
    assert first.value["request_id"] != second.value["request_id"]
    paid = run(graph, Command(resume=answer(first).resume | answer(second, NO).resume))["paid"]
    assert shop.ran == ["refund 5", "refund 200"]
    assert [each["error"]["kind"] for each in paid if isinstance(each, dict)] == ["denied"]


class Notes(TypedDict):
    notes: Annotated[list, operator.add]


@pytest.mark.parametrize("is_async", [False, True])
def test_one_use_repeats_nothing_and_keeps_the_nodes_own_questions_apart(shop, is_async):
    executor = Executor(LangGraphApproval())
    steps = [(shop.lookup, {"order": "A1"}), (shop.refund, {"amount": 200}), (shop.refund, {"amount": 200})]

    def blocking(state):
        before = interrupt("Before?")
        return {"notes": [before, *(executor.run_sync(*step).text for step in steps), interrupt("After?")]}

    async def awaited(state, config: RunnableConfig):
        assert config["configurable"]["thread_id"] == "t"
        before = interrupt("Before?")
        return {"notes": [before, *[(await executor.run(*step)).text for step in steps], interrupt("After?")]}

    graph = graph_of(one_use(awaited if is_async else blocking), Notes)

    def go(given):
        return asyncio.run(graph.ainvoke(given, THREAD))

    go({"notes": []})
    state = go(Command(resume="first"))
    for _ in range(2):
        assert graph.get_state(THREAD).interrupts == (question(state),)
        state = go(Command(resume={question(state).id: "no decision"}))
        state = go(answer(question(state)))
    assert question(state).value == "After?"
    assert go(Command(resume="last"))["notes"] == ["first", "A1 shipped", "refunded 200", "refunded 200", "last"]
    assert shop.ran == ["lookup A1", "refund 200", "refund 200"]


async def test_a_node_that_asks_the_port_itself_gets_each_answer_once():
    port = LangGraphApproval()
    details = json.dumps({"description": "Pay.", "allow_self_approval": False})
    request = ApprovalRequest(
        id="r1", tool="pay", created_at=0, expires_at=1e12, arguments_json="{}", details_json=details
    )

    @one_use
    async def node(state):
        decision = await port.request(request)
        with pytest.raises(ApprovalAlreadyDecided):
            await port.request(request)
        return {"notes": [decision.reason]}

    graph = graph_of(node, Notes)
    asked = question(await graph.ainvoke({"notes": []}, THREAD))
    assert (await graph.ainvoke(answer(asked, NO), THREAD))["notes"] == ["no"]


def test_a_bound_port_interrupts_any_node(shop):
    executor = Executor(bind_approval("langgraph", StoreApproval()))
    graph = graph_of(one_use(lambda state: {"notes": [executor.run_sync(shop.refund, {"amount": 200}).text]}), Notes)
    open_store().decide(question(graph.invoke({"notes": []}, THREAD)).value["request_id"], YES)
    assert graph.invoke(None, THREAD)["notes"] == ["refunded 200"]


def test_misuse_is_named(shop):
    for key in (b"short", "k" * 32):
        with pytest.raises(ToolUsageError, match="16"):
            LangGraphApproval(key)
    with pytest.raises(ToolUsageError, match="inside a LangGraph node"):
        Executor(LangGraphApproval()).run_sync(shop.refund, {"amount": 200})
    with pytest.raises(ToolUsageError, match="interrupt"):
        LangGraphApproval().resume_value("text", YES)
    with pytest.raises(ToolUsageError, match="ApprovalDecision"):
        LangGraphApproval().resume_value(question(graph_of(tool_node(shop.tools)).invoke(asking(200), THREAD)), True)


def test_a_graph_that_is_resumed_from_inside_another_graphs_first_run_repeats_nothing(shop):
    inner, config = graph_of(tool_node(shop.tools)), {"configurable": {"thread_id": "inner"}}
    command = answer(question(inner.invoke(asking("A1", 200), config)))
    outer = graph_of(lambda state: {"notes": results(inner.invoke(command, config))}, Notes)
    assert outer.invoke({"notes": []}, THREAD)["notes"] == ["A1 shipped", "refunded 200"]
    assert shop.ran == ["lookup A1", "refund 200"]


def test_a_pause_in_a_later_turn_repeats_nothing(shop):
    graph = graph_of(tool_node(shop.tools))
    for order in ("A1", "B2"):
        graph.invoke(answer(question(graph.invoke(asking(order, 200), THREAD))), THREAD)
    assert shop.ran == ["lookup A1", "refund 200", "lookup B2", "refund 200"]


def test_a_node_that_is_retried_after_its_approved_call_is_not_asked_again(shop):
    executor, failures = Executor(LangGraphApproval()), [ConnectionError()]

    @one_use
    def node(state):
        result = executor.run_sync(shop.refund, {"amount": 200})
        if failures:
            raise failures.pop()
        return {"notes": [result.value]}

    builder = StateGraph(Notes).add_node(node, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    graph = builder.add_edge(START, "node").compile(InMemorySaver())
    assert graph.invoke(answer(question(graph.invoke({"notes": []}, THREAD))), THREAD)["notes"] == ["refunded 200"]
    assert shop.ran == ["refund 200"]


def test_the_functional_api_gets_the_same_approval(shop):
    [refund] = langchain_tools([shop.refund], executor=Executor(LangGraphApproval()))

    @task
    def pay(amount):
        return refund.invoke({"amount": amount})

    @entrypoint(checkpointer=InMemorySaver())
    def work(amount):
        return pay(amount).result()

    assert work.invoke(answer(question(work.invoke(200, THREAD))), THREAD) == "refunded 200"
    assert shop.ran == ["refund 200"]


@pytest.mark.parametrize("by_id", [True, False])
@pytest.mark.parametrize(
    "node",
    [tool_node, lambda tools: PrebuiltToolNode(langchain_tools(tools, executor=Executor(StoreApproval())))],
    ids=["ours", "prebuilt"],
)
def test_an_edit_that_a_guard_refuses_is_asked_about_again(shop, run, node, by_id):
    def edit(asked, amount):
        command = answer(asked, ApprovalDecision.approve({"amount": amount}))
        return command if by_id else Command(resume=command.resume[asked.id])

    graph = graph_of(node([shop.refund.spec.replace(guards=[lambda args: "too much" if args.amount > 500 else None])]))
    asked = question(run(graph, asking(250)))
    for _ in range(2):
        asked = question(run(graph, edit(asked, 900)))
        assert "too much" in asked.value["returned"]
    assert question(run(graph, None)).value == asked.value
    with pytest.raises(InvalidArguments):
        run(graph, edit(asked, "lots"))
    run(graph, edit(asked, 300))
    assert shop.ran == ["refund 300"]


class TwoApprovers(Policy):
    def review(self, call):
        return Ask(rule="large", approvals=2)


def vote(reviewer, amount=None):
    return ApprovalDecision.approve(amount and {"amount": amount}, reviewer)


@pytest.fixture
def needs_two(shop):
    return graph_of(tool_node(shop.tools, executor=Executor(LangGraphApproval(), policies=[TwoApprovers()])))


@pytest.mark.parametrize("addressed", [True, False])
@pytest.mark.parametrize("edited_in", ["a resume value", "the store"])
def test_a_vote_that_is_sent_again_does_not_approve_a_later_edit(shop, needs_two, addressed, edited_in):
    def resume(asked, decision):
        unaddressed = Command(resume=LangGraphApproval().resume_value(asked, decision))
        return needs_two.invoke(answer(asked, decision) if addressed else unaddressed, THREAD)

    first = question(needs_two.invoke(asking(200), THREAD))
    resume(first, vote("ann"))
    second = question(resume(first, vote("ann")))
    assert [entry.type for entry in open_store().feed()] == ["requested", "voted"]
    if edited_in == "the store":
        open_store().decide(first.value["request_id"], vote("bob", 900))
    else:
        resume(second, vote("bob", 900))
    third = question(resume(first, vote("ann")))
    assert (third.value["arguments"], third.value["approvals_missing"], shop.ran) == ({"amount": 900}, 1, [])
    resume(third, vote("ann"))
    assert shop.ran == ["refund 900"]


def test_a_denial_of_an_earlier_round_still_ends_the_request(shop, needs_two):
    first = question(needs_two.invoke(asking(200), THREAD))
    needs_two.invoke(answer(first, vote("bob", 900)), THREAD)
    [text] = results(needs_two.invoke(answer(first, NO), THREAD))
    assert (json.loads(text)["error"]["kind"], shop.ran) == ("denied", [])
