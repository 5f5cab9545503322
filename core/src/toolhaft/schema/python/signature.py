"""Read a callable's parameters, their types and their descriptions."""

import functools
import inspect
import re
from collections.abc import Callable, Mapping
from types import SimpleNamespace
from typing import Annotated, Any, NamedTuple, get_origin, get_type_hints

from pydantic.fields import FieldInfo

from toolhaft.errors import ToolDefinitionError

EMPTY: Any = inspect.Parameter.empty

_STYLES = {
    "numpydoc": re.compile(r"^(Parameters|Other Parameters|Returns|Yields|Raises) *\n-{3,} *$", re.M),
    "rest": re.compile(r"^:(param|parameter|arg|argument|keyword|returns?|rtype|raises?)[ :]", re.M),
    "google": re.compile(r"^(Args|Arguments|Parameters|Params|Returns|Yields|Raises): *$", re.M),
}
_KEYWORD_SECTION = re.compile(r"^Keyword Arg(ument)?s: *$", re.M)
_FIRST_LINE_SECTION = re.compile(r"\s*(Args|Arguments|Parameters|Params): *\n(?=\S)")


class Parameter(NamedTuple):
    """One parameter. `annotation` keeps its `Annotated` metadata, and `default` may be a `Field`."""

    name: str
    annotation: Any
    default: Any = EMPTY
    description: str | None = None
    positional_only: bool = False


class Signature(NamedTuple):
    """What a callable says about itself."""

    description: str
    parameters: tuple[Parameter, ...]
    returns: Any


def read_signature(
    func: Callable[..., Any],
    *,
    tool: str,
    localns: Mapping[str, Any] | None = None,
    skip_first: bool = False,
) -> Signature:
    """Describe `func`. `localns` holds the names of the frame that defined it; `skip_first` drops `self`.

    Keywords that a `functools.partial` has bound are left out, so a model cannot override them.
    """
    try:
        signature = inspect.signature(func)
    except (TypeError, ValueError) as error:
        raise ToolDefinitionError(f"tool {tool!r}: its signature cannot be read: {error}") from error
    written, doc, bound = _unwrap(func)
    description, described = _read_docstring(doc)
    globalns = getattr(written, "__globals__", {})
    names = {param.__name__: param for param in getattr(written, "__type_params__", ())}
    scope = {**localns, **names} if localns else names

    parameters = []
    for parameter in list(signature.parameters.values())[skip_first:]:
        name = parameter.name
        if name in bound:
            continue
        if parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            stars = "*" if parameter.kind is parameter.VAR_POSITIONAL else "**"
            raise ToolDefinitionError(f"tool {tool!r}: {stars}{name} cannot be shown to a model; name each parameter")
        if parameter.annotation is EMPTY:
            raise ToolDefinitionError(f"tool {tool!r}: parameter {name!r} needs a type annotation")
        try:
            annotation = _resolve(parameter.annotation, globalns, scope)
        except Exception as error:
            raise ToolDefinitionError(
                f"tool {tool!r}: the type of parameter {name!r} cannot be resolved: {error}"
            ) from error
        text = _field_description(annotation, parameter.default) or described.get(name)
        positional_only = parameter.kind is parameter.POSITIONAL_ONLY
        parameters.append(Parameter(name, annotation, parameter.default, text, positional_only))

    try:
        returns = _resolve(signature.return_annotation, globalns, scope)
    except Exception:
        returns = Any
    return Signature(description, tuple(parameters), Any if returns is EMPTY else returns)


def _unwrap(func: Any) -> tuple[Any, str, set[str]]:
    """Find the function as it was written, its docstring, and the keywords bound on the way to it."""
    bound: set[str] = set()
    doc = None
    while True:
        if isinstance(func, functools.partial):
            bound.update(func.keywords)
            doc = doc or vars(func).get("__doc__")
            func = func.func
        elif hasattr(func, "__wrapped__"):
            doc = doc or func.__doc__
            func = func.__wrapped__
        elif inspect.isroutine(func):
            return func, doc or inspect.getdoc(func) or "", bound
        else:
            method = func.__init__ if inspect.isclass(func) else func.__call__
            own = inspect.unwrap(method)
            return own, doc or (inspect.isfunction(own) and own.__doc__) or func.__doc__ or "", bound


@functools.lru_cache(maxsize=1024)
def _compile(annotation: str) -> Any:
    return compile(annotation, "<annotation>", "eval")


def _resolve(annotation: Any, globalns: dict[str, Any], localns: dict[str, Any]) -> Any:
    if isinstance(annotation, str):
        annotation = eval(_compile(annotation), globalns, localns)
    if type(annotation) is type:
        return annotation
    # Quoted names may remain inside, as in list["Node"].
    holder = SimpleNamespace(__annotations__={"value": annotation})
    return get_type_hints(holder, globalns, localns, include_extras=True)["value"]


def _field_description(annotation: Any, default: Any) -> str | None:
    notes = (*annotation.__metadata__, default) if get_origin(annotation) is Annotated else (default,)
    for note in reversed(notes):
        if isinstance(note, FieldInfo) and note.description:
            return note.description
    return next((note for note in notes[:-1] if isinstance(note, str)), None)


def _read_docstring(doc: str) -> tuple[str, dict[str, str]]:
    """Split a docstring into the tool's description and each parameter's."""
    text = _KEYWORD_SECTION.sub("Args:", inspect.cleandoc(doc.replace("\r", "")))
    if opening := _FIRST_LINE_SECTION.match(text):
        # A section that opens on the line of the quotes has lost its indent to cleandoc.
        text = "Args:\n    " + text[opening.end() :].replace("\n", "\n    ")
    style = next((name for name, marker in _STYLES.items() if marker.search(text)), None)
    if style is None:
        return text.strip(), {}

    from toolhaft.schema.python.docstrings import split_sections

    return split_sections(text, style)
