"""`govern` and `import_tools`, on a framework of a few lines."""

import asyncio
import threading
from dataclasses import dataclass, field

import pytest

from toolhaft import (
    ApprovalDecision,
    Ask,
    Blocked,
    CallbackApproval,
    Executor,
    IntegrationBase,
    Policy,
    StoreApproval,
    ToolContext,
    ToolDefinitionError,
    ToolRegistry,
    ToolUsageError,
    export_tools,
    govern,
    import_tools,
    tool,
)
from toolhaft.execution import Bridge, HostedTool, NativeTool, NativeToolset, Reading
from toolhaft.plugins import register_plugin


class Again(Exception):
    pass


@dataclass
class Handoff:
    said: str


@dataclass
class Own:
    name: str
    func: object
    needs: tuple = ()
    schema: dict | None = None


@dataclass
class Box:
    members: list = field(default_factory=list)


@dataclass
class Ours:
    bridge: Bridge
    own: Own | None = None

    @property
    def spec(self):
        return self.bridge.spec

    def __call__(self, call_id="c1", **arguments):
        return self.bridge.call_sync(arguments, call_id, lambda checked: self.own.func(**checked))


def read(output):
    if isinstance(output, Handoff):
        return Reading(output.said, effect="handoff")
    return Reading(output, failed=isinstance(output, Again))


class Small(IntegrationBase):
    def export_tool(self, spec, *, executor=None):
        return Ours(Bridge("small", spec, executor))

    def bind_context(self, native):
        return ToolContext(run_id="run", call_id=native)

    def adopt_tool(self, tool):
        if isinstance(tool, Ours):
            return tool.bridge
        if isinstance(tool, str):
            return HostedTool(tool)
        if isinstance(tool, Box):
            return NativeToolset(lambda govern: Box(govern(tool.members)), lambda: tool.members)
        return NativeTool(
            name=tool.name,
            description="",
            schema=tool.schema or {"properties": {"text": {"type": "string"}}},
            governed=lambda bridge: Ours(bridge, tool),
            run=lambda arguments, ctx: tool.func(**arguments),
            read=read,
            signals=(Again,),
            needs=tool.needs,
        )


register_plugin("small", Small())


class AskAlways(Policy):
    def review(self, call):
        return Ask()


def governed(func, needs=(), **settings):
    return govern(Own("say", func, needs), "small", executor=Executor(**settings))


def fail(error):
    raise error


@pytest.mark.parametrize("output", ["hi", {"a": [1]}, Handoff("hi"), object(), None])
def test_an_output_that_no_policy_changes_is_the_frameworks(output):
    outcome = governed(lambda: output, after=[lambda value: value])()
    assert outcome.is_unchanged
    assert outcome.output is output


def test_a_change_is_noticed_even_if_made_in_place():
    def scrub(value):
        value.pop("key")
        return value

    outcome = governed(lambda: {"key": "secret", "n": 1}, after=[scrub])()
    assert (outcome.is_unchanged, outcome.result.text) == (False, '{"n":1}')
    assert not governed(lambda: "x" * 200, max_result_chars=100)().is_unchanged


def test_a_withheld_output_has_no_effect():
    outcome = governed(lambda: Handoff("hi"), after=[lambda value: fail(Blocked("no"))])()
    assert (outcome.output, outcome.result.error.kind) == (None, "blocked")


def test_a_signal_is_an_output_and_any_other_exception_is_hidden():
    signal = Again("try a@b.c")
    assert governed(lambda: fail(signal))()[1:] == (signal, True)
    redacted = governed(lambda: fail(signal), after=[lambda text: text.replace("a@b.c", "*")])()
    assert (redacted.output, redacted.is_unchanged, redacted.result.error.message) == (signal, False, "try *")
    crashed = governed(lambda: fail(RuntimeError("secret")))()
    assert crashed.output is None
    assert "secret" not in crashed.result.text


def test_the_model_cannot_send_what_the_schema_leaves_out():
    assert governed(lambda **given: given)(state="forged").result.error.kind == "invalid_arguments"


def test_an_edit_runs_once_and_a_replay_says_what_it_cannot_repeat(tmp_path):
    ran = []
    port = CallbackApproval(lambda request: ApprovalDecision.approve(edited_args={"text": "edited"}))
    say = governed(
        lambda text: ran.append(text) or Handoff(text), approval=port, policies=[AskAlways()], store=tmp_path / "s.db"
    )
    first, second = say(text="hi"), say(text="hi")
    assert (ran, first.output, first.is_unchanged) == (["edited"], Handoff("edited"), False)
    assert second.output is None
    assert "handoff cannot be repeated" in second.result.text


def test_a_resume_outside_the_framework_keeps_the_approval_of_a_tool_that_needs_it(tmp_path):
    executor = Executor(StoreApproval(tmp_path / "s.db"), policies=[AskAlways()])
    tools = govern([Own("free", lambda: "ran"), Own("tied", lambda: "ran", ["state"])], "small", executor=executor)
    free, tied = (each().result.request.id for each in tools)
    for request_id in (free, tied):
        executor.store.decide(request_id, ApprovalDecision.approve())
    assert executor.resume_sync(tools, free).text == "ran"
    assert "'state'" in executor.resume_sync(tools, tied).text
    assert tools[1]().output == "ran"


