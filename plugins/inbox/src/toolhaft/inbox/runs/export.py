"""Writes a run as a pytest file. Whatever a user, a model or a tool wrote goes in as a literal, never as code."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from typing import Any

from toolhaft.inbox.runs.reading import Shown

_HEAD = '''"""The calls of {id}, of {day}, must keep their verdicts. No tool runs.

Run it from the folder in which `toolhaft runs export` wrote it.
"""

from toolhaft import ToolContext, default_executor, load_tools
from toolhaft.inbox import Replay
{policy_import}
SOURCES = {sources}  # .py files, module:name or OpenAPI documents


def test_{id}():
    tools = [spec for source in SOURCES for spec in load_tools(source)]
    executor = default_executor(){with_policies}
    # Hidden arguments are not recorded. Add any here, as `configurable`.
    ctx = ToolContext(
        tenant={tenant},
        user={user},
        roles={roles},
        prompt={prompt},
    )
    replay = Replay(tools, executor, ctx)
'''
_NOT_RUN = ("pending", "denied")


def as_test(run: Shown, calls: Iterable[Shown], sources: Sequence[str], policies: Sequence[str]) -> tuple[str, int]:
    """The file's text, and the number of verdicts that it asserts."""
    calls = list(calls)
    roles = calls[0]["roles"] if calls else []
    loaded = ", ".join(f"load_policy({path!r})" for path in policies)
    head = _HEAD.format(
        id=run["id"],
        day=datetime.fromtimestamp(run["started_at"], UTC).date(),
        policy_import="from toolhaft.policy import load_policy\n" if policies else "",
        sources=repr(list(sources)),
        with_policies=f".replace(policies=[{loaded}])" if policies else "",
        roles=repr(roles),
        **{name: repr(run[name]) for name in ("tenant", "user", "prompt")},
    )
    lines = [line for call in calls for line in ("", *(f"    {each}" for each in _replaying(call, roles)))]
    return head + "\n".join(lines) + "\n", sum(_why_left_out(call) is None for call in calls)


def _why_left_out(call: Shown) -> str | None:
    if call["arguments"] is None:
        return "its arguments were too long to record" if call["cut"] else "it has no valid arguments on record"
    return "the store was down" if (call["verdict"], call["rule"]) == ("blocked", "store") else None


def _replaying(call: Shown, roles: list[str]) -> Iterator[str]:
    if reason := _why_left_out(call):
        yield f"# A call of {call['tool']!a} is left out: {reason}."
        return
    verdict = "ask" if call["grant_id"] else call["verdict"]
    if call["grant_id"]:
        yield "# A standing grant answered this rule."
    if call["outcome"] == "limit":
        yield "# If other runs had spent from this limit, the replay does not reach it."
    if call["cut"]:
        yield "# Only the start of this result was recorded."
    given: dict[str, Any] = {
        "result": call["result"] if call["outcome"] == "ok" else None,
        "approved": verdict == "ask" and call["outcome"] not in _NOT_RUN,
        "edited_args": call["edited_args"],
        "prompt": call["prompt"],
    }
    given = {name: value for name, value in given.items() if value}
    if call["roles"] != roles:
        given["roles"] = call["roles"]
    yield "verdict = replay.call("
    yield f"    {call['tool']!r},"
    yield f"    {call['arguments']!r},"
    yield from (f"    {name}={value!r}," for name, value in given.items())
    yield ")"
    yield f"assert verdict == {(verdict, call['rule'])!r}"
