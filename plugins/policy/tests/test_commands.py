import json
import sys
import textwrap
import time
from pathlib import Path

import pytest
import shop
from click.testing import CliRunner
from shop import ANN, executor_of, rule

from toolhaft import ApprovalDecision, AuditTrail, CallbackApproval
from toolhaft.cli import main

SHOP = shop.__file__
POLICY = """\
version: 1
default: deny
rules:
  - {id: support, tools: ["get_*", refund], when: "'support' in roles", then: allow}
  - {id: large, tools: refund, when: args.amount > 100, then: ask, approvals: 2, reviewers: finance}
  - {id: no-deletes, tools: "*", when: "tool.method == 'DELETE'", then: deny, reason: Agents do not delete.}
limits:
  - {id: daily, tools: refund, sum: args.amount, max: 500, per: [tenant], window: 1d}
"""
BODY = {"type": "object", "properties": {"amount": {"type": "number"}, "lines": {"$ref": "#/components/schemas/Line"}}}
API = {
    "openapi": "3.0.3",
    "info": {"title": "Shop", "version": "1"},
    "servers": [{"url": "http://127.0.0.1:9"}],
    "components": {"schemas": {"Line": {"type": "object", "properties": {"sku": {"type": "string"}}}}},
    "paths": {
        "/credits\n  - evil": {"get": {"operationId": "wipe_view", "responses": {}}},
        "/credits": {
            "post": {
                "operationId": "get_credit",
                "requestBody": {"content": {"application/json": {"schema": BODY}}},
                "responses": {},
            }
        },
    },
}


@pytest.fixture
def toolhaft(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])
    Path("p.yaml").write_text(POLICY)
    Path("api.json").write_text(json.dumps(API))
    runner = CliRunner()
    runner.mix_stderr = False  # click 8.1 mixes the two streams by default
    return lambda *arguments: runner.invoke(main, arguments, catch_exceptions=False)


def refund_of(amount):
    return json.dumps({"order_id": "A1", "amount": amount})


def test_call_and_tools_enforce_the_policy_for_the_caller(toolhaft):
    caller = ("--policy", "p.yaml", "--tenant", "acme", "--user", "ann", "--role", "support")
    assert toolhaft("call", SHOP, "refund", refund_of(5), *caller).stdout == "refunded\n"
    assert "blocked: No rule" in toolhaft("call", SHOP, "refund", refund_of(5), "--policy", "p.yaml").stderr
    assert "495 is left" in toolhaft("call", SHOP, "refund", refund_of(496), *caller).stderr
    listed = json.loads(toolhaft("tools", SHOP, "--json", *caller).stdout)
    assert {each["name"]: each["approval"] for each in listed} == {"get_order": "never", "refund": "by policy"}
    assert toolhaft("call", SHOP, "refund", refund_of(5), "--policy", "").exit_code == 1


def test_init_allows_reads_and_asks_about_writes(toolhaft):
    assert toolhaft("policy", "init", SHOP, "api.json", "-o", "new.yaml").exit_code == 0
    assert "exists" in toolhaft("policy", "init", SHOP, "-o", "new.yaml").stderr
    checked = toolhaft("policy", "check", "new.yaml", SHOP, "api.json")
    assert checked.exit_code == 0 and "warning" not in checked.stderr
    Path("calls.yaml").write_text(
        textwrap.dedent("""
        version: 1
        calls:
          - {tool: get_order, args: {order_id: A1}, prompt: Find A1, expect: allow}
          - {tool: wipe_view, expect: allow}
          - {tool: get_credit, expect: ask, rule: confirm-writes}
          - {tool: pay, expect: ask, rule: confirm-writes}
        """)
    )
    tested = toolhaft("policy", "test", "new.yaml", SHOP, "api.json", "--calls", "calls.yaml")
    assert tested.stdout == "4 of 4 calls got the expected verdict.\n", tested.stderr


