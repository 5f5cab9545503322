"""One reading of a policy file: checked, compiled and indexed by tool."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from cel_expr_python import cel

from toolhaft import ToolContext, ToolSpec
from toolhaft.policy.document import Document, Location, Problem
from toolhaft.policy.expressions import Expression
from toolhaft.policy.facts import Tool
from toolhaft.policy.limits import Limit
from toolhaft.policy.model import LimitSection, PolicyFile, RuleSection
from toolhaft.policy.patterns import Groups
from toolhaft.policy.provenance import Provenance
from toolhaft.policy.rules import Rule, ToolRules
from toolhaft.policy.sections import validated

if TYPE_CHECKING:
    from toolhaft.policy.redaction import Redactor

Known: TypeAlias = Callable[[ToolContext], Iterable[Any]]

_TOOLS_INDEXED = 20_000


class ForTool(NamedTuple):
    """The part of a file that bears on one tool."""

    rules: ToolRules
    limits: Sequence[Limit]
    may_ask: bool


class RuleSet:
    """A file that has no fault. Making one from any other raises `PolicyError`."""

    def __init__(self, document: Document, known: Known | None = None, previous: RuleSet | None = None) -> None:
        self.document = document
        self.file = file = validated(PolicyFile, document)
        self._problems: list[Problem] = []
        self._ids: set[str] = set()
        self._groups = Groups(file.groups, self._problems)
        self.rules = [self._rule(each, ("rules", index)) for index, each in enumerate(file.rules)]
        self.limits = [self._limit(each, ("limits", index)) for index, each in enumerate(file.limits)]
        self.windows = {each.id: each.window for each in file.limits}
        self.redactor = self._redactor()
        entries = [(self._groups.tools([key], ("provenance", key)), it) for key, it in (file.provenance or {}).items()]
        if self._problems:
            raise document.error(self._problems)
        self.provenance_entries = entries
        self.provenance: Provenance | None = (
            None if file.provenance is None else Provenance(entries, known, previous.provenance if previous else None)
        )
        self._indexed = lru_cache(_TOOLS_INDEXED)(self._index)

    def for_tool(self, spec: ToolSpec) -> ForTool:
        return self._indexed(Tool.of(spec))

    def _index(self, tool: Tool) -> ForTool:
        rules = ToolRules(tool, self.rules, self.file.default)
        limits = [limit for limit in self.limits if tool.name in limit.tools]
        return ForTool(rules, limits, rules.may_ask or any(limit.section.then == "ask" for limit in limits))

    def _rule(self, section: RuleSection, location: Location) -> Rule:
        self._check_clause(section, location)
        when = self._expression(section.when, (*location, "when"), cel.Type.BOOL)
        return Rule(section, self._groups.tools(section.tools, (*location, "tools")), when)

    def _limit(self, section: LimitSection, location: Location) -> Limit:
        self._check_clause(section, location)
        amount = None
        if "sum" in section.model_fields_set:
            amount = self._expression(section.sum, (*location, "sum"), cel.Type.DOUBLE, cel.Type.INT, cel.Type.UINT)
        elif section.max != int(section.max):
            self._problems.append(Problem((*location, "max"), "max counts calls, so it must be whole; or add a sum"))
        return Limit(section, self._groups.tools(section.tools, (*location, "tools")), amount)

    def _check_clause(self, section: RuleSection | LimitSection, location: Location) -> None:
        if section.id in self._ids:
            self._problems.append(Problem((*location, "id"), f"the id {section.id!r} is repeated"))
        self._ids.add(section.id)
        for key in ("approvals", "reviewers", "remember"):
            if key in section.model_fields_set and section.then != "ask":
                message = f"{key} has no effect with then: {section.then}; it belongs with then: ask"
                self._problems.append(Problem((*location, key), message, in_key=True))

    def _expression(self, source: str, location: Location, *types: cel.Type) -> Expression:
        try:
            return Expression(source, *types)
        except ValueError as error:
            self._problems.append(Problem(location, f"{location[-1]} is not valid: {error}"))
            return Expression("true", cel.Type.BOOL)  # never used, but the rest of the file is still checked

    def _redactor(self) -> Redactor | None:
        if not ((section := self.file.redact).fields or section.detect):
            return None
        from toolhaft.policy.detectors import REGIONS
        from toolhaft.policy.redaction import Redactor

        for index, region in enumerate(section.regions):
            if region not in REGIONS:
                message = f"{region!r} is not a country's code in capitals, such as US, GB or DE"
                self._problems.append(Problem(("redact", "regions", index), message))
        for index, field in enumerate(section.fields):
            if any(sign in field for sign in "*[,\u2018\u201c") or not all(
                step.strip(" _-") for step in field.split(".")
            ):
                message = f"{field!r} is not a field's name or a dotted path, such as orders.card"
                self._problems.append(Problem(("redact", "fields", index), message))
        return Redactor(section)
