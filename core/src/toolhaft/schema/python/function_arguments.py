"""Arguments declared by a function's parameters.

Most tools repeat a few types, so each type's validator and JSON Schema are made once and shared.
"""

import collections.abc
import copy
from collections.abc import Iterable
from functools import cached_property, lru_cache
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, NamedTuple, Optional, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined, SchemaValidator, core_schema, from_json, to_json

from toolhaft.errors import ToolDefinitionError
from toolhaft.schema.arguments import Parsed
from toolhaft.schema.providers.names import respellings
from toolhaft.schema.python.fields import field_names, fill, renamed_access, shown_name
from toolhaft.schema.python.shown import QuietJsonSchema
from toolhaft.schema.python.signature import EMPTY, Parameter
from toolhaft.schema.python.typed import TypedArguments, defining
from toolhaft.schema.python.values import as_shown

_IMMUTABLE = frozenset([str, int, float, bool, NoneType])
_NO_FIELD = FieldInfo()
# An integer of 400 digits is finite until it becomes a float.
_CONFIG = core_schema.CoreConfig(allow_inf_nan=False)


class _Type(NamedTuple):
    annotation: Any
    adapter: TypeAdapter[Any]
    # Its schema and the definitions that it needs, as JSON, so that each use gets its own copy.
    shown: bytes


class _Argument(NamedTuple):
    parameter: Parameter
    key: str
    type: _Type
    field: FieldInfo
    default: Any

    @property
    def required(self) -> bool:
        return self.default is PydanticUndefined and self.field.default_factory is None


def _build_type(annotation: Any) -> _Type:
    adapter: TypeAdapter[Any] = TypeAdapter(annotation)
    if not adapter.pydantic_complete:
        adapter.rebuild(raise_errors=True)
    (shown,), definitions = _show([adapter])
    return _Type(annotation, adapter, to_json([shown, definitions]))


def _show(adapters: list[TypeAdapter[Any]]) -> tuple[list[dict[str, Any]], dict[Any, Any]]:
    inputs: Any = [(index, "validation", adapter.core_schema) for index, adapter in enumerate(adapters)]
    shown, definitions = QuietJsonSchema().generate_definitions(inputs)
    return list(shown.values()), definitions


@lru_cache(maxsize=2048)
def _shared_type(annotation: Any, spelling: str) -> _Type:
    """`spelling` tells apart equal types that are shown differently, such as `int | str` and `str | int`."""
    return _build_type(annotation)


def _takes_none(annotation: Any) -> bool:
    members = get_args(annotation) if get_origin(annotation) in (Union, UnionType, Literal) else (annotation,)
    return any(member in (None, NoneType, Any, object) for member in members)


def _read(parameter: Parameter) -> _Argument:
    annotation = parameter.annotation
    default = PydanticUndefined if parameter.default is EMPTY else parameter.default
    field, notes = _NO_FIELD, []
    if isinstance(default, FieldInfo) or get_origin(annotation) is Annotated:
        field = FieldInfo.from_annotated_attribute(annotation, default)
        annotation, default = field.annotation, field.default
        notes = [note for note in field.metadata if not isinstance(note, str)]
        if field.discriminator is not None:
            notes.insert(0, Field(discriminator=field.discriminator))
    if get_origin(annotation) is collections.abc.Iterable:
        annotation = list[get_args(annotation) or Any]  # type: ignore[misc]
    # `limit: int = None` shows a default of null, so null must be accepted.
    implicit_null = default is None and not _takes_none(annotation)
    if notes:
        annotation = Annotated[annotation, *notes]
    if implicit_null:
        annotation = Optional[annotation]  # noqa: UP045
    try:
        hash(annotation)
    except TypeError:
        built = _build_type(annotation)
    else:
        built = _shared_type(annotation, "" if type(annotation) is type else repr(annotation))
    key = parameter.name if field is _NO_FIELD else shown_name(parameter.name, field)
    return _Argument(parameter, key, built, field, default)


