import uuid
from collections.abc import Mapping
from types import MappingProxyType
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, SecretStr

from toolhaft import ApprovalDecision, CallbackApproval, Executor, Hidden, Retry, ToolContext, ToolError, tool


class Login(BaseModel):
    host: str
    password: SecretStr
    cents: Annotated[int, AfterValidator(lambda euros: euros * 100)] = 0
    ticket: str = Field(default_factory=lambda: uuid.uuid4().hex)


SENT = {"logins": [{"host": "a", "password": "hunter2", "cents": 5}]}


def connector(ran, **options):
    def connect(logins: list[Login]) -> str:
        ran.extend((each.host, each.password.get_secret_value(), each.cents, each.ticket) for each in logins)
        return "connected"

    return tool(connect, confirm=True, **options)


def editing(change):
    def answer(request):
        change(arguments := request.arguments)
        return ApprovalDecision.approve(arguments)

    return CallbackApproval(answer)


async def test_an_edit_beside_a_nested_secret_runs_neither_its_mask_nor_a_validator_twice(run, ran):
    port = editing(lambda arguments: arguments["logins"][0].update(host="b"))
    result = await run(Executor(port), connector(ran), SENT)
    assert ran == [("b", "hunter2", 500, result.request.arguments["logins"][0]["ticket"])]


async def test_a_resume_runs_a_nested_secret_beside_a_generated_default(ran, parking):
    connect = connector(ran)
    request = (await parking.run(connect, SENT)).request
    parking.store.decide(request.id, ApprovalDecision.approve())
    assert (await parking.resume([connect], request.id)).ok
    assert ran == [("a", "hunter2", 500, request.arguments["logins"][0]["ticket"])]


async def test_items_that_an_edit_moves_keep_their_own_secrets(ran):
    sent = {"logins": [{"host": host, "password": f"for {host}"} for host in "abc"]}
    port = editing(lambda arguments: arguments.update(logins=arguments["logins"][:0:-1]))
    await Executor(port).run(connector(ran), sent)
    assert [each[:2] for each in ran] == [("c", "for c"), ("b", "for b")]


async def test_a_mask_whose_secret_is_unknown_is_refused(ran):
    port = editing(lambda arguments: arguments["logins"].append({"host": "b", "password": "**********"}))
    result = await Executor(port).run(connector(ran), SENT)
    assert result.error.kind == "invalid_arguments" and "logins.1.password" in result.text and not ran


async def test_a_secret_that_the_reviewer_types_reaches_the_tool_alone(ran):
    events = []
    port = editing(lambda arguments: arguments["logins"][0].update(password="swordfish"))
    result = await Executor(port, listeners=[events.append]).run(connector(ran), SENT)
    assert ran[0][1] == "swordfish" and "A reviewer changed" in result.text
    assert "swordfish" not in result.text + repr(events)


async def test_hidden_arguments_are_frozen_while_the_reviewer_thinks(run):
    accounts = ["own"]

    @tool(confirm=True)
    def close(accounts: Annotated[list[str], Hidden()]) -> list:
        return accounts

    port = CallbackApproval(lambda request: accounts.append("other") or ApprovalDecision.approve())
    assert (await run(Executor(port), close, {}, ToolContext(configurable={"accounts": accounts}))).value == ["own"]


async def test_a_hidden_argument_need_not_be_copyable(reviewer):
    @tool(confirm=True)
    def limit(plan: Annotated[Mapping, Hidden()]) -> int:
        return plan["seats"]

    ctx = ToolContext(configurable={"plan": MappingProxyType({"seats": 3})})
    assert (await Executor(reviewer).run(limit, {}, ctx)).value == 3


async def test_the_idempotency_key_survives_a_retry_with_a_generated_default(run, ran):
    @tool(retry=Retry(delay=0))
    def pay(ctx: ToolContext, reference: Annotated[uuid.UUID, Field(default_factory=uuid.uuid4)]) -> None:
        ran.append((ctx.idempotency_key, reference))
        raise ToolError("try again")

    await run(Executor(), pay, {})
    assert len(ran) == 3 and len(set(ran)) == 1


async def test_listeners_hear_the_arguments_as_they_were_before_the_tool_changed_them(run):
    @tool
    def drain(items: list[int]) -> None:
        items.clear()

    events = []
    await run(Executor(listeners=[events.append]), drain, {"items": [1, 2]})
    assert events[-1].data["arguments"] == {"items": [1, 2]}


async def test_an_edit_leaves_unset_what_nobody_sent():
    class Changes(BaseModel):
        name: str | None = None
        email: str | None = None

    @tool(confirm=True)
    def update(changes: Changes) -> dict:
        return changes.model_dump(exclude_unset=True)

    port = editing(lambda arguments: arguments["changes"].update(name="Anne"))
    assert (await Executor(port).run(update, {"changes": {"name": "Ann"}})).value == {"name": "Anne"}


async def test_an_edit_of_a_list_that_a_validator_sorts_runs_as_it_was_typed():
    @tool(confirm=True)
    def pay(bills: Annotated[list[dict], AfterValidator(lambda bills: sorted(bills, key=str))]) -> list:
        return bills

    port = editing(lambda arguments: arguments["bills"][0].update(sum=9))
    result = await Executor(port).run(pay, {"bills": [{"id": "b", "sum": 2}, {"id": "a", "sum": 1}]})
    assert result.value == [{"id": "a", "sum": 9}, {"id": "b", "sum": 2}]
