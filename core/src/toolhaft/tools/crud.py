"""Create, get, update and delete tools for one resource."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated, Any, Unpack

import pydantic

from toolhaft.errors import ToolDefinitionError, ToolError
from toolhaft.schema import FunctionArguments, ModelArguments, Parameter
from toolhaft.tools.injection import annotated_parameters, find_injected
from toolhaft.tools.options import ToolOptions
from toolhaft.tools.parameters import Parameters
from toolhaft.tools.registry import ToolRegistry
from toolhaft.tools.spec import ToolSpec

if TYPE_CHECKING:
    from pydantic import BaseModel


def crud_tools(
    resource: str, model: type[BaseModel], api: object, *, id_type: Any = str, **options: Unpack[ToolOptions]
) -> ToolRegistry:
    """A tool for each of `create(item)`, `read(id)`, `update(id, updates)` and `delete(id)` that `api` has.

    The methods may be sync or async, and may go on to take the context and dependencies. `updates` holds only the
    fields that the model sent. `options` apply to all four, but for `confirm`: it applies to the writes alone,
    which need approval by default.
    """

    def found(item: Any) -> Any:
        if item is None:
            raise ToolError(f"That {resource} was not found.")
        return item

    def define(method: str, name: str, description: str, takes: dict[str, Any] | None, **own: Any) -> ToolSpec:
        func = getattr(api, method)
        injected = find_injected(annotated_parameters(func))
        if takes is None:
            parameters = Parameters(ModelArguments(name, model), injected, ("item", "instance"), ("item",))
        else:
            fields = tuple(
                Parameter(
                    name=key,
                    annotation=kind,
                    default=inspect.Parameter.empty,
                    description=None,
                    positional_only=True,
                )
                for key, kind in takes.items()
            )
            parameters = Parameters(FunctionArguments(name, fields), injected, None, tuple(takes))
        project: Callable[[Any], Any] | None = own.pop("project", None)
        settings: Any = {"confirm": True, **options, **own}
        return ToolSpec.of_function(name, description, func, parameters, settings).replace(project=project)

    by_id = {"id": id_type}
    makers: dict[str, Callable[[], ToolSpec]] = {
        "create": lambda: define("create", f"create_{resource}", f"Create a {resource}.", None),
        "read": lambda: define(
            "read", f"get_{resource}", f"Get a {resource} by its id.", by_id, confirm=False, project=found
        ),
        "update": lambda: define(
            "update",
            f"update_{resource}",
            f"Change some fields of a {resource}.",
            by_id | {"updates": _partial(model)},
        ),
        "delete": lambda: define(
            "delete",
            f"delete_{resource}",
            f"Delete a {resource}.",
            by_id,
            project=lambda value: f"The {resource} was deleted." if value is None else value,
        ),
    }
    registry = ToolRegistry(make() for method, make in makers.items() if hasattr(api, method))
    if not registry:
        raise ToolDefinitionError(f"the api for {resource!r} has none of: {', '.join(makers)}")
    return registry


def _partial(model: type[BaseModel]) -> Any:
    """The fields of `model`, each optional and validated as before, as a dict that holds only those sent."""
    from typing_extensions import TypedDict

    def annotation(name: str) -> Any:
        field = model.model_fields[name]
        validators = [
            getattr(pydantic, f"{each.info.mode.title()}Validator")(each.func)
            for each in model.__pydantic_decorators__.field_validators.values()
            if {name, "*"} & set(each.info.fields)
        ]
        shown = pydantic.Field(description=field.description, alias=field.alias)
        return Annotated[(field.annotation, shown, *field.metadata, *validators)]

    make: Any = TypedDict
    updates = make(f"{model.__name__}Updates", {name: annotation(name) for name in model.model_fields}, total=False)
    return pydantic.with_config(pydantic.ConfigDict(extra="forbid"))(updates)