class FunctionArguments(TypedArguments):
    """The arguments of a function with these parameters. Any other argument is refused."""

    def __init__(self, tool: str, parameters: Iterable[Parameter]) -> None:
        self.tool = tool
        self._arguments: dict[str, _Argument] = {}
        for parameter in parameters:
            with defining(tool, f"parameter {parameter.name!r}"):
                argument = _read(parameter)
            if self._arguments.setdefault(argument.key, argument) is not argument:
                raise ToolDefinitionError(f"tool {tool!r}: two parameters are called {argument.key!r}")
        self._respellings = respellings(self._arguments)
        self._aliased = any(key != each.parameter.name for key, each in self._arguments.items())

    @cached_property
    def schema(self) -> dict[str, Any]:
        shown: list[dict[str, Any]] = []
        definitions: dict[str, Any] = {}
        for each in self._arguments.values():
            own, needed = from_json(each.type.shown)
            shown.append(own)
            if any(definitions.setdefault(name, body) != body for name, body in needed.items()):
                # Two types share a name, and only pydantic can rename them.
                shown, definitions = _show([each.type.adapter for each in self._arguments.values()])
                break
        properties = dict(zip(self._arguments, map(_described, shown, self._arguments.values()), strict=True))
        schema: dict[str, Any] = {"type": "object", "properties": properties}
        if required := [key for key, each in self._arguments.items() if each.required]:
            schema["required"] = required
        schema["additionalProperties"] = False
        if definitions:
            schema["$defs"] = definitions
        return schema

    @cached_property
    def model(self) -> type[BaseModel]:
        annotations: dict[str, Any] = {}
        by_key = {key: self._fields[each.parameter.name] for key, each in self._arguments.items()}
        members = renamed_access(by_key | self._fields)
        for key, each in self._arguments.items():
            name = self._fields[each.parameter.name]
            annotations[name] = each.type.annotation
            members[name] = FieldInfo(
                default=each.default,
                default_factory=each.field.default_factory,
                description=each.parameter.description or each.field.description,
                examples=each.field.examples,
                json_schema_extra=each.field.json_schema_extra,
                validate_default=each.field.validate_default,
                **dict.fromkeys(["alias", "validation_alias", "serialization_alias"] if key != name else [], key),  # type: ignore[arg-type]
            )
        config = ConfigDict(extra="forbid", serialize_by_alias=True, protected_namespaces=())
        members.update(__annotations__=annotations, __module__=__name__, model_config=config)
        return type(self.tool, (BaseModel,), members)

    @cached_property
    def _fields(self) -> dict[str, str]:
        return field_names(each.parameter.name for each in self._arguments.values())

    @cached_property
    def _core(self) -> Any:
        fields = {}
        definitions = {}
        for key, each in self._arguments.items():
            schema: Any = each.type.adapter.core_schema
            if schema["type"] == "definitions":
                definitions.update({definition["ref"]: definition for definition in schema["definitions"]})
                schema = schema["schema"]
            if not each.required:
                schema = core_schema.with_default_schema(
                    schema,
                    default=each.default,
                    default_factory=each.field.default_factory,
                    default_factory_takes_data=each.field.default_factory_takes_validated_data,
                    validate_default=each.field.validate_default,
                )
            fields[key] = core_schema.typed_dict_field(schema, required=each.required)
        whole = core_schema.typed_dict_schema(fields, extra_behavior="forbid", config=_CONFIG)
        return core_schema.definitions_schema(whole, [*definitions.values()])

    def _validator_of(self, core: Any) -> SchemaValidator:
        return SchemaValidator(core, _CONFIG)

    def _validate(self, source: bytes, strict: bool = True) -> Parsed:
        values = self._validated(source, strict)
        if self._aliased:
            values = {self._arguments[key].parameter.name: value for key, value in values.items()}
        return Parsed(self, source, values)

    def _view(self, parsed: Parsed) -> BaseModel:
        sent = from_json(parsed.source)
        values, given = {}, set()
        for key, each in self._arguments.items():
            name, value = self._fields[each.parameter.name], parsed.values[each.parameter.name]
            # A default that pydantic saw no need to copy may be a sentinel, which a copy would not be.
            shared = type(value) in _IMMUTABLE or value is each.default
            values[name] = value if shared else copy.deepcopy(value)
            if key in sent:
                given.add(name)
        return fill(self.model.__new__(self.model), values, given)

    def _dump(self, parsed: Parsed) -> dict[str, Any]:
        # A bare object() as a default stands for "not given".
        return {
            key: _as_json(parsed.values[each.parameter.name], each)
            for key, each in self._arguments.items()
            if type(parsed.values[each.parameter.name]) is not object
        }


def _as_json(value: Any, argument: _Argument) -> Any:
    if value is None or (type(value) is argument.type.annotation and type(value) in (str, int, bool)):
        return value
    return as_shown(value, argument.type.adapter.serializer)


def _described(shown: dict[str, Any], argument: _Argument) -> dict[str, Any]:
    """A type's schema, with what the parameter adds to it."""
    field = argument.field
    if description := argument.parameter.description or field.description:
        shown["description"] = description
    if argument.default is not PydanticUndefined and type(argument.default) is not object:
        shown["default"] = _as_json(argument.default, argument)
    if field.title:
        shown["title"] = field.title
    if field.examples:
        shown["examples"] = [_as_json(example, argument) for example in field.examples]
    if field.deprecated:
        shown["deprecated"] = True
    if callable(field.json_schema_extra):
        field.json_schema_extra(shown)
    elif field.json_schema_extra:
        shown.update(from_json(to_json(field.json_schema_extra)))
    return shown
