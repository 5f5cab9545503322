"""An operation's arguments as one JSON Schema, whole or fitted to a size, and as a pydantic model."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from toolhaft import schema as schemas
from toolhaft.errors import InvalidArguments
from toolhaft.openapi.document.models import MediaType, Operation, Parameter, RequestBody, Schema
from toolhaft.openapi.document.references import ReferenceResolver, mappings_in
from toolhaft.openapi.document.uploads import Form, takes_file, upload_beside
from toolhaft.openapi.http.files import FILE_OBJECT, FILE_SCHEMA
from toolhaft.openapi.schemas.dialect import DEFS, Converted, Definitions, Json
from toolhaft.openapi.schemas.shrinking import Shrinker

if TYPE_CHECKING:
    from pydantic import BaseModel

_FILE_HINT = 'A file goes in a field, often named file, as {"filename": ..., "base64": ...} or with "text".'


class PydanticFactory:
    """Builds models with the core's converter."""

    def create_model(self, name: str, schema: Mapping[str, Any]) -> type[BaseModel]:
        return schemas.SchemaArguments(name, schema, check=False).model


class SchemaConverter:
    """Converts each operation, and each schema that operations share, once. Treat what it returns as read-only."""

    def __init__(self) -> None:
        self._documents: dict[ReferenceResolver, tuple[Definitions, Shrinker]] = {}
        self._roots: dict[Operation, Converted] = {}
        self._parameters: dict[Parameter, Converted] = {}

    def check(self, operation: Operation) -> None:
        """Raise if a schema that the operation's arguments reach is broken."""
        self._root(operation)

    def to_json_schema(self, operation: Operation, max_bytes: int | None = None) -> Json:
        """Each parameter under its own name, and the request body under `body`."""
        root = self._root(operation)
        definitions, shrinker = self._document(operation)
        if max_bytes is not None:
            return shrinker.fit(root.schema, root.uses, max_bytes)
        defs = {name: definitions[name].schema for name in definitions.reachable(root.uses)}
        return {**root.schema, "$defs": defs} if defs else root.schema

    def to_pydantic(self, operation: Operation) -> type[BaseModel]:
        return PydanticFactory().create_model(operation.name, self.to_json_schema(operation))

    def part(self, operation: Operation, path: str, max_bytes: int) -> Json:
        """The schema at a dotted path, such as `body.spec.containers`. Lists and unions are looked through."""
        definitions, shrinker = self._document(operation)
        found, rest = [self._root(operation).schema], path.replace("[]", "")
        while rest:
            fields = _fields(found, definitions)
            names = [name for name in fields if f"{rest}.".startswith(f"{name}.")]
            if not names:
                known = ", ".join(list(fields)[:100]) or "none"
                raise InvalidArguments([(("part",), f"there is no {rest[:100]!r}; the fields there are: {known}")])
            name = max(names, key=len)
            found, rest = fields[name], rest[len(name) + 1 :]
        node: Json = found[0] if len(found) == 1 else {"anyOf": found}
        if "$ref" in node:
            node = {
                **definitions[node["$ref"].removeprefix(DEFS)].schema,
                **{k: v for k, v in node.items() if k != "$ref"},
            }
        return shrinker.fit(node, _uses(node), max_bytes)

    def _document(self, operation: Operation) -> tuple[Definitions, Shrinker]:
        if operation.resolver not in self._documents:
            definitions = Definitions(operation.resolver)
            self._documents[operation.resolver] = definitions, Shrinker(definitions)
        return self._documents[operation.resolver]

    def _root(self, operation: Operation) -> Converted:
        if known := self._roots.get(operation):
            return known
        definitions = self._document(operation)[0]
        properties, required = {}, []
        uses: tuple[str, ...] = ()
        for name, parameter in operation.arguments.items():
            if not (converted := self._parameters.get(parameter)):
                converted = self._parameters[parameter] = _parameter(parameter, definitions)
            properties[name] = converted.schema
            uses += converted.uses
            if parameter.required:
                required.append(name)
        if body := operation.request_body:
            converted = _body(body, definitions)
            properties["body"] = converted.schema
            uses += converted.uses
            if body.required:
                required.append("body")
        root = {"type": "object", "properties": properties, "required": required, "additionalProperties": False}
        if not required:
            del root["required"]
        return self._roots.setdefault(operation, Converted(root, uses))


def _parameter(parameter: Parameter, definitions: Definitions) -> Converted:
    converted = definitions.convert(parameter.schema.raw)
    if parameter.description:
        converted = Converted({**converted.schema, "description": parameter.description}, converted.uses)
    return Converted({**converted.schema, "deprecated": True}, converted.uses) if parameter.deprecated else converted


