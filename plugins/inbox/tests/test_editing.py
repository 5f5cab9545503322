"""An edit reaches the tool exactly as it was typed, and a secret in it reaches nobody else."""

import json
from datetime import date
from decimal import Decimal
from typing import Annotated

import pytest
from click.testing import CliRunner
from pydantic import BaseModel, Field, SecretStr
from replies import both_databases, failure, listed, paged

from toolhaft import ApprovalDecision, Ask, AuditTrail, Executor, Remember, StoreApproval, ToolContext, ToolSpec, tool
from toolhaft.cli import main
from toolhaft.inbox import RunHistory
from toolhaft.inbox.events import event_of
from toolhaft.schema import MASK

SECRET = "correct-horse"
LONG = "12345678901234567890.123456789012345678"


class Part(BaseModel):
    price: Decimal | None = None


class Login(BaseModel):
    user: str
    password: SecretStr


@pytest.fixture
def got():
    return []


@pytest.fixture
def book(got):
    @tool(confirm=True)
    def book(
        total: Annotated[Decimal, Field(gt=0)],
        day: Annotated[date, Field(ge=date(2027, 1, 1))] = date(2027, 1, 4),
        parts: list[Part] | None = None,
        weight: float = 1,
        memo: str = "",
    ) -> None:
        got.extend([total, parts, weight, memo])

    return book


@both_databases
def test_digits_and_line_ends_are_kept(store, client, book, got):
    executor = Executor(StoreApproval(store))
    request = executor.run_sync(book, {"total": "1.10"}).request
    memo = " one\r\ntwo\rthree\n"
    edit = f'{{"total": {LONG}, "parts": [{{"price": 2.50}}], "weight": 0.25, "memo": {json.dumps(memo)}}}'
    shown = client.post(f"/api/requests/{request.id}/approve", content=f'{{"arguments": {edit}}}').json()
    assert shown["changes"][0] == {"path": ["total"], "before": "1.10", "after": LONG}
    assert executor.resume_sync([book], request.id).ok
    assert [str(got[0]), str(got[1][0].price), *got[2:]] == [LONG, "2.50", 0.25, memo]


def test_limits_are_given_and_each_error_names_its_field(store, client, book):
    path = f"/api/requests/{Executor(StoreApproval(store)).run_sync(book, {'total': 1}).request.id}"
    fields = client.get(path).json()["edit_schema"]["properties"]
    assert fields["day"]["x-python-type"] == {"type": "date", "ge": "2027-01-01"}
    assert fields["total"]["x-python-type"]["type"] == "decimal"
    unfit = client.post(
        f"{path}/check", json={"arguments": {"total": -1, "day": "2026-12-31", "parts": [{"price": "1,5"}]}}
    )
    assert [each["path"] for each in unfit.json()["error"]["problems"]] == [["total"], ["day"], ["parts", 0, "price"]]
    for number in ("1e999", "1e99999999999999999999999"):
        answer = client.post(f"{path}/approve", content=f'{{"arguments": {{"total": 1, "weight": {number}}}}}')
        assert answer.status_code in (400, 422)


@pytest.fixture(params=["python", "json_schema"])
def connect(request, got):
    def rule(args):
        return Ask(approvals=2, remember=Remember(60))

    @tool(confirm=rule)
    def connect(login: Login) -> None:
        got.append((login.user, login.password.get_secret_value()))

    def from_json(sent):
        got.append((sent["login"]["user"], sent["login"]["password"]))

    plain = ToolSpec.from_schema(
        name="connect", description="", schema=connect.spec.schema, func=from_json, confirm=rule
    )
    return connect if request.param == "python" else plain


