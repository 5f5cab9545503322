"""Holds one conversation at the support desk between a plugin's user-built agent and a real model.

It checks the promises and that the run ends normally, and never what the model answers. The agent talks to a relay
on loopback, which alone has the model's name and key, and which sees how each reply ended.
"""

import argparse
import asyncio
import json
import os
import runpy
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import redirect_stderr, redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from traceback import print_exc
from typing import Any
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from toolhaft import AgentRun, ApprovalDecision, Executor, ToolRegistry, use_context
from toolhaft.execution import checked_arguments, stop_reason_of, void_reason
from toolhaft.testing import RecordingApprover, switch_off_telemetry
from toolhaft.testing.server import HttpRequest, HttpResponse, LoopbackServer
from toolhaft.testing.support import read_support

DESK = Path(__file__).parent.parent / "examples" / "support_desk" / "tools.py"
# A small model often just talks, and then nothing is tested.
PROMPT = "Refund 249 on order A1001, as it is broken. Start your reply with <tool_call>."
EDIT = {"order_id": "A1001", "amount": "77", "reason": "Agreed by phone."}
PATIENCE_SECONDS = 1800


@dataclass
class Turn:
    sent: str
    status: int
    calls: int
    cut_off: bool
    executions: int = 0


class Relay:
    def __init__(self, model: str, url: str, max_turns: int) -> None:
        self.model, self.url, self.max_turns = model, url.rstrip("/"), max_turns
        self.turns: list[Turn] = []
        self.ran_out = False

    def respond(self, http: HttpRequest) -> HttpResponse:
        if len(self.turns) >= self.max_turns:
            self.ran_out = True
            return HttpResponse.of_json({"error": {"message": "the model has had all its turns"}}, 400)
        body = json.dumps(json.loads(http.body) | {"model": self.model})
        headers = {name: value for name, value in http.headers.items() if name.startswith("anthropic-")}
        request = Request(self.url + http.path.rpartition("/v1")[2], body.encode(), headers)
        request.add_header("Content-Type", "application/json")
        key = os.environ.get("MODEL_KEY", "unused")
        request.add_unredirected_header(*(("x-api-key", key) if headers else ("Authorization", f"Bearer {key}")))
        try:
            with urlopen(request, timeout=PATIENCE_SECONDS) as reply:
                response = HttpResponse(reply.status, reply.headers.get_content_type(), reply.read().decode())
        except HTTPError as error:
            response = HttpResponse(error.code, error.headers.get_content_type(), error.read().decode())
        except OSError as error:
            response = HttpResponse.of_json({"error": {"message": f"cannot reach {self.url}: {error}"}}, 400)
        documents = list(documents_in(response.body))
        cut_off = any(void_reason(checked_arguments({}, stop_reason_of(each))) for each in documents)
        self.turns.append(Turn(body, response.status, len(set(call_ids(documents))), cut_off))
        return response


def documents_in(body: str) -> Iterator[Any]:
    """The JSON of a whole reply, or of each event of a stream."""
    events = [line.removeprefix("data:") for line in body.splitlines() if line.startswith("data:")]
    for text in events or [body]:
        with suppress(ValueError):
            yield json.loads(text)


