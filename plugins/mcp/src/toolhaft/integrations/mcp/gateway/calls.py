"""Takes a `tools/call` through the executor to the server.

One call can span several of the client's requests: it answers `input_required` and is repeated, or becomes a task.
It is one execution all the same, so it is approved and counted once, and its last result meets the policies.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from contextvars import ContextVar
from typing import Any

from toolhaft import ToolContext, ToolError, ToolOutput, ToolResult
from toolhaft.errors import NotStarted
from toolhaft.execution import mint_id
from toolhaft.integrations.mcp.forms import pending_message
from toolhaft.integrations.mcp.gateway.catalog import Catalog, why_withheld
from toolhaft.integrations.mcp.gateway.exchange import Exchange
from toolhaft.integrations.mcp.gateway.link import Link
from toolhaft.integrations.mcp.gateway.messages import (
    INTERNAL_ERROR,
    INVALID_PARAMS,
    INVALID_REQUEST,
    Answer,
    Message,
    RpcError,
    Unanswered,
    notification,
    object_at,
)
from toolhaft.integrations.mcp.gateway.results import Reading, text_answer
from toolhaft.integrations.mcp.gateway.settings import Gateway
from toolhaft.integrations.mcp.gateway.tasks import Task, Tasks, task_id_in
from toolhaft.integrations.mcp.gateway.tools import Tool
from toolhaft.tools import Progress

INPUT_SECONDS = 30 * 60
"""How long a client's user has to answer a question."""
_MAX_AWAITING_INPUT = 1000
_TASK_SECONDS = 7 * 24 * 3600

current_call: ContextVar[Call] = ContextVar("toolhaft_mcp_gateway_call")


async def forward(arguments: dict[str, Any], ctx: ToolContext) -> ToolOutput:
    """The function of every relayed tool."""
    return await current_call.get().forward(arguments, ctx)


class Calls:
    """The calls of one session.

    Args:
        deliver: Sends the client a message that belongs to a request.
        elicit: Puts a form to the client's user, and gives their answer.
    """

    def __init__(
        self,
        gateway: Gateway,
        link: Link,
        catalog: Catalog,
        deliver: Callable[[Message, Exchange], None],
        elicit: Callable[[Message, Call], Awaitable[Message | None]],
    ) -> None:
        self.gateway, self.link, self.catalog, self.deliver, self.elicit = gateway, link, catalog, deliver, elicit
        self.run_id = f"{gateway.name}/{mint_id()}"
        self.tasks = Tasks(is_checked=gateway.reads_results)
        self.awaiting_input: dict[str, Call] = {}
        """By the `requestState` that the client was given."""
        self.asked_about: set[str] = set()
        """The tools for which this run has opened a request. The store keeps their results, so those are read."""
        self.running: set[asyncio.Task[None]] = set()

    async def answer(self, exchange: Exchange) -> Answer:
        params = exchange.params
        if not isinstance(name := params.get("name"), str):
            raise RpcError(INVALID_PARAMS, "A call needs the name of a tool.")
        if (state := params.get("requestState")) is not None:
            call = self.awaiting_input.get(state) if isinstance(state, str) else None
            if call is None or not call.is_repeated_by(exchange):
                raise RpcError(INVALID_PARAMS, "No such call is waiting for input. Make it again from the start.")
            del self.awaiting_input[state]
            return await call.carry_on(exchange)
        tool = await self.catalog.find(name, exchange)
        if tool is None or (tool.withheld and not self.catalog.not_denied([tool], exchange.caller)):
            offered = [each.name for each in self.catalog.offered(exchange.caller)]
            ctx = exchange.caller.replace(run_id=self.run_id)
            return _own_answer(self.gateway.executor.unknown_tool(name, offered, ctx), exchange)
        if tool.withheld:
            return _own_answer(ToolResult.failure("blocked", why_withheld(tool), rule="pins"), exchange)
        if exchange.check_headers:
            exchange.check_headers(tool.definition.get("inputSchema"), params.get("arguments"))
        return await Call(self, tool, exchange).start()


