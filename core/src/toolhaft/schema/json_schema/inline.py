"""A schema with no references, for consumers that drop `$defs`."""

from collections import deque
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from toolhaft.schema.json_schema.document import Document, Node, Schema, children, rebuilt
from toolhaft.schema.json_schema.merge import ANNOTATIONS
from toolhaft.schema.json_schema.shape import ALL_TYPES, Shape, type_keyword

_MAX_DEPTH = 32
_UNROLLED = 2


def inline_refs(schema: Mapping[str, Any], *, max_bytes: int = 100_000) -> Schema:
    """A copy of `schema` with each `$ref` replaced by its target, shallowest first.

    A cycle is written out twice. There, and once `max_bytes` have been added, only the target's type is
    given, so the result accepts all that the original does.
    """
    document = Document(dict(schema))
    shape = Shape.of(document)
    waiting: deque[tuple[Schema, tuple[int, ...]]] = deque()
    sizes: dict[int, int] = {}
    cut: set[int] = set()

    def copy(node: Node, within: tuple[int, ...]) -> Node:
        if not isinstance(node, dict):
            return node
        result = rebuilt(document.own(node), lambda child: copy(child, within))
        result.pop("discriminator", None)
        if isinstance(result.get("$ref"), str):
            waiting.append((result, within))
        return result

    root: Schema = copy(document.root, (id(document.root),))
    while waiting:
        holder, within = waiting.popleft()
        target = document.resolve(holder.pop("$ref"))
        key = id(target)
        if key not in sizes:
            body = rebuilt(target, lambda child: child) if isinstance(target, dict) else target
            sizes[key] = len(to_json(body, fallback=str))
        if sizes[key] <= max_bytes and within.count(key) < _UNROLLED and len(within) < _MAX_DEPTH:
            max_bytes -= sizes[key]
            body = copy(target, (*within, key))
            if _absorb(holder, body) and "$ref" in holder:
                # The target was itself a reference, and has just been queued under its old object.
                waiting[-1] = (holder, waiting[-1][1])
        else:
            cut.add(id(holder))
            types = shape.at([target]).types
            _absorb(holder, {} if types == ALL_TYPES else type_keyword(types))
    if cut:
        _loosen(root, cut)
    return root


def _absorb(holder: Schema, body: Node) -> bool:
    """Put `body` where the reference was. True if its keywords became the holder's own."""
    if not isinstance(body, dict):
        body = {} if body else {"not": {}}
    if all(keyword in ANNOTATIONS or keyword == "nullable" or keyword.startswith("x-") for keyword in holder):
        holder.update({**body, **holder})
        return True
    holder["allOf"] = [*holder.get("allOf", []), body]
    return False


def _loosen(node: Node, cut: set[int]) -> bool:
    """Relax the keywords under which a looser subschema would refuse more. True if `node` holds a cut."""
    if not isinstance(node, dict):
        return False
    holding = {step.partition("/")[0] for step, child in list(children(node)) if _loosen(child, cut)}
    if "oneOf" in holding:
        branches = node.pop("oneOf")
        if node.setdefault("anyOf", branches) is not branches:
            node["allOf"] = [*node.get("allOf", []), {"anyOf": branches}]
    for keyword, dropped in (("not", ["not"]), ("if", ["if", "then", "else"]), ("contains", ["maxContains"])):
        if keyword in holding:
            for name in dropped:
                node.pop(name, None)
    if holding or id(node) in cut:
        node.pop("unevaluatedProperties", None)
        node.pop("unevaluatedItems", None)
        return True
    return False
