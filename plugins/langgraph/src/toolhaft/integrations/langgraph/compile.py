"""Flows as LangGraph graphs."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, cast

from langchain_core.runnables import RunnableConfig
from pydantic import BaseModel
from typing_extensions import TypedDict

from langgraph import graph as langgraph
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.errors import GraphRecursionError
from langgraph.graph.state import CompiledStateGraph
from langgraph.types import Command
from toolhaft.approval import ApprovalDecision, request_id_in
from toolhaft.errors import ApprovalAlreadyDecided, IntegrationError, ToolUsageError
from toolhaft.execution import Executor, default_executor, in_thread
from toolhaft.flow import (
    END,
    START,
    Decisions,
    Flow,
    FlowCompileError,
    FlowError,
    FlowLoopExceeded,
    FlowResult,
    LLMPort,
    Position,
    Run,
    Runtime,
)
from toolhaft.integrations.langchain import context_of
from toolhaft.integrations.langgraph.approval import TARGET, InterruptingPort, require_key
from toolhaft.integrations.langgraph.channels import FieldChannel, JoinChannel, ScheduleChannel, TriggerChannel
from toolhaft.integrations.langgraph.flow_node import SCHEDULE, CompiledFlow, FlowNode, trigger_of
from toolhaft.tools import current_context

_DEFAULT_STEPS = 100


class NothingWaits(FlowError, ApprovalAlreadyDecided):
    """A decision was given to a thread that has no open question."""


class FlowGraph(langgraph.StateGraph[Any, Any, Any, Any]):
    """The `StateGraph` of a flow."""

    def __init__(self, flow: CompiledFlow) -> None:
        self.flow = flow
        plan = flow.plan
        fields = {
            name: Annotated[each.annotation, FieldChannel(plan, name)] for name, each in plan.state.fields.items()
        }
        read = fields | {SCHEDULE: Annotated[Any, ScheduleChannel(plan)]}
        triggers = {
            trigger_of(node): Annotated[Any, JoinChannel(plan, node) if node in flow.joins else TriggerChannel(Any)]
            for node in plan.nodes
        }
        schema = partial(cast(Any, TypedDict), plan.state.model.__name__, total=False)
        super().__init__(schema(read | triggers), output_schema=schema(fields))
        node_input = schema(read)
        for name, node in plan.nodes.items():
            ends = tuple(langgraph.END if target == END else target for target in node.targets or [END])
            try:
                self.add_node(name, FlowNode(flow, name), input_schema=node_input, destinations=ends)
            except ValueError as error:
                raise FlowCompileError(f"LangGraph cannot have a node named {name!r}: {error}", name) from None
        # START's own visit picks the first nodes. This edge leads nowhere, and is there to be drawn.
        first = [langgraph.END if target == END else target for target in plan.start.targets]
        self.add_conditional_edges(langgraph.START, lambda state: [], first)

    def compile(self, checkpointer: Any = None, **options: Any) -> CompiledStateGraph[Any, Any, Any, Any]:
        """As `StateGraph.compile`. With a checkpointer, the graph also stops before each gate."""
        plan, stops = self.flow.plan, options.get("interrupt_before") or []
        if checkpointer and stops not in ("*", ["*"]):
            gates = [name for name, node in plan.nodes.items() if node.pause]
            options["interrupt_before"] = [*stops, *(name for name in gates if name not in stops)]
        app = super().compile(checkpointer, **{"name": plan.name, **options})
        # StateGraph has no option for any of these.
        app.nodes[langgraph.START] = app.nodes[langgraph.START].copy({"bound": FlowNode(self.flow, START)})
        app.stream_channels = list(plan.state.fields)
        for name in plan.nodes:
            if list(app.nodes[name].triggers) != [trigger := trigger_of(name)]:
                raise IntegrationError(
                    "this LangGraph starts its nodes in another way; langgraph>=1.3,<1.4 is supported"
                )
            app.channels[trigger] = self.channels[trigger]
        return app


def compile_flow(
    flow: Flow[Any],
    *,
    executor: Executor | None = None,
    checkpoint_key: bytes | None = None,
    model: LLMPort | None = None,
    max_steps: int = _DEFAULT_STEPS,
) -> FlowGraph:
    """`flow` as a `StateGraph` with one node for each of its own. Compile that with a checkpointer to pause and resume.

    Args:
        executor: None for the default executor, as it is now. If it has no port, the graph is interrupted.
        checkpoint_key: Seals each run, together with the store's key; every process that resumes needs the same one.
            By default the key of the executor's `LangGraphApproval`, if it was given one.
        model: What `node_model(ctx)` gives.
        max_steps: For each sub-flow. The graph itself has LangGraph's `recursion_limit`.

    Raises:
        FlowDefinitionError: The flow is faulty.
        FlowCompileError: LangGraph reserves one of its names.
    """
    require_key("checkpoint_key", checkpoint_key)
    asked = getattr(executor or default_executor(), "approval", None)
    # A node interrupts once, for all its requests, so no port may do that in the middle of a call.
    port = asked.port if isinstance(asked, InterruptingPort) else None
    runtime = Runtime(flow, executor, port=port, model=model, max_steps=max_steps)
    if reserved := [name for name in runtime.plan.nodes if name.startswith("__") and name.endswith("__")]:
        raise FlowCompileError(f"LangGraph reserves the node name {reserved[0]!r}", reserved[0])
    try:
        graph = FlowGraph(CompiledFlow(runtime, checkpoint_key, getattr(asked, "resume_key", None)))
        if SCHEDULE in runtime.plan.state.fields:
            raise ValueError(f"the field name {SCHEDULE!r} is reserved")
        graph.compile()
    except ValueError as error:
        raise FlowCompileError(f"LangGraph cannot take flow {flow.name!r}: {error}") from error
    return graph


async def run_compiled(
    app: CompiledStateGraph[Any, Any, Any, Any],
    state: BaseModel | Mapping[str, Any] | Decisions | Command[Any] | None,
    config: RunnableConfig | None = None,
) -> FlowResult[Any]:
    """Run a compiled flow until it is done, paused or denied. A gate whose port decides at once is no stop.

    Args:
        state: The starting state of a new run; a decision on the first pending request, or decisions by request id;
            a `Command`; or None to carry on, as after a failure or an answer in the store.
        config: Its `recursion_limit` is the number of supersteps, 100 by default.

    Raises:
        FlowError: A node, a route or a merge failed, or nothing waits for a decision.
        FlowLoopExceeded: A route went past `max_loops`, or the run past the recursion limit.
        ApprovalAlreadyDecided: Someone else answered first.
    """
    if not isinstance(graph := getattr(app, "builder", None), FlowGraph):
        raise ToolUsageError("run_compiled takes compile_flow(flow).compile(...)")
    flow, config = graph.flow, config or {}
    thread = _Thread(app, flow, config)
    is_answer = isinstance(state, ApprovalDecision) or (
        isinstance(state, Mapping) and state and all(isinstance(each, ApprovalDecision) for each in state.values())
    )
    if is_answer or state is None or isinstance(state, Command):
        if (run := await thread.saved(config)) is None:
            raise NothingWaits("this thread has no run to carry on, so nothing waits for a decision")
        flow.runtime.context(run, current_context().over(context_of(TARGET, config)))
        if is_answer:
            if not run.pending:
                raise NothingWaits(f"nothing in run {run.origin.run_id!r} waits for a decision")
            await flow.runtime.store.database.offload(flow.runtime.decide, run.pending, cast(Decisions, state))
            state = None
    else:
        flow.plan.state.initial(cast(Any, state))  # a bad one must not displace the thread's paused run
    run = await thread.carry_on(state)
    flow.plan.state.check(run.values)
    return run.result(await flow.runtime.requests(run, run.pending))


class _Thread:
    """One thread of a compiled flow, under a checkpointer that is async, sync only, or missing."""

    def __init__(self, app: CompiledStateGraph[Any, Any, Any, Any], flow: CompiledFlow, config: RunnableConfig) -> None:
        self._app = app
        self._flow = flow
        self._config = config
        self._is_sync: bool | None = None
        self._saver = app.checkpointer if isinstance(app.checkpointer, BaseCheckpointSaver) else None
        if self._saver and "thread_id" not in config.get("configurable", {}):
            raise ToolUsageError('a graph with a checkpointer needs config={"configurable": {"thread_id": ...}}')

    async def _call(self, owner: object, method: str, *args: Any, **kwargs: Any) -> Any:
        """The async form of a method, or the sync one on a thread if the checkpointer has no other."""
        if self._saver and self._is_sync is None:
            try:
                await self._saver.aget_tuple(self._config)
                self._is_sync = False
            except NotImplementedError:
                self._is_sync = True
        if self._is_sync:
            return await in_thread(getattr(owner, method), *args, **kwargs)
        return await getattr(owner, f"a{method}")(*args, **kwargs)

    async def saved(self, config: RunnableConfig) -> Run[Any] | None:
        """The run as of its last whole superstep."""
        found = self._saver and await self._call(self._saver, "get_tuple", config)
        if not (found and (schedule := (values := found.checkpoint["channel_values"]).get(SCHEDULE))):
            return None
        plan, origin = self._flow.plan, await self._flow.origin(schedule, True)
        state = plan.state.load({name: values.get(name) for name in plan.state.fields})
        run = Run(plan, origin, state, Position(**schedule["position"]))
        if run.position.ready:
            tasks = (await self._call(self._app, "get_state", config)).tasks
            waiting = sorted((task for task in tasks if task.result is None), key=lambda task: task.name)
            run.pending = _request_ids(each for task in waiting for each in task.interrupts)
        return run

    async def carry_on(self, given: Any) -> Run[Any]:
        app, plan = self._app, self._flow.plan
        limit = self._config.get("recursion_limit", _DEFAULT_STEPS)
        # The gates ask inside their nodes. An empty list would mean "as compiled", so END stands in for none.
        stops = [name for name in app.interrupt_before_nodes if not (name in plan.nodes and plan.nodes[name].pause)]
        try:
            output = await self._call(
                app,
                "invoke",
                given,
                {**self._config, "recursion_limit": limit + 1},  # LangGraph counts START too
                interrupt_before="*" if "*" in stops else stops or [langgraph.END],
                output_keys=[SCHEDULE, *plan.state.fields],
            )
        except GraphRecursionError as error:
            raise FlowLoopExceeded(f"flow {plan.name!r} went past the recursion limit of {limit} steps") from error
        latest = {key: value for key, value in self._config.get("configurable", {}).items() if key != "checkpoint_id"}
        if run := await self.saved({"configurable": latest}):
            return run
        heading, position = output[SCHEDULE].heading, output[SCHEDULE].position
        origin = await self._flow.origin(heading, False)
        run = Run(plan, origin, {name: output[name] for name in plan.state.fields}, position)
        run.pending = _request_ids(output.get("__interrupt__", ()))
        return run


def _request_ids(interrupts: Any) -> list[str]:
    return [request_id for each in interrupts if (request_id := request_id_in(each.value))]
