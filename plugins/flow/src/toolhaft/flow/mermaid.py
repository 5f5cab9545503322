"""Draws a flow."""

from __future__ import annotations

from typing import Any

from toolhaft.flow.plan import END, START, Plan

_BRACKETS = {"function": ("[", "]"), "call": ("(", ")"), "map": ("[/", "/]"), "subflow": ("[[", "]]")}


def to_mermaid(plan: Plan[Any]) -> str:
    """A flowchart. Edges are solid, routes are dotted, and a node that needs approval says so."""
    ids = {START: START, END: END} | {name: f"n{number}" for number, name in enumerate(plan.nodes, 1)}
    lines = [f"{START}([{START}])"]
    for name, node in plan.nodes.items():
        kind, *details = node.action.outline()
        opening, closing = _BRACKETS[kind]
        notes = [f"{kind} {details[0]}"] if kind in ("call", "subflow") else ["map"] if kind == "map" else []
        label = "<br>".join(map(_as_text, [name, *notes, *["needs approval"] * node.pause]))
        lines.append(f'{ids[name]}{opening}"{label}"{closing}')
    lines.append(f"{END}([{END}])")
    for node in (plan.start, *plan.nodes.values()):
        lines += [f"{ids[node.name]} --> {ids[target]}" for target in node.edges or ([] if node.route else [END])]
        if route := node.route:
            for target in route.targets:
                limit = f'|"at most {route.max_loops}"|' if target in route.looping else ""
                lines.append(f"{ids[node.name]} -.->{limit} {ids[target]}")
    return "flowchart TD\n" + "".join(f"    {line}\n" for line in lines)


def _as_text(text: str) -> str:
    """`text` with all that Mermaid, HTML or a terminal could act on written as entity codes."""
    return "".join(each if each.isalnum() or each in " _-." else f"#{ord(each)};" for each in text)
