"""A schema that lets only some properties through."""

from collections.abc import Mapping, Sequence
from typing import Any

from toolhaft.schema.json_schema.document import Document, Node, Schema, item_schemas, mapping, sequence
from toolhaft.schema.json_schema.merge import merged
from toolhaft.schema.json_schema.shape import ALL_TYPES, Shape, declared_types

Names = tuple[str, ...]

# Rules about an object as a whole. They cannot be judged without the properties that were removed.
_WHOLE = ("if", "then", "else", "not", "dependencies", "dependentRequired", "dependentSchemas", "minProperties")
_OPEN = ("patternProperties", "unevaluatedProperties", "example", "examples", "discriminator")


def narrow_schema(
    schema: Mapping[str, Any], *, allow: Sequence[Names] | None = None, remove: Sequence[Names] = ()
) -> Schema:
    """A copy of `schema` with only the `allow` paths, if any are given, and without the `remove` paths.

    Each object on the way to such a path takes no other property. A path goes through arrays and unions
    without naming them. Raises ValueError for a path that does not exist, and for a required property that
    is neither allowed nor removed.
    """
    document = Document(dict(schema))
    shape = Shape.of(document)
    for path in [*(allow or ()), *remove]:
        if not path or not _exists(shape, tuple(path), set()):
            raise ValueError(f"there is no argument {'.'.join(path)!r}")
    if allow is None and not remove:
        return document.bundle(document.root)
    narrowing = _Narrowing(shape, None if allow is None else set(map(tuple, allow)), set(map(tuple, remove)))
    return document.bundle(narrowing.narrow(document.root, ()))


def _exists(shape: Shape, path: Names, seen: set[Shape]) -> bool:
    if not path or (path[0] in shape.names and _exists(shape.child(path[0]), path[1:], set())):
        return True
    if shape in seen:
        return False
    seen.add(shape)
    items = [node for first, rest in map(item_schemas, shape.parts) for node in (*first, rest) if node]
    return bool(items) and _exists(shape.at(items), path, seen)


def _without(node: Schema, keywords: Names) -> Schema:
    return {keyword: value for keyword, value in node.items() if keyword not in keywords}


def _prefixes(paths: set[Names]) -> set[Names]:
    return {path[:length] for path in paths for length in range(len(path))}


class _Narrowing:
    def __init__(self, shape: Shape, allow: set[Names] | None, remove: set[Names]) -> None:
        self.shape = shape
        self.allow: set[Names] = {()} if allow is None else allow
        self.remove = remove
        self.toward_allowed = _prefixes(self.allow)
        self.toward_removed = _prefixes(remove)
        self.open: set[tuple[int, Names]] = set()

    def allowed_whole(self, path: Names) -> bool:
        return any(path[:length] in self.allow for length in range(len(path) + 1))

    def kept(self, path: Names) -> bool:
        return path not in self.remove and (path in self.toward_allowed or self.allowed_whole(path))

    def narrow(self, node: Node, path: Names, inherited: frozenset[str] = frozenset()) -> Node:
        """`node` at `path`. `inherited` names the properties that the schema around a union member declares."""
        if path not in self.toward_removed and self.allowed_whole(path):
            return node
        shape = self.shape.at([node])
        if not shape.types & {"object", "array"}:
            return node
        if (id(node), path) in self.open:
            # An array of itself has no end to narrow.
            return False
        self.open.add((id(node), path))
        dropped = _OPEN + (_WHOLE if path in self.toward_removed else ())
        result = _without(merged(self.shape.document, node), dropped)
        if result.get("default") is not None:
            del result["default"]
        if shape.types == ALL_TYPES and (shape.names or inherited):
            # With no type, text or an array could carry what the object may not.
            result["type"] = "object"
        own = frozenset(mapping(result, "properties")) | inherited
        self.narrow_unions(result, path, own)
        if "allOf" in result:
            result["allOf"] = [
                self.narrow_unions(_without(part, dropped), path, frozenset(shape.names) | own)
                for part in result["allOf"]
            ]
        pure_union = ("anyOf" in result or "oneOf" in result) and not {"properties", "required"} & result.keys()
        if pure_union and path:
            result.pop("additionalProperties", None)
        elif "object" in shape.types:
            self.close(result, shape, path, inherited)
        if "array" in declared_types(result) & shape.types and (not pure_union or "items" in result):
            self.narrow_items(result, path)
        self.open.remove((id(node), path))
        return result

    def narrow_unions(self, result: Schema, path: Names, inherited: frozenset[str]) -> Schema:
        for keyword in [keyword for keyword in ("anyOf", "oneOf") if keyword in result]:
            branches, errors = [], []
            for branch in result.pop(keyword):
                try:
                    branches.append(self.narrow(branch, path, inherited))
                except ValueError as error:
                    errors.append(error)
            # A member that needs a property which is not allowed cannot be sent. Another must remain.
            if errors and not any(self.shape.at([branch]).types & {"object", "array"} for branch in branches):
                raise errors[0]
            # Members may have differed only in what is now gone.
            if result.setdefault("anyOf", branches) is not branches:
                result["anyOf"] = [{"allOf": [{"anyOf": result["anyOf"]}, {"anyOf": branches}]}]
        return result

    def narrow_items(self, result: Schema, path: Names) -> None:
        first, rest = item_schemas(result)
        result.pop("additionalItems", None)
        if first:
            result["prefixItems"] = [self.narrow(item, path) for item in first]
        result["items"] = self.narrow(rest, path) if rest else False
        if path in self.toward_removed:
            for keyword in ("contains", "uniqueItems"):
                result.pop(keyword, None)

    def close(self, result: Schema, shape: Shape, path: Names, inherited: frozenset[str]) -> None:
        declared = mapping(result, "properties")
        required = sequence(result, "required")
        properties = {}
        names = (
            declared if result.get("additionalProperties") is False else [*shape.names, *sorted(inherited), *required]
        )
        for name in dict.fromkeys(names):
            inner = (*path, name)
            if self.kept(inner):
                if name in declared:
                    properties[name] = self.narrow(declared[name], inner)
                elif name in inherited or "anyOf" in result:
                    # The union's member, or the schema around it, describes and narrows this one.
                    properties[name] = {}
                else:
                    properties[name] = self.narrow({"anyOf": shape.child(name).nodes or [{}]}, inner)
            elif inner in self.toward_removed and inner not in self.remove:
                self.narrow(declared.get(name, {}), inner)
            elif name in required and inner not in self.remove:
                raise ValueError(f"argument {'.'.join(inner)!r} is required, so it must be allowed or bound")
        result.pop("required", None)
        result["properties"] = properties
        if still := [name for name in required if name in properties]:
            result["required"] = still
        result["additionalProperties"] = False
