"""The executor that every call passes through, and what plugins need to reach it."""

from toolhaft.concurrency import (
    ForkSafeLock,
    PerProcess,
    block_on,
    in_thread,
    is_blocking,
    one_at_a_time,
    run_blocking,
    settle,
    sleep,
    started_future,
    wait_for,
)
from toolhaft.execution.bridge import Bridge
from toolhaft.execution.cut_off import checked_arguments, void_arguments, void_reason
from toolhaft.execution.events import AuditTrail, Event, Listener
from toolhaft.execution.executor import Executor, default_executor, set_default_executor
from toolhaft.execution.failures import PauseSignal, is_pause_signal, let_signals_pass, register_pause_signal, switches
from toolhaft.execution.identity import mint_id
from toolhaft.execution.journal import Journal
from toolhaft.execution.limits import RunLimits
from toolhaft.execution.native import (
    HostedTool,
    NativeBridge,
    NativeTool,
    NativeToolset,
    Outcome,
    Reading,
    govern,
    import_tools,
)
from toolhaft.execution.open_calls import left_pending
from toolhaft.execution.policy import Allow, Policy, Proceed
from toolhaft.execution.replies import assistant_messages
from toolhaft.execution.resolve import HeldCall, resolve_calls
from toolhaft.execution.stop_reasons import arguments_in, checked_object, stop_reason_of
from toolhaft.execution.tickets import Verdict
from toolhaft.execution.tokens import TokenSource
from toolhaft.execution.unknown_caller import SenderContext, refuse_unless_bound
from toolhaft.execution.validation import ValidCall
from toolhaft.execution.wrapping import require_members, with_methods, wrap_member

__all__ = [
    "Allow",
    "AuditTrail",
    "Bridge",
    "Event",
    "Executor",
    "ForkSafeLock",
    "HeldCall",
    "HostedTool",
    "Journal",
    "Listener",
    "NativeBridge",
    "NativeTool",
    "NativeToolset",
    "Outcome",
    "PauseSignal",
    "PerProcess",
    "Policy",
    "Proceed",
    "Reading",
    "RunLimits",
    "SenderContext",
    "TokenSource",
    "ValidCall",
    "Verdict",
    "arguments_in",
    "assistant_messages",
    "block_on",
    "checked_arguments",
    "checked_object",
    "default_executor",
    "govern",
    "import_tools",
    "in_thread",
    "is_blocking",
    "is_pause_signal",
    "left_pending",
    "let_signals_pass",
    "mint_id",
    "one_at_a_time",
    "refuse_unless_bound",
    "register_pause_signal",
    "require_members",
    "resolve_calls",
    "run_blocking",
    "set_default_executor",
    "settle",
    "sleep",
    "started_future",
    "stop_reason_of",
    "switches",
    "void_arguments",
    "void_reason",
    "wait_for",
    "with_methods",
    "wrap_member",
]
