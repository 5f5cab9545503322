"""A document as tools."""

from __future__ import annotations

import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias, Unpack

import httpx

from toolhaft.errors import ConfigError, UnknownTool
from toolhaft.openapi.auth.providers import CompositeProvider, RequestProvider, supplied_by
from toolhaft.openapi.auth.schemes import SchemeProvider
from toolhaft.openapi.document.files import Root, Roots
from toolhaft.openapi.document.loader import OpenAPILoader, OpenAPISpec
from toolhaft.openapi.document.models import Operation, Skipped
from toolhaft.openapi.document.parser import OpenAPIParser
from toolhaft.openapi.document.shapes import BROKEN, cause_of
from toolhaft.openapi.errors import InvalidSpecError
from toolhaft.openapi.http.building import checked_base_url
from toolhaft.openapi.http.executor import AsyncHTTPExecutor
from toolhaft.openapi.middleware.pipeline import Middleware
from toolhaft.openapi.schemas.converter import SchemaConverter
from toolhaft.openapi.search.index import OperationIndex
from toolhaft.openapi.tools.approval import Confirm, rule_for
from toolhaft.openapi.tools.descriptions import DescriptionMode, Descriptions
from toolhaft.openapi.tools.generic import GENERIC_METHODS, GenericHTTPToolFactory
from toolhaft.openapi.tools.selection import Selection, aliases_of, known_names, select
from toolhaft.openapi.tools.typed import MAX_SCHEMA_BYTES, ToolFactory
from toolhaft.openapi.urls import first_server
from toolhaft.tools import ToolRegistry, ToolSpec

Mode: TypeAlias = Literal["typed", "generic", "hybrid"]

logger = logging.getLogger("toolhaft.openapi")


