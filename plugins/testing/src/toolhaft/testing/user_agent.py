"""The agent that a user builds from exported tools alone, in the form that checks can drive."""

from __future__ import annotations

import asyncio
import inspect
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

from toolhaft.plugins import export_tools

if TYPE_CHECKING:
    from toolhaft.plugins import AgentRun


class UserAgent:
    """Subclass it as `Agent` in a plugin's tests/user_agent.py, written as the framework's own docs would.

    It uses no middleware, hook or wrapper of the plugin. Each method may be async; a blocking one gets a thread.
    """

    target: ClassVar[str]

    def __init__(self, run: AgentRun, wire: str, folder: Path) -> None:
        self.run = run
        """The model, its URL and key, the system prompt, the executor, and whether to stream."""
        self.wire = wire
        """The API to speak: one of `wires` in support.toml."""
        self.folder = folder
        """For checkpoints. A process that resumes the run gets the same one."""
        self.cleanup = AsyncExitStack()
        """Closed when the agent is done with."""

    @property
    def root_url(self) -> str:
        """The model's URL without /v1, which the clients of Anthropic and Gemini add themselves."""
        return str(self.run.model_url).rstrip("/").removesuffix("/v1")

    def export(self) -> Any:
        """The framework's own tools."""
        return export_tools(self.run.registry, self.target, executor=self.run.executor)

    def native(self, functions: Sequence[Callable[..., Any]]) -> list[Any]:
        """The framework's own tools for these plain functions, made with no help from Toolhaft."""
        raise NotImplementedError("override native, so that the checks have tools to govern")

    def forget_to_export(self, function: Callable[..., Any]) -> Any:
        """What `build` gets from a user who hands `function` straight to the framework."""
        return [function]

    def build(self, tools: Any) -> Any:
        """Make, once, all that a server would keep between its requests. It is called inside the event loop."""
        raise NotImplementedError

    def ask(self, prompt: str) -> Any:
        """Hold a new conversation to its end, and give the answer. Several may go on at once."""
        raise NotImplementedError

    def ask_sync(self, prompt: str) -> Any:
        """Like `ask`, through the framework's blocking entry point."""
        raise NotImplementedError("override ask_sync, or declare `sync` in support.toml")

    def start(self, prompt: str) -> Any:
        """Run until the framework pauses, and give JSON values from which a new agent can go on."""
        raise NotImplementedError("override start and resume, or declare `pause` in support.toml")

    def resume(self, state: Any) -> Any:
        """Go on from `state`, and give the answer. The decisions are in the store.

        If the run pauses again, give its new state. Where `state` still serves, give nothing.
        """
        raise NotImplementedError("override start and resume, or declare `pause` in support.toml")

    def write_again(self, state: Any, prompt: str) -> Any:
        """Send a new message to the paused conversation, whose approval is still open, and give the answer."""
        raise NotImplementedError("override write_again, or declare `writing_while_paused` in support.toml")

    @asynccontextmanager
    async def built(self, tools: Any = None) -> AsyncIterator[Self]:
        """The agent, built on `tools` or else on the exported ones, for the length of the block."""
        async with self.cleanup:
            await _settled(self.build(await _settled(self.export()) if tools is None else tools))
            yield self

    async def do(self, method: str, *arguments: Any) -> Any:
        """Call one of the methods above, whether it is async or blocks."""
        function = getattr(self, method)
        if inspect.iscoroutinefunction(function):
            return await function(*arguments)
        return await _settled(await asyncio.to_thread(function, *arguments))


async def _settled(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value
