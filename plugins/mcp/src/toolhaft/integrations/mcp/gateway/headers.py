"""The 2026 protocol repeats parts of a request in HTTP headers, for whatever routes it. The SDK has the rules."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from mcp.shared import inbound
from toolhaft.integrations.mcp.gateway.exchange import HeaderCheck
from toolhaft.integrations.mcp.gateway.messages import INVALID_PARAMS, INVALID_REQUEST, Message, RpcError, object_at

_HEADER_MISMATCH = -32020


def routing_headers(request: Message, schema: Any) -> dict[str, str]:
    """They are made from the request as it is sent, whose arguments a reviewer may have edited."""
    method, params = request["method"], object_at(request, "params")
    headers = {inbound.MCP_METHOD_HEADER: method}
    key = "taskId" if method.startswith("tasks/") else inbound.NAME_BEARING_METHODS.get(method, "")
    if isinstance(name := params.get(key), str):
        headers[inbound.MCP_NAME_HEADER] = inbound.encode_header_value(name)
    if schema and inbound.find_invalid_x_mcp_header(schema) is None:
        headers |= inbound.mcp_param_headers(inbound.x_mcp_header_map(schema), object_at(params, "arguments"))
    return headers


def checked(request: Message, lines: Iterable[tuple[str, str]]) -> HeaderCheck:
    """Refuse a request whose headers contradict it. Those that repeat arguments need the tool's schema, later."""
    headers = dict(lines := list(lines))
    if repeated := inbound.find_duplicated_routing_header(lines):
        raise RpcError(_HEADER_MISMATCH, f"The {repeated} header appears more than once.")
    # Which versions are served is for the server to say.
    version = headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER, "")
    _refuse(inbound.classify_inbound_request(request, headers=headers, supported_modern_versions=[version]))

    def check(schema: Any, arguments: Any) -> None:
        _refuse(inbound.validate_mcp_param_headers(schema, object_at(arguments), headers))

    return check


def _refuse(verdict: object) -> None:
    if isinstance(verdict, inbound.InboundLadderRejection):
        raise RpcError(verdict.code, verdict.message)


def status_of(reply: Any) -> int:
    """The HTTP status that an answer goes with. A handler's own complaint about its params is a 200."""
    code = object_at(reply, "error").get("code")
    if not isinstance(code, int) or code in (INVALID_PARAMS, INVALID_REQUEST):
        return 200
    return inbound.ERROR_CODE_HTTP_STATUS.get(code, 200)