@pytest.mark.parametrize(
    ("clause", "expected"),
    [
        ("tools: refnud", "p.yaml:4:20: 'refnud' names no tool; did you mean 'refund'?"),
        ("tools: [refund, pey]", "p.yaml:4:29: 'pey' names no tool"),
        ("tools: 'x*'", "'x*' names no tool"),
        ("tools: refund, when: args.amont > 1", "p.yaml:4:34: refund has no argument 'amont'; did you mean 'amount'?"),
        ("tools: refund, when: \"args['amont'] > 1\"", "refund has no argument 'amont'"),
        ("tools: refund, when: has(args.amont)", "refund has no argument 'amont'"),
        ("tools: refund, when: args.amount.cents > 1", "refund has no argument 'amount.cents'"),
        ("tools: '*', when: args.amount > 1", "get_order has no argument 'amount'"),
        ("tools: get_credit, when: args.amount > 1", "did you mean 'body.amount'?"),
        ("tools: get_credit, when: args.body.lines.skew == ''", "has no argument 'body.lines.skew'"),
        ("tools: refund, when: args.order_id == 7", "does not fit the arguments of refund"),
        ("tools: refund, remember: {at_most: [total], for: 1h}", "p.yaml:4:49: refund has no argument 'total'"),
    ],
)
def test_check_fails_on_a_rule_that_would_do_nothing(toolhaft, clause, expected):
    Path("p.yaml").write_text(f"version: 1\ndefault: allow\nrules:\n  - {{id: a, {clause}, then: ask}}")
    checked = toolhaft("policy", "check", "p.yaml", SHOP, "api.json")
    assert checked.exit_code == 1 and expected in checked.stderr


@pytest.mark.parametrize(
    ("clause", "warning"),
    [
        ("tools: '*', when: has(args.amount) && args.amount > 100.5", ""),
        ("tools: '*', when: \"'amount' in args && args['amount'] > 1\"", ""),
        ("tools: '*', when: tool.name == 'refund' && args.amount > 1 && args.note != null", ""),
        ("tools: get_credit, when: args.body.amount > 1 && args.body.lines.sku.startsWith('a') && size(args) > 0", ""),
        ("tools: [refund, 'refund_*']", "warning: 'refund_*' names no tool"),
        ("tools: '*', when: tool.method == 'delete'", "warning: the condition of a is false for each tool"),
    ],
)
def test_check_passes_a_sound_rule(toolhaft, clause, warning):
    Path("p.yaml").write_text(f"version: 1\ndefault: allow\nrules:\n  - {{id: a, {clause}, then: ask}}")
    checked = toolhaft("policy", "check", "p.yaml", SHOP, "api.json")
    assert checked.exit_code == 0 and warning in checked.stderr and ("warning" in checked.stderr) == bool(warning)


def test_check_reads_sums_and_lists_each_fault_of_the_file(toolhaft):
    assert toolhaft("policy", "check", "p.yaml").exit_code == 0
    Path("p.yaml").write_text(POLICY.replace("sum: args.amount", "sum: args.total"))
    assert "p.yaml:8:37: refund has no argument 'total'" in toolhaft("policy", "check", "p.yaml", SHOP).stderr
    Path("p.yaml").write_text(POLICY.replace("1d", "1x").replace("deny\n", "no\n"))
    lines = toolhaft("policy", "check", "p.yaml").stderr.splitlines()
    assert [line.split(": ")[0] for line in lines] == ["p.yaml:2:10", "p.yaml:8:83", "error"]


