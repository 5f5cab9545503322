import copy

import pytest
from support import INTEGER, STRING, STRINGS, call, document, obj, operation, param, refused, sent, tools_of

from toolhaft import ApprovalDecision, Ask, CallbackApproval, ConfigError, Executor, load_tools
from toolhaft.openapi import GenericOpenAPIToolkit, OpenAPIToolkit

GENERIC = [
    "GET",
    "POST",
    "PUT",
    "PATCH",
    "DELETE",
    "search_operations",
    "describe_operation",
    "list_operations",
    "list_tags",
]
ID = param("id", "path", INTEGER)
LISTING = [
    param("limit", schema={"type": "integer", "maximum": 50}),
    param("tag", schema=STRINGS),
    param("X-Trace", "header"),
]
SHOP = document(
    {
        "/orders": {
            "get": operation(
                "listOrders",
                LISTING,
                tags=["orders"],
                summary="List orders",
                description="<p>Newest first.</p> " + "More. " * 400,
            ),
            "post": operation("addOrder", body=obj(["amount"], amount=INTEGER, note=STRING), tags=["orders"]),
        },
        "/orders/{id}": {
            "get": operation("getOrder", [ID], tags=["orders"]),
            "delete": operation("deleteOrder", [ID], tags=["orders"]),
            "head": operation("hasOrder", [ID]),
        },
        "/users/{name}": {"get": operation("getUser", tags=["users"]), "put": operation("putUser")},
        "/users/{name}#avatar": {"put": operation("putAvatar", [param("size")])},
        "/users/{name}.csv": {"get": operation("getUserCsv")},
        "/users/export": {"get": operation("exportUsers", tags=["admin"])},
    }
)


def chosen(**selection):
    return OpenAPIToolkit.from_dict(SHOP).get_tools(**selection).names


def test_selection():
    assert chosen(tags=["orders"], methods="get") == ["listOrders", "getOrder"]
    assert chosen(names=["GET /users/export", "addOrder"]) == ["addOrder", "exportUsers"]
    assert chosen(where=lambda each: each.method == "HEAD") == ["hasOrder"]
    assert chosen(tags=["users", "admin"], exclude_tags=["admin"]) == ["getUser"]
    assert chosen(names=[]) == []


def test_all_reads_and_two_writes_of_a_document_without_tags():
    paths = {f"/{name}": {"get": operation(f"get{name}"), "post": operation(f"post{name}")} for name in "ABC"}
    tools = load_tools(document(paths), methods=["GET"], also=["postA", "POST /C"])
    assert tools.names == ["getA", "postA", "getB", "getC", "postC"]


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"exclude": ["deleteOrders"]}, "nearest: deleteOrder"),
        ({"exclude_tags": ["Admin"]}, "nearest: admin"),
        ({"methods": ["GTE"]}, "GTE"),
        ({"exclud": ["addOrder"]}, "unknown option"),
        ({"confirm": "reads"}, "confirm is"),
        ({"confirm": None}, "confirm is"),
        ({"confirm": {"addOrders": False}}, "confirm: the document has no"),
        ({"description_mode": "short"}, "description_mode"),
        ({"provider": "token"}, "provider"),
    ],
)
def test_a_mistaken_option_is_an_error(options, problem):
    with pytest.raises(ConfigError, match=problem):
        OpenAPIToolkit.from_dict(SHOP, **options)


def test_descriptions_and_metadata():
    def described(**options):
        return OpenAPIToolkit.from_dict(SHOP, **options).get_tool("listOrders").description

    full, compact = described(), described(description_mode="compact")
    assert full.startswith("List orders. Newest first. More.") and full.endswith("\nGET /orders")
    assert len(compact) < 300 < len(full) <= 1024 and described(description_mode="minimal") == "List orders"
    assert described(tool_description_overrides={"GET /orders": "Mine"}) == "Mine"
    assert described(description_builder=lambda each: each.path) == "/orders"
    metadata = load_tools(SHOP)["getOrder"].metadata
    operation = {"method": "GET", "path": "/orders/{id}", "operation_id": "getOrder", "tags": ["orders"]}
    assert metadata == {"source": "openapi", **operation, "read_only": True}


