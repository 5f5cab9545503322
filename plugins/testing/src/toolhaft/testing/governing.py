"""Checks that `govern` changes nothing of what a model is sent."""

from __future__ import annotations

import asyncio
import inspect
import json
import re
from collections.abc import Callable, Collection, Sequence
from difflib import unified_diff
from functools import partial
from typing import TYPE_CHECKING, Any

from toolhaft.testing.model import ScriptedModel

if TYPE_CHECKING:
    from toolhaft import Event
    from toolhaft.testing.request import ModelRequest
    from toolhaft.testing.script import Turn

# The scripted model's ids, and the UUIDs of frameworks.
_RANDOM_ID = re.compile(r"call_[0-9a-f]{12}|[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def assert_govern_changes_nothing(
    target: str,
    turns: Sequence[Turn],
    converse: Callable[[str, Callable[[Any], Any]], Any],
    *,
    called: Collection[str],
    exempt: Collection[Any] = (),
) -> list[ModelRequest]:
    """Hold one conversation on native tools and one on governed ones, and require the same requests of both.

    Random ids may differ. It gives the requests of the governed conversation.

    Args:
        turns: What the model says, each time.
        converse: Takes the model's URL and a function to apply to the native tools. It builds an agent on what that
            function gives, and runs it. It may be async.
        called: The names of the tools whose calls must have passed the executor, each as often as it is called.
    """
    from toolhaft import Executor, govern

    events: list[Event] = []
    governing = partial(govern, target=target, executor=Executor(listeners=[events.append]), exempt=exempt)
    before, after = (_requests(turns, converse, apply) for apply in (lambda tools: tools, governing))
    if difference := "\n".join(unified_diff(_lines(before), _lines(after), "native", "governed", lineterm="")):
        raise AssertionError(f"govern changed what the model is sent:\n{difference}")
    if (passed := sorted(event.name for event in events if event.type == "call.finished")) != sorted(called):
        raise AssertionError(f"the executor saw calls of {passed}, and not of {sorted(called)}")
    return after


def _requests(turns: Sequence[Turn], converse: Callable[..., Any], apply: Callable[[Any], Any]) -> list[ModelRequest]:
    with ScriptedModel(turns) as model:
        if inspect.iscoroutine(work := converse(model.url, apply)):
            asyncio.run(work)
    if model.refusals:
        raise AssertionError(f"the model refused a request: {model.refusals}")
    return model.requests


def _lines(requests: Sequence[ModelRequest]) -> list[str]:
    ids: dict[str, int] = {}
    text = json.dumps([request.body for request in requests], indent=1)
    return _RANDOM_ID.sub(lambda found: f"<id {ids.setdefault(found[0], len(ids))}>", text).splitlines()
