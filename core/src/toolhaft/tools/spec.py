"""A tool, independent of any framework."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from types import MethodType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias, Unpack

from toolhaft import schema as schemas
from toolhaft.errors import ConfigError, ToolDefinitionError, ToolUsageError
from toolhaft.tools.callables import Callback, is_async, is_generator, name_of, with_context
from toolhaft.tools.injection import Hidden
from toolhaft.tools.options import Batch, Cache, Retry, ToolOptions, require_numbers
from toolhaft.tools.parameters import Parameters, parameters_of_dict
from toolhaft.tools.reshape import Path, projection, reshape
from toolhaft.tools.rules import DefaultConfirm, confirm_rules, tightened

if TYPE_CHECKING:
    from pydantic import BaseModel

# What OpenAI and Anthropic accept.
_NAME = re.compile(r"[A-Za-z0-9_-]{1,64}")


class Callbacks(NamedTuple):
    """A tool's own functions, each taking `(value, ctx)`. Guards and `after` functions come with their names."""

    confirm: list[Callback]
    guards: list[tuple[str, Callback]]
    after: list[tuple[str, Callback]]
    batch: Callback | None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ToolSpec:
    """A function with its schema and its options. Make one with `@tool`, `from_schema` or `from_text`."""

    name: str
    description: str
    func: Callable[..., Any]
    arguments: schemas.Arguments
    """What the model may send."""
    parameters: Parameters
    bound: Mapping[Path, Hidden] = field(default_factory=dict)
    """The arguments that `replace(bind=...)` took from the model."""
    project: Callable[..., Any] | None = None
    unbound: bool = False
    """The function is a method that has no instance yet."""
    method: ToolSpec | None = None
    """The method that this tool was bound from. Each look-up on an instance makes a new spec, and they share this."""

    confirm: bool | Callable[..., Any] | DefaultConfirm | tuple[Any, ...] = False
    """Whether a call needs approval: a bool, or a rule of `(args)` or `(args, ctx)` that gives a bool or `Ask`."""
    timeout: float | None = None
    """Seconds for each attempt."""
    inline: bool = False
    """A sync function is quick enough to run on the event loop."""
    idempotent: bool = False
    """Running it twice does no harm, so it may be retried after approval or a timeout."""
    retry: Retry | None = None
    fallback: ToolSpec | None = None
    """Gets the same arguments after a `tool_error`."""
    cache: Cache | None = None
    batch: Batch | None = None
    guards: Sequence[Callable[..., Any]] = ()
    """Checks of `(args)` or `(args, ctx)`. To refuse, raise `Blocked`, or return False or a reason."""
    after: Sequence[Callable[..., Any]] = ()
    """Functions of `(value)` or `(value, ctx)` that give the value to use, or raise `Blocked`."""
    max_calls: int | None = None
    """In one run."""
    max_result_chars: int | None = None
    max_media_bytes: int | None = None
    return_direct: bool = False
    """A successful result ends the run as its answer."""
    dispatcher: bool = False
    """It only searches, or calls other tools with `ctx.call`. Policies judge and count those calls, and not its own.

    If it returns a nested call's `ToolResult`, that is its result. `Executor.resume` runs it again, with its finished
    calls replayed.
    """
    router: bool = False
    """Its function has no effect, and returns `(tool, arguments)`. The call becomes a call of that tool."""
    response_format: Literal["content", "content_and_artifact"] = "content"
    targets: Collection[str] | None = None
    """The frameworks that it may be exported to; None for all."""
    metadata: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        try:
            self._check()
        except (ConfigError, TypeError) as error:
            raise ToolDefinitionError(f"tool {self.name!r}: {error}") from None

    def _check(self) -> None:
        if not isinstance(self.name, str) or not _NAME.fullmatch(self.name):
            raise ConfigError("a name is 1 to 64 ASCII letters, digits, underscores or hyphens")
        if not isinstance(self.description, str):
            raise ConfigError("description must be text")
        if is_generator(self.func):
            raise ConfigError("a tool cannot be a generator; return a value, and report with ctx.progress")
        rules = confirm_rules(self.confirm)
        if not all(rule is True or callable(rule) for rule in rules):
            raise ConfigError("confirm takes True, False or a function")
        require_numbers(self, "timeout", "max_calls", "max_result_chars", "max_media_bytes")
        for name, kind in (("retry", Retry), ("cache", Cache), ("batch", Batch)):
            if (policy := getattr(self, name)) is not None and not isinstance(policy, kind):
                raise ConfigError(f"{name} takes a {kind.__name__}")
        if self.response_format not in ("content", "content_and_artifact"):
            raise ConfigError("response_format is 'content' or 'content_and_artifact'")
        if rules and (self.cache or self.batch):
            raise ConfigError("a tool that needs approval cannot be cached or batched")
        if self.batch and self.parameters.injected.dependencies:
            raise ConfigError("a batched tool cannot have dependencies, as they are opened for one call")
        if self.router and (self.batch or self.fallback or self.parameters.injected.dependencies):
            raise ConfigError("a router only chooses a tool, so it can have no batch, fallback or dependencies")
        try:
            self.callbacks  # noqa: B018
        except TypeError as error:
            raise ConfigError(f"a rule, guard or batch function takes (value) or (value, ctx): {error}") from None

    @classmethod
    def of_function(
        cls,
        name: str,
        description: str,
        func: Callable[..., Any],
        parameters: Parameters,
        options: ToolOptions,
        unbound: bool = False,
    ) -> ToolSpec:
        return cls(
            name=name,
            description=description or name,
            func=func,
            arguments=parameters.arguments,
            parameters=parameters,
            unbound=unbound,
            **_normalised(name, options),
        )

    @classmethod
    def from_schema(
        cls,
        *,
        name: str,
        description: str,
        schema: Mapping[str, Any] | schemas.Arguments,
        func: Callable[..., Any],
        **options: Unpack[ToolOptions],
    ) -> ToolSpec:
        """A tool from a JSON Schema. `func` takes `(arguments: dict)` or `(arguments, ctx)`."""
        if not callable(func):
            raise ToolDefinitionError(f"tool {name!r}: func must be a function")
        arguments = schema if isinstance(schema, schemas.Arguments) else schemas.SchemaArguments(name, schema)
        return cls.of_function(name, description, func, parameters_of_dict(name, func, arguments), options)

    @classmethod
    def from_text(
        cls, *, name: str, description: str, func: Callable[..., Any], **options: Unpack[ToolOptions]
    ) -> ToolSpec:
        """A tool of one string, sent bare or as `{"input": ...}`. `func` takes `(text)` or `(text, ctx)`."""
        from toolhaft.tools.text_input import TextArguments

        parameters = parameters_of_dict(name, func, TextArguments(name))
        parameters = parameters._replace(whole=None, positional=("input", *parameters.positional[1:]))
        return cls.of_function(name, description, func, parameters, options)

    @property
    def schema(self) -> dict[str, Any]:
        """The JSON Schema of the arguments, as rules and reviewers know them."""
        return self.arguments.schema

    @property
    def portable_schema(self) -> dict[str, Any]:
        """`schema` in the form to show a model, which every provider accepts. A call may use either form."""
        return self.arguments.portable_schema

    @property
    def portable_name(self) -> str:
        """`name` in the form to show a model: Gemini wants a letter or an underscore first."""
        return schemas.portable_name(self.name)

    @property
    def args_model(self) -> type[BaseModel]:
        """The arguments as a pydantic model, built on first use."""
        return self.arguments.model

    def definition(self, dialect: str, *, strict: bool = True) -> dict[str, Any]:
        """The tool as a provider's API takes it: `openai_chat`, `openai_responses`, `anthropic` or `gemini`."""
        return schemas.tool_definition(self.name, self.description, self.schema, dialect, strict=strict)

    def allows(self, target: str) -> bool:
        """Whether it may be exported to `target`."""
        return self.targets is None or target in self.targets

    def replace(
        self,
        *,
        name: str | None = None,
        description: str | None = None,
        allow: Sequence[str] | None = None,
        bind: Mapping[str, Any] | None = None,
        project: Sequence[str] | Callable[..., Any] | None = None,
        drop: Collection[Literal["confirm", "guards", "after", "max_calls"]] = (),
        **options: Unpack[ToolOptions],
    ) -> ToolSpec:
        """A reshaped copy. Its rules only tighten: new ones are added to those that the tool has.

        Args:
            allow: The only arguments that the model may send, such as `"body.amount"`.
            bind: Arguments that the host sets: a constant, a function of the context, or `Hidden`.
            project: The parts of the result to keep, such as `"items.id"`, or a function of the result.
            drop: The tool's rules to remove first. `confirm=False` also removes that one.
        """
        name = self.name if name is None else name
        changes = _normalised(name, options)
        changes |= tightened(self, changes, drop)
        if allow is not None or bind:
            changes["arguments"], bound = reshape(name, self.arguments, allow, bind or {})
            changes["bound"] = {**self.bound, **bound}
        if project is not None:
            changes["project"] = projection(project, self.project)
        if fallback := changes.get("fallback", self.fallback):
            changes["fallback"] = _bound_alike(fallback, changes.get("bound", self.bound))
        return replace(self, name=name, description=description or self.description, method=None, **changes)

    @property
    def confirm_rules(self) -> tuple[Any, ...]:
        """`confirm` as its rules, each True or a function. To know whether a call may ask, use `Executor.may_ask`."""
        return confirm_rules(self.confirm)

    @property
    def declared_rules(self) -> list[str]:
        """The safety rules that only the executor can apply, by the names under which they are declared."""
        injected = self.parameters.injected
        declared = {
            "confirm": self.callbacks.confirm,
            "guards": self.guards,
            "after": self.after,
            "max_calls": self.max_calls,
            "Hidden": injected.hidden,
            "Depends": injected.dependencies,
        }
        return [name for name, given in declared.items() if given]

    @cached_property
    def is_async(self) -> bool:
        return is_async(self.func)

    @cached_property
    def needs_loop(self) -> bool:
        """Whether running it takes an event loop."""
        return self.is_async or self.batch is not None or self.parameters.injected.needs_loop

    @cached_property
    def reaches_context(self) -> bool:
        """Whether it can get hold of its `ToolContext`, and so report progress and call other tools."""
        return bool(self.parameters.injected.context or self.parameters.injected.dependencies or self.batch)

    @cached_property
    def callbacks(self) -> Callbacks:
        """The host's functions among the options, made ready to call."""
        after = self.after if self.project is None else (self.project, *self.after)
        return Callbacks(
            confirm=[(lambda *_: True) if rule is True else with_context(rule) for rule in confirm_rules(self.confirm)],
            guards=[(name_of(guard), with_context(guard)) for guard in self.guards],
            after=[(name_of(function), with_context(function)) for function in after],
            batch=with_context(self.batch.run) if self.batch else None,
        )

    def __repr__(self) -> str:
        return f"<ToolSpec {self.name}>"


