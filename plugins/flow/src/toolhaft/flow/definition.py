"""A flow, as its author writes it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Generic, Self
from weakref import WeakSet

from toolhaft.flow.mermaid import to_mermaid
from toolhaft.flow.plan import NodeDeclaration, Plan, RouteDeclaration
from toolhaft.flow.state import S

if TYPE_CHECKING:
    from toolhaft.flow.actions import Action

defined_flows: WeakSet[Flow[Any]] = WeakSet()
"""Lets a recorded run be recovered by its id alone."""


class Flow(Generic[S]):
    """A graph of nodes over a pydantic state. Its faults are reported together, by `validate` or on first use."""

    def __init__(self, name: str, state: type[S]) -> None:
        self.name = name
        self.state = state
        self.nodes: list[NodeDeclaration] = []
        self.edges: list[tuple[str, str]] = []
        self.routes: list[RouteDeclaration] = []
        self._plan: Plan[S] | None = None
        defined_flows.add(self)

    def node(self, name: str, action: Callable[..., Any] | Action, *, pause: bool | str = False) -> Self:
        """Add a node.

        Args:
            action: A `Call`, `Map` or `SubFlow`, or a function of `(state)` or `(state, ctx)`, sync or async, that
                gives the changed fields.
            pause: The node runs only once a person approves. Text is shown to that person.
        """
        self.nodes.append(NodeDeclaration(name, action, pause))
        self._plan = None
        return self

    def edge(self, source: str | Iterable[str], target: str | Iterable[str]) -> Self:
        """Run each target after each source. Several targets run in parallel; several sources are a join."""
        targets = _names(target)
        self.edges += [(start, end) for start in _names(source) for end in targets]
        self._plan = None
        return self

    def route(
        self, source: str, choose: Callable[..., Any], *, targets: Iterable[str], max_loops: int | None = None
    ) -> Self:
        """After `source`, go where `choose(state)` says: to one of `targets`, or to a list of them.

        Args:
            choose: Sees the state with the writes of `source`, but not those of nodes that ran beside it.
            max_loops: How often in one run the route may lead round a cycle. Every cycle needs such a limit.
        """
        self.routes.append(RouteDeclaration(source, choose, _names(targets), max_loops))
        self._plan = None
        return self

    def validate(self) -> Plan[S]:
        """The flow, checked and ready to run, or `FlowDefinitionError` with all its problems."""
        self._plan = self._plan or Plan(self)
        return self._plan

    def to_mermaid(self) -> str:
        """The flow as a Mermaid flowchart."""
        return to_mermaid(self.validate())

    def __repr__(self) -> str:
        return f"<Flow {self.name!r} with {len(self.nodes)} nodes>"


def _names(names: Any) -> list[Any]:
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
