"""What is down gives a result that says truly whether the tool ran, and costs no approval."""

import pytest

from toolhaft import ApprovalDecision, Executor, NotStarted, StoreApproval, ToolContext, tool
from toolhaft.execution import Journal
from toolhaft.store import SqliteDatabase, Store

CALL = ToolContext(tenant="acme", user="u1", run_id="r", call_id="c")


class Flaky(SqliteDatabase):
    is_down = False

    def query(self, sql, parameters):
        if self.is_down:
            raise self.failure("down")
        return super().query(sql, parameters)

    def transaction(self):
        if self.is_down:
            raise self.failure("down")
        return super().transaction()


def approved(executor, spec, arguments):
    request = executor.run_sync(spec, arguments, CALL).request
    return executor.store.decide(request.id, ApprovalDecision.approve())


@pytest.mark.parametrize("down", ["store", "context"])
async def test_a_resume_during_an_outage_is_blocked_and_can_be_tried_again(refund, ran, down):
    database, directory = Flaky(), {"u1": ToolContext()}
    executor = Executor(StoreApproval(Store(database)), context=lambda tenant, user: directory[user])
    request = approved(executor, refund, {"amount": 250})
    database.is_down = down == "store"
    directory.clear()
    result = await executor.resume([refund], request.id)
    assert (result.error.kind, result.rule, ran) == ("blocked", down, [])
    database.is_down, directory["u1"] = False, ToolContext()
    assert (await executor.resume([refund], request.id)).ok


async def test_a_result_that_a_journal_cannot_save_is_given_and_saved_later():
    database = Flaky()

    @tool
    def pay() -> str:
        database.is_down = True
        return "paid"

    executor, journal = Executor(store=Store(database)), Journal("work")
    await journal.asave()
    assert (await executor.run(pay, {}, ToolContext(journal=journal))).value == "paid"
    database.is_down = False
    await journal.asave()
    assert (await executor.run(pay, {}, ToolContext(journal=Journal("work")))).replayed


async def test_an_approval_stays_usable_if_neither_the_tool_nor_its_fallback_started(parking):
    def no_token() -> None:
        raise NotStarted("There is no token.")

    spec = tool(no_token, confirm=True, fallback=tool(no_token, name="spare"))
    request = approved(parking, spec, {})
    assert "fallback" in (await parking.resume([spec], request.id)).text
    assert parking.store.get(request.id).status == "approved"