ToolLike: TypeAlias = ToolSpec | Callable[..., Any]
"""A `ToolSpec`, or a function or method under `@tool`."""


def as_spec(tool: ToolLike) -> ToolSpec:
    """The `ToolSpec` of `tool`."""
    if type(tool) is ToolSpec and not tool.unbound:
        return tool
    spec = tool if isinstance(tool, ToolSpec) else getattr(tool, "spec", None)
    if not isinstance(spec, ToolSpec):
        name = getattr(tool, "__name__", None) or f"a {type(tool).__name__}"
        raise ToolUsageError(
            f"{name} is not a tool of Toolhaft's; decorate a function with @tool, "
            "or give a framework's own tools to govern or import_tools"
        )
    inner: object = spec is not tool and getattr(getattr(tool, "__wrapped__", None), "spec", None)
    if inner is spec:
        raise ToolUsageError(f"tool {spec.name!r}: calls would skip the decorator above @tool; put @tool outermost")
    if not spec.unbound:
        return spec
    if isinstance(tool, MethodType):
        return bound_to(spec, tool.__self__)
    raise ToolUsageError(f"tool {spec.name!r} is a method; take it from an instance")


def bound_to(spec: ToolSpec, owner: object) -> ToolSpec:
    return replace(spec, func=MethodType(spec.func, owner), unbound=False, method=spec)