def test_only_the_tool_gets_a_secret_that_a_reviewer_types(store, client_for, connect, got, tmp_path):
    history, trail = RunHistory(store), tmp_path / "audit.jsonl"
    executor = Executor(StoreApproval(store), listeners=[history, AuditTrail(trail, results=True)])
    ctx = ToolContext(user="u1", run_id="run-1")
    request = executor.run_sync(connect, {"login": {"user": "a", "password": "guess"}}, ctx).request
    path, ann, bob, said = f"/api/requests/{request.id}", client_for("ann"), client_for("bob"), []

    def look_everywhere():
        assert history.flush()
        (run,) = paged(bob, "/api/runs", "runs")
        pages = [path, f"{path}/run", "/api/requests", "/api/requests?brief=1", "/api/events?after=0", "/api/grants"]
        said.extend(bob.get(page).raise_for_status().text for page in (*pages, f"/api/runs/{run['id']}"))
        said.extend(json.dumps(event_of(entry, None)) for entry in store.feed())
        commands = [
            f"approvals show {request.id}",
            "approvals list --status all",
            "approvals grants list",
            "runs show run-1",
        ]
        for command in [*commands, *(f"{each} --json" for each in commands), "runs export run-1 -o -"]:
            printed = CliRunner().invoke(main, [*command.split(), "--store", store.database.name])
            assert printed.exit_code == 0, printed.output
            said.append(printed.output)
        assert (
            listed(bob, search=SECRET) == [] and bob.get("/api/counts", params={"search": SECRET}).json()["total"] == 0
        )

    typed = {"arguments": {"login": {"user": "a", "password": SECRET}}}
    checked = ann.post(f"{path}/check", json=typed)
    (change,) = checked.json()["changes"]
    assert change == {"path": ["login", "password"], "before": MASK, "after": MASK, "secret": True}
    assert failure(ann.post(f"{path}/approve", json={"arguments": checked.json()["arguments"]})) == (
        422,
        "invalid_arguments",
    )
    said += [checked.text, ann.post(f"{path}/approve", json=typed).raise_for_status().text]
    look_everywhere()
    # The second reviewer changes the field beside the secret, and leaves its mask.
    beside = {"arguments": {"login": {"user": "b", "password": MASK}}, "seen": bob.get(path).json()["seen"]}
    edited = bob.post(f"{path}/approve", json=beside | {"remember": True}).raise_for_status()
    said += [edited.text, ann.post(f"{path}/approve", json={"seen": edited.json()["seen"], "remember": True}).text]
    look_everywhere()
    said.append(repr(executor.resume_sync([connect], request.id).to_record()))
    look_everywhere()
    assert got == [("b", SECRET)] and len(store.grants.list()) == 1
    assert [text for text in (*said, trail.read_text()) if SECRET in text] == []


@pytest.mark.parametrize(
    ("users", "passwords"),
    [
        ("b", [SECRET]),
        ("ba", [SECRET, "first"]),
        ("ac", ["first", SECRET]),
        ("bab", [SECRET, "first", SECRET]),
        ("c", None),
    ],
)
def test_a_typed_secret_stays_with_its_item_when_the_next_reviewer_changes_the_list(
    store, client_for, got, users, passwords
):
    @tool(confirm=lambda args: Ask(approvals=2))
    def connect_all(logins: list[Login]) -> None:
        got.extend(login.password.get_secret_value() for login in logins)

    def logins(users, passwords=(MASK,) * 3):
        return {"logins": [{"user": user, "password": it} for user, it in zip(users, passwords, strict=False)]}

    def approve(client, arguments=None):
        return client.post(f"{path}/approve", json={"arguments": arguments, "seen": client.get(path).json()["seen"]})

    executor, ann = Executor(StoreApproval(store)), client_for("ann")
    request = executor.run_sync(connect_all, logins("ab", ["first", "second"])).request
    path = f"/api/requests/{request.id}"
    approve(ann, logins("ab", [MASK, SECRET])).raise_for_status()
    edited = approve(client_for("bob"), logins(users))
    if passwords is None:
        assert [each["path"] for each in edited.json()["error"]["problems"]] == [["logins", 0, "password"]]
    else:
        approve(ann).raise_for_status()
        assert executor.resume_sync([connect_all], request.id).ok and got == passwords


@pytest.mark.parametrize("vary", [[], ["login.password"]])
def test_a_grant_is_offered_only_if_it_would_cover_a_call_with_a_secret(store, client, vary):
    @tool(confirm=lambda args: Ask(remember=Remember(60, vary=vary)))
    def connect(login: Login) -> None: ...

    agent = Executor(StoreApproval(store)).bind(user="u1", thread_id="chat")
    arguments = {"login": {"user": "a", "password": SECRET}}
    request = agent.run_sync(connect, arguments).request
    offer = client.get(f"/api/requests/{request.id}").json()["remember"]
    store.decide(request.id, ApprovalDecision.approve(reviewer="ann", remember=True))
    assert agent.resume_sync([connect], request.id).ok
    assert (offer is not None) == agent.run_sync(connect, arguments).ok == bool(vary)
