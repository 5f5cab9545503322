import asyncio
import copy
import math
import operator
from datetime import UTC, datetime
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any

import pytest
from pydantic import BaseModel, ConfigDict, Field, PrivateAttr, RootModel, SecretStr, field_validator, model_validator

from toolhaft import ApprovalDecision, ToolUsageError
from toolhaft.flow import START, Flow, FlowError, FlowRunner, MergeRule, SubFlow


class State(BaseModel):
    text: str = ""
    notes: Annotated[list[str], MergeRule.APPEND] = []
    total: Annotated[int, MergeRule.SUM] = 0
    facts: Annotated[dict[str, list[int]], MergeRule.BY_KEY] = {}
    best: Annotated[int, max] = 0
    joined: Annotated[list[int], operator.iadd] = []
    batches: Annotated[list[int], MergeRule(lambda current, writes: [*current, len(writes)])] = []
    maybe: Annotated[list[str] | None, MergeRule.APPEND] = None


def parallel(model, **nodes):
    flow = Flow("f", model)
    for name, node in nodes.items():
        flow.node(name, node).edge(START, name)
    return flow


def chain(model, *nodes):
    flow, last = Flow("f", model), START
    for number, node in enumerate(nodes):
        flow.node(f"n{number}", node).edge(last, last := f"n{number}")
    return flow


def run(flow, state=None):
    return FlowRunner().run_sync(flow, state).state


async def test_rules_see_every_write_in_the_order_of_the_names_whoever_finishes_first():
    b_is_done = asyncio.Event()

    def writes(name, number):
        numbers = {"total": number, "best": number, "joined": [number], "batches": []}
        return {"notes": [name], "facts": {name: [number], "both": [number]}, "maybe": [name], **numbers}

    async def a(state):
        await b_is_done.wait()
        return writes("a", 5)

    async def b(state):
        b_is_done.set()
        return writes("b", 3)

    result = await FlowRunner().run(parallel(State, b=b, a=a), {"notes": ["first"], "total": 1})
    assert result.state == State(
        notes=["first", "a", "b"],
        total=9,
        facts={"a": [5], "b": [3], "both": [3]},
        best=5,
        joined=[5, 3],
        batches=[2],
        maybe=["a", "b"],
    )


def test_parallel_writes_to_a_replace_field_name_the_field_and_the_nodes():
    with pytest.raises(FlowError, match=r"'left' and 'right' .* 'text'"):
        run(parallel(State, left=lambda s: {"text": "x"}, right=lambda s: {"text": "x"}, other=lambda s: None))


@pytest.mark.parametrize(
    ("writes", "expected"),
    [
        ({"txet": "x"}, "unknown field 'txet'"),
        ({"text": 3}, "wrong value to 'text'.*string"),
        ({"notes": "abc"}, "wrong value to 'notes'.*list"),
        ({"notes": ["a", None]}, "wrong value to 'notes': 1"),
        ({"total": "many"}, "wrong value to 'total'"),
        ("done", "dict of the changed fields or None, not a str"),
        (State(), "not a State"),
    ],
)
def test_a_bad_write_is_an_error(writes, expected):
    with pytest.raises(FlowError, match=f"node 'n0'.*{expected}") as caught:
        run(chain(State, lambda s: writes))
    assert caught.value.node == "n0"


@pytest.mark.parametrize(("state", "expected"), [({"txet": ""}, "no field 'txet'"), ({"text": 1}, "text"), (3, "int")])
def test_a_bad_starting_state_is_an_error(state, expected):
    with pytest.raises(ToolUsageError, match=expected):
        run(chain(State, lambda s: None), state)


@pytest.mark.parametrize(
    "change", [lambda s: s.notes.append("x"), lambda s: s.facts["a"].clear(), lambda s: setattr(s, "text", "x")]
)
def test_a_change_in_place_is_refused_and_reaches_nobody(change):
    given = State(facts={"a": [1]})
    with pytest.raises(FlowError, match="return"):
        run(chain(State, change), given)
    assert given == State(facts={"a": [1]})


def test_copies_of_the_state_and_the_result_are_ordinary():
    def node(state):
        mine = copy.deepcopy(state.facts)
        mine["a"].append(2)
        state.text += "x"
        return {"facts": mine, "text": state.text}

    state = run(chain(State, node), {"facts": {"a": [1]}})
    assert (state.facts, state.text) == ({"a": [1, 2]}, "x")
    assert (type(state.facts), type(state.facts["a"]), type(state.notes)) == (dict, list, list)


class Item(BaseModel, extra="allow"):
    name: str = "mug"
    tags: list[str] = []

    @cached_property
    def label(self):
        return self.name.title()


class Cart(BaseModel):
    top: Item = Item()
    items: Annotated[list[Item], MergeRule.APPEND] = []
    pair: tuple[Item, int] = (Item(), 0)


@pytest.mark.parametrize(
    "change",
    [
        lambda s: setattr(s.top, "name", "x"),
        lambda s: setattr(s.top, "unheard_of", "x"),
        lambda s: s.top.tags.append("x"),
        lambda s: setattr(s.items[0], "name", "x"),
        lambda s: setattr(s.items[1], "name", "x"),
        lambda s: s.pair[0].tags.append("x"),
    ],
)
def test_models_inside_the_state_are_read_only_too(change):
    given, written = Cart(items=[Item()]), Item()
    with pytest.raises(FlowError, match="read-only"):
        run(chain(Cart, lambda s: {"items": [written]}, change), given)
    assert (given, written) == (Cart(items=[Item()]), Item())


