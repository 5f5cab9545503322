"""The search for models and clients that code could call without going through the proxy.

It reads objects and bytecode, and calls none of the code. It finds mistakes; it is no sandbox.
"""

import sys
from collections import deque
from collections.abc import Iterable, Mapping
from functools import partial
from types import FunctionType, MethodType, ModuleType
from typing import Any

from toolhaft.guardian import providers
from toolhaft.guardian.errors import CannotRoute
from toolhaft.guardian.inspection import origin, verdicts
from toolhaft.guardian.inspection.code import imported, reads
from toolhaft.guardian.inspection.fingerprint import is_method, packages_of
from toolhaft.guardian.inspection.holdings import (
    WRAPT,
    Step,
    Unreadable,
    attributes,
    captured,
    holdings,
    items,
    wrapped_by,
)
from toolhaft.guardian.inspection.mcp import mcp_call
from toolhaft.guardian.inspection.origin import Origin, Owner
from toolhaft.guardian.inspection.trail import Reach, Trail
from toolhaft.guardian.inspection.types import (
    bases,
    class_name,
    is_a,
    is_description,
    is_scalar,
    lineage,
    members,
)

MAX_VALUES = 100_000
MAX_DEPTH = 16

MODEL_HOOKS = {"callbacks": "callbacks", "rate_limiter": "rate limiter", "custom_get_token_ids": "token counter"}
# These lead to the whole process, or hold only descriptions.
_DEAD_ENDS = frozenset(
    {"builtins.frame", "builtins.traceback", "builtins.code", "logging.Manager", "asyncio.AbstractEventLoop"}
    | {"toolhaft.Agent", "toolhaft.SigningTransport", "toolhaft.Arguments", "toolhaft.CallChecker"}
    | {"toolhaft.Connection"}  # to an MCP server
    | {"pydantic_core.SchemaValidator", "pydantic_core.SchemaSerializer", "_abc._abc_data"}
)
_ALWAYS_CALLED = frozenset({"__init__", "__call__", "__enter__", "__aenter__"})
_NO_STEP: Step = ("", None)


