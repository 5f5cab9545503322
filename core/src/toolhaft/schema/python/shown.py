"""The JSON Schema of Python types."""

from collections.abc import Mapping
from typing import Any

from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import to_jsonable_python

from toolhaft.schema.json_schema.document import walk

PYTHON_TYPE = "x-python-type"
"""The keyword under which `EditRules` keeps pydantic's own description of a value."""

_READ_FROM_TEXT = frozenset(["date", "time", "datetime", "timedelta", "uuid", "decimal"])


class QuietJsonSchema(GenerateJsonSchema):
    """JSON Schema without the titles that pydantic makes up from names."""

    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}

    def sort(self, value: dict[str, Any], parent_key: str | None = None) -> dict[str, Any]:
        return value

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def generate_inner(self, schema: Any) -> dict[str, Any]:
        shown = super().generate_inner(schema)
        if (cls := schema.get("cls")) is not None:
            target = self._target(shown)
            if target.get("title") == cls.__name__:
                del target["title"]
            if "properties" in target and not takes_unknown_keys(schema):
                target.setdefault("additionalProperties", False)
        return shown

    def _target(self, shown: dict[str, Any]) -> dict[str, Any]:
        return self.definitions.get(self.json_to_defs_refs[shown["$ref"]], {}) if "$ref" in shown else shown

    def decimal_schema(self, schema: Any) -> dict[str, Any]:
        shown = super().decimal_schema(schema)
        shown["anyOf"][-1].pop("pattern", None)  # some releases add one, which refuses decimals such as 1E+3
        return shown

    def json_or_python_schema(self, schema: Any) -> dict[str, Any]:
        shown = super().json_or_python_schema(schema)
        # Pydantic marks SecretStr as a password, but not Secret[T], which only its serializer gives away.
        serializer = schema.get("serialization", {}).get("function")
        if getattr(serializer, "__name__", None) == "_serialize_secret":
            return shown | {"format": "password", "writeOnly": True}
        return shown

    def is_subclass_schema(self, schema: Any) -> dict[str, Any]:
        raise TypeError("JSON cannot hold a class")

    def generator_schema(self, schema: Any) -> dict[str, Any]:
        raise TypeError("an iterator's items would be checked only while the tool runs; use a list")


class EditRules(QuietJsonSchema):
    """Also says what JSON Schema cannot, such as which texts are dates, and a decimal's limits."""

    def generate_inner(self, schema: Any) -> dict[str, Any]:
        shown = super().generate_inner(schema)
        if schema["type"] in _READ_FROM_TEXT:
            own = {key: item for key, item in schema.items() if key not in ("ref", "metadata", "serialization")}
            shown[PYTHON_TYPE] = to_jsonable_python(own)
        elif schema["type"] in ("function-before", "function-wrap"):
            # The tool's own validator comes first, and may take anything.
            for node in walk(self._target(shown)):
                node.pop(PYTHON_TYPE, None)
        return shown


def takes_unknown_keys(core: Mapping[str, Any]) -> bool:
    """Whether a class says outright that it allows or ignores them."""
    cls = core.get("cls")
    config = getattr(cls, "model_config", None) or getattr(cls, "__pydantic_config__", None) or {}
    return config.get("extra") in ("allow", "ignore") or core.get("extra_behavior") == "allow"