def test_explain_shows_each_rule_and_how_the_verdict_follows(toolhaft):
    command = ("policy", "explain", "p.yaml", SHOP, "refund", refund_of(250))
    assert toolhaft(*command, "--role", "support").stdout == textwrap.dedent("""\
        RULE        THEN   MATCHES  BECAUSE
        support     allow  yes      'support' in roles
        large       ask    yes      args.amount > 100
        no-deletes  deny   no       tool.method == 'DELETE'
        daily       limit  no       it needs 250, and 500 of 500 in 1d is left

        Verdict: ask. The call starts as allow, by support. It is asked about by large. \
The rule large asks when args.amount > 100. The rule large needs 2 approvals with the role finance.
        """)
    explained = json.loads(toolhaft(*command, "--json").stdout)
    assert (explained["verdict"], explained["rule"]) == ("deny", "default")
    assert explained["why"].endswith("An ask rule never opens a call that is denied.")
    assert "order_id" in toolhaft("policy", "explain", "p.yaml", SHOP, "refund", "--role", "support").stderr


def test_a_call_with_another_verdict_fails_with_its_line(toolhaft):
    Path("calls.yaml").write_text(
        textwrap.dedent("""\
        version: 1
        calls:
          - {tool: refund, args: {order_id: A1, amount: 501}, expect: limit, rule: daily}
          - {tool: refund, args: {order_id: A1, amount: 5}, roles: [], expect: allow}
          - {tool: refund, args: {}, expect: deny}
          - {tool: delete_order, args: {order_id: A1}, expect: deny, rule: default}
        """)
    )
    tested = toolhaft("policy", "test", "p.yaml", SHOP, "--calls", "calls.yaml", "--role", "support")
    assert (tested.exit_code, tested.stdout) == (1, "1 of 4 calls got the expected verdict.\n")
    assert "calls.yaml:4:5: refund: expected allow, but got deny by default." in tested.stderr
    assert "calls.yaml:5:5: refund: expected deny, but got invalid." in tested.stderr
    assert "calls.yaml:6:5: delete_order: expected deny by default, but got deny by no-deletes." in tested.stderr


def test_against_lists_the_recorded_calls_that_would_change(toolhaft):
    port, rules = (
        CallbackApproval(lambda request: ApprovalDecision.approve()),
        [rule("ask", "args.amount > 300", "refund")],
    )
    executor = executor_of("allow", port, listeners=[AuditTrail("audit.jsonl")], rules=rules)
    for amount in (5, 400, 90, 50, 5, "many"):
        executor.run_sync(shop.refund, refund_of(amount), ANN)
    executor.run_sync(shop.delete_order, {"order_id": "A1"}, ANN)
    executor.run_sync(shop.refund, refund_of(200), ANN.replace(tenant="other"))
    executor.run_sync(shop.refund, refund_of(50), ANN)
    *lines, last = Path("audit.jsonl").read_text().splitlines()
    two_days_on = json.dumps(json.loads(last) | {"time": time.time() + 200_000})
    Path("audit.jsonl").write_text("\n".join([*lines, two_days_on, '{"cut']))

    command = ("policy", "test", "p.yaml", SHOP, "--against", "audit.jsonl")
    changes = json.loads(toolhaft(*command, "--json").stdout)["changes"]
    assert [(it["arguments"].get("amount"), it["was"], it["now"], it["rule"]) for it in changes] == [
        (50, "allow", "limit", "daily"),
        (None, "allow", "deny", "no-deletes"),
        (200, "allow", "ask", "large"),
    ]
    listed = toolhaft(*command)
    assert listed.stdout.endswith("3 of 8 recorded calls would be treated differently.\n")
    assert "Left out, 1 time: a line that is not an event" in listed.stderr
    assert "is not an audit trail" in toolhaft("policy", "test", "p.yaml", SHOP, "--against", "p.yaml").stderr


def test_one_apis_address_is_not_given_to_another(toolhaft):
    Path("other.json").write_text(json.dumps(API).replace('"operationId": "', '"operationId": "other_'))
    assert toolhaft("policy", "init", "api.json", "other.json").exit_code == 0
    refused = toolhaft("policy", "init", "api.json", "other.json", "--api-url", "http://127.0.0.1:9")
    assert refused.exit_code == 2 and "fit one OpenAPI document" in refused.stderr
