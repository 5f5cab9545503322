"""Shell, patch and custom calls are items that only the SDK's own scripted model can send."""

import json

import pytest
from agents import (
    Agent,
    ApplyPatchResult,
    ApplyPatchTool,
    CustomTool,
    LocalShellTool,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
)
from agents.testing import ScriptedModel, assistant_message
from desk import loaded, resolve, run, saved
from governing import TARGET, Forbid, Redact, approve, asking
from openai.types.responses import ResponseApplyPatchToolCall, ResponseCustomToolCall, ResponseFunctionShellToolCall
from openai.types.responses.response_output_item import LocalShellCall

from toolhaft import ApprovalDecision, Executor, StoreApproval, govern

IDS = {"id": "item_1", "call_id": "call_1"}
DONE = {**IDS, "status": "completed"}
# Each kind's call, which names "a", and the arguments of the same call for "b".
KINDS = {
    "shell": (
        ResponseFunctionShellToolCall(type="shell_call", action={"commands": ["a"]}, **DONE),
        {"commands": ["b"]},
    ),
    "local_shell": (
        LocalShellCall(type="local_shell_call", action={"type": "exec", "command": ["a"], "env": {}}, **DONE),
        {"command": ["b"], "env": {}},
    ),
    "apply_patch": (
        ResponseApplyPatchToolCall(type="apply_patch_call", operation={"type": "delete_file", "path": "a"}, **DONE),
        {"type": "delete_file", "path": "b"},
    ),
    "echo": (ResponseCustomToolCall(type="custom_tool_call", name="echo", input="a", **IDS), {"input": "b"}),
}


class Machine:
    def __init__(self, kind, executor=None, answers=1):
        self.ran = []
        tools = [
            ShellTool(executor=lambda it: ShellResult([ShellCommandOutput(self.do(it.data.action.commands[0]))])),
            LocalShellTool(lambda it: self.do(it.data.action.command[0])),
            ApplyPatchTool(self),
            CustomTool("echo", "Echo.", lambda ctx, text: self.do(text)),
        ]
        if executor:
            tools = govern(govern(tools, TARGET, executor=executor), TARGET, executor=executor)
        self.model = ScriptedModel([[KINDS[kind][0]], *[[assistant_message("Done.")]] * answers])
        self.agent = Agent(name="desk", model=self.model, tools=tools)

    def do(self, what):
        self.ran.append(what)
        return f"did {what} with sk-4242"

    def delete_file(self, operation):
        return ApplyPatchResult("completed", self.do(operation.path))

    def told(self):
        return json.dumps(self.model.last_call.input[-1])

    def play(self):
        run(self.agent)
        return self


@pytest.mark.parametrize("kind", KINDS)
def test_the_model_reads_the_same_and_the_call_is_reported_once(kind):
    events = []
    assert Machine(kind, Executor(listeners=[events.append])).play().told() == Machine(kind).play().told()
    assert [(event.type, event.name) for event in events] == [("call.started", kind), ("call.finished", kind)]


@pytest.mark.parametrize("kind", KINDS)
def test_policies_block_edit_and_redact(kind):
    blocked = Machine(kind, Executor(policies=[Forbid()])).play()
    assert (blocked.ran, "Not today." in blocked.told()) == ([], True)
    edited = Machine(kind, asking(ApprovalDecision.approve(KINDS[kind][1]))).play()
    assert (edited.ran, "A reviewer changed" in edited.told()) == (["b"], True)
    told = Machine(kind, Executor(policies=[Redact()])).play().told()
    assert ("did a with [key]" in told, "sk-4242" in told) == (True, False)


@pytest.mark.parametrize("kind", ["shell", "apply_patch", "echo"])
def test_a_call_pauses_and_runs_once_however_often_it_is_resumed(kind):
    machine = Machine(kind, asking(), answers=2)
    paused = saved(run(machine.agent))
    assert machine.ran == []
    approve()
    for _ in range(2):
        run(machine.agent, resolve(loaded(machine.agent, paused), StoreApproval()))
        assert (machine.ran, "did a" in machine.told()) == (["a"], True)


def test_a_local_shell_cannot_pause_so_the_model_reads_pending():
    machine = Machine("local_shell", asking()).play()
    assert (machine.ran, "pending" in machine.told()) == ([], True)
