"""`toolhaft tools`"""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import click

from toolhaft.cli.options import KEPT, command_executor, json_option, load_source, policy_options, source_options
from toolhaft.cli.output import echo_json, echo_table

if TYPE_CHECKING:
    from toolhaft.execution import Executor
    from toolhaft.tools import ToolSpec


@click.command()
@click.argument("source")
@policy_options
@source_options
@json_option
def tools(source: str, as_json: bool, **options: Any) -> None:
    """List the tools in SOURCE, but for those that a policy denies the caller.

    SOURCE is a Python file, module:name, or whatever an installed plugin reads, such as an OpenAPI document.
    """
    registry = load_source(source, **options)
    # Importing the executor is slow, and it can have a policy only if an option or the source has given it one.
    is_needed = KEPT in click.get_current_context().meta or "toolhaft.execution" in sys.modules
    executor = command_executor(None, None) if is_needed else None
    specs = [(spec, _asks(spec, executor)) for spec in (executor.offered(registry) if executor else registry)]
    if as_json:
        fields = ("name", "description", "schema")
        echo_json([{name: getattr(spec, name) for name in fields} | {"approval": asks} for spec, asks in specs])
    else:
        rows = ((spec.name, asks, spec.description.partition("\n")[0]) for spec, asks in specs)
        echo_table(("TOOL", "APPROVAL", "DESCRIPTION"), rows)


def _asks(spec: ToolSpec, executor: Executor | None) -> str:
    """A rule that only words the question says so with an `always` attribute."""
    from toolhaft.tools import DefaultConfirm

    if not (rules := spec.confirm_rules):
        return "by policy" if executor and executor.policies and executor.may_ask(spec) else "never"
    if executor and executor.policies and isinstance(spec.confirm, DefaultConfirm):
        return "by policy"
    return "always" if any(rule is True or getattr(rule, "always", False) for rule in rules) else "by rule"
