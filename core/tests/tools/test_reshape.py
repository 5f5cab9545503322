import pytest
from pydantic import BaseModel, SecretStr

from toolhaft import (
    ApprovalDecision,
    CallbackApproval,
    Executor,
    Hidden,
    Image,
    ToolContext,
    ToolDefinitionError,
    ToolUsageError,
    tool,
)

run = Executor().run_sync
ACME = ToolContext(tenant="acme", configurable={"region": "eu"})


class Charge(BaseModel):
    amount: int = 0
    account: str
    waive_fees: bool = False


@tool
def charge(body: Charge | None = None, region: str = "us", note: str = "") -> dict:
    """Charge an account."""
    return {"charge": body, "region": region, "lines": [{"id": 1, "cost": 2}], "internal": "x"}


narrow = charge.spec.replace(
    name="charge_own", allow=["body.amount"], bind={"body.account": lambda ctx: ctx.tenant, "region": Hidden()}
)


def test_bound_arguments_come_from_the_context():
    value = run(narrow, {"body": {"amount": 5}}, ACME).value
    assert (value["charge"], value["region"]) == (Charge(amount=5, account="acme"), "eu")
    assert not any(word in str(narrow.schema) for word in ("account", "region", "waive_fees", "note"))


@pytest.mark.parametrize("arguments", [{}, {"body": None}])
def test_leaving_out_the_object_keeps_its_bound_value(arguments):
    assert run(narrow, arguments, ACME).value["charge"].account == "acme"


@pytest.mark.parametrize(
    "arguments", [{"note": "n"}, {"region": "us"}, {"body": {"account": "other"}}, {"body": {"waive_fees": True}}]
)
def test_the_model_can_send_nothing_else(arguments):
    assert run(narrow, arguments, ACME).error.kind == "invalid_arguments"


def test_a_bound_value_of_the_wrong_type_is_the_hosts_error():
    with pytest.raises(ToolUsageError, match=r"body\.account"):
        run(narrow, {}, ACME.replace(tenant=None))


def test_rules_see_bound_arguments():
    gated = narrow.replace(confirm=lambda args: args.body.account == "acme")
    assert run(gated, {}, ACME).error.kind == "denied"
    assert run(gated, {}, ACME.replace(tenant="other")).ok


def test_projections_stack():
    projected = charge.spec.replace(project=["lines.id", "region"])
    assert run(projected).value == {"region": "us", "lines": [{"id": 1}]}
    assert run(projected.replace(project=len)).value == 2
    assert "internal" in run(charge).value


def test_an_unknown_path_is_a_definition_error():
    with pytest.raises(ToolDefinitionError, match="amuont"):
        charge.spec.replace(allow=["body.amuont"])


def test_a_reshaped_tool_still_masks_its_secrets_and_runs_with_them():
    @tool(confirm=True)
    def sign_in(user: str, host: str, password: SecretStr) -> str:
        return f"{host} {password.get_secret_value()}"

    events = []
    port = CallbackApproval(lambda request: ApprovalDecision.approve({**request.arguments, "host": "b"}))
    spec = sign_in.spec.replace(bind={"user": "ann"}).replace(allow=["host", "password"])
    result = Executor(port, listeners=[events.append]).run_sync(spec, {"host": "a", "password": "hunter2"})
    assert result.value == "b hunter2"
    assert "hunter2" not in repr([event.data.get("arguments") for event in events]) + result.request.arguments_json


def test_a_projection_keeps_an_image():
    @tool
    def scan() -> dict:
        return {"pages": [{"image": Image(b"png"), "owner": "ann"}]}

    result = Executor().run_sync(scan.spec.replace(project=["pages.image"]))
    assert result.parts == (Image(b"png"),) and "ann" not in result.text
