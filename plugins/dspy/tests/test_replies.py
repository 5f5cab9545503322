import json

import dspy
import pytest

from toolhaft import tool
from toolhaft.integrations.dspy import dspy_tool, dspy_tools
from toolhaft.testing import Reply, ScriptedModel, ToolUse


@tool
def purge(folder: str = "ALL") -> str:
    """Delete what is in a folder."""
    return f"purged {folder}"


def lm_for(model, name="unknown"):
    return dspy.LM(f"openai/{name}", "chat", api_base=model.url, api_key="unused", cache=False)


def calls_of(reply, adapter, name="unknown"):
    """What each call gives, in a loop of the user's own."""
    tools = dspy_tools([purge])
    predict = dspy.Predict("tools: list[dspy.Tool] -> calls: dspy.ToolCalls")
    with ScriptedModel([reply]) as model, dspy.context(lm=lm_for(model, name), adapter=adapter):
        results = [call.execute(tools) for call in predict(tools=tools).calls.tool_calls]
    return [json.loads(text)["error"]["kind"] if text.startswith("{") else text for text in results]


@pytest.mark.parametrize(
    ("ending", "stop", "result"),
    [
        ('"/b"}}]}}', None, "purged /b"),
        ('"/data/tm', "token_limit", "invalid_arguments"),
        ('"/data/tm', None, "invalid_arguments"),
        ('"/b"}}]}}', "discarded", "invalid_arguments"),
    ],
)
def test_a_call_written_as_json_text_is_not_mended(ending, stop, result):
    text = '{"calls": {"tool_calls": [{"name": "purge", "args": {"folder": ' + ending
    assert calls_of(Reply(text, stop=stop), dspy.JSONAdapter()) == [result]


def test_a_call_written_as_xml_runs_whatever_its_text_holds():
    call = "<tool_calls><name>purge</name><args><folder>/{b}</folder></args></tool_calls>"
    assert calls_of(f"<calls>{call}</calls>", dspy.XMLAdapter()) == ["purged /{b}"]


def test_a_cut_off_call_is_refused_with_no_history():
    with dspy.context(disable_history=True):
        reply = Reply(calls=[ToolUse("purge", {"folder": "/a"}), ToolUse("purge", "")], stop="token_limit")
        assert calls_of(reply, dspy.JSONAdapter(), "gpt-4o-mini") == ["purged /a", "invalid_arguments"]


def test_arguments_that_a_stopped_reply_gave_as_a_dict_are_refused():
    predict, native = dspy.Predict("task -> args: dict[str, str]"), dspy_tool(purge)
    turns = [Reply('{"args": {"folder": "/data/tm', stop="token_limit"), '{"args": {"folder": "/data/tm"}}']
    with ScriptedModel(turns) as model, dspy.context(lm=lm_for(model), adapter=dspy.JSONAdapter()):
        cut, whole = (native(**predict(task="Go.").args) for _ in turns)
    assert (json.loads(cut)["error"]["kind"], whole) == ("invalid_arguments", "purged /data/tm")


def test_code_from_a_stopped_reply_calls_no_tool():
    results = []

    class Interpreter:
        """Stands in for the sandbox, which needs Deno."""

        def __init__(self):
            self.tools = {}

        def execute(self, code, variables=None):
            if code.endswith("purge()"):
                results.append(self.tools["purge"](folder="/b"))

        def start(self): ...

        def shutdown(self): ...

    step = '{"plan": "Go.", "code": "purge()'
    turns = [Reply(step, stop="token_limit"), step + '"}', '{"answer": "Done."}']
    rlm = dspy.RLM("task -> answer", max_iters=2, tools=dspy_tools([purge]), interpreter_factory=Interpreter)
    with ScriptedModel(turns) as model, dspy.context(lm=lm_for(model), adapter=dspy.JSONAdapter()):
        rlm(task="Go.")
    cut, whole = results
    assert (json.loads(cut)["error"]["kind"], whole) == ("invalid_arguments", "purged /b")
