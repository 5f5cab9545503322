"""What makes two calls the same call."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from toolhaft.errors import ToolUsageError
from toolhaft.store import RequestKeys
from toolhaft.tools import ToolContext


def mint_id() -> str:
    """A new random id, for a run or a call that its framework has not named."""
    return os.urandom(12).hex()


def _number(text: str) -> float:
    value = float(text)
    return int(value) if value.is_integer() else value


_decode = json.JSONDecoder(parse_float=_number).decode
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":"), default=str).encode


def canonical(source: bytes) -> str:
    """JSON text that key order, spacing and `1.0` for `1` do not change."""
    return _encode(_decode(source.decode()))


def hidden_text(tool: str, hidden: Mapping[Any, Any], *, ordered: bool = False) -> str:
    """Hidden arguments as text that differs whenever they do, and with `ordered` when the order of their keys does."""
    encode = json.dumps if ordered else _encode
    try:
        return encode([[name, revealed(value)] for name, value in hidden.items()]) if hidden else ""
    except (TypeError, ValueError):
        raise ToolUsageError(f"tool {tool!r}: a hidden argument has no JSON form; pass objects with Depends") from None


def revealed(value: Any) -> Any:
    """`value` as JSON values. Secrets are opened, as their masks would all be equal, and sets are ordered."""
    if hasattr(value, "get_secret_value"):
        return revealed(value.get_secret_value())
    if hasattr(value, "__pydantic_fields__") or hasattr(value, "__dataclass_fields__"):
        names = getattr(value, "__pydantic_fields__", None) or value.__dataclass_fields__
        value = {name: getattr(value, name) for name in names} | (getattr(value, "__pydantic_extra__", None) or {})
    if isinstance(value, Mapping):
        return {str(key): revealed(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(revealed, value), key=_encode)
    if isinstance(value, list | tuple):
        return [revealed(item) for item in value]
    return to_jsonable_python(value, bytes_mode="base64")


def request_keys(ctx: ToolContext, tool: str, arguments: str, hidden: str) -> RequestKeys:
    what = [ctx.tenant, ctx.user, tool, arguments, hidden]
    conversation = ["thread", ctx.thread_id] if ctx.thread_id else ["run", ctx.run_id]
    return RequestKeys(
        call=_encode(["call", *what, ctx.run_id, ctx.call_id, ctx.place]).encode(),
        intent=_encode(["intent", *what, *conversation]).encode(),
        hidden=_encode(["hidden", hidden]).encode(),
        turn=_encode([ctx.run_id, ctx.place[0]]) if ctx.place else None,
    )


def public_key(ctx: ToolContext, tool: str, arguments: str) -> bytes:
    """A call's identity without its hidden arguments, which an unkeyed digest could give away."""
    return _encode([ctx.tenant, ctx.user, tool, arguments, ctx.run_id, ctx.call_id, ctx.place]).encode()
