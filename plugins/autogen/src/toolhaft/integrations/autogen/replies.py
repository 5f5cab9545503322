"""Checks the calls in a model's reply: a wrapper around the constructor of `CreateResult`.

AutoGen tells a tool nothing of the reply that called it, has no hook on a model client, and its clients drop or
overwrite the provider's stop reason. So that is read, with the request's tools, from the client's own variables.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from types import FrameType
from typing import Any

from autogen_core import FunctionCall
from autogen_core.models import CreateResult

from toolhaft.execution import checked_arguments, mint_id, stop_reason_of, wrap_member

SUPPORTED = "autogen-core>=0.7.5,<0.8"


class ExportedParameters(dict[str, Any]):
    """The parameters of an exported tool. A workbench passes on only schemas, and may rename them."""


def check_replies() -> None:
    wrap_member(CreateResult, "__init__", _build_checked, supported=SUPPORTED)


def _build_checked(build: Callable[..., None], result: CreateResult, /, **fields: Any) -> None:
    build(result, **fields)
    if not isinstance(result.content, list):
        return
    client = _variables_of_client(sys._getframe(1))
    schemas = [getattr(tool, "schema", tool) for tool in client.get("tools") or ()]
    is_ours = {
        each.get("name"): isinstance(each.get("parameters"), ExportedParameters)
        for each in schemas
        if isinstance(each, Mapping)
    }
    if not any(is_ours.values()):
        return
    stop_reasons = [
        each for each in (result.finish_reason, *_providers_stop_reasons(client)) if each not in (None, "unknown")
    ]
    for call in result.content:
        if is_ours.get(call.name, True):  # the call of an invented name is sent back too
            _check(call, stop_reasons, last=call is result.content[-1])


def _check(call: FunctionCall, stop_reasons: list[Any], *, last: bool) -> None:
    # AssistantAgent runs a call that has no id, and then waits for ever.
    call.id = call.id or f"call_{mint_id()}"
    # No arguments mean "the defaults" only in a reply that is known to have ended.
    for reason in stop_reasons or ["stop" if call.arguments.strip() else "length"]:
        call.arguments = checked_arguments(call.arguments, reason, last=last)


def _variables_of_client(frame: FrameType | None) -> Mapping[str, Any]:
    """Those of the `create` or `create_stream` that is running."""
    while frame and not (frame.f_code.co_name in ("create", "create_stream") and "tools" in frame.f_locals):
        frame = frame.f_back
    return frame.f_locals if frame else {}


def _providers_stop_reasons(client: Mapping[str, Any]) -> Iterator[Any]:
    yield client.get("stop_reason")
    for name in ("choice", "result"):
        yield stop_reason_of(client.get(name))
