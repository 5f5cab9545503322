"""Graph nodes that run tools."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext
from functools import cached_property
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.runnables.config import get_async_callback_manager_for_config

from langgraph.types import Send
from toolhaft.errors import ToolUsageError
from toolhaft.execution import Executor, block_on, default_executor
from toolhaft.integrations.langchain import NativeCall, Scope, ToolhaftTool, TracedBridge, context_of
from toolhaft.integrations.langgraph.approval import TARGET, LangGraphApproval
from toolhaft.tools import ToolLike, ToolRegistry, ToolResult, ToolSpec

_RULES_ONLY = Executor()


class _Node(Runnable[Any, Any]):
    """A node for graphs that are run by `invoke` or by `ainvoke`."""

    def __init__(self, executor: Executor | None) -> None:
        self._executor = executor
        self._port = LangGraphApproval() if executor is None else None

    @property
    def executor(self) -> Executor:
        return self._executor or default_executor()

    def _bridge(self, spec: ToolLike) -> TracedBridge:
        return TracedBridge(TARGET, spec, self._executor, port=self._port)

    async def __call__(self, state: Any, config: RunnableConfig | None = None) -> Any:
        raise NotImplementedError

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return block_on(self(input, config))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self(input, config)


class ToolNode(_Node):
    """Answers the calls of the last AI message with `ToolMessage`s. See `tool_node`."""

    name: str | None = "tools"

    def __init__(
        self,
        registry: Iterable[ToolLike],
        *,
        executor: Executor | None = None,
        messages_key: str = "messages",
        concurrency: int | None = None,
    ) -> None:
        if concurrency is not None and (type(concurrency) is not int or concurrency < 1):
            raise ToolUsageError(f"concurrency must be None or an int of at least 1, not {concurrency!r}")
        super().__init__(executor)
        self.registry = ToolRegistry(registry).for_target(TARGET)
        self.messages_key = messages_key
        self.concurrency = concurrency
        self._bridges = {name: self._bridge(spec) for spec in self.registry for name in {spec.name, spec.portable_name}}
        self._unguarded: dict[str, ToolSpec] = {}

    @cached_property
    def tools(self) -> list[dict[str, Any]]:
        """The definitions, for a model's `bind_tools`."""
        return self.registry.definitions("openai_chat", strict=False)

    def as_tools(self) -> list[ToolhaftTool]:
        """Its tools as LangChain's, for LangGraph's own `ToolNode`."""
        return [ToolhaftTool.of(self._bridges[spec.name]) for spec in self.registry]

    async def __call__(self, state: Any, config: RunnableConfig | None = None) -> Any:
        """The `ToolMessage`s, as a state update."""
        scope = Scope(TARGET, ensure_config(config), state, self.messages_key)
        if scope.message is None:
            raise ToolUsageError(f"the tool node found no AIMessage under {self.messages_key!r} in the state")
        calls = [*scope.message.tool_calls, *scope.message.invalid_tool_calls]
        journal = scope.task.journal if scope.task else None
        natives = [
            NativeCall(scope, call["name"] or "", call["id"], (scope.turn or "", index), journal)
            for index, call in enumerate(calls)
        ]
        if scope.task:
            await scope.task.take_answers(self.executor, self._port)
        results = await self._run_all(scope, natives, list(map(scope.arguments_of, calls)))
        for native, result in zip(natives, results, strict=True):
            await native.pause_if_pending(result)
        messages = [each.message(result) for each, result in zip(natives, results, strict=True)]
        return messages if isinstance(state, list) else {self.messages_key: messages}

    async def _run_all(self, scope: Scope, natives: Sequence[NativeCall], arguments: Sequence[Any]) -> list[ToolResult]:
        callbacks = get_async_callback_manager_for_config(scope.config)
        limit = self.concurrency or scope.config.get("max_concurrency")
        slot = asyncio.Semaphore(limit) if limit else nullcontext()
        results: dict[int, ToolResult] = {}

        async def run(index: int) -> None:
            native = natives[index]
            if bridge := self._bridges.get(native.name):
                async with slot:
                    results[index] = await bridge.trace(arguments[index], native, callbacks)
            else:
                offered = [spec.portable_name for spec in self.registry]
                results[index] = self.executor.unknown_tool(native.name, offered, context_of(TARGET, native))

        free: list[int] = []
        asking: list[int] = []
        for index, native in enumerate(natives):
            (asking if await self._asks(native, arguments[index]) else free).append(index)
        # Every call gets to finish, and so into the journal, before one's interrupt ends the node.
        for raised in await asyncio.gather(*map(run, free), return_exceptions=True):
            if raised is not None:
                raise raised
        for index in asking:
            await run(index)
        return [results[index] for index in range(len(natives))]

    async def _asks(self, native: NativeCall, arguments: Any) -> bool:
        """Whether a rule or a policy asks about this call. It only sets the order; the call itself is judged anew."""
        if not ((bridge := self._bridges.get(native.name)) and bridge.may_ask):
            return False
        # Guards are left out where they can be, as they never ask.
        if native.name not in self._unguarded:
            self._unguarded[native.name] = bridge.spec.replace(drop=["guards"])
        judge = self.executor if self.executor.policies else _RULES_ONLY
        return (await judge.check(self._unguarded[native.name], arguments, bridge.context(native))).outcome == "ask"


