"""`toolhaft mcp wrap`"""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import click

from toolhaft.cli import command_executor, note, policy_options, store_option
from toolhaft.integrations.mcp.approval_options import approve_option, wait_option
from toolhaft.integrations.mcp.listening import Listening, http_options, serve_app
from toolhaft.integrations.mcp.names import server_name

if TYPE_CHECKING:
    from toolhaft import ToolContext
    from toolhaft.integrations.mcp.endpoint import Endpoint
    from toolhaft.integrations.mcp.gateway.link import Upstream
    from toolhaft.integrations.mcp.gateway.settings import Gateway
    from toolhaft.store import Store

_SCRIPT = re.compile(r"\.(py|[cm]?[jt]s|sh|rb|php|jar|dll)$")


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("server", metavar="-- COMMAND... | URL | env:VARIABLE", nargs=-1, required=True)
@policy_options
@approve_option
@wait_option
@click.option("--name", help="The name under which the server's tools are pinned. By default one is made from COMMAND.")
@click.option(
    "--timeout",
    metavar="SECONDS",
    type=click.FloatRange(min=0, max=10**7, min_open=True),
    default=3600,
    show_default=True,
    help="How long the server has for an answer.",
)
@click.option(
    "--header-env",
    metavar="HEADER=VARIABLE",
    multiple=True,
    help="Send a URL this header, with the value of this environment variable. Repeatable.",
)
@click.option(
    "--sse", is_flag=True, help="The URL speaks the older HTTP+SSE transport, though it does not end in /sse."
)
@store_option
@http_options
def wrap(
    server: Sequence[str],
    approve: str,
    wait: float,
    name: str | None,
    timeout: float,
    header_env: Sequence[str],
    sse: bool,
    store: str | None,
    http: Listening | None,
) -> None:
    """Stand in front of an MCP server: apply a policy to its tools, ask for approvals, and pin its definitions."""
    from toolhaft.integrations.mcp.gateway.approval import ClientApproval, LastingApproval
    from toolhaft.integrations.mcp.gateway.settings import Gateway

    endpoint, live_runs = _endpoint(server, header_env, sse=sse), set[str]()
    if endpoint.url or http:
        _require_sdk_2()
    port = ClientApproval() if approve == "client" else LastingApproval(store, wait, live_runs, note)
    executor = command_executor(port, store)
    endpoint = replace(endpoint, name=name or _name_of(endpoint, executor.store))
    upstream = _upstream(endpoint, interactive=http is None)
    gateway = Gateway(
        name=endpoint.name,
        imported_as=server_name(endpoint.command, endpoint.url),
        executor=executor,
        upstream=upstream,
        timeout=timeout,
        notify=note,
        live_runs=live_runs,
    )
    if http is None:
        _serve_stdio(gateway)
    else:
        from toolhaft.integrations.mcp.gateway.http_front import GatewayApp

        serve_app(GatewayApp(gateway), http)


def _require_sdk_2() -> None:
    from importlib.metadata import version

    if version("mcp").startswith("1."):
        raise click.ClickException("HTTP needs a newer SDK, in an environment of its own: pip install 'mcp>=2.3'")


def _serve_stdio(gateway: Gateway) -> None:
    import asyncio

    from toolhaft.integrations.mcp.gateway.messages import Unanswered
    from toolhaft.integrations.mcp.gateway.stdio_front import serve_stdio

    # Files of their own, since Python's exit would wait for the lock of a `sys.stdin` that a thread is reading.
    source, sink = open(0, "rb", closefd=False), open(1, "wb", closefd=False)  # noqa: SIM115
    sys.stdout = sys.stderr
    try:
        reason = asyncio.run(serve_stdio(gateway, source, sink))
    except Unanswered as error:
        reason = str(error)
    if reason:
        raise click.ClickException(reason)


def _endpoint(words: Sequence[str], header_env: Sequence[str], *, sse: bool) -> Endpoint:
    from toolhaft.integrations.mcp.config import endpoints_of
    from toolhaft.integrations.mcp.endpoint import Endpoint

    if words[0].startswith("env:"):
        words = [_url_in(words[0].removeprefix("env:")), *words[1:]]
    if not _is_url(words[0]):
        if header_env or sse:
            raise click.UsageError("--header-env and --sse are for a URL. A command inherits the environment.")
        if words[0].lower().endswith((".json", ".jsonc")):
            raise click.UsageError("wrap takes one server's command or URL. For a settings file, use `mcp protect`.")
        return Endpoint(name="", command=list(words))
    if len(words) > 1:
        raise click.UsageError("Nothing may follow a URL. Put the options before it.")
    (endpoint,) = endpoints_of({"URL": {"url": words[0], "type": "sse" if sse else ""}}, "wrap")
    try:
        is_valid = (parts := urlsplit(endpoint.url)).hostname and parts.port != 0 and endpoint.url.isprintable()
    except ValueError:
        is_valid = False
    if not is_valid:
        raise click.UsageError("The URL is not valid.")
    return replace(endpoint, headers=dict(map(_header, header_env)))


def _is_url(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def _url_in(variable: str) -> str:
    if not _is_url(url := os.environ.get(variable, "").strip()):
        raise click.UsageError(f"The environment variable {variable} must hold an http or https URL.")
    return url


def _header(given: str) -> tuple[str, str]:
    if not (found := re.fullmatch(r"([\w-]+)=(\w+)", given, re.ASCII)):
        raise click.UsageError("--header-env takes a header's name and a variable's, as in Authorization=API_TOKEN.")
    if not (value := os.environ.get(found[2], "").strip()):
        raise click.UsageError(f"The environment variable for the header {found[1]} is not set.")
    if not re.fullmatch(r"[ -~]+", value):
        raise click.UsageError(f"The value for the header {found[1]} must be printable ASCII, on one line.")
    return found[1], value


def _name_of(endpoint: Endpoint, store: Store) -> str:
    """The program or the host, and a keyed digest of all the rest, which can hold a credential."""
    if endpoint.url:
        label, identity = urlsplit(endpoint.url).hostname, [endpoint.url]
    else:
        program, *words = endpoint.command
        label = os.path.basename(program.partition(" ")[0])
        # `python server.py` is another server in another folder. A data file, which may come and go, must not count.
        identity = [os.path.abspath(program) if os.path.dirname(program) else program]
        identity += [os.path.abspath(word) if _SCRIPT.search(word) and os.path.isfile(word) else word for word in words]
    return f"{label}-{store.sign(ascii(identity).encode())[:8]}"


def _upstream(endpoint: Endpoint, *, interactive: bool) -> Callable[[ToolContext], Upstream]:
    from toolhaft.integrations.mcp import nesting

    if not endpoint.url:
        from toolhaft.integrations.mcp.gateway.process import Process

        env = {**nesting.inherited_environment(), **nesting.marks_for(endpoint)}
        return lambda caller: Process(endpoint.command, env, note)

    from toolhaft.integrations.mcp.gateway.remote_sse import OldSse
    from toolhaft.integrations.mcp.gateway.remote_streamable import Streamable
    from toolhaft.integrations.mcp.login import upstream_auth

    auth, transport = upstream_auth(endpoint, interactive=interactive), OldSse if endpoint.sse else Streamable
    return lambda caller: transport(endpoint, auth(caller), note)
