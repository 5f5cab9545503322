import dataclasses
import enum
import json
import socket
import subprocess
import sys
import uuid
from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from types import MappingProxyType
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    SecretStr,
    create_model,
    model_validator,
)

from toolhaft.errors import InvalidArguments, ToolDefinitionError
from toolhaft.schema import (
    MAX_ARGUMENT_BYTES,
    MAX_ARGUMENT_DEPTH,
    FunctionArguments,
    ModelArguments,
    Parameter,
    read_signature,
)


class Level(enum.IntEnum):
    LOW = 1


class Side(enum.StrEnum):
    BUY = "buy"


class Tree(BaseModel):
    size: int
    kids: list["Tree"] = []


class OwnInit(Tree):
    def __init__(self, **fields):
        super().__init__(**fields)


class Cat(BaseModel):
    kind: Literal["cat"]
    id: int


class Dog(BaseModel):
    kind: Literal["dog"]
    id: str


@dataclasses.dataclass
class Point:
    x: int


class Booking(BaseModel):
    day: date
    seats: tuple[int, int] = (1, 1)
    price: Decimal = Decimal(0)
    level: Level = Level.LOW
    guests: int = 1
    tags: set[str] = set()
    at: Point | None = None
    by_row: dict[int, str] = {}
    id: uuid.UUID | None = None

    @model_validator(mode="before")
    @classmethod
    def untouched(cls, data):
        return data


Pet = Annotated[Cat | Dog, Field(discriminator="kind")]


def of(func):
    return FunctionArguments("t", read_signature(func, tool="t").parameters)


def one(annotation):
    return FunctionArguments("t", [Parameter("v", annotation)])


def refusal(arguments, raw):
    with pytest.raises(InvalidArguments) as caught:
        arguments.parse(raw)
    return str(caught.value)


def test_the_schema_is_plain():
    def tool(tree: Tree, limit: Annotated[int, Field(ge=1, description="At most.")] = 5, title: str = "x"): ...

    schema = of(tool).schema
    jsonschema.Draft202012Validator.check_schema(schema)
    assert schema["properties"]["limit"] == {"type": "integer", "minimum": 1, "description": "At most.", "default": 5}
    assert (schema["required"], schema["additionalProperties"]) == (["tree"], False)
    assert json.dumps(schema).count('"title"') == 1


def test_tools_share_no_schema_and_keep_their_own_order():
    one(list[int]).schema["properties"]["v"]["items"]["type"] = "changed"
    assert one(list[int]).schema["properties"]["v"]["items"] == {"type": "integer"}
    assert one(Literal["a", "b"]).schema["properties"]["v"]["enum"] == ["a", "b"]
    assert one(Literal["b", "a"]).schema["properties"]["v"]["enum"] == ["b", "a"]


def test_two_models_of_one_name_stay_apart():
    first, second = create_model("Item", a=int), create_model("Item", b=str)
    arguments = FunctionArguments("t", [Parameter("x", first), Parameter("y", list[second]), Parameter("z", first)])
    sent = {"x": {"a": 1}, "y": [{"b": "2"}], "z": {"a": 3}}
    jsonschema.validate(sent, arguments.schema)
    assert arguments.parse(sent).values == {"x": first(a=1), "y": [second(b="2")], "z": first(a=3)}


