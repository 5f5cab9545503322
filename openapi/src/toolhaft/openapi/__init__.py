"""OpenAPI and Swagger documents as tools for any agent framework."""

from toolhaft.openapi.adapters import (
    OpenAPI3Adapter,
    SpecAdapter,
    Swagger2Adapter,
    detect_spec_version,
    normalize_spec,
    select_adapter,
)
from toolhaft.openapi.auth.oauth import OAuth2ClientCredentialsProvider
from toolhaft.openapi.auth.providers import (
    APIKeyCookieProvider,
    APIKeyHeaderProvider,
    APIKeyQueryProvider,
    BasicAuthProvider,
    BearerAuthProvider,
    CompositeProvider,
    ContextProvider,
    RequestProvider,
    StaticHeadersProvider,
)
from toolhaft.openapi.document.loader import OpenAPILoader, OpenAPISpec
from toolhaft.openapi.document.models import MediaType, Operation, Parameter, RequestBody, Response, Schema, Skipped
from toolhaft.openapi.document.parser import OpenAPIParser
from toolhaft.openapi.document.references import ReferenceResolver
from toolhaft.openapi.errors import (
    AuthenticationError,
    ExecutionTimeoutError,
    HTTPExecutionError,
    InvalidSpecError,
    OpenAPIError,
    SpecLoadError,
    UnsupportedVersionError,
)
from toolhaft.openapi.http.building import BuiltRequest, RequestBuilder
from toolhaft.openapi.http.exchange import exchange_of
from toolhaft.openapi.http.executor import AsyncHTTPExecutor
from toolhaft.openapi.http.replies import ResponseData
from toolhaft.openapi.langchain import LangChainToolFactory
from toolhaft.openapi.middleware.cache import CacheMiddleware
from toolhaft.openapi.middleware.logs import LoggingMiddleware
from toolhaft.openapi.middleware.pagination import PaginationMiddleware
from toolhaft.openapi.middleware.pipeline import Middleware, MiddlewarePipeline
from toolhaft.openapi.middleware.rate_limit import RateLimitMiddleware
from toolhaft.openapi.middleware.retry import RetryMiddleware
from toolhaft.openapi.schemas.converter import PydanticFactory, SchemaConverter
from toolhaft.openapi.search.index import OperationIndex, SearchResult
from toolhaft.openapi.toolkit import GenericOpenAPIToolkit, OpenAPIToolkit
from toolhaft.openapi.tools.generic import GenericHTTPToolFactory
from toolhaft.openapi.tools.selection import Selection
from toolhaft.openapi.tools.typed import ToolFactory, operation_of

__all__ = [
    "APIKeyCookieProvider",
    "APIKeyHeaderProvider",
    "APIKeyQueryProvider",
    "AsyncHTTPExecutor",
    "AuthenticationError",
    "BasicAuthProvider",
    "BearerAuthProvider",
    "BuiltRequest",
    "CacheMiddleware",
    "CompositeProvider",
    "ContextProvider",
    "ExecutionTimeoutError",
    "GenericHTTPToolFactory",
    "GenericOpenAPIToolkit",
    "HTTPExecutionError",
    "InvalidSpecError",
    "LangChainToolFactory",
    "LoggingMiddleware",
    "MediaType",
    "Middleware",
    "MiddlewarePipeline",
    "OAuth2ClientCredentialsProvider",
    "OpenAPI3Adapter",
    "OpenAPIError",
    "OpenAPILoader",
    "OpenAPIParser",
    "OpenAPISpec",
    "OpenAPIToolkit",
    "Operation",
    "OperationIndex",
    "PaginationMiddleware",
    "Parameter",
    "PydanticFactory",
    "RateLimitMiddleware",
    "ReferenceResolver",
    "RequestBody",
    "RequestBuilder",
    "RequestProvider",
    "Response",
    "ResponseData",
    "RetryMiddleware",
    "Schema",
    "SchemaConverter",
    "SearchResult",
    "Selection",
    "Skipped",
    "SpecAdapter",
    "SpecLoadError",
    "StaticHeadersProvider",
    "Swagger2Adapter",
    "ToolFactory",
    "UnsupportedVersionError",
    "detect_spec_version",
    "exchange_of",
    "normalize_spec",
    "operation_of",
    "select_adapter",
]
