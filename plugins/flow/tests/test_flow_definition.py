import pickle
import subprocess
import sys
from typing import Annotated

import pytest
from pydantic import BaseModel

from toolhaft import tool
from toolhaft.flow import END, START, Call, Flow, FlowDefinitionError, FlowRunner, Map, MergeRule, SubFlow


class State(BaseModel):
    text: str = ""
    notes: Annotated[list[str], MergeRule.APPEND] = []


@tool
def shout(text: str) -> str:
    """Shout."""
    return text.upper()


def idle(state):
    return None


def problems(flow):
    with pytest.raises(FlowDefinitionError) as caught:
        flow.validate()
    return caught.value.problems


async def test_all_problems_are_reported_together_before_anything_runs():
    ran = []
    flow = Flow("faulty", State)
    for name in ("read", "ping", "pong", "island", END):
        flow.node(name, ran.append)
    flow.edge(START, "read").edge("read", "pign").edge("read", "ping").edge("ping", "pong").edge("pong", "ping")
    with pytest.raises(FlowDefinitionError) as caught:
        await FlowRunner().run(flow, {})
    assert caught.value.problems == [
        "the node name 'END' is reserved",
        "'read' leads to the unknown node 'pign' (is it 'ping'?)",
        "node 'island' is unreachable from START",
        "the cycle through 'ping', 'pong' is unbounded; give a route in it max_loops",
    ]
    assert all(problem in str(pickle.loads(pickle.dumps(caught.value))) for problem in caught.value.problems)
    assert ran == []


@pytest.mark.parametrize(
    ("action", "expected"),
    [
        (42, "expected a function"),
        (lambda: None, "expected a function"),
        (lambda state: (yield), "generator"),
        (shout, "wrapped in Call"),
        (Flow("inner", State), "wrapped in SubFlow"),
        (Call(idle), "not a tool"),
        (Call(shout, args=3), "args: expected a function"),
        (Call(shout, into="nowhere"), "unknown field 'nowhere'"),
        (Map(idle, over="nothing"), "unknown field 'nothing'"),
        (Map(idle, over="notes", concurrency=0), "concurrency"),
        (Map(Call(shout, into="text"), over="notes"), "no `into`"),
        (SubFlow("inner"), "takes a Flow"),
        (SubFlow(Flow("inner", State)), "in flow 'inner', nothing follows START"),
    ],
)
def test_a_faulty_node_is_named(action, expected):
    [problem] = problems(Flow("f", State).node("a", action).edge(START, "a"))
    assert problem.startswith("node 'a'") and expected in problem


def test_faulty_links():
    flow = Flow("f", State).node("a", idle).node("a", idle).edge(START, "a").edge(END, "a").edge("a", START)
    flow.route("a", idle, targets=[], max_loops=-1).route("a", idle, targets=[END]).route("b", idle, targets=[END])
    found = "\n".join(problems(flow))
    for expected in ("twice", "starts at END", "leads to START", "no targets", "max_loops", "two routes", "node 'b'"):
        assert expected in found


def test_faulty_states():
    class Wrong(BaseModel):
        a: Annotated[str, MergeRule.APPEND] = ""
        b: Annotated[list, MergeRule.SUM] = []
        c: Annotated[list, MergeRule.BY_KEY] = []
        d: Annotated[list, MergeRule.APPEND] | None = None
        e: Annotated[int, MergeRule.SUM, max] = 0

    assert [each.split("'")[1] for each in problems(Flow("f", Wrong).edge(START, END))] == list("abcde")
    assert "BaseModel" in problems(Flow("f", dict).edge(START, END))[0]


def test_a_flow_cannot_hold_itself():
    flow = Flow("f", State).edge(START, "a")
    flow.node("a", SubFlow(flow))
    assert "sub-flow of itself" in problems(flow)[0]


def test_a_shared_field_needs_the_same_rule_in_a_sub_flow():
    class Inner(BaseModel):
        notes: list[str] = []

    flow = Flow("f", State).node("a", SubFlow(Flow("inner", Inner).edge(START, END))).edge(START, "a")
    assert "another merge rule" in problems(flow)[0]


def test_a_route_without_a_limit_does_not_bound_its_cycle():
    flow = Flow("f", State).node("a", idle).edge(START, "a").route("a", idle, targets=["a", END])
    assert "unbounded" in problems(flow)[0]


def test_a_limit_does_not_bound_a_plain_edge_beside_the_route():
    flow = Flow("f", State).node("a", idle).edge(START, "a").edge("a", "a")
    assert "unbounded" in problems(flow.route("a", idle, targets=["a", END], max_loops=2))[0]


def test_a_change_after_a_run_is_checked_again():
    flow = Flow("f", State).node("a", idle).edge(START, "a")
    assert FlowRunner().run_sync(flow).visits == {"a": 1}
    assert "unreachable" in problems(flow.node("b", idle))[0]


def test_mermaid_draws_each_kind_and_keeps_names_as_text():
    inner = Flow("inner", State).edge(START, END)
    flow = Flow("f", State).node('end"] <b>', idle).node("pay", Call(shout), pause=True)
    flow.node("each", Map(idle, over="notes")).node("sub", SubFlow(inner))
    flow.edge(START, 'end"] <b>').edge('end"] <b>', "pay").edge("each", "sub")
    flow.route("pay", idle, targets=["pay", "each"], max_loops=2)
    assert [line.strip() for line in flow.to_mermaid().splitlines()] == [
        "flowchart TD",
        "START([START])",
        'n1["end#34;#93; #60;b#62;"]',
        'n2("pay<br>call shout<br>needs approval")',
        'n3[/"each<br>map"/]',
        'n4[["sub<br>subflow inner"]]',
        "END([END])",
        "START --> n1",
        "n1 --> n2",
        'n2 -.->|"at most 2"| n2',
        "n2 -.-> n3",
        "n3 --> n4",
        "n4 --> END",
    ]


def test_importing_the_package_loads_no_flows():
    code = "import sys; from toolhaft import Executor, tool; print('toolhaft.flow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
