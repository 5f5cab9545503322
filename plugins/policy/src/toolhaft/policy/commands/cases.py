"""A file of calls, each with the verdict that it must get."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from toolhaft import ToolContext
from toolhaft.policy.commands.trial import Trial
from toolhaft.policy.document import Problem, read_document
from toolhaft.policy.sections import Name, Names, Section, validated


class Case(Section):
    tool: Name
    args: dict[str, Any] = Field(default_factory=dict)
    tenant: str | None = None
    user: str | None = None
    roles: Names = ()
    prompt: str | None = None
    expect: Literal["allow", "ask", "deny", "limit"]
    rule: Names = ()


class Cases(Section):
    version: Literal[1]
    calls: tuple[Case, ...] = Field(min_length=1)


def failures_in(path: Path, trial: Trial, ctx: ToolContext) -> tuple[int, list[str]]:
    """The number of calls, and a line for each that gets another verdict. `ctx` fills what a call leaves out."""
    document = read_document(path)
    cases, failures = validated(Cases, document).calls, []
    for index, case in enumerate(cases):
        caller = case.model_dump(include={"tenant", "user", "roles", "prompt"}, exclude_unset=True)
        outcome = trial.judge(case.tool, case.args, ctx.replace(**caller))
        if outcome.verdict != case.expect or not set(case.rule) <= set(outcome.rules):
            expected, got = _verdict(case.expect, ", ".join(case.rule)), _verdict(outcome.verdict, outcome.rule)
            message = f"{case.tool}: expected {expected}, but got {got}. {outcome.reason}".rstrip()
            failures.append(document.describe(Problem(("calls", index), message)))
    return len(cases), failures


def _verdict(verdict: str, rule: str | None) -> str:
    return f"{verdict} by {rule}" if rule else verdict
