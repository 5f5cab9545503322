"""Calls that the server runs as tasks. Their results come later, by other methods, and meet the policies all the same.

The 2025 protocol gives a task's result as the answer to `tasks/result`. The 2026 extension puts it in the task's
state, which `tasks/get` and `notifications/tasks` carry.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from hashlib import sha256
from typing import Any

from toolhaft.integrations.mcp.gateway.messages import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    Answer,
    Message,
    RpcError,
    dump,
    object_at,
)

MAX_TASKS = 1000


def task_id_in(answer: Answer) -> str | None:
    """The task that the server has started in place of giving a result."""
    result = object_at(answer, "result")
    state = result if result.get("resultType") == "task" else {} if "content" in result else object_at(result, "task")
    return task_id if isinstance(task_id := state.get("taskId"), str) else None


class Task:
    """Its call stays under way in the executor until `outcome` is known, or is None since there will be none."""

    _digest: bytes | None = None

    def __init__(self, redact: Callable[[str], str | None]) -> None:
        loop = asyncio.get_running_loop()
        self.outcome: asyncio.Future[Answer | None] = loop.create_future()
        self.shown: asyncio.Future[Answer | None] = loop.create_future()
        """What the policies made of the outcome, or None if they left it as it was."""
        self._redact = redact
        self._status: tuple[Any, str | None] = (None, None)

    def settle(self, outcome: Answer | None) -> None:
        if not self.outcome.done():
            self.outcome.set_result(outcome)

    async def checked(self, outcome: Answer, *, is_read: bool) -> Answer:
        """Policies see the first outcome. If one reads it, a client that fetches it again gets the same or nothing."""
        digest = sha256(dump(outcome)).digest()
        if not is_read and self.outcome.done() and digest != self._digest:
            return outcome
        self._digest = self._digest or digest
        self.settle(outcome)
        if shown := await asyncio.shield(self.shown):
            return shown
        if digest != self._digest:
            raise RpcError(INTERNAL_ERROR, "The server has given the task a second, different result. It is withheld.")
        return outcome

    def with_status_checked(self, state: Message) -> Message:
        if (status := state.get("statusMessage")) is None:
            return state
        if status != self._status[0]:  # each is reported as progress, and a client polls
            self._status = (status, self._redact(str(status)))
        return {**state, "statusMessage": self._status[1] or ""}


class Tasks:
    """The tasks of one session. If a policy reads results, `is_checked`, a task that began elsewhere gives none."""

    def __init__(self, *, is_checked: bool) -> None:
        self._is_checked = is_checked
        self._tasks: dict[str, Task] = {}

    def add(self, task_id: str, task: Task) -> None:
        if len(self._tasks) >= MAX_TASKS:
            finished = (key for key, each in self._tasks.items() if each.shown.done())
            self._tasks.pop(next(finished, next(iter(self._tasks)))).settle(None)
        self._tasks[task_id] = task

    def _find(self, task_id: Any) -> Task | None:
        return self._tasks.get(task_id) if isinstance(task_id, str) else None

    async def checked_answer(self, method: str, params: Message, answer: Answer) -> Answer:
        """The server's answer to a `tasks/` request, as the client may have it."""
        result = object_at(answer, "result")
        if method == "tasks/result":
            if task := self._find(params.get("taskId")):
                return await task.checked(answer, is_read=self._is_checked)
            if self._is_checked and "result" in answer:
                raise _unknown_task()
        elif method == "tasks/list" and isinstance(result.get("tasks"), list):
            return {"result": {**result, "tasks": [await self.checked(object_at(each)) for each in result["tasks"]]}}
        elif result:
            return {"result": await self.checked(result, params.get("taskId"))}
        return answer

    async def checked(self, state: Message, asked_about: Any = None) -> Message:
        """A task's state, with its status and any outcome as the policies leave them."""
        outcome = {key: state[key] for key in ("result", "error") if state.get(key) is not None}
        if (task := self._find(asked_about or state.get("taskId"))) is None:
            if self._is_checked and outcome:
                raise _unknown_task()
            return {key: each for key, each in state.items() if key != "statusMessage" or not self._is_checked}
        state = task.with_status_checked(state)
        if state.get("status") == "cancelled" and not outcome:
            task.settle(None)
        if not outcome:
            return state
        shown = await task.checked(outcome, is_read=self._is_checked)
        return {key: each for key, each in state.items() if key not in outcome} | shown


def _unknown_task() -> RpcError:
    return RpcError(INVALID_PARAMS, "This session did not start that task, so the policy cannot check its result.")
