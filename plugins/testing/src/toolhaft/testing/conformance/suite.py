"""All the topics in one class."""

from toolhaft.testing.conformance.approval import ApprovalChecks
from toolhaft.testing.conformance.context import ContextChecks
from toolhaft.testing.conformance.failures import FailureChecks
from toolhaft.testing.conformance.history import HistoryChecks
from toolhaft.testing.conformance.identity import IdentityChecks
from toolhaft.testing.conformance.loop import LoopChecks
from toolhaft.testing.conformance.openapi import OpenAPIChecks
from toolhaft.testing.conformance.parked import ParkedChecks
from toolhaft.testing.conformance.pause import PauseChecks
from toolhaft.testing.conformance.results import ResultChecks
from toolhaft.testing.conformance.schemas import SchemaChecks


class Conformance(
    OpenAPIChecks,
    HistoryChecks,
    PauseChecks,
    ParkedChecks,
    IdentityChecks,
    ApprovalChecks,
    ContextChecks,
    FailureChecks,
    SchemaChecks,
    ResultChecks,
    LoopChecks,
):
    """Subclass it as `Test...` and set `target`. Declare what the framework lacks in support.toml beside the test."""
