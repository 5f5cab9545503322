"""The kernel's own functions, with each call passing through the executor."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import aclosing
from copy import copy, deepcopy
from inspect import isasyncgen, isgenerator
from typing import Any

from pydantic import Field
from pydantic_core import to_jsonable_python

from semantic_kernel import Kernel
from semantic_kernel.filters import FunctionInvocationContext
from semantic_kernel.functions import FunctionResult, KernelArguments, KernelFunction
from toolhaft.execution import NativeBridge, Outcome, void_reason
from toolhaft.integrations.semantic_kernel.calls import ModelCall, ParameterNames, call_of
from toolhaft.integrations.semantic_kernel.functions import BridgedFunction
from toolhaft.integrations.semantic_kernel.native import Refusal, invoke, is_injected

PLUGIN_ARGUMENT = "toolhaft_plugin"
"""Joins the arguments where two plugins have a function of one name, so that an approval counts for one alone."""


class GovernedFunction(BridgedFunction):
    """Has the native function's metadata, and gives its result unless the executor has changed that."""

    native: Any = Field(default=None, exclude=True, repr=False)
    own_names: list[str] = Field(default_factory=list, exclude=True, repr=False)
    """The parameters that are the model's to set."""

    @classmethod
    def of(cls, native: KernelFunction, bridge: NativeBridge) -> GovernedFunction:
        shown = [each for each in native.parameters if each.include_in_function_choices]
        return cls(
            metadata=deepcopy(native.metadata),
            native=native,
            bridge=bridge,
            parameter_names=ParameterNames(shown),
            own_names=[each.name or "" for each in shown if not is_injected(native, each)],
        )

    @property
    def prompt_execution_settings(self) -> Any:
        return getattr(self.native, "prompt_execution_settings", None)

    def arguments_of(self, call: ModelCall | None, context: Any) -> Any:
        """What the model sent, and the host's variables that fill what it left out, since they too will run."""
        given = context.arguments
        arguments, sent = call.arguments_and_fields(given) if call else ({}, {})
        if sent is None or void_reason(sent):
            return arguments
        # The model is shown `kernel` and its like unless they are marked, and what it sends for them is ignored.
        ignored = [name for name in self.parameter_names.declared if name in sent and name not in self.own_names]
        ignored += [PLUGIN_ARGUMENT] * (PLUGIN_ARGUMENT in sent)
        supplied = [name for name in self.own_names if name not in sent and given.get(name) is not None]
        added = {name: _as_json(given[name]) for name in supplied}
        if sum(self.name in plugin.functions for plugin in context.kernel.plugins.values()) > 1:
            added[PLUGIN_ARGUMENT] = self.plugin_name
        if not (ignored or added):
            return arguments
        return {name: value for name, value in sent.items() if name not in ignored} | added

    async def invoke(self, kernel: Kernel, *args: Any, **kwargs: Any) -> FunctionResult | None:
        try:
            return await super().invoke(kernel, *args, **kwargs)
        except Exception as error:
            # The filters have seen it as before. The kernel would now show its text to the model.
            call = call_of(self)
            if call and call.result and call.result.error and call.result.error.exception is error:
                return self.function_result(call.result)
            raise

    async def _invoke_internal(self, context: FunctionInvocationContext) -> None:
        call = call_of(self)
        outcome = await self._through(
            call,
            lambda: self.bridge.call(
                self.arguments_of(call, context),
                (call, context),
                lambda checked: invoke(self.native, self._context_for(checked, context)),
            ),
        )
        outcome = outcome if isinstance(outcome, Outcome) else Outcome(outcome)
        if call:
            call.result = outcome.result
        context.result = self._answer(outcome)

    async def _invoke_internal_stream(self, context: FunctionInvocationContext) -> None:
        if not (self.is_prompt or getattr(self.native, "stream_method", True)):
            await self.native._invoke_internal_stream(context)  # which says that it cannot stream
        context.result = FunctionResult(function=self.metadata, value=self._chunks(context))

    async def _chunks(self, context: FunctionInvocationContext) -> AsyncIterator[Any]:
        """The native stream. If a policy may rewrite the result, the chunks wait until it has left them alone."""
        held: list[Any] = []
        must_wait = self.bridge.may_rewrite

        async def proceed(checked: dict[str, Any], emit: Callable[..., Any]) -> FunctionResult:
            await self.native._invoke_internal_stream(inner := self._context_for(checked, context))
            texts = []
            async for chunk in _chunks_of(inner.result):
                texts.append("".join(map(str, chunk)) if isinstance(chunk, list) else str(chunk))
                if must_wait:
                    held.append(chunk)
                else:
                    await emit(chunk)
            return FunctionResult(function=self.metadata, value="".join(texts))

        steps = self.bridge.call_streaming(self.arguments_of(None, context), (None, context), proceed)
        async with aclosing(steps):
            async for step in steps:
                if not isinstance(step, Outcome):
                    yield step
        if step.is_unchanged or (step.output and not must_wait):
            for chunk in held:
                yield chunk
        else:
            yield self._answer(step)

    def _context_for(self, checked: Mapping[str, Any], context: FunctionInvocationContext) -> Any:
        """The kernel's context, with the arguments that the executor let through in place of the model's."""
        changed = [name for name in self.own_names if _differs(name, context.arguments, checked)]
        # A copy, so that the filters never see a result that the executor has not let through.
        inner = copy(context)
        if changed:
            inner.arguments = copy(context.arguments)
            for name in changed:
                inner.arguments.pop(name, None)
            inner.arguments.update({name: checked[name] for name in changed if name in checked})
        return inner

    def _answer(self, outcome: Outcome) -> FunctionResult:
        result, output, is_unchanged = outcome
        if is_unchanged:
            if isinstance(output, Refusal):
                raise output.error
            return output  # type: ignore[no-any-return]
        if output is None and (error := outcome.unexpected):
            raise error
        answer = self.function_result(result)
        if isinstance(output, FunctionResult):
            answer.metadata, answer.rendered_prompt = output.metadata | answer.metadata, output.rendered_prompt
        return answer


def _as_json(value: Any) -> Any:
    return to_jsonable_python(value, fallback=str, bytes_mode="base64")


def _differs(name: str, given: KernelArguments, checked: Mapping[str, Any]) -> bool:
    """If not, the function gets the very object that the host gave."""
    if name not in checked or name not in given:
        return name in checked or name in given
    value = given[name] if type(given[name]) is type(checked[name]) else _as_json(given[name])
    return type(value) is not type(checked[name]) or bool(value != checked[name])


async def _chunks_of(result: FunctionResult | None) -> AsyncIterator[Any]:
    if result and isasyncgen(result.value):
        async for chunk in result.value:
            yield chunk
    elif result:
        for chunk in result.value if isgenerator(result.value) else [result]:
            yield chunk
