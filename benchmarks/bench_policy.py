"""A whole call under a policy file, beside one decision of opa-eval, cedarpy and Microsoft's governance toolkit.

Each engine gets the same rules: for each tool, one that allows a role and one that denies a large amount. The peers
have theirs parsed ahead of time, and each must give the right answer to three calls before it is timed.
"""

import json
import os
import tempfile
import time
import warnings
from collections.abc import Callable
from itertools import cycle
from pathlib import Path
from typing import Any

from harness import Table, at_most, faster, medians

from toolhaft import Executor, ToolContext, open_store, tool
from toolhaft.policy import load_policy

# Before any peer is imported.
os.environ.update(OTEL_SDK_DISABLED="true")
warnings.filterwarnings("ignore", "agentmesh-platform is deprecated")

Decide = Callable[[str, int], bool]
"""Whether a caller with this role may call the middle tool with this amount."""

ARGUMENTS = {"order_id": "A1", "amount": 50}
CALLER = ToolContext(tenant="acme", user="u1", roles=["support"])


def refund(order_id: str, amount: int) -> str:
    """Refund an order."""
    return "refunded"


def names(rules: int) -> tuple[list[str], str]:
    tools = [f"tool_{number}" for number in range(rules // 2)]
    return tools, tools[len(tools) // 2]


def executor_with(rules: int, store: Any = None, **sections: Any) -> Executor:
    written = [
        {"id": f"{then}-{name}", "tools": name, "when": when, "then": then}
        for name in names(rules)[0]
        for then, when in (("allow", "'support' in roles"), ("deny", "args.amount > 100"))
    ]
    return Executor(
        store=store, policies=[load_policy({"version": 1, "default": "deny", "rules": written, **sections})]
    )


def toolhaft(rules: int) -> Decide:
    executor, spec = executor_with(rules), tool(name=names(rules)[1])(refund)

    def decide(role: str, amount: int) -> bool:
        ctx = ToolContext(tenant="acme", user="u1", roles=[role])
        return executor.run_sync(spec, {"order_id": "A1", "amount": amount}, ctx).ok

    return decide


def opa(rules: int) -> Decide:
    import opa_eval

    tools, called = names(rules)
    lines = ["package shop", "import rego.v1", "default allow := false", "allow if { permitted; not denied }"]
    lines += [f'permitted if {{ input.tool == "{name}"; "support" in input.roles }}' for name in tools]
    lines += [f'denied if {{ input.tool == "{name}"; input.args.amount > 100 }}' for name in tools]
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "shop.rego")).write_text("\n".join(lines))
        engine = opa_eval.OpaEval(str(path), query="data.shop.allow")
    return lambda role, amount: engine.evaluate_parsed(
        json.dumps({"tool": called, "roles": [role], "args": {"order_id": "A1", "amount": amount}})
    )


def cedar(rules: int) -> Decide:
    import cedarpy

    tools, called = names(rules)
    effects = (("permit", 'context.roles.contains("support")'), ("forbid", "context.amount > 100"))
    policies = cedarpy.PolicySet.from_str(
        "\n".join(
            f'{effect}(principal, action == Action::"{name}", resource) when {{ {when} }};'
            for name in tools
            for effect, when in effects
        )
    )
    entities = cedarpy.Entities.from_json_str("[]")
    request = {"principal": 'User::"u1"', "action": f'Action::"{called}"', "resource": 'Order::"A1"'}
    return lambda role, amount: (
        cedarpy.is_authorized({**request, "context": {"roles": [role], "amount": amount}}, policies, entities).allowed
    )


def governance_toolkit(rules: int) -> Decide:
    from agentmesh.governance.policy import Policy, PolicyEngine, PolicyRule

    tools, called = names(rules)
    written = [
        PolicyRule(name=f"{action}-{name}", condition=f"tool == '{name}' and {when}", action=action)
        for name in tools
        for action, when in (("allow", "user.role == 'support'"), ("deny", "args.amount > 100"))
    ]
    engine = PolicyEngine("deny_overrides")
    engine.load_policy(Policy(name="shop", agents=["*"], rules=written, default_action="deny"))
    return lambda role, amount: (
        engine.evaluate("did:shop", {"tool": called, "user": {"role": role}, "args": {"amount": amount}}).allowed
    )


def checked(decide: Decide) -> Callable[[], object]:
    assert [decide("support", 50), decide("support", 500), decide("guest", 50)] == [True, False, False]
    amounts = cycle(range(100))
    return lambda: decide("support", next(amounts))


def decisions(table: Table) -> None:
    peers = {"opa-eval": opa, "cedarpy": cedar, "agent-governance-toolkit": governance_toolkit}
    for rules in (10, 200):
        ours, *theirs = medians(*(checked(make(rules)) for make in (toolhaft, *peers.values())), calls=200)
        for name, peer in zip(peers, theirs, strict=True):
            target = faster(5) if rules == 200 and peer == min(theirs) else None
            table.row(f"whole call, {rules} rules", ours, peer, f"{name}, decision alone", target)
    many, few = medians(checked(toolhaft(200)), checked(toolhaft(10)), calls=2000)
    table.row("whole call, 200 rules", many, few, "with 10 rules", at_most(1.2))
    spec, ruled, bare = tool(name="tool_0")(refund), executor_with(200), Executor()
    with_rules, without = medians(
        *(lambda it=it: it.run_sync(spec, ARGUMENTS, CALLER) for it in (ruled, bare)), calls=2000
    )
    table.row("whole call, 200 rules", with_rules, without, "with no policy")


def limits(table: Table, folder: Path) -> None:
    """On the wall clock, since most of a commit is spent waiting for the disk."""
    spec = tool(name="tool_0")(refund)

    def limited(name: str, count: int, held: int) -> Callable[[], object]:
        limit = {"tools": "*", "sum": "args.amount", "max": 10**12, "per": ["tenant"], "window": "1d"}
        executor = executor_with(10, folder / name, limits=[{"id": str(number), **limit} for number in range(count)])
        executor.store.database.query("PRAGMA synchronous=OFF", ())
        assert all(executor.run_sync(spec, ARGUMENTS, CALLER).ok for _ in range(held))
        executor.store.database.query("PRAGMA synchronous=FULL", ())
        return lambda: executor.run_sync(spec, ARGUMENTS, CALLER)

    records = open_store(folder / "bare.db").tables("benchmark", ["CREATE TABLE commits (n INTEGER)"])
    contenders = (limited("few.db", 1, 1), limited("many.db", 1, 50_000), limited("three.db", 3, 1))
    few, many, three, commit = medians(
        *contenders, lambda: records.write("INSERT INTO commits VALUES (1)", ()), calls=30, clock=time.perf_counter
    )
    table.row("call with one limit", few, commit, "one bare commit")
    table.row("call with three limits", three, commit, "one bare commit")
    table.row("call with 50,000 in its window", many, few, "with a new window", at_most(1.2))


def returning(value: Any) -> Any:
    @tool
    def tool_0(order_id: str, amount: int) -> Any:
        """Give the value."""
        return value

    return tool_0


def redaction(table: Table) -> None:
    executor = executor_with(10, redact={"fields": ["date_of_birth"], "detect": ["email", "card", "iban", "phone"]})
    order = {"id": "ORD-1042", "placed": "2026-01-15T10:30:00Z", "total": 99.95, "note": "Leave it at the back door."}
    person = {"email": "ann@example.org", "date_of_birth": "1990-04-17", "note": "Call +44 20 7946 0958 first."}
    for work, rows in (("100 orders", [order] * 100), ("100 people", [person] * 100)):
        spec = returning(rows)
        assert executor.run_sync(spec, ARGUMENTS, CALLER).ok
        (ours,) = medians(lambda spec=spec: executor.run_sync(spec, ARGUMENTS, CALLER), calls=5)
        table.row(f"call that redacts {work}", ours)


if __name__ == "__main__":
    with Table("Policy file") as table, tempfile.TemporaryDirectory() as scratch:
        decisions(table)
        limits(table, Path(scratch))
        redaction(table)
