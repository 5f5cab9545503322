import json
from decimal import Decimal
from typing import Annotated, Any, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field

from toolhaft.errors import ConfigError, InvalidArguments
from toolhaft.schema import FunctionArguments, Parameter, SchemaArguments, inline_refs, strict_schema, tool_definition


class Tree(BaseModel):
    size: int = 1
    note: str | None
    kids: list["Tree"] = []


class Cat(BaseModel):
    kind: Literal["cat"]
    age: int | None


class Dog(BaseModel):
    kind: Literal["dog"]
    age: int = 3


def one(*args):
    return FunctionArguments("t", [Parameter("v", *args)])


def holding(schema, **root):
    return {"type": "object", "properties": {"v": schema}, **root}


def objects(value):
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects(item)


def test_each_providers_envelope():
    schema = one(int).schema
    named = {"name": "t", "description": "Do."}
    function = {**named, "parameters": schema, "strict": True}
    assert tool_definition("t", "Do.", schema, "openai_chat") == {"type": "function", "function": function}
    assert tool_definition("t", "Do.", schema, "openai_responses") == {"type": "function", **function}
    assert tool_definition("t", "Do.", schema, "openai_responses", strict=False)["strict"] is False
    assert tool_definition("t", "Do.", schema, "anthropic") == {**named, "input_schema": schema}
    assert tool_definition("t", "Do.", schema, "gemini") == {**named, "parametersJsonSchema": schema}
    with pytest.raises(ConfigError, match="openai_chat"):
        tool_definition("t", "Do.", schema, "openai")


@pytest.mark.parametrize(
    ("arguments", "sent", "value"),
    [
        (one(int, 5), None, 5),
        (one(Literal["a", "b"], "a"), None, "a"),
        (one(int | None, None), None, None),
        (one(Decimal, Decimal(1)), "2.5", Decimal("2.5")),
        (
            one(Tree, Field(description="A tree.")),
            {"size": None, "note": None, "kids": [{"size": 2, "note": None, "kids": None}]},
            Tree(note=None, kids=[Tree(size=2, note=None)]),
        ),
        (
            one(list[Annotated[Cat | Dog, Field(discriminator="kind")]]),
            [{"kind": "cat", "age": None}, {"kind": "dog", "age": None}],
            [Cat(kind="cat", age=None), Dog(kind="dog")],
        ),
    ],
)
def test_what_a_strict_model_sends_is_read_back(arguments, sent, value):
    strict = strict_schema(arguments.schema)
    jsonschema.validate({"v": sent}, strict)
    for node in objects(strict):
        assert not {"oneOf", "allOf", "default", "const", "discriminator"} & node.keys()
        assert "$ref" not in node or len(node) == 1
        assert "(?!" not in node.get("pattern", "")
        if node.get("type") == "object":
            assert (node["required"], node["additionalProperties"]) == (list(node["properties"]), False)
    assert arguments.parse({"v": sent}, nulls_absent=True).values == {"v": value}


def deep(levels):
    return holding(deep(levels - 1)) if levels else {"type": "string"}


@pytest.mark.parametrize(
    "schema",
    [
        one(int | None, 5).schema,
        one(dict[str, int]).schema,
        one(Any).schema,
        one(tuple[int, str]).schema,
        holding({"type": ["string", "null"]}),
        holding({"type": "string", "nullable": True}),
        holding({"type": "object"}),
        holding({"type": "string"}, additionalProperties=True),
        holding({"type": "string"}, anyOf=[{"required": ["v"]}]),
        holding({"type": "string", "not": {"const": "a"}}),
        holding({"enum": list(range(1001))}),
        holding({"enum": [f"{n:060}" for n in range(251)]}),
        {"properties": {f"p{n}": {"type": "string"} for n in range(5001)}},
        {"type": "object"},
        deep(11),
    ],
)
def test_what_cannot_be_strict(schema):
    assert strict_schema(schema) is None
    assert tool_definition("t", "", schema, "openai_responses")["strict"] is False


def test_null_keeps_its_meaning_where_the_schema_was_not_strict():
    assert one(int | None, 5).parse({"v": None}, nulls_absent=True).values == {"v": None}
    assert SchemaArguments("t", holding({"type": ["string", "null"]})).parse({"v": None}, True).values == {"v": None}
    with pytest.raises(InvalidArguments):
        SchemaArguments("t", holding(holding({"type": "integer"}))).parse({"v": {"v": None}})


def test_a_union_at_the_top_is_flattened_and_old_spellings_are_updated():
    first = {"properties": {"a": {"type": "array", "nullable": True}}, "required": ["a"]}
    second = {"properties": {"b": {"minimum": 0, "exclusiveMinimum": True}}, "required": ["b"]}
    shown = tool_definition("t", "", {"oneOf": [first, second]}, "anthropic")["input_schema"]
    assert "oneOf" not in shown
    assert shown["properties"] == {
        "a": {"anyOf": [{"type": "array", "items": {}}, {"type": "null"}]},
        "b": {"exclusiveMinimum": 0},
    }


def test_inlining_is_finite_and_bounded():
    inlined = inline_refs(one(Tree).schema)
    assert "$ref" not in json.dumps(inlined) and "$defs" not in inlined
    assert inlined["properties"]["v"]["properties"]["kids"]["items"]["required"] == ["note"]
    doubling = {f"d{n}": {"properties": {name: {"$ref": f"#/$defs/d{n + 1}"} for name in "abc"}} for n in range(50)}
    schema = holding({"$ref": "#/$defs/d0"}, **{"$defs": {**doubling, "d50": {}}})
    assert len(json.dumps(inline_refs(schema))) < 150_000


def test_definitions_in_openapi_components_are_inlined_and_dropped():
    schema = holding({"$ref": "#/components/schemas/name"}, components={"schemas": {"name": {"type": "string"}}})
    assert inline_refs(schema) == holding({"type": "string"})


def test_data_that_looks_like_a_keyword_is_left_alone():
    schema = {"properties": {"$ref": {"const": {"$ref": "#/x"}}, "definitions": {}, "nullable": {}}}
    assert inline_refs(schema) == schema
