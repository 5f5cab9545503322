"""Answers the confirmations on which a run has paused."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from agno.models.response import ToolExecution
from agno.run.agent import RunOutput
from agno.run.requirement import RunRequirement
from agno.run.team import TeamRunOutput
from toolhaft import ApprovalPort, Executor, ToolContext, ToolRegistry
from toolhaft.errors import ToolUsageError
from toolhaft.execution import HeldCall, resolve_calls
from toolhaft.integrations.agno.calls import TARGET, Original, namesakes
from toolhaft.integrations.agno.internals import member_output
from toolhaft.tools import ToolLike


async def resolve_requirements(
    output: RunOutput | TeamRunOutput,
    port: ApprovalPort,
    registry: Iterable[ToolLike],
    *,
    executor: Executor | None = None,
    dependencies: Mapping[str, Any] | None = None,
) -> None:
    """Get from `port` a decision on each confirmation that `output` waits for, and set it on the requirement.

    Args:
        executor: The one that the functions were made with, so that its guards and store apply.
        dependencies: The run's, if a confirm rule or a hidden argument reads them. Agno's output does not hold them.

    Raises:
        ApprovalPending: A decision is still open. Every call was asked first, and no requirement was changed.
    """
    if not isinstance(output, RunOutput | TeamRunOutput):
        raise ToolUsageError(f"output must be a paused run's RunOutput, not a {type(output).__name__}")
    specs = {spec.portable_name: spec for spec in ToolRegistry(registry).for_target(TARGET)}
    waiting = [
        (requirement, requirement.tool_execution)
        for requirement in output.active_requirements
        if requirement.needs_confirmation and requirement.tool_execution
    ]
    held = []
    for requirement, call in waiting:
        run, name = _run_of(requirement, output), call.tool_name or ""
        found, _ = namesakes(run.messages, call.tool_call_id, name)
        twins = [each for each in output.requirements or () if _label(each) == _label(requirement)]
        # Requirements of earlier turns stay in the list, so this turn's are counted from its end.
        from_end = next(index for index, each in enumerate(twins) if each is requirement) - len(twins)
        original = found[from_end] if len(found) >= -from_end else Original()
        ctx = ToolContext(
            run_id=run.run_id,
            call_id=call.tool_call_id,
            thread_id=run.session_id,
            place=original.place,
            user=run.user_id,
            metadata=run.metadata or {},
            configurable=dependencies or {},
            state=run.session_state,
        )
        spec = specs.get(name)
        arguments = original.restore(call.tool_args) if spec else call.tool_args
        held.append(HeldCall(name=name, arguments=arguments, ctx=ctx, spec=spec, executor=executor))
    verdicts = await resolve_calls(port, held, foreign_edits=True)
    for (requirement, call), its_held, verdict in zip(waiting, held, verdicts, strict=True):
        _rejoin(call, _run_of(requirement, output).tools or [])
        if verdict.result:
            requirement.reject(verdict.result.text)
            continue
        requirement.confirm()  # type: ignore[no-untyped-call]
        # An edit of a Toolhaft call is in the store; in `tool_args` it would be a new call.
        decision = verdict.request.decision if its_held.is_foreign and verdict.request else None
        if decision and decision.edited_args is not None:
            call.tool_args = dict(decision.edited_args)


def _rejoin(call: ToolExecution, tools: list[ToolExecution]) -> None:
    """Agno goes on from `output.tools`. Once serialised, those are copies that no decision would reach."""
    for index, each in enumerate(tools):
        undecided = each.requires_confirmation and each.confirmed is None
        if undecided and (each.tool_call_id, each.tool_name) == (call.tool_call_id, call.tool_name):
            tools[index] = call
            return


def _label(requirement: RunRequirement) -> object:
    call = requirement.tool_execution
    return call and (requirement.member_run_id, call.tool_call_id, call.tool_name)


def _run_of(requirement: RunRequirement, output: RunOutput | TeamRunOutput) -> Any:
    """The run that will make the call: `output`, or that of one of a team's members."""
    if requirement.member_run_id is None:
        return output
    for run in _runs([member_output(requirement), output]):
        if run.run_id == requirement.member_run_id:
            return run
    raise ToolUsageError("the team's output lacks the run of the member that paused; set store_member_responses=True")


def _runs(outputs: Iterable[Any]) -> Iterator[Any]:
    for output in filter(None, outputs):
        yield output
        yield from _runs(getattr(output, "member_responses", None) or ())