def test_the_three_modes():
    kit = GenericOpenAPIToolkit.from_dict(SHOP)
    assert kit.get_tools().names == GENERIC
    assert kit.get_tools("hybrid").names == GENERIC + kit.get_tools("typed").names
    assert kit.get_tools("hybrid", typed_tags=["users"], typed_operations=["addOrder"]).names[9:] == [
        "addOrder",
        "getUser",
    ]
    clash = document({"/tags": {"get": operation("list_tags")}})
    assert load_tools(clash, mode="hybrid").names[9:] == ["list_tags_"]


@pytest.mark.parametrize(
    ("mode", "name", "arguments"),
    [("typed", "deleteOrder", {"id": 1}), ("generic", "DELETE", {"endpoint": "/orders/1"})],
)
def test_a_write_needs_approval_and_the_reviewer_sees_where_it_goes(server, mode, name, arguments):
    spec, asked = tools_of(server, SHOP, mode)[name], []
    assert Executor().run_sync(spec, arguments).error.kind == "denied" and server.seen == []
    assert call(spec, arguments, asked).ok
    assert [each.summary for each in asked] == [f"DELETE {server.url}/orders/1 (deleteOrder)"]
    assert Executor().run_sync(tools_of(server, SHOP, mode, confirm=False)[name], arguments).ok


def test_reads_need_approval_only_on_request(server):
    assert [each.name for each in tools_of(server, SHOP) if each.confirm] == [
        "addOrder",
        "deleteOrder",
        "putUser",
        "putAvatar",
    ]
    generic = tools_of(server, SHOP, "generic", confirm={"exportUsers": True})["GET"]
    assert Executor().run_sync(generic, {"endpoint": "/users/export"}).error.kind == "denied"
    assert Executor().run_sync(generic, {"endpoint": "/users/ann"}).ok


async def large(args, ctx):
    return ctx.metadata["operation"].name == "addOrder" and args.body.amount > 100 and Ask("Large")


@pytest.mark.parametrize("confirm", [large, {"addOrder": lambda args: args.body.amount > 100}])
@pytest.mark.parametrize(("name", "where"), [("addOrder", {}), ("POST", {"endpoint": "/orders"})])
def test_one_rule_serves_typed_and_generic_calls(server, confirm, name, where):
    spec, asked = tools_of(server, SHOP, "hybrid", confirm=confirm)[name], []
    assert all(call(spec, {**where, "body": {"amount": amount}}, asked).ok for amount in (5, 500))
    assert [each.arguments["body"] for each in asked] == [{"amount": 500}] and "/orders (addOrder)" in asked[0].summary


def test_an_edit_of_a_generic_call_cannot_reach_another_operation(server):
    spec = tools_of(server, SHOP, "generic", exclude=["putAvatar"])["PUT"]
    for edit in ({"name": "bob"}, {"endpoint": "/users/bob#avatar"}):
        decision = ApprovalDecision.approve(edit)
        Executor(CallbackApproval(lambda request, decision=decision: decision)).run_sync(
            spec, {"endpoint": "/users/ann"}
        )
    assert [each.target for each in server.seen] == ["/users/bob"]


@pytest.mark.parametrize(
    ("method", "arguments", "target", "name"),
    [
        ("GET", {"endpoint": "/users/export"}, "/v1/users/export", "exportUsers"),
        ("GET", {"endpoint": "users/a%2Fb/"}, "/v1/users/a%2Fb", "getUser"),
        ("GET", {"endpoint": "/v1/users/ann.csv"}, "/v1/users/ann.csv", "getUserCsv"),
        ("GET", {"endpoint": "/orders/{id}", "params": {"id": 7}}, "/v1/orders/7", "getOrder"),
        ("GET", {"endpoint": "SERVER/v1/orders/7"}, "/v1/orders/7", "getOrder"),
        (
            "GET",
            {"endpoint": "/orders?tag=a&limit=5", "headers": {"x-trace": "t"}},
            "/v1/orders?limit=5&tag=a",
            "listOrders",
        ),
        ("PUT", {"endpoint": "/users/ann"}, "/v1/users/ann", "putUser"),
        ("PUT", {"endpoint": "/users/ann#avatar", "params": {"size": "s"}}, "/v1/users/ann?size=s", "putAvatar"),
    ],
)
def test_a_generic_call_resolves_to_one_operation(server, method, arguments, target, name):
    spec = OpenAPIToolkit.from_dict(SHOP, base_url=f"{server.url}/v1", confirm=True).get_tools("generic")[method]
    asked = []
    request = sent(
        server, spec, {**arguments, "endpoint": arguments["endpoint"].replace("SERVER", server.url)}, asked=asked
    )
    assert (request.target, asked[0].summary) == (target, f"{method} {server.url}{target} ({name})")


