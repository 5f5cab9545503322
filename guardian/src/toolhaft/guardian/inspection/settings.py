"""Any Python value as JSON, for a definition: a middleware's settings, an approval rule, a node's closure."""

import collections
import enum
import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from types import BuiltinFunctionType, FunctionType, MappingProxyType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from toolhaft.guardian import providers, released
from toolhaft.guardian.canonical import Json, Unwritable, digest, first_fault, plain
from toolhaft.guardian.credentials import SECRET, named_like_credential
from toolhaft.guardian.inspection import origin
from toolhaft.guardian.inspection.fingerprint import (
    code_of,
    fingerprint,
    fingerprint_of,
    is_method,
    own_classes,
    stock_name,
)
from toolhaft.guardian.inspection.holdings import SEQUENCES, WRAPT, Unreadable, attributes, captured, wrapped_by
from toolhaft.guardian.inspection.types import bases, class_name, is_a, is_description, lineage, members, module_name

MAX_VALUES = 100_000
MAX_DEPTH = 32

_CONTAINERS = (dict, list, tuple, set, frozenset, MappingProxyType)
_SECRETS = ("pydantic._SecretBase", "pydantic.SecretField")
_BY_TYPE = (
    *("_thread.lock", "_thread.RLock", "toolhaft.ForkSafeLock", "concurrent.Executor", "multiprocessing.SemLock"),
    *(f"{module}.{name}" for module in ("threading", "asyncio") for name in ("Condition", "Semaphore", "Event")),
    *("threading._RLock", "asyncio.Lock", "langgraph.BaseStore", "toolhaft.Store", "langgraph.BaseCheckpointSaver"),
)
_AS_TEXT = (
    *("pathlib.PurePath", "decimal.Decimal", "fractions.Fraction", "uuid.UUID", "builtins.range", "builtins.complex"),
    *("datetime.date", "datetime.time", "datetime.timedelta", "datetime.timezone", "zoneinfo.ZoneInfo"),
    *("operator.itemgetter", "operator.attrgetter", "operator.methodcaller", "pydantic._BaseUrl"),
    *("builtins.method_descriptor", "builtins.wrapper_descriptor", "builtins.ellipsis"),
)
_ANNOTATIONS = ("typing._Final", "types.GenericAlias", "types.UnionType", "typing.Union", "typing.TypeVar")
_WEAK = (
    *("weakref.ReferenceType", "weakref.ProxyType", "weakref.CallableProxyType", "weakref.finalize"),
    *("weakref.WeakValueDictionary", "weakref.WeakKeyDictionary", "_weakrefset.WeakSet"),
)
_CLIENTS = (*providers.CLIENTS, *providers.RESOURCES, "httpx.BaseClient", "httpx2.BaseClient", "requests.Session")
_FUNCTION_HOLDERS = ("langchain_core.RunnableLambda", "langgraph.RunnableCallable")
_MADE_BY_LIBRARIES = re.compile(r"__\w+__|_abc_impl|model_config|model_post_init|_field(s|_defaults)")
_HEAP_TYPE, _IMMUTABLE_TYPE = 1 << 9, 1 << 8


class _TooLarge(Exception):
    pass


