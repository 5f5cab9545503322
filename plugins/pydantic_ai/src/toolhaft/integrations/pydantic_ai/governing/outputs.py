"""What a native tool's output says to the model, and how to make it say something else."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from pydantic_ai import BinaryContent, ModelRetry, RunContext, ToolDenied, ToolReturn
from pydantic_ai.exceptions import RunCancelled, ToolFailed, UsageLimitExceeded
from toolhaft import File, Image
from toolhaft.execution import Outcome, Reading
from toolhaft.integrations.pydantic_ai.tools import native_result

_FOR_THE_MODEL = (ModelRetry, ToolFailed)
_FOR_THE_RUN = (RunCancelled, UsageLimitExceeded)
_WITH_A_MESSAGE = (*_FOR_THE_MODEL, ToolDenied)
SIGNALS = (*_FOR_THE_MODEL, *_FOR_THE_RUN)


def read(output: Any) -> Reading:
    if isinstance(output, _WITH_A_MESSAGE):
        return Reading(output.message, failed=True)
    if isinstance(output, _FOR_THE_RUN):
        return Reading("The tool was stopped before it had finished.", failed=True)
    if not isinstance(output, ToolReturn):
        return Reading(_with_files(output))
    content = [output.content] if isinstance(output.content, str) else output.content
    value = [output.return_value, *content] if content else output.return_value
    return Reading(_with_files(value), output.metadata, effect="loading of tools" if output.tools else None)


def answer(outcome: Outcome, native: RunContext[Any]) -> Any:
    """Return or raise what Pydantic AI is to get from the call."""
    result, output, is_unchanged = outcome
    if isinstance(output, _FOR_THE_RUN) or (is_unchanged and isinstance(output, _FOR_THE_MODEL)):
        raise output
    if is_unchanged:
        return output
    if isinstance(output, _FOR_THE_MODEL) and result.error:
        raise (ModelRetry if isinstance(output, ModelRetry) else ToolFailed)(result.error.message)
    ours = native_result(replace(result, artifact=None), native)
    own = output if isinstance(output, ToolReturn) else ToolReturn(None, metadata=result.artifact)
    if result.error:
        return ours
    return replace(own, return_value=result.text, content=ours.content if isinstance(ours, ToolReturn) else None)


def _with_files(value: Any) -> Any:
    if isinstance(value, BinaryContent):
        return (Image if value.is_image else File)(value.data, value.media_type)
    if isinstance(value, dict):
        return {key: _with_files(item) for key, item in value.items()}
    return [_with_files(item) for item in value] if isinstance(value, list | tuple) else value
