"""What a confirm rule answers, and how rules add up, so that a copy of a tool is never looser by accident."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from toolhaft.errors import ConfigError, ToolDefinitionError
from toolhaft.tools.options import require_numbers

if TYPE_CHECKING:
    from toolhaft.tools.spec import ToolSpec

_NO_RULES: dict[str, Any] = {"confirm": False, "guards": (), "after": (), "max_calls": None}


@dataclass(frozen=True)
class Remember:
    """The bounds within which a reviewer may let like calls run unasked. Arguments are named by dotted paths."""

    seconds: float
    """How long the grant lasts."""
    vary: Sequence[str] = ()
    """The arguments that may differ freely."""
    at_most: Sequence[str] = ()
    """The arguments that may be no greater than was approved. All others must be equal."""

    def __post_init__(self) -> None:
        require_numbers(self, "seconds", optional=False)
        for name in ("vary", "at_most"):
            object.__setattr__(self, name, as_names(getattr(self, name)))

    def __str__(self) -> str:
        terms = [*(f"any {name}" for name in self.vary), *(f"no greater {name}" for name in self.at_most)]
        return f"for {timedelta(seconds=round(self.seconds))}, the same call" + f" with {' and '.join(terms)}" * bool(
            terms
        )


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
    approvals: int = 1
    """How many different people must approve."""
    reviewers: Sequence[str] = ()
    """Roles, one of which each of those people must have. With none, anybody counts."""
    remember: Remember | None = None
    """Lets a reviewer give a standing grant within these bounds."""
    details: Mapping[str, Any] = field(default_factory=dict)
    """JSON values that are kept with the request, for reviewers and for the policy that asked."""

    def __post_init__(self) -> None:
        require_numbers(self, "expires_in")
        if type(self.approvals) is not int or self.approvals < 1:
            raise ConfigError(f"approvals must be a whole number, 1 or more, not {self.approvals!r}")
        object.__setattr__(self, "reviewers", as_names(self.reviewers))
        if isinstance(self.remember, dict):  # as it is stored
            object.__setattr__(self, "remember", Remember(**self.remember))


def as_names(given: str | Iterable[str]) -> tuple[str, ...]:
    """One name or several. A lone name must not be read as its letters."""
    return (given,) if isinstance(given, str) else tuple(given)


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
    dropped = set(as_names(drop))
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
