"""Reads a query string or a JSON body into a checked shape."""

from __future__ import annotations

import json
from decimal import Decimal
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, PlainValidator, StringConstraints
from starlette.exceptions import HTTPException
from starlette.requests import Request

from toolhaft.inbox.paging import Position
from toolhaft.schema import MAX_ARGUMENT_BYTES

MAX_BODY_BYTES = MAX_ARGUMENT_BYTES + 1024
_REPEATABLE = ("status", "outcome", "verdict", "tenant", "tool")

Term = Annotated[str, StringConstraints(max_length=500, pattern=r"^[^\x00]*$")]
Names = Annotated[list[Term] | None, Field(max_length=100)]


class Input(BaseModel):
    # A misspelt "arguments" must not approve the call as it stands.
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Paged(Input):
    cursor: Annotated[Position | None, PlainValidator(Position.of)] = None
    limit: int = Field(50, ge=1, le=200)


Shape = TypeVar("Shape", bound=Input)


def query_of(request: Request, shape: type[Shape]) -> Shape:
    given = request.query_params
    return shape.model_validate({**given, **{name: given.getlist(name) for name in _REPEATABLE if name in given}})


async def body_of(request: Request, limit: int = MAX_BODY_BYTES) -> bytes:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise HTTPException(413, f"the body is over {limit} bytes")
    return bytes(body) or b"{}"


def exact_arguments(body: bytes) -> Any:
    """The `arguments` of a body that has been validated, with each fraction as a `Decimal`."""
    try:
        return json.loads(body, parse_float=Decimal).get("arguments")
    except (ArithmeticError, ValueError):
        raise HTTPException(400, "arguments: a number is too large to be read") from None
