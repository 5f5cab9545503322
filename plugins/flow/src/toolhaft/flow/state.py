"""A flow's state model, as the operations that runners need. Each costs as much as the writes, not the state."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from sys import getrefcount
from typing import Any, Generic, TypeAlias, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import SchemaValidator, core_schema

from toolhaft.errors import FlowError, ToolUsageError
from toolhaft.flow.fields import StateField, explain
from toolhaft.flow.frozen import FrozenDict, FrozenList, freeze, thaw
from toolhaft.flow.merge import MergeRule

S = TypeVar("S", bound=BaseModel)
Values: TypeAlias = dict[str, Any]
"""Values by field name: a whole state, or the writes of one node."""


def _holders(values: Values, name: str) -> int:
    return getrefcount(values[name])


_UNSHARED = _holders({"probe": []}, "probe")


class StateType(Generic[S]):
    """Validates, merges, saves and loads the values of one state model."""

    def __init__(self, model: type[S]) -> None:
        self.model = model
        self.fields = {name: StateField(model, name) for name in model.model_fields}
        self.replaced = {name for name, field in self.fields.items() if field.rule is MergeRule.REPLACE}
        """The fields whose rule is REPLACE."""
        validators = model.__pydantic_decorators__.model_validators.values()
        self._invariants = [each.func for each in validators if each.info.mode == "after"]
        self._takes_other_keys = any(each.info.mode != "after" for each in validators)
        has_checks = validators or model.__pydantic_post_init__ or any(f.constrained for f in self.fields.values())
        self._is_unchecked = not has_checks

    def initial(self, state: S | Mapping[str, Any] | None) -> Values:
        """The values of a starting state, which is a model or a mapping."""
        name = self.model.__name__
        if not isinstance(state, self.model):
            if not isinstance(state, Mapping | None):
                raise ToolUsageError(f"the state must be a {name} or a mapping, not a {type(state).__name__}")
            state = dict(state or {})
            aliases = repr([field.validation_alias for field in self.model.model_fields.values()])
            unknown = [key for key in state if key not in self.fields and repr(key) not in aliases]
            if unknown and not self._takes_other_keys:
                raise ToolUsageError(f"{name} has no field {unknown[0]!r}; it has {', '.join(self.fields)}")
            try:
                state = self.model.model_validate(state, by_name=True)
            except ValidationError as error:
                raise ToolUsageError(f"the state does not fit {name}: {explain(error)}") from error
        return {name: freeze(getattr(state, name)) for name in self.fields}

    def inherited(self, outer: BaseModel) -> Values:
        """The values of a starting state that takes the fields it shares with `outer`."""
        shared = {name: value for name, value in outer if name in self.fields}
        if type(outer) is self.model:
            return {name: freeze(value) for name, value in shared.items()}
        # A list or a dict that is known to fit is shared, and not validated again for each visit.
        fitting = {
            name: value
            for name, value in shared.items()
            if type(value) in (FrozenList, FrozenDict)
            and self._is_unchecked
            and self.fields[name].annotation == getattr(type(outer).model_fields.get(name), "annotation", None)
        }
        return self.initial(thaw(shared | {name: type(value)() for name, value in fitting.items()})) | fitting

    def view(self, values: Values) -> S:
        """A model over `values`, for one reader."""
        return self.model.model_construct(**values)

    def result(self, values: Values) -> S:
        """A model that its holder may change."""
        return self.view({name: thaw(value) for name, value in values.items()})

    def validate(self, node: str, values: Values, writes: Mapping[str, Any], *, whole: bool = False) -> Values:
        """The writes of `node` as their fields' types. With `whole`, each is a new value whatever its rule."""
        valid: Values = {}
        for name, value in writes.items():
            if (field := self.fields.get(name)) is None:
                raise FlowError(
                    f"node {node!r} wrote to the unknown field {name!r}; the state has {', '.join(self.fields)}", node
                )
            try:
                if field.constrained and (whole or field.rule is MergeRule.REPLACE):
                    valid[name] = self._assign(values | valid, name, value)
                else:
                    valid[name] = field.adapter.validator.validate_python((value,))[0]
            except ValidationError as error:
                raise FlowError(f"node {node!r} wrote a wrong value to {name!r}: {explain(error, 1)}", node) from error
        return valid

    def refuse_conflicts(self, replaced: Iterable[tuple[str, Iterable[str]]]) -> None:
        """Given the fields that each node of a superstep replaces, raise if two replace the same one."""
        writers: dict[str, list[str]] = {}
        for node, names in replaced:
            for name in names:
                writers.setdefault(name, []).append(node)
        for name, nodes in writers.items():
            if len(nodes) > 1:
                raise FlowError(
                    f"nodes {' and '.join(map(repr, nodes))} each replaced the field {name!r} in the same step; "
                    "give it a merge rule, or let one node write it"
                )

    def combine(self, values: Values, name: str, writes: Sequence[Any]) -> Any:
        """The next value of one field. `values` is left as it is."""
        field = self.fields[name]
        if field.rule is MergeRule.REPLACE:
            return field.rule.apply(None, writes)
        try:
            if field.rule.name == "custom":
                return self._assign(values, name, field.rule.apply(thaw(values[name]), writes))
            merged = field.rule.apply(values[name], writes)
            return self._assign(values, name, merged) if field.constrained else merged
        except ValidationError as error:
            raise FlowError(f"the merged value of {name!r} does not fit: {explain(error, 1)}") from error
        except Exception as error:
            raise FlowError(f"the merge rule of {name!r} failed: {type(error).__name__}: {error}") from error

    def merge(self, values: Values, name: str, writes: Sequence[Any]) -> None:
        """Set one field of `values` to what `combine` gives. Whoever else holds the old value sees no change."""
        field = self.fields[name]
        kind = type(values[name])
        if field.rule is MergeRule.APPEND and kind is FrozenList and not field.constrained:
            add: Any = list.extend
        elif field.rule is MergeRule.BY_KEY and kind is FrozenDict and not field.constrained:
            add = dict.update
        else:
            values[name] = freeze(self.combine(values, name, writes))
            return
        # A copy for each step would make a growing list quadratic, so only one that is held elsewhere is copied.
        if _holders(values, name) > _UNSHARED:
            values[name] = kind(values[name])
        for write in writes:
            add(values[name], freeze(write) or ())

    def check(self, values: Values) -> None:
        """Run the model's own `after` validators on a merged state."""
        for invariant in self._invariants:
            try:
                invariant(self.view(values))
            except Exception as error:
                raise FlowError(f"the state is no longer a valid {self.model.__name__}: {error}") from error

    def dump(self, values: Values) -> dict[str, Any]:
        """A state or some writes, as JSON values."""
        return {name: self.fields[name].dump(value) for name, value in values.items()}

    def load(self, data: Mapping[str, Any]) -> Values:
        """What `dump` was given."""
        return {name: self.fields[name].load(value) for name, value in data.items()}

    def _assign(self, values: Values, name: str, value: Any) -> Any:
        assigned: Any = self._field_validator.validate_assignment(values.copy(), name, value)
        return assigned[0][name]

    @cached_property
    def _field_validator(self) -> SchemaValidator:
        """Runs a field's validators but not the model's, which must wait until all the writes are merged."""
        schema: Any = self.model.__pydantic_core_schema__
        definitions, config = schema.get("definitions", []), None
        while schema["type"] != "model-fields":
            config = schema.get("config", config)
            schema = schema.get("schema") or next(each for each in definitions if each["ref"] == schema["schema_ref"])
        return SchemaValidator(core_schema.definitions_schema(schema, definitions), config)
