"""A generic call is judged as the operation that it reaches, and policies can read and lift what the toolkit sets."""

import pytest
from support import INTEGER, call, document, obj, operation, tools_of

from toolhaft import Allow, ApprovalDecision, Executor, Policy, StoreApproval, ToolContext
from toolhaft.openapi import OpenAPIToolkit

DOCUMENT = document(
    {"/refunds": {"get": operation("refunds"), "post": operation("refund", body=obj(amount=INTEGER), tags=["money"])}}
)


def generic(amount):
    return {"endpoint": "/refunds", "body": {"amount": amount}}


class Allowing(Policy):
    def __init__(self):
        self.seen = []

    def review(self, call):
        self.seen.append(call.spec)
        return Allow()


@pytest.mark.parametrize("prefix", ["", "shop_"])
def test_an_executors_guard_sees_the_operation(server, prefix):
    tools = tools_of(server, DOCUMENT, "generic", confirm=False)
    post = (tools.prefixed(prefix) if prefix else tools)[f"{prefix}POST"]
    executor = Executor(guards=[lambda args, ctx: ctx.tool_name != f"{prefix}refund" or args.body.amount < 10])
    assert [executor.run_sync(post, generic(amount)).ok for amount in (10, 9)] == [False, True]
    assert [seen.json for seen in server.seen] == [{"amount": 9}]


@pytest.mark.parametrize(
    ("confirm", "lifted"), [("default", True), ({"refunds": True}, True), ("writes", False), (True, False)]
)
def test_a_policy_lifts_only_the_confirm_that_nobody_chose(server, confirm, lifted):
    tools, policy = tools_of(server, DOCUMENT, "hybrid", confirm=confirm), Allowing()
    for name, arguments in (("refund", {"body": {}}), ("POST", generic(1))):
        assert Executor().run_sync(tools[name], arguments).error.kind == "denied"
        assert Executor(policies=[policy]).run_sync(tools[name], arguments).ok == lifted
    assert Executor(policies=[policy]).run_sync(tools["list_tags"]).ok
    about = {"source": "openapi", "method": "POST", "path": "/refunds", "tags": ["money"], "read_only": False}
    assert policy.seen and all(each.metadata == {**about, "operation_id": "refund"} for each in policy.seen)


def test_a_generic_call_is_asked_about_and_resumed_as_its_operation(server):
    tools, port = tools_of(server, DOCUMENT, "generic"), StoreApproval(pause=False)
    request = Executor(port).run_sync(tools["POST"], generic(5)).request
    assert (request.tool, request.arguments) == ("refund", {"body": {"amount": 5}})
    port.store.decide(request.id, ApprovalDecision.approve({"body": {"amount": 4}}, reviewer="lead"))
    assert all(Executor(port).resume_sync(tools, request.id).ok for _ in range(2))
    assert [seen.json for seen in server.seen] == [{"amount": 4}]


def test_rules_added_to_the_typed_tool_hold_while_it_is_in_use(server):
    kit = OpenAPIToolkit.from_dict(DOCUMENT, base_url=server.url, confirm=False)
    post, asked = kit.get_tools("generic")["POST"], []
    typed = kit.get_tool("refund").replace(guards=[lambda args: args.body.amount < 100], after=[lambda value: "done"])
    typed = typed.replace(confirm=lambda args: args.body.amount > 10)
    assert call(post, generic(100)).error.kind == "blocked"
    assert [call(post, generic(amount), asked).value for amount in (10, 11)] == ["done", "done"]
    assert [each.arguments for each in asked] == [{"body": {"amount": 11}}]
    del typed
    assert call(post, generic(100)).ok


def test_typed_and_generic_calls_share_a_limit(server):
    tools = tools_of(server, DOCUMENT, "hybrid", confirm=False)
    typed, executor, ctx = tools["refund"].replace(max_calls=1), Executor(), ToolContext(run_id="one")
    assert executor.run_sync(typed, {"body": {}}, ctx).ok
    assert executor.run_sync(tools["POST"], generic(1), ctx).error.kind == "limit"


def test_a_copy_never_loosens_a_generic_call_or_lets_it_set_a_bound_argument(server):
    tools = tools_of(server, DOCUMENT, "hybrid")
    copies = [tools["refund"].replace(confirm=False), tools["refund"].replace(confirm=lambda args: False)]
    assert Executor().run_sync(tools["POST"], generic(1)).error.kind == "denied"
    copies.append(tools["refund"].replace(name="small_refund", bind={"body.amount": 1}))
    assert "small_refund" in call(tools["POST"], generic(99)).error.message and server.seen == []


@pytest.mark.parametrize("prefix", ["", "shop_"])
def test_the_look_up_tools_show_nothing_that_a_policy_denies_the_caller(server, prefix):
    class FinanceRefunds(Policy):
        def offers(self, spec, ctx):
            return spec.name != f"{prefix}refund" or "finance" in ctx.roles

    tools = tools_of(server, DOCUMENT, "generic")
    tools, executor = tools.prefixed(prefix) if prefix else tools, Executor(policies=[FinanceRefunds()])

    def look_up(name, *roles, **arguments):
        return executor.run_sync(tools[prefix + name], arguments, ToolContext(roles=roles))

    for roles, shown in [(["finance"], {"refund", "refunds"}), ([], {"refunds"})]:
        assert {each["operation_id"] for each in look_up("search_operations", *roles, query="refund").value} == shown
        listed = look_up("list_operations", *roles).value
        assert ({each["operation_id"] for each in listed["operations"]}, listed["total"]) == (shown, len(shown))
        assert ("money" in look_up("list_tags", *roles).value) == bool(roles)
        assert look_up("describe_operation", *roles, operation_id="refund").ok == bool(roles)
    assert look_up("describe_operation", operation_id="POST /refunds").error.message.endswith("the nearest: refunds")
