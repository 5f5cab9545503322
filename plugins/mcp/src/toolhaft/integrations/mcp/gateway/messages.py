"""JSON-RPC messages as plain data.

Each message is written again from what was read, so its receiver cannot find in it a second key that we did not see.
"""

from __future__ import annotations

import json
import re
from contextlib import suppress
from typing import Any, TypeAlias

from pydantic_core import from_json, to_json

Message: TypeAlias = dict[str, Any]
Answer: TypeAlias = dict[str, Any]
"""The body of a response: `{"result": ...}` or `{"error": ...}`."""
Id: TypeAlias = str | int

MAX_FROM_CLIENT = 16 * 1024 * 1024
MAX_FROM_SERVER = 64 * 1024 * 1024

PARSE_ERROR = -32700
INVALID_REQUEST = -32600
METHOD_NOT_FOUND = -32601
INVALID_PARAMS = -32602
INTERNAL_ERROR = -32603

RESERVED = "io.modelcontextprotocol/"
"""The prefix of the keys in `_meta` that the protocol itself defines."""
VERSION_KEY = RESERVED + "protocolVersion"
SUBSCRIPTION_KEY = RESERVED + "subscriptionId"
FIRST_STATELESS_VERSION = "2026-07-28"
"""From this version there is no handshake and no session, and a server asks by answering `input_required`."""

_ID = rb'"id"\s*:\s*(-?\d{1,30}|"[\w.:-]{1,200}")'
_FIRST_ID = re.compile(rb"\s*\{[^{\[]*?" + _ID)
_LAST_ID = re.compile(_ID + rb"[^{}\[\]]*\}\s*\Z")
EDGE = 400
"""How many bytes at each end of a message `id_at_edge` needs."""
# JSON allows these in a string, but Node's readline and Python's splitlines would end the message there.
_LINE_BREAKS = {each.encode(): b"\\u%04x" % ord(each) for each in "\x85\u2028\u2029"}


class RpcError(Exception):
    """Refuses a request with a protocol error."""

    def __init__(self, code: int, text: str) -> None:
        super().__init__(text)
        self.answer: Answer = {"error": {"code": code, "message": text}}


class Unanswered(RpcError):
    """The server gave no answer. Unless `was_sent` is false, it may have acted on the request."""

    def __init__(self, text: str, *, was_sent: bool = True) -> None:
        super().__init__(INTERNAL_ERROR, text)
        self.was_sent = was_sent


def parse(data: bytes | str) -> Any:
    with suppress(ValueError):
        return from_json(data)
    # The quick parser refuses a byte order mark, and half of a surrogate pair, which JavaScript programs do send.
    try:
        return json.loads(data if isinstance(data, str) else data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        raise RpcError(PARSE_ERROR, "The message is not valid JSON, or is nested too deeply.") from None


def dump(value: Any) -> bytes:
    try:
        data = to_json(value, inf_nan_mode="null")
    except ValueError:  # what only the slower parser could read
        return json.dumps(value, separators=(",", ":")).encode()
    for line_break, escape in () if data.isascii() else _LINE_BREAKS.items():
        data = data.replace(line_break, escape)
    return data


def message_of(value: Any) -> Message:
    """Only JSON-RPC's own members. Go reads keys in any letter case, and would take a stray `Method` for the method."""
    if not isinstance(value, dict):
        raise RpcError(INVALID_REQUEST, "A message must be a JSON object.")
    message: Message = {"jsonrpc": "2.0"}
    if "id" in value:
        message["id"] = value["id"]
    if "method" not in value:
        kind = "result" if value.get("error") is None else "error"
        if kind not in value:
            raise RpcError(INVALID_REQUEST, "A message needs a method, a result or an error.")
        return {**message, kind: value[kind]}
    params = value.get("params")
    if not (isinstance(value["method"], str) and isinstance(params, dict | None) and is_id(value.get("id", 0))):
        raise RpcError(INVALID_REQUEST, "A method must be text, params an object, and an id text or a whole number.")
    message["method"] = value["method"]
    if params is not None:
        message["params"] = params
    return message


def is_id(value: object) -> bool:
    return type(value) in (str, int)


def id_at_edge(head: bytes, tail: bytes) -> Id | None:
    """The id of a message that cannot be read, if it stands first or last, so that its sender need not wait."""
    found = _FIRST_ID.match(head[:EDGE]) or _LAST_ID.search(tail[-EDGE:])
    with suppress(ValueError):
        return json.loads(found[1]) if found else None
    return None


def too_large(limit: int) -> str:
    return f"is larger than the gateway's limit of {limit >> 20} MiB"


def response(request_id: Id | None, answer: Answer) -> Message:
    return {"jsonrpc": "2.0", "id": request_id, **answer}


def notification(method: str, params: Message | None = None) -> Message:
    return {"jsonrpc": "2.0", "method": method} | ({} if params is None else {"params": params})


def object_at(value: Any, *path: str) -> dict[str, Any]:
    """The object at `path`, or an empty one if anything else stands there."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def with_meta(holder: Message, key: str, value: Any) -> Message:
    return {**holder, "_meta": {**object_at(holder, "_meta"), key: value}}
