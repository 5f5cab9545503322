"""The suite can fail: each plugin here has one fault, and the check that is named with it must catch that."""

import asyncio
import contextvars
import json
from dataclasses import replace

import openai
import pytest
from sdk_loops import ChatLoop

from toolhaft import ApprovalDecision, CallbackApproval, Executor
from toolhaft.testing.conformance import Conformance, Desk


class OneByOne(ChatLoop):
    """A sound plugin that runs calls itself, so that each fault is one small override."""

    async def run_calls(self, executor, registry, reply, ctx):
        whole = reply if isinstance(reply, dict) else reply.to_dict(warnings=False)
        calls = whole["choices"][0]["message"].get("tool_calls") or []
        messages = []
        for index, call in enumerate(calls):
            own = ctx.replace(call_id=call.get("id"), place=(whole["id"], index))
            spec, arguments = registry.get(call["function"]["name"]), call["function"]["arguments"]
            if spec:
                result = await self.call(executor, spec, arguments, own)
            else:
                result = self.unknown(executor, call["function"]["name"])
            messages.append({"role": "tool", "tool_call_id": call.get("id"), "content": self.text(result)})
        return messages

    async def call(self, executor, spec, arguments, ctx):
        return await executor.run(spec, arguments, ctx, strict=True)

    def unknown(self, executor, name):
        return executor.unknown_tool(name, [])

    def text(self, result):
        return result.text


class SkipsTheGate(OneByOne):
    async def call(self, executor, spec, arguments, ctx):
        return await super().call(executor, spec.replace(confirm=False), arguments, ctx)


class TrustsCallIds(OneByOne):
    async def call(self, executor, spec, arguments, ctx):
        return await super().call(executor, spec, arguments, ctx.replace(place=None))


class ConstantRunId(TrustsCallIds):
    def new_state(self, run):
        return super().new_state(run) | {"run_id": "no-op"}


class NamesEachCallsConversation(OneByOne):
    async def call(self, executor, spec, arguments, ctx):
        return await super().call(executor, spec, arguments, ctx.replace(thread_id=ctx.call_id))


class RetriesFailures(OneByOne):
    async def call(self, executor, spec, arguments, ctx):
        result = await super().call(executor, spec, arguments, ctx)
        return result if result.ok else await super().call(executor, spec, arguments, ctx.replace(call_id="again"))


class RewritesNone(OneByOne):
    async def call(self, executor, spec, arguments, ctx):
        return await super().call(executor, spec, arguments.replace('"None"', "null"), ctx)


class LosesTheContext(OneByOne):
    async def call(self, *call):
        return await asyncio.create_task(super().call(*call), context=contextvars.Context())


class SendsRepr(OneByOne):
    def text(self, result):
        return str(result.value) if result.ok else result.text


class LeaksExceptions(OneByOne):
    def text(self, result):
        return result.text if result.ok else f"{result.text} {result.error.exception}"


class LeaksArtifacts(OneByOne):
    def text(self, result):
        return result.text + (json.dumps(result.artifact) if result.artifact else "")


class CrashesOnInventedNames(OneByOne):
    def unknown(self, executor, name):
        raise AssertionError("no such tool")


class IgnoresCompression(OneByOne):
    def to_send(self, run, state):
        return state["messages"]


class IgnoresMaxTurns(OneByOne):
    async def run_agent(self, run):
        return await super().run_agent(replace(run, max_turns=25))


class RepeatsFinishedCalls(OneByOne):
    async def call(self, executor, spec, arguments, ctx):
        return await super().call(executor, spec, arguments, ctx.replace(journal=None))


class TakesAResumeForAYes(OneByOne):
    async def advance(self, run, state, pause=False):
        if state["held"]:
            approves = Executor(CallbackApproval(lambda request: ApprovalDecision.approve()), store=":memory:")
            run = replace(run, executor=approves)
        return await super().advance(run, state, pause)


class IgnoresStopReasons(ChatLoop):
    async def run_calls(self, executor, registry, reply, ctx):
        return await super().run_calls(executor, registry, reply.choices[0].message, ctx)


class KeepsBrokenCalls(ChatLoop):
    def said(self, reply):
        return [reply.choices[0].message]


class KeepsTheFirstTenant(OneByOne):
    first = None

    async def call(self, *call):
        self.first = self.first or contextvars.copy_context()
        return await asyncio.create_task(super().call(*call), context=self.first.copy())


class PausesOnlyForConfirmTools(OneByOne):
    async def call(self, executor, spec, arguments, ctx):
        return await super().call(executor if spec.confirm else Executor(), spec, arguments, ctx)