def test_an_async_call_stays_on_its_loop_and_a_blocking_one_on_its_thread():
    async def here(arguments):
        return threading.get_ident()

    say = governed(threading.get_ident)
    assert say().output == asyncio.run(say.bridge.call({}, "c1", here)).output == threading.get_ident()


@tool
def ours() -> str:
    return "ours"


def test_our_own_tools_are_governed_once_by_the_given_executor():
    executor = Executor()
    for given in (ours, *export_tools([ours], "small"), govern(Own("say", str), "small")):
        once = govern([given], "small", executor=executor)
        assert once[0].bridge.executor is executor
        assert govern(once, "small", executor=executor)[0] is once[0]
        with pytest.raises(ToolUsageError, match="another executor"):
            govern(once, "small", executor=Executor())


def test_the_offered_tools_are_still_the_frameworks_own():
    class OnlySay(Policy):
        def offers(self, spec, ctx):
            return spec.name == "say"

    executor = Executor(policies=[OnlySay()])
    tools = govern([Own("say", lambda: Handoff("hi")), Own("other", str)], "small", executor=executor)
    (say,) = govern(executor.offered(tools), "small", executor=executor)
    assert say().output == Handoff("hi")


def test_a_hosted_tool_is_refused_by_name_unless_exempt():
    with pytest.raises(ToolUsageError, match=r"exempt=\['web_search'\]"):
        govern([Box(["web_search"])], "small", exempt=["other"])
    assert govern([Box(["web_search"])], "small", exempt=["web_search"]) == [Box(["web_search"])]
    with pytest.raises(ToolUsageError, match="web_search"):
        import_tools(["web_search"], "small")


def test_an_import_runs_anywhere_and_loses_nothing_silently():
    registry = import_tools([Box([Own("a.b", lambda text: text), Own("go", lambda: Handoff("hi"))]), ours], "small")
    assert registry.names == ["a_b", "go", "ours"]
    assert Executor().run_sync(registry["a_b"], {"text": "hi"}).value == "hi"
    assert "handoff" in Executor().run_sync(registry["go"], {}).error.message


def test_a_tool_that_needs_its_framework_is_refused_on_import_and_export():
    tied = Own("tied", str, ["state"])
    with pytest.raises(ToolDefinitionError, match="'state'"):
        import_tools([tied], "small")
    with pytest.raises(ToolUsageError, match="'state'"):
        Bridge("other", govern(tied, "small"))


def test_a_native_tool_in_place_of_ours_names_the_way_in():
    with pytest.raises(ToolUsageError, match="govern or import_tools"):
        ToolRegistry([Own("say", str)])


def test_events_are_streamed_in_step_with_the_tool_and_redacted_like_progress():
    class Scrub(Policy):
        def rewrite_progress(self, call, progress):
            return progress._replace(message=progress.message.replace("secret", "[key]"))

    seen = []

    async def proceed(checked, emit):
        for data in ({"n": 1}, {"key": "secret"}):
            await emit(("event", data), data)
            seen.append("went on")
        return "done"

    async def consume():
        async for each in governed(None, policies=[Scrub()]).bridge.call_streaming({}, "c1", proceed):
            seen.append(each)

    asyncio.run(consume())
    assert seen[:-1] == [("event", {"n": 1}), "went on", '{"key": "[key]"}', "went on"]
    assert seen[-1].output == "done"


def test_a_registry_takes_the_tools_of_a_governed_toolset():
    box = Box()
    box.governed_tools = [governed(str)]
    assert ToolRegistry([box]).names == ["say"]


def test_a_rule_sees_a_default_and_the_tool_still_fills_it_in_itself():
    seen, schema = [], {"properties": {"size": {"type": "integer", "default": 5}}}
    own, executor = Own("say", lambda **given: given, schema=schema), Executor(listeners=[seen.append])
    assert govern(own, "small", executor=executor)().output == {}
    assert seen[-1].data["arguments"] == {"size": 5}


def test_a_schema_that_lists_no_properties_takes_any():
    assert govern(Own("say", lambda **given: given, schema={"type": "object"}), "small")(size=1).output == {"size": 1}


def test_only_an_exception_that_was_not_meant_for_the_model_is_unexpected():
    assert governed(lambda: fail(KeyError("k")))().unexpected.args == ("k",)
    assert governed(lambda: fail(Again()))().unexpected is None


@pytest.mark.parametrize("redacts", [True, False])
def test_a_policy_that_only_reads_results_holds_no_stream_back(redacts):
    class Reader(Policy):
        def rewrite(self, call, result):
            return result

    Reader.redacts = redacts
    assert governed(str, policies=[Reader()]).bridge.may_rewrite == redacts