class Settings:
    """`place_of` gives a model's index in the definition, or None if it is not one of the agent's."""

    def __init__(self, place_of: Callable[[Any], int | None] = lambda model: None) -> None:
        self._place_of = place_of
        self._open: list[int] = []
        self._count = 0
        self.bound_tools: list[Any] = []
        """The tools that were found given to a model with `bind_tools` or `with_structured_output`."""
        self.bound_models: list[Any] = []
        """The models that were found bound to another agent."""

    def of(self, value: object) -> Any:
        self._open, self._count = [], 0
        try:
            return self._write(value)
        except _TooLarge:
            return Unwritable(f"it holds over {MAX_VALUES:,} values, or is over {MAX_DEPTH} levels deep")

    def config(self, holder: object, skip: Iterable[str] = ()) -> Json:
        """What an object and its classes hold. Each setting has the limits to itself."""
        held = {name: item for name, item in _state(holder).items() if name not in skip}
        return self._named(held, self.of)

    def _named(self, held: dict[str, Any], write: Callable[[Any], Any]) -> Json:
        return {name: _credential(name, item, write) for name, item in held.items() if not is_a(item, *_SECRETS)}

    def _write(self, value: Any) -> Any:
        self._count += 1
        if self._count > MAX_VALUES or len(self._open) > MAX_DEPTH:
            raise _TooLarge
        cls = type(value)
        if value is None or cls is str or cls is bool or cls is int or cls is float:
            return plain(value)
        if id(value) in self._open:
            return {"@cycle": len(self._open) - self._open.index(id(value))}
        self._open.append(id(value))
        try:
            if any(cls is each for each in _CONTAINERS):
                return self._contents(value, cls)
            return self._reference(value, lineage(cls)) or self._code(value, cls) or self._data(value, cls)
        except Unreadable as error:
            return Unwritable(str(error))
        finally:
            self._open.pop()

    def _reference(self, value: Any, kinds: frozenset[str]) -> Any:
        """What is recorded by its name, or must not be recorded at all."""
        name = class_name(type(value))
        if not kinds.isdisjoint(_SECRETS):
            return dict(SECRET)
        if not kinds.isdisjoint(_WEAK):
            return Unwritable(f"what a {name} refers to can change or go without the definition showing it")
        if not kinds.isdisjoint((*providers.MODELS, providers.GRAPH, "toolhaft.Agent")):
            return self._model(value)
        if not kinds.isdisjoint(_CLIENTS):
            return Unwritable(f"it is a client ({name})")
        if providers.TOOL in kinds or "toolhaft.ToolSpec" in kinds:
            return {"@tool": value.name}
        if issubclass(type(value), ModuleType):
            return {"@module": origin.namespace(value).get("__name__")}
        if not kinds.isdisjoint(("logging.Logger", "logging.LoggerAdapter")):
            return {"@type": name, "name": value.name}
        return {"@type": name} if is_description(value) or not kinds.isdisjoint(_BY_TYPE) else None

    def _model(self, model: Any) -> Any:
        if (place := self._place_of(model)) is not None:
            return {"@model": place}
        agent = (
            model if is_a(model, "toolhaft.Agent") else providers.signer_of(model) or providers.agent_of_graph(model)
        )
        if agent is None or not hasattr(agent, "definition"):
            return Unwritable(f"it is a {class_name(type(model))} that the definition does not describe")
        if is_a(model, *providers.MODELS) and not is_a(model, providers.EMBEDDINGS):
            self.bound_models.append(model)
        return {"@agent": agent.name, "definition": agent.id}

    def _code(self, value: Any, cls: type) -> Json | None:
        if cls is FunctionType:
            return self._function(value)
        if issubclass(cls, type) and not is_a(value, *_ANNOTATIONS):
            if origin.of_class(value).is_stock:
                return {"@class": f"{module_name(value).partition('.')[0]}.{class_name(value)}"}
            held = {} if issubclass(value, enum.Enum) else _class_state(value)
            return {"@class": class_name(value), "@code": fingerprint_of(value), **self._named(held, self._write)}
        if cls is MethodType:
            return {"@method": self._write(value.__func__), "self": self._write(value.__self__)}
        if issubclass(cls, partial):
            given = {"args": self._write(value.args), "captured": self._pairs(value.keywords.items())}
            return {"@partial": self._write(value.func), **given}
        if cls is BuiltinFunctionType:
            owner = value.__self__
            bound = owner is not None and not issubclass(type(owner), ModuleType | type)
            return {"@function": value.__qualname__, **({"self": self._write(owner)} if bound else {})}
        if is_a(value, *WRAPT, "functools._lru_cache_wrapper", "builtins.staticmethod", "builtins.classmethod"):
            return {"@type": class_name(cls), "wraps": self._write(value.__wrapped__)}
        if is_a(value, *_FUNCTION_HOLDERS):
            return {"@runnable": self._write(getattr(value, "func", None) or value.afunc)}
        return None

    def _function(self, function: FunctionType) -> Json:
        whose = origin.of_function(function)
        record: Json = {"@function": stock_name(function)} if whose.is_stock else {"@code": fingerprint([function])}
        wrapped = wrapped_by(function)
        if wrapped is not None and whose.owner is not origin.Owner.USER:
            return {**record, "wraps": self._write(wrapped)}
        closure = function.__code__.co_freevars
        held = [(name, item) for name, item in captured(function) if name in closure or not whose.is_stock]
        if pairs := self._pairs(pair for pair in held if pair[0] != "__class__"):
            record["captured"] = pairs
        return record

    def _pairs(self, held: Iterable[tuple[str, Any]]) -> list[list[Any]]:
        return [[name, item] for name, item in sorted(self._named(dict(held), self._write).items())]

    def _data(self, value: Any, cls: type) -> Any:
        name = class_name(cls)
        if issubclass(cls, enum.Enum):
            return {"@enum": f"{name}.{value.name}", "value": self._write(value.value)}
        if issubclass(cls, bytes | bytearray):
            return {"@bytes": digest(bytes(value))}
        if cls is re.Pattern:
            return {"@pattern": self._write(value.pattern), "flags": int(value.flags)}
        if is_a(value, *_AS_TEXT):
            return {"@type": name.removeprefix("Posix").removeprefix("Windows"), "value": str(value)}
        if is_a(value, *_ANNOTATIONS):
            return {"@annotation": re.sub(r"(?:[\w<>]+\.)+| at 0x\w+", "", repr(value))}
        if is_a(value, providers.BINDING):
            self.bound_tools += value.kwargs.get("tools") or ()
        contents = self._contents(value, cls)
        is_namespace = cls is SimpleNamespace and vars(value)  # compiled, but all that it holds is in view
        if contents is None and not is_namespace and _is_compiled(cls):
            return Unwritable(f"a {name} is built on compiled code, and may keep state where it cannot be read")
        record = {"@type": name, **self._named(released.state(value, _state(value)), self._write)}
        if contents is not None:
            record["@contents"] = contents
        if issubclass(cls, collections.defaultdict):
            record["default_factory"] = self._write(value.default_factory)
        if code_of(cls):
            record["@code"] = fingerprint_of(cls)
        # A library's object is one setting: its insides mean nothing to the user who must exclude it.
        if origin.of_class(cls).owner is origin.Owner.INSTALLED and (inner := first_fault(record)):
            return Unwritable(f"it is a {name}, which holds what cannot be written as JSON", inner.secret)
        return record

    def _contents(self, value: Any, cls: type) -> Any:
        if cls is MappingProxyType or issubclass(cls, dict):
            pairs = list(value.items() if cls is MappingProxyType else dict.items(value))
            if all(type(key) is str and not key.startswith("@") for key, _ in pairs):
                # A key may be a tool's name, such as "reset_password", so only text under it is suspect.
                return {
                    key: _credential(key, item, self._write) if type(item) is str else self._write(item)
                    for key, item in pairs
                }
            return {"@items": sorted(([self._write(key), self._write(item)] for key, item in pairs), key=_order)}
        for kind in SEQUENCES:
            if issubclass(cls, kind):
                written = [self._write(item) for item in list(kind.__iter__(value))]
                return sorted(written, key=_order) if kind in (set, frozenset) else written
        for scalar, read in ((str, str.__str__), (int, int.__int__), (float, float.__float__)):
            if issubclass(cls, scalar):
                return plain(read(value))
        return None


