"""Write an agent's tool once, and use it in any framework."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

# Every other Toolhaft distribution adds its own subpackage to this namespace.
__path__ = extend_path(__path__, __name__)

__all__ = [
    "AgentRun",
    "Allow",
    "ApprovalAlreadyDecided",
    "ApprovalDecision",
    "ApprovalExpired",
    "ApprovalPending",
    "ApprovalPort",
    "ApprovalRequest",
    "Ask",
    "AuditTrail",
    "Batch",
    "Blocked",
    "Cache",
    "CallbackApproval",
    "ConfigError",
    "ConsoleApproval",
    "Depends",
    "Event",
    "Executor",
    "File",
    "FlowCompileError",
    "FlowDefinitionError",
    "FlowError",
    "FlowLoopExceeded",
    "Hidden",
    "Image",
    "IntegrationBase",
    "IntegrationError",
    "InvalidArguments",
    "LimitReached",
    "MissingDependency",
    "NotStarted",
    "PluginError",
    "Policy",
    "Remember",
    "Retry",
    "RunLimits",
    "SelfApproval",
    "StoreApproval",
    "StoreError",
    "TokenSource",
    "ToolCall",
    "ToolContext",
    "ToolDefinitionError",
    "ToolError",
    "ToolOutput",
    "ToolRegistry",
    "ToolResult",
    "ToolSpec",
    "ToolUsageError",
    "ToolhaftError",
    "UnknownRequest",
    "UnknownTool",
    "ValidCall",
    "bind_approval",
    "bind_context",
    "compile_flow",
    "crud_tools",
    "current_context",
    "default_executor",
    "export_tools",
    "govern",
    "hookimpl",
    "import_tools",
    "load_tools",
    "open_store",
    "reject_text",
    "require_permission",
    "run_agent",
    "set_default_executor",
    "tool",
    "use_context",
]

if TYPE_CHECKING:
    from toolhaft.approval import ApprovalPort, CallbackApproval, ConsoleApproval, StoreApproval
    from toolhaft.errors import (
        ApprovalAlreadyDecided,
        ApprovalExpired,
        ApprovalPending,
        Blocked,
        ConfigError,
        FlowCompileError,
        FlowDefinitionError,
        FlowError,
        FlowLoopExceeded,
        IntegrationError,
        InvalidArguments,
        LimitReached,
        MissingDependency,
        NotStarted,
        PluginError,
        SelfApproval,
        StoreError,
        ToolDefinitionError,
        ToolError,
        ToolhaftError,
        ToolUsageError,
        UnknownRequest,
        UnknownTool,
    )
    from toolhaft.execution import (
        Allow,
        AuditTrail,
        Event,
        Executor,
        Policy,
        RunLimits,
        TokenSource,
        ValidCall,
        default_executor,
        govern,
        import_tools,
        set_default_executor,
    )
    from toolhaft.plugins import (
        AgentRun,
        IntegrationBase,
        bind_approval,
        bind_context,
        compile_flow,
        export_tools,
        hookimpl,
        load_tools,
        run_agent,
    )
    from toolhaft.store import ApprovalDecision, ApprovalRequest, open_store
    from toolhaft.tools import (
        Ask,
        Batch,
        Cache,
        Depends,
        File,
        Hidden,
        Image,
        Remember,
        Retry,
        ToolCall,
        ToolContext,
        ToolOutput,
        ToolRegistry,
        ToolResult,
        ToolSpec,
        crud_tools,
        current_context,
        reject_text,
        require_permission,
        tool,
        use_context,
    )
else:

    def __getattr__(name):
        # Lightest layer first, so that defining a tool loads neither asyncio, pluggy nor a database.
        if name in __all__:
            for layer in ("errors", "tools", "plugins", "store", "approval", "execution"):
                if name in (found := vars(import_module(f"toolhaft.{layer}"))):
                    return globals().setdefault(name, found[name])
        raise AttributeError(f"module 'toolhaft' has no attribute {name!r}")

    def __dir__():
        return __all__
