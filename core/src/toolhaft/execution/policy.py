"""The extension point: a rule over all the calls of an executor."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from toolhaft.errors import Blocked
from toolhaft.tools import Progress, ToolContext, ToolResult, ToolSpec

if TYPE_CHECKING:
    from toolhaft.execution.validation import ValidCall

NOT_OFFERED = "This tool is not available to you."

Proceed: TypeAlias = Callable[[], Awaitable[ToolResult]]
"""Runs the call and gives its result, a failed one too. It works once."""


@dataclass(frozen=True)
class Allow:
    """A policy's answer that lifts a `DefaultConfirm`. It overrides no other rule."""


class Policy:
    """A rule over all the tools of an executor. Override the methods that it needs.

    A method that takes a call may be async, except `rewrite_progress`. Sync ones run on the caller's event loop, so
    they must be quick. If one raises before the tool runs, the call is refused; if after, the result is withheld.
    """

    @cached_property
    def name(self) -> str:
        """Names the policy in results, requests and events, unless its answer names a rule. It can be assigned."""
        return type(self).__name__

    def offers(self, spec: ToolSpec, ctx: ToolContext) -> bool:
        """False if this caller may never use the tool, which `Executor.offered` then leaves out.

        The default `review` refuses such a call, and one that overrides it must do the same.
        """
        return True

    def review(self, call: ValidCall) -> Any:
        """Answer None, `Allow()`, an `Ask` or a list of these, or raise `Blocked` or `LimitReached`.

        It may run many times for one call, dry checks included, so it must change nothing. It runs again before an
        approved call starts, with `call.request` set, and then `Ask` counts only if a reviewer has edited the call.
        """
        if not self.offers(call.spec, call.ctx):
            raise Blocked(NOT_OFFERED)

    def may_ask(self, spec: ToolSpec) -> bool:
        """Whether `review` can answer `Ask` about this tool. If nothing can, its calls never touch the store."""
        return overrides(self, "review")

    def before_asking(self, call: ValidCall) -> Any:
        """Runs once, just before a request for approval is opened. Raising refuses the call with nobody asked."""

    def spend(self, call: ValidCall) -> Any:
        """Check a budget and take from it in one step, or raise `LimitReached`.

        It runs just before the tool starts, and before an approval is claimed. It may return a function that gives
        back what it took, which is called if the tool then does not start.
        """

    async def wrap(self, call: ValidCall, proceed: Proceed) -> ToolResult:
        """Surround one execution, with its retries. A replay of a recorded result is no execution."""
        return await proceed()

    def rewrite(self, call: ValidCall, result: ToolResult) -> Any:
        """Give the result to use, with another `value` or `reworded`, before it is written as text, cut or stored.

        It also gets the refusals of rules, dry checks included, and then may only change their message.
        """
        return result

    def rewrite_progress(self, call: ValidCall, progress: Progress) -> Progress:
        """Give the progress report that listeners and the framework get.

        The arguments that a reviewer has edited pass as the message of one, before the model is told of them.
        """
        return progress


def overrides(policy: Policy, method: str) -> bool:
    return getattr(getattr(policy, method), "__func__", None) is not getattr(Policy, method)
