import pytest

from toolhaft import ApprovalDecision, Executor, StoreApproval, tool


class Reviewer:
    """A port that gives the same answer each time, and keeps what it was asked."""

    def __init__(self):
        self.answer = ApprovalDecision.approve()
        self.asked = []

    async def request(self, request):
        self.asked.append(request)
        if isinstance(self.answer, BaseException):
            raise self.answer
        return self.answer


@pytest.fixture
def reviewer():
    return Reviewer()


@pytest.fixture
def ran():
    return []


@pytest.fixture
def refund(ran):
    @tool(confirm=lambda args: args.amount > 100)
    def refund(amount: float) -> str:
        """Refund an order."""
        ran.append(amount)
        return f"refunded {amount:g}"

    return refund


@pytest.fixture
def parking():
    return Executor(StoreApproval())


@pytest.fixture(params=["run", "run_sync"])
def run(request):
    """Each behaviour must be the same for async and for blocking callers."""

    async def run(executor, *arguments, **keywords):
        if request.param == "run":
            return await executor.run(*arguments, **keywords)
        return executor.run_sync(*arguments, **keywords)

    return run
