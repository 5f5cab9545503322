"""`toolhaft inbox`"""

from __future__ import annotations

import os
import socket
import time
from dataclasses import asdict
from typing import Any

import click
import uvicorn

from toolhaft import hookimpl, open_store
from toolhaft.cli import echo, echo_json, echo_table, json_option, note, store_option
from toolhaft.inbox.app import create_app
from toolhaft.inbox.oidc import OpenIdProvider
from toolhaft.inbox.outcomes import UNKNOWN_AFTER
from toolhaft.inbox.protection import is_loopback
from toolhaft.inbox.reviewers import Reviewers
from toolhaft.inbox.webhooks import Webhook
from toolhaft.store import Store

_DAY = 86400
_FILE = click.Path(exists=True, dir_okay=False)
webhook_argument = click.argument("url", envvar="TOOLHAFT_WEBHOOK")


@hookimpl
def register_commands(cli: click.Group) -> None:
    cli.add_command(inbox)


@click.group(invoke_without_command=True)
@click.option("--host", default="127.0.0.1", show_default=True, help="Beyond loopback, --url is needed too.")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True, help="0 picks a free one.")
@click.option("--url", help="Where reviewers reach the inbox, such as https://inbox.example.com.")
@click.option("--certfile", type=_FILE, help="Serve TLS with this certificate, if no proxy in front does.")
@click.option("--keyfile", type=_FILE, help="The certificate's key.")
@click.option(
    "--webhook",
    "webhooks",
    metavar="URL",
    multiple=True,
    envvar="TOOLHAFT_WEBHOOK",
    help="Post each new request, decision and expiry here. By default TOOLHAFT_WEBHOOK.",
)
@click.option(
    "--unknown-after",
    metavar="SECONDS",
    type=click.FloatRange(0, _DAY),
    default=UNKNOWN_AFTER,
    show_default=True,
    help="A call that has no result this long after it started needs a person.",
)
@click.option("--oidc-issuer", metavar="URL", help="Let reviewers sign in at this OpenID Connect provider.")
@click.option("--oidc-client-id", metavar="ID", help="The client's secret is TOOLHAFT_OIDC_CLIENT_SECRET.")
@click.option("--oidc-scope", "oidc_scopes", metavar="SCOPE", multiple=True, help="By default profile and email.")
@click.option("--oidc-name-claim", metavar="CLAIM", help="The reviewer's name. By default email.")
@click.option("--oidc-roles-claim", metavar="CLAIM", help="The reviewer's roles. By default roles.")
@click.option("--oidc-tenants-claim", metavar="CLAIM", help="The reviewer's tenants. By default tenant.")
@click.option("--oidc-reviewer-role", metavar="ROLE", help="The role that may sign in. By default reviewer.")
@click.option("--oidc-all-tenants-role", metavar="ROLE", help="A role that sees every tenant.")
@store_option
@click.pass_context
def inbox(
    ctx: click.Context,
    /,
    host: str,
    port: int,
    url: str | None,
    certfile: str | None,
    keyfile: str | None,
    webhooks: tuple[str, ...],
    unknown_after: float,
    store: str | None,
    **oidc: Any,
) -> None:
    """Serve the page where reviewers approve, edit and deny calls."""
    ctx.obj = store
    if ctx.invoked_subcommand:
        return
    if not is_loopback(host) and url is None:
        raise click.UsageError("to listen beyond loopback, give --url, the https:// address that reviewers use.")
    requests, family = _store(store), socket.AF_INET6 if ":" in host else socket.AF_INET
    provider = _provider(oidc)
    has_reviewers = bool(Reviewers(requests).all() or provider)
    try:
        listener = ctx.with_resource(socket.create_server((host, port), family=family))
    except OSError as error:
        raise click.ClickException(f"cannot listen on {host} port {port}: {error.strerror}") from None
    # Accepted sockets inherit this. Without it, each reply on a kept connection waits for a delayed ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    name = f"[{host}]" if ":" in host else host
    url = url or f"{'https' if certfile else 'http'}://{name}:{listener.getsockname()[1]}"
    receivers = [_webhook(each, store) for each in dict.fromkeys(webhooks)]
    app = create_app(requests, url=url, webhooks=receivers, oidc=provider, unknown_after=unknown_after)
    config = uvicorn.Config(app, log_config=None, server_header=False, ssl_certfile=certfile, ssl_keyfile=keyfile)
    try:
        config.load()
    except OSError as error:
        raise click.ClickException(f"cannot use the certificate and its key: {error}") from None
    server = uvicorn.Server(config)
    app.state.is_stopping = lambda: server.should_exit
    note(f"the inbox of {requests.database.name} is at {url}")
    if not has_reviewers:
        note("nobody can sign in yet; make a token with: toolhaft inbox token add NAME")
    server.run([listener])


