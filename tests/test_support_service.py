import json
import os
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import httpx
from projects import ROOT

from toolhaft.testing import ScriptedModel, ToolUse
from toolhaft.testing.telemetry import SWITCHES

EXAMPLE = ROOT / "examples" / "support_service"
REFUND = ToolUse("refund", {"order_id": "A1", "amount": 100})


@contextmanager
def worker(folder, model):
    settings = {"SUPPORT_FOLDER": str(folder), "MODEL": "scripted", "MODEL_URL": model.url, "OPENAI_API_KEY": "unused"}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "--app-dir", EXAMPLE, "service:app", "--fd", str(listener.fileno())]
        process = subprocess.Popen(command, env=os.environ | SWITCHES | settings, pass_fds=[listener.fileno()])
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with process, httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
        try:
            yield client
        finally:
            process.kill()


def test_a_parked_refund_is_finished_once_by_another_worker(tmp_path):
    folder = tmp_path / "support"
    tokens = json.loads(subprocess.check_output([sys.executable, EXAMPLE / "seed.py", folder]))

    def send(client, who, path, **body):
        headers = {"Authorization": f"Bearer {tokens[who]}"}
        return client.post(path, json=body, headers=headers) if body else client.get(path, headers=headers)

    def refunded(tenant):
        with closing(sqlite3.connect(folder / f"{tenant}.db")) as db:
            return db.execute("SELECT refunded FROM orders").fetchone()[0]

    script = [REFUND, "{results}", REFUND, "{results}", ToolUse("my_orders"), "{results}", "Glad to help."]
    with ScriptedModel(script) as model, ExitStack() as stack:
        first, second, third = (stack.enter_context(worker(folder, model)) for _ in range(3))
        assert "pending" in send(first, "north/customer", "/chat", text="Refund 100 on A1.").json()
        assert "pending" in send(first, "north/customer", "/chat", text="Any news?").json()
        assert '"total":900' in send(first, "south/customer", "/chat", text="My orders?").json()

        (request,) = send(second, "north/manager", "/approvals").json()
        assert request["summary"] == "Refund 100 to customer for order A1" and refunded("north") == 0
        assert send(second, "south/manager", "/approvals").json() == []
        path = f"/approvals/{request['id']}"
        assert send(second, "south/manager", path, approve=True).status_code == 404
        assert send(second, "north/customer", path, approve=True).status_code == 403

        with ThreadPoolExecutor() as pool:
            answers = list(
                pool.map(lambda each: send(each, "north/manager", path, approve=True).json(), (second, third))
            )
        assert "Refunded 100 on order A1." in answers
        assert send(first, "north/manager", path, approve=True).json() == "Refunded 100 on order A1."
        assert (refunded("north"), refunded("south")) == (100, 0)

        send(first, "north/customer", "/chat", text="Thanks.")
        assert json.dumps(model.requests[-1].body).count("Refunded 100 on order A1.") == 1