class Call:
    """One execution. `exchange` is the client's latest request for it."""

    _runner: asyncio.Task[None]
    _answer: asyncio.Future[Answer]
    _repeat: asyncio.Future[Message]
    _reading: Reading | None = None
    _task: Task | None = None
    _reported: Progress | None = None

    def __init__(self, calls: Calls, tool: Tool, exchange: Exchange) -> None:
        self._calls, self._tool, self.exchange = calls, tool, exchange
        self._arguments = exchange.params.get("arguments")

    def start(self) -> Awaitable[Answer]:
        self._runner = asyncio.create_task(self._run())
        self._calls.running.add(self._runner)
        self._runner.add_done_callback(self._ended)
        self._answer = asyncio.get_running_loop().create_future()
        return self._next_answer()

    def is_repeated_by(self, exchange: Exchange) -> bool:
        params = exchange.params
        return (params["name"], params.get("arguments") or {}) == (self._tool.name, self._arguments or {})

    def carry_on(self, exchange: Exchange) -> Awaitable[Answer]:
        self.exchange, self._answer = exchange, asyncio.get_running_loop().create_future()
        if self._repeat.done():
            raise RpcError(INVALID_PARAMS, "The call has stopped waiting for input. Make it again from the start.")
        self._repeat.set_result(object_at(exchange.params, "inputResponses"))
        return self._next_answer()

    async def _next_answer(self) -> Answer:
        try:
            return await self._answer
        except asyncio.CancelledError:
            self._runner.cancel()
            raise

    def _give(self, answer: Answer) -> None:
        if not self._answer.done():
            self._answer.set_result(answer)

    async def _run(self) -> None:
        current_call.set(self)
        calls, caller = self._calls, self.exchange.caller
        ctx = ToolContext(
            tenant=caller.tenant, user=caller.user, roles=caller.roles, run_id=calls.run_id, on_progress=self._note
        )
        result = await calls.gateway.executor.run(self._tool.spec, self._arguments, ctx)
        if self._reading is None:
            answer = _own_answer(result, self.exchange, self._tool)
        elif self._task and self._reading.is_unchanged_in(result):
            self._task.shown.set_result(None)
            return
        else:
            answer = self._reading.answer(result)
        if self._task:
            self._task.shown.set_result(answer)
        self._give(answer)

    def _ended(self, runner: asyncio.Task[None]) -> None:
        """Nobody is left waiting, however the execution ended."""
        self._calls.running.discard(runner)
        self._reading = None
        if not runner.cancelled() and (error := runner.exception()) is None:
            return
        if not runner.cancelled():
            self._calls.gateway.notify(f"A call of {self._tool.name} failed in the gateway: {error!r}")
        failure = RpcError(INTERNAL_ERROR, "The call was interrupted in the gateway. It may have taken effect.").answer
        self._give(failure)
        if self._task and not self._task.shown.done():
            self._task.shown.set_result(failure)

    def note_question(self) -> None:
        """Each port calls this before it asks."""
        self._calls.asked_about.add(self._tool.known_as)

    def elicit(self, form: Message) -> Awaitable[Message | None]:
        return self._calls.elicit(form, self)

    async def input_for(self, result: Message) -> Message:
        """Answer `input_required`, and give the `inputResponses` with which the client repeats the call."""
        waiting, state = self._calls.awaiting_input, result.get("requestState")
        if not isinstance(state, str) or state in waiting:
            state = mint_id()
        if len(waiting) >= _MAX_AWAITING_INPUT:
            raise TimeoutError
        waiting[state], self._repeat = self, asyncio.get_running_loop().create_future()
        self._give({"result": {**result, "requestState": state}})
        try:
            return await asyncio.wait_for(self._repeat, INPUT_SECONDS)
        finally:
            if waiting.get(state) is self:
                del waiting[state]

    async def forward(self, arguments: Message, ctx: ToolContext) -> ToolOutput:
        """Send the arguments that were judged, which a reviewer may have edited."""
        await self._require_same_tool()
        continued: Message = {}
        try:
            while True:
                with ExitStack() as watching:
                    answer = await self._ask_server(arguments, continued, ctx, watching)
                    if task_id := task_id_in(answer):
                        answer = await self._outcome_of(task_id, answer, ctx)
                        break
                if (result := object_at(answer, "result")).get("resultType") != "input_required":
                    break
                responses = await self.input_for(result)
                continued = {"inputResponses": responses} if responses else {}
                continued |= {"requestState": result["requestState"]} if "requestState" in result else {}
        except Unanswered as error:
            if error.was_sent or continued:
                raise ToolError(f"{error} The call may have taken effect.") from None
            raise NotStarted(f"{error} The call was not sent.") from None
        except TimeoutError:
            raise ToolError("The client did not come back to finish the call.") from None
        is_recorded = self._tool.known_as in self._calls.asked_about
        self._reading = Reading(answer, is_read=is_recorded or self._calls.gateway.reads_results)
        return self._reading.output()

    async def _require_same_tool(self) -> None:
        """The wait for an approval can be long."""
        try:
            now = await self._calls.catalog.find(self._tool.name, self.exchange)
        except RpcError as error:
            raise NotStarted(f"{error} The call was not sent.") from None
        if now is None or now.withheld or (now is not self._tool and now.definition != self._tool.definition):
            changed = "The server has changed or removed the tool since it was called."
            raise NotStarted(why_withheld(now) if now and now.withheld else changed)

    def _ask_server(
        self, arguments: Message, continued: Message, ctx: ToolContext, watching: ExitStack
    ) -> Awaitable[Answer]:
        link, exchange = self._calls.link, self.exchange
        # Only what the protocol defines: a lenient server might read its tool or arguments from any other key.
        params: Message = {key: exchange.params[key] for key in ("name", "_meta", "task") if key in exchange.params}
        if arguments or self._arguments is not None:
            params["arguments"] = arguments

        def report(progress: Message) -> None:
            message = self._redacted(ctx, str(progress.get("message", "")), progress)
            if message is not None:
                progress |= {"message": message} if "message" in progress else {}
                self._calls.deliver(notification("notifications/progress", progress), exchange)

        params = watching.enter_context(link.progress(params | continued, report))
        schema = self._tool.definition.get("inputSchema")
        return link.request("tools/call", params, exchange, self._calls.gateway.timeout, schema)

    async def _outcome_of(self, task_id: str, answer: Answer, ctx: ToolContext) -> Answer:
        self._task = task = Task(lambda status: self._redacted(ctx, status, {}))
        self._calls.tasks.add(task_id, task)
        result = answer["result"]
        if "taskId" in result:
            self._give({"result": task.with_status_checked(result)})
        else:
            self._give({"result": {**result, "task": task.with_status_checked(result["task"])}})
        if (outcome := await asyncio.wait_for(task.outcome, _TASK_SECONDS)) is None:
            raise ToolError("The task was cancelled, or its result was never fetched.")
        return outcome

    def _redacted(self, ctx: ToolContext, message: str, progress: Message) -> str | None:
        """Report progress to the executor, and give its message as the policies leave it. None if one has failed."""
        self._reported = None
        ctx.progress(message, progress.get("progress"), progress.get("total"))
        return self._reported.message if self._reported else None

    def _note(self, progress: Progress) -> None:
        self._reported = progress


def _own_answer(result: ToolResult, exchange: Exchange, tool: Tool | None = None) -> Answer:
    """The answer when the server has given none: a refusal, or the record of an equal call that used the approval."""
    if result.error and result.error.kind == "pending" and result.request:
        result = result.reworded(pending_message(result.request.id))
    if "task" in exchange.params:  # the client would not read a result where it expects a task
        return RpcError(INVALID_REQUEST, result.text).answer
    answer = text_answer(result.text, is_error=not result.ok, is_stateless=exchange.is_stateless)
    if result.ok and tool and "outputSchema" in tool.definition:
        pieces = result.value if isinstance(result.value, list) and result.value else [result.value]
        answer["result"]["structuredContent"] = pieces[0]
    return answer
