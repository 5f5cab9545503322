"""An API's operations, as typed values."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

from msgspec import Struct

from toolhaft.openapi.document.shapes import flag, texts
from toolhaft.openapi.errors import InvalidSpecError

if TYPE_CHECKING:
    from toolhaft.openapi.document.references import ReferenceResolver

Location: TypeAlias = Literal["path", "query", "header", "cookie", "querystring"]
BodyKind: TypeAlias = Literal["json", "form", "multipart", "xml", "text", "binary"]

READ_METHODS = frozenset({"GET", "HEAD", "OPTIONS"})


class Skipped(NamedTuple):
    """A part of a document that gives no tool."""

    place: str
    cause: str

    def __str__(self) -> str:
        return f"{self.place}: {self.cause}"

    @classmethod
    def repeated(cls, key: str, where: str) -> Skipped:
        return cls(f"the first {key}", f"the same key is written again {where}, which replaces it")


class Schema(Struct, eq=False, frozen=True):
    """A view of a schema as it is written. It follows references on demand, so cycles cost nothing."""

    raw: Any
    resolver: ReferenceResolver

    @property
    def keywords(self) -> dict[str, Any]:
        """The schema behind any `$ref`; empty if that is broken."""
        try:
            resolved = self.resolver.resolve(self.raw)
        except InvalidSpecError:
            return {}
        return resolved if isinstance(resolved, dict) else {}

    def _members(self, keyword: str, most: int | None = None) -> list[Schema]:
        members = self.keywords.get(keyword)
        return [Schema(each, self.resolver) for each in members[:most]] if isinstance(members, list) else []

    @property
    def type(self) -> str | list[str] | None:
        return self.keywords.get("type")

    @property
    def format(self) -> str | None:
        return self.keywords.get("format")

    @property
    def description(self) -> str | None:
        return self.keywords.get("description")

    @property
    def properties(self) -> dict[str, Schema]:
        found = self.keywords.get("properties")
        return {name: Schema(each, self.resolver) for name, each in found.items()} if type(found) is dict else {}

    @property
    def required(self) -> list[str]:
        found = self.keywords.get("required")
        return texts(found) if isinstance(found, list) else []

    @property
    def items(self) -> Schema | None:
        return Schema(self.keywords["items"], self.resolver) if "items" in self.keywords else None

    @property
    def enum(self) -> list[Any] | None:
        found = self.keywords.get("enum")
        return found if isinstance(found, list) else None

    @property
    def const(self) -> Any:
        return self.keywords.get("const")

    @property
    def default(self) -> Any:
        return self.keywords.get("default")

    @property
    def one_of(self) -> list[Schema]:
        return self._members("oneOf")

    @property
    def any_of(self) -> list[Schema]:
        return self._members("anyOf")

    @property
    def all_of(self) -> list[Schema]:
        return self._members("allOf")

    @property
    def nullable(self) -> bool:
        keywords = self.keywords
        return flag(keywords.get("nullable", keywords.get("x-nullable"))) or "null" in texts(self.type)

    @property
    def read_only(self) -> bool:
        return flag(self.keywords.get("readOnly"))

    @property
    def write_only(self) -> bool:
        return flag(self.keywords.get("writeOnly"))

    @property
    def deprecated(self) -> bool:
        return flag(self.keywords.get("deprecated"))

    def variants(self, most: int | None = None) -> list[Schema]:
        """This schema and all that it is composed of, each once; or only the `most` nearest."""
        found, seen = [self], {id(self.raw)}
        for schema in found:
            if most and len(found) >= most:
                return found[:most]
            for member in (each for keyword in ("allOf", "oneOf", "anyOf") for each in schema._members(keyword, most)):
                if id(member.raw) not in seen:
                    seen.add(id(member.raw))
                    found.append(member)
        return found

    def all_properties(self, most_variants: int | None = None) -> dict[str, Schema]:
        """Its own properties, and those of the schemas that it is composed of."""
        return {name: each for schema in self.variants(most_variants) for name, each in schema.properties.items()}

    def is_file(self) -> bool:
        for schema in self.variants(20):  # a base type can lead to thousands of subtypes
            keywords = schema.keywords
            raw_content = "contentMediaType" in keywords and "contentEncoding" not in keywords
            if schema.format in ("binary", "file") or schema.type == "file":
                return True
            if raw_content and "json" not in str(keywords["contentMediaType"]):
                return True
        return False

    def other_than_files(self) -> list[Schema]:
        """The alternatives that are no file, no list of files and not null."""
        members = (*self.one_of, *self.any_of)
        return [each for each in members if each.type != "null" and not each.has_files()]

    def takes_plain_text(self) -> bool:
        """Whether one of those is a string, such as a URL. A bare string is then no file's content."""
        return any(each.type == "string" for each in self.other_than_files())

    def is_file_list(self) -> bool:
        return any(schema.items and schema.items.is_file() for schema in self.variants())

    def has_files(self) -> bool:
        return self.is_file() or self.is_file_list()


