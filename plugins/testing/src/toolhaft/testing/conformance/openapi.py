"""Tools generated from an OpenAPI document pass through the framework like any other."""

from __future__ import annotations

import json
from typing import Any

from toolhaft import ApprovalDecision, Executor
from toolhaft.plugins import require
from toolhaft.testing.approver import RecordingApprover
from toolhaft.testing.conformance.base import Harness
from toolhaft.testing.script import ToolUse
from toolhaft.testing.server import HttpRequest, HttpResponse, LoopbackServer

_OK = {"200": {"description": "OK"}}
_REFUND = {"type": "object", "properties": {"amount": {"type": "integer"}}, "required": ["amount"]}
_DOCUMENT = {
    "openapi": "3.0.3",
    "info": {"title": "Orders", "version": "1"},
    "components": {"schemas": {"Refund": _REFUND}},
    "paths": {
        "/orders/{order_id}": {
            "parameters": [{"name": "order_id", "in": "path", "required": True, "schema": {"type": "string"}}],
            "get": {"operationId": "get_order", "summary": "Read an order", "responses": _OK},
            "post": {
                "operationId": "refund_order",
                "summary": "Refund an order",
                "requestBody": {
                    "required": True,
                    "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Refund"}}},
                },
                "responses": _OK,
            },
        }
    },
}


def _arguments(order_id: str, amount: int = 250) -> dict[str, Any]:
    return {"order_id": order_id, "body": {"amount": amount}}


class OpenAPIChecks(Harness):
    def test_openapi_tools_are_approved_denied_and_edited(self) -> None:
        openapi = require("toolhaft.openapi", "toolhaft-openapi")
        received = []

        def service(request: HttpRequest) -> HttpResponse:
            received.append((request.method, request.path, json.loads(request.body or "null")))
            return HttpResponse.of_json({"receipt": f"R{len(received)}"})

        approver = RecordingApprover(
            ApprovalDecision.approve(), ApprovalDecision.deny("no"), ApprovalDecision.approve(_arguments("C3", 120))
        )
        turns = [ToolUse("refund_order", _arguments(order)) for order in ("A1", "B2", "C3")]
        with LoopbackServer(service) as server:
            tools = openapi.OpenAPIToolkit.from_dict(_DOCUMENT, base_url=server.url).get_tools()
            outcome = self.play([*turns, ToolUse("get_order", {"order_id": "A1"})], tools, Executor(approver))
        assert received == [
            ("POST", "/orders/A1", {"amount": 250}),
            ("POST", "/orders/C3", {"amount": 120}),
            ("GET", "/orders/A1", None),
        ]
        assert len(approver.requests) == 3
        assert outcome.kinds == [None, "denied", None, None], outcome.results
        self.assert_read(outcome.results[::3], ['{"receipt":"R1"}', '{"receipt":"R3"}'])
