from __future__ import annotations

import inspect
from functools import partial
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, field_validator

from toolhaft import (
    Batch,
    Depends,
    Executor,
    Hidden,
    ToolContext,
    ToolDefinitionError,
    ToolRegistry,
    ToolSpec,
    ToolUsageError,
    UnknownTool,
    crud_tools,
    tool,
)

run = Executor().run_sync


class Query(BaseModel):
    """Search the catalogue."""

    text: str = Field(min_length=2)
    limit: int = 5


@tool
def add(a: int, b: int = 1) -> int:
    """Add two numbers.

    Args:
        a: The first.
    """
    return a + b


def test_a_tool_stays_a_plain_function():
    assert inspect.isfunction(add) and add("x", "y") == "xy"
    assert (add.spec.name, add.spec.description) == ("add", "Add two numbers.")
    assert add.spec.schema["properties"]["a"]["description"] == "The first."
    assert add.spec.args_model(a=1).b == 1


def test_one_function_can_become_two_tools():
    def echo(text: str) -> str:
        return text

    first, second = tool(echo, name="first"), tool(name="second")(echo)
    assert (first.spec.name, second.spec.name) == ("first", "second")


def test_injected_parameters_are_not_in_the_schema():
    def session():
        return "db"

    @tool
    def look(
        key: str,
        /,
        ctx: ToolContext,
        db: Annotated[object, Depends(session)],
        account: Annotated[str, Hidden()],
        region: Annotated[str, Hidden()] = "eu",
    ) -> list:
        return [key, ctx.user, db, account, region]

    ctx = ToolContext(user="u", configurable={"account": "a1"})
    assert list(look.spec.schema["properties"]) == ["key"]
    assert run(look, {"key": "k"}, ctx).value == ["k", "u", "db", "a1", "eu"]
    assert run(look, {"key": "k", "account": "other"}, ctx).error.kind == "invalid_arguments"
    with pytest.raises(ToolUsageError, match="account"):
        run(look, {"key": "k"})


def test_methods_are_bound_to_their_instance():
    class Till:
        def __init__(self, float_):
            self.float_ = float_

        @tool
        async def count(self, extra: int) -> int:
            return self.float_ + extra

        @tool
        @classmethod
        def kind(cls) -> str:
            return cls.__name__

        @tool
        @staticmethod
        def version() -> int:
            return 2

        @property
        def explosive(self):
            raise AssertionError

    assert [run(Till(each).count.spec, {"extra": 1}).value for each in (10, 20)] == [11, 21]
    registry = ToolRegistry.from_object(Till(0))
    assert registry.names == ["count", "kind", "version"]
    assert (run(registry["kind"]).value, run(registry["version"]).value) == ("Till", 2)
    with pytest.raises(ToolUsageError, match="instance"):
        ToolRegistry([Till.count])


def test_a_partial_keeps_its_name():
    def scale(value: int, factor: int) -> int:
        return value * factor

    assert run(tool(partial(scale, 3)), {"factor": 2}).value == 6


@pytest.mark.parametrize(
    "function", [lambda query: query.limit, lambda text, limit: limit, lambda **fields: fields["limit"]]
)
def test_an_explicit_schema_feeds_an_instance_or_its_fields(function):
    search = tool(function, name="search", schema=Query)
    assert search.spec.description == "Search the catalogue."
    assert run(search, {"text": "ab"}).value == 5
    assert "text" in run(search, {"text": "a"}).error.message


def test_a_json_schema_tool_gets_the_arguments_unchanged():
    schema = {"type": "object", "properties": {"page-size": {"type": "integer", "default": 3}}}
    spec = ToolSpec.from_schema(name="t", description="d", schema=schema, func=lambda args, ctx: [args, ctx.user])
    assert run(spec, {"other": None}, ToolContext(user="u")).value == [{"other": None}, "u"]


def test_a_text_tool_takes_a_bare_string():
    spec = ToolSpec.from_text(name="shout", description="d", func=lambda text: text.upper())
    assert [run(spec, sent).text for sent in ("hi", {"input": "hi"}, '{"input": "hi"}')] == ["HI"] * 3
    assert run(spec, '{"input": ').error.kind == "invalid_arguments"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"timeout": 0}, "timeout"),
        ({"timeout": "10"}, "timeout"),
        ({"confirm": "yes"}, "confirm"),
        ({"confirm": lambda: True}, "takes"),
        ({"confirm": True, "cache": True}, "cached"),
        ({"confirm": True, "batch": Batch(list)}, "batched"),
        ({"retries": 3}, "retries"),
        ({"retry": "often"}, "Retry"),
        ({"fallback": print}, "not a tool"),
        ({"guards": [3]}, "guard"),
        ({"response_format": "both"}, "response_format"),
        ({"schema": Query}, "fields of Query"),
    ],
)
def test_a_mistake_is_reported_at_definition_with_the_name(options, cause):
    def pay(a: int, b: int) -> None: ...

    with pytest.raises(ToolDefinitionError, match=f"'pay'.*{cause}"):
        tool(pay, **options)


def test_bad_names_and_generators_are_refused():
    def stream(count: int):
        yield count

    with pytest.raises(ToolDefinitionError, match="generator"):
        tool(stream)
    with pytest.raises(ToolDefinitionError, match="a name is"):
        add.spec.replace(name="add numbers")


def test_a_registry_filters_merges_and_prefixes():
    private = add.spec.replace(name="private", targets="strands")
    registry = ToolRegistry([add]) | [private]
    assert registry.for_target("haystack").names == ["add"]
    assert registry.filter(names=["private"]).names == registry.filter(lambda spec: spec.targets).names == ["private"]
    assert registry.prefixed("crm").names == ["crm_add", "crm_private"]
    with pytest.raises(ToolDefinitionError, match="two tools"):
        registry.merge([private.replace(name="add")])
    with pytest.raises(UnknownTool, match="add, private"):
        registry["subtract"]


class Task(BaseModel):
    title: str = Field(max_length=10)
    done: bool = False

    @field_validator("title")
    @classmethod
    def stripped(cls, title):
        return title.strip()


class Tasks:
    def __init__(self):
        self.rows = {}

    def create(self, task):
        self.rows["1"] = task.model_dump()
        return "1"

    async def read(self, task_id):
        return self.rows.get(task_id)

    def update(self, task_id, updates, ctx: ToolContext):
        self.rows[task_id] |= updates
        return updates

    def delete(self, task_id):
        del self.rows[task_id]


def test_crud_tools_cover_a_resource():
    tools = crud_tools("task", Task, Tasks(), confirm=False)
    assert run(tools["create_task"], {"title": "a", "done": True}).text == "1"
    assert run(tools["update_task"], {"id": "1", "updates": {"title": " b "}}).value == {"title": "b"}
    for updates in ({"title": "b" * 11}, {"colour": "red"}):
        assert run(tools["update_task"], {"id": "1", "updates": updates}).error.kind == "invalid_arguments"
    assert run(tools["get_task"], {"id": "1"}).value == {"title": "b", "done": True}
    assert "deleted" in run(tools["delete_task"], {"id": "1"}).text
    assert "not found" in run(tools["get_task"], {"id": "1"}).error.message


def test_crud_writes_need_approval_by_default():
    assert [spec.name for spec in crud_tools("task", Task, Tasks()) if not spec.confirm] == ["get_task"]
