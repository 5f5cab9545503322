"""A running `Workforce` does all its tasks in the context of whoever started it, so an added task carries its own."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any
from weakref import finalize

from camel.societies.workforce import Workforce
from camel.societies.workforce.worker import Worker
from camel.tasks import Task
from toolhaft import ToolContext, current_context, use_context
from toolhaft.execution import wrap_member
from toolhaft.integrations.camel.threads import SUPPORTED

_senders: dict[int, ToolContext] = {}
"""By the id of each added task. A task's own fields are shown to models, and are saved."""


def carry_context_with_tasks() -> None:
    wrap_member(Workforce, "add_task", _note_sender, supported=SUPPORTED)
    wrap_member(Worker, "_process_single_task", _process_as_sender, supported=SUPPORTED)


def _note_sender(add: Callable[..., Task], *args: Any, **options: Any) -> Task:
    task, ctx = add(*args, **options), current_context()
    if (ctx.tenant, ctx.user) != (None, None):
        _senders[id(task)] = ctx
        finalize(task, _senders.pop, id(task), None)
    return task


async def _process_as_sender(process: Callable[..., Any], worker: Worker, task: Task) -> None:
    added: Task | None = task
    while added is not None and id(added) not in _senders:
        added = added.parent
    if added is None:
        await process(worker, task)
        return
    with use_context(_senders[id(added)], inherit=False):
        await process(worker, task)
