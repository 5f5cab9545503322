"""A flow that has been checked, in the form that runners read."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any, Final, Generic, NamedTuple

from pydantic import BaseModel

from toolhaft.errors import FlowDefinitionError
from toolhaft.flow import graph
from toolhaft.flow.actions import Action, Function, as_action, is_count
from toolhaft.flow.gate import gated
from toolhaft.flow.state import S, StateType

if TYPE_CHECKING:
    from toolhaft.flow.definition import Flow

START: Final = "START"
"""The name that a flow's first edges leave from."""
END: Final = "END"
"""The name that an edge or a route leads to in order to end its branch."""

_enclosing: ContextVar[tuple[Flow[Any], ...]] = ContextVar("toolhaft_enclosing_flows", default=())


class NodeDeclaration(NamedTuple):
    name: str
    action: Any
    pause: bool | str


class RouteDeclaration(NamedTuple):
    source: str
    choose: Callable[..., Any]
    targets: list[str]
    max_loops: int | None


@dataclass(slots=True)
class Route:
    choose: Function
    targets: list[str]
    max_loops: int | None
    looping: frozenset[str] = frozenset()
    """The targets that count toward `max_loops`."""


@dataclass(slots=True)
class Node:
    name: str
    action: Action
    pause: bool
    edges: list[str]
    route: Route | None = None

    @property
    def takes_context(self) -> bool:
        """False for plain functions of the state, which can neither call a tool nor pause."""
        return bool(self.action.takes_context or (self.route and self.route.choose.takes_context))

    @property
    def targets(self) -> list[str]:
        """Wherever it may lead, END included."""
        return list(dict.fromkeys(self.edges + (self.route.targets if self.route else [])))


