"""Drives one framework against the scripted model."""

from __future__ import annotations

import asyncio
import inspect
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar

import pytest

from toolhaft import AgentRun, Executor, ToolRegistry, open_store, run_agent
from toolhaft.testing.conformance.desk import Desk
from toolhaft.testing.model import ScriptedModel
from toolhaft.testing.request import ModelRequest
from toolhaft.testing.script import Answer, Turn
from toolhaft.testing.support import CAPABILITIES, Support, read_support
from toolhaft.tools import ToolLike

PROMPT = "Please sort out order A1."
ANSWER = "All sorted."
API_KEY = "dummy-key-5d1e"
_PATIENCE_SECONDS = 120


@dataclass
class Outcome:
    """A finished run."""

    answer: str
    requests: list[ModelRequest]
    results: list[str]
    """What the model read for each of its calls, in the order of the calls."""

    @property
    def kinds(self) -> list[str | None]:
        """The kind of each failure, and None for any other result."""
        return [kind_of(text) for text in self.results]

    @property
    def sent(self) -> str:
        """All that the model was ever sent."""
        return json.dumps([request.body for request in self.requests], ensure_ascii=False)


def kind_of(text: str) -> str | None:
    found = re.search(r'\{"error": \{"kind": "(\w+)", "message": "', text)
    return found[1] if found else None


def finish(work: Callable[[], Any]) -> Any:
    """Call a sync or async function from a test, and wait for its result."""
    result = work()
    return asyncio.run(asyncio.wait_for(result, _PATIENCE_SECONDS)) if inspect.isawaitable(result) else result


class Harness:
    """What a plugin's test class sets and may override, and what the checks use to drive it."""

    target: ClassVar[str]
    model_name: ClassVar[str] = "gpt-4o-mini"
    support_file: ClassVar[str] = "support.toml"
    """Relative to the module of the test class."""
    lifts_media: ClassVar[bool] = False
    """The plugin moves a result's images and files to a user message, which must then hold `media_label`."""
    folder: Path
    """Empty for each check, and the same in a process that resumes its run."""
    desk: Desk
    wire: str | None = None
    """Set by a check that is run on each of `spoken_wires`."""
    streams = False
    asked = False
    """Whether the last `play` reached the model, even if it then raised."""
    refusals: Sequence[str] = ()
    """What the model refused in the last `play`."""

    @classmethod
    def support(cls) -> Support:
        """What the plugin declares."""
        return read_support(Path(inspect.getfile(cls)).parent / cls.support_file)

    @classmethod
    def gaps(cls) -> dict[str, str]:
        """The gaps that are declared for this agent."""
        return cls.support().with_helpers

    @classmethod
    def spoken_wires(cls) -> tuple[str, ...]:
        """The APIs that this agent speaks. With more than one, `run_agent` must follow `self.wire`."""
        return ("openai_chat",)

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "wire" in metafunc.fixturenames:
            metafunc.parametrize("wire", self.spoken_wires())

    @asynccontextmanager
    async def long_lived(self, run: AgentRun) -> AsyncIterator[Callable[[str], Awaitable[str]]]:
        """A function from a prompt to its answer, whose calls share all that the agent can share."""
        yield lambda prompt: self.run_agent(replace(run, prompt=prompt))

    async def run_agent(self, run: AgentRun) -> str:
        """Run the framework's own loop."""
        return await run_agent(self.target, run)

    def read_results(self, request: ModelRequest) -> list[str]:
        """Each call's result, in the order of the calls. Override it if results are not sent as tool messages."""
        unread, texts = request.results, []
        for call in (call for message in request.messages for call in message.calls):
            index = next(i for i, result in enumerate(unread) if (result.call_id or "") == (call.id or ""))
            texts.append(unread.pop(index).text)
        return texts

    @pytest.fixture(autouse=True)
    def _fresh_state(self, tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[None]:
        monkeypatch.setenv("TOOLHAFT_HOME", str(tmp_path / "home"))
        monkeypatch.delenv("TOOLHAFT_STORE", raising=False)
        self.folder, self.desk = tmp_path, Desk(tmp_path)
        store = open_store()
        yield
        store.close()

    def lacks(self, capability: str) -> str | None:
        """The declared reason, if the framework lacks `capability`."""
        assert capability in CAPABILITIES
        places = [self.wire or self.spoken_wires()[0], *(["streams"] if self.streams else [])]
        keys, gaps = [capability, *(f"{capability} on {place}" for place in places)], self.gaps()
        return next((gaps[key] for key in keys if key in gaps), None)

    def needs(self, *capabilities: str) -> None:
        """Skip the rest of the check if one of these is declared missing."""
        for capability in capabilities:
            if reason := self.lacks(capability):
                pytest.skip(f"{capability}: {reason}")

    @contextmanager
    def excused_by(self, *capabilities: str) -> Iterator[None]:
        """Let the run fail if one of these is declared missing. What follows checks that it failed safely."""
        excused = any(map(self.lacks, capabilities))
        try:
            yield
        except Exception:
            if not excused:
                raise

    def agent_run(
        self, url: str, tools: Iterable[ToolLike] | None, executor: Executor | None, **options: Any
    ) -> AgentRun:
        return AgentRun(
            registry=self.desk.tools if tools is None else ToolRegistry(tools),
            prompt=PROMPT,
            model=self.model_name,
            model_url=url,
            api_key=API_KEY,
            executor=executor,
            **options,
        )

    def play(
        self,
        turns: Sequence[Turn],
        tools: Iterable[ToolLike] | None = None,
        executor: Executor | None = None,
        *,
        to_the_end: bool = True,
        **options: Any,
    ) -> Outcome:
        """Run the agent on a model that plays `turns` and then answers. The tools default to the desk's."""
        remaining = iter(turns)

        def next_turn(request: ModelRequest) -> Answer:
            self.asked = True
            turn = next(remaining, ANSWER)
            return turn(request) if callable(turn) else turn

        with ScriptedModel(next_turn) as model:
            self.asked, self.refusals = False, model.refusals
            answer = finish(lambda: self.run_agent(self.agent_run(model.url, tools, executor, **options)))
        assert not model.refusals, "the framework sent a request that providers refuse"
        requests = [request for request in model.requests if request.wire not in ("count_tokens", "embeddings")]
        if to_the_end:
            assert len(requests) > len(turns), f"the run ended early, with {answer!r}"
            assert answer.strip() == ANSWER
        return Outcome(answer, requests, self.read_results(requests[: len(turns) + 1][-1]))

    def assert_read(self, results: Sequence[str], expected: Sequence[str]) -> None:
        """The model read exactly these texts, or these inside the framework's wrapping if that is declared."""
        if not self.lacks("exact_results"):
            assert list(results) == list(expected)
        assert len(results) == len(expected), results
        for text, wanted in zip(results, expected, strict=True):
            assert wanted in text