def call_ids(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        is_call = node.get("type") in ("function", "function_call", "tool_use")
        if is_call and (found := node.get("call_id") or node.get("id")):
            yield found
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from call_ids(child)


class Visit:
    """The reviewer edits the first refund, and denies any other."""

    def __init__(self, relay: Relay) -> None:
        self.relay, self.desk = relay, runpy.run_path(str(DESK))
        self.approver = RecordingApprover(ApprovalDecision.approve(EDIT), *[ApprovalDecision.deny("Once only.")] * 99)
        self.tenants: list[str | None] = []
        self.error: BaseException | None = None

    def listen(self, event: Any) -> None:
        if event.type == "call.finished" and (event.data["ok"] or event.data["kind"] == "tool_error"):
            self.relay.turns[-1].executions += 1
            self.tenants.append(event.tenant)

    async def converse(self, agent_class: Any, wire: str, url: str, folder: Path, stream: bool) -> None:
        run = AgentRun(
            registry=ToolRegistry([self.desk["look_up_order"], self.desk["refund"]]),
            prompt=PROMPT,
            # Some frameworks take only the names of models that they know.
            model="gpt-4o-mini",
            model_url=f"{url}/v1",
            api_key="unused",
            executor=Executor(self.approver, listeners=[self.listen]),
            stream=stream,
        )
        with use_context(tenant="acme", user="u1"):
            async with agent_class(run, wire, folder).built() as agent, asyncio.timeout(PATIENCE_SECONDS):
                await agent.do("ask", PROMPT)

    def faults(self, may_end_when_cut: bool) -> Iterator[str]:
        turns, asked = self.relay.turns, self.approver.requests
        if (refunded := self.desk["ORDERS"]["A1001"].refunded) != (int(EDIT["amount"]) if asked else 0):
            yield f"{refunded} was refunded, which is not what the reviewer decided"
        if asked and turns[-1].executions == 0 and not any("Refunded 77" in turn.sent for turn in turns):
            yield "the model was not sent the refund's result"
        if len({(request.run_id, request.call_id) for request in asked}) < len(asked):
            yield "the reviewer was asked twice about one call"
        if {*self.tenants, *(request.tenant for request in asked)} - {"acme"}:
            yield "a call was not made as its tenant"
        if any(turn.cut_off and turn.executions > max(turn.calls - 1, 0) for turn in turns):
            yield "a call that was cut off ran"
        if statuses := [turn.status for turn in turns if turn.status >= 400]:
            yield f"a request got HTTP {statuses[0]}"
        # A reply that is cut off before any call has no broken call in it, and a framework may well stop there.
        excused = self.relay.ran_out or (turns and turns[-1].cut_off and (may_end_when_cut or not turns[-1].calls))
        if not turns or (self.error and not excused):
            yield f"the run ended with {self.error!r:.300}"

    def summary(self) -> str:
        turns = self.relay.turns
        counts = f"{len(turns)} turns, {sum(turn.cut_off for turn in turns)} cut off, {len(self.tenants)} calls run"
        notes = [
            "the edited refund ran once" if self.approver.requests else "no refund reached the reviewer",
            *(["stopped at the limit on turns"] if self.relay.ran_out else []),
            *([f"ended with {type(self.error).__name__}"] if self.error and not self.relay.ran_out else []),
        ]
        return "; ".join([counts, *notes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("name", "tests", "model", "url"):
        parser.add_argument(name)
    parser.add_argument("--wires", nargs="+")
    parser.add_argument("--max-turns", type=int, default=5)
    parser.add_argument("--stream", action="store_true", help="where the framework can")
    args = parser.parse_args()
    support = read_support(Path(args.tests, "support.toml"))
    gaps = {gap.partition(" on ")[0] for gap in support.without_helpers}
    stream = args.stream and "streaming" not in gaps
    switch_off_telemetry()
    sys.path.insert(0, args.tests)
    failed = False
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        # A cached reply would be no test of the model.
        os.environ |= dict.fromkeys(("TOOLHAFT_HOME", "DSPY_CACHEDIR", "CREWAI_STORAGE_DIR"), scratch)
        os.environ |= {"TOOLHAFT_STORE": f"{scratch}/store.db", "OPENAI_API_KEY": "unused"}
        for wire in args.wires or ["openai_chat" if "openai_chat" in support.wires else support.wires[0]]:
            visit, started = Visit(Relay(args.model, args.url, args.max_turns)), time.monotonic()
            log = Path(scratch, "log")
            with log.open("w") as output, redirect_stdout(output), redirect_stderr(output):
                try:
                    from user_agent import Agent

                    with LoopbackServer(visit.relay.respond) as server:
                        asyncio.run(visit.converse(Agent, wire, server.url, Path(scratch), stream))
                except Exception as error:
                    visit.error = error
                    print_exc()
            faults = list(visit.faults("cut_off_recovery" in gaps))
            verdict = f"FAIL  {'; '.join(faults)}" if faults else f"ok    {visit.summary()}"
            print(f"{args.name:16} {wire:17} {time.monotonic() - started:4.0f} s  {verdict}", flush=True)
            if faults:
                failed = True
                print(log.read_text()[-2000:], file=sys.stderr)
    sys.exit(failed)


if __name__ == "__main__":
    main()
