"""What a confirm rule answers, and how rules add up, so that a copy of a tool is never looser by accident."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any

from toolhaft.errors import ToolDefinitionError
from toolhaft.tools.options import require_numbers

if TYPE_CHECKING:
    from toolhaft.tools.spec import ToolSpec

_NO_RULES: dict[str, Any] = {"confirm": False, "guards": (), "after": (), "max_calls": None}


@dataclass(frozen=True)
class Ask:
    """A rule's answer that a person must approve the call."""

    summary: str | None = None
    """A line for the reviewer."""
    expires_in: float | None = None
    """Seconds until the request expires."""
    _: KW_ONLY
    rule: str | None = None
    """The name of the rule that asks. By default it is the policy's name, or `confirm`."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that are kept with the request, for reviewers and for the policy that asked."""

    def __post_init__(self) -> None:
        require_numbers(self, "expires_in")


@dataclass(frozen=True)
class DefaultConfirm:
    """A `confirm` that a source of tools applies because nobody has chosen one. A policy's `Allow` lifts it."""

    rule: bool | Callable[..., Any] = True


def confirm_rules(confirm: Any) -> tuple[Any, ...]:
    """The value of `confirm` as its rules, each True or a function. A call is asked about if any of them asks."""
    confirm = confirm.rule if isinstance(confirm, DefaultConfirm) else confirm
    # By identity, since a rule may be an object that is falsy, such as an empty set with `__call__`.
    return confirm if type(confirm) is tuple else () if confirm is False else (confirm,)


def tightened(spec: ToolSpec, added: Mapping[str, Any], drop: Collection[str]) -> dict[str, Any]:
    """The rules of `spec`, less those in `drop`, with those in `added`."""
    dropped = {drop} if isinstance(drop, str) else set(drop)
    if unknown := dropped - _NO_RULES.keys():
        raise ToolDefinitionError(f"tool {spec.name!r}: drop takes {', '.join(_NO_RULES)}, not {min(unknown)!r}")
    kept = {name: nothing if name in dropped else getattr(spec, name) for name, nothing in _NO_RULES.items()}
    limits = [limit for limit in (kept["max_calls"], added.get("max_calls")) if limit is not None]
    return {
        "confirm": _either(kept["confirm"], added["confirm"]) if "confirm" in added else kept["confirm"],
        "guards": (*kept["guards"], *added.get("guards", ())),
        "after": (*kept["after"], *added.get("after", ())),
        "max_calls": min(limits, default=None),
    }


def _either(kept: Any, added: Any) -> Any:
    if added is False or kept is False or kept is added or isinstance(kept, DefaultConfirm):
        return added
    return (*confirm_rules(added), *confirm_rules(kept))
