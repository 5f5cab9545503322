"""How a function's parameters are filled from a call."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from toolhaft import schema as schemas
from toolhaft.errors import ToolDefinitionError
from toolhaft.tools.callables import once_per_method
from toolhaft.tools.context import ToolContext
from toolhaft.tools.injection import (
    Injected,
    annotated_parameters,
    find_injected,
    is_required,
    refuse_framework_parameters,
)

if TYPE_CHECKING:
    from pydantic import BaseModel


class Parameters(NamedTuple):
    """What a tool's function takes."""

    arguments: schemas.Arguments
    injected: Injected
    whole: tuple[str, Literal["values", "instance"]] | None = None
    """The parameter that takes all the arguments at once, and in which form."""
    positional: tuple[str, ...] = ()
    returns: Any = Any


def parameters_of_signature(
    name: str, function: Callable[..., Any], localns: Mapping[str, Any], is_method: bool
) -> tuple[Parameters, str]:
    """The parameters and the description of a function whose signature is its schema."""
    signature = schemas.read_signature(
        function, tool=name, localns={"ToolContext": ToolContext, **localns}, skip_first=is_method
    )
    injected = find_injected(signature.parameters)
    refuse_framework_parameters(name, [each for each in signature.parameters if each.name not in injected.names])
    filled = injected.names
    visible = tuple(parameter for parameter in signature.parameters if parameter.name not in filled)
    positional = tuple(parameter.name for parameter in signature.parameters if parameter.positional_only)
    takes = Parameters(schemas.FunctionArguments(name, visible), injected, None, positional, signature.returns)
    return takes, signature.description


def parameters_of_model(
    name: str,
    function: Callable[..., Any],
    model: type[BaseModel],
    localns: Mapping[str, Any],
    is_method: bool,
) -> Parameters:
    """The parameters of a function that takes an instance of `model`, or each of its fields."""
    arguments = schemas.ModelArguments(name, model)
    refuse_framework_parameters(name, inspect.signature(model).parameters.values())
    parameters = annotated_parameters(function, localns)[is_method:]
    injected = find_injected(parameters)
    if clash := injected.names & model.model_fields.keys():
        raise ToolDefinitionError(f"tool {name!r}: {min(clash)!r} is injected, so its schema cannot list it")
    own = [parameter for parameter in parameters if parameter.name not in injected.names]
    positional = tuple(parameter.name for parameter in parameters if parameter.kind is parameter.POSITIONAL_ONLY)
    if len(own) == 1 and is_required(own[0]) and (own[0].annotation is model or own[0].name not in model.model_fields):
        return Parameters(arguments, injected, (own[0].name, "instance"), positional)
    try:
        keywords = [each.replace(kind=max(each.kind, each.POSITIONAL_OR_KEYWORD)) for each in own]
        inspect.Signature(keywords).bind(**dict.fromkeys(model.model_fields))
    except TypeError as error:
        raise ToolDefinitionError(f"tool {name!r} does not take the fields of {model.__name__}: {error}") from None
    return Parameters(arguments, injected, None, positional)


def parameters_of_dict(name: str, function: Callable[..., Any], arguments: schemas.Arguments) -> Parameters:
    """The parameters of `function(arguments)`, which may go on to take the context and dependencies."""
    try:
        injected, positional = _dict_parameters(function)
    except ToolDefinitionError as error:
        raise ToolDefinitionError(f"tool {name!r}: {error}") from None
    return Parameters(arguments, injected, (positional[0], "values"), positional)


@once_per_method
def _dict_parameters(function: Callable[..., Any]) -> tuple[Injected, tuple[str, ...]]:
    parameters = annotated_parameters(function)
    if not parameters or parameters[0].kind > inspect.Parameter.VAR_POSITIONAL:
        raise ToolDefinitionError("func must take the arguments as its first parameter")
    injected = find_injected(parameters[1:])
    if missing := [each.name for each in parameters[1:] if each.name not in injected.names and is_required(each)]:
        raise ToolDefinitionError(
            f"nothing can fill the parameter {missing[0]!r}; func takes (arguments) or (arguments, ctx: ToolContext)"
        )
    rest = [each.name for each in parameters[1:] if each.kind is each.POSITIONAL_ONLY and is_required(each)]
    return injected, (parameters[0].name, *rest)
