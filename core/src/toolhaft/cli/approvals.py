"""`toolhaft approvals`"""

from __future__ import annotations

import json
import time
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
        rows = (
            (each.id, each.status, each.tool, each.tenant, each.user, _when(each.created_at), _json(each.arguments))
            for each in found
        )
        echo_table(("ID", "STATUS", "TOOL", "TENANT", "USER", "ASKED", "ARGUMENTS"), rows)
    else:
        note("There are no requests." if status == "all" else f"There are no {status} requests.")


@approvals.command()
@id_argument
@store_option
@json_option
def show(request_id: str, store: str | None, as_json: bool) -> None:
    """Show all of one request."""
    request = toolhaft.open_store(store).get(request_id)
    if as_json:
        echo_json(request.to_dict() | {"schema": request.schema})
        return
    for name, value in request.to_dict().items():
        if value is not None:
            text = _when(value) if name.endswith("_at") else value if isinstance(value, str) else _json(value)
            echo(f"{name + ':':13}{one_line(text)}")


@approvals.command()
@id_argument
@click.option("--edit", metavar="JSON", help="All the arguments to run with, in place of the model's.")
@click.option("--allow-self-approval", is_flag=True, help="Approve even if the reviewer made the call.")
@reviewer_option
@store_option
@json_option
def approve(
    request_id: str, edit: str | None, allow_self_approval: bool, reviewer: str | None, store: str | None, as_json: bool
) -> None:
    """Let a call run, once."""
    requests = toolhaft.open_store(store)
    try:
        edited = None if edit is None else requests.get(request_id).check_edit(edit)
    except InvalidArguments as error:
        raise click.ClickException(f"nothing was decided, as the edit does not fit the tool: {error}") from error
    decision = toolhaft.ApprovalDecision.approve(edited, reviewer)
    _report(requests.decide(request_id, decision, allow_self_approval=allow_self_approval), as_json)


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


def _report(request: ApprovalRequest, as_json: bool) -> None:
    if as_json:
        echo_json(request.to_dict())
    else:
        echo(f"Request {request.id} for {request.tool} is {request.status}.")


def _when(seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M:%S %Z", time.localtime(seconds))


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
