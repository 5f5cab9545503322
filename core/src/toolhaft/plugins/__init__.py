"""Finds plugins by their entry points, and sends each hook call to the one that is named."""

from toolhaft.hookspecs import hookimpl
from toolhaft.plugins.calls import (
    bind_approval,
    bind_context,
    call_hook,
    compile_flow,
    export_tools,
    load_tools,
    run_agent,
)
from toolhaft.plugins.discovery import PluginInfo, list_plugins, plugin_hooks, plugin_names, register_plugin
from toolhaft.plugins.integration import AgentRun, IntegrationBase
from toolhaft.plugins.missing import OptionalCompression, install_command, on_first_use, require

__all__ = [
    "AgentRun",
    "IntegrationBase",
    "OptionalCompression",
    "PluginInfo",
    "bind_approval",
    "bind_context",
    "call_hook",
    "compile_flow",
    "export_tools",
    "hookimpl",
    "install_command",
    "list_plugins",
    "load_tools",
    "on_first_use",
    "plugin_hooks",
    "plugin_names",
    "register_plugin",
    "require",
    "run_agent",
]
