"""Asks a person whenever a call would act on a value that nobody trustworthy supplied."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from toolhaft import ToolContext, ToolResult, ToolSpec, ValidCall
from toolhaft.policy.document import PolicyError, Problem
from toolhaft.policy.patterns import ToolSet
from toolhaft.policy.sections import Section


class Entry(Section):
    """What one tool's results are trusted in, and which of its arguments are checked."""


class Provenance:
    """The `provenance` section, ready for use. `previous` is the one that a reload replaces."""

    def __init__(
        self,
        entries: Sequence[tuple[ToolSet, Entry]],
        known: Callable[[ToolContext], Iterable[Any]] | None,
        previous: Provenance | None,
    ) -> None:
        raise PolicyError("this release does not enforce the provenance section")

    def may_ask(self, spec: ToolSpec) -> bool:
        raise NotImplementedError

    def review(self, call: ValidCall) -> Any:
        """A list of `Ask`, or an awaitable of one. It is not consulted about a call that the rules deny."""

    def before_asking(self, call: ValidCall) -> Any:
        """Runs just before a request is opened. None, or an awaitable of None."""

    def starting(self, call: ValidCall) -> Any:
        """Runs just before the limits are spent and the tool starts. None, or an awaitable of None."""

    def learn(self, call: ValidCall, raw: ToolResult, shown: ToolResult) -> Any:
        """Sees a result before and after redaction, each with its value in JSON form. None, or an awaitable of None."""

    def problems(self, specs: Sequence[ToolSpec]) -> Iterator[Problem]:
        """What `policy check` reports of the entries, other than keys that name no tool."""
        raise NotImplementedError


def propose(specs: Sequence[ToolSpec]) -> str:
    """The section's text for `policy init`."""
    return ""
