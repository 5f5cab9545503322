"""Pydantic classes for a JSON Schema.

The checker decides what is valid, so the classes agree with the schema on every keyword. They give the data
attributes and typed fields. A class for a nested object is made when one is needed, not for the whole graph.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

from pydantic import BaseModel, ConfigDict, Field
from pydantic_core import InitErrorDetails, PydanticCustomError, ValidationError, core_schema, from_json

from toolhaft.errors import InvalidArguments
from toolhaft.schema.json_schema.checker import Checker
from toolhaft.schema.json_schema.document import Document, Schema, copied
from toolhaft.schema.json_schema.inline import inline_refs
from toolhaft.schema.json_schema.patterns import with_one_time_limit
from toolhaft.schema.json_schema.shape import ALL_TYPES, Shape
from toolhaft.schema.python.fields import field_names, fill, renamed_access
from toolhaft.schema.wire import encode

# Past this many classes, a nested object's field is annotated with the base class.
_CLASSES_AHEAD = 16
_SCALARS = {"string": str, "integer": int, "number": float, "boolean": bool, "null": type(None)}


class SchemaModel(BaseModel):
    """An object that fits a JSON Schema. A property that was left out reads as its default, or None."""

    model_config = ConfigDict(extra="allow", serialize_by_alias=True, protected_namespaces=())

    # Dunder names, because any other could be a property's.
    __models__: ClassVar[Models]
    __shape__: ClassVar[Shape]
    __names__: ClassVar[dict[str, str]] = {}
    __absent__: ClassVar[dict[str, Any]] = {}

    def __init__(self, /, **data: Any) -> None:
        self.__setstate__(type(self).__checked__(data).__getstate__())

    @classmethod
    def __checked__(cls, data: Any, handler: object = None) -> Self:
        if isinstance(data, cls):
            return data
        try:
            if not isinstance(data, Mapping | BaseModel):
                raise InvalidArguments([((), "expected an object")])
            data = from_json(encode(data))  # type: ignore[arg-type]
            problems = with_one_time_limit(cls.__models__.checker.problems, data, cls.__shape__.nodes)
        except InvalidArguments as error:
            problems = error.problems
        if problems:
            errors = [
                InitErrorDetails(
                    type=PydanticCustomError("json_schema", "{text}", {"text": text}), loc=path, input=data
                )
                for path, text in problems
            ]
            raise ValidationError.from_exception_data(cls.__name__, errors, hide_input=True)
        return cls.__from_valid__(data)

    @classmethod
    def __from_valid__(cls, data: dict[str, Any]) -> Self:
        values, given, extra = copied(cls.__absent__), set(), {}
        for key, item in data.items():
            if isinstance(item, dict | list):
                item = cls.__models__.wrap(item, cls.__shape__.child(key), key)
            if key in cls.__names__:
                values[cls.__names__[key]] = item
                given.add(cls.__names__[key])
            else:
                extra[key] = item
        return fill(cls.__new__(cls), values, given, extra)

    def __getitem__(self, key: str) -> Any:
        """A property by its name in the schema, which need not be an identifier."""
        names = type(self).__names__
        return vars(self)[names[key]] if key in names else (self.__pydantic_extra__ or {})[key]

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> core_schema.CoreSchema:
        fields = {
            name: core_schema.model_field(
                core_schema.with_default_schema(core_schema.any_schema(), default=cls.__absent__[name]),
                serialization_alias=key,
            )
            for key, name in cls.__names__.items()
        }
        config = core_schema.CoreConfig(extra_fields_behavior="allow", serialize_by_alias=True)
        model = core_schema.model_schema(cls, core_schema.model_fields_schema(fields), config=config)
        return core_schema.no_info_wrap_validator_function(cls.__checked__, model)

    @classmethod
    def __get_pydantic_json_schema__(cls, schema: Any, handler: Any) -> Schema:
        # Inside another model's schema, pydantic allows no references but its own.
        return {"type": "object"} if cls is SchemaModel else inline_refs(cls.model_json_schema())

    @classmethod
    def model_json_schema(cls, *args: Any, **kwargs: Any) -> Schema:
        document, nodes = cls.__shape__.document, cls.__shape__.nodes
        if nodes[0] is document.root:
            return dict(copied(document.root))
        return document.bundle(nodes[0] if len(nodes) == 1 else {"anyOf": nodes})


class Models:
    """The classes of one schema."""

    def __init__(self, document: Document) -> None:
        self.checker = Checker(document)
        self._classes: dict[Shape, type[SchemaModel]] = {}
        self._begun: set[Shape] = set()

    def root(self, name: str) -> type[SchemaModel]:
        return self._class(self.checker.shape, name)

    def wrap(self, value: Any, shape: Shape, name: str) -> Any:
        """Valid data, with each object that has declared properties as an instance of its class."""
        if isinstance(value, list):
            return [self.wrap(item, shape.child(index), name) for index, item in enumerate(value)]
        if not isinstance(value, dict):
            return value
        if shape.names:
            return self._class(shape, name).__from_valid__(value)
        return {key: self.wrap(item, shape.child(key), name) for key, item in value.items()}

    def _class(self, shape: Shape, name: str) -> type[SchemaModel]:
        if shape in self._classes:
            return self._classes[shape]
        self._begun.add(shape)
        names = field_names({**shape.names, **dict.fromkeys(sorted(shape.required))})
        members, annotations, absent = renamed_access(names), {}, {}
        for key, safe in names.items():
            child = shape.child(key)
            annotations[safe] = self._annotation(child, key, depth=0)
            absent[safe] = child.annotation("default")
            description = child.annotation("description")
            members[safe] = Field(
                ... if key in shape.required else absent[safe],
                alias=None if key == safe else key,
                description=description if isinstance(description, str) else None,
            )
        members.update(__annotations__=annotations, __module__=__name__, __doc__=shape.annotation("description"))
        members.update(__models__=self, __shape__=shape, __names__=names, __absent__=absent)
        return self._classes.setdefault(shape, type(name.replace("\0", ""), (SchemaModel,), members))

    def _annotation(self, shape: Shape, name: str, depth: int) -> Any:
        if shape.choices and all(choice is None or isinstance(choice, str | int) for choice in shape.choices):
            return Literal[(*shape.choices, *([None] if "null" in shape.types else []))]
        if shape.types == ALL_TYPES or not shape.types or depth > 3:
            return Any
        members: list[Any] = [kind for json_type, kind in _SCALARS.items() if json_type in shape.types]
        if "array" in shape.types:
            is_tuple = shape.child(0) is not shape.child(10**6)
            members.append(list[Any if is_tuple else self._annotation(shape.child(0), name, depth + 1)])  # type: ignore[misc]
        if "object" in shape.types:
            if not shape.names:
                members.append(dict[str, Any])
            elif shape in self._begun or len(self._begun) >= _CLASSES_AHEAD:
                members.append(self._classes.get(shape, SchemaModel))
            else:
                members.append(self._class(shape, name))
        return functools.reduce(operator.or_, members)
