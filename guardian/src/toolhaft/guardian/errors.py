"""The guardian's errors.

GuardianError
├── CannotRoute (TypeError)            a model would be called without a signature
├── InvalidDefinition (ValueError)     something cannot be recorded
│   └── DefinitionContainsSecret
├── CallRefused (ValueError)           middleware changed a call into one that is not described
├── ModelNotRoutedThroughProxy         middleware gave a call a model that is not the agent's
├── NotEnrolled                        this host has no key for the agent
├── ProxyRefused
├── ProxyUnreachable
└── StateError                         a key file or the proxy's database cannot be used as asked
"""

import sys
from functools import cache
from typing import Any, TypeVar

from toolhaft.errors import ToolhaftError


class GuardianError(ToolhaftError):
    """The root of the guardian's errors."""


class CannotRoute(GuardianError, TypeError):
    """A model or a client would be called without going through the proxy."""


class InvalidDefinition(GuardianError, ValueError):
    """Something cannot be written into a definition, or a file is not a definition."""


class DefinitionContainsSecret(InvalidDefinition):
    """A definition would hold a credential. The message gives its place, never its value."""


class CallRefused(GuardianError, ValueError):
    """A model call differs from the agent's definition, and was not sent."""


class ModelNotRoutedThroughProxy(GuardianError):
    """A model call was about to use a model that is not bound to the agent."""


class NotEnrolled(GuardianError):
    """This host has no key for the agent."""


class ProxyRefused(GuardianError):
    """The proxy turned a request down without calling the provider. `code` says which check failed."""

    def __init__(self, code: str, message: str, status: int = 403) -> None:
        Exception.__init__(self, code, message, status)
        self.code, self.message, self.status = code, message, status

    def __str__(self) -> str:
        return f"the guardian proxy refused the request ({self.code}): {self.message}"


class ProxyUnreachable(GuardianError):
    """No guardian proxy answered."""


class StateError(GuardianError):
    """A key file or the proxy's database cannot be read, or cannot be changed as asked."""


_Error = TypeVar("_Error", bound=GuardianError)

# Each of these layers retries, replaces or hides any error that does not derive from its own class.
_PASSED_ON = (
    ("langgraph.errors", "GraphBubbleUp"),
    ("langchain_core.exceptions", "ModelError"),
    ("anthropic", "AnthropicError"),
)


def unswallowable(error: _Error) -> _Error:
    """`error` in a form that retry and fallback layers hand straight to the caller."""
    bases = [getattr(sys.modules.get(module), name, None) for module, name in _PASSED_ON]
    missing = tuple(base for base in bases if base and not isinstance(error, base))
    kind: type = type(error)
    passed_on: _Error = _mixed(kind, *missing)(*error.args)
    return passed_on


@cache
def _mixed(kind: type, *bases: type) -> Any:
    members = {"__module__": kind.__module__, "__reduce__": lambda self: (kind, self.args)}
    return type(kind.__name__, (kind, *bases), members)
