"""Validation against a JSON Schema, drafts 4 to 2020-12 and OpenAPI's `nullable`.

A schema object is compiled when a value of some type first reaches it, so a huge document costs only what
the values touch. Within one run a reference judges each value once, so no union takes exponential time.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

from toolhaft.schema import wording
from toolhaft.schema.json_schema.document import Document, Node, Schema, item_schemas, mapping, sequence
from toolhaft.schema.json_schema.keywords import Rule, is_number, rules
from toolhaft.schema.json_schema.shape import Shape, declared_types, property_schemas, type_of
from toolhaft.schema.wire import ENOUGH_PROBLEMS, Problem

Problems = Sequence[Problem]
Memo = dict[tuple[int, int], Any]
Step = Callable[[Any, Memo], Problems]

_SAMPLES: dict[type, Any] = {type(None): None, bool: True, int: 0, float: 0.5, str: "", list: [], dict: {}}
_FORBIDDEN: Problems = [((), "no value is allowed here")]


def _under(key: str | int, problems: Problems) -> list[Problem]:
    return [((key, *path), expected) for path, expected in problems]


def _enough(problems: Iterable[Problem]) -> Problems:
    return list(islice(problems, ENOUGH_PROBLEMS))


def _step(rule: Rule) -> Step:
    test, problems = rule[0], [((), rule[1])]
    return lambda value, memo: () if test(value) else problems


class Checker:
    """Finds what is wrong with plain JSON data."""

    def __init__(self, document: Document, rules: Callable[[Schema, type], Iterable[Rule]] = rules) -> None:
        self._rules = rules
        self.document = document
        self.shape = Shape.of(document)
        self._steps: dict[tuple[int, type], list[Step]] = {}

    def problems(self, value: Any, nodes: Sequence[Node] = ()) -> list[Problem]:
        """The problems of `value` under the root, or under the nearest of `nodes`."""
        try:
            if nodes:
                return min((list(self._check(node, value, {})) for node in nodes), key=len)
            return list(self._check(self.document.root, value, {}))
        except RecursionError:
            return [((), "nested too deeply for this schema")]

    def _check(self, node: Node, value: Any, memo: Memo) -> Problems:
        key = (id(node), type(value))
        steps = self._steps.get(key)
        if steps is None:
            steps = self._steps[key] = list(self._compile(node, type(value)))
        found: Problems = ()
        for step in steps:
            if problems := step(value, memo):
                found = list(dict.fromkeys([*found, *problems])) if found else problems
        return found

    def _compile(self, node: Node, kind: type) -> Iterator[Step]:
        if not isinstance(node, dict):
            if node is False:
                yield lambda value, memo: _FORBIDDEN
            return
        shape = self.shape.at([node])
        node = self.document.own(node)
        if kind is type(None) and node.get("nullable") is True:
            return
        types = declared_types(node)
        if type_of(_SAMPLES[kind]) not in types:
            whole = kind is float and "integer" in types
            yield _step((float.is_integer if whole else lambda value: False, f"expected {shape.expected}"))
            if not whole:
                return
        yield from map(_step, self._rules(node, kind))
        if kind is dict:
            yield from self._object_steps(node, shape)
        elif kind is list:
            yield from self._array_steps(node)
        yield from self._combining_steps(node, shape)
        keyword = "unevaluatedProperties" if kind is dict else "unevaluatedItems"
        if kind in (dict, list) and keyword in node:
            yield lambda value, memo: self._unevaluated(node, keyword, shape, value, memo)

    def _applying(self, node: Node) -> Step:
        return lambda value, memo: self._check(node, value, memo)

    def _combining_steps(self, node: Schema, shape: Shape) -> Iterator[Step]:
        check = self._check
        if isinstance(node.get("$ref"), str):
            target = self.document.resolve(node["$ref"])

            def referred(value: Any, memo: Memo) -> Problems:
                key = (id(target), id(value))
                if key not in memo:
                    # A loop of references that consumes nothing adds nothing.
                    memo[key] = ()
                    memo[key] = check(target, value, memo)
                problems: Problems = memo[key]
                return problems

            yield referred
        yield from map(self._applying, sequence(node, "allOf"))
        if any_of := sequence(node, "anyOf"):
            yield lambda value, memo: self._union(any_of, False, shape, value, memo)
        if one_of := sequence(node, "oneOf"):
            yield lambda value, memo: self._union(one_of, True, shape, value, memo)
        if "not" in node:
            ruled_out = [((), f"expected a value that does not fit {wording.listing([node['not']])}")]
            yield lambda value, memo: () if check(node["not"], value, memo) else ruled_out
        if "if" in node:
            yield lambda value, memo: check(node.get("else" if check(node["if"], value, memo) else "then"), value, memo)

    def _union(self, branches: list[Node], only_one: bool, shape: Shape, value: Any, memo: Memo) -> Problems:
        failures = []
        for branch in branches:
            if problems := self._check(branch, value, memo):
                failures.append((branch, problems))
            elif not only_one:
                return ()
        if fitting := len(branches) - len(failures):
            return () if fitting == 1 else [((), f"fits {fitting} of the alternatives, expected exactly one")]
        near = [
            (isinstance(value, dict) and member.contradicts(value), len(problems), problems)
            for branch, problems in failures
            if (member := self.shape.at([branch])).admits(value)
        ]
        if not near:
            return [((), f"expected {shape.expected}")]
        best = min(near, key=lambda each: each[:2])
        # Members that fail at one and the same place, as by their tags, are alternatives there.
        place = best[2][0][0]
        rivals = [each[2][0][1] for each in near if each[:2] == best[:2] and each[2][0][0] == place]
        texts = list(dict.fromkeys(rivals))[:10]
        return [(place, ", or ".join(texts)[:500]), *best[2][1:]]

    def _object_steps(self, node: Schema, shape: Shape) -> Iterator[Step]:
        check = self._check
        properties = mapping(node, "properties")
        patterned = bool(mapping(node, "patternProperties"))
        others = node.get("additionalProperties")
        required = dict.fromkeys(sequence(node, "required")).keys()

        def members(value: dict[str, Any], memo: Memo) -> Problems:
            found: list[Problem] = []
            if not required <= value.keys():
                absent = (name for name in required if name not in value)
                found += [((name,), wording.missing(shape.child(name).expected)) for name in absent]
            for name, item in value.items():
                if len(found) >= ENOUGH_PROBLEMS:
                    break
                for child in property_schemas(node, name) if patterned else (properties.get(name, others),):
                    if child is False and name not in properties:
                        found.append(((name,), wording.unknown([*properties, *mapping(node, "patternProperties")])))
                    elif child is not None and (problems := check(child, item, memo)):
                        found += _under(name, problems)
            return found

        if properties or patterned or required or others is not None:
            yield members
        if "propertyNames" in node:
            yield lambda value, memo: _enough(
                ((name,), f"as a name, {problems[0][1]}")
                for name in value
                if (problems := check(node["propertyNames"], name, memo))
            )
        for keyword in ("dependencies", "dependentRequired", "dependentSchemas"):
            for trigger, needed in mapping(node, keyword).items():
                yield self._dependency(trigger, needed)

    def _dependency(self, trigger: str, needed: list[str] | Node) -> Step:
        missing = f"missing, needed with {wording.listing([trigger])}"

        def step(value: dict[str, Any], memo: Memo) -> Problems:
            if trigger not in value:
                return ()
            if isinstance(needed, list):
                return [((name,), missing) for name in needed if name not in value]
            return self._check(needed, value, memo)

        return step

    def _array_steps(self, node: Schema) -> Iterator[Step]:
        check = self._check
        first, rest = item_schemas(node)

        def items(value: list[Any], memo: Memo) -> Problems:
            found: list[Problem] = []
            for index, item in enumerate(value):
                if problems := check(first[index] if index < len(first) else rest, item, memo):
                    found += _under(index, problems)
                    if len(found) >= ENOUGH_PROBLEMS:
                        break
            return found

        def contains(value: list[Any], memo: Memo) -> Problems:
            count = sum(not check(node["contains"], item, memo) for item in value)
            least, most = node.get("minContains", 1), node.get("maxContains")
            if is_number(least) and count < least:
                limit = f"at least {least}"
            elif is_number(most) and count > most:
                limit = f"at most {most}"
            else:
                return ()
            return [((), f"expected {limit} items that fit {wording.listing([node['contains']])}")]

        if first or rest is not None:
            yield items
        if "contains" in node:
            yield contains

    def _unevaluated(self, node: Schema, keyword: str, shape: Shape, value: Any, memo: Memo) -> Problems:
        left = dict(value if isinstance(value, dict) else enumerate(value))
        for part in self._fitting(node, value, memo, set()):
            if part is not node and keyword in part:
                return ()
            for key in list(self._evaluated(part, left, isinstance(value, dict), memo)):
                del left[key]
        if node[keyword] is False and isinstance(value, dict):
            return _enough(((name,), wording.unknown(shape.names)) for name in left)
        return _enough(
            each for key, item in left.items() for each in _under(key, self._check(node[keyword], item, memo))
        )

    def _evaluated(self, part: Schema, entries: dict[Any, Any], is_object: bool, memo: Memo) -> Iterable[Any]:
        if is_object:
            return (name for name in entries if property_schemas(part, name))
        first, rest = item_schemas(part)
        return (
            index
            for index, item in entries.items()
            if index < len(first) or rest is not None or not self._check(part.get("contains", False), item, memo)
        )

    def _fitting(self, node: Node, value: Any, memo: Memo, seen: set[int]) -> Iterator[Schema]:
        """`node`, and the subschemas that apply to the same value and accept it."""
        if not isinstance(node, dict) or id(node) in seen:
            return
        seen.add(id(node))
        yield node
        inner = list(sequence(node, "allOf"))
        if isinstance(node.get("$ref"), str):
            inner.append(self.document.resolve(node["$ref"]))
        branches = sequence(node, "anyOf") + sequence(node, "oneOf")
        inner += [branch for branch in branches if not self._check(branch, value, memo)]
        if "if" in node:
            inner += [node.get("else")] if self._check(node["if"], value, memo) else [node["if"], node.get("then")]
        if isinstance(value, dict):
            inner += [child for name, child in mapping(node, "dependentSchemas").items() if name in value]
        for child in inner:
            yield from self._fitting(child, value, memo, seen)