@pytest.mark.parametrize(
    ("annotation", "sent", "value"),
    [
        (int, "5", 5),
        (int, 5.0, 5),
        (int, "9007199254740993", 9007199254740993),
        (float, " 2.5 ", 2.5),
        (bool, "true", True),
        (int | str, "5", "5"),
        (tuple[date, str, bool, Level], ["2020-01-02", "2024", True, 1], (date(2020, 1, 2), "2024", True, Level.LOW)),
        (int | None, "5", 5),
        (str, "NaN [[[ Infinity", "NaN [[[ Infinity"),
        (list[int], '[1, "2"]', [1, 2]),
        (Iterable[int], [1], [1]),
        (Level, "1", Level.LOW),
        (Literal[Side.BUY], "buy", Side.BUY),
        (Level, Level.LOW, Level.LOW),
        (Tree, '{"size": 1, "kids": "[{\\"size\\": 2}]"}', Tree(size=1, kids=[Tree(size=2)])),
        (Pet, {"kind": "cat", "id": "7"}, Cat(kind="cat", id=7)),
        (Cat | Dog, {"kind": "cat", "id": "7"}, Cat(kind="cat", id=7)),
        (date, date(2020, 1, 2), date(2020, 1, 2)),
        (Decimal, Decimal("0.10000000000000000001"), Decimal("0.10000000000000000001")),
        (Decimal, 19.99, Decimal("19.99")),
        (Point, Point(1), Point(1)),
        (SecretStr, SecretStr("key"), SecretStr("key")),
        (dict[str, int], MappingProxyType({"a": 1}), {"a": 1}),
        (Annotated[list[str], BeforeValidator(lambda text: text.split(","))], "a,b", ["a", "b"]),
        (Annotated[date, BeforeValidator(str.strip)], " 2020-01-02", date(2020, 1, 2)),
    ],
)
def test_accepted(annotation, sent, value):
    arguments = one(annotation)
    parsed = arguments.parse({"v": sent})
    assert (parsed.values["v"], type(parsed.values["v"])) == (value, type(value))
    assert arguments.parse(parsed.source).values == parsed.values


@pytest.mark.parametrize(
    ("annotation", "sent", "message"),
    [
        (int, True, "v: expected an integer"),
        (int, 5.5, "v: expected an integer"),
        (int, "007", "v: expected an integer"),
        (float, True, "v: expected a number"),
        (float, "NaN", "v: expected a number"),
        (float, "1e999", "v: expected a finite number"),
        (float, float("inf"), "v: expected a finite number"),
        (float, 10**400, "v: expected a finite number"),
        (Any, [float("nan")], "v.0: expected a finite number"),
        (Decimal, "NaN", "v: expected a finite number"),
        (bool, 1, "v: expected true or false"),
        (str, 5, "v: expected a string"),
        (str, "\ud800", "v: expected valid Unicode text"),
        (Any, object(), "v: expected a JSON value"),
        (Literal[1, 2], True, "v: expected"),
        (Literal[True], 1, "v: expected"),
        (Level | None, True, "v: expected"),
        (date, 1700000000, "v: expected a string (YYYY-MM-DD)"),
        (list[datetime] | None, ["20240115"], "v.0: expected a string (YYYY-MM-DDT"),
        (OwnInit, {"size": True}, "v.size: expected an integer"),
        (int | list[int], "x", "v: expected an integer or an array"),
        (Tree | None, {"size": 1, "kids": [{}]}, "v.kids.0.size: missing, expected an integer"),
        (Pet, {"kind": "cat"}, "v.id: missing, expected an integer"),
        (Booking, {"day": "2020-01-02", "guests": True}, "v.guests: expected an integer"),
        (Booking, {"day": "2020-01-02", "seats": [True, 1]}, "v.seats.0: expected an integer"),
        (Booking, {"day": "2020-01-02", "level": True}, "v.level: expected"),
    ],
    ids=lambda each: ascii(each)[:30],
)
def test_refused(annotation, sent, message):
    assert refusal(one(annotation), {"v": sent}).startswith(message)


def test_json_forms_pass_a_before_validator():
    sent = {"day": "2020-01-02", "seats": [2, "3"], "price": "1.5", "level": 1, "tags": ["a"], "at": {"x": 1}}
    sent |= {"by_row": {"1": "a"}, "id": str(uuid.UUID(int=1))}
    assert ModelArguments("t", Booking).parse(sent).instance == Booking(**sent)
    for name, value in sent.items():
        optional = create_model("Optional", __base__=Booking, day=(date | None, None))
        assert ModelArguments("t", optional).parse({name: value}).instance == optional(**{name: value})