def test_a_model_inside_the_state_can_be_read_and_copied_and_comes_back_ordinary():
    written = Item(name="pot", size=2)

    def node(state):
        written.name = "changed after it was written"
        assert (type(state.top), state.top, state.top.label) == (Item, Item(), "Mug")
        assert state.items[0].model_dump() == {"name": "pot", "tags": [], "size": 2}
        mine = state.top.model_copy(deep=True)
        mine.tags.append("new")
        return {"top": mine, "items": [state.items[0].model_copy(update={"name": "pan"})]}

    state = run(chain(Cart, lambda s: {"items": [written]}, node))
    state.items[0].tags.append("mine")
    state.items[1].size = 3
    assert state.items == [Item(name="pot", tags=["mine"], size=2), Item(name="pan", size=3)]
    assert state.top.tags == ["new"]


def test_root_models_and_private_attributes_come_through_a_run():
    class Secretive(BaseModel):
        _note: str = "kept"

    class Odd(BaseModel):
        numbers: RootModel[list[int]]
        secretive: Secretive

    given = Odd(numbers=[1], secretive=Secretive())
    assert run(chain(Odd, lambda s: None), given) == given


class Basket(BaseModel):
    items: Annotated[list[Item], MergeRule.APPEND]


@pytest.mark.parametrize("inner", [Cart, Basket])
def test_a_sub_flow_shares_the_models_of_the_outer_state_and_cannot_change_its_list(inner):
    seen = []

    def add(state):
        seen.append(state.items)
        return {"items": [Item(name="pot")]}

    state = run(chain(Cart, add, SubFlow(chain(inner, add, add)), add), {"items": [{}]})
    assert [len(items) for items in (*seen, state.items)] == [1, 2, 3, 4, 5]
    assert all(items[0] is seen[0][0] for items in seen)


def test_a_state_that_a_node_keeps_does_not_change_later():
    kept = []

    def node(state):
        kept.append(state)
        return {"notes": ["x"], "facts": {str(len(kept)): []}}

    run(chain(State, node, node, node))
    assert [(len(state.notes), len(state.facts)) for state in kept] == [(0, 0), (1, 1), (2, 2)]


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True)
    low: int = 0
    high: int = 0
    stock: Annotated[int, MergeRule.SUM] = Field(5, ge=0)
    few: Annotated[list[int], MergeRule.APPEND] = Field([], max_length=2)
    name: str = Field("", alias="Name")
    _seen: list = PrivateAttr(default_factory=list)

    @field_validator("name")
    @classmethod
    def exclaim(cls, value):
        return value + "!"

    @model_validator(mode="after")
    def ordered(self):
        assert self.low <= self.high, "low is over high"
        return self


def test_constraints_speak_of_the_merged_value():
    state = run(parallel(Checked, a=lambda s: {"stock": -5, "low": 3, "name": "a"}, b=lambda s: {"high": 4}))
    assert (state.stock, state.low, state.high, state.name, state._seen) == (0, 3, 4, "a!", [])


@pytest.mark.parametrize(
    ("writes", "expected"), [({"stock": -3}, "'stock'"), ({"few": [1, 2]}, "'few'"), ({"low": 1}, "low is over high")]
)
def test_a_merge_that_breaks_a_constraint_is_an_error(writes, expected):
    with pytest.raises(FlowError, match=expected):
        run(chain(Checked, lambda s: writes, lambda s: writes))


def test_a_rule_that_raises_names_its_field():
    class Broken(BaseModel):
        ratio: Annotated[float, operator.truediv] = 1

    with pytest.raises(FlowError, match=r"'ratio'.*ZeroDivisionError"):
        run(chain(Broken, lambda s: {"ratio": 0}))


def paused_and_resumed(model, state):
    flow = Flow("f", model).node("wait", lambda s: None, pause=True).edge(START, "wait")
    checkpoint = FlowRunner().run_sync(flow, state).checkpoint
    return FlowRunner().resume_sync(flow, checkpoint, ApprovalDecision.approve()).state


def test_types_survive_a_checkpoint_and_validators_do_not_run_again():
    class Line(BaseModel):
        unit_price: Decimal = Field(alias="unitPrice")

    class Rich(BaseModel):
        when: datetime
        lines: list[Line]
        raw: bytes
        pair: tuple[int, str]
        tags: set[str]
        by_number: dict[int, float]
        loose: Any
        unset: dict = None

    state = Rich(
        when=datetime(2026, 1, 1, tzinfo=UTC),
        lines=[Line(unitPrice="1.10")],
        raw=b"\xff\x00",
        pair=(1, "é"),
        tags={"a", "b"},
        by_number={2: math.inf, 10: 1e22},
        loose={"z": [1, None], "a": 2},
    )
    assert paused_and_resumed(Rich, state) == state
    assert paused_and_resumed(Checked, {"Name": "a"}).name == "a!"


def test_what_json_cannot_hold_is_refused_by_name():
    class Unsaved(BaseModel):
        token: SecretStr | None = None
        thing: Any = None

    with pytest.raises(FlowError, match="'token' holds a secret"):
        paused_and_resumed(Unsaved, {"token": "hunter2"})
    with pytest.raises(FlowError, match="'thing' cannot be saved as JSON"):
        paused_and_resumed(Unsaved, {"thing": object()})
