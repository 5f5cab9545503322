"""Describe an agent, and send its model calls, signed, through a proxy that checks them."""

from toolhaft.guardian.agent import Agent, Guardian
from toolhaft.guardian.definition import Definition, definition_schema
from toolhaft.guardian.errors import (
    CallRefused,
    CannotRoute,
    DefinitionContainsSecret,
    GuardianError,
    InvalidDefinition,
    ModelNotRoutedThroughProxy,
    NotEnrolled,
    ProxyRefused,
    ProxyUnreachable,
    StateError,
)

__all__ = [
    "Agent",
    "CallRefused",
    "CannotRoute",
    "Definition",
    "DefinitionContainsSecret",
    "Guardian",
    "GuardianError",
    "InvalidDefinition",
    "ModelNotRoutedThroughProxy",
    "NotEnrolled",
    "ProxyRefused",
    "ProxyUnreachable",
    "StateError",
    "definition_schema",
]
