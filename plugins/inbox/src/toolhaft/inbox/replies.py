"""JSON replies, and the reply to each kind of failure."""

from __future__ import annotations

import json
import logging
from http import HTTPStatus
from typing import Any

from pydantic import ValidationError
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from toolhaft import errors

logger = logging.getLogger("toolhaft.inbox")

_REFUSALS: dict[type[Exception], tuple[int, str]] = {
    errors.UnknownRequest: (404, "not_found"),
    errors.SelfApproval: (403, "self_approval"),
    errors.ApprovalExpired: (409, "expired"),
    errors.ApprovalAlreadyDecided: (409, "already_decided"),
}
# Python's own names for some statuses change from version to version.
_KINDS = {413: "too_large"}


class Refusal(Exception):
    """A failure of a kind that only the inbox has. `more` joins its kind and message in the reply."""

    def __init__(self, status: int, kind: str, message: str, **more: Any) -> None:
        super().__init__(message)
        self.response = refusal(status, kind, message, **more)
        if status == HTTPStatus.UNAUTHORIZED:
            self.response.headers["WWW-Authenticate"] = "Bearer"


HANDLED = (Refusal, HTTPException, ValidationError, errors.InvalidArguments, errors.StoreError, *_REFUSALS)


def reply(value: object, status: int = 200) -> Response:
    # In ASCII, so that invisible characters and lone surrogates travel as escapes.
    return Response(json.dumps(value), status, media_type="application/json")


def refusal(status: int, kind: str, message: str, **more: Any) -> Response:
    return reply({"error": {"kind": kind, "message": message, **more}}, status)


def reply_to_failure(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return error.response
    if isinstance(error, HTTPException):
        kind = _KINDS.get(error.status_code) or HTTPStatus(error.status_code).name.lower()
        response = refusal(error.status_code, kind, error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, ValidationError):
        problems = (f"{'.'.join(map(str, each['loc'])) or 'body'}: {each['msg']}" for each in error.errors())
        listed = [{"path": each["loc"], "message": each["msg"]} for each in error.errors()]
        return refusal(400, "bad_request", "; ".join(problems), problems=listed)
    if isinstance(error, errors.InvalidArguments):
        listed = [{"path": path, "message": message} for path, message in error.problems]
        return refusal(422, "invalid_arguments", str(error), problems=listed)
    if isinstance(error, errors.StoreError):
        logger.warning("the store failed: %s", error)
        return refusal(503, "store_unavailable", "the store cannot be reached; try again shortly")
    status, kind = next(answer for known, answer in _REFUSALS.items() if isinstance(error, known))
    return refusal(status, kind, str(error))