@pytest.mark.parametrize("annotation", [int, date, uuid.UUID, Pet, Literal["a"], Annotated[str, AfterValidator(int)]])
def test_problems_do_not_repeat_values(annotation):
    for sent in ("hunter2", {"kind": "hunter2"}):
        assert "hunter2" not in refusal(one(annotation), {"v": sent})


def test_problems_are_few_and_short():
    assert len(refusal(one(int), {"x" * 10_000 + str(index): 1 for index in range(100)})) < 2000
    assert refusal(one(int), {"w": 1}) in (
        'w: unknown name, expected "v"; v: missing, expected an integer',
        'v: missing, expected an integer; w: unknown name, expected "v"',
    )


@pytest.mark.parametrize("raw", [None, "", b" \n", "{}", '"{}"', "null", "\ufeff{}", b"\xef\xbb\xbf{}\r\n"])
def test_no_arguments(raw):
    assert FunctionArguments("t", []).parse(raw).source == b"{}"


@pytest.mark.parametrize(
    "raw", ["[1]", "5", '"text"', "{'v': 1}", '{"v": 1', b"\xff", '{"v": NaN}', '{"v": 1e999}', [1]]
)
def test_what_is_no_object_of_json(raw):
    assert refusal(one(float), raw)


def nested(depth, leaf=0):
    return {"v": leaf} if depth == 1 else {"v": nested(depth - 1, leaf), "text": '\\"]}[{\\'}


def test_limits():
    arguments = FunctionArguments("t", [Parameter("v", Any), Parameter("text", str, "")])
    assert arguments.parse(nested(MAX_ARGUMENT_DEPTH)).values == nested(MAX_ARGUMENT_DEPTH)
    cycle = {}
    cycle["v"] = cycle
    for raw in (nested(MAX_ARGUMENT_DEPTH + 1), nested(400), cycle, '{"v":' + "[" * 100_000):
        assert "levels deep" in refusal(arguments, raw)
    assert "larger than" in refusal(arguments, {"v": "x" * MAX_ARGUMENT_BYTES})


def test_a_default_of_none_makes_null_acceptable():
    arguments = FunctionArguments("t", [Parameter("v", Annotated[int, Field(gt=0)], None)])
    assert arguments.parse({"v": None}).values == arguments.parse({}).values == {"v": None}
    assert refusal(arguments, {"v": 0}) == "v: expected greater than 0"


def test_a_validators_own_fault_propagates():
    with pytest.raises(ZeroDivisionError):
        one(Annotated[int, AfterValidator(lambda value: 1 / value)]).parse({"v": 0})


@pytest.mark.parametrize("name", ["schema", "json", "model_config", "_x", "self", "cls", "copy", "register", "Config"])
def test_awkward_names(name, recwarn):
    arguments = FunctionArguments("t", [Parameter(name, int), Parameter("x", int, 2)])
    parsed = arguments.parse({name: 1})
    assert parsed.values == parsed.dump() == parsed.view().model_dump() == {name: 1, "x": 2}
    assert getattr(parsed.view(), name) == getattr(arguments.model.model_validate({name: 1}), name) == 1
    assert not recwarn.list


def test_an_alias_is_the_name_in_the_schema():
    def tool(sender: Annotated[str, Field(alias="from")]): ...

    parsed = of(tool).parse({"from": "a"})
    assert (parsed.values, parsed.dump(), parsed.view().sender) == ({"sender": "a"}, {"from": "a"}, "a")
    assert "sender: unknown" in refusal(of(tool), {"sender": "a"})


def test_views_and_dumps_are_independent():
    def tool(tree: Tree, free: Any, notes: list[str] = [], id: uuid.UUID = Field(default_factory=uuid.uuid4)): ...  # noqa: B006, B008

    arguments, sent = of(tool), {"tree": {"size": 1}, "free": [1]}
    parsed = arguments.parse(sent)
    view = parsed.view()
    assert isinstance(view, arguments.model)
    view.tree.size = 9
    view.notes.append("x")
    sent["free"].append(2)
    parsed.dump()["free"].append(3)
    assert parsed.dump() == {"tree": {"size": 1, "kids": []}, "free": [1], "notes": [], "id": str(view.id)}
    parsed.values["notes"].append("y")
    assert arguments.parse(sent).values["notes"] == []