class Checks(Conformance):
    target = "openai_chat"

    async def run_agent(self, run):
        return await self.loop.run_agent(run)

    async def start(self, run):
        state = self.loop.new_state(run)
        await self.loop.advance(run, state, pause=True)
        return state

    async def resume(self, run, state):
        return await self.loop.advance(run, state, pause=True)

    def _go_on_in_another_process(self, paused):
        self.go_on(paused.model.url, paused.state)


FAULTS = [
    (SkipsTheGate, "approve_deny_and_edit", ["async"]),
    (SkipsTheGate, "with_no_port_a_confirm_tool_does_not_run", []),
    (SkipsTheGate, "openapi_tools_are_approved_denied_and_edited", []),
    (TrustsCallIds, "equal_calls_are_told_apart", ["reused"]),
    (TrustsCallIds, "equal_calls_are_told_apart", ["duplicate"]),
    (ConstantRunId, "an_approval_does_not_carry_over_to_another_run", []),
    (NamesEachCallsConversation, "a_returned_edit_two_approvers_and_a_grant_during_the_run", []),
    (RetriesFailures, "an_approved_call_that_fails_is_not_tried_again", []),
    (RewritesNone, "arguments_arrive_unchanged", ["literal_strings"]),
    (LosesTheContext, "use_context_reaches_the_tool_and_the_reviewer", [False]),
    (KeepsTheFirstTenant, "each_run_of_one_agent_calls_as_its_own_tenant", ["successive"]),
    (KeepsTheFirstTenant, "each_run_of_one_agent_calls_as_its_own_tenant", ["concurrent"]),
    (PausesOnlyForConfirmTools, "a_policy_asks_pauses_and_resumes", []),
    (SendsRepr, "a_string_is_read_as_it_is_and_other_values_as_json", []),
    (LeaksExceptions, "failures_have_one_shape_and_only_a_tool_error_shows_its_text", ["caplog"]),
    (LeaksArtifacts, "an_artifact_is_kept_from_the_model", []),
    (CrashesOnInventedNames, "an_invented_tool_name_runs_nothing", []),
    (IgnoresCompression, "every_request_of_a_long_run_is_valid_and_within_budget", []),
    (IgnoresMaxTurns, "max_turns_stops_a_model_that_keeps_calling", []),
    (RepeatsFinishedCalls, "a_paused_run_resumed_in_another_process_and_replayed_runs_the_call_once", []),
    (TakesAResumeForAYes, "resuming_with_no_decision_does_not_run_the_call", []),
    (TakesAResumeForAYes, "two_workers_that_resume_at_once_run_the_call_once", []),
]


@pytest.fixture
def check(tmp_path_factory, monkeypatch, caplog):
    def run(plugin, name, arguments, **overrides):
        checks = type("Declared", (Checks,), overrides)()
        checks.folder = tmp_path_factory.mktemp("check")
        vars(checks).update(loop=plugin(), desk=Desk(checks.folder))
        monkeypatch.setenv("TOOLHAFT_HOME", str(checks.folder / "home"))
        getattr(checks, f"test_{name}")(*(caplog if each == "caplog" else each for each in arguments))

    return run


@pytest.mark.parametrize(("plugin", "name", "arguments"), FAULTS)
def test_a_check_passes_a_sound_plugin_and_fails_a_faulty_one(check, plugin, name, arguments):
    check(OneByOne, name, arguments)
    with pytest.raises(AssertionError):
        check(plugin, name, arguments)


@pytest.mark.parametrize(
    ("plugin", "name", "arguments"),
    [
        (IgnoresStopReasons, "a_cut_off_call_does_not_run_and_the_run_goes_on", ["to_valid_json"]),
        (IgnoresStopReasons, "a_discarded_call_does_not_run", []),
        (KeepsBrokenCalls, "a_cut_off_call_does_not_run_and_the_run_goes_on", ["in_a_string"]),
    ],
)
def test_the_checks_of_cut_off_calls_fail_a_faulty_plugin(check, plugin, name, arguments):
    with pytest.raises((AssertionError, openai.BadRequestError), match=r"/data/tmp|not JSON"):
        check(plugin, name, ["openai_chat", *arguments, False])


def test_a_declaration_excuses_a_limit_and_never_a_run_without_approval(check, tmp_path):
    support = tmp_path / "support.toml"
    support.write_text('[unsupported]\nreused_call_ids = "They are merged."')
    with pytest.raises(pytest.skip.Exception, match="reused_call_ids: They are merged"):
        check(TrustsCallIds, "equal_calls_are_told_apart", ["reused"], support_file=support)
    with pytest.raises(AssertionError, match="another call's approval"):
        check(SkipsTheGate, "equal_calls_are_told_apart", ["reused"], support_file=support)
