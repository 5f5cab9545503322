"""Every error that Toolhaft raises.

ToolhaftError
├── ToolError                  raised by a tool; the model reads its message
│   ├── Blocked                raised by a guard or a policy
│   │   └── LimitReached
│   ├── NotStarted
│   └── InvalidArguments
├── ToolUsageError             the host program made a mistake
│   ├── ToolDefinitionError
│   ├── ConfigError
│   ├── UnknownTool
│   └── UnknownRequest
├── ApprovalError
│   ├── ApprovalPending
│   ├── ApprovalAlreadyDecided
│   │   └── ApprovalExpired
│   └── SelfApproval
├── StoreError
├── IntegrationError
│   ├── MissingDependency
│   └── PluginError
└── FlowError
    ├── FlowDefinitionError
    ├── FlowCompileError
    └── FlowLoopExceeded
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from toolhaft.store import ApprovalRequest
    from toolhaft.tools import Ask


class ToolhaftError(Exception):
    """The root of the tree."""


class ToolError(ToolhaftError):
    """A failure that the model should read. No other exception's text reaches it."""


class Blocked(ToolError):
    """A guard's or a policy's refusal, with the reason for the model. `rule` names the rule behind it."""

    def __init__(self, *args: object, rule: str | None = None) -> None:
        super().__init__(*args)
        self.rule = rule


class LimitReached(Blocked):
    """A refusal because a limit or a budget is used up. The result's kind is `limit`.

    If `spend` gives an `ask` about a call that was approved without it, the request goes back to its reviewers.
    """

    def __init__(self, *args: object, rule: str | None = None, ask: Ask | None = None) -> None:
        super().__init__(*args, rule=rule)
        self.ask = ask


class NotStarted(ToolError):
    """A tool's failure before it did anything, such as a missing credential. Its approval stays usable."""


class InvalidArguments(ToolError):
    """Arguments that do not fit a tool's schema. Each problem is a path and what was expected there."""

    def __init__(self, problems: Sequence[tuple[Sequence[str | int], str]]) -> None:
        super().__init__(problems)
        self.problems = [(tuple(path), expected) for path, expected in problems]

    def __str__(self) -> str:
        return "; ".join(f"{'.'.join(map(str, path)) or 'arguments'}: {expected}" for path, expected in self.problems)


class ToolUsageError(ToolhaftError):
    """The host program called Toolhaft wrongly."""


class ToolDefinitionError(ToolUsageError):
    """A tool cannot be defined as written."""


class ConfigError(ToolUsageError):
    """A setting or a policy cannot work."""


class UnknownTool(ToolUsageError, KeyError):
    """A registry has no tool of that name."""

    __str__ = Exception.__str__  # KeyError would quote the message


class UnknownRequest(ToolUsageError, LookupError):
    """A store has no approval request with that id."""


class ApprovalError(ToolhaftError):
    """A decision is missing or cannot be accepted."""


class ApprovalPending(ApprovalError):
    """Nobody has decided yet. `pause` says whether the framework should stop until someone has."""

    def __init__(self, request: ApprovalRequest | None = None, pause: bool = True) -> None:
        super().__init__(request, pause)
        self.request = request
        self.pause = pause

    def __str__(self) -> str:
        return f"request {self.request.id} is waiting for a decision" if self.request else "no decision yet"


class ApprovalAlreadyDecided(ApprovalError):
    """The request was answered, or the answer used, before."""


class ApprovalExpired(ApprovalAlreadyDecided):
    """The request ran out of time before this answer came."""


class SelfApproval(ApprovalError):
    """The user who made a call tried to approve it."""


class StoreError(ToolhaftError):
    """The store cannot be opened, read or written."""


class IntegrationError(ToolhaftError):
    """A framework or a plugin cannot do what was asked."""


class MissingDependency(IntegrationError, ImportError):
    """A package is not installed. The message holds the command that installs it."""


class PluginError(IntegrationError):
    """A plugin is broken, or was made for another version of the core."""


class FlowError(ToolhaftError):
    """A flow failed. Where one node is to blame, `node` names it, and `flow` the flow that it is in."""

    def __init__(self, message: str, node: str | None = None) -> None:
        super().__init__(message)
        self.node = node
        self.flow: str | None = None


class FlowDefinitionError(FlowError):
    """A flow cannot run as it is defined. `problems` lists all that is wrong with it."""

    def __init__(self, flow: str, problems: Sequence[str]) -> None:
        super().__init__(flow)
        self.args = (flow, problems)
        self.flow = flow
        self.problems = list(problems)

    def __str__(self) -> str:
        return f"flow {self.flow!r} cannot run:" + "".join(f"\n  - {problem}" for problem in self.problems)


class FlowCompileError(FlowError):
    """A target cannot express a flow."""


class FlowLoopExceeded(FlowError):
    """A route or a run went past its limit of loops or steps."""
