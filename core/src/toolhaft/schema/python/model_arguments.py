"""Arguments declared by a pydantic model."""

import copy
from typing import Any

from pydantic import BaseModel
from pydantic_core import SchemaValidator, from_json

from toolhaft.errors import ToolDefinitionError
from toolhaft.schema.arguments import Misfit, Parsed
from toolhaft.schema.json_schema.document import Document
from toolhaft.schema.python.core_schemas import core_nodes
from toolhaft.schema.python.fields import alias_paths
from toolhaft.schema.python.shown import QuietJsonSchema
from toolhaft.schema.python.typed import TypedArguments, defining
from toolhaft.schema.python.values import as_shown
from toolhaft.schema.wire import ENOUGH_PROBLEMS, Problem
from toolhaft.schema.wording import unknown


class ModelArguments(TypedArguments):
    """The fields of `model` as arguments. Any other is refused, unless the model allows extras."""

    def __init__(self, tool: str, model: type[BaseModel]) -> None:
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise ToolDefinitionError(f"tool {tool!r}: its schema must be a pydantic model class, not {model!r}")
        self.tool = tool
        self._model = model
        with defining(tool, f"model {model.__name__}"):
            schema = model.model_json_schema(schema_generator=QuietJsonSchema)
        if "$ref" in schema:
            schema = {**Document(schema).resolve(schema["$ref"]), "$defs": schema["$defs"]}
        if schema.get("type") != "object":
            raise ToolDefinitionError(f"tool {tool!r}: model {model.__name__} must describe an object")
        self._names = _accepted_names(model)
        self._schema = schema if self._names is None else {**schema, "additionalProperties": False}

    @property
    def schema(self) -> dict[str, Any]:
        return self._schema

    @property
    def model(self) -> type[BaseModel]:
        return self._model

    @property
    def _core(self) -> Any:
        return self._model.__pydantic_core_schema__

    def _validator_of(self, core: Any) -> Any:
        if core is self._core:
            return self._model.__pydantic_validator__
        configs = (node.get("config") for node in core_nodes(self._core) if node.get("cls") is self._model)
        return SchemaValidator(core, next(configs, None))

    def _validate(self, source: bytes, strict: bool = True) -> Parsed:
        strangers = self._strangers(source)
        try:
            instance = self._validated(source, strict)
        except Misfit as misfit:
            raise Misfit(list(dict([*misfit.problems, *strangers]).items()), misfit.python_only) from None
        if strangers:
            raise Misfit(strangers)
        values = instance.root if self._model.__pydantic_root_model__ else vars(instance)
        return Parsed(self, source, {**dict(values), **(instance.__pydantic_extra__ or {})}, instance)

    def _strangers(self, source: bytes) -> list[Problem]:
        if self._names is None or (sent := from_json(source)).keys() <= self._names:
            return []
        expected = unknown(self._shape.names)
        strangers = [name for name in sent if name not in self._names]
        return [((name,), expected) for name in strangers[:ENOUGH_PROBLEMS]]

    def _view(self, parsed: Parsed) -> BaseModel:
        instance: BaseModel = parsed.instance
        return copy.deepcopy(instance)

    def _dump(self, parsed: Parsed) -> dict[str, Any]:
        return dict(as_shown(parsed.instance, self._model.__pydantic_serializer__))


def _accepted_names(model: type[BaseModel]) -> set[str | int] | None:
    """The keys that the model reads, or None if it takes any."""
    config = model.model_config
    if config.get("extra") == "allow" or model.__pydantic_root_model__:
        return None
    names: set[str | int] = set()
    for name, field in model.model_fields.items():
        paths = alias_paths(field) if config.get("validate_by_alias", True) else []
        names.update(path[0] for path in paths)
        if not paths or config.get("validate_by_name") or config.get("populate_by_name"):
            names.add(name)
    return names
