from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import BaseModel, Field, SecretStr
from shop import ANN, TOOLS, delete_order, executor_of, get_order, kind, pay, refund, rule

from toolhaft import ApprovalDecision, CallbackApproval, Hidden, StoreApproval, ToolContext, ToolSpec, tool
from toolhaft.tools import DefaultConfirm

NOBODY = ToolContext()
A1 = {"order_id": "A1", "amount": 5}


def outcome(rules, spec=refund, arguments=A1, ctx=ANN, default="allow"):
    return executor_of(default, rules=rules).check_sync(spec, arguments, ctx).outcome


def matches(when, spec=refund, arguments=A1, ctx=ANN):
    """True, False, or None for a condition that counts against the call both ways."""
    allowed = outcome([rule("allow", when)], spec, arguments, ctx, "deny") == "run"
    denied = outcome([rule("deny", when)], spec, arguments, ctx) == "blocked"
    assert (outcome([rule("ask", when)], spec, arguments, ctx) == "ask") == denied
    return allowed if allowed == denied else None


def schema_tool(confirm=False):
    schema = {"type": "object", "additionalProperties": True}
    return ToolSpec.from_schema(name="post", description="Post.", schema=schema, func=lambda _: "ok", confirm=confirm)


@pytest.mark.parametrize(
    ("default", "thens", "expected"),
    [
        ("allow", "", "run"),
        ("ask", "", "ask"),
        ("deny", "", "blocked"),
        ("deny", "allow", "run"),
        ("ask", "allow", "run"),
        ("deny", "ask", "blocked"),
        ("deny", "allow ask", "ask"),
        ("allow", "allow ask deny", "blocked"),
    ],
)
def test_ask_and_deny_rules_only_tighten_in_any_order(default, thens, expected):
    rules = [rule(then) for then in thens.split()]
    assert outcome(rules, default=default) == outcome(rules[::-1], default=default) == expected


def test_a_denial_names_its_rule_and_gives_its_reason():
    executor = executor_of(rules=[rule("deny", "tool.method == 'DELETE'", id="no-deletes", reason="Agents do not.")])
    result = executor.run_sync(delete_order, {"order_id": "A1"})
    assert (kind(result), result.rule, result.error.message) == ("blocked", "no-deletes", "Agents do not.")
    assert executor.run_sync(get_order, {"order_id": "A1"}).ok
    assert executor_of("deny").run_sync(get_order, {"order_id": "A1"}).rule == "default"


def test_groups_hold_names_patterns_and_groups():
    groups = {"money": ["pay", "@refunds"], "refunds": "refund*"}
    executor = executor_of("deny", groups=groups, rules=[rule("allow", tools=["@money", "GET_*", "order"])])
    assert executor.offered(TOOLS).names == ["refund", "pay"]


@pytest.mark.parametrize(
    ("when", "expected"),
    [
        ("args.amount > 4.5 && args.amount == 5", True),
        ("args['amount'] > 100", False),
        ("args.note == null && has(args.note) && !has(args.other)", True),
        ("size(args) == 3", True),
        ("args.order_id.lowerAscii().matches('^a[0-9]$')", True),
        ("'support' in roles && user == 'ann' && tenant == 'acme'", True),
        ("tool.name == 'refund' && tool.source + tool.method + tool.path == '' && tool.tags == []", True),
        ("tool.read_only", False),
        ("args.amont > 1", None),
        ("args.note > 1", None),
        ("args.order_id > 1", None),
        ("args.order_id", None),
        ("1 / 0 == 1", None),
        ("args.amont > 1 && user == 'bob'", False),
        (" || ".join(["args.amount == 0"] * 25 + ["args.order_id == 'A1' && user == 'ann'"]), True),
    ],
)
def test_conditions(when, expected):
    assert matches(when) is expected


@pytest.mark.parametrize("when", ["user == 'bob'", "user != 'bob'", "tenant == ''", "!(tenant in ['a'])"])
@pytest.mark.parametrize("unset", [None, "", "bob\0"])
def test_an_unset_tenant_or_user_counts_against_the_call(when, unset):
    assert matches(when, ctx=ToolContext(tenant=unset, user=unset)) is None


def test_numbered_users_are_text_and_no_roles_is_an_empty_list():
    assert matches("user == '42' && tenant == '0' && roles == []", ctx=ToolContext(tenant=0, user=42)) is True
    assert matches("'admin' in roles", ctx=ToolContext(roles=["admin\0istrator"])) is False


