"""Logs one line for each request."""

from __future__ import annotations

import logging
import time

import httpx

from toolhaft.openapi.middleware.pipeline import CallNext
from toolhaft.openapi.urls import without_secrets


class LoggingMiddleware:
    """Logs the method, the URL without its query, the status and the time. Never a header or a body."""

    def __init__(self, logger_instance: logging.Logger | None = None, level: int = logging.INFO) -> None:
        self._logger = logger_instance or logging.getLogger("toolhaft.openapi")
        self._level = level

    async def dispatch(self, request: httpx.Request, call_next: CallNext) -> httpx.Response:
        started = time.perf_counter()
        outcome: object = "cancelled"
        try:
            response = await call_next(request)
            outcome = response.status_code
        except Exception as error:
            outcome = type(error).__name__
            raise
        finally:
            took = (time.perf_counter() - started) * 1000
            url = without_secrets(request.url)
            self._logger.log(self._level, "%s %s -> %s in %.0f ms", request.method, url, outcome, took)
        return response
