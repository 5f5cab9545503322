"""`toolhaft approvals`"""

from __future__ import annotations

import json
import time
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import toolhaft
from toolhaft.cli.options import json_option, login_name, store_option
from toolhaft.cli.output import echo, echo_json, echo_table, note, one_line
from toolhaft.errors import InvalidArguments

if TYPE_CHECKING:
    from toolhaft.store import ApprovalRequest, Status

_STATUSES: tuple[Status, ...] = ("pending", "approved", "denied", "expired", "running", "done")
_DAY = 86_400

id_argument = click.argument("request_id", metavar="ID")
reviewer_option = click.option(
    "--reviewer", metavar="NAME", default=login_name, help="Recorded with the decision. By default your login name."
)


@click.group()
def approvals() -> None:
    """Review the calls that wait in the store."""


@approvals.command("list")
@click.option("--status", type=click.Choice([*_STATUSES, "all"]), default="pending", show_default=True)
@click.option("--tenant", help="Only this tenant's requests.")
@click.option("--tool", help="Only this tool's requests.")
@click.option("--limit", type=click.IntRange(min=1), help="Only the newest so many.")
@store_option
@json_option
def list_requests(status: Any, store: str | None, as_json: bool, **filters: Any) -> None:
    """List requests, oldest first."""
    found = toolhaft.open_store(store).requests(status=_STATUSES if status == "all" else status, **filters)[::-1]
    if as_json:
        echo_json([request.to_dict() for request in found])
    elif found:
        columns = ("ID", "STATUS", "TOOL", "TENANT", "USER", "ASKED", "RULE", "VOTES", "ARGUMENTS")
        echo_table(columns, map(_row, found))
    else:
        note("There are no requests." if status == "all" else f"There are no {status} requests.")


@approvals.command()
@id_argument
@store_option
@json_option
def show(request_id: str, store: str | None, as_json: bool) -> None:
    """Show all of one request."""
    from toolhaft.approval import standing_of

    request = toolhaft.open_store(store).get(request_id)
    if as_json:
        echo_json(request.to_dict() | {"schema": request.schema})
        return
    for name, value in request.to_dict().items():
        if value not in (None, []) and name not in ("votes", "approvals_missing", "can_remember", "returned"):
            text = _when(value) if name.endswith("_at") else value if isinstance(value, str) else _json(value)
            echo(f"{name + ':':13}{one_line(text)}")
    for line in standing_of(request):
        echo(one_line(line))


@approvals.command()
@id_argument
@click.option("--edit", metavar="JSON", help="All the arguments to run with, in place of the model's.")
@click.option("--role", "roles", metavar="ROLE", multiple=True, help="One of the reviewer's roles. Repeatable.")
@click.option("--remember", is_flag=True, help="Also let like calls run unasked, within the bounds that `show` gives.")
@click.option("--allow-self-approval", is_flag=True, help="Approve even if the reviewer made the call.")
@reviewer_option
@store_option
@json_option
def approve(
    request_id: str,
    edit: str | None,
    roles: list[str],
    remember: bool,
    allow_self_approval: bool,
    reviewer: str | None,
    store: str | None,
    as_json: bool,
) -> None:
    """Let a call run, once."""
    requests = toolhaft.open_store(store)
    request = requests.get(request_id)
    if remember and not request.can_remember:
        raise click.ClickException(
            "nothing was decided: only a call with a user, whose rules all allow it, can be remembered"
        )
    try:
        edited = None if edit is None else request.check_edit(edit)
    except InvalidArguments as error:
        raise click.ClickException(f"nothing was decided, as the edit does not fit the tool: {error}") from error
    decision = toolhaft.ApprovalDecision.approve(edited, reviewer, roles=roles, remember=remember)
    _report(requests.decide(request_id, decision, allow_self_approval=allow_self_approval, seen=request), as_json)


@approvals.command()
@id_argument
@click.option("--reason", help="The model reads this.")
@reviewer_option
@store_option
@json_option
def deny(request_id: str, reason: str | None, reviewer: str | None, store: str | None, as_json: bool) -> None:
    """Refuse a call."""
    _report(toolhaft.open_store(store).decide(request_id, toolhaft.ApprovalDecision.deny(reason, reviewer)), as_json)


@approvals.command()
@id_argument
@click.argument("outcome", type=click.Choice(["succeeded", "failed", "not_run"]))
@click.option("--note", "remark", default="", help="Added to the result that the model reads.")
@reviewer_option
@store_option
@json_option
def resolve(request_id: str, outcome: Any, remark: str, reviewer: str | None, store: str | None, as_json: bool) -> None:
    """Settle a call that started and recorded no result.

    `list --status running` shows them. Check first that its process has ended: after not_run, it may run again.
    """
    _report(toolhaft.open_store(store).settle(request_id, outcome, note=remark, reviewer=reviewer), as_json)


@approvals.command()
@click.option("--older-than", metavar="DAYS", type=click.FloatRange(min=0), default=30, show_default=True)
@store_option
@json_option
def prune(older_than: float, store: str | None, as_json: bool) -> None:
    """Delete old closed requests and idle records."""
    deleted = toolhaft.open_store(store).prune(older_than * _DAY)
    if as_json:
        echo_json({"deleted": deleted})
    else:
        echo(f"Closed requests deleted: {deleted}")


@approvals.group()
def grants() -> None:
    """See and end the standing grants that `approve --remember` gives."""


@grants.command("list")
@click.option("--tenant", help="Only this tenant's grants.")
@store_option
@json_option
def list_grants(tenant: str | None, store: str | None, as_json: bool) -> None:
    """List the grants in force, oldest first."""
    found = (known := toolhaft.open_store(store).grants).list(tenant=tenant)
    if as_json:
        echo_json([asdict(each) | {"uses": known.uses(each.id)} for each in found])
    elif found:
        columns = ("ID", "TOOL", "TENANT", "USER", "REVIEWER", "UNTIL", "ARGUMENTS")
        rows = (
            (it.id, it.tool, it.tenant, it.user, it.reviewer, _when(it.expires_at), _json(it.arguments)) for it in found
        )
        echo_table(columns, rows)
    else:
        note("There are no grants.")


@grants.command()
@click.argument("grant_id", metavar="ID")
@store_option
def revoke(grant_id: str, store: str | None) -> None:
    """End a grant, so that its calls are asked about again."""
    toolhaft.open_store(store).grants.revoke(grant_id)
    echo(f"Grant {grant_id} is revoked.")


def _row(request: ApprovalRequest) -> tuple[str | None, ...]:
    votes = f"{len(request.votes)}/{len(request.votes) + request.approvals_missing}"
    who = (request.id, request.status, request.tool, request.tenant, request.user)
    return (*who, _when(request.created_at), request.rule, votes, _json(request.arguments))


def _report(request: ApprovalRequest, as_json: bool) -> None:
    if as_json:
        echo_json(request.to_dict())
    else:
        missing = f" Approvals still needed: {request.approvals_missing}." if request.approvals_missing else ""
        echo(f"Request {request.id} for {request.tool} is {request.status}.{missing}")


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(seconds))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
