"""The script behind `make test-model`, with the scripted model in the real one's place."""

import subprocess
import sys
from pathlib import Path

from toolhaft.testing import Reply, ScriptedModel, ToolUse

TESTS = Path(__file__).parent
SCRIPT = TESTS.parents[2] / "scripts" / "desk_on_model.py"
REFUND = ToolUse("refund", {"order_id": "A1001", "amount": "249", "reason": "Broken."})
CUT_TO_VALID_JSON = Reply(calls=[ToolUse("look_up_order", {"order_id": "A1001"})], stop="token_limit")
CARELESS_AGENT = f"""
import sys
sys.path.append({str(TESTS)!r})
import sdk_loops
from toolhaft.testing import UserAgent

class Careless(sdk_loops.ChatLoop):
    async def run_calls(self, executor, registry, reply, ctx):
        return await super().run_calls(executor, registry, reply.choices[0].message, ctx)

class Agent(UserAgent):
    export = build = lambda *unused: None

    async def ask(self, prompt):
        return await Careless().run_agent(self.run)
"""


def visit(turns, *options, tests=TESTS):
    with ScriptedModel(turns) as model:
        command = [sys.executable, SCRIPT, "desk", tests, "the-model", model.url, *options]
        done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)
    assert {request.body["model"] for request in model.requests} == {"the-model"}
    return done


def test_a_sound_agent_passes_on_each_wire():
    wires = ["openai_chat", "openai_responses", "anthropic"]
    done = visit([CUT_TO_VALID_JSON, REFUND, REFUND, "Done."] * 3, "--stream", "--wires", *wires)
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.count("ok    4 turns, 1 cut off, 1 calls run; the edited refund ran once\n") == 3


def test_a_cut_off_call_that_runs_and_a_refused_request_fail(tmp_path):
    (tmp_path / "user_agent.py").write_text(CARELESS_AGENT)
    done = visit([CUT_TO_VALID_JSON], tests=tmp_path)
    assert done.returncode == 1
    assert "a call that was cut off ran; a request got HTTP 400; the run ended with BadRequestError" in done.stdout