@pytest.mark.parametrize(
    ("method", "arguments", "problem"),
    [
        ("GET", {"endpoint": "/users/export"}, "no available operation"),
        ("GET", {"endpoint": "/users/%65xport"}, "no available operation"),
        ("GET", {"endpoint": "/users/{name}", "params": {"name": "export"}}, "another operation"),
        ("GET", {"endpoint": "/users/../orders"}, "no available operation"),
        ("GET", {"endpoint": "/users/%2e%2e"}, "segment"),
        ("GET", {"endpoint": "ELSEWHERE/orders"}, "no available operation"),
        ("DELETE", {"endpoint": "/orders"}, "no available operation"),
        ("DELETE", {"endpoint": "/orders/abc"}, "endpoint.id"),
        ("GET", {"endpoint": "/orders?admin=1"}, "params.admin: not declared"),
        ("GET", {"endpoint": "/orders", "params": {"limit": 51}}, "params.limit"),
        ("GET", {"endpoint": "/orders?limit=1", "params": {"limit": 2}}, "twice"),
        ("GET", {"endpoint": "/orders", "headers": {"Authorization": "x"}}, "headers.Authorization: not declared"),
        ("GET", {"endpoint": "/orders", "body": {"a": 1}}, "takes no body"),
        ("POST", {"endpoint": "/orders", "body": {"note": "x"}}, "body.amount"),
    ],
)
def test_a_generic_call_is_refused_before_approval(server, elsewhere, method, arguments, problem):
    spec = tools_of(server, SHOP, "generic", exclude_tags=["admin"], confirm=True)[method]
    assert problem in refused(
        server, spec, {**arguments, "endpoint": arguments["endpoint"].replace("ELSEWHERE", elsewhere.url)}
    )
    assert elsewhere.seen == []


def test_discovery_shows_only_what_can_be_called(server):
    tools = OpenAPIToolkit.from_dict(SHOP).get_tools("generic", exclude_tags=["admin"])
    assert call(tools["list_tags"]).value == {"orders": 4, "users": 1}
    page = call(tools["list_operations"], {"tag": "Orders", "limit": 3}).value
    assert (page["total"], page["next_offset"], page["operations"][0]["summary"]) == (4, 3, "List orders")
    assert "exportUsers" not in call(tools["search_operations"], {"query": "export users"}).text
    assert "no such operation" in refused(server, tools["describe_operation"], {"operation_id": "exportUsers"})
    about = call(tools["describe_operation"], {"operation_id": "listOrders"}).value
    assert (list(about["arguments"]["properties"]), about["headers"]) == (["limit", "tag", "X-Trace"], ["X-Trace"])


def test_an_empty_body_is_dropped_where_none_is_taken(server):
    assert sent(server, tools_of(server, SHOP, "generic")["GET"], {"endpoint": "/orders", "body": {}}).body == b""


@pytest.mark.parametrize(("name", "arguments"), [("op", {"id": "7"}), ("PUT", {"endpoint": "/a/7"})])
def test_a_deep_copy_of_a_tool_makes_the_same_call(server, name, arguments):
    tools, asked = (
        tools_of(server, document({"/a/{id}": {"put": operation("op", [param("id", "path")])}}), "hybrid"),
        [],
    )
    assert call(copy.deepcopy(tools[name]), arguments, asked).ok
    assert (server.last.target, len(asked)) == ("/a/7", 1)