class ToolTask(_Node):
    """Runs one tool on the argument of a `Send`. See `tool_task`."""

    def __init__(self, spec: ToolLike, *, executor: Executor | None = None, into: str) -> None:
        if not (isinstance(into, str) and into):
            raise ToolUsageError(f"into must be the name of a state key, not {into!r}")
        super().__init__(executor)
        self._tool = self._bridge(spec)
        self.spec = self._tool.spec
        self.name = self.spec.name
        self.into = into

    async def __call__(self, arg: Any, config: RunnableConfig | None = None) -> dict[str, Any]:
        """`{into: value}`. The value of a failed call is `{"error": {"kind": ..., "message": ...}}`."""
        scope = Scope(TARGET, ensure_config(config))
        native = NativeCall(scope, self.spec.name)
        if task := scope.task:
            native = native._replace(id=task.key, place=(task.step_id, task.send_index or 0))
            await task.take_answers(self._tool.executor, self._port)
        result = await self._tool.trace(arg, native, get_async_callback_manager_for_config(scope.config))
        await native.pause_if_pending(result)
        return {self.into: result.value if result.ok else json.loads(result.text)}


def tool_node(
    registry: Iterable[ToolLike],
    *,
    executor: Executor | None = None,
    messages_key: str = "messages",
    concurrency: int | None = None,
) -> ToolNode:
    """A node that runs the last AI message's calls: those that need approval one at a time, after the others.

    Args:
        executor: None for the default executor, with `LangGraphApproval()` if that has no port.
        concurrency: The most calls at once; by default the config's `max_concurrency`, or all of them.
    """
    return ToolNode(registry, executor=executor, messages_key=messages_key, concurrency=concurrency)


def tool_task(spec: ToolLike, *, executor: Executor | None = None, into: str) -> ToolTask:
    """A node for `Send(node, arguments)` that runs `spec` and writes `{into: value}`."""
    return ToolTask(spec, executor=executor, into=into)


def fan_out(target: str, over: str | Callable[[Any], Iterable[Mapping[str, Any]]]) -> Callable[[Any], list[Send]]:
    """A path for a conditional edge that sends each item to the node `target`.

    Args:
        over: A state key that holds a list of mappings, or a function of the state that gives them.
    """
    if not (isinstance(over, str) or callable(over)):
        raise ToolUsageError(f"over is a state key or a function of the state, not a {type(over).__name__}")

    def send_each(state: Any) -> list[Send]:
        if callable(over):
            items: Any = over(state)
        else:
            items = state.get(over) if isinstance(state, Mapping) else getattr(state, over, None)
        if isinstance(items, str | Mapping) or not isinstance(items, Iterable):
            raise ToolUsageError(f"fan_out over {over!r} needs a list, and found {type(items).__name__}")
        sends = []
        for index, item in enumerate(items):
            if not isinstance(item, Mapping):
                raise ToolUsageError(f"fan_out to {target!r}: item {index} is a {type(item).__name__}, not a mapping")
            sends.append(Send(target, dict(item)))
        return sends

    return send_each
