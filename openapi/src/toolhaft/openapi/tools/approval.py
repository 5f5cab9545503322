"""Which calls need approval, and what the reviewer is told."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from inspect import isawaitable
from typing import Any, Literal, TypeAlias

from toolhaft.errors import ConfigError
from toolhaft.openapi.document.models import Operation
from toolhaft.tools import Ask, ToolContext, with_context

Rule: TypeAlias = bool | Callable[..., Any]
Confirm: TypeAlias = Literal["default", "writes"] | Rule | Mapping[str, Rule]
"""`"default"` asks about writes, as `"writes"` does, but a policy that allows a call lifts it."""

# The summary is stored, and an argument that the host binds may be a credential.
_SECRET_VALUE = re.compile(r"([?&][\w-]*(?:api_?key|access_?token|secret|password)=)[^&]*", re.IGNORECASE)


def choice_for(confirm: Confirm, operation: Operation) -> Any:
    """What the host chose for this operation."""
    if not isinstance(confirm, str) and isinstance(confirm, Mapping):
        return next((confirm[name] for name in sorted(operation.aliases) if name in confirm), "default")
    return confirm


def rule_for(confirm: Confirm, operation: Operation) -> Rule:
    """A bool, or a function of `(args, ctx)`."""
    rule = choice_for(confirm, operation)
    if rule in ("default", "writes"):
        return not operation.is_read
    if isinstance(rule, bool):
        return rule
    try:
        if callable(rule):
            return with_context(rule)
    except TypeError:
        pass
    raise ConfigError('confirm is "writes", True, False, a rule of (args) or (args, ctx), or a dict of those by name')


def ask(rule: Rule, operation: Operation, url: str, args: Any, ctx: ToolContext) -> Any:
    """The rule's answer. A yes names the operation and the final URL."""
    redacted_url = _SECRET_VALUE.sub(r"\1[redacted]", url)
    summary = f"{operation.method} {redacted_url} ({operation.name})"

    def worded(answer: Any) -> Any:
        if isinstance(answer, Ask):
            return replace(answer, summary=f"{answer.summary}: {summary}" if answer.summary else summary)
        return Ask(summary) if answer is True else answer

    async def later(answer: Any) -> Any:
        return worded(await answer)

    if isinstance(rule, bool):
        return worded(rule)
    answer = rule(args, ctx.replace(metadata={**ctx.metadata, "operation": operation}))
    return later(answer) if isawaitable(answer) else worded(answer)