def _bound_alike(fallback: ToolSpec, bound: Mapping[Path, Hidden]) -> ToolSpec:
    """A fallback gets only the model's arguments, and must not run on a default in place of a bound one."""
    for path in [path for path in bound if path not in fallback.bound]:
        with suppress(ToolDefinitionError):  # it has no such argument
            fallback = fallback.replace(bind={".".join(path): bound[path]})
    return fallback


def _functions(given: Any) -> tuple[Callable[..., Any], ...]:
    return (given,) if callable(given) else tuple(given)


_SPELLED_OUT: dict[str, Callable[[Any], Any]] = {
    "retry": lambda given: Retry(given) if type(given) is int else given,
    "cache": lambda given: Cache() if given is True else None if given is False else given,
    "fallback": lambda given: None if given is None else as_spec(given),
    "guards": _functions,
    "after": _functions,
    "targets": lambda given: None if given is None else frozenset([given] if isinstance(given, str) else given),
    "metadata": dict,
}


def _normalised(name: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """`options` with each shorthand spelled out, sharing no list with the caller."""
    if not ToolOptions.__optional_keys__.issuperset(options):
        unknown = options.keys() - ToolOptions.__optional_keys__
        raise ToolDefinitionError(f"tool {name!r}: unknown option {min(unknown)!r}")
    spelled = dict(options)
    try:
        for key in options:
            if key in _SPELLED_OUT:
                spelled[key] = _SPELLED_OUT[key](options[key])
    except (ToolUsageError, TypeError) as error:
        raise ToolDefinitionError(f"tool {name!r}: {key}: {error}") from None
    return spelled
