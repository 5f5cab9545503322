"""One of the server's tools, as the executor knows it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

from toolhaft import ToolSpec
from toolhaft.errors import InvalidArguments, ToolDefinitionError
from toolhaft.integrations.mcp import listing
from toolhaft.integrations.mcp.gateway.messages import MAX_FROM_SERVER, Message, object_at
from toolhaft.integrations.mcp.gateway.settings import Gateway
from toolhaft.schema import Parsed, SchemaArguments
from toolhaft.tools import DefaultConfirm


class Tool:
    """`definition` is as the server wrote it, and `known_as` is the name that rules use."""

    withheld: str | None = None
    """`changed` or `new`, while it is not as it was pinned."""

    def __init__(self, definition: Message, known_as: str, gateway: Gateway, func: Callable[..., Any]) -> None:
        self.definition, self.known_as = definition, known_as
        self.name: str = definition["name"]
        self._gateway, self._func = gateway, func

    @cached_property
    def spec(self) -> ToolSpec:
        declared = listing.schema_of(self.definition)
        try:
            arguments = _Arguments(self.known_as, declared, declared)
        except ToolDefinitionError as error:
            self._gateway.notify(f"Only the server checks the arguments of {error}")
            arguments = _Arguments(self.known_as, {"type": "object"}, declared)
        return ToolSpec.from_schema(
            name=self.known_as,
            description=listing.description_of(self.definition),
            schema=arguments,
            func=self._func,
            confirm=DefaultConfirm(),
            max_result_chars=MAX_FROM_SERVER,
            metadata={
                "source": "mcp",
                "server": self._gateway.name,
                "mcp_name": self.name,
                "annotations": listing.hints_of(self.definition),
                "read_only": listing.is_read_only(self.definition),
            },
        )

    @property
    def listed(self) -> Message:
        """Its definition for the client, which would refuse a redacted result that no longer fits `outputSchema`."""
        if self._gateway.may_change_results:
            return {key: value for key, value in self.definition.items() if key != "outputSchema"}
        return self.definition


class _Arguments(SchemaArguments):
    """Refuses `Path` where the schema has `path`. A server in Go would read it as `path`, and a rule would not."""

    def __init__(self, tool: str, schema: Message, declared: Message) -> None:
        """`declared` is the server's own schema, which gives the names even if it is not valid."""
        super().__init__(tool, schema)
        self._declared = declared

    def parse(self, raw: Any, nulls_absent: bool = False) -> Parsed:
        parsed = super().parse(raw, nulls_absent)
        self._refuse_lookalikes(parsed.values, [self._declared], ())
        return parsed

    def _refuse_lookalikes(self, value: Any, schemas: list[Any], path: tuple[str | int, ...]) -> None:
        if not (isinstance(value, dict | list) and (parts := list(self._parts(schemas, set())))):
            return
        if isinstance(value, list):
            items = [part.get("items") for part in parts]
            for index, item in enumerate(value):
                self._refuse_lookalikes(item, items, (*path, index))
            return
        declared = [object_at(part, "properties") for part in parts]
        for key, item in value.items():
            if not (nested := [each[key] for each in declared if key in each]):
                if meant := [name for each in declared for name in each if name.casefold() == key.casefold()]:
                    raise InvalidArguments([((*path, key), f"not an argument; it is spelled {meant[0]}")])
                nested = [part.get("additionalProperties") for part in parts]
            self._refuse_lookalikes(item, nested, (*path, key))

    def _parts(self, schemas: list[Any], seen: set[int]) -> Iterator[Message]:
        """The schemas, and all that they refer to or combine."""
        for schema in schemas:
            if isinstance(schema, dict) and id(schema) not in seen:
                seen.add(id(schema))
                yield schema
                combined = (schema.get(key) for key in ("allOf", "anyOf", "oneOf"))
                inner = [each for members in combined if isinstance(members, list) for each in members]
                if "$ref" in schema:
                    inner.append(object_at(self._declared, *str(schema["$ref"]).split("/")[1:]))
                yield from self._parts(inner, seen)
