"""The policy that an executor consults. It puts each call to the parts of the file."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from inspect import isawaitable
from pathlib import Path
from typing import Any

from toolhaft import Allow, Ask, File, Policy, ToolContext, ToolError, ToolResult, ToolSpec, ValidCall
from toolhaft.execution import settle
from toolhaft.policy.blocking import now_if_blocking
from toolhaft.policy.document import Document, PolicyError, read_document
from toolhaft.policy.limits import Bill
from toolhaft.policy.reading import ResultReader
from toolhaft.policy.ruleset import Known, RuleSet
from toolhaft.tools import Progress


def load_policy(source: str | os.PathLike[str] | Mapping[str, Any], known: Known | None = None) -> FilePolicy:
    """Read a policy file, or the same as a dict, for `Executor(policies=[...])`. A fault raises `PolicyError`.

    Args:
        known: Gives the values that the host vouches for to a caller, such as their contacts, for `provenance`.
    """
    return FilePolicy(source, known)


class FilePolicy(Policy):
    """A policy file in force. Make one with `load_policy`."""

    name = "policy"

    def __init__(self, source: str | os.PathLike[str] | Mapping[str, Any], known: Known | None = None) -> None:
        if not isinstance(source, str | os.PathLike | Mapping):
            raise PolicyError(f"a policy is a file's path or a dict, not a {type(source).__name__}")
        if known is not None and not callable(known):
            raise PolicyError("known takes a function of the context, such as lambda ctx: contacts_of(ctx.user)")
        self._known = known
        self._asked_about: set[str] = set()
        self.ruleset = RuleSet(_read(source), known)
        self._source = source if isinstance(source, Mapping) else Path(source).absolute()

    def reload(self) -> None:
        """Read the file again. If it has a fault, `PolicyError` is raised and the old rules stay in force."""
        try:
            self.ruleset = RuleSet(_read(self._source), self._known, self.ruleset)
        except PolicyError as error:
            raise PolicyError(f"{error}\nThe policy was not reloaded, and the old rules stay in force.") from None

    @property
    def redacts(self) -> bool:
        """Whether it can change a result, which may then no longer fit the schema that its tool declares."""
        return self.ruleset.redactor is not None

    @property
    def reads_results(self) -> bool:
        """Whether it looks at what a tool returns. If not, a host need not prepare a result for it."""
        return self.redacts or self.ruleset.provenance is not None

    def offers(self, spec: ToolSpec, ctx: ToolContext) -> bool:
        return self.ruleset.for_tool(spec).rules.offers(ctx)

    def may_ask(self, spec: ToolSpec) -> bool:
        ruleset = self.ruleset
        if ruleset.for_tool(spec).may_ask or (ruleset.provenance and ruleset.provenance.may_ask(spec)):
            self._asked_about.add(spec.name)
        # A request is looked for only if this is true, and it must still count after a reload has removed its rule.
        return spec.name in self._asked_about

    def review(self, call: ValidCall) -> Any:
        ruleset = self.ruleset
        rules, limits, _ = ruleset.for_tool(call.spec)
        answers = rules.decide(call)
        bill = Bill(limits, call, rules.facts(call)) if limits else None
        doubts = ruleset.provenance.review(call) if ruleset.provenance else ()
        if bill or (doubts and isawaitable(doubts)):
            return now_if_blocking(_review_with_store(call, answers, doubts, bill))
        answers += doubts
        return answers if len(answers) > 1 else next(iter(answers), None)

    def before_asking(self, call: ValidCall) -> Any:
        return self.ruleset.provenance and self.ruleset.provenance.before_asking(call)

    def spend(self, call: ValidCall) -> Any:
        ruleset = self.ruleset
        if not (ruleset.limits or ruleset.provenance):
            return None
        rules, limits, _ = ruleset.for_tool(call.spec)
        bill = Bill(limits, call, rules.facts(call)) if limits else None
        starting = ruleset.provenance and ruleset.provenance.starting(call)
        return now_if_blocking(_spend(call, bill, ruleset.windows, starting)) if bill else starting

    def rewrite(self, call: ValidCall, result: ToolResult) -> Any:
        redactor, provenance = (ruleset := self.ruleset).redactor, ruleset.provenance
        if not (redactor or provenance):
            return result
        max_chars = call.spec.max_result_chars or call.invocation.executor.max_result_chars
        reader = ResultReader(max_chars, _files_only, redactor.binary if redactor else bytes)
        try:
            raw = replace(result, value=reader.read(result.value))
        except ToolError as error:  # the body of a generator runs only now
            raw = result = ToolResult.failure("tool_error", str(error), error)
        if redactor and call.spec.dispatcher:
            redactor = redactor.sparing_schemas
        shown = redactor.result(raw, max_chars) if redactor else raw
        learning = provenance and provenance.learn(call, raw, shown)
        if shown.value is raw.value and not reader.used_up:  # the host keeps the type that the tool returned
            shown = replace(shown, value=result.value)
        return _after(learning, shown) if learning else shown

    def rewrite_progress(self, call: ValidCall, progress: Progress) -> Progress:
        redactor = self.ruleset.redactor
        return progress._replace(message=redactor.text(str(progress.message))) if redactor else progress

    def __deepcopy__(self, memo: object) -> FilePolicy:
        # A copy would miss later reloads.
        return self


def _read(source: str | os.PathLike[str] | Mapping[str, Any]) -> Document:
    return Document("policy", dict(source)) if isinstance(source, Mapping) else read_document(Path(source))


async def _review_with_store(call: ValidCall, answers: list[Any], doubts: Any, bill: Bill | None) -> Any:
    asks = [*(each for each in answers if isinstance(each, Ask)), *await settle(doubts)]
    if bill:
        asks = await call.store.database.offload(bill.review, asks)
    return [*(each for each in answers if isinstance(each, Allow)), *asks] or None


async def _spend(call: ValidCall, bill: Bill, windows: Mapping[str, float], first: Any) -> Callable[[], Any]:
    await settle(first)
    offload = call.store.database.offload
    give_back = await offload(bill.spend, windows)
    return lambda: now_if_blocking(offload(give_back))


async def _after(work: Awaitable[None], result: ToolResult) -> ToolResult:
    await work
    return result


def _files_only(value: Any) -> File:
    if isinstance(value, File):
        return value
    kind = type(value).__name__
    raise ToolError(f"The tool ran, but its result cannot be written as JSON: it holds an object of type {kind}.")
