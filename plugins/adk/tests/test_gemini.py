import asyncio
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from google.adk.agents import LlmAgent
from google.adk.models import Gemini
from google.adk.runners import InMemoryRunner
from google.genai import types
from pydantic import BaseModel

from toolhaft import ApprovalDecision, tool
from toolhaft.integrations.adk import adk_tools, resolve_confirmations
from toolhaft.testing import RecordingApprover


class Line(BaseModel):
    sku: str


@contextmanager
def scripted_gemini(turns):
    bodies, remaining = [], iter(turns)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            candidate = {"content": {"role": "model", "parts": next(remaining)}, "finishReason": "STOP"}
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps({"candidates": [candidate]}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", bodies
        finally:
            server.shutdown()


def test_equal_calls_with_no_ids_pause_and_resume_on_geminis_wire(monkeypatch):
    monkeypatch.setenv("GOOGLE_API_KEY", "unused")
    shipped = []

    @tool(confirm=True)
    def ship(line: Line) -> str:
        """Ship a line."""
        shipped.append(line.sku)
        return "shipped"

    async def converse(url):
        agent = LlmAgent(name="desk", model=Gemini(model="gemini-2.5-flash", base_url=url), tools=adk_tools([ship]))
        runner, port = InMemoryRunner(agent), RecordingApprover(ApprovalDecision.deny("no"))
        await runner.session_service.create_session(app_name=runner.app_name, user_id="ann", session_id="chat")
        message = types.UserContent("Ship it twice.")
        while message:
            events = [event async for event in runner.run_async(user_id="ann", session_id="chat", new_message=message)]
            message = await resolve_confirmations(events, port)

    call = {"functionCall": {"name": "ship", "args": {"line": {"sku": "A1"}}}}
    with scripted_gemini([[call, call], [{"text": "Done."}]]) as (url, bodies):
        asyncio.run(converse(url))
    assert shipped == ["A1"]
    declared = json.dumps(bodies[0]["tools"])
    assert '"sku"' in declared and "$ref" not in declared
    assert [part["functionResponse"]["response"] for part in bodies[1]["contents"][-1]["parts"]] == [
        {"error": {"kind": "denied", "message": "The call was denied: no"}},
        {"result": "shipped"},
    ]
