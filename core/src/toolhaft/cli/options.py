"""The options that several commands share, and what their values lead to."""

from __future__ import annotations

import getpass
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from typing import TYPE_CHECKING, Any, TypeVar

import click

from toolhaft.cli.failures import describe
from toolhaft.cli.output import note
from toolhaft.errors import ToolDefinitionError, ToolhaftError

if TYPE_CHECKING:
    from toolhaft.approval import ApprovalPort
    from toolhaft.execution import Event, Executor
    from toolhaft.tools import ToolRegistry, ToolSpec

F = TypeVar("F", bound=Callable[..., Any])
KEPT = "toolhaft.options"


def json_option(command: F) -> F:
    """Add `--json`, passed as `as_json`."""
    return click.option("--json", "as_json", is_flag=True, help="Print JSON.")(command)


def store_option(command: F) -> F:
    """Add `--store`, passed as `store`."""
    text = "The store's path or URL. By default TOOLHAFT_STORE, or else a file in the state folder."
    return click.option("--store", metavar="URL", help=text)(command)


def approve_option(command: F) -> F:
    """Add `--approve`, for `approval_port`."""
    text = "Ask here (y, n or e; the default), or wait until someone decides in the store."
    return click.option("--approve", type=click.Choice(["ask", "store"]), default="ask", help=text)(command)


def _kept_option(*names: str, **settings: Any) -> Callable[[F], F]:
    def keep(ctx: click.Context, option: click.Parameter, value: Any) -> None:
        if value:
            ctx.meta.setdefault(KEPT, {})[option.name] = value

    return click.option(*names, **settings, expose_value=False, callback=keep)


def policy_option(command: F) -> F:
    """Add `--policy`, which `command_executor` applies."""
    return _kept_option("--policy", metavar="FILE", multiple=True, help="Enforce this policy file.")(command)


def caller_options(command: F) -> F:
    """Add `--user`, `--tenant` and `--role`, which `command_executor` applies."""
    user = _kept_option("--user", metavar="NAME", help="The user on whose behalf calls are made.")
    tenant = _kept_option("--tenant", metavar="NAME", help="That user's tenant.")
    roles = _kept_option("--role", "roles", metavar="NAME", multiple=True, help="A role of that user. Repeatable.")
    return user(tenant(roles(command)))


def policy_options(command: F) -> F:
    """Add both `policy_option` and `caller_options`."""
    return policy_option(caller_options(command))


def source_options(command: F) -> F:
    """Add the options that say how SOURCE is read. Collect them with `**options`, for `load_source`."""
    url = click.option("--api-url", "base_url", metavar="URL", help="Where an OpenAPI document's API is served.")
    credentials = click.option(
        "--api-auth",
        "credentials_env",
        metavar="SCHEME=ENV_VAR",
        multiple=True,
        help="Send the credential in this environment variable, for this security scheme of an OpenAPI document.",
    )
    roots = click.option(
        "--ref-root",
        metavar="DIR_OR_URL",
        multiple=True,
        help="Let an OpenAPI document's $ref reach this folder or origin.",
    )
    # Such names are always respelled now, and commands that pass the flag still run.
    names = click.option("--portable-names", is_flag=True, hidden=True, expose_value=False)
    return url(credentials(roots(names(command))))


def load_source(source: str, **options: Any) -> ToolRegistry:
    """The tools in `source`. What it prints goes to standard error, and a mistake in it is reported with its line."""
    from toolhaft.plugins import load_tools

    given = {name: list(value) if isinstance(value, tuple) else value for name, value in options.items() if value}
    try:
        with redirect_stdout(sys.stderr):
            return load_tools(source, notify=note, **given)
    except (Exception, SystemExit) as error:
        if isinstance(error, ToolhaftError) and not isinstance(error, ToolDefinitionError):
            raise
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.name == "<module>"]
        place = f"{frames[0].filename}, line {frames[0].lineno}: " if frames else ""
        raise click.ClickException(f"cannot load the tools: {place}{describe(error)}") from error


def load_sources(sources: Sequence[str], max_tools: int | None = None, **options: Any) -> ToolRegistry:
    """The tools of all `sources`, whose names must differ. Each is told how much of `max_tools` is left for it."""
    from toolhaft.tools import ToolRegistry

    specs: list[ToolSpec] = []
    apis = 0
    for source in sources:
        loaded = load_source(source, max_tools=max_tools and max(max_tools - len(specs), 1), **options)
        apis += any(spec.metadata.get("source") == "openapi" for spec in loaded)
        specs += loaded
    if apis > 1 and (options.get("base_url") or options.get("credentials_env")):  # one API would get another's key
        raise click.UsageError("--api-url and --api-auth fit one OpenAPI document; load several in a Python file.")
    return ToolRegistry(specs)


def import_source(source: str) -> Any:
    """The module or object that `file.py`, `file.py:name` or `module:name` names, or None for any other text."""
    from toolhaft.tools import python_source

    with redirect_stdout(sys.stderr):
        return python_source.import_source(source)


def approval_port(approve: str, store: str | None = None) -> ApprovalPort:
    """The port that `--approve` names."""
    from toolhaft.approval import ConsoleApproval
    from toolhaft.cli.waiting import WaitingApproval

    return ConsoleApproval(reviewer=login_name()) if approve == "ask" else WaitingApproval(store)


def login_name() -> str | None:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        return None


def command_executor(port: ApprovalPort | None, store: str | None, *listeners: Callable[[Event], object]) -> Executor:
    """The default executor with a command's port, store, policies and caller. Load SOURCE first, as it may set one."""
    from toolhaft.execution import default_executor
    from toolhaft.plugins import require

    base, command = default_executor(), click.get_current_context(silent=True)
    caller = dict(command.meta.get(KEPT, {}) if command else {})
    policies = [require("toolhaft.policy", "toolhaft-policy").load_policy(path) for path in caller.pop("policy", ())]
    executor = base.replace(
        approval=port, store=store or None, listeners=[*base.listeners, *listeners], policies=policies
    )
    return executor.bind(**caller) if caller else executor
