"""Holds a file against the real tools, so that no rule silently does nothing."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from fnmatch import fnmatchcase

from cel_expr_python import cel

from toolhaft import ToolSpec
from toolhaft.policy.arguments import lack, schemas_at, types_of
from toolhaft.policy.document import Location, Problem
from toolhaft.policy.expressions import VARIABLES, Expression, complaint, environment, names_in
from toolhaft.policy.facts import Path
from toolhaft.policy.patterns import ToolSet, is_pattern
from toolhaft.policy.rules import Rule
from toolhaft.policy.ruleset import RuleSet
from toolhaft.policy.sections import suggestion

_STEP = r"""\.(\w+)\b(?!\()|\[\s*(?:'([^'\\]*)'|"([^"\\]*)")\s*\]"""
_CHAIN = rf"\bargs(?:{_STEP})*"
_PRESENCE_TEST = re.compile(rf"""\bhas\(\s*(?P<has>{_CHAIN})\s*\)|(?P<key>'[^']*'|"[^"]*")\s+in\s+(?P<of>{_CHAIN})""")
_TOOLS_NAMED = 3


def problems_in(ruleset: RuleSet, registry: Iterable[ToolSpec]) -> Iterator[Problem]:
    """Errors and warnings. Tools that only dispatch are not judged, so a rule that names one does nothing."""
    specs = judged_tools(registry)
    names = {spec.name for spec in specs}
    for index, rule in enumerate(ruleset.rules):
        yield from _unmatched(rule.tools, names)
        yield from _of_rule(ruleset, rule, ("rules", index), specs)
    for index, limit in enumerate(ruleset.limits):
        yield from _unmatched(limit.tools, names)
        if limit.sum:
            named = [spec for spec in specs if spec.name in limit.tools]
            yield from _of_expression(limit.sum, ("limits", index, "sum"), named)
    for tools, _ in ruleset.provenance_entries:
        yield from (problem._replace(in_key=True) for problem in _unmatched(tools, names))
    if ruleset.provenance:
        yield from ruleset.provenance.problems(specs)


def judged_tools(registry: Iterable[ToolSpec]) -> list[ToolSpec]:
    """The tools that a policy meets, fallbacks included."""
    specs = list(registry)
    for spec in specs:
        if spec.fallback and all(spec.fallback.name != each.name for each in specs):
            specs.append(spec.fallback)
    return [spec for spec in specs if not (spec.dispatcher or spec.router)]


def _unmatched(tools: ToolSet, names: set[str]) -> Iterator[Problem]:
    """A pattern that matches nothing yet is only a warning, if others beside it match."""
    matched = tools.among(names)
    for pattern, location in tools.patterns.items():
        if pattern not in matched and not any(fnmatchcase(name, pattern) for name in matched):
            is_warning = is_pattern(pattern) and bool(matched)
            yield Problem(location, f"{pattern!r} names no tool{suggestion(pattern, names)}", is_warning)


def _of_rule(ruleset: RuleSet, rule: Rule, location: Location, specs: Sequence[ToolSpec]) -> Iterator[Problem]:
    section, named = rule.section, [spec for spec in specs if spec.name in rule.tools]
    reached = [spec for spec in named if rule in ruleset.for_tool(spec).rules.rules]
    if named and not reached:
        yield Problem((*location, "when"), f"the condition of {section.id} is false for each tool that it names", True)
    yield from _of_expression(rule.when, (*location, "when"), reached)
    for key in ("vary", "at_most"):
        for index, path in enumerate(getattr(section.remember, key, ())):
            lacks = [lack(spec, path.split(".")) for spec in reached]
            yield from _first_few((*location, "remember", key, index), lacks)
    if section.then == "ask" and ruleset.file.default == "deny" and reached:
        bearing = (each for spec in reached for each in ruleset.for_tool(spec).rules.rules)
        if not any(each.section.then == "allow" for each in bearing):
            yield Problem(location, f"{section.id} never asks, as no allow rule opens any of its tools", True)


def _of_expression(expression: Expression, location: Location, specs: Sequence[ToolSpec]) -> Iterator[Problem]:
    paths, tested = _paths_in(expression), _tested_in(expression.source)
    has_lack = False
    for path in paths:
        guards = [each for each in tested if path[: len(each)] == each]
        lacks = [lack(spec, path) for spec in specs]
        if not all(lacks):  # a tool may lack what the expression tests for, so long as some other has it
            lacks = [text for spec, text in zip(specs, lacks, strict=True) if not any(lack(spec, it) for it in guards)]
        has_lack = has_lack or any(lacks)
        yield from _first_few(location, lacks)
    if paths and not has_lack:
        yield from _first_few(location, [_mistyped(expression, spec) for spec in specs])


def _paths_in(expression: Expression) -> list[Path]:
    """The arguments that it reads. To the checker `args['a-b']` is all of `args`, so such keys come from the text."""
    checked = {tuple(name.split(".")[1:]) for name in names_in(expression.source) if name.startswith("args.")}
    indexed = {_path_of(chain[0]) for chain in re.finditer(_CHAIN, expression.source) if "[" in chain[0]}
    return sorted(checked | indexed)


def _path_of(chain: str) -> Path:
    return tuple("".join(step) for step in re.findall(_STEP, chain))


def _tested_in(source: str) -> list[Path]:
    return [
        _path_of(found["has"]) if found["has"] else (*_path_of(found["of"]), found["key"][1:-1])
        for found in _PRESENCE_TEST.finditer(source)
    ]


def _mistyped(expression: Expression, spec: ToolSpec) -> str | None:
    """Compile it again with each argument's own type, to find such as `args.id == 7` where the id is text."""
    source = re.sub(rf"\bhas\(\s*{_CHAIN}\s*\)", "true", expression.source)
    names = [name for name in names_in(source) if name.startswith("args")]
    try:
        environment(VARIABLES | {name: _type_of(spec, name.split(".")[1:]) for name in names}).compile(source)
    except RuntimeError as error:
        return f"it does not fit the arguments of {spec.name}: {complaint(error)}"
    return None


def _type_of(spec: ToolSpec, path: Sequence[str]) -> cel.Type:
    """Numbers stay dynamic, so that 100 can be compared with 100.5."""
    kinds = {kind for form in schemas_at(spec, path) for kind in types_of(form)}
    return cel.Type.STRING if kinds == {"string"} else cel.Type.BOOL if kinds == {"boolean"} else cel.Type.DYN


def _first_few(location: Location, texts: Iterable[str | None]) -> Iterator[Problem]:
    found = [text for text in texts if text]
    yield from (Problem(location, text) for text in found[:_TOOLS_NAMED])
    if len(found) > _TOOLS_NAMED:
        yield Problem(location, f"the same goes for {len(found) - _TOOLS_NAMED} more of its tools")
