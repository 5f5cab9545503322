"""Why a request is asked, and what remembering its approval would allow."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

from toolhaft import Ask, Remember
from toolhaft.schema import MASK
from toolhaft.store import ApprovalRequest, Grant


def reasons(request: ApprovalRequest) -> dict[str, Any]:
    """The rules that ask, the provenance of the values in doubt, and the budgets as they stood."""
    asks = request.asks
    return {
        "asks": [asdict(ask) | {"missing": _missing(request, ask)} for ask in asks],
        "provenance": [
            {"argument": None, "value": None, "origin": None, **ask.details, "summary": ask.summary}
            for ask in asks
            if ask.rule == "provenance" and "kind" in ask.details
        ],
        "budgets": [budget for ask in asks for budget in ask.details.get("budgets", ())],
    }


def grant_offered(request: ApprovalRequest, arguments: Mapping[str, Any]) -> dict[str, Any] | None:
    """The grant that approving these arguments with `remember` would give."""
    if request.status != "pending" or not request.can_remember:
        return None
    rules = _rules(request.asks, arguments)
    # No secret counts as equal to another, so a grant that fixes one would cover no call.
    if any(MASK in repr(rule["equal"]) for rule in rules):
        return None
    whose = {"tool": request.tool, "tenant": request.tenant, "user": request.user}
    return whose | {"conversation": request.thread_id or request.run_id, "rules": rules}


def grant_given(grant: Grant, uses: int) -> dict[str, Any]:
    names = ("id", "tool", "tenant", "user", "conversation", "reviewer", "granted_at", "expires_at")
    return {name: getattr(grant, name) for name in names} | {"uses": uses, "rules": _rules(grant.asks, grant.arguments)}


def _missing(request: ApprovalRequest, ask: Ask) -> int:
    return request.with_details(asks=[asdict(ask)], asks_of_edit=None).approvals_missing


def _rules(asks: Sequence[Ask], arguments: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [_bounds(ask.rule, ask.remember, arguments) for ask in asks if ask.remember]


def _bounds(rule: str | None, remember: Remember, arguments: Mapping[str, Any]) -> dict[str, Any]:
    fixed = [{"path": path, "value": value} for path, value in _fixed(remember, (), arguments)]
    return {
        "rule": rule,
        "seconds": remember.seconds,
        "vary": list(remember.vary),
        "at_most": [each for each in fixed if each["path"] in remember.at_most],
        "equal": [each for each in fixed if each["path"] not in remember.at_most],
    }


def _fixed(remember: Remember, steps: tuple[str, ...], value: Any) -> Iterator[tuple[str, Any]]:
    """The parts of `value` that may not vary, split no further than the bounds name. Paths pass through lists."""
    path = ".".join(steps)
    if path in remember.vary:
        return
    has_bounds_inside = not steps or any(it.startswith(f"{path}.") for it in (*remember.vary, *remember.at_most))
    if isinstance(value, dict) and has_bounds_inside:
        for name, item in value.items():
            yield from _fixed(remember, (*steps, name), item)
    elif isinstance(value, list) and value and (has_bounds_inside or path in remember.at_most):
        for item in value:
            yield from _fixed(remember, steps, item)
    else:
        yield path, value