def _body(body: RequestBody, definitions: Definitions) -> Converted:
    media = body.media
    if media.kind == "json" and len(body.content) == 1:
        converted = definitions.convert(media.schema.raw)
    else:
        converted = _with_upload(media, upload_beside(media, body.content.values()), definitions)
    described = body.description
    if media.kind == "multipart" and Form(media).hides_files():
        described = f"{_FILE_HINT} {described or converted.schema.get('description', '')}".rstrip()
    return Converted({**converted.schema, "description": described}, converted.uses) if described else converted


def _with_upload(media: MediaType, upload: MediaType | None, definitions: Definitions) -> Converted:
    usual = _written_as(media, definitions)
    if not upload:
        return usual
    if upload.kind != "multipart":
        other = Converted({**FILE_OBJECT, "description": "A file to upload, as the whole body."}, ())
    else:
        other = _written_as(upload, definitions)
        if upload.schema.raw == media.schema.raw:
            return other
    return Converted({"anyOf": [usual.schema, other.schema]}, usual.uses + other.uses)


def _written_as(media: MediaType, definitions: Definitions) -> Converted:
    converted = definitions.convert(media.schema.raw)
    schema = converted.schema
    if takes_file(media):
        return Converted(_described(FILE_SCHEMA, schema), ())
    if media.kind == "multipart":
        return _form(Form(media), converted, definitions)
    if media.kind == "xml" and schema.get("type") in ("object", "array"):
        return Converted({"anyOf": [schema, {"type": "string", "description": "The XML itself."}]}, converted.uses)
    return converted


def _form(form: Form, converted: Converted, definitions: Definitions) -> Converted:
    schema = converted.schema
    if files := {name: _file_field(each, definitions) for name, each in form.files.items()}:
        schema = _with_files(schema, files, definitions, set())
    if form.unnamed_files:
        schema = schema if form.fields else _described({"type": "object", "minProperties": 1}, schema)
        schema = {**schema, "additionalProperties": _file_field(form.unnamed_files, definitions)}
    return converted if schema is converted.schema else Converted(schema, tuple(_uses(schema)))


def _file_field(field: Schema, definitions: Definitions) -> Json:
    listed = (field.is_file_list() or field.type == "array") and not field.is_file()
    forms = [{"type": "array", "items": FILE_SCHEMA}] if listed else FILE_SCHEMA["anyOf"]
    if field.takes_plain_text():
        forms = [form for form in forms if form["type"] != "string"]
    forms = [*forms, *(definitions.convert(each.raw).schema for each in field.other_than_files())]
    if any(each.nullable for each in field.variants()):
        forms = [*forms, {"type": "null"}]
    return {"anyOf": forms} if len(forms) > 1 else dict(forms[0])


def _with_files(schema: Json, files: dict[str, Json], definitions: Definitions, opened: set[str]) -> Json:
    """`schema` with `files` in place of those fields, in each of its alternatives too."""
    if "$ref" in schema and (name := schema["$ref"].removeprefix(DEFS)) not in opened:
        opened.add(name)
        schema = definitions[name].schema
    changed = dict(schema)
    if "properties" in schema:
        fields = schema["properties"].items()
        changed["properties"] = {
            name: _described(files[name], each) if name in files else each for name, each in fields
        }
    for union in ("anyOf", "allOf"):
        if union in schema:
            changed[union] = [_with_files(each, files, definitions, opened) for each in schema[union]]
    return changed


def _uses(schema: Json) -> list[str]:
    refs = (each.get("$ref") for each in mappings_in(schema))
    return [ref.removeprefix(DEFS) for ref in refs if isinstance(ref, str) and ref.startswith(DEFS)]


def _described(schema: Json, like: Json) -> Json:
    return {**schema, "description": like["description"]} if "description" in like else schema


def _fields(start: list[Json], definitions: Definitions) -> dict[str, list[Json]]:
    fields: dict[str, list[Json]] = {}
    waiting, seen = list(start), set()
    for schema in waiting:
        if isinstance(schema, dict) and id(schema) not in seen:
            seen.add(id(schema))
            for name, each in schema.get("properties", {}).items():
                if each not in fields.setdefault(name, []):
                    fields[name].append(each)
            if "$ref" in schema:
                waiting.append(definitions[schema["$ref"].removeprefix(DEFS)].schema)
            waiting += [*schema.get("anyOf", ()), *schema.get("allOf", ()), *schema.get("prefixItems", ())]
            waiting += [schema[key] for key in ("items", "additionalProperties") if key in schema]
    return fields