class MediaType(Struct, eq=False):
    """One way to write a body. `content_type` is what is sent: a wildcard is made concrete."""

    declared: str
    content_type: str
    schema: Schema
    kind: BodyKind
    encoding: Mapping[str, dict[str, Any]]


class Parameter(Struct, eq=False, frozen=True):
    """Operations that declare a parameter alike share one of these."""

    name: str
    location: Location
    required: bool
    description: str
    schema: Schema
    style: str
    explode: bool
    allow_reserved: bool = False
    """In a path, the value may be several segments."""
    media: MediaType | None = None
    """Set if the value is written as a media type, not in a style."""
    deprecated: bool = False

    @property
    def key(self) -> tuple[str, str]:
        return parameter_key(self.location, self.name)


def parameter_key(location: str, name: str) -> tuple[str, str]:
    """What tells one parameter from another."""
    return location, name.lower() if location == "header" else name


class RequestBody(Struct, eq=False):
    """What an operation takes as its body."""

    required: bool
    description: str
    content: dict[str, MediaType]
    media: MediaType
    """The one of `content` that calls use, but for those with a file that only another can carry."""


class Response(Struct, eq=False):
    """One of the replies that an operation declares."""

    status_code: str
    description: str
    content: dict[str, MediaType]
    links: list[str]
    """The operationId of each operation that can take values from it."""


class Operation(Struct, eq=False, dict=True):
    """One method on one path. `name` is its tool's name, unique in the document."""

    name: str
    method: str
    path: str
    operation_id: str | None
    summary: str
    description: str
    tags: list[str]
    arguments: dict[str, Parameter]
    """Each parameter that a caller sets, by the name of its argument."""
    withheld: list[Parameter]
    """The parameters that carry credentials, or that HTTP itself sets."""
    request_body: RequestBody | None
    servers: list[str]
    security: list[dict[str, Any]] | None
    deprecated: bool
    idempotent: bool
    """It is a read, or the document marks it `x-idempotent`."""
    resolver: ReferenceResolver
    read_responses: Callable[[], dict[str, Response]]

    @property
    def parameters(self) -> list[Parameter]:
        return [*self.arguments.values(), *self.withheld]

    @cached_property
    def responses(self) -> dict[str, Response]:
        return self.read_responses()

    @cached_property
    def accept(self) -> str:
        """The Accept header: the one value that the document allows, or else JSON, where a reply can be JSON."""
        fixed = (each.schema.enum or [] for each in self.withheld if each.required and each.key == ("header", "accept"))
        if len(only := next(fixed, [])) == 1 and _fits_a_header(str(only[0])):
            return str(only[0])
        offered = (media for code, each in self.responses.items() if code[:1] == "2" for media in each.content.values())
        usable = [each.content_type for each in offered if each.kind == "json" and _fits_a_header(each.content_type)]
        return f"{usable[0]}, */*;q=0.5" if usable else "*/*"

    @property
    def reply_schema(self) -> Schema | None:
        """The schema of a successful reply."""
        successes = (each for code, each in self.responses.items() if code[:1] == "2")
        return next((media.schema for each in successes for media in each.content.values()), None)

    @property
    def is_read(self) -> bool:
        return self.method in READ_METHODS

    @property
    def route(self) -> str:
        """As in `GET /pets/{id}`."""
        return f"{self.method} {self.path}"

    @property
    def aliases(self) -> set[str]:
        """All that a user or a model may call it."""
        return {self.name, self.route, self.operation_id or self.name}

    def __repr__(self) -> str:
        return f"<Operation {self.name}: {self.route}>"


def _fits_a_header(text: str) -> bool:
    return text.isascii() and text.isprintable()
