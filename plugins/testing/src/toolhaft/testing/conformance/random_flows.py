"""Random flows for Hypothesis: branches, joins, loops, maps, sub-flows and pauses."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Callable
from typing import Annotated, Any, TypeAlias
from zlib import crc32

from hypothesis import strategies as st
from pydantic import BaseModel

from toolhaft import ApprovalDecision, ApprovalRequest, ToolContext, tool
from toolhaft.flow import END, START, Call, Flow, Map, MergeRule, SubFlow

Shape: TypeAlias = tuple[Any, ...]
"""A kind of node or block, followed by what it holds."""

_NODES = ("sync", "async", "replace", "call", "paid call", "calls", "map", "paid map")


class Receipt(BaseModel):
    label: str
    amount: int


class Ledger(BaseModel):
    log: Annotated[list[str], MergeRule.APPEND] = []
    receipts: Annotated[list[Receipt], MergeRule.APPEND] = []
    total: Annotated[int, MergeRule.SUM] = 0
    seen: Annotated[dict[str, int], MergeRule.BY_KEY] = {}
    peak: Annotated[int, max] = 0
    last: str = ""


def _blocks(inner: st.SearchStrategy[Shape]) -> st.SearchStrategy[Shape]:
    several = st.lists(inner, min_size=2, max_size=3)
    return st.one_of(
        st.tuples(st.sampled_from(["sequence", "parallel", "choice", "tangle"]), several),
        st.tuples(st.just("loop"), inner, st.integers(0, 2)),
        st.tuples(st.just("sub-flow"), inner, st.booleans()),
    )


_gates = st.sampled_from([False, False, True])
shapes: st.SearchStrategy[Shape] = _blocks(
    st.recursive(st.tuples(st.sampled_from(_NODES), _gates), _blocks, max_leaves=4)
)


class Workshop:
    """Builds a flow from a shape, and counts the work that its nodes and tools really do."""

    def __init__(self) -> None:
        self.executions: Counter[str] = Counter()
        self._names = 0

        @tool(confirm=lambda args: args.amount > 0)
        async def charge(label: str, amount: int) -> Receipt:
            """Charge an amount."""
            self.executions[f"{label} {amount}"] += 1
            return Receipt(label=label, amount=amount)

        self.charge = charge

    def flow(self, shape: Shape) -> Flow[Ledger]:
        flow = Flow(self._name("flow"), Ledger)
        first, last = self._add(flow, shape)
        return flow.edge(START, first).edge(last, END)

    def _name(self, kind: str) -> str:
        # Scrambled, so that the order of the names is not the order of definition.
        self._names += 1
        return f"n{self._names * 37 % 101}_{self._names}_{kind.replace(' ', '_').replace('-', '_')}"

    def _add(self, flow: Flow[Ledger], shape: Shape) -> tuple[str, str]:
        """Add a block, and give its first and last node."""
        kind = shape[0]
        if kind in (*_NODES, "sub-flow"):
            name = self._name(kind)
            action = SubFlow(self.flow(shape[1])) if kind == "sub-flow" else self._action(kind, name)
            flow.node(name, action, pause=shape[-1])
            return name, name
        if kind == "loop":
            (first, last), (check, _), (after, _) = (self._add(flow, each) for each in (shape[1], _PLAIN, _PLAIN))

            def again(state: Ledger) -> str:
                return first if state.log.count(check) % (shape[2] + 1) else after

            flow.edge(last, check).route(check, again, targets=[first, after], max_loops=50)
            return first, after
        blocks = [self._add(flow, each) for each in shape[1]]
        firsts, lasts = [first for first, _ in blocks], [last for _, last in blocks]
        if kind == "sequence":
            for last, first in zip(lasts, firsts[1:], strict=False):
                flow.edge(last, first)
            return firsts[0], lasts[-1]
        (fork, _), (join, _) = self._add(flow, _PLAIN), self._add(flow, _PLAIN)
        flow.edge(lasts, join)
        if kind == "choice":
            flow.route(fork, lambda state: firsts[state.total % len(firsts) :][:2], targets=firsts)
        else:
            flow.edge(fork, firsts)
        if kind == "tangle":
            flow.edge(lasts[0], lasts[-1]).edge(fork, join)
        return fork, join

    def _action(self, kind: str, name: str) -> Any:
        def plain(state: Ledger) -> dict[str, Any]:
            self.executions[name] += 1
            seen = len(state.log) + len(state.receipts)
            writes = {"log": [name], "total": seen, "seen": {name: state.total, "any": seen}, "peak": seen}
            return writes | ({"last": name} if kind == "replace" else {})

        async def later(state: Ledger) -> dict[str, Any]:
            await asyncio.sleep(0)
            return plain(state)

        async def calls(state: Ledger, ctx: ToolContext) -> dict[str, Any]:
            work = (ctx.call(self.charge, {"label": name, "amount": amount}) for amount in (0, 1, 2))
            return {"receipts": [result.value for result in await asyncio.gather(*work) if result.ok]}

        def item(amount: int) -> Receipt:
            self.executions[f"{name} {amount}"] += 1
            return Receipt(label=name, amount=amount)

        def arguments(amount: Callable[[Any], int]) -> Callable[[Any], dict[str, Any]]:
            return lambda value: {"label": name, "amount": amount(value)}

        return {
            "sync": plain,
            "replace": plain,
            "async": later,
            "calls": calls,
            "call": Call(self.charge, arguments(lambda state: 0), "receipts"),
            "paid call": Call(self.charge, arguments(lambda state: state.total + 1), "receipts"),
            "map": Map(item, lambda state: range(state.total % 4), "receipts", concurrency=2),
            "paid map": Map(Call(self.charge, arguments(int)), lambda state: [1, 0, 1], "receipts", concurrency=2),
        }[kind]


_PLAIN: Shape = ("async", False)


def review(request: ApprovalRequest, salt: int) -> ApprovalDecision:
    """Mostly an approval, sometimes an edit, rarely a denial: the same for the same question on any target."""
    arguments = request.arguments
    roll = crc32(repr((salt, request.tool, arguments.get("label"), arguments.get("amount"))).encode()) % 16
    if roll == 0:
        return ApprovalDecision.deny("No.")
    if roll < 4:
        return ApprovalDecision.approve({**arguments, "amount": 7} if request.tool == "charge" else {"total": 7})
    return ApprovalDecision.approve()