class Plan(Generic[S]):
    """What `Flow.validate` gives. Later changes to the flow do not reach it."""

    def __init__(self, flow: Flow[S]) -> None:
        self.name = flow.name
        self.start = Node(START, Function(lambda state: None), False, [])
        self.nodes: dict[str, Node] = {}
        if flow in _enclosing.get():
            raise FlowDefinitionError(flow.name, ["it is a sub-flow of itself"])
        token = _enclosing.set((*_enclosing.get(), flow))
        try:
            problems = [*self._add_state(flow), *self._add_nodes(flow), *self._add_links(flow), *self._add_structure()]
        finally:
            _enclosing.reset(token)
        if problems:
            raise FlowDefinitionError(flow.name, list(dict.fromkeys(problems)))

    def node(self, name: str) -> Node:
        """A node, or the stand-in for START that holds the first edges."""
        return self.start if name == START else self.nodes[name]

    @cached_property
    def fingerprint(self) -> str:
        """A digest of the flow's shape. The code in its functions may change without changing it."""
        nodes = [
            [name, node.action.outline(), node.pause, sorted(node.edges)]
            + ([sorted(node.route.targets), node.route.max_loops] if node.route else [])
            for name, node in sorted({START: self.start, **self.nodes}.items())
        ]
        fields = sorted(field.outline() for field in self.state.fields.values())
        return sha256(json.dumps([self.name, fields, nodes]).encode()).hexdigest()[:32]

    @cached_property
    def needs_loop(self) -> bool:
        """Whether some of it is async."""
        nodes = [self.start, *self.nodes.values()]
        return any(node.action.needs_loop or (node.route and node.route.choose.needs_loop) for node in nodes)

    def _add_state(self, flow: Flow[S]) -> Iterator[str]:
        if not isinstance(flow.name, str) or not flow.name:
            yield "its name must be text that is not empty"
        if isinstance(flow.state, type) and issubclass(flow.state, BaseModel) and flow.state is not BaseModel:
            self.state: StateType[S] = StateType(flow.state)
            for field in self.state.fields.values():
                yield from field.problems()
        else:
            yield f"its state must be a subclass of pydantic's BaseModel, not {flow.state!r}"

    def _add_nodes(self, flow: Flow[S]) -> Iterator[str]:
        for name, declared, pause in flow.nodes:
            if not isinstance(name, str) or not name:
                yield f"a node's name must be text that is not empty, not {name!r}"
            elif name in (START, END):
                yield f"the node name {name!r} is reserved"
            elif name in self.nodes:
                yield f"node {name!r} is defined twice"
            else:
                node = self.nodes[name] = Node(name, as_action(declared), bool(pause), [])
                if not isinstance(pause, bool | str):
                    yield f"node {name!r}: pause takes True, False or a line for the reviewer"
                if hasattr(self, "state"):
                    problems = [*node.action.problems(), *node.action.field_problems(self.state)]
                    yield from (f"node {name!r}: {problem}" for problem in problems)
                    if not problems:
                        node.action = node.action.bound(self.state)
                        if pause:
                            node.action = gated(self, name, node.action, pause if isinstance(pause, str) else None)

    def _add_links(self, flow: Flow[S]) -> Iterator[str]:
        linked: set[tuple[str, str]] = set()
        for source, target in flow.edges:
            problems = [*self._check_end(source, START, "an edge"), *self._check_end(target, END, f"{source!r}")]
            yield from problems
            if not problems and (source, target) not in linked:
                linked.add((source, target))
                self.node(source).edges.append(target)
        for source, choose, targets, max_loops in flow.routes:
            where = f"the route from {source!r}"
            route = Route(Function(choose), [], max_loops)
            yield from (f"{where}: {problem}" for problem in route.choose.problems())
            if not targets:
                yield f"{where} has no targets"
            if max_loops is not None and not is_count(max_loops, least=0):
                yield f"{where}: max_loops must be a whole number, 0 or more"
            for target in targets:
                yield from (problems := self._check_end(target, END, where))
                route.targets += [] if problems else [target]
            yield from (problems := self._check_end(source, START, "a route"))
            if not problems:
                if self.node(source).route:
                    yield f"{source!r} has two routes; one route may choose several targets"
                self.node(source).route = route

    def _check_end(self, name: Any, marker: str, subject: str) -> list[str]:
        """What is wrong with `name` as a source (the marker is START) or as a target (END)."""
        if isinstance(name, str) and (name == marker or name in self.nodes):
            return []
        verb = "starts at" if marker == START else "leads to"
        if name in (START, END):
            return [f"{subject} {verb} {name}, which is not allowed"]
        close = get_close_matches(str(name), self.nodes, n=1)
        return [f"{subject} {verb} the unknown node {name!r}" + (f" (is it {close[0]!r}?)" if close else "")]

    def _add_structure(self) -> Iterator[str]:
        nodes = {START: self.start, **self.nodes}
        edges = {name: sorted(to for to in node.targets if to != END) for name, node in nodes.items()}
        reachable = {name: edges[name] for name in graph.discover(edges, START)}
        if not self.start.targets:
            yield "nothing follows START"
        yield from (f"node {name!r} is unreachable from START" for name in nodes if name not in reachable)
        self.structure = graph.Structure(reachable)
        bounded = {name: node.route for name, node in nodes.items() if node.route and node.route.max_loops is not None}

        def unbounded_cycles() -> list[list[str]]:
            counted = {name: route.looping - set(nodes[name].edges) for name, route in bounded.items()}
            return graph.cycles({name: [to for to in edges[name] if to not in counted.get(name, ())] for name in edges})

        # A route counts the rounds of its own loop, and not its exits into a loop around it.
        for name, route in bounded.items():
            loops = [loop for loop in self.structure.loops if name in loop.members and loop.members & {*route.targets}]
            if loops:
                route.looping = (loops[-1].members | {loop.head for loop in loops}).intersection(route.targets)
        for members in unbounded_cycles():
            for name in bounded.keys() & members:
                bounded[name].looping |= set(members).intersection(bounded[name].targets)
        for members in unbounded_cycles():
            names = ", ".join(map(repr, sorted(members)))
            yield f"the cycle through {names} is unbounded; give a route in it max_loops"