@pytest.mark.parametrize(
    ("amount", "expected"), [("100", False), ("100.01", True), (99, False), ("100.000000000000000000001", True)]
)
def test_a_decimal_is_a_number(amount, expected):
    assert matches("args.amount > 100", pay, {"amount": amount}) is expected


def test_a_decimal_is_found_under_an_alias_and_text_that_looks_like_one_stays_text():
    class Line(BaseModel):
        unit_price: Decimal = Field(alias="unitPrice")
        code: int | str

    @tool
    def order(lines: list[Line]) -> None:
        """Order."""

    when = "args.lines.all(line, line.unitPrice > 1 && line.code == '007')"
    assert matches(when, order, {"lines": [{"unitPrice": "1.50", "code": "007"}]}) is True


@pytest.mark.parametrize(
    ("when", "arguments", "expected"),
    [
        ("args.path.endsWith('.txt')", {"path": "a.txt\0.sh"}, None),
        ("args.body.exists(key, key == 'a')", {"body": {"a\0b": 1}}, None),
        ("args.body.n > 1", {"body": {"n": 2, "text": "\0"}}, True),
        ("args.n > 100", {"n": 10**30}, True),
        ("args.n > 100", {"n": -(10**30)}, False),
        ("args.n > 100", {"n": "101"}, None),
        ("args.body.n > 1", {"body": [1]}, None),
        ("has(args.body) && args.body.n > 1", {}, False),
        ("args.price * args.count > 2.9", {"price": 1.5, "count": 2}, True),
        ("args.items.all(item, item > 0)", {"items": [1] * 20_000}, None),
    ],
)
def test_values_that_cel_would_misread(when, arguments, expected):
    assert matches(when, schema_tool(), arguments) is expected


def test_nan_and_masked_secrets_count_against_the_call():
    @tool
    def sign_in(password: SecretStr) -> None:
        """Sign in."""

    assert matches("args.password != 'admin'", sign_in, {"password": "admin"}) is None
    assert outcome([rule("deny", "args.amount > 100")], arguments=A1 | {"amount": "nan"}) == "blocked"


def test_conditions_see_defaults_and_bound_values():
    bound = refund.spec.replace(bind={"amount": Hidden(lambda ctx: 500)})
    assert matches("args.amount == 500", bound, {"order_id": "A1"}) is True
    assert matches("args.quantity == 1", pay, {}) is True


def test_conditions_see_a_schemas_defaults_too():
    line = {"type": "object", "properties": {"n": {"type": "integer", "default": 5}}}
    properties = {"x-force": {"default": True}, "note": {"type": "string"}, "lines": {"type": "array", "items": line}}
    spec = ToolSpec.from_schema(name="post", description="Post.", schema={"properties": properties}, func=lambda _: "")
    when = "args['x-force'] && !has(args.note) && args.lines.map(line, line.n) == [5, 1]"
    assert matches(when, spec, {"lines": [{}, {"n": 1}]}) is True


def test_only_an_allow_rule_lifts_a_default_confirm_and_nothing_lifts_a_chosen_one():
    assert outcome([], schema_tool(DefaultConfirm())) == "ask"
    assert outcome([rule("allow")], schema_tool(DefaultConfirm())) == "run"
    assert outcome([rule("allow")], schema_tool(True)) == "ask"


@pytest.mark.parametrize(
    ("rules", "ctx", "is_offered"),
    [
        ([rule("allow", "'support' in roles")], ANN, True),
        ([rule("allow", "'support' in roles")], NOBODY, False),
        ([rule("allow", "args.amount < 5")], ANN, True),
        ([rule("allow", "args.amount < 5 && 'finance' in roles")], ANN, False),
        ([rule("allow", "user == 'ann'")], NOBODY, False),
        ([rule("ask")], ANN, False),
        ([rule("allow"), rule("ask")], ANN, True),
        ([rule("allow"), rule("deny", "args.amount > 5")], ANN, True),
        ([rule("allow"), rule("deny", "!has(args.note)")], ANN, True),
        ([rule("allow"), rule("deny", "args.amount > 5 || user == 'ann'")], ANN, False),
        ([rule("allow"), rule("deny", "user == 'bob'")], NOBODY, False),
    ],
)
def test_a_tool_is_left_out_only_if_it_is_denied_whatever_the_arguments(rules, ctx, is_offered):
    assert executor_of("deny", rules=rules).offered([refund], ctx).names == ["refund"] * is_offered


