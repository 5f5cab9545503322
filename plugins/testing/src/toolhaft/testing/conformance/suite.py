"""All the topics in one class, for each of the two ways to build an agent."""

import sys

import pytest

from toolhaft.testing.conformance.approval import ApprovalChecks
from toolhaft.testing.conformance.context import ContextChecks
from toolhaft.testing.conformance.cut_off import CutOffChecks
from toolhaft.testing.conformance.failures import FailureChecks
from toolhaft.testing.conformance.history import HistoryChecks
from toolhaft.testing.conformance.identity import IdentityChecks
from toolhaft.testing.conformance.loop import LoopChecks, TurnLimitChecks
from toolhaft.testing.conformance.openapi import OpenAPIChecks
from toolhaft.testing.conformance.parked import ParkedChecks
from toolhaft.testing.conformance.policies import PolicyChecks
from toolhaft.testing.conformance.results import ResultChecks
from toolhaft.testing.conformance.rounds import RoundChecks
from toolhaft.testing.conformance.schemas import SchemaChecks
from toolhaft.testing.conformance.tenants import TenantChecks
from toolhaft.testing.conformance.user_built import UserBuiltChecks

# These turn on what the executor does once it has a call, and other checks show that it gets the call.
_SAME_WITH_HELPERS = frozenset([
    "test_a_cached_result_stays_with_its_tenant",
    "test_a_dependency_is_opened_after_approval_and_closed_after_the_call",
    "test_a_nested_call_is_approved_on_its_own",
    "test_openapi_tools_are_approved_denied_and_edited",
    "test_waiting_for_the_reviewer_does_not_count_toward_the_timeout",
])  # fmt: skip


class _EitherAgent(
    OpenAPIChecks,
    PolicyChecks,
    RoundChecks,
    ParkedChecks,
    IdentityChecks,
    ApprovalChecks,
    TenantChecks,
    ContextChecks,
    CutOffChecks,
    FailureChecks,
    SchemaChecks,
    ResultChecks,
    LoopChecks,
):
    pass


class UserBuiltConformance(UserBuiltChecks, _EitherAgent):
    """Checks an agent built from exported tools alone. Subclass it as `Test...`, and set `agent` to a `UserAgent`."""


class Conformance(HistoryChecks, TurnLimitChecks, _EitherAgent):
    """Checks the agent of `toolhaft run`, with the plugin's helpers. Subclass it as `Test...`, and set `target`."""

    @pytest.fixture(autouse=True)
    def _not_twice(self, request: pytest.FixtureRequest) -> None:
        beside = [each for each in vars(sys.modules[type(self).__module__]).values() if isinstance(each, type)]
        user_built = any(each in beside for each in UserBuiltConformance.__subclasses__())
        if user_built and request.node.originalname in _SAME_WITH_HELPERS:
            pytest.skip("checked on the user-built agent, and helpers cannot change it")
