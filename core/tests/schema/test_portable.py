import json
import re
from datetime import date
from decimal import Decimal
from typing import Annotated, Literal
from uuid import UUID

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

from toolhaft import ConfigError, Executor, InvalidArguments, ToolDefinitionError, ToolRegistry, ToolSpec, tool
from toolhaft.schema import SchemaArguments

INTEGER = {"type": "integer"}


def raw(name="find", **schema):
    return ToolSpec.from_schema(name=name, description="Find.", schema=schema, func=lambda arguments: arguments)


@tool
def by_signature(count: Annotated[int, Field(alias="$top")]):
    """Find."""
    return {"$top": count}


class Query(BaseModel):
    count: int = Field(alias="$top")


@tool(schema=Query)
def by_model(count):
    """Find."""
    return {"$top": count}


by_schema = raw(properties={"$top": INTEGER}, required=["$top"], additionalProperties=False)
SOURCES = pytest.mark.parametrize("spec", [by_signature.spec, by_model.spec, by_schema], ids=lambda spec: spec.name)


@SOURCES
def test_a_model_is_shown_the_respelled_name(spec):
    for dialect in ("openai_chat", "openai_responses", "anthropic", "gemini"):
        shown = json.dumps(spec.definition(dialect))
        assert '"required": ["top"]' in shown and "$top" not in shown
    assert list(spec.portable_schema["properties"]) == ["top"] and list(spec.schema["properties"]) == ["$top"]


@SOURCES
@pytest.mark.parametrize("name", ["top", "$top"])
def test_either_name_reaches_the_tool_and_its_rules_as_the_original(spec, name):
    seen = []
    guarded = spec.replace(guards=lambda args: seen.append(args.model_dump(by_alias=True)))
    assert Executor().run_sync(guarded, {name: "3"}).value == {"$top": 3}
    assert seen[0] == {"$top": 3}


@SOURCES
def test_errors_use_the_names_that_the_caller_knows(spec):
    def problems(arguments):
        with pytest.raises(InvalidArguments) as caught:
            spec.arguments.parse(arguments)
        return dict(caught.value.problems)

    assert problems({"tip": 1}) == {("top",): "missing, expected an integer", ("tip",): 'unknown name, expected "top"'}
    assert problems({"$top": "x"}) == {("$top",): "expected an integer"}
    assert problems({"top": 1, "$top": 2}) == {("top",): "given twice, also as $top"}


def test_a_respelled_name_keeps_its_secret_and_its_digits():
    @tool
    def pay(amount: Annotated[Decimal, Field(alias="$sum")]):
        """Pay."""

    assert "more digits" in Executor().run_sync(pay, '{"sum": 0.12345678901234567890123}').text
    login = raw(properties={"$key": {"type": "string", "format": "password"}})
    assert login.arguments.masked({"key": "hunter2"}) == {"key": "**********"}


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text("a$<_ é名[", max_size=3) | st.text("a$", min_size=65, max_size=67), unique=True, max_size=8))
def test_any_names_are_respelled_without_a_collision(names):
    arguments = SchemaArguments("find", {"properties": dict.fromkeys(names, INTEGER)})
    shown = list(arguments.portable_schema["properties"])
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in shown)
    parsed = arguments.parse({name: number for number, name in enumerate(shown)})
    assert parsed.values == {name: number for number, name in enumerate(names)}


def test_the_portable_schema_is_a_plain_valid_object():
    branches = [{"properties": {name: {"type": "array"}}, "required": [name]} for name in ("ids[]", "Date<")]
    sloppy = {"size": {"enum": [1, True, 1.0, "s", "s"], "required": True}, "file": {"type": "file"}}
    shown = SchemaArguments("find", {"properties": sloppy, "oneOf": branches}, check=False).portable_schema
    Draft202012Validator.check_schema(shown)
    array = {"type": "array", "items": {}}
    assert shown == {
        "type": "object",
        "description": 'Give one of these sets of arguments: [["ids"],["Date_lt"]]',
        "properties": {"size": {"enum": [1, True, "s"]}, "file": {}, "ids": array, "Date_lt": array},
    }


def test_a_registry_knows_a_tool_by_its_portable_name():
    registry = ToolRegistry([spec := raw("2fa")])
    assert registry.definitions("gemini")[0]["name"] == "_2fa"
    assert registry["_2fa"] is registry["2fa"] is spec and "_2fa" in registry and registry.names == ["2fa"]
    with pytest.raises(ToolDefinitionError, match="'_2fa' for a model"):
        registry.add(raw("_2fa"))


@pytest.mark.parametrize(("dialect", "most"), [("openai_chat", 128), ("gemini", 512)])
def test_too_long_a_list_names_the_ways_out(dialect, most):
    registry = ToolRegistry(raw(f"t{number}") for number in range(most))
    assert len(registry.definitions(dialect)) == most
    registry.add(raw())
    with pytest.raises(ConfigError, match=rf"takes {most}.*filter.*toolbox"):
        registry.definitions(dialect)
    assert len(registry.definitions("anthropic")) == most + 1


@pytest.mark.parametrize(("choice", "strict"), [('13"', False), ("\r\n", False), ("it's", True)])
def test_strict_mode_is_not_chosen_for_a_choice_that_openai_refuses(choice, strict):
    spec = raw(properties={"size": {"enum": [choice, "s", "s"]}}, required=["size"])
    function = spec.definition("openai_responses")
    assert function["strict"] is strict and function["parameters"]["properties"]["size"]["enum"] == [choice, "s"]


@tool
def check(text: str, pages: int, rules: list[str] | None = None, limit: int = 10, tone: Literal["dry"] = "dry"):
    """Check a text."""
    return [text, rules, limit]


@pytest.mark.parametrize("placeholder", [None, "", "null"])
def test_a_placeholder_for_an_optional_argument_counts_as_not_given(placeholder):
    sent = {"text": "null", "pages": 1, "rules": placeholder, "limit": placeholder}
    assert Executor().run_sync(check, sent).value == ["null", None, 10]
    assert Executor().run_sync(raw(properties={"$top": INTEGER}), {"top": placeholder}).value == {}


@pytest.mark.parametrize("placeholder", ["", "null"])
@pytest.mark.parametrize("kind", [date, date | None, UUID, Decimal, Literal["a", "b"], Literal["a", 1] | None])
def test_a_value_that_only_travels_as_a_string_takes_no_text(kind, placeholder):
    @tool
    def find(value: kind = None, limit: int = 3):
        """Find it."""
        return [value, limit]

    assert Executor().run_sync(find, {"value": placeholder, "limit": ""}).value == [None, 3]


def test_an_empty_text_is_kept_where_it_is_valid_and_refused_where_text_is_wanted():
    properties = {"kind": {"enum": ["a"]}, "mark": {"enum": ["", "x"]}, "name": {"type": "string", "minLength": 2}}
    spec = raw(properties=properties)
    assert Executor().run_sync(spec, {"kind": "", "mark": ""}).value == {"mark": ""}
    assert Executor().run_sync(spec, {"name": ""}).error.kind == "invalid_arguments"


@pytest.mark.parametrize("change", [{"pages": None}, {"pages": ""}, {"tone": "wet"}, {"limt": None}, {"rules": [None]}])
def test_a_placeholder_anywhere_else_is_refused(change):
    assert Executor().run_sync(check, {"text": "a", "pages": 1} | change).error.kind == "invalid_arguments"