class OpenAPIToolkit:
    """Make one with `from_file`, `from_url` or `from_dict`, which pass their other keywords here.

    Args:
        base_url: The only place that requests go, in place of the document's servers.
        provider: Adds credentials or headers to every request.
        credentials: Credentials by the name of the document's security scheme.
        confirm: Which calls need approval: `"writes"`, True, False, a rule, or a dict of those by operation.
            By default writes do, unless a policy allows them.
        max_schema_bytes: The size of each schema that a model is shown; None for all of it.
        portable_names: Has no effect, since every tool's arguments are respelled for the model.
        decodes_slashes: The server may take `%2F` in a path for a slash. False only where you know that it does not.
        notify: Is told of each part of the document that was skipped. By default it is logged as a warning.
        selection: The operations that any tool or search may reach. See `Selection`.
    """

    default_mode: Mode = "typed"

    def __init__(
        self,
        spec: OpenAPISpec,
        *,
        base_url: str | None = None,
        provider: RequestProvider | None = None,
        credentials: Mapping[str, Any] | None = None,
        middleware: Sequence[Middleware] = (),
        confirm: Confirm = "default",
        server_variables: Mapping[str, object] | None = None,
        description_mode: DescriptionMode = "full",
        tool_description_overrides: Mapping[str, str] | None = None,
        description_builder: Callable[[Operation], str | None] | None = None,
        max_schema_bytes: int | None = MAX_SCHEMA_BYTES,
        portable_names: bool = False,
        decodes_slashes: bool = True,
        timeout: float = 30.0,
        max_response_bytes: int = 10_000_000,
        client: httpx.Client | httpx.AsyncClient | None = None,
        notify: Callable[[str], object] = logger.warning,
        **selection: Unpack[Selection],
    ) -> None:
        self.spec = spec
        if credentials:
            by_scheme = SchemeProvider(spec, credentials, base_url and checked_base_url(base_url), server_variables)
            provider = CompositeProvider([by_scheme, provider]) if provider else by_scheme
        self.executor = AsyncHTTPExecutor(base_url, client, provider, middleware, timeout, max_response_bytes)
        converter = SchemaConverter()
        parser = OpenAPIParser(spec, server_variables, supplied_by(provider, *middleware))
        try:
            self._everything = parser.parse()
            self.skipped: list[Skipped] = parser.skipped
            """The parts of the document that give no tool, each with its place and cause."""
            self.operations = self._readable(select(self._everything, self._everything, selection), converter)
        finally:
            spec.resolver.close()
        if self.skipped and not self.operations:
            raise InvalidSpecError(f"{spec.source}: no operation can be read. " + "; ".join(map(str, self.skipped[:3])))
        for each in self.skipped:
            notify(f"{spec.source}: skipped {each}")
        self.executor.default_server = first_server(parser.servers)
        for option, named in (("confirm", confirm), ("tool_description_overrides", tool_description_overrides)):
            if isinstance(named, Mapping):
                known_names(named, aliases_of(self._everything), option)
        for operation in self.operations[:1]:
            rule_for(confirm, operation)
        self.factory = ToolFactory(
            self.executor,
            converter,
            operations=self._everything,
            confirm=confirm,
            descriptions=Descriptions(description_mode, tool_description_overrides or {}, description_builder),
            max_schema_bytes=max_schema_bytes,
            decodes_slashes=decodes_slashes,
        )

    def _readable(self, operations: list[Operation], converter: SchemaConverter) -> list[Operation]:
        readable = []
        for operation in operations:
            try:
                converter.check(operation)
                readable.append(operation)
            except BROKEN as error:
                self.skipped.append(Skipped(operation.route, cause_of(error)))
        return readable

    @classmethod
    def from_file(cls, file_path: Root, *, ref_root: Roots = None, **options: Any) -> Self:
        """`ref_root` names folders or origins, beyond the file's own folder, that a `$ref` may reach."""
        return cls(OpenAPILoader.from_file(file_path, ref_root=ref_root).load(), **options)

    @classmethod
    def from_url(
        cls, url: str, headers: Mapping[str, str] | None = None, *, ref_root: Roots = None, **options: Any
    ) -> Self:
        """`headers` are sent to fetch the document, and with no call."""
        loader = OpenAPILoader.from_url(url, options.get("timeout", 30.0), headers, ref_root=ref_root)
        return cls(loader.load(), **options)

    @classmethod
    def from_dict(
        cls, spec_dict: Mapping[str, Any], *, source_url: str | None = None, ref_root: Roots = None, **options: Any
    ) -> Self:
        return cls(OpenAPILoader.from_dict(spec_dict, source_url=source_url, ref_root=ref_root).load(), **options)

    @cached_property
    def index(self) -> OperationIndex:
        return OperationIndex(self.operations)

    def search(
        self, query: str, limit: int = 10, *, tag: str | None = None, method: str | None = None
    ) -> list[Operation]:
        """The best matches first, each followed by the operations that supply its ids."""
        return [hit.operation for hit in self.index.search(query, limit, method, tag)]

    def get_tool(self, name: str) -> ToolSpec:
        """One typed tool, by its name, operationId or route."""
        if (operation := self.index.get(name)) is None:
            raise UnknownTool(f"there is no operation {name!r}")
        return self.factory.create_tool(operation)

    def get_tools(
        self,
        mode: Mode | None = None,
        *,
        typed_tags: Collection[str] | None = None,
        typed_operations: Collection[str] | None = None,
        **selection: Unpack[Selection],
    ) -> ToolRegistry:
        """One tool for each operation (`typed`), nine for all of them (`generic`), or both (`hybrid`).

        In `hybrid`, `typed_tags` and `typed_operations` say which get a typed tool; with neither, all do.
        """
        mode = mode or self.default_mode
        if mode not in ("typed", "generic", "hybrid"):
            raise ConfigError(f"mode is typed, generic or hybrid, not {mode!r}")
        typed = chosen = select(self.operations, self._everything, selection)
        if typed_tags is not None or typed_operations is not None:
            if mode != "hybrid":
                raise ConfigError('typed_tags and typed_operations need mode="hybrid"')
            typed = select(chosen, self._everything, {"tags": typed_tags or (), "also": typed_operations})
        if mode == "typed":
            return ToolRegistry(map(self.factory.create_tool, typed))
        index = OperationIndex(each for each in chosen if each.method in GENERIC_METHODS)
        registry = ToolRegistry(GenericHTTPToolFactory(self.factory, index, self.spec.title).all_tools())
        taken = {*registry.names, *(each.name for each in typed)}
        for operation in typed if mode == "hybrid" else ():
            name = operation.name
            while name in registry or (name != operation.name and name in taken):  # a generic tool has it
                name += "_"
            registry.add(self.factory.create_tool(operation, name))
        return registry

    def close(self) -> None:
        """Close the pooled connections now. They otherwise close with their event loop, or with the process."""
        self.executor.close()


class GenericOpenAPIToolkit(OpenAPIToolkit):
    """An `OpenAPIToolkit` whose `get_tools()` gives the generic tools."""

    default_mode: Mode = "generic"
