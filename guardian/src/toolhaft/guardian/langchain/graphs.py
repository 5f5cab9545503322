"""A LangGraph graph of the user's own, described and routed."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from langgraph.graph import StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode

from toolhaft.guardian import providers
from toolhaft.guardian.agent import Agent, Guardian, as_guardian
from toolhaft.guardian.canonical import Json, plain
from toolhaft.guardian.definition import Definition, all_models
from toolhaft.guardian.langchain import offers
from toolhaft.guardian.langchain.assembly import Assembly, describe_offered
from toolhaft.guardian.langchain.roster import resolve_model
from toolhaft.guardian.tools import given

Graph: TypeAlias = CompiledStateGraph[Any, Any, Any, Any]


def describe_graph(
    build: Callable[..., Any],
    *,
    name: str,
    model: Any = None,
    models: Iterable[Any] = (),
    tools: Iterable[Any] = (),
    system_prompt: str | None = None,
    guardian: Guardian | str | None = None,
    description: str | None = None,
    version: str | None = None,
    exclude: Sequence[str] = (),
) -> Graph:
    """Call `build` with a routed copy of each model, and describe the `StateGraph` that it returns.

    The tools of a `ToolNode`, and those that `build` binds to a model, are found. `tools` names any that a
    node binds only as it runs.
    """
    if isinstance(build, StateGraph | CompiledStateGraph):
        raise TypeError("describe_graph takes a function that builds the graph from its routed models")
    agent = Agent(as_guardian(guardian), name)
    assembly = Assembly(agent)
    routed = [assembly.roster.add(resolve_model(each), "the graph") for each in all_models(model, models)]
    graph = build(*routed)
    graph = graph.compile(name=name) if isinstance(graph, StateGraph) else graph
    if not isinstance(graph, CompiledStateGraph):
        raise TypeError(f"build must return a StateGraph, compiled or not, and gave a {type(graph).__name__}")
    if providers.agent_of_graph(graph) is not None:
        raise TypeError("build returned an agent that is described already; add it to a StateGraph as a node")

    code = list(_code_in(graph))
    every_tool = [offers.as_langchain_tool(tool) for tool in tools]
    every_tool += [tool for _, each in code if isinstance(each, ToolNode) for tool in each.tools_by_name.values()]
    assembly.tools += given(every_tool)
    assembly.search.claim(build)
    assembly.require_all_routed()
    for subject, each in code:
        assembly.search.check(each, subject, subject)

    shape = _with_code(graph, assembly)
    offered = [(tool, offers.as_sent(tool, routed[0])) for tool in (*every_tool, *assembly.settings.bound_tools)]
    for each in routed:
        assembly.roster.allow_betas(each, offers.betas_for(each, [sent for _, sent in offered], []))
    functions, builtin = describe_offered(offered)
    parts = {
        **assembly.shared(),
        "systemPrompt": plain(system_prompt),
        "tools": functions,
        "graph": shape,
        "extensions": {"langchain": {"builtinTools": builtin} if builtin else {}},
    }
    agent.definition = Definition.from_parts(parts, description, version, exclude)
    providers.mark_graph(graph, agent)
    return graph


def graph_shape(graph: Graph) -> Json:
    """Nodes, edges and interrupts."""
    builder = graph.builder
    edges = {(source, target, False) for source, target in builder._all_edges}
    for source, branches in builder.branches.items():
        for branch in branches.values():
            edges |= {(source, target, True) for target in (branch.ends or {None: "*"}).values()}
    for source, node in builder.nodes.items():
        edges |= {(source, target, True) for target in node.ends or ()}
    return {
        "nodes": [{"name": name} for name in builder.nodes],
        "edges": [{"from": source, "to": target, "conditional": chosen} for source, target, chosen in sorted(edges)],
        "interruptBefore": sorted(graph.interrupt_before_nodes),
        "interruptAfter": sorted(graph.interrupt_after_nodes),
    }


def _is_subgraph(node: Any) -> bool:
    return isinstance(node, CompiledStateGraph) and providers.agent_of_graph(node) is None


def _code_in(graph: Graph) -> Iterator[tuple[str, Any]]:
    for name, node in graph.builder.nodes.items():
        if _is_subgraph(node.runnable):
            yield from _code_in(node.runnable)  # type: ignore[arg-type]
        else:
            yield f"node {name!r}", node.runnable
    for source, branches in graph.builder.branches.items():
        for branch in branches.values():
            yield f"the router after {source!r}", branch.path


def _with_code(graph: Graph, assembly: Assembly) -> Json:
    shape, write = graph_shape(graph), assembly.settings.of
    for record in shape["nodes"]:
        node: Any = graph.builder.nodes[record["name"]].runnable
        if _is_subgraph(node):
            record["graph"] = _with_code(node, assembly)
        elif isinstance(node, ToolNode):
            record["tools"] = list(node.tools_by_name)
        else:
            record["code"] = write(node)
    shape["routers"] = [
        {"after": source, "code": write(branch.path), "targets": write(branch.ends)}
        for source, branches in graph.builder.branches.items()
        for branch in branches.values()
    ]
    return shape
