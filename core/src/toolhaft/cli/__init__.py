"""The `toolhaft` command, and the helpers that a plugin's commands need.

A command reports a failure by raising a `ToolhaftError` or a `click.ClickException`.
"""

from toolhaft.cli.app import main
from toolhaft.cli.options import (
    approval_port,
    approve_option,
    caller_options,
    command_executor,
    import_source,
    json_option,
    load_source,
    load_sources,
    policy_option,
    policy_options,
    source_options,
    store_option,
)
from toolhaft.cli.output import echo, echo_json, echo_table, note

__all__ = [
    "approval_port",
    "approve_option",
    "caller_options",
    "command_executor",
    "echo",
    "echo_json",
    "echo_table",
    "import_source",
    "json_option",
    "load_source",
    "load_sources",
    "main",
    "note",
    "policy_option",
    "policy_options",
    "source_options",
    "store_option",
]
