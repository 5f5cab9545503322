"""Promise 7: awkward arguments reach the tool as the model sent them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from datetime import date
from enum import Enum
from typing import Any

import pytest
from pydantic import BaseModel

from toolhaft import ToolSpec, tool
from toolhaft.testing.conformance.base import Harness
from toolhaft.testing.request import ModelRequest, OfferedTool
from toolhaft.testing.script import ToolUse

_RESERVED = [
    *("self", "args", "kwargs", "arguments", "name", "type", "title", "schema", "json", "model_config"),
    *("config", "callbacks", "run_manager", "runtime", "ctx", "context", "tool_context", "run_context"),
    *("state", "agent", "kernel", "service", "fc", "files", "images", "tool_call_id"),
]
_FLAT_ARGUMENTS = {
    "reserved_names": {name: f"my {name}" for name in _RESERVED},
    "odd_names": {name: f"my {name}" for name in ("X-Request-Id", "page.size", "from", "_private", "2fa", "userId")},
    "literal_strings": {"a": "None", "b": " TRUE ", "c": "null", "d": "5", "e": '{"k": [1]}', "f": ""},
}


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Line(BaseModel):
    sku: str
    count: int


class Order(BaseModel):
    lines: list[Line]
    speed: Speed
    due: date


class Section(BaseModel):
    heading: str
    children: list[Section]


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(node.get("$ref"), str):
            yield node["$ref"]
        node = list(node.values())
    if isinstance(node, list):
        for child in node:
            yield from _references(child)


class SchemaChecks(Harness):
    def _send(self, spec: ToolSpec, arguments: dict[str, Any]) -> OfferedTool:
        """Make one call, which must succeed, and give the tool as the model was shown it."""
        outcome = self.play([ToolUse(spec.name, arguments)], [spec])
        self.assert_read(outcome.results, ["received"])
        offered = outcome.requests[0].tool(spec.name)
        assert offered is not None
        assert set(offered.schema["properties"]) == set(arguments)
        for reference in _references(offered.schema):
            node = offered.schema
            for step in reference.split("/")[1:]:
                assert step in node, f"the model was shown a schema in which {reference} leads nowhere"
                node = node[step]
        return offered

    def test_nested_arguments_arrive_typed(self) -> None:
        received = []

        @tool
        def place(order: Order) -> str:
            """Place an order."""
            received.append(order)
            return "received"

        order = {"lines": [{"sku": "é-1", "count": 2}], "speed": "fast", "due": "2030-01-02"}
        shown = str(self._send(place.spec, {"order": order}).schema)
        assert received == [Order(lines=[Line(sku="é-1", count=2)], speed=Speed.FAST, due=date(2030, 1, 2))]
        assert "'sku'" in shown
        assert "'slow'" in shown

    def test_recursive_arguments_arrive_typed(self) -> None:
        self.needs("recursive_schemas")
        received = []

        @tool
        def outline(root: Section) -> str:
            """Save an outline."""
            received.append(root)
            return "received"

        root: dict[str, Any] = {"heading": "leaf", "children": []}
        for heading in "dcba":
            root = {"heading": heading, "children": [root]}
        self._send(outline.spec, {"root": root})
        assert received == [Section.model_validate(root)]

    def test_a_dict_argument_keeps_its_keys(self) -> None:
        self.needs("dict_arguments")
        received = []

        @tool
        def restock(counts: dict[str, int], extra: dict[str, Any]) -> str:
            """Set the stock."""
            received.append({"counts": counts, "extra": extra})
            return "received"

        arguments = {"counts": {"red pen": 3, "ink": 0}, "extra": {"note": None, "tags": [1, "a"]}}
        offered = self._send(restock.spec, arguments)
        assert received == [arguments]
        assert offered.schema["properties"]["counts"].get("additionalProperties") is not False

    @pytest.mark.parametrize("kind", _FLAT_ARGUMENTS)
    def test_arguments_arrive_unchanged(self, kind: str) -> None:
        self.needs(kind)
        arguments, received = _FLAT_ARGUMENTS[kind], []

        def submit_form(values: dict[str, Any]) -> str:
            received.append(values)
            return "received"

        properties = {name: {"type": "string"} for name in arguments}
        schema = {"type": "object", "properties": properties, "required": list(arguments)}
        self._send(
            ToolSpec.from_schema(name="fillForm", description="Fill.", schema=schema, func=submit_form), arguments
        )
        assert received == [arguments]

    def test_names_that_providers_refuse_are_respelled_and_mapped_back(self, wire: str) -> None:
        self.wire = wire
        self.needs("odd_names")
        received = []

        def reset(values: dict[str, Any]) -> str:
            received.append(values)
            return "received"

        def call_it_as_offered(request: ModelRequest) -> ToolUse:
            [offered] = [each for each in request.tools if "Reset the second factor" in each.description]
            assert re.match(r"[A-Za-z_]", offered.name)
            names = list(offered.schema["properties"])
            assert all(re.fullmatch(r"[A-Za-z0-9_.-]{1,64}", name) for name in names), names
            return ToolUse(offered.name, {name: 5 if "top" in name else "noon" for name in names})

        properties = {"$top": {"type": "integer"}, "StartTime<": {"type": "string"}}
        schema = {"type": "object", "properties": properties, "required": list(properties)}
        spec = ToolSpec.from_schema(name="2fa_reset", description="Reset the second factor.", schema=schema, func=reset)
        self.assert_read(self.play([call_it_as_offered], [spec]).results, ["received"])
        assert received == [{"$top": 5, "StartTime<": "noon"}]

    def test_an_argument_that_is_left_out_takes_its_default(self) -> None:
        @tool
        def search(query: str, limit: int = 7, topic: str | None = None) -> str:
            """Search."""
            return f"{query} {limit} {topic}"

        def leave_out(request: ModelRequest) -> ToolUse:
            # Under a strict schema a model must send every key, and says "left out" with null.
            offered = request.tool("search")
            required = offered.schema.get("required", ()) if offered else ()
            return ToolUse("search", {**dict.fromkeys(required), "query": "pens"})

        explicit = ToolUse("search", {"query": "ink", "limit": 1, "topic": None})
        self.assert_read(self.play([leave_out, explicit], [search]).results, ["pens 7 None", "ink 1 None"])
