"""Every error of this package.

OpenAPIError (a ToolhaftError)
├── SpecLoadError                  the document cannot be fetched or decoded
│   └── InvalidSpecError           it is no API description, or a part of it is broken
│       └── UnsupportedVersionError
└── HTTPExecutionError             a ToolError, so the model reads its message
    ├── ExecutionTimeoutError
    ├── AuthenticationError
    └── RequestNotSent             a NotStarted: how a tool reports any of these when nothing was sent
"""

from toolhaft.errors import NotStarted, ToolError, ToolhaftError, ToolUsageError


class OpenAPIError(ToolhaftError):
    """The root of the tree."""


class SpecLoadError(OpenAPIError, ToolUsageError):
    """A document cannot be read."""


class InvalidSpecError(SpecLoadError):
    """A document, or a part of one, does not follow the standard."""


class UnsupportedVersionError(InvalidSpecError):
    """A document is neither Swagger 2.0 nor OpenAPI 3.0, 3.1 or 3.2."""


class HTTPExecutionError(OpenAPIError, ToolError):
    """A request failed. `status_code` is set if the server answered."""

    def __init__(self, message: str, status_code: int | None = None) -> None:
        super().__init__(message)
        self.status_code = status_code


class ExecutionTimeoutError(HTTPExecutionError):
    """The server did not answer in time."""


class RequestNotSent(HTTPExecutionError, NotStarted):
    """A tool's call failed before anything reached the server, or with a 401, so its approval can be used again."""


class AuthenticationError(HTTPExecutionError):
    """There are no credentials for this call."""
