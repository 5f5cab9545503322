import json
import os
import socket
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager

import httpx
import pytest
from projects import ROOT

from toolhaft.testing import ScriptedModel, ToolUse
from toolhaft.testing.telemetry import SWITCHES

EXAMPLE = ROOT / "examples" / "support_service"
REFUND = ToolUse("refund", {"order_id": "A1", "amount": 100})


@contextmanager
def worker(folder, model, framework):
    settings = {"SUPPORT_FOLDER": str(folder), "MODEL": "scripted", "MODEL_URL": model.url, "OPENAI_API_KEY": "unused"}
    settings["FRAMEWORK"] = framework
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-m", "uvicorn", "--app-dir", EXAMPLE, "service:app", "--fd", str(listener.fileno())]
        process = subprocess.Popen(command, env=os.environ | SWITCHES | settings, pass_fds=[listener.fileno()])
        address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    with process, httpx.Client(base_url=address, timeout=120, trust_env=False) as client:
        try:
            yield client
        finally:
            process.kill()


def test_the_policy_fits_the_tools():
    command = [sys.executable, "-m", "toolhaft.cli", "policy", "check", EXAMPLE / "policy.yaml", EXAMPLE / "shop.py"]
    checked = subprocess.run(command, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr) == (0, "")


@pytest.mark.parametrize("framework", ["langgraph", "strands"])
def test_one_policy_file_governs_every_worker(tmp_path, framework):
    folder = tmp_path / "support"
    tokens = json.loads(subprocess.check_output([sys.executable, EXAMPLE / "seed.py", folder]))

    def send(client, who, path, **body):
        headers = {"Authorization": f"Bearer {tokens[who]}"}
        return client.post(path, json=body, headers=headers) if body else client.get(path, headers=headers)

    def refunded(tenant):
        with closing(sqlite3.connect(folder / f"{tenant}.db")) as db:
            return db.execute("SELECT refunded FROM orders").fetchone()[0]

    script = [REFUND, "{results}", REFUND, "{results}", ToolUse("my_orders"), "{results}", "Glad to help."]
    for amount in (10, 600, 300, 5):
        script += [ToolUse("refund", {"order_id": "A1", "amount": amount}), "{results}"]
    with ScriptedModel(script) as model, ExitStack() as stack:
        first, second, third = (stack.enter_context(worker(folder, model, framework)) for _ in range(3))
        assert "pending" in send(first, "north/customer", "/chat", text="Refund 100 on A1.").json()
        assert "pending" in send(first, "north/customer", "/chat", text="Any news?").json()
        orders = send(first, "south/customer", "/chat", text="My orders?").json()
        assert '"total":900' in orders and "Paid with [redacted card]." in orders

        (request,) = send(second, "north/manager", "/approvals").json()
        assert request["summary"] == "A manager must approve a refund of more than 20." and refunded("north") == 0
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

        assert "Refunded 10 " in send(second, "south/customer", "/chat", text="Refund 10.").json()
        assert "pending" in send(second, "south/customer", "/chat", text="Refund 600.").json()
        path = f"/approvals/{send(first, 'south/manager', '/approvals').json()[0]['id']}"
        assert "Another manager" in send(first, "south/manager", path, approve=True).json()
        assert refunded("south") == 10
        assert send(third, "south/deputy", path, approve=True).json() == "Refunded 600 on order A1."
        assert "190 is left" in send(first, "south/customer", "/chat", text="Refund 300.").json()
        assert "No rule of the policy allows" in send(first, "south/manager", "/chat", text="Refund 5.").json()
        assert (refunded("north"), refunded("south")) == (100, 610)