class Search:
    """One agent's search. What one tool has shown to be clean is not read again for the next."""

    def __init__(self) -> None:
        self._yours: set[str] = set()
        self._offered: set[object] = set()
        self._seen: dict[int, object] = {}
        self._trusted: dict[int, object] = {id(sys.modules): sys.modules}
        self._names = set(_ALWAYS_CALLED)
        self._looked_up: dict[tuple[int, Reach, frozenset[str] | None], set[str]] = {}
        self._held_namespaces: list[tuple[Trail, object, Mapping[str, Any]]] = []
        self._queue: deque[Trail] = deque()
        self._subject = ""
        self._count = 0

    def claim(self, value: object) -> None:
        """Count the packages that a tool, a middleware or a function comes from as the user's."""
        self._yours |= packages_of(value)
        if (call := mcp_call(value)) is not None:
            self._offered.add(call)

    def trust(self, value: object) -> None:
        """Do not look inside `value`, which is searched in another way."""
        self._trusted[id(value)] = value

    def check(self, value: object, subject: str, start: str = "") -> None:
        """Raise `CannotRoute` if `value` can reach something unrouted. Paths in the message begin at `start`."""
        self._run(subject, [Trail(value, None, ("{}", start))])

    def check_hooks(self, model: Any, subject: str) -> None:
        trail = Trail(model, None, ("model", None))
        while is_a(trail.value, providers.BINDING):  # model.with_config(callbacks=...)
            self._run(f"the callbacks of {subject}", self._hook(trail, "callbacks", trail.value.config))
            trail = Trail(trail.value.bound, trail, (".bound", None))
        for field, words in MODEL_HOOKS.items():
            self._run(f"the {words} of {subject}", self._hook(trail, field, vars(trail.value)))

    def _run(self, subject: str, starts: Iterable[Trail]) -> None:
        self._subject, self._count = subject, 0
        self._queue.extend(starts)
        while self._queue:
            while self._queue:
                trail = self._queue.popleft()
                try:
                    self._visit(trail)
                except (Unreadable, RuntimeError) as error:  # RuntimeError: it changed as it was read
                    what = f"an object that cannot be read ({error}), and a model could be inside it"
                    raise self._refusal(trail, what, "Build it inside the code that uses it.") from None
            # A module or a library's class that is held, and not named, may be used by any of the user's code.
            for trail, owner, variables in self._held_namespaces:
                self._look_up(trail, owner, variables, self._names)

    def _refusal(self, trail: Trail, what: str, fix: str) -> CannotRoute:
        return CannotRoute(f"{self._subject} reaches {what}.\n  Path: {trail.path()}\n  Fix: {fix}")

    def _too_much(self, trail: Trail, limit: str) -> CannotRoute:
        what = f"{limit}, where the search stops, and a model could be among them"
        return self._refusal(trail, what, "Build large data inside the tool, or keep it in the agent's state.")

    def _is_yours(self, whose: Origin) -> bool:
        return whose.owner is Owner.USER or (whose.owner is Owner.INSTALLED and whose.package in self._yours)

    def _follow(
        self,
        parent: Trail,
        found: Iterable[tuple[Step, Any]],
        reach: Reach,
        direct: bool,
        names: frozenset[str] | None = None,
        deeper: int = 1,
    ) -> None:
        # How deep a library nests its own objects is not the user's doing; only the count bounds that.
        deeper = deeper if direct else 0
        for step, value in found:
            scalar = is_scalar(value)
            self._count += not (scalar and reach is Reach.LIBRARY_GLOBAL)
            if not scalar:
                trail = Trail(value, parent, step, parent.depth + deeper, reach, direct, names)
                # Nearest first, so that a value's depth is that of the shortest way to it.
                self._queue.append(trail) if deeper else self._queue.appendleft(trail)
        if self._count > MAX_VALUES:
            raise self._too_much(parent, f"more than {MAX_VALUES:,} values")

    def _visit(self, trail: Trail) -> None:
        value, cls = trail.value, type(trail.value)
        if issubclass(cls, ModuleType):
            self._module(trail)
            return
        key = trail.key()
        if key in self._seen or id(value) in self._trusted:
            return
        self._seen[key] = value
        kinds = lineage(cls)
        is_plain = cls is dict or cls is list or cls is tuple
        if not is_plain and (kinds & _DEAD_ENDS or is_description(value) or self._ends_at_caller(trail, kinds)):
            return
        if trail.depth > MAX_DEPTH:
            raise self._too_much(trail, f"values more than {MAX_DEPTH} levels deep")
        if is_plain:
            self._follow(trail, items(value) or (), trail.reach, trail.direct)
        elif trail.reach is not Reach.FULL and not self._widens(trail):
            self._narrowly(trail, kinds)
        elif cls is FunctionType:
            self._function(trail)
        elif issubclass(cls, type):
            self._class(trail)
        else:
            self._object(trail, kinds)

    def _ends_at_caller(self, trail: Trail, kinds: frozenset[str]) -> bool:
        value = trail.value
        if providers.GRAPH in kinds:
            return providers.agent_of_graph(value) is not None
        if kinds.isdisjoint(verdicts.CALLERS):
            return False
        if fault := verdicts.fault(value, self._offered):
            raise self._refusal(trail, *fault)
        if providers.signer_of(value) is None:
            return mcp_call(value) is not None
        for field in MODEL_HOOKS:
            self._queue.extend(self._hook(trail, field, vars(value)))
        return True

    def _hook(self, model: Trail, field: str, settings: Mapping[str, Any]) -> list[Trail]:
        """The user's code that a model runs on each call."""
        hook: Any = settings.get(field)
        if is_a(hook, "langchain_core.BaseCallbackManager"):
            hook = [*hook.handlers, *hook.inheritable_handlers]
        starts = []
        for step, each in items(hook) or [(_NO_STEP, hook)]:
            trail = Trail(each, Trail(hook, model, (".{}", field)), step, model.depth + 1)
            is_code = issubclass(type(each), FunctionType | MethodType | partial)
            if is_code or self._is_yours(origin.of_class(type(each))):
                starts.append(trail)
            elif not is_scalar(each):
                held = holdings(each)
                starts += [Trail(v, trail, s, trail.depth + 1, Reach.HANDLER) for s, v in held if not is_scalar(v)]
        return starts

    def _widens(self, trail: Trail) -> bool:
        """Whether a library's handler holds the user's own code here."""
        if trail.reach is not Reach.HANDLER:
            return False
        value = trail.value
        if type(value) is FunctionType:
            return self._is_yours(origin.of_function(value)) or wrapped_by(value) is not None
        return self._is_yours(origin.of_class(value if issubclass(type(value), type) else type(value)))

    def _narrowly(self, trail: Trail, kinds: frozenset[str]) -> None:
        held = items(trail.value)
        carries = issubclass(type(trail.value), MethodType | partial) and trail.reach is Reach.HANDLER
        if held is None and (
            carries or not kinds.isdisjoint(("langchain_core.Runnable", "langchain_core.VectorStore"))
        ):
            held = holdings(trail.value)
        self._follow(trail, held or (), trail.reach, False)

    def _module(self, trail: Trail) -> None:
        variables = origin.namespace(trail.value)
        if origin.of_namespace(variables).owner is Owner.PYTHON or trail.reach is Reach.HANDLER:
            return
        if trail.names is not None:
            self._look_up(trail, trail.value, variables, trail.names)
        elif trail.direct and (key := trail.key()) not in self._seen:
            self._seen[key] = trail.value
            self._held_namespaces.append((trail, trail.value, variables))

    def _look_up(self, trail: Trail, owner: object, variables: Mapping[str, Any], names: Iterable[str]) -> None:
        # Kept apart for each reader, as two functions may go through one module to different names.
        done = self._looked_up.setdefault((id(owner), trail.reach, trail.names), set())
        new = sorted((variables.keys() & names) - done)
        done.update(new)
        found = [((".{}", name), variables[name]) for name in new]
        self._follow(trail, found, trail.reach, trail.direct, trail.names, deeper=0)

    def _function(self, trail: Trail) -> None:
        function: FunctionType = trail.value
        whose, name = origin.of_function(function), function.__code__.co_name
        own = vars(function)
        if whose.package == "langsmith":
            self._follow(trail, [(_NO_STEP, own.get("__wrapped__"))], Reach.FULL, trail.direct, deeper=0)
            return
        yours = self._is_yours(whose)
        direct = yours or (trail.direct and (whose.is_stock or wrapped_by(function) is not None))
        held = [((f" -> {name}() holds {{}}", key), item) for key, item in captured(function)]
        self._follow(trail, held + [((".{}", key), item) for key, item in own.items()], Reach.FULL, direct)
        if whose.is_stock or not (yours or trail.direct):
            return
        code, variables = reads(function.__code__), function.__globals__
        form = f" -> {name}() reads the global {{}}"
        found = [((form, key), variables[key]) for key in code.globals if key in variables]
        if yours:
            self._names |= code.names
            found += [((f" -> {name}() imports {{}}", key), item) for key, item in imported(function)]
        self._follow(trail, found, Reach.FULL if yours else Reach.LIBRARY_GLOBAL, yours, code.names)

    def _class(self, trail: Trail) -> None:
        for base in bases(trail.value):
            whose, held = origin.of_class(base), members(base)
            if whose.is_stock:
                continue
            form = f" -> {class_name(base).replace('{', '').replace('}', '')}.{{}}"
            methods = {name: member for name, member in held.items() if is_method(member)}
            data = [((form, name), held[name]) for name in held if name not in methods and not name.endswith("__")]
            if self._is_yours(whose):
                code = [((form, name), method) for name, method in methods.items()]
                self._follow(trail, code + data + _field_defaults(held, form), Reach.FULL, True)
            else:
                self._follow(trail, data, Reach.LIBRARY_GLOBAL, False)
                if trail.direct:
                    self._held_namespaces.append((trail._replace(names=None, reach=Reach.FULL), base, methods))

    def _object(self, trail: Trail, kinds: frozenset[str]) -> None:
        value, cls = trail.value, type(trail.value)
        whose = origin.of_class(cls)
        held = holdings(value)
        if "logging.Logger" in kinds:
            attached = (*value.handlers, *value.filters)
            held = [((".handlers", None), each) for each in attached if self._is_yours(origin.of_class(type(each)))]
        elif providers.TOOL in kinds:
            held = [(step, item) for step, item in held if step[1] != "args_schema" or type(item) is not dict]
        direct = self._is_yours(whose) or (trail.direct and (whose.is_stock or not kinds.isdisjoint(WRAPT)))
        self._follow(trail, held, Reach.FULL, direct)
        if kinds.isdisjoint(WRAPT) or self._is_yours(whose):
            self._follow(trail, [(_NO_STEP, cls)], Reach.FULL, trail.direct, deeper=0)


def _field_defaults(held: Mapping[str, Any], form: str) -> list[tuple[Step, Any]]:
    """pydantic keeps a class's defaults away from the class."""
    fields = {**held.get("__pydantic_fields__", {}), **held.get("__private_attributes__", {})}
    return [
        ((form, name), attributes(field).get(part))
        for name, field in fields.items()
        for part in ("default", "default_factory")
    ]