def test_only_tools_that_a_rule_can_ask_about_may_ask():
    executor = executor_of("ask", rules=[rule("allow"), rule("ask", "tool.method == 'DELETE' && user != 'root'")])
    assert [spec.spec.name for spec in TOOLS if executor.may_ask(spec)] == ["delete_order"]


def test_each_matching_rule_has_its_approvers(tmp_path):
    rules = [
        rule("ask", "args.amount > 100", id="large", reviewers="support"),
        rule("ask", "args.amount > 10000", id="huge", approvals=2, reviewers=["finance"]),
    ]
    executor = executor_of(port=StoreApproval(tmp_path / "store.db", wait=0), rules=rules)
    request = executor.run_sync(refund, A1 | {"amount": 20_000}, ANN).request
    assert request.rule == "large, huge"
    assert "args.amount > 10000" in request.summary
    for name, role in (("f1", "finance"), ("f2", "finance"), ("s1", "support")):
        assert kind(executor.resume_sync(TOOLS, request.id)) == "pending"
        executor.store.decide(request.id, ApprovalDecision.approve(reviewer=name, roles=[role]))
    assert executor.resume_sync(TOOLS, request.id).ok


@pytest.mark.parametrize("confirm", [False, DefaultConfirm()])
def test_a_grant_covers_like_calls_within_its_bounds(tmp_path, confirm):
    asked = []

    def review(request):
        asked.append(request.arguments["amount"])
        return ApprovalDecision.approve(reviewer="m1", remember=True)

    remember = {"vary": ["order_id"], "at_most": ["amount"], "for": "8h"}
    rules = [rule("allow"), rule("ask", "args.amount > 100", remember=remember)]
    executor = executor_of("deny", CallbackApproval(review), tmp_path / "store.db", rules=rules)
    for order_id, amount in (("A1", 300), ("A2", 200), ("A3", 301)):
        assert executor.run_sync(schema_tool(confirm), {"order_id": order_id, "amount": amount}, ANN).ok
    assert asked == [300, 301]


_TOOLS = st.sampled_from(["*", "refund", "get_*", ["pay", "delete_order"]])
_WHEN = st.sampled_from(
    [None, "args.amount > 100", "args.amount <= 5", "'support' in roles", "user != 'ann'", "tool.method == 'DELETE'"]
)
_CALLS = [
    *((spec, A1 | {"amount": amount}) for spec in (refund, schema_tool(DefaultConfirm())) for amount in (-1, 5, 500)),
    (pay, {}),
    (get_order, {"order_id": "A1"}),
    (delete_order, {"order_id": "A1"}),
]
_LIMITS = st.fixed_dictionaries(
    {"tools": _TOOLS, "max": st.sampled_from([0, 1, 100]), "window": st.just("1h")},
    optional={"sum": st.just("args.amount"), "then": st.just("ask")},
)


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    default=st.sampled_from(["allow", "ask", "deny"]),
    rules=st.lists(st.builds(rule, st.sampled_from(["allow", "ask", "deny"]), _WHEN, _TOOLS), max_size=4),
    limits=st.lists(_LIMITS, max_size=1),
    added=st.builds(rule, st.sampled_from(["ask", "deny"]), _WHEN, _TOOLS) | _LIMITS,
    place=st.integers(0, 4),
    ctx=st.sampled_from([ANN, NOBODY]),
)
def test_adding_an_ask_rule_a_deny_rule_or_a_limit_loosens_nothing(default, rules, limits, added, place, ctx):
    def judged(clauses):
        named = [{**clause, "id": f"c{number}"} for number, clause in enumerate(clauses)]
        sections = {"rules": [it for it in named if "max" not in it], "limits": [it for it in named if "max" in it]}
        executor = executor_of(default, **sections)
        verdicts = [executor.check_sync(spec, arguments, ctx).outcome for spec, arguments in _CALLS]
        for (spec, _), verdict in zip(_CALLS, verdicts, strict=True):
            assert verdict == "blocked" or executor.offered([spec], ctx)
        return list(map(["run", "ask", "blocked"].index, verdicts))

    before, after = judged([*rules, *limits]), judged([*rules[:place], added, *rules[place:], *limits])
    assert all(new >= old for new, old in zip(after, before, strict=True))