def test_a_reviewer_sees_every_field_under_the_name_that_was_sent():
    class Transfer(BaseModel):
        to: str = Field("nobody", validation_alias="recipient", serialization_alias="dest")
        amount: int = Field(0, exclude=True)
        key: SecretStr

    parsed = one(list[Transfer]).parse({"v": [Transfer(recipient="a", amount=5, key="k")]})
    assert parsed.dump() == {"v": [{"recipient": "a", "amount": 5, "key": "**********"}]}
    assert parsed.values["v"][0].key.get_secret_value() == "k"


UNDEFINED = list["Nowhere"]  # noqa: F821


@pytest.mark.parametrize("annotation", [socket.socket, type[int], Callable[[], int], list[Iterable[int]], UNDEFINED])
def test_unusable_types_fail_at_definition(annotation):
    with pytest.raises(ToolDefinitionError, match="'t': parameter 'v'"):
        one(annotation)


def test_a_model_refuses_unknown_arguments_unless_it_allows_them():
    class Open(Tree):
        model_config = ConfigDict(extra="allow")

    closed = ModelArguments("t", Tree)
    assert (closed.schema["type"], closed.schema["additionalProperties"]) == ("object", False)
    assert refusal(closed, {"size": 1, "other": 2}).startswith("other: unknown name")
    parsed = ModelArguments("t", Open).parse({"size": "1", "other": 2})
    assert parsed.values == parsed.dump() == {"size": 1, "kids": [], "other": 2}
    parsed.view().kids.append(1)
    assert parsed.instance.kids == []


class Address(BaseModel):
    floor: int = 0


@dataclasses.dataclass
class Room:
    floor: int = 0


@pytest.mark.parametrize("place", [Address, Room])
def test_a_misspelt_nested_key_is_refused_and_not_dropped(place):
    for arguments in (one(list[place]), ModelArguments("t", create_model("Trip", v=(list[place], ...)))):
        assert refusal(arguments, {"v": [{"flor": 3}]}) == 'v.0.flor: unknown name, expected "floor"'
        assert not jsonschema.Draft202012Validator(arguments.schema).is_valid({"v": [{"flor": 3}]})
        assert arguments.parse({"v": [{"floor": 3}]}).values == {"v": [place(floor=3)]}


@pytest.mark.parametrize(("extra", "kept"), [("allow", {"flor": 3}), ("ignore", None)])
def test_a_nested_model_may_choose_to_take_unknown_keys(extra, kept):
    arguments = one(create_model("Open", __config__=ConfigDict(extra=extra), floor=(int, 0)))
    assert arguments.parse({"v": {"flor": 3}}).values["v"].model_extra == kept
    assert jsonschema.Draft202012Validator(arguments.schema).is_valid({"v": {"flor": 3}})


def test_a_literal_takes_the_members_of_a_plain_enum_by_value():
    light = enum.Enum("Light", {"RED": "red", "AMBER": "amber", "GREEN": "green"})
    arguments = one(list[Literal[light.RED, light.GREEN, "off"]])
    parsed = arguments.parse({"v": ["green", "off"]})
    assert parsed.values["v"] == [light.GREEN, "off"] and parsed.dump() == {"v": ["green", "off"]}
    assert refusal(arguments, {"v": ["amber"]}) == "v.0: expected 'red', 'green' or 'off'"


def test_defining_a_tool_loads_only_what_it_needs():
    program = """
import sys
from toolhaft.schema import FunctionArguments, read_signature
def add(a: int, b: int): "Add."
FunctionArguments("add", read_signature(add, tool="add").parameters).schema
print(*sorted({"asyncio", "docstring_parser", "toolhaft.schema.json_schema.checker"} & sys.modules.keys()))
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, check=True).stdout.strip() == b""