@inbox.group()
def token() -> None:
    """Manage reviewers' tokens."""


@token.command()
@click.argument("name")
@click.option("--tenant", "tenants", multiple=True, help="Only this tenant's requests. May be repeated.")
@click.option("--tool", "tools", multiple=True, help="Only this tool's requests. May be repeated.")
@click.option("--role", "roles", metavar="ROLE", multiple=True, help="A role that its approvals have. Repeatable.")
@click.option("--days", type=click.FloatRange(0, 36500, min_open=True), help="End the token after this many days.")
@store_option
def add(
    name: str,
    tenants: tuple[str, ...],
    tools: tuple[str, ...],
    roles: tuple[str, ...],
    days: float | None,
    store: str | None,
) -> None:
    """Make a token and print it, once. NAME is recorded with each decision."""
    expires_in = days and days * _DAY
    echo(
        Reviewers(_store(store)).add(
            name, tenants=tenants or None, tools=tools or None, roles=roles, expires_in=expires_in
        )
    )


@token.command("list")
@store_option
@json_option
def list_tokens(store: str | None, as_json: bool) -> None:
    """List who has a token, and what it covers."""
    reviewers = Reviewers(_store(store)).all()
    if as_json:
        echo_json([asdict(reviewer) for reviewer in reviewers])
        return
    rows = [
        (
            each.token_id,
            each.name,
            _when(each.expires_at),
            _listed(each.tenants),
            _listed(each.tools),
            ", ".join(each.roles),
        )
        for each in reviewers
    ]
    echo_table(("ID", "NAME", "EXPIRES", "TENANTS", "TOOLS", "ROLES"), rows)


@token.command()
@click.argument("name_or_id")
@store_option
def revoke(name_or_id: str, store: str | None) -> None:
    """End one token, or all those of a name, and sign their browsers out."""
    if not (count := Reviewers(_store(store)).revoke(name_or_id)):
        raise click.ClickException(f"no token has the name or id {name_or_id!r}; see `toolhaft inbox token list`")
    echo(f"Tokens revoked: {count}")


@inbox.group()
def webhook() -> None:
    """Look after a webhook. URL is by default TOOLHAFT_WEBHOOK."""


@webhook.command()
@webhook_argument
@store_option
def secret(url: str, store: str | None) -> None:
    """Print the secret that signs what is sent to URL."""
    echo(_webhook(url, store).secret)


@webhook.command()
@webhook_argument
@store_option
@json_option
def undelivered(url: str, store: str | None, as_json: bool) -> None:
    """List the events that URL has not yet accepted."""
    deliveries = _webhook(url, store).undelivered()
    if as_json:
        echo_json([asdict(delivery) for delivery in deliveries])
        return
    rows = [(each.position, each.attempts, _when(each.due_at), each.problem) for each in deliveries]
    echo_table(("EVENT", "ATTEMPTS", "NEXT", "PROBLEM"), rows)


@webhook.command()
@webhook_argument
@store_option
def retry(url: str, store: str | None) -> None:
    """Have the inbox send all undelivered events now."""
    echo(f"Events due now: {_webhook(url, store).retry()}")


def _store(url: str | None) -> Store:
    """`--store` counts before a subcommand's name, as well as after it."""
    return open_store(url or click.get_current_context().obj)


def _provider(options: dict[str, Any]) -> OpenIdProvider | None:
    if not (given := {name.removeprefix("oidc_"): value for name, value in options.items() if value}):
        return None
    if not given.keys() >= {"issuer", "client_id"}:
        raise click.UsageError("an identity provider needs both --oidc-issuer and --oidc-client-id.")
    return OpenIdProvider(**given, client_secret=os.environ.get("TOOLHAFT_OIDC_CLIENT_SECRET") or None)


def _webhook(url: str, store: str | None) -> Webhook:
    return Webhook(url, _store(store), secret=os.environ.get("TOOLHAFT_WEBHOOK_SECRET"))


def _listed(names: list[str] | None) -> str:
    return "(all)" if names is None else ", ".join(names)


def _when(seconds: float | None) -> str:
    if seconds == 0:
        return "now"
    return "never" if seconds is None else time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(seconds))