def _credential(name: str, value: object, write: Callable[[Any], Any]) -> Any:
    cls = type(value)
    empty = value is None or cls is bool or cls is float or (cls in (str, bytes, list, dict, tuple) and not value)
    is_code = issubclass(cls, FunctionType | MethodType | ModuleType | type) or is_a(value, providers.TOOL)
    if not empty and not is_code and named_like_credential(name):
        return Unwritable(f"({name}) is named like a credential", secret=True)
    return write(value)


def _order(written: Any) -> str:
    return json.dumps(written, sort_keys=True, default=repr)


def _class_state(cls: type) -> dict[str, Any]:
    """What the user's classes hold: their data, and the methods that have captured something."""
    held = {}
    for base in reversed(own_classes(cls)):
        if origin.of_class(base).owner is origin.Owner.INSTALLED and not _is_middleware(base):
            continue
        for name, member in members(base).items():
            function = member.__func__ if type(member) in (staticmethod, classmethod) else member
            function = function.fget if type(function) is property else function
            if type(function) is FunctionType:
                generated = function.__code__.co_filename.startswith("<") or "__wrapped__" in vars(function)
                closure = set(function.__code__.co_freevars) - {"__class__"}
                if closure and not (name.startswith("__") and (generated or origin.of_function(function).is_stock)):
                    held[name] = function
            elif not (is_method(member) or _MADE_BY_LIBRARIES.fullmatch(name) or _is_slot(member)):
                held[name] = member
    return held


def _is_middleware(cls: type) -> bool:
    return "langchain.AgentMiddleware" in lineage(cls)


def _is_slot(member: object) -> bool:
    return is_a(member, "builtins.member_descriptor", "builtins.getset_descriptor") or (
        class_name(type(member)) == "_tuplegetter"
    )


def _state(value: object) -> dict[str, Any]:
    """An object's settings. What `cached_property` has kept depends on use, so it is left out."""
    cls = type(value)
    own = attributes(value)
    cached = {name for base in bases(cls) for name in own if type(members(base).get(name)) is cached_property}
    return {**_class_state(cls), **{name: item for name, item in own.items() if name not in cached}}


def _is_compiled(cls: type) -> bool:
    return any(
        not base.__flags__ & _HEAP_TYPE
        or base.__flags__ & _IMMUTABLE_TYPE
        or type(members(base).get("__new__")) is BuiltinFunctionType
        for base in bases(cls)
        if base is not object and module_name(base) != "typing"
    )
