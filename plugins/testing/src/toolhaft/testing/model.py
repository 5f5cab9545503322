"""A model that says what its script says, over the providers' own protocols."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from toolhaft.errors import ConfigError
from toolhaft.testing import rules
from toolhaft.testing.request import ModelRequest
from toolhaft.testing.script import Answer, Reply, Turn, as_reply, play
from toolhaft.testing.script_file import read_script
from toolhaft.testing.server import HttpRequest, HttpResponse, LoopbackServer
from toolhaft.testing.wires import embeddings
from toolhaft.testing.wires.anthropic import AnthropicWire
from toolhaft.testing.wires.base import Wire, count_input
from toolhaft.testing.wires.chat import ChatWire
from toolhaft.testing.wires.gemini import GeminiWire
from toolhaft.testing.wires.responses import ResponsesWire

_ENDPOINTS = {
    "/chat/completions": "openai_chat",
    "/responses": "openai_responses",
    "/messages": "anthropic",
    "/messages/count_tokens": "count_tokens",
    ":generateContent": "gemini",
    ":streamGenerateContent": "gemini",
    "/embeddings": "embeddings",
}


class ScriptedModel:
    """Inside a `with` block, answers each request to `url` with the next turn.

    One function in place of the list answers every request. A text turn ends the run through a tool
    in `finishing_tools` if the framework offers one. `embed` gives the vector for a text.
    """

    def __init__(
        self,
        turns: Iterable[Turn] | Callable[[ModelRequest], Answer] = (),
        *,
        finishing_tools: Sequence[str] = ("final_answer", "submit"),
        embed: Callable[[str], Sequence[float]] = embeddings.bag_of_words,
    ) -> None:
        self.requests: list[ModelRequest] = []
        self.refusals: list[str] = []
        self._every_turn = turns if callable(turns) else None
        self._turns = [] if callable(turns) else list(turns)
        for turn in self._turns:
            if not callable(turn):
                as_reply(turn)
        self._played = 0
        self._finishing_tools = finishing_tools
        self._embed = embed
        self._lock = threading.Lock()
        self._server: LoopbackServer | None = None
        self._script_error: BaseException | None = None
        self._wires: dict[str, Wire] = {
            "openai_chat": ChatWire(),
            "openai_responses": ResponsesWire(),
            "anthropic": AnthropicWire(),
            "gemini": GeminiWire(),
            "count_tokens": AnthropicWire(),
        }

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Self:
        """Read a JSON script. One that cannot be played is a `ConfigError` that names the turn."""
        return cls(read_script(Path(path)))

    @property
    def url(self) -> str:
        """The base URL for any client. It ends in /v1."""
        if self._server is None:
            raise ConfigError("a ScriptedModel has a URL only inside its `with` block")
        return f"{self._server.url}/v1"

    def __enter__(self) -> Self:
        self._server = LoopbackServer(self._respond).__enter__()
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._server is not None:
            self._server.__exit__()
        if self._script_error is not None:
            raise self._script_error

    def _respond(self, http: HttpRequest) -> HttpResponse:
        path = urlsplit(http.path).path.rstrip("/")
        wire = next((name for suffix, name in _ENDPOINTS.items() if path.endswith(suffix)), None)
        if wire is None or http.method != "POST":
            return _error(404, f"the scripted model does not serve {http.method} {path}")
        try:
            return self._answer(ModelRequest(wire, http.path, http.headers, json.loads(http.body)))
        except rules.Refusal as refusal:
            reason = str(refusal)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            reason = f"this is not a valid {wire} request: {error!r}"
        self.refusals.append(reason)
        return _error(400, reason)

    def _answer(self, request: ModelRequest) -> HttpResponse:
        self.requests.append(request)
        if request.wire == "embeddings":
            return HttpResponse.of_json(embeddings.answer(request.body, self._embed))
        wire = self._wires[request.wire]
        request.messages, request.tools = wire.messages(request.body), wire.tools(request.body)
        rules.check(request)
        if request.wire == "count_tokens":
            return HttpResponse.of_json({"input_tokens": count_input(request)})
        reply = self._play(request)
        whole = wire.whole(reply, request)
        if request.stream:
            return HttpResponse(200, "text/event-stream", "".join(wire.events(whole, reply, request)))
        return HttpResponse.of_json(whole)

    def _play(self, request: ModelRequest) -> Reply:
        with self._lock:
            index, self._played = self._played, self._played + 1
        turn = self._turns[index] if index < len(self._turns) else self._every_turn
        if turn is None:
            raise rules.Refusal(f"the script has ended: turn {index + 1} of {len(self._turns)} was asked for")
        try:
            return play(turn, request, self._finishing_tools)
        except BaseException as error:  # pytest's outcomes too: they belong to the test, not to this thread
            self._script_error = self._script_error or error
            raise rules.Refusal(f"turn {index + 1} of the script raised {error!r}") from error


def _error(status: int, message: str) -> HttpResponse:
    error = {
        "type": "invalid_request_error",
        "message": message,
        "param": None,
        "code": None,
        "status": "INVALID_ARGUMENT",
    }
    return HttpResponse.of_json({"type": "error", "error": error}, status)
